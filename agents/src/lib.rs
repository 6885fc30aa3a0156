//! Placement agents.
