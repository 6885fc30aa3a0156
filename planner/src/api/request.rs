//! What callers send to book and to amend.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A value as it may be typed in a file: text such as `8GiB` or `+2h`, or a number.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected text or a whole number")]
pub enum Typed {
    /// A number.
    Number(i64),
    /// Text.
    Text(String),
}

impl std::fmt::Display for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A request for a reservation, with the fields and spellings of a request file.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Request {
    /// What people call it.
    pub name: Option<String>,
    /// May be left out by a caller who can book in only one.
    pub queue: Option<String>,
    /// A label expression for stages that have none.
    pub labels: Option<String>,
    /// The earliest start; now, if left out.
    pub arrival: Option<Typed>,
    /// The latest end.
    #[schema(example = "+12h")]
    pub deadline: Typed,
    /// `all`, `any`, `order` or `order-no-gap`.
    pub interpreter: Option<String>,
    /// Whether it may be moved inside its window; true, if left out.
    pub movable: Option<bool>,
    /// Lower is evicted first.
    pub priority: Option<i32>,
    /// An RFC 5545 rule, or a period.
    pub repeat: Option<String>,
    /// For times without an offset, and for the rule.
    pub timezone: Option<String>,
    /// The starts of windows to leave out.
    pub skip: Option<Vec<Typed>>,
    /// No window starts at or after this.
    pub ends_before: Option<Typed>,
    /// The containers that it needs.
    pub stages: Vec<Stage>,
}

/// Containers of one size.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Stage {
    /// How many.
    pub containers: u32,
    /// The size of each.
    pub resources: BTreeMap<String, Typed>,
    /// How long each runs.
    #[schema(example = "1h")]
    pub duration: String,
    /// They start in multiples of this.
    pub gang: Option<u32>,
    /// Where they may run.
    pub labels: Option<String>,
    /// Whether they must all run in one partition.
    pub same_partition: Option<bool>,
    /// What `after` calls it.
    pub name: Option<String>,
    /// Stages that must end first.
    pub after: Option<Vec<String>>,
}

/// More time for a reservation, in place.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Extension {
    /// How much, as a duration.
    #[schema(example = "1h")]
    pub by: String,
}

/// One occurrence of a series to leave out.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Skip {
    /// When its window starts by the rule.
    pub occurrence: Typed,
}

/// Another window for one occurrence of a series.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reschedule {
    /// When its window starts by the rule.
    pub occurrence: Typed,
    /// The start of the new window.
    pub arrival: Typed,
    /// Its end; left out, the window keeps its length.
    pub deadline: Option<Typed>,
}

/// The end of a series.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    /// No window starts at or after this; now, if left out.
    pub before: Option<Typed>,
}
