//! A cluster as its operator describes it.

use std::collections::BTreeMap;

use chrono_tz::Tz;

use crate::{Duration, Interval, LabelSet, Name, Queue, Resources, Step, Time};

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
