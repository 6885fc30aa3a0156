//! A cluster as its operator describes it.

use std::collections::BTreeMap;
use std::fmt;

use chrono_tz::Tz;

use crate::{Duration, Interval, LabelExpression, LabelSet, Name, Resources, Step, Time};

/// Nodes, outages and queues. [`InMemoryPlan::new`](crate::InMemoryPlan::new) checks it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    /// What holds for the whole plan.
    pub settings: Settings,
    /// When present, the only labels that nodes may carry.
    pub labels: Option<BTreeMap<Name, Label>>,
    /// The machines.
    pub nodes: Vec<NodeGroup>,
    /// When machines are away.
    pub outages: Vec<Outage>,
    /// With none there is one, `default`, that has everything and limits nobody.
    pub queues: Vec<Queue>,
}

/// What holds for the whole plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Blocks start and end on multiples of this.
    pub step: Step,
    /// The zone for times without an offset, for series, and for display.
    pub timezone: Option<Tz>,
    /// Work that starts sooner than this is not moved to make room, and none is moved that close.
    pub freeze: Duration,
    /// How long before a block starts the scheduler asks borrowers for its room.
    pub lead: Duration,
    /// What the scheduler can guarantee, and so what may be promised.
    pub enforcement: Enforcement,
}

/// What a scheduler can guarantee to a reservation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Enforcement {
    /// Containers, on any nodes.
    #[default]
    Containers,
    /// One percentage of a partition for all resources, as in YARN. A node has at most one label,
    /// a stage stays in one partition, and a container counts against its queue's share by the
    /// resource of which it takes the largest part.
    Percentages,
}

impl Default for Settings {
    fn default() -> Self {
        let minute = Duration::minutes(1);
        let (step, enforcement) = Default::default();
        Self { step, timezone: None, freeze: minute, lead: minute, enforcement }
    }
}

/// What a label means beyond its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    /// Unless set, idle room on its nodes may be lent to `NO_LABEL` work. It is never promised.
    pub exclusive: bool,
}

impl Default for Label {
    fn default() -> Self {
        Self { exclusive: true }
    }
}

/// What a machine offers. Nodes that are alike in this form a pool.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeKind {
    /// Its labels, which name its partition.
    pub labels: LabelSet,
    /// Its size.
    pub resources: Resources,
}

/// Machines of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeGroup {
    /// The name of the one node, or the stem of the names of several.
    pub name: Name,
    /// How many there are, called `name-1` and so on; without it one, called `name`.
    pub count: Option<u32>,
    /// What each offers.
    pub kind: NodeKind,
}

impl NodeGroup {
    /// The names of its nodes.
    pub fn names(&self) -> impl Iterator<Item = Name> {
        (1..=self.count.unwrap_or(1)).map(|number| match self.count {
            Some(_) => smol_str::format_smolstr!("{}-{number}", self.name),
            None => self.name.clone(),
        })
    }
}

/// A time when some nodes are away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outage {
    /// Their names.
    pub nodes: Vec<Name>,
    /// When. It ends at [`Time::MAX`] if they go for good, and starts at [`Time::MIN`] if they
    /// have yet to join.
    pub during: Interval,
    /// For replays: a new plan leaves the outage out, and is told of it at this time.
    pub announced: Option<Time>,
}

/// Percentages by label expression.
pub type Percentages = Vec<(LabelExpression, Percent)>;

/// A group of users with a share of the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    /// Its name.
    pub name: Name,
    /// How much of each partition it may book; see [`Queue::share`].
    pub capacity: Percentages,
    /// The scheduler's ceiling, borrowed room included; see [`Queue::ceiling`].
    pub max_capacity: Percentages,
    /// Where reservations that name no labels may run.
    pub default_labels: Option<LabelExpression>,
    /// The most one user holds at once, of the queue's room in the partitions of each key.
    pub user_peak: Percentages,
    /// The most one user holds on average over any `user_window`, likewise.
    pub user_average: Percentages,
    /// The length of time that `user_average` is taken over.
    pub user_window: Duration,
    /// The highest priority that a server lets users other than the queue's admins ask for.
    pub max_priority: i32,
    /// What becomes of applications that outlast their reservation.
    pub on_expiry: OnExpiry,
    /// Who may do what with it on a server.
    pub access: Access,
}

/// Lists of users, `@groups` and `*` for everyone. Users always see and change their own reservations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// Who may book in the queue.
    pub submit: Vec<Name>,
    /// Who may see the reservations of others.
    pub list: Vec<Name>,
    /// Who may do both, and change the reservations of others.
    pub administer: Vec<Name>,
}

/// Everyone books, and nobody sees what is not theirs.
impl Default for Access {
    fn default() -> Self {
        Self { submit: vec!["*".into()], list: Vec::new(), administer: Vec::new() }
    }
}

/// What becomes of applications that outlast their reservation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnExpiry {
    /// They go on as unreserved work of the same queue.
    #[default]
    Move,
    /// They are killed.
    Kill,
}

impl OnExpiry {
    /// Both.
    pub const EACH: [Self; 2] = [Self::Move, Self::Kill];

    /// Its name in files.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Move => "move",
            Self::Kill => "kill",
        }
    }
}

impl Queue {
    /// The name of the queue of a cluster that lists none.
    pub const DEFAULT_NAME: &str = "default";

    /// A queue that has everything and limits nobody.
    pub fn unlimited(name: impl Into<Name>) -> Self {
        Self {
            name: name.into(),
            capacity: vec![(LabelExpression::all(), Percent::FULL)],
            max_capacity: Vec::new(),
            default_labels: None,
            user_peak: Vec::new(),
            user_average: Vec::new(),
            user_window: Duration::days(1),
            max_priority: 0,
            on_expiry: OnExpiry::Move,
            access: Access::default(),
        }
    }

    /// Its share of a partition: the smallest among the keys that match, with `ALL` serving only
    /// where no other key does. With none the partition is closed to it; with zero it may borrow
    /// there but not book.
    pub fn share(&self, partition: &LabelSet) -> Option<Percent> {
        ruling(&self.capacity, partition)
    }

    /// The most it may use of a partition, borrowed room included; chosen like [`Queue::share`].
    pub fn ceiling(&self, partition: &LabelSet) -> Percent {
        ruling(&self.max_capacity, partition).unwrap_or(Percent::FULL)
    }
}

pub(crate) fn ruling(percentages: &Percentages, partition: &LabelSet) -> Option<Percent> {
    let matching = percentages.iter().filter(|(key, _)| key.matches(partition));
    matching.map(|(key, percent)| (key.is_all(), *percent)).min().map(|(_, percent)| percent)
}

/// A percentage from 0 to 100, to four decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Percent(u32);

impl Percent {
    /// 0%.
    pub const ZERO: Self = Self(0);
    /// 100%.
    pub const FULL: Self = Self(1_000_000);

    /// That many percent, if it lies from 0 to 100.
    pub fn new(percent: f64) -> Option<Self> {
        (0.0..=100.0).contains(&percent).then(|| Self((percent * 10_000.0).round() as u32))
    }

    /// In parts per million.
    pub fn millionths(self) -> i64 {
        self.0.into()
    }

    /// As a number from 0 to 100.
    pub fn as_f64(self) -> f64 {
        f64::from(self.0) / 10_000.0
    }

    /// This much of `amount`, rounded towards zero.
    pub fn of(self, amount: i64) -> i64 {
        (i128::from(amount) * i128::from(self.0) / i128::from(Self::FULL.0)) as i64
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.as_f64())
    }
}
