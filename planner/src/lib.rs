//! The reservation system.

pub mod input;
pub mod outcome;
pub mod replay;
pub mod report;
pub mod system;
