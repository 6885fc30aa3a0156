//! The one writer, and the snapshots that everyone else reads.
//!
//! A thread takes commands from a queue, runs as many as are waiting on a copy of the state, and
//! stores what they did in one commit. Only then does the copy become the snapshot, and only then
//! are they answered. If the commit fails, the copy is dropped.

mod boot;
mod cluster_file;
mod defaults;
mod inventory;
mod liveness;
mod reservations;
mod restore;
pub mod stored;
mod transaction;
mod upkeep;
mod writer;
mod yarn;

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use axum::http::StatusCode;
use resplan_agents::Agent;
use resplan_bridge::yarn::Config;
use resplan_store::journal::{self, Journal};
use resplan_store::{BookingId, Cluster, Duration, InMemoryPlan, Interval, Name, Time};
use tokio::sync::{oneshot, watch};

pub use boot::StartError;
pub use liveness::Liveness;
pub use reservations::{Idempotency, Verdict, only_queue};
pub use transaction::Transaction;
use writer::{Command, Message, Writer};
pub use yarn::{Drift, Terms};

use super::quota::{Place, Quota};
use super::{ApiError, Metrics};
use crate::api::Token;
use crate::input::ClusterFile;
use crate::system::ReservationSystem;

/// How many changes one user may have waiting, which bounds how long they keep others waiting.
const CHANGES_EACH: usize = 256;

/// How the engine behaves.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How places are chosen.
    pub agent: Agent,
    /// How long history is kept.
    pub retention: Duration,
    /// How long a node may be silent before it counts as down.
    pub node_grace: Duration,
    /// How long before its start a booking on silent nodes is evicted.
    pub evict_lead: Duration,
    /// Whether labels that nodes report must be known to the cluster.
    pub check_node_labels: bool,
    /// Whether an edited cluster file may evict, retire a queue in use, or upset the step.
    pub force: bool,
}

/// Everything that the server knows, as of one commit. A clone costs a few pointers.
#[derive(Clone, Debug)]
pub struct State {
    /// The plan and its agent.
    pub system: ReservationSystem,
    /// The bookings that are evicted unless their nodes come back.
    pub at_risk: Arc<BTreeSet<BookingId>>,
    /// How far ids and events have been counted.
    pub head: stored::Head,
    /// The cluster file as the server was started with it.
    pub file: Arc<Cluster>,
    /// The YARN cluster that the file names, if any.
    pub yarn: Option<Arc<Config>>,
    /// How the engine behaves.
    pub settings: Settings,
    /// By the digest of the secret.
    pub(super) tokens: imbl::HashMap<Name, Token>,
    /// The nodes that send heartbeats.
    pub(super) reporting: imbl::OrdMap<Name, stored::Reporting>,
    /// What had ended by this time may never have been in memory.
    loaded_at: Time,
    /// When shortages must next be looked at.
    review_at: Time,
    /// Nothing is evicted for a silent node before this, so that nodes can report back in.
    lenient_until: Time,
}

impl State {
    /// The plan. Series are expanded some weeks ahead, and what is over has left it.
    pub fn plan(&self) -> &InMemoryPlan {
        self.system.plan()
    }

    /// The nodes that send heartbeats, and have not fallen silent.
    pub fn heard_nodes(&self) -> impl Iterator<Item = &Name> {
        self.reporting.iter().filter(|(_, reporting)| !reporting.silent).map(|(name, _)| name)
    }

    /// The nodes whose heartbeats have stopped.
    pub fn silent_nodes(&self) -> impl Iterator<Item = &Name> {
        self.reporting.iter().filter(|(_, reporting)| reporting.silent).map(|(name, _)| name)
    }
}

/// The present, by the machine's clock.
pub fn present() -> Time {
    Time::from_datetime(&chrono::Utc::now()).unwrap_or(Time::EPOCH)
}

/// A handle on the writer and its snapshots.
#[derive(Clone)]
pub struct Engine {
    queue: mpsc::Sender<Message>,
    snapshots: watch::Receiver<Arc<State>>,
    journal: Arc<dyn Journal>,
    liveness: Arc<Liveness>,
    waiting: Arc<Quota<Name>>,
}

