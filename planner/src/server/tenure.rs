//! Leading and standing by, in turn.
//!
//! A server with a journal of its own has one term, as long as it runs. One that shares a database
//! has a term whenever it holds the lease, and begins each by reading the store as a restart would.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use resplan_bridge::yarn::Yarn;
use resplan_store::journal::{
    self, Candidate, Database, Election, Journal, PostgresJournal, SqliteJournal,
};
use resplan_store::{InMemoryPlan, Time};
use tokio::task::block_in_place;

use super::engine::{StartError, stored};
use super::front::{Duty, Front};
use super::term::Term;
use super::{ApiError, Options, ServeError, admin_token, routes};
use crate::input::{ClusterFile, cluster_to_toml};

/// How often a standby asks who leads, and a leader looks whether it still does.
const PACE: Duration = Duration::from_millis(200);
/// How long a server that failed to take over leaves the lease to the others.
const REST: Duration = Duration::from_secs(3);

pub(super) struct Tenure {
    file: ClusterFile,
    options: Options,
    pub front: Front,
    pub term: Option<Term>,
    seat: Option<Seat>,
    /// The last thing that was logged about who leads.
    news: String,
}

/// A place among the servers that share a database.
struct Seat {
    candidate: Candidate,
    address: String,
    /// The journal of the present term.
    journal: Option<Arc<PostgresJournal>>,
    /// Whether the admin's token in the data directory has yet to be made known.
    lacks_token: bool,
    /// It does not stand for election before this.
    rests_until: Instant,
}

/// When a server finds that it is to lead.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// Someone has just started it, and is there to hear what is wrong.
    Start,
    /// It may be the last server left, so it must not exit.
    Takeover,
}

impl Occasion {
    fn bear(self, error: ServeError) -> Result<(), ServeError> {
        if self == Self::Start {
            return Err(error);
        }
        tracing::error!(%error, "still standing by");
        Ok(())
    }
}

impl Tenure {
    /// Leads, or stands by if another server does. This one listens at `url`.
    pub async fn start(file: ClusterFile, options: Options, url: &str) -> Result<Self, ServeError> {
        let mut tenure = Self {
            file,
            options,
            front: Front::new(),
            term: None,
            seat: None,
            news: String::new(),
        };
        let Some(shared) = tenure.options.shared.clone() else {
            let data = &tenure.options.data;
            let journal = SqliteJournal::open(data).map_err(|why| match why {
                journal::Error::Elsewhere(store) => ServeError::StoreLeftOut(data.clone(), store),
                why => ServeError::Data(data.clone(), why),
            })?;
            tenure.lead(tenure.file.clone(), Arc::new(journal)).await?;
            return Ok(tenure);
        };
        // A standby must not find out that its file is no good only when it is needed.
        InMemoryPlan::new(&tenure.file.cluster)
            .map_err(|invalid| StartError::File(tenure.file.locate(invalid)))?;
        tenure.file.yarn.as_ref().map(Yarn::new).transpose()?;
        let address = shared.advertise.unwrap_or_else(|| url.to_owned());
        let candidate = Candidate::new(shared.database.clone(), &address, shared.lease)
            .map_err(|why| ServeError::Database(shared.database.to_string(), why))?;
        let last_file = block_in_place(|| stored_file(&candidate))
            .map_err(|why| ServeError::Database(shared.database.to_string(), why))?;
        let data = tenure.options.data.clone();
        if last_file.is_none() {
            require_unused(&data, &shared.database)?;
        }
        let (journal, lacks_token, rests_until) = (None, true, Instant::now());
        tenure.seat = Some(Seat { candidate, address, journal, lacks_token, rests_until });
        tenure.review(Occasion::Start).await?;
        journal::remember_store(&data, &shared.database)
            .map_err(|why| ServeError::Data(data, why))?;
        if tenure.term.is_none() && last_file.is_some_and(|last| differs(&tenure.file, &last)) {
            tracing::warn!(
                "the cluster file is not the leader's; a takeover takes it in, unless that would evict without --force"
            );
        }
        Ok(tenure)
    }

