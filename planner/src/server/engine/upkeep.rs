//! What the passing of time asks of the writer.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_store::journal::Write;
use resplan_store::{BookingId, Duration, InMemoryPlan, Time};

use super::{Liveness, State, Transaction};
use crate::api::EventKind;
use crate::server::{ApiError, view};

/// How long a booking stays in memory after its end, at least.
pub(super) const ARCHIVE_DELAY: Duration = Duration::seconds(5);
const TICK: Duration = Duration::seconds(1);
const ARCHIVE_EVERY: Duration = Duration::minutes(1);
const FORGET_EVERY: Duration = Duration::minutes(10);

/// At one instant, ends come before starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    End,
    Start,
}

type Appointment = (Time, Edge, BookingId);

pub(super) struct Upkeep {
    /// The starts and ends in the last durable state that have not had their events.
    agenda: BTreeSet<Appointment>,
    liveness: Arc<Liveness>,
    last_tick: Time,
    has_failed: bool,
    archive_at: Time,
    forget_at: Time,
}

fn appointments(plan: &InMemoryPlan, id: BookingId) -> [Option<Appointment>; 2] {
    let span = plan.booking(id).and_then(|booking| booking.span());
    [span.map(|span| (span.start, Edge::Start, id)), span.map(|span| (span.end, Edge::End, id))]
}

impl Upkeep {
    pub fn new(state: &State, liveness: Arc<Liveness>, now: Time) -> Self {
        let spans =
            state.plan().bookings().filter_map(|booking| Some((booking.id, booking.span()?)));
        let agenda = spans
            .flat_map(|(id, span)| [(span.start, Edge::Start, id), (span.end, Edge::End, id)])
            .filter(|(time, ..)| time.millis() >= state.head.announced_until)
            .collect();
        let (last_tick, has_failed) = (now - TICK, false);
        Self { agenda, liveness, last_tick, has_failed, archive_at: now, forget_at: now }
    }

    /// When [`run`](Self::run) is next needed.
    pub fn due(&self) -> Time {
        let next = self.agenda.first().filter(|_| !self.has_failed);
        let next = next.map_or(Time::MAX, |(time, ..)| *time + Duration::from_millis(1));
        next.min(self.last_tick + TICK)
    }

    /// Does what is due. One chore that fails does not hold up the others.
    pub fn run(&mut self, transaction: &mut Transaction) {
        type Chore = fn(&mut Upkeep, &mut Transaction) -> Result<(), ApiError>;
        let chores: [Chore; 5] = [
            Self::announce,
            |_, transaction| Ok(transaction.state.system.advance(transaction.now)?),
            Self::watch_nodes,
            Self::archive,
            Self::forget,
        ];
        for chore in chores {
            if let Err(error) = transaction.attempt(None, |transaction| chore(self, transaction)) {
                tracing::error!(%error, "upkeep failed");
            }
        }
    }

    /// Notes whether what [`run`](Self::run) did at `now` was stored.
    pub fn finish(&mut self, now: Time, is_stored: bool) {
        (self.last_tick, self.has_failed) = (now, !is_stored);
        while is_stored && self.agenda.first().is_some_and(|(time, ..)| *time < now) {
            self.agenda.pop_first();
        }
    }

    /// Brings the agenda from the `old` plan to the `new`, which differ in the `touched` bookings.
    pub fn follow(&mut self, touched: &[BookingId], old: &InMemoryPlan, new: &InMemoryPlan) {
        for &id in touched {
            for (was, is) in appointments(old, id).into_iter().zip(appointments(new, id)) {
                if was != is {
                    was.inspect(|was| _ = self.agenda.remove(was));
                    self.agenda.extend(is);
                }
            }
        }
    }

    fn announce(&mut self, transaction: &mut Transaction) -> Result<(), ApiError> {
        let now = transaction.now;
        for (_, edge, id) in self.agenda.iter().take_while(|(time, ..)| *time < now) {
            let Some(booking) = transaction.state.plan().booking(*id) else { continue };
            let kind = if *edge == Edge::Start { EventKind::Started } else { EventKind::Ended };
            transaction.tell(transaction.event(kind, view::placed(booking)))?;
        }
        transaction.state.head.announced_until = now.millis();
        Ok(())
    }

    fn watch_nodes(&mut self, transaction: &mut Transaction) -> Result<(), ApiError> {
        let (state, now) = (&mut transaction.state, transaction.now);
        let grace = state.settings.node_grace;
        if now - self.last_tick > TICK + Duration::from_millis(grace.millis() / 2) {
            // It is the server that was away, as after a restart.
            state.lenient_until = now + grace;
        }
        if now >= state.lenient_until {
            let silent = self.liveness.unheard(state.heard_nodes(), now - grace);
            transaction.fall_silent(&silent)?;
        }
        let is_due = now >= transaction.state.review_at || transaction.state.silence(now).is_some();
        if is_due { transaction.review() } else { Ok(()) }
    }

    fn archive(&mut self, transaction: &mut Transaction) -> Result<(), ApiError> {
        if transaction.now >= self.archive_at {
            self.archive_at = transaction.now + ARCHIVE_EVERY;
            let over = transaction.state.system.archive(transaction.now - ARCHIVE_DELAY)?;
            transaction.must_publish |= !over.is_empty();
        }
        Ok(())
    }

    fn forget(&mut self, transaction: &mut Transaction) -> Result<(), ApiError> {
        if transaction.now >= self.forget_at {
            self.forget_at = transaction.now + FORGET_EVERY;
            let state = &transaction.state;
            let kept = state.settings.retention.max(super::boot::longest_memory(&state.file));
            transaction.writes.push(Write::Forget((transaction.now - kept).millis()));
            transaction.forget_outages(transaction.now - kept)?;
        }
        Ok(())
    }
}
