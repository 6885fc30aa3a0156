//! Tests of the `resplan` binary as its users run it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod harness;
mod plan;
mod service;
mod simulate;
