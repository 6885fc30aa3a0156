//! Sums of resources.

use resplan_store::{Layout, Name, Resources};
use smallvec::SmallVec;

/// An amount of each resource, in the order of [`Layout::resources`]. Missing columns are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amounts(SmallVec<[i64; 4]>);

impl Amounts {
    /// `size` in the columns of `layout`. Resources that the cluster lacks are left out.
    pub fn of(size: &Resources, layout: &Layout) -> Self {
        layout.resources().iter().map(|name| size.get(name)).collect()
    }

    /// The amount in one column.
    pub fn get(&self, column: usize) -> i64 {
        self.0.get(column).copied().unwrap_or(0)
    }

    /// Each column's amount.
    pub fn iter(&self) -> impl Iterator<Item = i64> {
        self.0.iter().copied()
    }

    /// The amounts that are not zero, by name.
    pub fn named<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = (&'a Name, i64)> {
        layout.resources().iter().zip(self.iter()).filter(|(_, amount)| *amount != 0)
    }

    /// Adds `other`, `times` over.
    pub(crate) fn add(&mut self, other: &Self, times: i64) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        for (own, amount) in self.0.iter_mut().zip(other.iter()) {
            *own = own.saturating_add(amount.saturating_mul(times));
        }
    }

    /// This less `other`.
    #[must_use]
    pub(crate) fn less(&self, other: &Self) -> Self {
        self.combine(other, i64::saturating_sub)
    }

    /// `pick` of the two amounts in each column.
    #[must_use]
    pub(crate) fn combine(&self, other: &Self, pick: impl Fn(i64, i64) -> i64) -> Self {
        let columns = 0..self.0.len().max(other.0.len());
        columns.map(|column| pick(self.get(column), other.get(column))).collect()
    }

    /// How many containers of `size` fit in this much.
    pub(crate) fn holds(&self, size: &Self) -> u32 {
        let mut most = i64::from(u32::MAX);
        for (column, amount) in size.iter().enumerate().filter(|(_, amount)| *amount > 0) {
            match self.get(column) {
                room if room < amount => return 0,
                room => most = most.min(room / amount),
            }
        }
        most as u32
    }

    /// How many containers of `size` would have to go to end every deficit that they have part in.
    pub(crate) fn lacks(&self, size: &Self) -> u32 {
        let deficits = self.iter().zip(size.iter()).filter(|&(room, each)| room < 0 && each > 0);
        let counts = deficits.map(|(room, each)| room.unsigned_abs().div_ceil(each.unsigned_abs()));
        counts.max().map_or(0, |count| u32::try_from(count).unwrap_or(u32::MAX))
    }

    /// Whether it has more than `limit` of any resource.
    pub(crate) fn exceeds(&self, limit: &Self) -> bool {
        self.iter().enumerate().any(|(column, amount)| amount > limit.get(column))
    }
}

impl FromIterator<i64> for Amounts {
    fn from_iter<I: IntoIterator<Item = i64>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}
