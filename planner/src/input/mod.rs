//! Reading cluster and request files as people write them, and writing them back.
//!
//! Each format is parsed into one kind of tree, a request at a time, so what a field means is
//! written once. Whether a request makes sense on its cluster is for the store to say; `locate`
//! turns its answer into a line of the file.

mod body;
mod cluster;
mod cluster_text;
mod error;
mod format;
pub mod limits;
mod request;
mod requests;
mod source;
mod spelling;
mod tree;
mod yarn;

pub use body::RequestBody;
pub use cluster::ClusterFile;
pub use cluster_text::cluster_to_toml;
pub use error::{InputError, Position};
pub use request::Request;
pub use requests::Requests;
pub use spelling::{parse_amount, parse_duration, parse_time, parse_timezone, split_amounts};
pub use yarn::read_capacity_scheduler;
