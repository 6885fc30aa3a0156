//! What one pool has, and has free.

use std::sync::{Arc, OnceLock};

use imbl::OrdMap;

use crate::layout::Absences;
use crate::series::{Series, SeriesSum};
use crate::{Duration, Interval, Layout, Pool};

#[derive(Clone, Debug)]
pub(crate) struct PoolBook {
    pub capacity: Series,
    /// Capacity less bookings: negative where lost capacity has left the pool overbooked.
    pub free: Series,
    steady: Arc<Steady>,
    /// By handover, what the nodes that stay up have free. One that is not listed has all of it.
    steady_free: OrdMap<usize, Series>,
}

/// What the nodes offer that stay up from each handover on. Most are never asked for.
#[derive(Debug)]
struct Steady {
    node: Vec<i64>,
    up: Series,
    absences: Absences,
    capacities: Vec<OnceLock<Series>>,
}

impl PoolBook {
    /// The book of `pool` with nothing booked.
    pub fn new(pool: &Pool, layout: &Layout) -> Self {
        let node = layout.ledger_row(pool);
        let capacity =
            offered(&node, pool.up.runs(Interval::ALWAYS).map(|(span, up)| (span, up[0])));
        let capacities = vec![OnceLock::new(); pool.absences.handovers().len()];
        let steady =
            Steady { node, up: pool.up.clone(), absences: pool.absences.clone(), capacities };
        Self {
            free: capacity.clone(),
            capacity,
            steady: Arc::new(steady),
            steady_free: OrdMap::new(),
        }
    }

    pub fn steady_capacity(&self, handover: usize) -> Option<&Series> {
        let Steady { node, up, absences, capacities } = &*self.steady;
        let back = absences.handovers().get(handover)?.back;
        Some(capacities[handover].get_or_init(|| {
            let before = up.at(back - Duration::from_millis(1)).first().copied().unwrap_or(0);
            let gone = absences.first_departures(back);
            let gone = gone.map(|(time, nodes)| (Interval::since(time), -nodes));
            offered(node, gone.chain([(Interval::ALWAYS, before)]))
        }))
    }

    pub fn steady_free(&self, handover: usize) -> Option<&Series> {
        self.steady_free.get(&handover).or_else(|| self.steady_capacity(handover))
    }

    pub fn steady_free_mut(&mut self, handover: usize) -> Option<&mut Series> {
        if !self.steady_free.contains_key(&handover) {
            self.steady_free.insert(handover, self.steady_capacity(handover)?.clone());
        }
        self.steady_free.get_mut(&handover)
    }

    /// The handovers that blocks have been charged to.
    pub fn charged_handovers(&self) -> impl Iterator<Item = usize> {
        self.steady_free.keys().copied()
    }
}

/// The sum of so many times `node` over each span.
fn offered(node: &[i64], counts: impl Iterator<Item = (Interval, i64)>) -> Series {
    let mut sum = SeriesSum::new(node.len());
    for (span, nodes) in counts {
        node.iter().enumerate().for_each(|(column, amount)| sum.add(span, column, amount * nodes));
    }
    sum.build()
}
