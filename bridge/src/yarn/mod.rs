//! Hadoop YARN as the scheduler.
//!
//! A [`ResourceManager`] is read for its [`Inventory`] and its [`Queues`]. [`Yarn`] keeps one
//! CapacityScheduler queue per reservation under the plan queues of a [`Config`], [`check()`] says
//! what a cluster still lacks for that, and [`import()`] reads a `capacity-scheduler.xml`.

mod check;
mod client;
mod config;
pub mod definition;
mod import;
mod inventory;
mod mutation;
mod proposal;
mod queues;
mod scheduler;
mod shares;
pub mod wire;

pub use check::{Finding, Obstacle, check, obstacle};
pub use client::{Error, ResourceManager};
pub use config::{Config, QueuePath};
pub use import::{Imported, import};
pub use inventory::{Inventory, Node};
pub use queues::{LiveQueue, Queues};
pub use scheduler::Yarn;
pub use shares::Share;

use resplan_store::{LabelSet, MEMORY, Name};

/// What the CapacityScheduler's keys begin with.
const PREFIX: &str = "yarn.scheduler.capacity.";
const DEFAULT_LABEL_KEY: &str = "default-node-label-expression";

/// A partition by its label, which is empty for the nodes that have none.
type Label = Name;

fn label_of(partition: &LabelSet) -> Label {
    partition.as_slice().first().cloned().unwrap_or_default()
}

fn partition_of(label: &str) -> Option<LabelSet> {
    LabelSet::new(Some(label).filter(|label| !label.is_empty())).ok()
}

fn partition_in_words(label: &str) -> String {
    if label.is_empty() { "the unlabelled nodes".into() } else { format!("`{label}`") }
}

/// A queue's key for `setting` in one partition.
fn key_in(label: &str, setting: &str) -> String {
    match label {
        "" => setting.to_owned(),
        _ => format!("accessible-node-labels.{label}.{setting}"),
    }
}

/// What resplan calls one of YARN's resources.
fn resource_name(name: &str) -> &str {
    if name == "memory-mb" { MEMORY } else { name.strip_prefix("yarn.io/").unwrap_or(name) }
}
