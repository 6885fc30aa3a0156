//! A batch of changes in the making: the state that they lead to, and what will store them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use resplan_store::journal::{self, BookingRecord, EventRecord, Journal, ReservationRecord, Write};
use resplan_store::{
    Booking, BookingId, Edit, Interval, Name, Request, ReservationId, Standing, Time,
};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{State, stored};
use crate::api::{self, Affected, EventKind};
use crate::outcome::{self, Status, Utc};
use crate::server::{ApiError, view};
use crate::system::{Event, Log};

/// What a command works on. Whatever it does to `state.system` is journalled for it.
pub struct Transaction {
    /// The state, with everything in the batch so far.
    pub state: State,
    /// The clock, which stands still for a batch.
    pub now: Time,
    pub(super) journal: Arc<dyn Journal>,
    pub(super) writes: Vec<Write>,
    /// The bookings that were edited.
    pub(super) touched: Vec<BookingId>,
    /// The events that were added.
    pub(super) told: Vec<EventKind>,
    /// Whether readers must see the new state even if nothing is written.
    pub(super) must_publish: bool,
    /// The state before the present command, which still has what that took out of the plan.
    before: Arc<State>,
    by: Option<Name>,
    /// What the present command does to the reservation that it updates, in words.
    pub amendment: Option<String>,
    /// The last request that was written out, since a reservation's records all repeat it.
    last_text: RefCell<Option<(Arc<Request>, String)>>,
}

impl Transaction {
    pub(super) fn new(state: Arc<State>, journal: Arc<dyn Journal>, now: Time) -> Self {
        Self {
            state: State::clone(&state),
            now,
            journal,
            writes: Vec::new(),
            touched: Vec::new(),
            told: Vec::new(),
            must_publish: false,
            before: state,
            by: None,
            amendment: None,
            last_text: RefCell::default(),
        }
    }

    /// Runs one command, and undoes it if it fails.
    pub(super) fn attempt<T>(
        &mut self,
        by: Option<Name>,
        command: impl FnOnce(&mut Self) -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        (self.before, self.by, self.amendment) = (Arc::new(self.state.clone()), by, None);
        let (writes, told) = (self.writes.len(), self.told.len());
        let result = command(self).and_then(|value| self.record().map(|()| value));
        if result.is_err() {
            self.state = State::clone(&self.before);
            self.writes.truncate(writes);
            self.told.truncate(told);
        }
        result
    }

    pub(super) fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    pub(super) fn store(&mut self) -> Result<(), journal::Error> {
        if !self.has_writes() {
            return Ok(());
        }
        self.state.head.reservations = self.state.system.next_id().0 - 1;
        self.put(stored::SERVER, stored::HEAD, &{ self.state.head })?;
        self.journal.commit(&self.writes)
    }

    /// Keeps `value` under a name, in the same commit as the rest.
    pub fn put(&mut self, kind: &str, key: &str, value: &impl Serialize) -> serde_json::Result<()> {
        let value = Some(serde_json::to_string(value)?);
        self.writes.push(Write::Entry { kind: kind.into(), key: key.into(), value });
        Ok(())
    }

    /// Forgets what was [put](Self::put).
    pub fn remove(&mut self, kind: &str, key: &str) {
        self.writes.push(Write::Entry { kind: kind.into(), key: key.into(), value: None });
    }

    /// What was [put](Self::put), in this batch or before.
    pub fn get<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Result<Option<T>, ApiError> {
        let pending = self.writes.iter().rev().find_map(|write| match write {
            Write::Entry { kind: k, key: name, value } if k == kind && name == key => Some(value),
            _ => None,
        });
        Ok(match pending {
            Some(value) => value.as_deref().map(serde_json::from_str).transpose()?,
            None => stored::entry(&*self.journal, kind, key)?,
        })
    }

    /// Turns what the reservation system has done into writes.
    pub(super) fn record(&mut self) -> Result<(), ApiError> {
        let Log { edits, events } = self.state.system.take_log();
        let mut reasons = FxHashMap::default();
        for event in &events {
            self.report(event, &mut reasons)?;
        }
        let (mut bookings, mut reservations) = (BTreeMap::new(), BTreeMap::new());
        for edit in &edits {
            match edit {
                Edit::Book(booking) => drop(bookings.insert(booking.id, Some(booking))),
                Edit::Unbook(id) => drop(bookings.insert(*id, None)),
                Edit::Recur(series) => drop(reservations.insert(series.id, Status::Accepted)),
                Edit::Unrecur(id) => drop(reservations.insert(*id, Status::Accepted)),
            }
        }
        for (id, booking) in bookings {
            self.touched.push(id);
            self.writes.push(match booking {
                Some(booking) => Write::Booking(BookingRecord {
                    reason: reasons.remove(&id),
                    ..self.booking_record(booking)?
                }),
                None => Write::Unbook {
                    reservation: id.reservation.0,
                    occurrence: id.occurrence().map(Time::millis),
                },
            });
            if self.state.plan().series(id.reservation).is_some() {
                reservations.insert(id.reservation, Status::Accepted);
            } else if id.occurrence().is_none() {
                let status = match booking.map(|booking| booking.standing) {
                    Some(Standing::Held) => Status::Accepted,
                    Some(Standing::Evicted | Standing::Missed) => Status::Evicted,
                    Some(Standing::Cancelled) | None => Status::Cancelled,
                };
                reservations.insert(id.reservation, status);
            }
        }
        for event in &events {
            if let Event::Cancelled(id) = event {
                reservations.insert(*id, Status::Cancelled);
            }
        }
        for (id, status) in reservations {
            if let Some(request) = self.request(id) {
                let record = self.reservation_record(id, &request, status)?;
                self.writes.push(Write::Reservation(record));
            }
        }
        if !edits.is_empty() && !self.state.at_risk.is_empty() {
            self.state.review_at = self.now;
        }
        Ok(())
    }

