//! Admitting a request: check it, place it, commit; or say why not, and what would do.

use std::sync::Arc;

use chrono_tz::Tz;
use resplan_agents::{Agent, Ask, Proposal, Refusal};
use resplan_store::{BookingId, Definition, Duration, Invalid, Request, ReservationId, Time};

use super::{Error, Event, Offer, ReservationSystem};

/// The answer to a request, or to a change of one.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The reservation's id. A rejected request has one too, so that it can be referred to.
    pub id: ReservationId,
    /// Why it was turned away, if it was; then nothing has changed.
    pub rejection: Option<Box<Rejection>>,
}

/// Why a request was turned away, and what would be accepted instead.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// The request.
    pub request: Arc<Request>,
    /// What stands in the way; for a series, of the first occurrence that clashes.
    pub refusal: Refusal,
    /// For a series, the starts of the windows that have no room.
    pub clashes: Vec<Time>,
    /// Whether the search for clashes was cut short, so that there may be more.
    pub has_more_clashes: bool,
    /// Up to three nearby requests that the plan as it stands would accept.
    pub offers: Vec<Offer>,
}

impl Rejection {
    /// The reason, as a sentence with times in `zone`.
    pub fn reason(&self, zone: Option<Tz>) -> String {
        const NAMED: usize = 5;
        let zone = self.request.repeat.as_ref().and_then(|repeat| repeat.timezone).or(zone);
        let reason = self.refusal.reason(&self.request, zone);
        let mut dates: Vec<_> =
            self.clashes.iter().take(NAMED).map(|start| start.in_words(zone)).collect();
        match self.clashes.len() {
            0 => return reason,
            1 if !self.has_more_clashes => {
                return format!("the occurrence of {} has no room: {reason}", dates[0]);
            }
            _ if self.has_more_clashes => dates.push("many more".into()),
            count if count > NAMED => dates.push(format!("{} more", count - NAMED)),
            _ => {}
        }
        let last = dates.pop().unwrap_or_default();
        format!(
            "the occurrences of {} and {last} have no room; for the first, {reason}",
            dates.join(", ")
        )
    }
}

/// Booked, or why not.
pub(super) type Verdict = Result<(), Box<Rejection>>;

impl ReservationSystem {
    /// Checks `definition` against the cluster, without looking for room.
    pub fn check(&self, mut definition: Definition, now: Time) -> Result<Arc<Request>, Invalid> {
        if definition.repeat.is_some() {
            definition.arrival.get_or_insert(self.plan.layout().settings().step.ceil(now));
        }
        Request::new(definition, self.plan.layout()).map(Arc::new)
    }

    /// Books `definition` if there is room, or room can be made.
    pub fn submit(&mut self, definition: Definition, now: Time) -> Result<Decision, Error> {
        self.admit(self.check(definition, now)?, now)
    }

    /// As [`submit`](Self::submit), for a definition that this system has [checked](Self::check).
    pub fn admit(&mut self, request: Arc<Request>, now: Time) -> Result<Decision, Error> {
        let id = self.next_id;
        let decision = self.decide(id, request, Event::Accepted(id), now)?;
        self.next_id = ReservationId(id.0 + 1);
        Ok(decision)
    }

    /// Books `request` under `id`, in place of whatever has that id; `event` reports a success.
    pub(super) fn decide(
        &mut self,
        id: ReservationId,
        request: Arc<Request>,
        event: Event,
        now: Time,
    ) -> Result<Decision, Error> {
        let mut rejection = self.book(id, request, now)?.err();
        match &mut rejection {
            Some(rejection) => rejection.offers = self.offers(id, rejection, now),
            None => self.log.events.push(event),
        }
        Ok(Decision { id, rejection })
    }

    pub(super) fn book(
        &mut self,
        id: ReservationId,
        request: Arc<Request>,
        now: Time,
    ) -> Result<Verdict, Error> {
        self.plan.learn_sizes(&request);
        if request.schedule().is_some() {
            return self.atomically(|system| system.book_series(id, &request, now));
        }
        self.book_one(&self.ask_once(id, request, now), now)
    }

    /// The ask of a one-off. One that has started keeps the start of its window.
    pub(super) fn ask_once(&self, id: ReservationId, request: Arc<Request>, now: Time) -> Ask {
        let (id, step) = (BookingId::once(id), self.plan.layout().settings().step);
        let old = (id.reservation < self.next_id).then(|| self.plan.booking(id)).flatten();
        let since = old.and_then(|old| old.span()).map_or(now, |span| span.start.min(now));
        Ask { id, window: request.window(since, step), request }
    }

    /// Books one ask, without taking the room of any occurrence that is yet to be expanded.
    pub(super) fn book_one(&mut self, ask: &Ask, now: Time) -> Result<Verdict, Error> {
        let settle = |system: &mut Self, proposal: Option<Proposal>| match proposal {
            Some(proposal) => Ok(Ok(system.carry_out(&proposal, now)?)),
            None => Ok(Err(system.reject(ask, now)?)),
        };
        // Only an expansion may have to be undone.
        match self.agent.propose(&self.plan, ask, now) {
            Some(proposal) if !self.is_expanded_under(&proposal, now) => {
                self.atomically(|system| {
                    let proposal = system.propose(ask, now)?;
                    settle(system, proposal)
                })
            }
            proposal => settle(self, proposal),
        }
    }

    /// The agent's proposal, once every series has been expanded over the time that it uses.
    pub(super) fn propose(&mut self, ask: &Ask, now: Time) -> Result<Option<Proposal>, Error> {
        let (mut agent, mut margin, mut budget) =
            (self.agent, Duration::ZERO, super::EXPANSION_LIMIT);
        loop {
            let Some(proposal) = agent.propose(&self.plan, ask, now) else { return Ok(None) };
            if !self.expand_under(
                proposal.moved.iter().chain([&proposal.booking]),
                margin,
                &mut budget,
                now,
            )? {
                return Ok(Some(proposal));
            }
            // Time that is not expanded always looks emptiest, so levelling would chase it to the
            // end of the window.
            if agent == Agent::Aligned && margin > Duration::days(7) {
                agent = Agent::Greedy;
            }
            margin = margin.times(2) + Duration::days(1);
        }
    }

    pub(super) fn reject(&self, ask: &Ask, now: Time) -> Result<Box<Rejection>, Error> {
        let unexplained = resplan_store::Violation::Malformed {
            booking: ask.id,
            problem: "it has a place that its agent did not find",
        };
        let refusal = Refusal::explain(&self.plan, ask, now).ok_or(unexplained)?;
        Ok(Box::new(Rejection {
            request: Arc::clone(&ask.request),
            refusal,
            clashes: Vec::new(),
            has_more_clashes: false,
            offers: Vec::new(),
        }))
    }
}
