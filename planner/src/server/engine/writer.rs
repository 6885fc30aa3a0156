//! The loop of the writer thread.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use resplan_store::Time;
use resplan_store::journal::{self, Journal};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::upkeep::Upkeep;
use super::{Liveness, State, Transaction, present};
use crate::server::{ApiError, Metrics};

/// A batch takes no further commands once it has been running this long.
const BATCH_TIME: Duration = Duration::from_millis(10);

/// Does its work, and returns what is to be told whether that was stored.
pub(super) type Command = Box<dyn FnOnce(&mut Transaction) -> Answer + Send>;
type Answer = Box<dyn FnOnce(Result<(), ApiError>) + Send>;

pub(super) enum Message {
    Run(Command),
    Stop,
}

pub(super) struct Writer {
    journal: Arc<dyn Journal>,
    /// The last durable state; it may be ahead of the snapshot in what is never stored.
    state: Arc<State>,
    /// Never goes back, whatever the machine's clock does.
    now: Time,
    upkeep: Upkeep,
    metrics: Arc<Metrics>,
    snapshots: watch::Sender<Arc<State>>,
    /// Where the callers wait.
    runtime: Handle,
}

impl Writer {
    /// Commits the `first` transaction, which sets the stage.
    pub fn new(
        mut first: Transaction,
        liveness: Arc<Liveness>,
        metrics: Arc<Metrics>,
    ) -> Result<(Self, watch::Receiver<Arc<State>>), journal::Error> {
        first.store()?;
        let (state, now) = (Arc::new(first.state), first.now);
        let (snapshots, receiver) = watch::channel(Arc::clone(&state));
        let upkeep = Upkeep::new(&state, liveness, now);
        let (journal, runtime) = (first.journal, Handle::try_current().map_err(io::Error::other)?);
        Ok((Self { journal, state, now, upkeep, metrics, snapshots, runtime }, receiver))
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        loop {
            self.now = self.now.max(present());
            let due = self.upkeep.due();
            if due <= self.now {
                self.tick();
                continue;
            }
            let wait = Duration::from_millis((due - self.now).millis().unsigned_abs());
            match messages.recv_timeout(wait) {
                Ok(first) => {
                    if !self.batch(std::iter::once(first).chain(messages.try_iter())) {
                        return;
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn begin(&mut self) -> Transaction {
        self.now = self.now.max(present());
        Transaction::new(Arc::clone(&self.state), Arc::clone(&self.journal), self.now)
    }

    fn tick(&mut self) {
        let mut transaction = self.begin();
        self.upkeep.run(&mut transaction);
        let is_stored = self.commit(transaction).is_ok();
        self.upkeep.finish(self.now, is_stored);
    }

    /// Returns false if it was told to stop.
    fn batch(&mut self, messages: impl Iterator<Item = Message>) -> bool {
        let (mut transaction, started) = (self.begin(), Instant::now());
        let (mut answers, mut goes_on) = (Vec::new(), true);
        for message in messages {
            match message {
                Message::Run(command) => answers.push(command(&mut transaction)),
                Message::Stop => goes_on = false,
            }
            if !goes_on || started.elapsed() > BATCH_TIME {
                break;
            }
        }
        let stored = self.commit(transaction);
        // From this thread, each answer would wake a thread of the runtime by a call to the kernel.
        self.runtime.spawn(async move { answers.into_iter().for_each(|it| it(stored.clone())) });
        goes_on
    }

    fn commit(&mut self, mut transaction: Transaction) -> Result<(), ApiError> {
        let (has_writes, started) = (transaction.has_writes(), Instant::now());
        if let Err(error) = transaction.store() {
            self.metrics.failed_commits.inc();
            tracing::error!(%error, "cannot write to the journal");
            return Err(match error {
                journal::Error::Unsettled => ApiError::new(
                    StatusCode::GATEWAY_TIMEOUT,
                    format!("the change may or may not have been made: {error}"),
                ),
                _ => ApiError::unavailable(format!(
                    "nothing was changed, since the journal cannot be written: {error}"
                )),
            });
        }
        self.upkeep.follow(&transaction.touched, self.state.plan(), transaction.state.plan());
        self.state = Arc::new(transaction.state);
        if has_writes {
            self.metrics.commit_seconds.observe(started.elapsed().as_secs_f64());
        }
        if has_writes || transaction.must_publish {
            self.snapshots.send_replace(Arc::clone(&self.state));
        }
        for kind in transaction.told {
            let name = serde_json::to_value(kind).unwrap_or_default();
            let label = [("kind", name.as_str().unwrap_or_default().to_owned())];
            self.metrics.events.get_or_create(&label).inc();
        }
        Ok(())
    }
}
