//! What applications say to the scheduler, and what it says back.

use std::sync::Arc;

use resplan_store::{
    Interval, LabelExpression, Name, PartitionId, PoolId, QueueId, Request, ReservationId,
    Resources, Time,
};

use crate::{Amounts, Leaf};

/// Names an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApplicationId(pub u64);

/// Names an ask. Earlier asks have lower ids, and are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AskId(pub u64);

/// Names an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AllocationId(pub u64);

/// Names a grant that the scheduler has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TicketId(pub(super) u64);

/// An application that wants to run.
#[derive(Clone, Debug)]
pub struct Submission {
    /// Whose it is.
    pub user: Name,
    /// Its queue.
    pub queue: Name,
    /// The reservation that it runs in, with what that asked for.
    pub reservation: Option<(ReservationId, Arc<Request>)>,
    /// Where its asks go that name no place; else where the reservation or the queue says.
    pub labels: Option<LabelExpression>,
}

/// A request for containers of one size.
#[derive(Clone, Debug)]
pub struct Ask {
    /// How many.
    pub containers: u32,
    /// They start in multiples of this, which divides `containers`.
    pub gang: u32,
    /// The size of each.
    pub resources: Resources,
    /// Where; without it, the application's default.
    pub place: Option<Place>,
    /// In a reservation, the stage whose room to use; without it, any that fits.
    pub stage: Option<usize>,
}

/// Where containers may run. A named node leaves no room for an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// On any node that matches.
    Labels(LabelExpression),
    /// In this one partition.
    Partition(PartitionId),
    /// In this one pool.
    Pool(PoolId),
    /// On this one node.
    Node(Name),
}

/// An application as the scheduler has it.
#[derive(Clone, Debug)]
pub struct Application {
    /// What was submitted.
    pub submission: Submission,
    /// Where it runs now, which is the default leaf once its reservation is over.
    pub leaf: Leaf,
    /// Whether it was killed when its reservation expired.
    pub is_killed: bool,
    /// How many of its containers were taken back.
    pub preempted: u64,
    /// How many went down with their nodes.
    pub lost: u64,
    pub(super) queue: QueueId,
    pub(super) asks: std::collections::BTreeSet<AskId>,
    pub(super) allocations: std::collections::BTreeSet<AllocationId>,
}

/// Containers of one ask that started together on one node.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// Their application.
    pub application: ApplicationId,
    /// The ask that they answer.
    pub ask: AskId,
    /// How many are still running.
    pub containers: u32,
    /// The size of each.
    pub size: Amounts,
    /// When they started.
    pub started: Time,
    /// By what right they run.
    pub claim: Claim,
    pub(super) node: usize,
    pub(super) queue: QueueId,
    pub(super) stage: Option<usize>,
    /// Whether they were asked for in a reservation, which makes them the last borrowers to go.
    pub(super) was_reserved: bool,
}

/// By what right containers run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// In room that the plan promised. They are never preempted.
    Promised(TicketId),
    /// Promised, but no node of their pool had room on time. They run where no other promise is in
    /// sight for that long, and give way only to promised containers.
    Late(TicketId, Interval),
    /// As unreserved work, within their queue's guarantee or on borrowed room.
    Unreserved,
    /// As `NO_LABEL` work on a non-exclusive node, until work for its labels wants the room.
    Guest,
}

/// Some containers of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The allocation.
    pub allocation: AllocationId,
    /// The pool of its node.
    pub pool: PoolId,
    /// How many.
    pub containers: u32,
}

/// Something that the scheduler did, which an application would want to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Whole gangs of an ask have started.
    Started(AskId, Vec<Part>),
    /// Containers were stopped.
    Stopped(Part, Cause),
}

/// Why the scheduler stopped containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Their room was taken back.
    Preempted,
    /// Their node went down.
    NodeLost,
    /// Their reservation expired, in a queue that kills what is left.
    Expired,
}

/// A warning that containers are on room which a reservation is about to need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recall {
    /// How many of the allocation.
    pub containers: u32,
    /// From then on they may be stopped at any moment.
    pub by: Time,
}
