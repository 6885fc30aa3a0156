//! The planner's integration tests, in one binary.

#![allow(clippy::unwrap_used, clippy::panic)]

mod input;
mod system;
