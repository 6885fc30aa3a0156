//! What owners can do to reservations that they hold.

use std::sync::Arc;

use resplan_agents::{Ask, Refusal};
use resplan_store::{
    Block, Booking, BookingId, Definition, Duration, Edit, Interval, Invalid, Recurring, Request,
    ReservationId, Standing, Time, Violation,
};

use super::{Decision, EXPANSION_LIMIT, Error, Event, Rejection, ReservationSystem};

impl ReservationSystem {
    /// Replaces a reservation's definition, or changes nothing. The old version does not count
    /// against the new, and keeps its place if that still suits.
    ///
    /// What has started stays as it is; for a series, the change holds from `now` on.
    pub fn update(
        &mut self,
        id: ReservationId,
        definition: Definition,
        now: Time,
    ) -> Result<Decision, Error> {
        let request = self.check(definition, now)?;
        if self.plan.request(id).ok_or(Error::Unknown(id))?.repeat.is_some()
            != request.repeat.is_some()
        {
            let problem = "a one-off cannot become a series, nor a series a one-off: submit a new reservation";
            return Err(Invalid::new(problem).inside("repeat").into());
        }
        if let Some(old) = self.plan.booking(BookingId::once(id)).cloned() {
            check_amendable(&old, now)?;
            let mut ask = self.ask_once(id, Arc::clone(&request), now);
            // Its place may lie on an earlier step.
            ask.window = old.span().map_or(ask.window, |span| span.hull(ask.window));
            if self.atomically(|system| system.rebook(&ask, old.blocks(), now))?.is_ok() {
                return Ok(Decision { id, rejection: None });
            }
            check_started_part(&old, &request, now)?;
        }
        self.decide(id, request, Event::Updated(id), now).map_err(|error| match error {
            Error::Unsound(Violation::Malformed { problem, .. }) if self.has_started(id, now) => {
                Error::TooLate(format!(
                    "reservation {id} has started, and under the new definition {problem}"
                ))
            }
            error => error,
        })
    }

    /// Gives up what is left of a reservation. What has run stays in the plan, as history.
    pub fn cancel(&mut self, id: ReservationId, now: Time) -> Result<(), Error> {
        self.plan.request(id).ok_or(Error::Unknown(id))?;
        let mut change: Vec<_> =
            self.plan.bookings_of(id).filter_map(|booking| self.giving_up(booking, now)).collect();
        change.extend(self.plan.series(id).map(|_| Edit::Unrecur(id)));
        if change.is_empty() {
            return Err(self.too_late(id));
        }
        self.commit(change, now)?;
        self.log.events.push(Event::Cancelled(id));
        Ok(())
    }

    /// Says whether a reservation may be moved to make room for others. It stays where it is.
    pub fn set_movable(
        &mut self,
        id: ReservationId,
        movable: bool,
        now: Time,
    ) -> Result<(), Error> {
        let old = self.plan.request(id).ok_or(Error::Unknown(id))?;
        let request = self.check(Definition { movable, ..old.definition().clone() }, now)?;
        let mut change = Vec::new();
        for old_booking in
            self.plan.bookings_of(id).filter(|booking| booking.standing == Standing::Held)
        {
            // An occurrence that was extended, or that began under an older definition, has its own.
            let mut booking = Booking::clone(old_booking);
            booking.request = match booking.request == *old {
                true => Arc::clone(&request),
                false => {
                    self.check(Definition { movable, ..booking.request.definition().clone() }, now)?
                }
            };
            change.push(Edit::Book(Arc::new(booking)));
        }
        let series =
            self.plan.series(id).map(|series| Recurring { request, ..Recurring::clone(series) });
        change.extend(series.map(|series| Edit::Recur(Arc::new(series))));
        if change.is_empty() {
            return Err(Error::TooLate(format!("reservation {id} holds no place")));
        }
        self.commit(change, now)?;
        self.log.events.push(Event::Updated(id));
        Ok(())
    }

