//! Putting a plan right after capacity was lost: move first, and evict as little as possible.

mod hit;
mod relocate;

use std::sync::Arc;

use resplan_store::{
    Block, Booking, BookingId, Change, Edit, InMemoryPlan, Interval, PoolId, Standing, Time,
};
use rustc_hash::FxHashSet;

use crate::job::Job;
use crate::repack::{self, Rules};
use crate::{Ask, Worth};
use hit::{Hit, displaced, nodes_alone};
pub use relocate::follow_nodes;

/// How many exchanges to try for each booking that found no place.
const EXCHANGES: usize = 4;
/// At the lowest priority, exchanges are tried for this many such bookings, the largest first.
const LARGEST_LOSSES: usize = 64;

/// A change that ends the shortages of a plan.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    /// Bookings in their new places.
    pub moved: Vec<Arc<Booking>>,
    /// Bookings that have no place any more.
    pub evicted: Vec<Eviction>,
}

/// A booking that lost its place, and the shortage that took it.
#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    /// What is left of it: the part that has run.
    pub booking: Arc<Booking>,
    /// Where there was too little.
    pub pool: PoolId,
    /// When.
    pub during: Interval,
}

impl Repair {
    /// The edits that carry it out.
    pub fn change(&self) -> Change {
        self.moved
            .iter()
            .chain(self.evicted.iter().map(|eviction| &eviction.booking))
            .cloned()
            .map(Edit::Book)
            .collect()
    }
}

/// Ends every shortage before `evict_before`, and those after it as far as moves can.
///
/// Only bookings that hold something during a shortage are evicted: those of lowest priority
/// first, and among equals as little work as it finds a way to. Blocks that have started stay.
pub fn repair(plan: &InMemoryPlan, now: Time, evict_before: Time) -> Repair {
    let now = plan.layout().settings().step.ceil(now);
    let mut bench = Bench { original: plan, plan: plan.clone(), now, touched: Vec::new() };
    let urgent = Hit::find(plan, Interval::new(now, evict_before));
    let lost = bench.resettle(&urgent, Interval::new(now, evict_before));
    bench.relieve();

    let mut repair = Repair::default();
    bench.touched.sort_unstable();
    bench.touched.dedup();
    for id in bench.touched {
        let changed = bench
            .plan
            .booking(id)
            .filter(|&new| new.standing == Standing::Held && Some(new) != plan.booking(id));
        repair.moved.extend(changed.cloned());
    }
    let evicted = |hit: &Hit| Eviction {
        booking: Arc::new(hit.booking.cut_short(now, Standing::Evicted)),
        pool: hit.pool,
        during: hit.during,
    };
    repair.evicted = lost.into_iter().map(evicted).collect();
    repair
}

/// The bookings that would have to move or go if the capacity that is missing from `now` on stayed away.
pub fn at_risk(plan: &InMemoryPlan, now: Time) -> Vec<BookingId> {
    let range = Interval::since(plan.layout().settings().step.ceil(now));
    displaced(plan, &Hit::find(plan, range), range)
        .into_iter()
        .map(|(hit, _)| hit.booking.id)
        .collect()
}

/// A copy of the plan on which the repair is worked out.
struct Bench<'a> {
    original: &'a InMemoryPlan,
    plan: InMemoryPlan,
    now: Time,
    touched: Vec<BookingId>,
}

