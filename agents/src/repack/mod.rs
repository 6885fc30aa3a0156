//! Making room by moving bookings that have not started.
//!
//! One move is tried first. Failing that, the newcomer takes a place and pushes out what is in its
//! way, and each booking that is pushed out does the same in turn if it finds no gap. A booking
//! that has had to push is locked, and gives way only to one that has no other choice, so the
//! search learns which bookings are hard to place. At the end, all that can go home do.

mod board;
mod piece;
mod search;

use resplan_store::{Booking, BookingId, InMemoryPlan, Standing, Time, View};
use rustc_hash::FxHashSet;

use crate::Proposal;
use crate::job::Job;
use crate::placer::{self, Style};
use board::Board;

/// Gaps are looked for in this many pools before all are searched, and bookings are moved in no
/// more, so that the cost does not grow with the cluster.
const BREADTH: usize = 32;
/// Where a job has many pools to choose from, moves in this many are tried first.
const FIRST_BREADTH: usize = 2;

/// What may be moved, and how hard to try.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub now: Time,
    /// Nothing that starts before this is moved, and nothing is moved to before it.
    pub frozen_until: Time,
    /// Bookings that lost capacity has hit: what has not started of them may move in any case.
    pub unsettled: Option<&'a FxHashSet<BookingId>>,
    /// Whether to go on to pushing in, when moving one booking does not make room.
    pub may_push: bool,
}

impl Rules<'_> {
    pub fn admission(plan: &InMemoryPlan, now: Time) -> Self {
        let settings = plan.layout().settings();
        let frozen_until = settings.step.ceil(now + settings.freeze);
        Self { now, frozen_until, unsettled: None, may_push: true }
    }

    /// The earliest that `booking` may be moved to, if it may be moved.
    fn floor(&self, booking: &Booking) -> Option<Time> {
        if booking.standing != Standing::Held {
            return None;
        }
        if self.unsettled.is_some_and(|unsettled| unsettled.contains(&booking.id)) {
            return booking
                .blocks()
                .iter()
                .any(|block| block.span.start >= self.now)
                .then_some(self.now);
        }
        (booking.request.movable && !booking.starts_before(self.frozen_until))
            .then_some(self.frozen_until)
    }
}

/// A place for `job`: in a gap if there is one, else with the moves that make room for it.
pub(crate) fn place(plan: &InMemoryPlan, mut job: Job, rules: &Rules) -> Option<Proposal> {
    let mut draft = job.draft(plan, View::REAL);
    let is_broad = job.is_broader_than(BREADTH);
    let mut find_gap = |breadth| {
        job.breadth = breadth;
        placer::find(&mut draft, &job, Style::Earliest)
    };
    if let Some(blocks) =
        is_broad.then(|| find_gap(BREADTH)).flatten().or_else(|| find_gap(usize::MAX))
    {
        return Some(job.proposal(&blocks));
    }
    let rearrange = |breadth| {
        let mut board = Board::new(draft.clone(), &job, rules, breadth);
        search::rearrange(&mut board).and_then(|()| board.into_proposal())
    };
    job.is_broader_than(4 * FIRST_BREADTH)
        .then(|| rearrange(FIRST_BREADTH))
        .flatten()
        .or_else(|| rearrange(BREADTH))
}
