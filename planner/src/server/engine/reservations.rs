//! What callers do to reservations, and whether they may.

use std::sync::Arc;

use axum::http::StatusCode;
use resplan_store::journal::{Filter, Journal, ReservationRecord, Stored, Write};
use resplan_store::{Definition, Layout, Name, Queue, Request, ReservationId, Time};

use super::{State, Transaction, stored};
use crate::api::{self, EventKind};
use crate::outcome::{Status, changed_fields};
use crate::server::auth::queue_named;
use crate::server::{ApiError, Caller, view};
use crate::system::{self, Decision, Rejection, ReservationSystem};

/// Makes a submission safe to repeat.
#[derive(Clone, Debug)]
pub struct Idempotency {
    /// The caller's name for the submission.
    pub key: String,
    /// A digest of what was sent, which a repeat must match.
    pub digest: String,
}

/// What came of a submission or an amendment.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// The reservation with the bookings that are in the plan, or the request that was rejected.
    pub stored: Stored,
    /// Whether this is the answer to an earlier call with the same idempotency key.
    pub is_repeat: bool,
}

impl Verdict {
    /// Whether it was turned away.
    pub fn is_rejected(&self) -> bool {
        self.stored.0.refusal.is_some()
    }
}

impl State {
    /// A reservation, live or history, if `caller` may see it.
    pub fn find(
        &self,
        journal: &dyn Journal,
        caller: &Caller,
        id: u64,
    ) -> Result<Stored, ApiError> {
        let found = journal.reservations(&Filter { id: Some(id), ..Filter::default() })?.pop();
        found
            .filter(|(record, _)| caller.may_see(&record.user, &record.queue, self.plan().layout()))
            .ok_or_else(|| unknown(id))
    }

    /// Checks a definition that `caller` wants booked, and names its queue if only one is open to
    /// them. `old` is what it replaces, whose queue and priority the owner may keep.
    fn authorize(
        &self,
        caller: &Caller,
        mut definition: Definition,
        old: Option<&Request>,
        now: Time,
    ) -> Result<Arc<Request>, ApiError> {
        let layout = self.plan().layout();
        if definition.queue.is_none() {
            definition.queue =
                old.map_or_else(|| only_queue(caller, layout), |old| old.queue.clone());
        }
        if let Some(repeat) = &mut definition.repeat {
            // A series must not shift when the cluster file gets another zone.
            repeat.timezone = repeat.timezone.or(layout.settings().timezone);
        }
        let request = self.system.check(definition, now)?;
        let name = request.queue_name();
        let old = old.filter(|old| old.queue == request.queue);
        let refuse = |problem| Err(ApiError::forbidden(problem));
        match queue_named(name, layout) {
            Some(queue) if caller.administers(queue) => Ok(request),
            Some(queue) if !caller.may_submit(queue) => {
                refuse(format!("{} may not book in queue `{name}`", caller.user()))
            }
            Some(Queue { max_priority, .. })
                if request.priority
                    > old.map_or(i32::MIN, |old| old.priority).max(*max_priority) =>
            {
                refuse(format!(
                    "only the admins of queue `{name}` may ask for a priority above {max_priority}"
                ))
            }
            _ if request.user != caller.user() => {
                refuse(format!("only the admins of queue `{name}` may book for someone else"))
            }
            _ => Ok(request),
        }
    }
}

/// The queue that `caller` can book in, if there is exactly one.
pub fn only_queue(caller: &Caller, layout: &Layout) -> Option<Name> {
    let queues = layout.queues().iter();
    let mut open = queues.filter(|queue| !queue.capacity.is_empty() && caller.may_submit(queue));
    open.next().filter(|_| open.next().is_none()).map(|queue| queue.name.clone())
}

fn unknown(id: u64) -> ApiError {
    ApiError::not_found(format!("there is no reservation {id} that you may see"))
}

