//! The reservation system.

pub mod input;
