//! The bridge, through its public interface.
#![cfg(test)]

mod embedded;
mod follower;
mod headroom;
mod support;
mod yarn;
