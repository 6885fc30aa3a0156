//! The reservation system.

pub mod api;
pub mod input;
pub mod outcome;
pub mod replay;
pub mod report;
pub mod server;
pub mod system;
