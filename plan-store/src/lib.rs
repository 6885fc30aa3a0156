//! What a reservation plan is.

mod cluster;
mod definition;
mod invalid;
mod labels;
pub mod limits;
mod recurrence;
mod resources;
mod time;
mod zone;

pub use cluster::{
    Cluster, Label, NodeGroup, NodeKind, Outage, Percent, Percentages, Queue, Settings,
};
pub use definition::{Definition, Interpreter, Stage};
pub use invalid::{Inside, Invalid, PathSegment};
pub use labels::{LabelExpression, LabelSet, check_label};
pub use recurrence::{Recurrence, Rule, Schedule};
pub use resources::{MEMORY, Quantity, Resources, VCORES};
pub use time::{Duration, Interval, Step, Time};
pub use zone::offsets_of_local;

/// A short text that is cheap to clone.
pub type Name = smol_str::SmolStr;