    /// Adds the public form of `event`, and notes why a booking lost its place.
    fn report(
        &mut self,
        event: &Event,
        reasons: &mut FxHashMap<BookingId, String>,
    ) -> Result<(), ApiError> {
        let layout = self.state.plan().layout();
        let mut lost = |kind, booking: &Booking, reason: String| {
            reasons.insert(booking.id, reason.clone());
            Some(api::Event { reason: Some(reason), ..self.event(kind, view::placed(booking)) })
        };
        let done = |kind, id| {
            let by = self.by.as_ref().map(Name::to_string);
            Some(api::Event { by, ..self.event(kind, self.subject(id)?) })
        };
        let event = match event {
            Event::Accepted(id) => done(EventKind::Accepted, *id),
            Event::Updated(id) => done(EventKind::Updated, *id)
                .map(|event| api::Event { reason: self.amendment.clone(), ..event }),
            Event::Cancelled(id) => done(EventKind::Cancelled, *id),
            Event::Moved { from, to, room_for } => Some(api::Event {
                from: from.span().map(|span| Utc(span.start)),
                room_for: room_for.and_then(|id| self.subject(id)),
                reason: Some(match room_for {
                    Some(_) => "to make room".into(),
                    None if from.span() == to.span() => "its nodes have changed".into(),
                    None => "capacity was lost".into(),
                }),
                ..self.event(EventKind::Moved, view::placed(to))
            }),
            Event::Evicted(eviction) => {
                let reason = outcome::eviction_reason(eviction, layout);
                lost(EventKind::Evicted, &eviction.booking, reason)
            }
            Event::Missed { booking, refusal } => {
                // Whoever may list the queue will read this.
                let mut refusal = refusal.clone();
                refusal.iter_mut().for_each(|refusal| refusal.hide_blockers(|_| false));
                let reason = outcome::miss_reason(booking, refusal.as_deref(), layout);
                lost(EventKind::Missed, booking, reason)
            }
        };
        event.map_or(Ok(()), |event| self.tell(event))
    }

    pub(super) fn event(&self, kind: EventKind, reservation: Affected) -> api::Event {
        let (from, room_for, reason, by) = (None, None, None, None);
        api::Event { number: 0, at: Utc(self.now), kind, reservation, from, room_for, reason, by }
    }

    /// Gives `event` its number, and adds it to the stream.
    pub(super) fn tell(&mut self, mut event: api::Event) -> Result<(), ApiError> {
        self.state.head.events += 1;
        event.number = self.state.head.events;
        self.told.push(event.kind);
        self.writes.push(Write::Event(EventRecord {
            number: event.number,
            at: self.now.millis(),
            reservation: event.reservation.id,
            text: serde_json::to_string(&event)?,
        }));
        Ok(())
    }

    fn request(&self, id: ReservationId) -> Option<Arc<Request>> {
        self.state.plan().request(id).or_else(|| self.before.plan().request(id)).cloned()
    }

    fn subject(&self, id: ReservationId) -> Option<Affected> {
        let placed = self.state.plan().booking(BookingId::once(id));
        placed
            .map(|booking| view::placed(booking))
            .or_else(|| Some(view::named(id, &*self.request(id)?)))
    }

    fn text_of(&self, request: &Arc<Request>) -> serde_json::Result<String> {
        let mut last = self.last_text.borrow_mut();
        let known = last.take().filter(|(known, _)| Arc::ptr_eq(known, request));
        let text = known.map_or_else(|| stored::request_text(request), |(_, text)| Ok(text))?;
        Ok(last.insert((Arc::clone(request), text)).1.clone())
    }

    pub(super) fn booking_record(&self, booking: &Booking) -> Result<BookingRecord, ApiError> {
        let request = self.text_of(&booking.request)?;
        Ok(BookingRecord::new(booking, self.state.plan().layout(), request))
    }

    pub(super) fn reservation_record(
        &self,
        id: ReservationId,
        request: &Arc<Request>,
        status: Status,
    ) -> Result<ReservationRecord, ApiError> {
        let plan = self.state.plan();
        let series = plan.series(id);
        let first = request.arrival.unwrap_or(self.now);
        let span = match (series, plan.booking(BookingId::once(id))) {
            (Some(_), _) => {
                let schedule = request.schedule();
                let end = schedule.and_then(|own| Some(own.last_start()? + own.window_length()));
                // It must outlast its occurrences, and one may have been moved past the last window.
                let windows = plan.bookings_of(id).map(|booking| booking.window);
                windows.fold(Interval::new(first, end.unwrap_or(Time::MAX)), Interval::hull)
            }
            (None, Some(booking)) => booking.span().unwrap_or(booking.window),
            (None, None) if request.repeat.is_some() && status != Status::Rejected => {
                Interval::new(first.min(self.now), self.now)
            }
            (None, None) => Interval::new(self.now, self.now),
        };
        Ok(ReservationRecord {
            id: id.0,
            name: request.name.clone(),
            user: request.user.clone(),
            queue: request.queue_name().into(),
            status: status.as_str().into(),
            submitted: self.now.millis(),
            span: span.into(),
            key: None,
            digest: None,
            request: self.text_of(request)?,
            expanded: series
                .map(|series| series.expanded.iter().map(|&part| part.into()).collect()),
            refusal: None,
        })
    }
}
