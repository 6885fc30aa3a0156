//! The bridge, through its public interface.
#![cfg(test)]

mod follower;
mod support;
