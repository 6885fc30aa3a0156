//! The planner as a service: the engine, and the HTTP API in front of it.

mod admin_token;
mod auth;
mod connections;
pub mod engine;
mod error;
pub mod extract;
mod front;
mod metrics;
mod quota;
mod routes;
mod scheduling;
mod serve;
mod sign_in;
mod survey;
mod tenure;
mod term;
pub mod view;

use std::sync::Arc;

pub use auth::{Caller, digest};
pub use connections::Limits;
pub use error::ApiError;
pub use metrics::Metrics;
pub use scheduling::{Scheduling, SharedScheduler};
pub use serve::{
    ADMIN_TOKEN_FILE, Options, ServeError, Shared, Transport, create_private_directory, local_url,
    serve,
};
pub use sign_in::{LINK_LIFETIME, SignIn};

/// Bytes in the body of a call.
pub const BODY_LIMIT: usize = 4 << 20;

/// What every route works with. Each call clones it several times.
pub type Service = Arc<Facilities>;

/// The parts of a [`Service`].
pub struct Facilities {
    /// The plan and its journal.
    pub engine: engine::Engine,
    /// What `/metrics` shows.
    pub metrics: Arc<Metrics>,
    /// The follower, and the scheduler that it drives.
    pub scheduling: Scheduling,
    /// Whether YARN's reservation API believes the `user.name` of callers who have no token.
    pub trusts_user_name: bool,
    /// How long a client may take to send a body.
    patience: std::time::Duration,
    yarn_ids: routes::YarnIds,
    /// The link that signs the admin in.
    pub sign_in: Arc<SignIn>,
    /// Turns true when the server shuts down or stops leading, so that streams and tasks can end.
    pub stopping: tokio::sync::watch::Receiver<bool>,
}
