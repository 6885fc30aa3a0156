//! Playing a file of requests against a cluster, with no server and no state.

use std::collections::BTreeMap;
use std::sync::Arc;

use resplan_agents::{Agent, Progress};
use resplan_store::{
    BookingId, Cluster, InMemoryPlan, Interval, Invalid, InventoryEdit, Outage, OutageId, Request,
    ReservationId, Time,
};

use crate::input;
use crate::outcome::{self, Move, Outcome};
use crate::system::{Decision, Error, Event, Rejection, ReservationSystem};

/// Why a replay stopped.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The cluster makes no sense.
    #[error(transparent)]
    Cluster(Invalid),
    /// The request at that index makes no sense.
    #[error("request {0}: {1}")]
    Request(usize, Invalid),
    /// Something else went wrong.
    #[error(transparent)]
    System(#[from] Error),
}

/// One request of a replay, and what became of it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What was asked for.
    pub request: Arc<Request>,
    /// When.
    pub submitted: Time,
    /// Its id, once it has been played.
    pub id: Option<ReservationId>,
    /// Why it was turned away, if it was.
    pub rejection: Option<Box<Rejection>>,
    /// Each time that it was moved.
    pub moves: Vec<Move>,
}

/// A replay in progress: call [`Replay::step`] until it has nothing left.
#[derive(Clone, Debug)]
pub struct Replay {
    system: ReservationSystem,
    now: Time,
    /// In input order.
    entries: Vec<Entry>,
    /// Indices into `entries`, in the order of play, which is that of their ids.
    order: Vec<usize>,
    played: usize,
    /// The outages that are still to be announced, the next one last.
    surprises: Vec<(Time, OutageId, Outage)>,
    /// Why bookings were evicted or missed.
    losses: BTreeMap<BookingId, String>,
}

impl Replay {
    /// Checks all the inputs, and sets the clock to `start`.
    pub fn new(
        cluster: &Cluster,
        requests: Vec<input::Request>,
        agent: Agent,
        start: Time,
    ) -> Result<Self, ReplayError> {
        let system = ReservationSystem::new(
            InMemoryPlan::new(cluster).map_err(ReplayError::Cluster)?,
            agent,
        );
        let entry = |(index, request): (usize, input::Request)| {
            let submitted = request.submitted.map_or(start, |submitted| submitted.max(start));
            let request = system
                .check(request.definition, submitted)
                .map_err(|invalid| ReplayError::Request(index, invalid))?;
            Ok::<_, ReplayError>(Entry {
                request,
                submitted,
                id: None,
                rejection: None,
                moves: Vec::new(),
            })
        };
        let mut order: Vec<_> = (0..requests.len()).collect();
        order.sort_by_key(|&index| requests[index].submitted.unwrap_or(start));
        // Collecting would reuse the requests' buffer, which is more than twice the size.
        let mut entries = Vec::with_capacity(requests.len());
        for request in requests.into_iter().enumerate() {
            entries.push(entry(request)?);
        }
        let announced =
            |(outage, id): (&Outage, u64)| Some((outage.announced?, OutageId(id), outage.clone()));
        let mut surprises: Vec<_> = cluster.outages.iter().zip(0..).filter_map(announced).collect();
        surprises.sort_by_key(|(time, id, _)| std::cmp::Reverse((*time, *id)));
        Ok(Self {
            system,
            now: start,
            entries,
            order,
            played: 0,
            surprises,
            losses: BTreeMap::new(),
        })
    }

    /// When the next request is submitted or the next outage announced; `None` at the end.
    pub fn next_time(&self) -> Option<Time> {
        let request = self.order.get(self.played).map(|&index| self.entries[index].submitted);
        request
            .into_iter()
            .chain(self.surprises.last().map(|(time, ..)| *time))
            .min()
            .map(|time| time.max(self.now))
    }

    /// Plays the next request, or the outages that are announced before it. Returns false at the end.
    pub fn step(&mut self) -> Result<bool, ReplayError> {
        self.play(|replay, now| {
            let index = replay.order[replay.played];
            let decision = replay.system.admit(Arc::clone(&replay.entries[index].request), now);
            replay.record(decision.map_err(|error| match error {
                Error::Invalid(invalid) => ReplayError::Request(index, invalid),
                error => error.into(),
            })?);
            Ok(())
        })
    }

    /// How many requests are submitted at [`Replay::next_time`]; `None` at the end.
    pub fn next_batch_size(&self) -> Option<usize> {
        let now = self.next_time()?;
        Some(
            self.order[self.played..]
                .iter()
                .take_while(|&&index| self.entries[index].submitted <= now)
                .count(),
        )
    }

    /// As [`Replay::step`], but plays the requests that are submitted together as one batch; see
    /// [`ReservationSystem::admit_batch`].
    pub fn step_batch(
        &mut self,
        seconds_left: &mut dyn FnMut(&Progress) -> f64,
    ) -> Result<Option<Progress>, ReplayError> {
        let mut progress = None;
        self.play(|replay, now| {
            let batch =
                replay.order[replay.played..].iter().take(replay.next_batch_size().unwrap_or(0));
            let requests: Vec<_> =
                batch.map(|&index| Arc::clone(&replay.entries[index].request)).collect();
            let decisions;
            (decisions, progress) = replay.system.admit_batch(&requests, now, seconds_left)?;
            decisions.into_iter().for_each(|decision| replay.record(decision));
            Ok(())
        })?;
        Ok(progress)
    }

