//! Small changes to a reservation: pinning, extending, and single occurrences of a series.

use axum::extract::State;
use axum::response::Response;
use resplan_store::{Inside, Interval, Invalid, Request, ReservationId, Time};
use utoipa_axum::routes;

use super::Routes;
use super::reservations::{Trial, change};
use crate::api::{Conflict, Ending, Extension, Reschedule, Reservation, Skip, Typed};
use crate::input::{parse_duration, parse_time};
use crate::server::extract::{Body, Path, Query};
use crate::server::{ApiError, Caller, Service};
use crate::system::{Decision, Error, ReservationSystem};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(pin))
        .routes(routes!(unpin))
        .routes(routes!(extend))
        .routes(routes!(skip))
        .routes(routes!(reschedule))
        .routes(routes!(end))
}

/// What all these calls start with.
type Target = (State<Service>, Caller, Path<u64>, Query<Trial>);

/// Whether a change can take room, and so needs the right to book, and the scheduler's backing.
#[derive(PartialEq)]
enum Takes {
    Room,
    Nothing,
}

/// `make` also says what it does, for the reservation's history.
async fn amend(
    (State(service), caller, Path(id), Query(trial)): Target,
    takes: Takes,
    make: impl FnOnce(
        &mut ReservationSystem,
        ReservationId,
        &Request,
        Time,
    ) -> Result<(Decision, String), Error>
    + Send
    + 'static,
) -> Result<Response, ApiError> {
    let id = ReservationId(id);
    change(service, caller, trial.dry_run, move |transaction, caller| {
        if takes == Takes::Room {
            let old = transaction.changeable(caller, id)?;
            transaction.authorize(caller, old.definition().clone(), Some(&old))?;
        }
        let mut amendment = None;
        let verdict = transaction.amend(caller, id, |system, request, now| {
            let (decision, words) = make(system, id, request, now)?;
            amendment = Some(words);
            Ok(decision)
        });
        transaction.amendment = amendment;
        verdict
    })
    .await
}

/// A time as the owner of a series would mean it: on the series' own wall clock.
fn time(text: &Typed, field: &str, request: &Request, now: Time) -> Result<Time, Invalid> {
    let repeat =
        request.repeat.as_ref().ok_or_else(|| Invalid::new("the reservation does not repeat"))?;
    parse_time(&text.to_string(), repeat.timezone, now).inside(field)
}

fn in_words(time: Time, request: &Request) -> String {
    time.in_words(request.repeat.as_ref().and_then(|repeat| repeat.timezone)).to_string()
}

async fn set_movable(target: Target, movable: bool) -> Result<Response, ApiError> {
    amend(target, Takes::Nothing, move |system, id, _, now| {
        system.set_movable(id, movable, now)?;
        Ok((Decision { id, rejection: None }, if movable { "unpinned" } else { "pinned" }.into()))
    })
    .await
}

/// Keep a reservation where it is, unless capacity is lost
#[utoipa::path(post, path = "/v1/reservations/{id}/pin", params(("id" = u64, Path), Trial),
    responses((status = 200, description = "Pinned", body = Reservation)))]
async fn pin(target: Target) -> Result<Response, ApiError> {
    set_movable(target, false).await
}

/// Let a reservation be moved inside its window again
#[utoipa::path(post, path = "/v1/reservations/{id}/unpin", params(("id" = u64, Path), Trial),
    responses((status = 200, description = "Movable", body = Reservation)))]
async fn unpin(target: Target) -> Result<Response, ApiError> {
    set_movable(target, true).await
}

/// Lengthen a reservation in place; of a series, the occurrence that is running or next
#[utoipa::path(post, path = "/v1/reservations/{id}/extend", request_body = Extension, params(("id" = u64, Path), Trial),
    responses(
        (status = 200, description = "Extended", body = Reservation),
        (status = 409, description = "Refused, and the reservation is as it was", body = Conflict),
    ))]
async fn extend(target: Target, body: Body) -> Result<Response, ApiError> {
    let extra = parse_duration(&body.json::<Extension>()?.by).inside("by")?;
    amend(target, Takes::Room, move |system, id, _, now| {
        Ok((system.extend(id, extra, now)?, format!("extended by {extra}")))
    })
    .await
}

/// Leave out one occurrence of a series
#[utoipa::path(post, path = "/v1/reservations/{id}/skip", request_body = Skip, params(("id" = u64, Path), Trial),
    responses((status = 200, description = "Skipped", body = Reservation)))]
async fn skip(target: Target, body: Body) -> Result<Response, ApiError> {
    let Skip { occurrence } = body.json()?;
    amend(target, Takes::Nothing, move |system, id, request, now| {
        let occurrence = time(&occurrence, "occurrence", request, now)?;
        let words = format!("skipped the occurrence of {}", in_words(occurrence, request));
        Ok((system.skip_occurrence(id, occurrence, now)?, words))
    })
    .await
}

/// Give one occurrence of a series another window
#[utoipa::path(post, path = "/v1/reservations/{id}/move", request_body = Reschedule, params(("id" = u64, Path), Trial),
    responses(
        (status = 200, description = "Moved", body = Reservation),
        (status = 409, description = "Refused, and the series is as it was", body = Conflict),
    ))]
async fn reschedule(target: Target, body: Body) -> Result<Response, ApiError> {
    let Reschedule { occurrence, arrival, deadline } = body.json()?;
    amend(target, Takes::Room, move |system, id, request, now| {
        let occurrence = time(&occurrence, "occurrence", request, now)?;
        let arrival = time(&arrival, "arrival", request, now)?;
        let usual = arrival + (request.deadline - request.arrival.unwrap_or(now));
        let deadline = deadline.map_or(Ok(usual), |text| time(&text, "deadline", request, now))?;
        let [from, to] = [occurrence, arrival].map(|time| in_words(time, request));
        let decision =
            system.move_occurrence(id, occurrence, Interval::new(arrival, deadline), now)?;
        Ok((decision, format!("moved the occurrence of {from} to {to}")))
    })
    .await
}

/// End a series; an occurrence that is running goes on
#[utoipa::path(post, path = "/v1/reservations/{id}/end", request_body = Ending, params(("id" = u64, Path), Trial),
    responses((status = 200, description = "Ended", body = Reservation)))]
async fn end(target: Target, body: Body) -> Result<Response, ApiError> {
    let Ending { before } = body.json()?;
    amend(target, Takes::Nothing, move |system, id, request, now| {
        let before = before.map(|text| time(&text, "before", request, now)).transpose()?;
        let present = request.repeat.as_ref().and_then(|repeat| repeat.ends_before);
        if let Some(present) = present.filter(|&present| before > Some(present)) {
            let problem = format!(
                "the series already ends before {present}; to prolong it, update its `ends_before`"
            );
            return Err(Invalid::new(problem).inside("before").into());
        }
        let before = before.unwrap_or(now).max(now);
        let words = format!("set to end before {}", in_words(before, request));
        Ok((system.end_series(id, before, now)?, words))
    })
    .await
}
