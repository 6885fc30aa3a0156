//! What a follower needs of a scheduler.

use std::collections::BTreeMap;
use std::fmt;

use resplan_store::{
    Booking, BookingId, Duration, InMemoryPlan, Layout, Name, OnExpiry, Recurring, Request,
    ReservationId, Time,
};

use crate::Entitlements;

/// A scheduler that a [`Follower`](crate::Follower) can keep in line with a plan.
///
/// Each round reads the scheduler, translates the entitlements, applies the difference, and reads
/// again until nothing differs.
pub trait Scheduler {
    /// The room of one leaf in the scheduler's own terms, such as a percentage of each partition.
    type Room: Room;

    /// How far ahead it wants to know of blocks, if further than the cluster's `lead`.
    fn foresight(&self) -> Duration {
        Duration::ZERO
    }

    /// How often to read it while the plan stands still, if it can change or restart by itself.
    fn recheck(&self) -> Option<Duration> {
        None
    }

    /// Its leaves under the queues of `plan`, as they are now. Leaves of others are left out.
    fn report(
        &mut self,
        plan: &InMemoryPlan,
        now: Time,
    ) -> Result<BTreeMap<Leaf, Reported<Self::Room>>, SchedulerError>;

    /// The leaves that `entitlements` call for, exactly as [`report`](Self::report) would give
    /// them back, rounding included. A reservation may be left out until it is time for its leaf.
    fn translate(&self, entitlements: &Entitlements, layout: &Layout)
    -> BTreeMap<Leaf, Self::Room>;

    /// Takes `actions` in order, or all at once; a leaf's last room stands. After a failure any of
    /// them may have been taken, since the follower reads again instead of resending.
    fn apply(&mut self, actions: &[Action<Self::Room>]) -> Result<(), SchedulerError>;
}

/// What a leaf is guaranteed. The default is no room, and equal rooms need no action.
pub trait Room: Clone + Default + PartialEq {
    /// The most that both allow.
    #[must_use]
    fn common(&self, other: &Self) -> Self;
}

/// Where applications run: in a reservation, or in a queue's default leaf for unreserved work.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Leaf {
    /// The reservation; `None` for the default leaf.
    pub reservation: Option<ReservationId>,
    /// The plan's queue.
    pub queue: Name,
}

impl Leaf {
    /// Whether `plan` has anything for it from `now` on. If not, it has expired.
    pub fn has_future(&self, plan: &InMemoryPlan, now: Time) -> bool {
        let Some(id) = self.reservation else { return true };
        let lasts = |booking: &Booking| booking.blocks().iter().any(|block| block.span.end > now);
        let is_own = |request: &Request| request.queue_name() == self.queue;
        let Some(Recurring { request, .. }) = plan.series(id).map(|series| &**series) else {
            let booking = plan.booking(BookingId::once(id));
            return booking.is_some_and(|booking| is_own(&booking.request) && lasts(booking));
        };
        let last = request.schedule().map(|schedule| schedule.last_start());
        let recurs = last.is_some_and(|last| last.is_none_or(|start| start > now));
        is_own(request) && (recurs || plan.bookings_of(id).rev().any(|booking| lasts(booking)))
    }
}

impl fmt::Display for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reservation {
            Some(id) => write!(f, "reservation {id} of queue `{}`", self.queue),
            None => write!(f, "the unreserved work of queue `{}`", self.queue),
        }
    }
}

/// A leaf as its scheduler has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reported<R> {
    /// What it is guaranteed.
    pub room: R,
    /// Whether it refuses new applications.
    pub is_closed: bool,
    /// Whether applications are still in it, or it is otherwise not ready to be removed.
    pub is_occupied: bool,
}

/// One thing for a scheduler to do. In a list, all that shrinks comes before all that grows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action<R> {
    /// Lower the leaf to this room.
    Shrink(Leaf, R),
    /// Let no more applications into a leaf whose reservation is over.
    Close(Leaf),
    /// Move the applications of a closed leaf to the default leaf, or kill them. It is repeated
    /// for as long as the leaf is reported occupied.
    Vacate(Leaf, OnExpiry),
    /// Remove a leaf that was reported closed and empty, with no room.
    Remove(Leaf),
    /// Raise the leaf to this room, creating or reopening it if need be.
    Grow(Leaf, R),
}

impl<R> Action<R> {
    /// The leaf that it acts on.
    pub fn leaf(&self) -> &Leaf {
        let (Self::Shrink(leaf, _)
        | Self::Close(leaf)
        | Self::Vacate(leaf, _)
        | Self::Remove(leaf)
        | Self::Grow(leaf, _)) = self;
        leaf
    }
}

/// Why a scheduler could not be read or changed, as a sentence for its operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchedulerError(pub String);

impl SchedulerError {
    pub(crate) fn deposed() -> Self {
        Self("this server no longer leads".into())
    }
}
