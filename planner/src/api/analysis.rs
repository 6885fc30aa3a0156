//! Who holds the room, and what was turned away.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::outcome::Utc;

/// What a timeline is stacked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum StackBy {
    /// Whose the reservations are.
    User,
    /// Their queues.
    Queue,
}

/// Who holds one resource along a timeline. Hours are amounts times hours; `memory` is in MiB.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stack {
    /// The resource.
    pub resource: String,
    /// What the nodes offer while none is away.
    pub installed: i64,
    /// What they offer over the whole range.
    pub capacity_hours: f64,
    /// What is booked over the whole range, by anyone.
    pub booked_hours: f64,
    /// The eight that hold most, of those that the caller may see; the largest first.
    pub holders: Vec<Holder>,
}

/// A user or a queue in a [`Stack`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Holder {
    /// Its name.
    pub name: String,
    /// What it holds over the whole range.
    pub hours: f64,
    /// For each item of the timeline, what it holds when most is booked.
    pub amounts: Vec<i64>,
}

/// The reservations in a range of time, as the rows of a chart.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Gantt {
    /// How many rows there are on all pages.
    pub total: usize,
    /// From the first start to the last end of what the filters select, at any time. Series count
    /// only if there is nothing else. It is given only on a page with no rows, as with `limit=0`.
    pub extent: Option<Stretch>,
    /// One page of rows; those that hold most of the resource come first.
    pub items: Vec<GanttRow>,
}

/// One reservation in a [`Gantt`].
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GanttRow {
    /// Its id.
    pub id: u64,
    /// What it is called.
    pub name: String,
    /// Whose it is.
    pub user: String,
    /// Its queue.
    pub queue: String,
    /// `accepted`, `at-risk`, `evicted` or `cancelled`.
    pub status: String,
    /// Whether it is a series.
    pub repeats: bool,
    /// What it holds of the resource, under the labels and in the range, times hours.
    pub hours: f64,
    /// The windows of the bookings that have a place.
    pub windows: Vec<Stretch>,
    /// The windows of those that lost it, or never found one.
    pub lost: Vec<Stretch>,
    /// When its stages run under the labels.
    pub bars: Vec<Bar>,
}

/// A stretch of time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Stretch {
    /// Its start.
    pub start: Utc,
    /// Its end.
    pub end: Utc,
}

/// A time in which a stage runs.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Bar {
    /// The index of the stage.
    pub stage: usize,
    /// Its name, if it has one.
    pub name: Option<String>,
    /// When.
    #[serde(flatten)]
    pub during: Stretch,
}

/// The rejected requests that found no place under one label expression.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Shortfall {
    /// The expression of the stage that found no place.
    pub labels: String,
    /// How many requests, by cause.
    pub causes: BTreeMap<String, usize>,
    /// What those stages asked for, as amounts times hours; `memory` is in MiB.
    pub hours: BTreeMap<String, f64>,
}
