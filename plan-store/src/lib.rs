//! What a reservation plan is: a labelled cluster, what is booked on it, and the room that is left.
//!
//! An [`InMemoryPlan`] is made from a [`Cluster`]. It turns a [`Definition`] into a checked
//! [`Request`], and changes only through [`InMemoryPlan::commit`], which refuses whatever would
//! break a window, a label, the nodes' capacity or a limit. It does not look for places; that is
//! the job of `resplan-agents`. A clone is a cheap snapshot, and every query names its labels.
//!
//! ```
//! use std::sync::Arc;
//! use resplan_store::*;
//!
//! let kind = NodeKind { labels: LabelSet::new(["a100"])?, resources: Resources::new([("gpu", 8)])? };
//! let nodes = vec![NodeGroup { name: "a100".into(), count: Some(4), kind: kind.clone() }];
//! let mut plan = InMemoryPlan::new(&Cluster { nodes, ..Cluster::default() })?;
//! let pool = plan.layout().pool_id(&kind).ok_or("no such nodes")?;
//!
//! let (now, span) = (Time::EPOCH, Interval::lasting(Time::EPOCH, Duration::hours(1)));
//! let stage = Stage::gang(3, Resources::new([("gpu", 5)])?, span.length());
//! let request = plan.prepare(Definition::new("train", span.end, vec![stage]))?;
//! let book = |id| {
//!     let (id, block) = (BookingId::once(ReservationId(id)), Block { stage: 0, span, pool, containers: 3 });
//!     [Edit::Book(Arc::new(Booking::new(id, Arc::clone(&request), span, &[block])))]
//! };
//!
//! plan.commit(&book(1), now)?;
//! assert_eq!(plan.available(&"a100".parse()?, span).amount("gpu", now), 17);
//! // 15 more GPUs are free in total, but only one node has 5 of them.
//! assert!(plan.commit(&book(2), now).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
mod queue;
mod recurrence;
mod request;
mod resources;
mod series;
mod time;
mod words;
mod zone;

pub use booking::{Block, Booking, BookingId, Recurring, ReservationId, Standing};
pub use cluster::{Cluster, Enforcement, Label, NodeGroup, NodeKind, Outage, Settings};
pub use definition::{Definition, Interpreter, Stage};
pub use invalid::{Inside, Invalid, PathSegment, check_name};
pub use labels::{LabelExpression, LabelSet, check_label};
pub use layout::{
    Choices, Gate, Lane, Layout, Limit, Partition, PartitionId, Pool, PoolId, QueueId,
};
pub use ledger::{Account, Draft, View};
pub use plan::{Change, Edit, InMemoryPlan, InventoryEdit, OutageId, Timeline, Violation};
pub use queue::{Access, OnExpiry, Percent, Percentages, Queue};
pub use recurrence::{Recurrence, Rule, Schedule};
pub use request::Request;
pub use resources::{MEMORY, Quantity, Resources, VCORES};
pub use series::{Fit, Opening, Reader, Series, SeriesSum, Weight, Weights};
pub use time::{Duration, Interval, Step, Time};
pub use words::{counted, listed};
pub use zone::offsets_of_local;

/// A short text that is cheap to clone.
pub type Name = smol_str::SmolStr;
