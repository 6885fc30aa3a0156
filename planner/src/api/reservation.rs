//! Reservations, and what happens to them.

use resplan_store::Interval;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::Amounts;
use crate::outcome::{Status, Utc};

/// A request, and how things stand with it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reservation {
    /// Its id. A rejected request has one too; a dry run of a new one does not.
    pub id: Option<u64>,
    /// What it is called.
    pub name: String,
    /// Whose it is.
    pub user: String,
    /// Its queue.
    pub queue: String,
    /// On a YARN cluster, the queue to submit its applications to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yarn_queue: Option<String>,
    /// Whether it holds a place, or did until it was over.
    pub status: Status,
    /// Whether it is on nodes that are away, and is evicted unless they come back in time.
    pub at_risk: bool,
    /// When it was first asked for.
    pub submitted: Utc,
    /// Its blocks; of an evicted or cancelled one, what had run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Vec<Block>>,
    /// `never-fits`, `policy`, `busy` or `capacity-lost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The same, as a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// If rejected: sets of fields that, put in place of its own, would have been accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    pub offers: Option<Vec<Map<String, Value>>>,
    /// For a rejected series, the starts of the windows that have no room.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clashes: Vec<Utc>,
    /// For a series, the occurrences that have lost their place or never found one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Lost>,
    /// Its definition, which a `PUT` takes as it is.
    #[schema(value_type = super::Request)]
    pub request: Box<RawValue>,
}

/// Containers of one stage that run side by side in one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Block {
    /// For a series, the number of the occurrence, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<u64>,
    /// For a series, when the occurrence's window starts by the rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrival: Option<Utc>,
    /// The index of the stage.
    pub stage: usize,
    /// The labels of the nodes.
    pub partition: Vec<String>,
    /// When they start.
    pub start: Utc,
    /// When they end.
    pub end: Utc,
    /// How many they are.
    pub containers: u32,
}

impl Block {
    /// When they run.
    pub fn span(&self) -> Interval {
        Interval::new(self.start.0, self.end.0)
    }
}

/// An occurrence of a series that holds no place.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lost {
    /// Its number, from 0.
    pub occurrence: Option<u64>,
    /// When its window starts by the rule.
    pub arrival: Utc,
    /// `capacity-lost`, or `busy` if it never found room.
    pub cause: String,
    /// Why, as a sentence.
    pub reason: Option<String>,
}

/// A one-off, or one occurrence of a series, by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Affected {
    /// The reservation.
    pub id: u64,
    /// What it is called.
    pub name: String,
    /// Whose it is.
    pub user: String,
    /// Its queue.
    pub queue: String,
    /// For an occurrence, when its window starts by the rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrival: Option<Utc>,
    /// Its first start, if it has a place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Utc>,
    /// Its last end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Utc>,
}

/// A reservation that holds something at an instant.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Active {
    /// Which it is.
    #[serde(flatten)]
    pub reservation: Affected,
    /// Whether some of the nodes are away.
    pub at_risk: bool,
    /// What it holds, by partition.
    pub holds: Vec<Holding>,
}

/// What a reservation holds in one partition.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Holding {
    /// The labels of the nodes.
    pub partition: Vec<String>,
    /// How many containers.
    pub containers: u64,
    /// Their sizes together.
    #[schema(value_type = std::collections::BTreeMap<String, i64>)]
    pub resources: Amounts,
}

/// Something that happened to a reservation.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// Its place in the stream, to resume `after`.
    pub number: u64,
    /// When.
    pub at: Utc,
    /// What.
    pub kind: EventKind,
    /// To which, and where that is afterwards.
    #[serde(flatten)]
    pub reservation: Affected,
    /// For a move, the start before. It equals `start` if only the nodes or later blocks changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Utc>,
    /// For a move, who needed the room, if the caller may see that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room_for: Option<Affected>,
    /// Why, as a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The user who did it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// What can happen to a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    /// It was booked.
    Accepted,
    /// It was turned away.
    Rejected,
    /// Its definition was changed.
    Updated,
    /// It was given up.
    Cancelled,
    /// The planner moved it inside its window.
    Moved,
    /// Nodes that it needs are away.
    AtRisk,
    /// It is at risk no more.
    Safe,
    /// It lost its place.
    Evicted,
    /// An occurrence found no room when its series reached it.
    Missed,
    /// Its first block began.
    Started,
    /// Its last block is over.
    Ended,
}

/// Events in order.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Events {
    /// Those that the caller may see.
    pub items: Vec<Event>,
    /// What to ask `after` next.
    pub after: u64,
    /// Whether there may be more already.
    pub more: bool,
}
