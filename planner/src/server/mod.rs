//! The planner as a service: the engine, and the HTTP API in front of it.

mod admin_token;
mod auth;
mod connections;
mod engine;
mod error;
mod extract;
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
mod view;

use std::sync::Arc;

use auth::Caller;
pub(crate) use auth::digest;
pub use connections::Limits;
pub use engine::{Engine, Settings, StartError, present};
use error::ApiError;
use metrics::Metrics;
use scheduling::Scheduling;
pub use serve::{
    ADMIN_TOKEN_FILE, Options, ServeError, Shared, Transport, create_private_directory, local_url,
    serve,
};
pub use sign_in::LINK_LIFETIME;
use sign_in::SignIn;
pub use view::schedule_of;

/// Bytes in the body of a call.
const BODY_LIMIT: usize = 4 << 20;

/// What every route works with. Each call clones it several times.
pub(crate) type Service = Arc<Facilities>;

/// The parts of a [`Service`].
pub(crate) struct Facilities {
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
