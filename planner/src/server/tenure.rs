//! Leading and standing by, in turn.
//!
//! A server with a journal of its own has one term, as long as it runs. One that shares a database
//! has a term whenever it holds the lease, and begins each by reading the store as a restart would.

use std::sync::Arc;
use std::time::Duration;

use resplan_store::InMemoryPlan;
use resplan_store::journal::{self, Candidate, Election, Journal, PostgresJournal, SqliteJournal};
use tokio::task::block_in_place;

use super::engine::StartError;
use super::front::{Duty, Front};
use super::term::Term;
use super::{ApiError, Options, ServeError, admin_token, routes};
use crate::input::ClusterFile;

/// How often a standby asks who leads, and a leader looks whether it still does.
const PACE: Duration = Duration::from_millis(200);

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
            let journal =
                SqliteJournal::open(data).map_err(|why| ServeError::Data(data.clone(), why))?;
            tenure.lead(Arc::new(journal)).await?;
            return Ok(tenure);
        };
        // A standby must not find out that its file is no good only when it is needed.
        InMemoryPlan::new(&tenure.file.cluster)
            .map_err(|invalid| StartError::File(tenure.file.locate(invalid)))?;
        let address = shared.advertise.unwrap_or_else(|| url.to_owned());
        let candidate = Candidate::new(shared.database.clone(), &address, shared.lease)
            .map_err(|why| ServeError::Database(shared.database.to_string(), why))?;
        tenure.seat = Some(Seat { candidate, address, journal: None });
        tenure.review().await?;
        if let Some(seat) = tenure.seat.as_ref().filter(|_| tenure.term.is_none()) {
            match block_in_place(|| admin_token::propose(&seat.candidate, &tenure.options.data)) {
                Err(error) if error.is_passing() => tracing::warn!(%error, "no admin's token yet"),
                outcome => outcome?,
            }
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
            self.review().await?;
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

    async fn lead(&mut self, journal: Arc<dyn Journal>) -> Result<(), ServeError> {
        let term = Term::begin(self.file.clone(), journal, &self.options).await?;
        self.front
            .set(Duty::Lead(term.service.engine.clone(), routes::router(term.service.clone())));
        self.term = Some(term);
        Ok(())
    }

    /// Brings the duty into line with the lease.
    async fn review(&mut self) -> Result<(), ServeError> {
        let Some(seat) = &mut self.seat else { return Ok(()) };
        match &seat.journal {
            Some(journal) if journal.is_deposed() => {
                self.tell("no longer leading".into());
                self.step_down().await;
            }
            Some(journal) if journal.leads() => {
                if let Some(term) = &self.term {
                    // What fails is still there at the next review.
                    admin_token::adopt_proposed(&term.service.engine).await.ok();
                }
                self.tell("leading".into());
            }
            Some(_) => self.tell("refusing calls until the lease can be renewed".into()),
            None => match block_in_place(|| seat.candidate.stand()) {
                Ok(Election::Won(journal)) => {
                    let journal = Arc::clone(seat.journal.insert(journal.into()));
                    self.take_over(journal).await?;
                }
                Ok(Election::Lost(leader)) => {
                    // This server's own address is that of its last run, whose lease has yet to end.
                    let leader = leader.filter(|leader| *leader != seat.address);
                    self.tell(format!(
                        "standing by for {}",
                        leader.as_deref().unwrap_or("a leader")
                    ));
                    self.front.set(Duty::StandBy(leader));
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

    async fn take_over(&mut self, journal: Arc<PostgresJournal>) -> Result<(), ServeError> {
        self.front.set(Duty::StandBy(None));
        let Err(error) = self.lead(journal).await else {
            self.tell("leading".into());
            return Ok(());
        };
        self.step_down().await;
        if !error.is_passing() {
            return Err(error);
        }
        self.tell(format!("cannot take over: {error}"));
        Ok(())
    }

    fn tell(&mut self, news: String) {
        if news != self.news {
            tracing::info!("{news}");
            self.news = news;
        }
    }
}