impl Transaction {
    /// Books `definition` for its `user`, or records why not.
    pub fn submit(
        &mut self,
        caller: &Caller,
        definition: Definition,
        idempotency: Option<Idempotency>,
    ) -> Result<Verdict, ApiError> {
        caller.require_writer()?;
        if let Some(Idempotency { key, digest }) = &idempotency
            && let Some(stored) = self.submitted_with(&definition.user, key)?
        {
            if !caller.may_see(&stored.0.user, &stored.0.queue, self.state.plan().layout()) {
                // Only who may book for that user learns this. The journal holds each key once.
                self.authorize(caller, definition, None)?;
                let problem = "this idempotency key was used for another request";
                return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, problem));
            }
            if stored.0.digest.as_ref() != Some(digest) {
                let id = stored.0.id;
                let problem = format!("this idempotency key was used for another request, {id}");
                return Err(ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, problem));
            }
            return Ok(Verdict { stored, is_repeat: true });
        }
        let request = self.authorize(caller, definition, None)?;
        let decision = self.state.system.admit(Arc::clone(&request), self.now)?;
        let id = decision.id;
        let mut verdict = self.verdict(caller, decision, &request)?;
        let record = &mut verdict.stored.0;
        (record.key, record.digest) = idempotency.map(|once| (once.key, once.digest)).unzip();
        // This record, which has the key, takes the place of the one that the log gives.
        self.record()?;
        self.writes.pop_if(|write| matches!(write, Write::Reservation(it) if it.id == id.0));
        self.writes.push(Write::Reservation(record.clone()));
        if verdict.is_rejected() {
            let event = self.event(EventKind::Rejected, view::named(id, &request));
            self.tell(api::Event { by: Some(caller.user().to_owned()), ..event })?;
        }
        Ok(verdict)
    }

    /// Checks that `caller` may book `definition` in place of `old`, on the scheduler's terms.
    pub fn authorize(
        &self,
        caller: &Caller,
        definition: Definition,
        old: Option<&Request>,
    ) -> Result<Arc<Request>, ApiError> {
        let terms = self.terms()?;
        let request = self.state.authorize(caller, terms.round_up(definition)?, old, self.now)?;
        terms.allow(&request).map(|()| request)
    }

    /// The reservation that `user` submitted with an idempotency key, in this batch or before.
    fn submitted_with(&self, user: &Name, key: &str) -> Result<Option<Stored>, ApiError> {
        let pending = self.writes.iter().find_map(|write| match write {
            Write::Reservation(record) if record.key.as_deref() == Some(key) => {
                Some(record).filter(|record| record.user == *user)
            }
            _ => None,
        });
        if let Some(record) = pending {
            return self.with_bookings(record.clone()).map(Some);
        }
        let (user, key) = (Some(user.clone()), Some(key.to_owned()));
        Ok(self.journal.reservations(&Filter { user, key, ..Filter::default() })?.pop())
    }

    /// Replaces a reservation's definition. It keeps its owner, whoever asks.
    pub fn update(
        &mut self,
        caller: &Caller,
        id: ReservationId,
        definition: Definition,
    ) -> Result<Verdict, ApiError> {
        let old = self.changeable(caller, id)?;
        let definition = Definition { user: old.user.clone(), ..definition };
        let request = self.authorize(caller, definition, Some(&old))?;
        self.amend(caller, id, |system, _, now| {
            system.update(id, request.definition().clone(), now)
        })
    }

    /// Gives up what is left of a reservation.
    pub fn cancel(&mut self, caller: &Caller, id: ReservationId) -> Result<Verdict, ApiError> {
        self.amend(caller, id, |system, _, now| {
            system.cancel(id, now).map(|()| Decision { id, rejection: None })
        })
    }

    /// Makes a `change` to a reservation, if `caller` owns it or administers its queue.
    pub fn amend(
        &mut self,
        caller: &Caller,
        id: ReservationId,
        change: impl FnOnce(&mut ReservationSystem, &Request, Time) -> Result<Decision, system::Error>,
    ) -> Result<Verdict, ApiError> {
        let old = self.changeable(caller, id)?;
        let decision = change(&mut self.state.system, &old, self.now)?;
        self.verdict(caller, decision, &old)
    }

    /// The present request of a reservation that `caller` may change.
    pub fn changeable(&self, caller: &Caller, id: ReservationId) -> Result<Arc<Request>, ApiError> {
        caller.require_writer()?;
        let layout = self.state.plan().layout();
        let Some(request) = self.state.plan().request(id) else {
            let (record, _) = self.state.find(&*self.journal, caller, id.0)?;
            let pending = self.writes.iter().rev().find_map(|write| match write {
                Write::Reservation(record) if record.id == id.0 => Some(record),
                _ => None,
            });
            return Err(ApiError::conflict(match pending.unwrap_or(&record).status.as_str() {
                "accepted" => format!("reservation {id} is over"),
                status => format!("reservation {id} was {status}"),
            }));
        };
        if caller.may_change(&request.user, request.queue_name(), layout) {
            Ok(Arc::clone(request))
        } else if caller.may_see(&request.user, request.queue_name(), layout) {
            Err(ApiError::forbidden(format!("reservation {id} belongs to {}", request.user)))
        } else {
            Err(unknown(id.0))
        }
    }

    fn verdict(
        &self,
        caller: &Caller,
        Decision { id, rejection }: Decision,
        old: &Arc<Request>,
    ) -> Result<Verdict, ApiError> {
        let record = match (rejection, self.state.plan().request(id)) {
            (Some(rejection), _) => ReservationRecord {
                refusal: Some(serde_json::to_string(&self.refusal(caller, &rejection))?),
                ..self.reservation_record(id, &rejection.request, Status::Rejected)?
            },
            (None, Some(request)) => self.reservation_record(id, request, Status::Accepted)?,
            (None, None) => self.reservation_record(id, old, Status::Cancelled)?,
        };
        Ok(Verdict { stored: self.with_bookings(record)?, is_repeat: false })
    }

    fn with_bookings(&self, record: ReservationRecord) -> Result<Stored, ApiError> {
        let bookings = self.state.plan().bookings_of(ReservationId(record.id));
        let bookings = bookings.map(|booking| self.booking_record(booking));
        Ok((record, bookings.collect::<Result<_, _>>()?))
    }

    fn refusal(&self, caller: &Caller, rejection: &Rejection) -> stored::Refusal {
        let (layout, request) = (self.state.plan().layout(), &rejection.request);
        let (mut redacted, zone) = (rejection.clone(), layout.settings().timezone);
        redacted.refusal.hide_blockers(|other| caller.may_see(&other.user, &other.queue, layout));
        let reason = redacted.reason(zone);
        // The owner reads this one too, when an admin asked for them.
        redacted.refusal.hide_blockers(|other| {
            other.queue == request.queue_name() && other.user == request.user
        });
        let offers = rejection.offers.iter();
        stored::Refusal {
            cause: rejection.refusal.cause.as_str().to_owned(),
            stage: rejection.refusal.stage,
            told_to: caller.user().to_owned(),
            reason,
            reason_for_queue: redacted.reason(zone),
            offers: offers.map(|offer| changed_fields(request, &offer.definition)).collect(),
            clashes: rejection.clashes.iter().map(|start| start.millis()).collect(),
        }
    }
}