    /// Goes on until `told` to stop, or until something fails that trying again would not mend.
    pub async fn run(&mut self, told: impl Future<Output = ()>) -> Result<(), ServeError> {
        let mut told = std::pin::pin!(told);
        loop {
            let writer_stops = async {
                match &self.term {
                    Some(term) => term.service.engine.stopped().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = &mut told => return Ok(()),
                () = writer_stops => return Err(ApiError::internal("the writer stopped").into()),
                () = tokio::time::sleep(PACE), if self.seat.is_some() => {}
            }
            self.review(Occasion::Takeover).await?;
        }
    }

    /// Begins to shut down. Calls in progress may finish, unless a standby is waiting to take over.
    pub async fn wind_down(&mut self) {
        if self.seat.is_some() {
            self.step_down().await;
        } else if let Some(term) = &self.term {
            term.end_streams();
        }
    }

    /// Ends the term, if there is one.
    pub async fn step_down(&mut self) {
        self.front.set(Duty::StandBy(None));
        if let Some(term) = self.term.take() {
            term.end().await;
        }
        if let Some(journal) = self.seat.as_mut().and_then(|seat| seat.journal.take()) {
            journal.resign();
        }
    }

    async fn lead(
        &mut self,
        file: ClusterFile,
        journal: Arc<dyn Journal>,
    ) -> Result<(), ServeError> {
        let term = Term::begin(file, journal, &self.options).await?;
        self.front
            .set(Duty::Lead(term.service.engine.clone(), routes::router(term.service.clone())));
        self.term = Some(term);
        Ok(())
    }

    /// Brings the duty into line with the lease.
    async fn review(&mut self, occasion: Occasion) -> Result<(), ServeError> {
        let Some(seat) = &mut self.seat else { return Ok(()) };
        match &seat.journal {
            Some(journal) if journal.is_deposed() => {
                self.tell("no longer leading".into());
                self.step_down().await;
            }
            Some(journal) if journal.leads() => self.tell("leading".into()),
            Some(_) => self.tell("refusing calls until the lease can be renewed".into()),
            None if Instant::now() < seat.rests_until => {}
            None => match block_in_place(|| seat.candidate.stand()) {
                Ok(Election::Won(journal)) => {
                    let journal = Arc::clone(seat.journal.insert(journal.into()));
                    self.take_over(journal, occasion).await?;
                }
                Ok(Election::Lost(leader)) => {
                    // This server's own address is that of its last run, whose lease has yet to end.
                    let leader = leader.filter(|leader| *leader != seat.address);
                    self.tell(format!(
                        "standing by for {}",
                        leader.as_deref().unwrap_or("a leader")
                    ));
                    self.front.set(Duty::StandBy(leader));
                    self.propose_token().or_else(|error| occasion.bear(error))?;
                }
                Err(error @ journal::Error::TooNew(_)) => Err(StartError::from(error))?,
                Err(error) => {
                    self.tell(format!("cannot learn who leads: {error}"));
                    self.front.set(Duty::StandBy(None));
                }
            },
        }
        Ok(())
    }

    /// Tries again at the next review if the database fails.
    fn propose_token(&mut self) -> Result<(), ServeError> {
        let Some(seat) = self.seat.as_mut().filter(|seat| seat.lacks_token) else { return Ok(()) };
        let outcome = block_in_place(|| admin_token::propose(&seat.candidate, &self.options.data));
        seat.lacks_token = outcome.as_ref().is_err_and(ServeError::is_passing);
        if seat.lacks_token { Ok(()) } else { outcome }
    }

    async fn take_over(
        &mut self,
        journal: Arc<PostgresJournal>,
        occasion: Occasion,
    ) -> Result<(), ServeError> {
        self.front.set(Duty::StandBy(None));
        let outcome = match self.lead(self.file.clone(), journal.clone()).await {
            Err(ServeError::Start(refusal @ (StartError::File(_) | StartError::WouldEvict(_))))
                if occasion == Occasion::Takeover =>
            {
                tracing::error!(
                    %refusal,
                    "leading with the last leader's cluster file; undo the edit of this server's, or restart with --force"
                );
                self.lead_as_before(journal).await
            }
            outcome => outcome,
        };
        let Err(error) = outcome else {
            self.tell("leading".into());
            return Ok(());
        };
        self.step_down().await;
        self.tell(format!("cannot take over: {error}"));
        if error.is_passing() {
            return Ok(());
        }
        self.seat.iter_mut().for_each(|seat| seat.rests_until = Instant::now() + REST);
        occasion.bear(error)
    }

    /// Leads with the cluster file of the last term.
    async fn lead_as_before(&mut self, journal: Arc<PostgresJournal>) -> Result<(), ServeError> {
        let last = stored::entry(&*journal, stored::SERVER, stored::CLUSTER_FILE);
        let last: Option<stored::ClusterFile> = last.map_err(StartError::from)?;
        let last = last.ok_or_else(|| ApiError::internal("no cluster file is stored"))?;
        let mut file = last.parse().map_err(StartError::from)?;
        // How to reach YARN is not stored.
        let enforcement = |file: &ClusterFile| file.cluster.settings.enforcement;
        if enforcement(&file) == enforcement(&self.file) {
            file.yarn.clone_from(&self.file.yarn);
        }
        self.lead(file, journal).await
    }

    fn tell(&mut self, news: String) {
        if news != self.news {
            tracing::info!("{news}");
            self.news = news;
        }
    }
}

/// The cluster file of the last term, if there has been one.
fn stored_file(candidate: &Candidate) -> Result<Option<stored::ClusterFile>, journal::Error> {
    let text = candidate.entry(stored::SERVER, stored::CLUSTER_FILE)?;
    Ok(text.as_deref().map(serde_json::from_str).transpose()?)
}

fn differs(file: &ClusterFile, last: &stored::ClusterFile) -> bool {
    let then = Time::from_millis(last.read_at).unwrap_or(Time::EPOCH);
    !file.clone().at(then).is_ok_and(|file| cluster_to_toml(&file.cluster) == last.toml)
}

/// Refuses to serve an empty `database` from a directory that has had a journal.
fn require_unused(data: &Path, database: &Database) -> Result<(), ServeError> {
    let database = database.to_string();
    match journal::last_store(data).map_err(|why| ServeError::Data(data.into(), why))? {
        None => Ok(()),
        Some(store) if store == database => Err(ServeError::Emptied(database)),
        Some(store) => Err(ServeError::NotCopied { database, store }),
    }
}
