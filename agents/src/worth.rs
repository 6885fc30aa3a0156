//! Weighing sets of requests against each other: any work of a higher priority comes first.

use smallvec::SmallVec;

/// Sums of work that differ by less than this part are the same.
pub(crate) const ROUNDING: f64 = 1e-9;

/// Work, summed by priority. It is collected from pairs of a priority and an amount of work.
#[derive(Clone, Debug, Default)]
pub struct Worth(SmallVec<[(i32, f64); 4]>);

impl FromIterator<(i32, f64)> for Worth {
    fn from_iter<I: IntoIterator<Item = (i32, f64)>>(parts: I) -> Self {
        let mut sums = SmallVec::<[(i32, f64); 4]>::new();
        for (priority, work) in parts {
            match sums.binary_search_by_key(&priority, |(own, _)| *own) {
                Ok(place) => sums[place].1 += work,
                Err(place) => sums.insert(place, (priority, work)),
            }
        }
        Self(sums)
    }
}

impl Worth {
    /// How much more work this has than `other`, at the highest priority at which they differ.
    pub fn lead_over(&self, other: &Self) -> f64 {
        let differences = self.0.iter().chain(&other.0).filter_map(|&(priority, _)| {
            let (own, other) = (self.at(priority), other.at(priority));
            ((own - other).abs() > ROUNDING * own.max(other)).then_some((priority, own - other))
        });
        differences.max_by_key(|(priority, _)| *priority).map_or(0.0, |(_, lead)| lead)
    }

    pub(crate) fn total(&self) -> f64 {
        self.0.iter().map(|(_, work)| work).sum()
    }

    fn at(&self, priority: i32) -> f64 {
        self.0.binary_search_by_key(&priority, |(own, _)| *own).map_or(0.0, |it| self.0[it].1)
    }
}
