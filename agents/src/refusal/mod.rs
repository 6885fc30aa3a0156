//! Why there is no place: as data first, and in words afterwards.

mod diagnosis;
mod scene;
mod wording;

use resplan_store::{BookingId, Duration, Interval, LabelExpression, Name, Resources};

/// What kind of thing stands in the way, which decides what is worth trying next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// The cluster could not run it even if it were empty.
    NeverFits,
    /// The nodes have room, but a queue's share or a user's limit does not.
    Policy,
    /// Other reservations or an outage have the room.
    Busy,
}

impl Cause {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NeverFits => "never-fits",
            Self::Policy => "policy",
            Self::Busy => "busy",
        }
    }
}

/// Why an [`Ask`](crate::Ask) has no place.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// What kind of thing stands in the way.
    pub cause: Cause,
    /// The index of the stage that found no place.
    pub stage: usize,
    /// Where that stage may run.
    pub labels: LabelExpression,
    /// What stands in the way.
    pub obstacle: Obstacle,
}

/// What stands in the way of a stage.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The stages take longer than the window lasts.
    WindowTooShort {
        /// What is left of the window.
        window: Interval,
        /// The least time that they take, with all the nodes to themselves.
        needed: Duration,
    },
    /// No node has the labels.
    NoNodes,
    /// No node with the labels is large enough for one container.
    ContainerTooLarge {
        /// The container.
        size: Resources,
        /// A resource that no node has enough of, and the most that one has; `None` if each is to
        /// be had, but not on one node.
        lacking: Option<(Name, i64)>,
    },
    /// More containers must start together than the nodes hold.
    GangTooLarge {
        /// How many must.
        gang: i64,
        /// The size of each.
        size: Resources,
        /// How many the nodes hold; those of the best partition, if the stage must stay in one.
        most: i64,
        /// How many nodes those are.
        nodes: i64,
    },
    /// The queue has no share of some of the nodes that it would need.
    Closed {
        /// The queue.
        queue: Name,
        /// How many containers the nodes that it may book hold.
        most: i64,
    },
    /// Its waves would pass [`limits::BLOCKS`](resplan_store::limits::BLOCKS).
    TooManyBlocks,
    /// There is too little room at every start.
    Shortage(Box<Shortage>),
}

/// How close a stage came to fitting.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortage {
    /// The limit that binds, in words; `None` if the nodes do.
    pub limit: Option<String>,
    /// The time with the most room.
    pub during: Interval,
    /// How many more containers had to start then.
    pub needed: i64,
    /// How many of those would have fitted.
    pub room: i64,
    /// How many others of the stage found a place, in waves.
    pub placed: i64,
    /// The resource that is shortest, and by how much; `None` if the totals would do, but the free
    /// room is spread over the nodes in pieces that are too small.
    pub missing: Option<(Name, i64)>,
    /// How many of the nodes are away then.
    pub nodes_away: i64,
    /// Whether they are away one after another, so that too few stay up for the whole stage.
    pub away_in_turn: bool,
    /// The reservations most in the way, the largest first.
    pub blockers: Vec<Blocker>,
}

/// A booking that holds room that another needed.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    /// The booking.
    pub id: BookingId,
    /// What its reservation is called.
    pub name: Name,
    /// Whose it is.
    pub user: Name,
    /// Its queue.
    pub queue: Name,
}