impl Bench<'_> {
    /// Finds new places for the hits that need one, and returns those for which there is none.
    fn resettle<'h>(&mut self, hits: &'h [Hit], range: Interval) -> Vec<&'h Hit> {
        let unsettled: FxHashSet<_> = hits.iter().map(|hit| hit.booking.id).collect();
        let rules = Rules { unsettled: Some(&unsettled), ..Rules::admission(&self.plan, self.now) };
        let displaced = displaced(&self.plan, hits, range);
        for &(hit, runs_on) in &displaced {
            self.put(if runs_on {
                self.started_part(hit)
            } else {
                hit.booking.cut_short(self.now, Standing::Evicted)
            });
        }
        let mut lost: Vec<&Hit> = displaced
            .into_iter()
            .map(|(hit, _)| hit)
            .filter(|hit| !self.readmit(hit, &rules))
            .collect();
        // An exchange can leave out others, and each of those gets its turn too.
        let (mut tried, lowest) = (FxHashSet::default(), hits.last().map(Hit::priority));
        // Where pushing in has just failed it seldom does better, and only some work is at stake.
        let quickly = Rules { may_push: false, ..rules };
        let mut turns_among_equals = 0..LARGEST_LOSSES;
        while let Some(&hit) =
            lost.iter().filter(|hit| !tried.contains(&hit.booking.id)).max_by(|a, b| a.worth(b))
        {
            tried.insert(hit.booking.id);
            if Some(hit.priority()) != lowest {
                self.exchange(hit, hits, &mut lost, &rules);
            } else if turns_among_equals.next().is_some() {
                self.exchange(hit, hits, &mut lost, &quickly);
            } else {
                break;
            }
        }
        lost.sort_by(|a, b| b.worth(a));
        lost.retain(|hit| !self.readmit(hit, &quickly));
        lost
    }

    /// Tries to lose less by evicting others in place of `hit`.
    fn exchange<'h>(
        &mut self,
        hit: &'h Hit,
        hits: &'h [Hit],
        lost: &mut Vec<&'h Hit>,
        rules: &Rules,
    ) {
        let near = |other: &Hit| other.booking.window.overlaps(hit.booking.window);
        let held = |other: &&Hit| {
            self.plan.booking(other.booking.id).is_some_and(|now| {
                now.standing == Standing::Held
                    && now.span().is_some_and(|span| span.overlaps(hit.booking.window))
            })
        };
        let rivals: Vec<&Hit> = hits
            .iter()
            .filter(|other| other.priority() <= hit.priority() && near(other))
            .filter(held)
            .collect();
        let (greater, lesser) =
            rivals.split_at(rivals.partition_point(|other| other.worth(hit).is_ge()));
        let singles = greater.iter().rev().take(EXCHANGES).map(std::slice::from_ref);
        for out in [lesser].into_iter().chain(singles).filter(|out| !out.is_empty()) {
            let (mut returning, elsewhere): (Vec<&Hit>, Vec<&Hit>) =
                lost.iter().partition(|other| near(other));
            if out[0].worth(hit).is_ge() && !is_less(&out[..1], &returning) {
                continue;
            }
            let mut trial = Self { plan: self.plan.clone(), touched: Vec::new(), ..*self };
            let places: Vec<_> = out
                .iter()
                .filter_map(|other| self.plan.booking(other.booking.id).cloned())
                .collect();
            out.iter()
                .for_each(|other| trial.put(other.booking.cut_short(self.now, Standing::Evicted)));
            if !trial.readmit(hit, rules) {
                continue;
            }
            let before = returning.clone();
            returning.retain(|other| other.booking.id != hit.booking.id);
            returning.extend(
                out.iter()
                    .zip(places)
                    .filter(|(_, place)| !trial.put_back(place))
                    .map(|(other, _)| *other),
            );
            returning.sort_by(|a, b| b.worth(a));
            returning.retain(|other| !trial.readmit(other, rules));
            if is_less(&returning, &before) {
                self.plan = trial.plan;
                self.touched.extend(trial.touched);
                *lost = [elsewhere, returning].concat();
                return;
            }
        }
    }

    /// Moves what it can out of the shortages that are left, and evicts nothing.
    fn relieve(&mut self) {
        let hits = Hit::find(&self.plan, Interval::since(self.now));
        let unsettled: FxHashSet<_> = hits.iter().map(|hit| hit.booking.id).collect();
        let rules = Rules { unsettled: Some(&unsettled), ..Rules::admission(&self.plan, self.now) };
        for hit in hits.iter().rev() {
            let Some(booking) = self.plan.booking(hit.booking.id) else { continue };
            let waiting: Vec<_> = booking
                .blocks()
                .iter()
                .filter(|block| block.span.start >= self.now)
                .copied()
                .collect();
            if nodes_alone(&self.plan, self.now).shortfall(&booking.request, &waiting).is_some() {
                self.place(Ask::from(&**booking), &rules);
            }
        }
    }

    fn started_part(&self, hit: &Hit) -> Booking {
        hit.booking.moved_to(
            &hit.booking
                .blocks()
                .iter()
                .filter(|block| block.span.start < self.now)
                .copied()
                .collect::<Vec<_>>(),
        )
    }

    /// Gives `hit` its old place or a new one; failing both, evicts it.
    fn readmit(&mut self, hit: &Hit, rules: &Rules) -> bool {
        let started = self.started_part(hit);
        let runs_on =
            self.plan.booking(hit.booking.id).is_some_and(|now| now.standing == Standing::Held)
                || self.put_back(&started);
        let placed =
            runs_on && (self.put_back(&hit.booking) || self.place(Ask::from(&*hit.booking), rules));
        if !placed {
            self.put(hit.booking.cut_short(self.now, Standing::Evicted));
        }
        placed
    }

    /// Puts `booking` in place of its namesake, if there is room for what it adds from now on.
    fn put_back(&mut self, booking: &Booking) -> bool {
        let Some(present) = self.plan.booking(booking.id) else { return false };
        let not_in = |these: &Booking, those: &Booking| -> Vec<Block> {
            let blocks = these.blocks().iter().copied();
            blocks.filter(|block| those.blocks().binary_search(block).is_err()).collect()
        };
        let added = not_in(booking, present);
        // Limits shrink with the nodes but evict nothing, so it may pass one as far as it did.
        let mut draft = nodes_alone(&self.plan, self.now);
        draft.release(&booking.request, &not_in(present, booking));
        let fits = draft.try_hold(&booking.request, &added)
            && !draft.worsens_a_limit(self.original, &booking.request, &added);
        if fits {
            self.put(booking.clone());
        }
        fits
    }

    fn place(&mut self, ask: Ask, rules: &Rules) -> bool {
        let job = Job::new(&self.plan, ask, self.now);
        let Some(proposal) = repack::place(&self.plan, job, rules) else { return false };
        self.touched
            .extend(proposal.moved.iter().chain([&proposal.booking]).map(|booking| booking.id));
        self.plan.commit(&proposal.change(), self.now).is_ok()
    }

    fn put(&mut self, booking: Booking) {
        self.touched.push(booking.id);
        // It cannot fail on blocks that the plan has held, and the whole repair is checked anyway.
        self.plan.restore(&[Edit::Book(Arc::new(booking))]).ok();
    }
}

/// Whether losing `these` is better than losing `those`: less work at the highest priority at
/// which they differ.
fn is_less(these: &[&Hit], those: &[&Hit]) -> bool {
    let worth = |hits: &[&Hit]| Worth::from_iter(hits.iter().map(|hit| (hit.priority(), hit.work)));
    worth(these).lead_over(&worth(those)) < 0.0
}
