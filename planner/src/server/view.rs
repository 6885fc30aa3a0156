//! From stored records to the bodies that callers get.

use std::collections::BTreeMap;

use resplan_store::journal::{BookingRecord, StandingRecord, Stored};
use resplan_store::{Booking, Interval, Name, Request, ReservationId, Schedule, Time};
use serde_json::value::RawValue;

use super::engine::{State, stored};
use super::{ApiError, Caller};
use crate::api::{Affected, Block, Lost, Reservation};
use crate::outcome::{CAPACITY_LOST, Status, Utc, numbering};

/// A reservation as `caller` may see it.
pub fn reservation(
    (record, bookings): Stored,
    state: &State,
    caller: &Caller,
) -> Result<Reservation, ApiError> {
    let is_series = bookings.iter().any(|booking| booking.occurrence.is_some());
    let schedule = is_series.then(|| schedule_of(&record.request)).flatten();
    let plan_queue = state.yarn.as_ref().and_then(|yarn| yarn.plan_queues.get(&record.queue));
    let plan_queue = plan_queue.filter(|_| record.refusal.is_none());
    let mut view = Reservation {
        yarn_queue: plan_queue.map(|path| path.leaf(Some(ReservationId(record.id)))),
        id: Some(record.id),
        name: record.name.into(),
        user: record.user.into(),
        queue: record.queue.into(),
        status: serde_json::from_value(record.status.as_str().into())?,
        at_risk: bookings.iter().any(|booking| state.at_risk.contains(&booking.id())),
        submitted: instant(record.submitted),
        allocation: None,
        cause: None,
        reason: None,
        offers: None,
        clashes: Vec::new(),
        lost: Vec::new(),
        request: RawValue::from_string(record.request)?,
    };
    if let Some(refusal) = &record.refusal {
        let refusal: stored::Refusal = serde_json::from_str(refusal)?;
        let is_privy = caller.sees_all() || caller.user() == refusal.told_to;
        view.cause = Some(refusal.cause);
        view.reason = Some(if is_privy { refusal.reason } else { refusal.reason_for_queue });
        view.offers = Some(refusal.offers);
        view.clashes = refusal.clashes.into_iter().map(instant).collect();
        return Ok(view);
    }
    let mut number = numbering(schedule.as_ref());
    let mut allocation = Vec::new();
    for booking in bookings {
        let arrival = booking.id().occurrence();
        let occurrence = arrival.and_then(&mut number);
        allocation.extend(blocks(&booking, occurrence));
        let cause = match booking.standing {
            StandingRecord::Evicted => CAPACITY_LOST.to_owned(),
            StandingRecord::Missed => "busy".to_owned(),
            StandingRecord::Held | StandingRecord::Cancelled => continue,
        };
        let reason = booking.reason;
        match arrival {
            Some(start) => view.lost.push(Lost { occurrence, arrival: Utc(start), cause, reason }),
            None => (view.cause, view.reason) = (Some(cause), reason),
        }
    }
    view.allocation = (view.status != Status::Rejected).then_some(allocation);
    Ok(view)
}

/// The schedule of the text of a request, if that repeats.
pub fn schedule_of(request: &str) -> Option<Schedule> {
    let definition = stored::definition(request).ok()?;
    let first = Interval::new(definition.arrival?, definition.deadline);
    Schedule::new(definition.repeat.as_ref()?, first, None).ok()
}

/// The blocks of `booking`, with those that differ only in the size of their nodes put together.
fn blocks(booking: &BookingRecord, occurrence: Option<u64>) -> impl Iterator<Item = Block> {
    let mut sums = BTreeMap::<_, u32>::new();
    for block in &booking.blocks {
        let key = (block.stage, Interval::from(block.span), &block.nodes.labels);
        *sums.entry(key).or_default() += block.containers;
    }
    sums.into_iter().map(move |((stage, span, labels), containers)| Block {
        occurrence,
        arrival: booking.occurrence.map(instant),
        stage,
        partition: texts(labels),
        start: Utc(span.start),
        end: Utc(span.end),
        containers,
    })
}

/// Names a reservation, without a place.
pub fn named(id: ReservationId, request: &Request) -> Affected {
    Affected {
        id: id.0,
        name: request.name.to_string(),
        user: request.user.to_string(),
        queue: request.queue_name().to_owned(),
        arrival: None,
        start: None,
        end: None,
    }
}

/// Names a booking, with its place.
pub fn placed(booking: &Booking) -> Affected {
    Affected {
        arrival: booking.id.occurrence().map(Utc),
        start: booking.span().map(|span| Utc(span.start)),
        end: booking.span().map(|span| Utc(span.end)),
        ..named(booking.id.reservation, &booking.request)
    }
}

/// The names as plain strings.
pub fn texts(names: &[Name]) -> Vec<String> {
    names.iter().map(Name::to_string).collect()
}

fn instant(millis: i64) -> Utc {
    Utc(Time::from_millis(millis).unwrap_or(Time::EPOCH))
}
