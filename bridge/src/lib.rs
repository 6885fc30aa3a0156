//! From a plan to a scheduler.
//!
//! [`Entitlements`] say who may use what at one instant. A [`Follower`] keeps a [`Scheduler`] in
//! line with them, on a clock that is passed in, and a [`FollowerThread`] runs one for a server.
//! [`embedded`] is a scheduler that needs no other software, and [`yarn`] drives Hadoop's.
//! Nothing here knows how agents plan.

mod amounts;
pub mod embedded;
mod entitlements;
mod follower;
mod scheduler;
mod thread;
pub mod yarn;

pub use amounts::Amounts;
pub use entitlements::{Entitlement, Entitlements, Grant, Unreserved};
pub use follower::{Follower, Status};
pub use scheduler::{Action, Leaf, Reported, Room, Scheduler, SchedulerError};
pub use thread::{FollowerThread, PlanSource};
