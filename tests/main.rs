//! Tests of the `resplan` binary as its users run it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod harness;
mod init;
mod manual;
mod plan;
mod postgres;
mod service;
mod simulate;
