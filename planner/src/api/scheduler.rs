//! Entitlements, the follower, and the embedded scheduler's applications.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Amounts, Typed};
use crate::outcome::Utc;

/// How well the scheduler is keeping up with the plan.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FollowerStatus {
    /// Which scheduler is driven.
    pub scheduler: String,
    /// For how long it may have been behind the plan.
    pub lag_seconds: f64,
    /// When it was last seen to agree with the plan.
    pub agreed_at: Option<Utc>,
    /// When a round last failed.
    pub last_error_at: Option<Utc>,
    /// Why; for admins and readers only.
    pub last_error: Option<String>,
}

/// Who may use what at one instant.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Entitlements {
    /// The instant.
    pub at: Utc,
    /// When this next changes, unless the plan does first; null if never.
    pub until: Option<Utc>,
    /// The latest event that this takes into account. Wait for events `after` it.
    pub last_event: u64,
    /// The reservations that hold something now, or will within the lead time.
    pub reservations: Vec<Entitlement>,
    /// For each queue and partition, the share that no reservation needs within the lead time.
    pub unreserved: Vec<Unreserved>,
}

/// What one reservation holds.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Entitlement {
    /// The reservation.
    pub id: u64,
    /// Its queue.
    pub queue: String,
    /// Its owner.
    pub user: String,
    /// What it holds now.
    pub holds: Vec<Held>,
    /// The blocks behind that, and those that start within the lead time.
    pub grants: Vec<Grant>,
}

/// An amount of one partition.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Held {
    /// The labels of its nodes.
    pub partition: Vec<String>,
    /// How much.
    pub resources: Amounts,
}

/// Containers of one stage, on nodes of one kind.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    /// The index of the stage.
    pub stage: usize,
    /// The labels of the nodes.
    pub partition: Vec<String>,
    /// The size of the nodes.
    pub node: Amounts,
    /// When they start.
    pub start: Utc,
    /// When they end.
    pub end: Utc,
    /// How many.
    pub containers: u32,
    /// The size of each.
    pub resources: Amounts,
}

/// What a queue's unreserved work is guaranteed in one partition.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Unreserved {
    /// The queue.
    pub queue: String,
    /// Where, and how much.
    #[serde(flatten)]
    pub held: Held,
}

/// An application for the embedded scheduler.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApplication {
    /// May be left out with a reservation, or by a caller who can submit to only one.
    pub queue: Option<String>,
    /// The reservation to run in.
    pub reservation: Option<u64>,
    /// A label expression for asks that name no place.
    pub labels: Option<String>,
}

/// A request for containers of one size.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAsk {
    /// How many.
    pub containers: u32,
    /// They start in multiples of this; all together, if left out.
    pub gang: Option<u32>,
    /// The size of each.
    pub resources: BTreeMap<String, Typed>,
    /// A label expression; else the application's, its reservation's or its queue's.
    pub labels: Option<String>,
    /// The one node to run on, instead of `labels`.
    pub node: Option<String>,
    /// The index of the reservation's stage whose room to use; any that fits, if left out.
    pub stage: Option<usize>,
}

/// An application, with all that it has and waits for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Application {
    /// Its name. Applications do not outlast the server, and their ids are not used again.
    pub id: u64,
    /// Whose it is.
    pub user: String,
    /// Its queue.
    pub queue: String,
    /// The reservation that it runs in, until that expires.
    pub reservation: Option<u64>,
    /// Whether it was killed when its reservation expired.
    pub killed: bool,
    /// How many of its containers were taken back.
    pub preempted: u64,
    /// How many went down with their nodes.
    pub lost: u64,
    /// The asks that still lack containers.
    pub waiting: Vec<Waiting>,
    /// What it has running.
    pub allocations: Vec<Allocation>,
}

/// An ask that still lacks containers.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Waiting {
    /// The ask.
    pub ask: u64,
    /// How many it lacks.
    pub containers: u32,
}

/// Containers of one ask that started together on one node.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Allocation {
    /// What they are released by.
    pub id: u64,
    /// The ask that they answer.
    pub ask: u64,
    /// The node.
    pub node: String,
    /// Its labels.
    pub partition: Vec<String>,
    /// How many.
    pub containers: u32,
    /// The size of each.
    pub resources: Amounts,
    /// When they started.
    pub started: Utc,
    /// By what right they run.
    pub claim: Claim,
    /// Present while a reservation is about to need their room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<Recall>,
}

/// By what right containers run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    /// In their reservation's room; never preempted.
    Promised,
    /// Promised, but on other room, since their own could not hold them.
    Late,
    /// Within their queue's guarantee, or on borrowed room.
    Unreserved,
    /// As `NO_LABEL` work on a non-exclusive node.
    Guest,
}

/// A request to give borrowed room back.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Recall {
    /// How many containers.
    pub containers: u32,
    /// From then on they may be stopped at any moment.
    pub by: Utc,
}

/// What an application could be given at once.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ApplicationHeadroom {
    /// How many containers of the size asked about.
    pub containers: u32,
}
