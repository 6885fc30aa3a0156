//! Choosing the best part of a batch of requests that do not all fit.
//!
//! A small batch goes to the solver whole, which proves its answer. A large one is improved a
//! stretch of time at a time: quickly by taking bookings out and putting others in, and by the
//! solver whenever that stalls. Bookings outside the batch stay where they are.

mod bound;
mod late;
mod model;
mod packing;
mod prices;
mod shuffle;
mod starts;

use resplan_store::{Change, InMemoryPlan, Time};

use crate::Ask;
use crate::dice::Dice;
use crate::worth::ROUNDING;
use packing::Packing;

/// The part of the time that goes on packing the whole batch afresh.
const RESTARTS: f64 = 0.04;
/// The solver gets a stretch of time after this many shuffles in a row have found nothing better.
const PATIENCE: u32 = 20_000;
/// How many jobs with a place it gets then, and how many without.
const NEIGHBOURS: usize = 6;
/// And for how many seconds at most.
const SLICE: f64 = 0.1;

/// How far the optimiser has got. Work is in cluster-hours.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The work of the whole batch.
    pub offered: f64,
    /// What was accepted at the start.
    pub initial: f64,
    /// What the best plan so far accepts.
    pub accepted: f64,
    /// No plan that leaves the other bookings where they are accepts more than this, without
    /// giving up work of a higher priority.
    pub bound: f64,
}

impl Progress {
    /// Whether there is no better plan.
    pub fn is_optimal(&self) -> bool {
        self.bound <= self.accepted * (1.0 + ROUNDING)
    }
}

/// The change that gives `batch` the best places it finds: the most work of the highest priority,
/// then of the next, and so on. It is never worse than the places that `plan` gives the batch.
///
/// `seconds_left` is told the progress many times a second, and ends the search by returning zero.
pub fn optimise(
    plan: &InMemoryPlan,
    batch: &[Ask],
    now: Time,
    seconds_left: &mut dyn FnMut(&Progress) -> f64,
) -> (Change, Progress) {
    let (mut packing, mut dice) = (Packing::new(plan, batch, now), Dice::default());
    let initial = packing.accepted();
    let offered = batch.iter().map(|ask| plan.layout().work(&ask.request)).sum();
    let mut progress = Progress {
        offered,
        initial,
        accepted: initial,
        bound: bound::most_work(&packing).max(initial),
    };
    let everything: Vec<_> = (0..packing.items.len()).collect();
    let time = seconds_left(&progress);
    let is_proven = packing.items.iter().all(|item| item.blocks.is_some())
        || model::solve(&mut packing, &everything, time / 2.0, true);
    progress.accepted = packing.accepted();
    if is_proven {
        progress.bound = progress.accepted;
    }

    let (mut best, mut stalled, whole) = (packing.places(), 0, seconds_left(&progress));
    let mut left = if is_proven { 0.0 } else { whole };
    // With several priorities, a plan with the most work need not be the best.
    while left > 0.0 && !(progress.is_optimal() && packing.priorities == 1) {
        stalled += 1;
        if left > (1.0 - RESTARTS) * whole {
            shuffle::restart(&mut packing, &mut dice);
        } else if stalled % PATIENCE == 0 && left > 10.0 * SLICE {
            let neighbours = packing.neighbours(NEIGHBOURS, NEIGHBOURS, &mut dice);
            model::solve(&mut packing, &neighbours, SLICE, false);
        } else {
            shuffle::shuffle(&mut packing, left / whole, &mut dice);
        }
        if packing.score().lead_over(&best.score) > 0.0 {
            (best, stalled, progress.accepted) = (packing.places(), 0, packing.accepted());
        }
        left = seconds_left(&progress);
    }
    (packing.change_to(&best), progress)
}