impl Engine {
    /// Loads what `journal` holds, takes in the edits of the cluster file, and starts the writer.
    /// Call it inside the Tokio runtime that its callers run on.
    pub fn start(
        file: ClusterFile,
        journal: Arc<dyn Journal>,
        settings: Settings,
        metrics: Arc<Metrics>,
    ) -> Result<Self, StartError> {
        let first = boot::load(file, &journal, settings, present())?;
        let liveness = Arc::new(Liveness::default());
        let (writer, snapshots) = Writer::new(first, Arc::clone(&liveness), metrics)?;
        let (queue, messages) = mpsc::channel();
        let thread = std::thread::Builder::new().name("writer".into());
        thread.spawn(move || writer.run(&messages)).map_err(journal::Error::from)?;
        Ok(Self { queue, snapshots, journal, liveness, waiting: Quota::new(CHANGES_EACH).into() })
    }

    /// The last durable state.
    pub(crate) fn snapshot(&self) -> Arc<State> {
        Arc::clone(&self.snapshots.borrow())
    }

    /// Wakes on every commit, and closes when the writer stops. Do not hold a `borrow` for long.
    pub(crate) fn changes(&self) -> watch::Receiver<Arc<State>> {
        self.snapshots.clone()
    }

    /// Whether it is certain that no other server has taken over.
    pub(crate) fn leads(&self) -> bool {
        self.journal.leads()
    }

    /// When each node was last heard from.
    pub(crate) fn liveness(&self) -> &Liveness {
        &self.liveness
    }

    /// Runs `change` on the writer, and returns once it is durable. If either fails, nothing has
    /// changed. `by` is the user that events will name.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        by: Option<&str>,
        change: impl FnOnce(&mut Transaction) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let place = by.map(|user| self.place_for(user)).transpose()?;
        let (by, (answer, answered)) = (by.map(Name::new), oneshot::channel());
        let command: Command = Box::new(move |transaction| {
            let (result, _place) = (transaction.attempt(by, change), place);
            Box::new(move |stored| drop(answer.send(stored.and(result))))
        });
        let stopped = || ApiError::unavailable("the server is stopping");
        self.queue.send(Message::Run(command)).map_err(|_| stopped())?;
        answered.await.map_err(|_| stopped())?
    }

    /// As [`write`](Self::write); with `dry_run`, it runs on a snapshot and nothing is kept.
    pub(crate) async fn write_or_try<T: Send + 'static>(
        &self,
        by: &str,
        dry_run: bool,
        change: impl FnOnce(&mut Transaction) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        if !dry_run {
            return self.write(Some(by), change).await;
        }
        let place = self.place_for(by)?;
        self.read(|state, journal| {
            let _place = place;
            change(&mut Transaction::new(Arc::clone(state), Arc::clone(journal), present()))
        })
        .await
    }

    fn place_for(&self, user: &str) -> Result<Place<Name>, ApiError> {
        self.waiting.take(user.into()).ok_or_else(|| {
            let problem = format!("{user} has {CHANGES_EACH} changes waiting, which is the limit");
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, problem)
        })
    }

    /// Runs a `query` that may take a while or use the journal, off the threads that serve HTTP.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Arc<State>, &Arc<dyn Journal>) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (state, journal) = (self.snapshot(), Arc::clone(&self.journal));
        let task = tokio::task::spawn_blocking(move || query(&state, &journal));
        task.await.map_err(ApiError::internal)?
    }

    /// Runs `query` on a plan that is complete over `range`: series are expanded over it, and
    /// history is back in it.
    pub(crate) async fn read_over<T: Send + 'static>(
        &self,
        range: Interval,
        query: impl FnOnce(&InMemoryPlan, &State) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        self.read(move |state, journal| {
            let (mut system, now) = (state.system.clone(), present());
            system.expand(range, now)?;
            let mut plan = system.plan().clone();
            // A booking stays in memory for a moment after its end, which covers queries for `now`.
            if range.start < (now - upkeep::ARCHIVE_DELAY).max(state.loaded_at) {
                let mut past =
                    journal.bookings(Interval::new(range.start, range.end.min(now)).into())?;
                past.retain(|record| plan.booking(record.id()).is_none());
                restore::history(&mut plan, &past)?;
            }
            query(&plan, state)
        })
        .await
    }

    /// Lets the writer finish what is queued, and waits until it has.
    pub(crate) async fn stop(&self) {
        self.queue.send(Message::Stop).ok();
        self.stopped().await;
    }

    /// Waits until the writer has stopped.
    pub(crate) async fn stopped(&self) {
        self.changes().wait_for(|_| false).await.ok();
    }
}
