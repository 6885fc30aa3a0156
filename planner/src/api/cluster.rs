//! Nodes, labels and outages, and the room that they have.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Affected, Stack, Typed};
use crate::outcome::Utc;

/// A machine.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Vec<String>,
    /// Its size; `memory` is in MiB.
    pub resources: BTreeMap<String, i64>,
    /// Whether it can be used now.
    pub state: NodeState,
    /// Whether it sends heartbeats, and so counts as down when it stops.
    pub reports: bool,
    /// Its latest heartbeat since the server started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_heartbeat: Option<Utc>,
    /// Why the labels of its latest heartbeat were ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels_refused: Option<String>,
}

/// Whether a node can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    /// It can.
    Up,
    /// It is in an outage.
    Outage,
    /// Its heartbeats have stopped.
    Silent,
}

/// What a node offers. A field that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeOffer {
    /// Its labels.
    pub labels: Option<Vec<String>>,
    /// Its size, which a new node must give.
    pub resources: Option<BTreeMap<String, Typed>>,
}

/// The answer to a heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeartbeatAnswer {
    /// The labels that the node has now.
    pub labels: Vec<String>,
    /// Why those that it reported were ignored, if they were.
    pub labels_refused: Option<String>,
    /// When to send the next, in milliseconds.
    pub interval_ms: u64,
}

/// A label.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Label {
    /// Its name.
    pub name: String,
    /// Unless set, idle room on its nodes may be lent to `NO_LABEL` work.
    pub exclusive: bool,
    /// How many nodes carry it.
    pub nodes: i64,
}

/// What a label means.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelMeaning {
    /// True, if left out.
    pub exclusive: Option<bool>,
}

/// A time when some nodes are away.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Outage {
    /// Its id.
    pub id: u64,
    /// Their names.
    pub nodes: Vec<String>,
    /// When they go; null if they have yet to join.
    pub from: Option<Utc>,
    /// When they are back; null if they go for good.
    pub until: Option<Utc>,
}

/// An outage to announce.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOutage {
    /// The names of nodes, or of counted groups of the cluster file.
    pub nodes: Vec<String>,
    /// When they go; now, if left out.
    pub from: Option<Typed>,
    /// When they are back; never, if left out.
    pub until: Option<Typed>,
}

/// What a change of the cluster did to reservations.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Consequences {
    /// The id of a new outage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// Those that moved, in their new places.
    pub moved: Vec<Affected>,
    /// Those that lost their places, with the times that they had.
    pub evicted: Vec<Affected>,
}

/// Room over time under a label expression.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Timeline {
    /// The expression.
    pub labels: String,
    /// Stretches of time, in order and without gaps.
    pub items: Vec<Room>,
    /// Who holds the room, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
}

/// The room in a stretch of time, at its tightest. `memory` is in MiB.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Room {
    /// Its start.
    pub start: Utc,
    /// Its end.
    pub end: Utc,
    /// The least that the nodes offer.
    pub capacity: BTreeMap<String, i64>,
    /// The most that is booked.
    pub booked: BTreeMap<String, i64>,
    /// The least that is free; negative while lost nodes leave the plan overbooked.
    pub free: BTreeMap<String, i64>,
}

/// The room that lasts through a stretch of time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Headroom {
    /// The label expression.
    pub labels: String,
    /// The totals, whoever asks.
    #[serde(flatten)]
    pub room: Room,
    /// How many containers of the size asked about the caller could book for all of that time,
    /// within the queue's share and the user's limits, and without moving anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub containers: Option<u32>,
}
