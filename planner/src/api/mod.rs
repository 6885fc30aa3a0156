//! The bodies of the HTTP API, which the server writes and the client reads.

mod analysis;
mod cluster;
mod request;
mod reservation;
mod scheduler;

pub use analysis::*;
pub use cluster::*;
pub use request::*;
pub use reservation::*;
pub use scheduler::*;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::outcome::Utc;

/// Amounts by resource; `memory` is in MiB.
pub type Amounts = BTreeMap<String, i64>;

/// A list, or one page of it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

impl<T> FromIterator<T> for Page<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), next: None }
    }
}

/// Why a call failed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// A sentence for a person.
    pub error: String,
    /// The field at fault, such as `stages[1].gang`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What a change of the cluster would evict, unless it is forced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub would_evict: Vec<Affected>,
    /// From a standby, the URL of the server that leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader: Option<String>,
}

/// The body of a 409 to a change of a reservation.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Conflict {
    /// There is no room for the change.
    Rejected(Box<Reservation>),
    /// The reservation is past changing, as when it was cancelled.
    TooLate(Problem),
}

/// What a server that leads answers at `/readyz`, and a stranger at its address would not.
pub const READY: &str = "resplan leads\n";

/// What the holder of a token may do.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Books, and changes their own reservations
    #[default]
    User,
    /// Does everything
    Admin,
    /// Sends heartbeats, and nothing else
    Node,
    /// Sees every queue, and changes nothing
    Reader,
}

/// Whom a token stands for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    /// The user. For the role `node`, the name of the node, or the start of names and a `*`.
    pub user: String,
    /// What they may do.
    #[serde(default)]
    pub role: Role,
    /// The groups that a queue's access lists can name them by.
    #[serde(default)]
    pub groups: Vec<String>,
}

/// A token.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    /// What it is revoked by.
    pub id: u64,
    /// Whom it stands for.
    pub holder: Identity,
    /// When it was made.
    pub created: Utc,
    /// The secret, which is shown once and not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// The server at a glance.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ServerStatus {
    /// Its release.
    pub version: String,
    /// Its clock.
    pub now: Utc,
    /// The cluster's zone.
    pub timezone: Option<String>,
    /// The cluster's step, as a duration.
    pub step: String,
    /// The caller.
    pub you: Identity,
    /// The queues that the caller may book in.
    pub queues: Vec<String>,
    /// The kinds of resource.
    pub resources: Vec<String>,
    /// The number of the latest event.
    pub last_event: u64,
    /// How well the scheduler is keeping up with the plan.
    pub follower: FollowerStatus,
}
