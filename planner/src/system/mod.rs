//! The reservation system: every way in which a plan changes, on one path, with the clock passed in.

mod admission;
mod amend;
mod batch;
mod capacity;
mod expansion;
mod occurrences;
mod offers;
mod series;

use std::convert::Infallible;
use std::sync::Arc;

use resplan_agents::{Agent, Eviction, Proposal, Refusal};
use resplan_store::{
    Booking, Change, Edit, InMemoryPlan, Interval, Invalid, ReservationId, Time, Violation,
};

pub use admission::{Decision, Rejection};
pub use expansion::{EXPANSION_LIMIT, LOOKAHEAD};
pub use offers::{Offer, OfferKind};
pub(crate) use series::HORIZON_OCCURRENCES;

/// Why an operation was not even tried. That there is no room is no error, but a [`Rejection`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input makes no sense.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The plan has no such reservation; it may be over and archived.
    #[error("there is no reservation {0}")]
    Unknown(ReservationId),
    /// The reservation is past the point where this could be done to it.
    #[error("{0}")]
    TooLate(String),
    /// An agent proposed something that the plan refused, which is a fault in resplan.
    #[error("internal error: {0}")]
    Unsound(#[from] Violation),
}

/// Something that happened to a reservation, which its owner would want to know.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// It was booked.
    Accepted(ReservationId),
    /// Its owner changed it.
    Updated(ReservationId),
    /// Its owner gave it up.
    Cancelled(ReservationId),
    /// The planner moved it inside its window.
    Moved {
        /// Where it was.
        from: Arc<Booking>,
        /// Where it is.
        to: Arc<Booking>,
        /// The reservation that needed the room; `None` if capacity was lost.
        room_for: Option<ReservationId>,
    },
    /// Capacity was lost, and it has no place any more.
    Evicted(Eviction),
    /// An occurrence found no room when its series was expanded that far.
    Missed {
        /// The occurrence, which has no blocks.
        booking: Arc<Booking>,
        /// Why.
        refusal: Option<Box<Refusal>>,
    },
}

/// What has happened since the log was last taken.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Every edit that was committed, in order. The last one to each booking or series stands.
    pub edits: Change,
    /// What to tell people, in order.
    pub events: Vec<Event>,
}

/// A plan, and the agent that places requests on it.
///
/// Every operation takes effect whole or not at all. With the [log](Self::take_log) taken, a clone
/// is a cheap snapshot, and any operation on a clone is a dry run.
#[derive(Clone, Debug)]
pub struct ReservationSystem {
    plan: InMemoryPlan,
    agent: Agent,
    next_id: ReservationId,
    /// Time in which every occurrence of every series is known to have its booking.
    expanded: Arc<Vec<Interval>>,
    log: Log,
    /// While an operation can still fail, what would undo each of its commits.
    undo: Option<Vec<Change>>,
}

impl ReservationSystem {
    /// A system that numbers its reservations from 1.
    pub fn new(plan: InMemoryPlan, agent: Agent) -> Self {
        Self::resume(plan, agent, ReservationId(1))
    }

    /// A system that goes on from a stored plan; `next_id` is past every id given out before.
    pub fn resume(plan: InMemoryPlan, agent: Agent, next_id: ReservationId) -> Self {
        Self { plan, agent, next_id, expanded: Arc::default(), log: Log::default(), undo: None }
    }

    /// The plan. Before reading far ahead in one that has series, [`expand`](Self::expand) a clone.
    pub fn plan(&self) -> &InMemoryPlan {
        &self.plan
    }

    /// The id that the next request will get, accepted or not.
    pub fn next_id(&self) -> ReservationId {
        self.next_id
    }

    /// Hands over what has happened, for a journal to store and for people to hear of.
    pub fn take_log(&mut self) -> Log {
        std::mem::take(&mut self.log)
    }

