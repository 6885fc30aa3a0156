//! What a user asks for.

use crate::{Duration, LabelExpression, Name, Recurrence, Resources, Time};

/// A request for a reservation, as its user wrote it.
///
/// [`InMemoryPlan::prepare`](crate::InMemoryPlan::prepare) checks it against a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// What people call it; not necessarily unique.
    pub name: Name,
    /// Whose it is, and whose limits it counts against.
    pub user: Name,
    /// Its queue; may be left out when the cluster has one.
    pub queue: Option<Name>,
    /// Where stages without labels of their own may run; else the queue's default, else anywhere.
    pub labels: Option<LabelExpression>,
    /// The earliest start; now, if left out.
    pub arrival: Option<Time>,
    /// The latest end.
    pub deadline: Time,
    /// How the stages relate.
    pub interpreter: Interpreter,
    /// The containers that it needs.
    pub stages: Vec<Stage>,
    /// Whether it may be moved inside its window to make room for others.
    pub movable: bool,
    /// Lower is evicted first when capacity is lost.
    pub priority: i32,
    /// Makes it a series, whose first window is `arrival` to `deadline`.
    pub repeat: Option<Box<Recurrence>>,
}

impl Definition {
    /// The user of a definition that names none.
    pub const DEFAULT_USER: &str = "anonymous";

    /// A movable one-off that needs all of `stages` between now and `deadline`.
    pub fn new(name: impl Into<Name>, deadline: Time, stages: Vec<Stage>) -> Self {
        Self {
            name: name.into(),
            user: Self::DEFAULT_USER.into(),
            queue: None,
            labels: None,
            arrival: None,
            deadline,
            interpreter: Interpreter::All,
            stages,
            movable: true,
            priority: 0,
            repeat: None,
        }
    }
}

/// Containers of one size, each of which runs for `duration` in one partition without a break.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    /// What `after` calls it.
    pub name: Option<Name>,
    /// Stages that must end before it starts; only under [`Interpreter::All`].
    pub after: Box<[Name]>,
    /// How many containers.
    pub containers: u32,
    /// They start in multiples of this, which divides `containers`.
    pub gang: u32,
    /// How long each runs.
    pub duration: Duration,
    /// The size of each.
    pub resources: Resources,
    /// Where they may run, if not where the reservation says.
    pub labels: Option<LabelExpression>,
    /// Whether they must all run in one partition.
    pub same_partition: bool,
}

impl Stage {
    /// Containers that all start together.
    pub fn gang(containers: u32, resources: Resources, duration: Duration) -> Self {
        Self {
            name: None,
            after: Box::default(),
            containers,
            gang: containers,
            duration,
            resources,
            labels: None,
            same_partition: false,
        }
    }
}

/// How the stages of a reservation relate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interpreter {
    /// Every stage, in any order that `after` allows.
    #[default]
    All,
    /// Exactly one stage; earlier ones are preferred.
    Any,
    /// Every stage, each once the one before has ended.
    Order,
    /// As [`Order`](Self::Order), with no idle time between or inside stages.
    OrderNoGap,
}

impl Interpreter {
    /// All four.
    pub const EACH: [Self; 4] = [Self::All, Self::Any, Self::Order, Self::OrderNoGap];

    /// Its name in files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::Any => "any",
            Self::Order => "order",
            Self::OrderNoGap => "order-no-gap",
        }
    }
}