    /// Moves the clock on, and plays the outages that are due or else lets `admit` play requests.
    fn play(
        &mut self,
        admit: impl FnOnce(&mut Self, Time) -> Result<(), ReplayError>,
    ) -> Result<bool, ReplayError> {
        let Some(now) = self.next_time() else { return Ok(false) };
        self.advance(now)?;
        let due =
            self.surprises.split_off(self.surprises.partition_point(|(time, ..)| *time > now));
        if due.is_empty() {
            admit(self, now)?;
        } else {
            let edits: Vec<_> = due
                .into_iter()
                .map(|(_, id, outage)| InventoryEdit::PutOutage(id, outage))
                .collect();
            self.system.edit_inventory(&edits, now)?;
            self.system.repair(now, Time::MAX)?;
        }
        self.take_notes();
        Ok(true)
    }

    fn record(&mut self, decision: Decision) {
        let entry = &mut self.entries[self.order[self.played]];
        (entry.id, entry.rejection) = (Some(decision.id), decision.rejection);
        self.played += 1;
    }

    /// Plays all that is left.
    pub fn finish(mut self) -> Result<Self, ReplayError> {
        while self.step()? {}
        Ok(self)
    }

    /// Moves the clock on to `now`, which must not be past [`Replay::next_time`].
    pub fn advance(&mut self, now: Time) -> Result<(), ReplayError> {
        self.now = self.now.max(now);
        Ok(self.system.advance(self.now)?)
    }

    /// Expands every series up to `until`, so that its occurrences can be listed that far, and a
    /// bounded one to its end if that is within [`EXPANSION_LIMIT`](crate::system::EXPANSION_LIMIT).
    pub fn expand(&mut self, until: Time) -> Result<(), ReplayError> {
        self.system.expand(Interval::new(self.now, until), self.now)?;
        let open_ends = self.plan().all_series().filter_map(|series| {
            let last = series.request.schedule()?.last_start()?;
            let is_expanded = Interval::new(self.now, Interval::at(last).end)
                .without(&series.expanded)
                .next()
                .is_none();
            (!is_expanded).then_some(Interval::at(last).end)
        });
        if let Some(end) = open_ends.max() {
            match self.system.expand(Interval::new(self.now, end), self.now) {
                Ok(()) | Err(Error::Invalid(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.take_notes();
        Ok(())
    }

    /// The plan as it stands.
    pub fn plan(&self) -> &InMemoryPlan {
        self.system.plan()
    }

    /// The clock.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The requests, in input order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// How many requests have been played.
    pub fn played(&self) -> usize {
        self.played
    }

    /// The request that has that id.
    pub fn entry(&self, id: ReservationId) -> Option<&Entry> {
        self.entries.get(self.index_of(id)?)
    }

    /// How things stand with `entry`. Endless series are listed as far as `until`.
    pub fn outcome<'a>(&'a self, entry: &'a Entry, until: Time) -> Outcome<'a> {
        let mut outcome = match (&entry.rejection, entry.id) {
            (Some(rejection), _) => {
                Outcome::rejected(rejection, self.plan().layout().settings().timezone)
            }
            (None, id) => {
                let bookings = id
                    .into_iter()
                    .flat_map(|id| self.plan().bookings_of(id))
                    .map(|booking| &**booking);
                Outcome::booked(&entry.request, bookings, self.plan().layout(), until, |id| {
                    self.losses.get(&id).cloned()
                })
            }
        };
        outcome.moves = &entry.moves;
        outcome
    }

    /// Why that booking was evicted or missed.
    pub fn loss(&self, id: BookingId) -> Option<&str> {
        self.losses.get(&id).map(String::as_str)
    }

    fn index_of(&self, id: ReservationId) -> Option<usize> {
        self.order.get(usize::try_from(id.0.checked_sub(1)?).ok()?).copied()
    }

    fn take_notes(&mut self) {
        for event in self.system.take_log().events {
            let layout = self.system.plan().layout();
            match event {
                Event::Moved { from, to, room_for } => {
                    let room_for = room_for
                        .and_then(|id| self.entry(id))
                        .map(|entry| entry.request.name.clone());
                    if let Some(index) = self.index_of(to.id.reservation) {
                        // Most that move do so once.
                        self.entries[index].moves.reserve_exact(1);
                        self.entries[index].moves.push(Move::new(self.now, &from, &to, room_for));
                    }
                }
                Event::Evicted(eviction) => drop(
                    self.losses
                        .insert(eviction.booking.id, outcome::eviction_reason(&eviction, layout)),
                ),
                Event::Missed { booking, refusal } => {
                    self.losses.insert(
                        booking.id,
                        outcome::miss_reason(&booking, refusal.as_deref(), layout),
                    );
                }
                Event::Accepted(_) | Event::Updated(_) | Event::Cancelled(_) => {}
            }
        }
    }
}