    /// Takes out of memory and returns the bookings that are over; see [`InMemoryPlan::archive`].
    /// Series that have nothing left go too, with an edit in the log.
    pub fn archive(&mut self, now: Time) -> Result<Vec<Arc<Booking>>, Error> {
        let finished = self.plan.archive(now);
        let is_over = |series: &&Arc<resplan_store::Recurring>| {
            let last_end = series
                .request
                .schedule()
                .and_then(|schedule| Some(schedule.last_start()? + schedule.window_length()));
            last_end.is_some_and(|end| end <= now)
                && self.plan.bookings_of(series.id).next().is_none()
        };
        let over =
            self.plan.all_series().filter(is_over).map(|series| Edit::Unrecur(series.id)).collect();
        self.commit(over, now)?;
        Ok(finished)
    }

    fn commit(&mut self, change: Change, now: Time) -> Result<(), Violation> {
        let inverse =
            self.undo.is_some().then(|| change.iter().map(|it| self.inverse(it)).collect());
        self.plan.commit(&change, now)?;
        self.undo.iter_mut().zip(inverse).for_each(|(undo, inverse)| undo.push(inverse));
        self.log.edits.extend(change);
        Ok(())
    }

    /// Commits `change`, and reports the `moved` bookings in it.
    fn commit_moves(
        &mut self,
        change: Change,
        moved: &[Arc<Booking>],
        room_for: Option<ReservationId>,
        now: Time,
    ) -> Result<(), Violation> {
        let report = |to: &Arc<Booking>| {
            Some(Event::Moved {
                from: Arc::clone(self.plan.booking(to.id)?),
                to: Arc::clone(to),
                room_for,
            })
        };
        let events: Vec<_> = moved.iter().filter_map(report).collect();
        self.commit(change, now)?;
        self.log.events.extend(events);
        Ok(())
    }

    fn carry_out(&mut self, proposal: &Proposal, now: Time) -> Result<(), Violation> {
        self.commit_moves(
            proposal.change(),
            &proposal.moved,
            Some(proposal.booking.id.reservation),
            now,
        )
    }

    /// Runs an operation of several commits, and undoes them unless it is `Ok(Ok(_))`. A snapshot
    /// would do, but every commit after one has to copy the parts of the plan that it touches.
    fn atomically<T, E>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<Result<T, E>, Error>,
    ) -> Result<Result<T, E>, Error> {
        let (outer, expanded) = (self.undo.replace(Vec::new()), Arc::clone(&self.expanded));
        let (edits, events, next_id) = (self.log.edits.len(), self.log.events.len(), self.next_id);
        let result = operation(self);
        let undo = std::mem::replace(&mut self.undo, outer).unwrap_or_default();
        if matches!(result, Ok(Ok(_))) {
            if let Some(outer) = &mut self.undo {
                outer.extend(undo);
            }
        } else {
            (self.expanded, self.next_id) = (expanded, next_id);
            self.log.edits.truncate(edits);
            self.log.events.truncate(events);
            undo.iter().rev().try_for_each(|change| self.plan.restore(change))?;
        }
        result
    }

    /// As [`atomically`](Self::atomically), for an operation that refuses nothing.
    fn infallibly<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Ok(result) = self.atomically(|system| operation(system).map(Ok::<T, Infallible>))?;
        Ok(result)
    }

    /// The edit that would put back what `edit` is about to replace.
    fn inverse(&self, edit: &Edit) -> Edit {
        let booking = |id| self.plan.booking(id).cloned().map_or(Edit::Unbook(id), Edit::Book);
        let series = |id| self.plan.series(id).cloned().map_or(Edit::Unrecur(id), Edit::Recur);
        match edit {
            Edit::Book(new) => booking(new.id),
            Edit::Unbook(id) => booking(*id),
            Edit::Recur(new) => series(new.id),
            Edit::Unrecur(id) => series(*id),
        }
    }

    /// A copy to try things on.
    fn scratch(&self, agent: Agent) -> Self {
        Self {
            expanded: Arc::clone(&self.expanded),
            ..Self::resume(self.plan.clone(), agent, self.next_id)
        }
    }
}