    /// Lengthens the stage that ends last by `extra`, in place, or changes nothing. The deadline
    /// gives way if it must. Of a series, it lengthens the occurrence that is running or next.
    pub fn extend(
        &mut self,
        id: ReservationId,
        extra: Duration,
        now: Time,
    ) -> Result<Decision, Error> {
        self.plan.request(id).ok_or(Error::Unknown(id))?;
        if extra == Duration::ZERO {
            return Err(Invalid::new("must be more than nothing").inside("by").into());
        }
        let live = self.plan.bookings_of(id).filter(|booking| {
            booking.standing == Standing::Held && check_amendable(booking, now).is_ok()
        });
        let old =
            live.min_by_key(|booking| booking.span()).cloned().ok_or_else(|| self.too_late(id))?;
        let (extra, end) = (
            self.plan.layout().settings().step.round_up(extra),
            old.span().map_or(now, |span| span.end),
        );
        let mut ends_last = vec![false; old.request.stages.len()];
        old.blocks().iter().for_each(|block| ends_last[block.stage] |= block.span.end == end);
        if old.blocks().iter().any(|block| ends_last[block.stage] && block.span.end < now) {
            return Err(Error::TooLate(format!(
                "reservation {id} runs in waves, and some have ended"
            )));
        }

        let mut definition = old.request.definition().clone();
        definition
            .stages
            .iter_mut()
            .zip(&ends_last)
            .filter(|(_, last)| **last)
            .for_each(|(stage, _)| stage.duration = stage.duration + extra);
        if definition.repeat.is_none() {
            definition.deadline = definition.deadline.max(end + extra);
        }
        let ask = Ask {
            id: old.id,
            request: self.check(definition, now)?,
            window: old.window.hull(Interval::lasting(end, extra)),
        };
        let longer = |block: &Block| match ends_last[block.stage] {
            true => {
                Block { span: Interval::new(block.span.start, block.span.end + extra), ..*block }
            }
            false => *block,
        };
        let blocks: Vec<_> = old.blocks().iter().map(longer).collect();
        let verdict = self.atomically(|system| match system.rebook(&ask, &blocks, now)? {
            Ok(()) => Ok(Ok(())),
            Err(violation) => Ok(Err(
                Refusal::explain_in_place(&system.plan, &ask, &blocks, now).ok_or(violation)?
            )),
        })?;
        let reject = |refusal| {
            Box::new(Rejection {
                request: ask.request,
                refusal,
                clashes: Vec::new(),
                has_more_clashes: false,
                offers: Vec::new(),
            })
        };
        Ok(Decision { id, rejection: verdict.err().map(reject) })
    }

    /// Books `ask` on exactly these blocks, without taking the room of any occurrence.
    fn rebook(
        &mut self,
        ask: &Ask,
        blocks: &[Block],
        now: Time,
    ) -> Result<Result<(), Violation>, Error> {
        let booking = Arc::new(Booking::new(ask.id, Arc::clone(&ask.request), ask.window, blocks));
        self.expand_under([&booking].into_iter(), Duration::ZERO, &mut { EXPANSION_LIMIT }, now)?;
        let verdict = self.commit(vec![Edit::Book(booking)], now);
        self.log.events.extend(verdict.is_ok().then_some(Event::Updated(ask.id.reservation)));
        Ok(verdict)
    }

    /// Why a reservation has nothing left to change.
    fn too_late(&self, id: ReservationId) -> Error {
        match (self.plan.series(id), self.plan.bookings_of(id).next_back()) {
            (None, Some(last)) => ended(last),
            _ => Error::TooLate(format!("reservation {id} has no occurrence booked ahead")),
        }
    }

    fn has_started(&self, id: ReservationId, now: Time) -> bool {
        self.plan.bookings_of(id).any(|booking| booking.starts_before(now))
    }
}

/// An evicted reservation that never started may ask again; one that has run its course may not.
fn check_amendable(booking: &Booking, now: Time) -> Result<(), Error> {
    let is_live =
        booking.span().is_none_or(|span| booking.standing == Standing::Held && span.end > now);
    if is_live { Ok(()) } else { Err(ended(booking)) }
}

fn ended(booking: &Booking) -> Error {
    let fate = match booking.standing {
        Standing::Held => "is over",
        Standing::Cancelled => "was cancelled",
        Standing::Evicted | Standing::Missed => "was evicted",
    };
    Error::TooLate(format!("reservation {} {fate}", booking.id.reservation))
}

/// Checks that `new` asks for the very containers that have started.
pub(super) fn check_started_part(old: &Booking, new: &Request, now: Time) -> Result<(), Error> {
    let id = old.id.reservation;
    let first_start = old.span().map_or(Time::MAX, |span| span.start);
    let kept = [
        ("user", old.request.user == new.user),
        ("queue", old.request.queue == new.queue),
        ("interpreter", old.request.interpreter == new.interpreter),
    ];
    if first_start < now {
        if let Some((field, _)) = kept.iter().find(|(_, is_kept)| !is_kept) {
            let problem = format!("reservation {id} has started, so its {field} cannot change");
            return Err(Error::TooLate(problem));
        }
        if new.arrival > Some(first_start) {
            let problem =
                format!("reservation {id} has started, so it cannot arrive after {first_start}");
            return Err(Error::TooLate(problem));
        }
    }
    for block in old.blocks_before(now) {
        let stage = block.stage;
        if old.request.stages.get(stage) != new.stages.get(stage) {
            return Err(Error::TooLate(format!(
                "stage {stage} of reservation {id} has started, so it can only be extended or cancelled"
            )));
        }
    }
    Ok(())
}
