//! What a reservation plan is.

mod booking;
mod cluster;
mod definition;
mod invalid;
pub mod journal;
mod labels;
mod layout;
mod ledger;
pub mod limits;
mod plan;
mod recurrence;
mod request;
mod resources;
mod series;
mod time;
mod words;
mod zone;

pub use booking::{Block, Booking, BookingId, Recurring, ReservationId, Standing};
pub use cluster::{
    Access, Cluster, Label, NodeGroup, NodeKind, OnExpiry, Outage, Percent, Percentages, Queue,
    Settings,
};
pub use definition::{Definition, Interpreter, Stage};
pub use invalid::{Inside, Invalid, PathSegment, check_name};
pub use labels::{LabelExpression, LabelSet, check_label};
pub use layout::{
    Choices, Gate, Lane, Layout, Limit, Partition, PartitionId, Pool, PoolId, QueueId,
};
pub use ledger::{Account, Draft, View};
pub use plan::{Change, Edit, InMemoryPlan, InventoryEdit, OutageId, Timeline, Violation};
pub use recurrence::{Recurrence, Rule, Schedule};
pub use request::Request;
pub use resources::{MEMORY, Quantity, Resources, VCORES};
pub use series::{Fit, Opening, Series, SeriesSum, Weight, Weights};
pub use time::{Duration, Interval, Step, Time};
pub use words::{counted, listed};
pub use zone::offsets_of_local;

/// A short text that is cheap to clone.
pub type Name = smol_str::SmolStr;
