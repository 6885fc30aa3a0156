//! The store's integration tests, in one binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod journal;
mod labels;
mod postgres;
mod recurrence;
