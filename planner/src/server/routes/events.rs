//! What has happened to reservations: by the page, by long poll, or as a stream.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, StreamExt};
use resplan_store::{Inside, Invalid};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::{Affected, Event, Events};
use crate::input::parse_duration;
use crate::server::extract::Query;
use crate::server::{ApiError, Caller, Service};

const PAGE: usize = 1000;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(events))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Following {
    /// The number of the last event seen. Left out, a page starts at the oldest and a stream at the present.
    after: Option<u64>,
    /// Only the events of this reservation.
    reservation: Option<u64>,
    /// How long to wait for an event if there is none yet, such as `30s`; at most a minute.
    wait: Option<String>,
}

/// Read events; with `Accept: text/event-stream`, follow them
#[utoipa::path(get, path = "/v1/events",
    params(Following, ("Last-Event-ID" = Option<u64>, Header, description = "Where a stream resumes")),
    responses(
        (status = 200, description = "The events that you may see", content((Events = "application/json"), (String = "text/event-stream"))),
        (status = 410, description = "Events after `after` are no longer kept", body = crate::api::Problem),
    ))]
async fn events(
    State(service): State<Service>,
    caller: Caller,
    Query(following): Query<Following>,
    parts: Parts,
) -> Result<Response, ApiError> {
    let text = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let resumed = text("last-event-id").map(str::parse).transpose();
    let resumed =
        resumed.map_err(|_| Invalid::new("is no event's number").inside("Last-Event-ID"))?;
    let (after, reservation) = (resumed.or(following.after), following.reservation);
    if !text(header::ACCEPT.as_str()).is_some_and(|types| types.contains("text/event-stream")) {
        let wait = following.wait.as_deref().map(parse_duration).transpose().inside("wait")?;
        let wait = Duration::from_millis(wait.unwrap_or_default().millis().unsigned_abs());
        let deadline = tokio::time::Instant::now() + wait.min(LONGEST_WAIT);
        let mut page = read(&service, caller.clone(), after.unwrap_or(0), reservation).await?;
        while page.items.is_empty()
            && !page.more
            && tokio::time::timeout_at(deadline, news(&service, page.after)).await == Ok(true)
        {
            page = read(&service, caller.clone(), page.after, reservation).await?;
        }
        return Ok(Json(page).into_response());
    }

    let after = after.unwrap_or(service.engine.snapshot().head.events);
    let first = read(&service, caller, after, reservation).await?;
    let rest =
        stream::unfold((service, parts, first.after), move |(service, parts, after)| async move {
            news(&service, after).await.then_some(())?;
            // A token that is revoked stops its streams too.
            let caller = Caller::of(&parts, &service).ok()?;
            let page = read(&service, caller, after, reservation).await.ok()?;
            Some((stream::iter(page.items), (service, parts, page.after)))
        });
    let frames = stream::iter(first.items).chain(rest.flatten()).map(|event| {
        let data = serde_json::to_string(&event).unwrap_or_default();
        Ok::<_, Infallible>(sse::Event::default().id(event.number.to_string()).data(data))
    });
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()).into_response())
}

/// Waits for an event that follows `after`. Returns false if the server stops first.
async fn news(service: &Service, after: u64) -> bool {
    let (mut changes, mut stopping) = (service.engine.changes(), service.stopping.clone());
    tokio::select! {
        biased;
        _ = stopping.wait_for(|&stopping| stopping) => false,
        state = changes.wait_for(|state| state.head.events > after) => state.is_ok(),
    }
}

async fn read(
    service: &Service,
    caller: Caller,
    after: u64,
    reservation: Option<u64>,
) -> Result<Events, ApiError> {
    let page = service.engine.read(move |state, journal| {
        let latest = state.head.events;
        let mut records = journal.events(after, reservation, PAGE)?;
        // The journal can be a commit ahead of the snapshot.
        records.retain(|record| record.number <= latest);
        let is_gone = reservation.is_none()
            && (1..latest).contains(&after)
            && records.first().is_none_or(|first| first.number > after + 1);
        if is_gone || after > latest {
            let problem = format!("the events after {after} are not kept; read the reservations afresh, and go on after {latest}");
            return Err(ApiError::new(StatusCode::GONE, problem));
        }
        let more = records.len() == PAGE;
        let after = records.last().filter(|_| more).map_or(latest, |last| last.number);
        let may_see = |other: &Affected| caller.may_see(&other.user, &other.queue, state.plan().layout());
        let mut items = Vec::new();
        for record in records {
            let mut event: Event = serde_json::from_str(&record.text)?;
            event.room_for = event.room_for.filter(may_see);
            items.extend(may_see(&event.reservation).then_some(event));
        }
        Ok(Events { items, after, more })
    });
    page.await
}
