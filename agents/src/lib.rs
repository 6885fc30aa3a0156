//! Where to put things: pure functions from a plan, a request and the time to a proposed change.
//!
//! Nothing here does I/O or reads a clock, and nothing here changes a plan: a [`Proposal`] takes
//! effect only through [`InMemoryPlan::commit`], which checks it again.
//!
//! [`Agent::propose`] finds a place, [`Refusal::explain`] says why there is none, and [`repair()`]
//! rearranges a plan that has lost capacity.
//!
//! ```
//! use resplan_agents::{Agent, Ask, Cause, Refusal};
//! use resplan_store::*;
//!
//! let size = Resources::new([("gpu", 8)])?;
//! let kind = NodeKind { labels: LabelSet::default(), resources: size.clone() };
//! let nodes = vec![NodeGroup { name: "gpu".into(), count: Some(4), kind }];
//! let (mut plan, now) = (InMemoryPlan::new(&Cluster { nodes, ..Cluster::default() })?, Time::EPOCH);
//!
//! // All four nodes for an hour, in a window that opens at 09:00.
//! let mut ask = |id, hours| {
//!     let window = Interval::lasting(now + Duration::hours(9), Duration::hours(hours));
//!     let stage = Stage::gang(4, size.clone(), Duration::hours(1));
//!     let request = plan.prepare(Definition::new("train", window.end, vec![stage]))?;
//!     Ok::<_, Invalid>(Ask { id: BookingId::once(ReservationId(id)), request, window })
//! };
//! let (relaxed, urgent) = (ask(1, 4)?, ask(2, 1)?);
//! let first = Agent::Greedy.propose(&plan, &relaxed, now).ok_or("no room")?;
//! plan.commit(&first.change(), now)?;
//!
//! assert!(Agent::Greedy.propose(&plan, &urgent, now).is_none());
//! assert_eq!(Refusal::explain(&plan, &urgent, now).map(|why| why.cause), Some(Cause::Busy));
//!
//! let second = Agent::Repack.propose(&plan, &urgent, now).ok_or("no room")?;
//! assert_eq!(second.moved[0].id, relaxed.id);
//! plan.commit(&second.change(), now)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dice;
mod job;
mod optimiser;
mod placer;
mod refusal;
mod repack;
mod repair;
mod stage;
mod sweep;
mod worth;

use std::sync::Arc;

use resplan_store::{
    Booking, BookingId, Change, Edit, InMemoryPlan, Interval, Request, Time, View,
};

use job::Job;
pub use optimiser::{Progress, optimise};
use placer::Style;
pub use refusal::{Blocker, Cause, Obstacle, Refusal, Shortage};
pub use repair::{Eviction, Repair, at_risk, follow_nodes, repair};
pub use worth::Worth;

/// A one-off, or one occurrence of a series, that needs a place.
///
/// If the plan has a booking of that name, the ask replaces it: its blocks that have started
/// stay, and the others do not stand in the way.
#[derive(Clone, Debug)]
pub struct Ask {
    /// What the booking will be called.
    pub id: BookingId,
    /// What it needs.
    pub request: Arc<Request>,
    /// Where in time it must lie, on the grid.
    pub window: Interval,
}

impl From<&Booking> for Ask {
    fn from(booking: &Booking) -> Self {
        Self { id: booking.id, request: Arc::clone(&booking.request), window: booking.window }
    }
}

/// A place for an [`Ask`], and the moves that make room for it.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The new booking.
    pub booking: Arc<Booking>,
    /// Other bookings, in their new places.
    pub moved: Vec<Arc<Booking>>,
}

impl Proposal {
    /// The edits that carry it out.
    pub fn change(&self) -> Change {
        self.moved.iter().chain([&self.booking]).cloned().map(Edit::Book).collect()
    }
}

/// The earliest fit among a bounded number of pools: a hint, for when a full search would cost
/// more than the answer is worth.
pub fn glance(plan: &InMemoryPlan, ask: &Ask, now: Time) -> Option<Arc<Booking>> {
    const POOLS: usize = 64;
    let job = Job { breadth: POOLS, ..Job::new(plan, ask.clone(), now) };
    placer::find(&mut job.draft(plan, View::REAL), &job, Style::Earliest)
        .map(|blocks| job.booking(&blocks))
}

/// A way of choosing places. All three share one search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Agent {
    /// The earliest fit.
    Greedy,
    /// Where there is most room, which levels the load.
    Aligned,
    /// The earliest fit; failing that, it moves bookings that have not started.
    #[default]
    Repack,
}

impl Agent {
    /// All three.
    pub const EACH: [Self; 3] = [Self::Greedy, Self::Aligned, Self::Repack];

    /// Its name on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Greedy => "greedy",
            Self::Aligned => "aligned",
            Self::Repack => "repack",
        }
    }

    /// A place for `ask`, if this agent finds one. [`Refusal::explain`] says why there is none.
    pub fn propose(self, plan: &InMemoryPlan, ask: &Ask, now: Time) -> Option<Proposal> {
        let job = Job::new(plan, ask.clone(), now);
        let find = |style| placer::find(&mut job.draft(plan, View::REAL), &job, style);
        let blocks = match self {
            Self::Greedy => find(Style::Earliest),
            Self::Aligned => find(Style::Level).or_else(|| find(Style::Earliest)),
            Self::Repack => return repack::place(plan, job, &repack::Rules::admission(plan, now)),
        };
        blocks.map(|blocks| job.proposal(&blocks))
    }
}
