//! The reservation system.
