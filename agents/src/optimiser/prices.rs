//! What room is worth at each time.
//!
//! Free room at a busy time is nearly as good as accepted work, since a later shuffle will fill
//! it. Counting it lets the search move work out to the quiet edges of a batch.

use resplan_store::{Interval, Time};

use super::packing::Item;

const STRETCHES: usize = 512;

pub(super) struct Prices {
    range: Interval,
    /// The sum of the prices, from 0 to 1, of the stretches before each.
    before: Vec<f64>,
}

impl Prices {
    /// Prices that follow the batch's demand, with each job's work spread over its window. They
    /// are full from half of the peak up.
    pub fn new(items: &[Item]) -> Self {
        let range = items
            .iter()
            .map(|item| item.job.open)
            .reduce(Interval::hull)
            .unwrap_or(Interval::ALWAYS);
        let (mut prices, mut demand) = (Self { range, before: vec![0.0] }, [0.0; STRETCHES]);
        for item in items {
            let [first, last] =
                [item.job.open.start, item.job.open.end].map(|time| prices.place_of(time) as usize);
            demand[first..=last]
                .iter_mut()
                .for_each(|demand| *demand += item.work / (last + 1 - first) as f64);
        }
        let full = 0.5 * demand.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        prices.before.extend(demand.iter().scan(0.0, |sum, demand| {
            *sum += (demand / full).min(1.0);
            Some(*sum)
        }));
        prices
    }

    /// The mean price of the room that `item` takes.
    pub fn mean(&self, item: &Item) -> f64 {
        let (mut priced, mut taken) = (0.0, f64::MIN_POSITIVE);
        for block in item.blocks.iter().flatten() {
            let [start, end] = [block.span.start, block.span.end].map(|time| self.place_of(time));
            priced += f64::from(block.containers) * (self.sum_until(end) - self.sum_until(start));
            taken += f64::from(block.containers) * (end - start);
        }
        priced / taken
    }

    fn place_of(&self, time: Time) -> f64 {
        let part = (time - self.range.start).millis() as f64 / self.range.length().millis() as f64;
        (part * STRETCHES as f64).min(STRETCHES as f64 - 1e-6)
    }

    fn sum_until(&self, place: f64) -> f64 {
        let stretch = place as usize;
        self.before[stretch] + place.fract() * (self.before[stretch + 1] - self.before[stretch])
    }
}
