//! YARN's listing of a queue's reservations.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use resplan_bridge::yarn::definition::{self, with, write_size};
use resplan_store::journal::Filter;
use resplan_store::{
    Definition, Duration, Interval, Invalid, Layout, Name, Queue, Schedule, SeriesSum, Time,
};
use serde_json::{Value, json};

use super::call::{Answer, Call, Fault};
use super::find_queue;
use super::ids::YarnId;
use crate::api::Block;
use crate::outcome::Status;
use crate::server::auth::queue_named;
use crate::server::engine::{present, stored};
use crate::server::{Service, view};

/// How long a reservation stays listed after its end, as YARN's does by default.
const AFTERLIFE: Duration = Duration::days(1);

pub async fn list(service: Service, Call { caller, query, .. }: Call) -> Result<Answer, Fault> {
    let given = |name| query.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
    let time = |name, otherwise| match given(name).map_or(Ok(-1), str::parse::<i64>) {
        Ok(..0) => Ok(otherwise),
        Ok(millis) => Ok(Time::from_millis(millis).unwrap_or(Time::MAX)),
        Err(_) => Err(Invalid::new("is no time in milliseconds since 1970").inside(name)),
    };
    let (start, end) = (time("start-time", Time::EPOCH)?, time("end-time", Time::MAX)?);
    if end < start {
        return Err(Invalid::new("is before start-time").inside("end-time").into());
    }
    let id = given("reservation-id").map(YarnId::parse).transpose()?;
    let queue = given("queue").unwrap_or(Queue::DEFAULT_NAME);
    let queue = find_queue(queue, &service.engine.snapshot())?;
    let wants_allocations =
        given("include-resource-allocations").is_some_and(|it| it.eq_ignore_ascii_case("true"));

    let items = service.engine.read(move |state, journal| {
        let layout = state.plan().layout();
        let wanted = id.map(|id| id.look_up(&**journal)).transpose()?;
        if wanted == Some(None) {
            return Ok(Vec::new());
        }
        let sees_all = queue_named(&queue, layout).is_some_and(|queue| caller.may_list(queue));
        // A stored window lies on the step, and starts no earlier than its submission.
        let (now, step) = (present(), layout.settings().step);
        let around = step.around(Interval::new(start, end.max(now)));
        let instant = Duration::from_millis(1);
        let near = step.around(Interval::new(around.start - instant, around.end + instant));
        let found = journal.reservations(&Filter {
            id: wanted.flatten(),
            user: (!sees_all).then(|| caller.user().into()),
            queue: Some(queue),
            statuses: Some(vec![Status::Accepted.as_str().into()]),
            during: Some(Interval::since(now - AFTERLIFE).into()),
            promised: id.is_none().then(|| near.into()),
            ..Filter::default()
        })?;
        let mut items = Vec::new();
        for stored in found {
            let (own_id, wanted) = (stored.0.id, stored::definition(&stored.0.request)?);
            let reservation = view::reservation(stored, state, &caller)?;
            let submitted = reservation.submitted.0;
            if id.is_none() && !touches(&wanted, submitted, [start, end]) {
                continue;
            }
            let mut item = json!({
                "reservation-id": YarnId::of(own_id, &**journal)?.to_string(),
                "acceptance-time": submitted.millis(),
                "user": reservation.user,
                "reservation-definition": definition::write(&wanted, submitted),
            });
            if let Some(blocks) = reservation.allocation.filter(|_| wants_allocations) {
                item["resource-allocations"] = allocations(&blocks, &wanted, layout).into();
            }
            items.push(with(item, "reservation-queue", reservation.yarn_queue));
        }
        Ok(items)
    });
    let items = items.await?;
    let body = if items.is_empty() { json!({}) } else { json!({"reservations": items}) };
    let root = "reservationListInfo";
    Ok(Answer::Body { status: StatusCode::OK, root, xml: body.clone(), json: body })
}

/// Whether a window of `definition` touches the time from `start` to `end`, both included.
fn touches(definition: &Definition, submitted: Time, [start, end]: [Time; 2]) -> bool {
    let first = Interval::new(definition.arrival.unwrap_or(submitted), definition.deadline);
    let starts = Interval::new(start - first.length(), Interval::at(end).end.max(end));
    match definition.repeat.as_ref().and_then(|repeat| Schedule::new(repeat, first, None).ok()) {
        Some(schedule) => schedule.windows(starts).next().is_some(),
        None => starts.contains(first.start),
    }
}

/// What `blocks` hold of each partition, as steps.
fn allocations(blocks: &[Block], definition: &Definition, layout: &Layout) -> Vec<Value> {
    let (names, mut sums): (&[Name], _) = (layout.resources(), BTreeMap::new());
    for block in blocks {
        let Some(stage) = definition.stages.get(block.stage) else { continue };
        let sum = sums.entry(&block.partition).or_insert_with(|| SeriesSum::new(names.len()));
        sum.add_weights(block.span(), &layout.weights(&stage.resources), block.containers.into());
    }
    let mut steps = Vec::new();
    for (labels, sum) in sums {
        let series = sum.build();
        let held = series.runs(Interval::ALWAYS).filter(|(_, row)| row.iter().any(|it| *it > 0));
        steps.extend(held.map(|(span, row)| {
            let resource = write_size(names.iter().zip(row.iter().copied()));
            let (start, end) = (span.start.millis(), span.end.millis());
            let step = json!({"resource": resource, "startTime": start, "endTime": end});
            with(step, "node-label-expression", (!labels.is_empty()).then(|| labels.join(" && ")))
        }));
    }
    steps
}
