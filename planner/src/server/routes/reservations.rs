//! Submitting, finding, replacing and cancelling reservations.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use resplan_store::journal::Filter;
use resplan_store::{Definition, Interval, Invalid, Name, ReservationId, Time, limits};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api::{Conflict, Page, Request, Reservation};
use crate::input::RequestBody;
use crate::outcome::Status;
use crate::server::engine::{Idempotency, Transaction, Verdict, present};
use crate::server::extract::{self, Body, Path, Query};
use crate::server::{ApiError, Caller, Service, digest, view};

const PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(submit, list)).routes(routes!(show, update, cancel))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Submission {
    /// Say what would happen, and change nothing.
    #[serde(default)]
    dry_run: bool,
    /// For admins of the queue: the user to book for.
    user: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// Say what would happen, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

/// Relative times count from the clock of the batch, so that `now` is never already past.
fn definition(body: &Body, transaction: &Transaction) -> Result<Definition, ApiError> {
    let layout = transaction.state.plan().layout();
    let now = layout.settings().step.ceil(transaction.now);
    Ok(RequestBody::read_json(&body.0, layout.settings().timezone, now)?.definition)
}

/// Book a reservation
#[utoipa::path(post, path = "/v1/reservations", request_body = Request,
    params(Submission, ("Idempotency-Key" = Option<String>, Header, description = "A repeat with the same key books nothing more")),
    responses(
        (status = 201, description = "Accepted", body = Reservation),
        (status = 200, description = "A dry run would be accepted", body = Reservation),
        (status = 409, description = "Rejected, with the reason and offers", body = Reservation),
    ))]
async fn submit(
    State(service): State<Service>,
    caller: Caller,
    Query(Submission { dry_run, user }): Query<Submission>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let idempotency = headers.get("idempotency-key").map(|key| match key.to_str() {
        Ok(key) if (1..=limits::NAME_BYTES).contains(&key.len()) => {
            Ok(Idempotency { key: key.to_owned(), digest: digest(&body.0) })
        }
        _ => Err(Invalid::new("must be 1 to 255 characters of ASCII").inside("Idempotency-Key")),
    });
    let (idempotency, asker) = (idempotency.transpose()?, caller.clone());
    let verdict = service.engine.write_or_try(caller.user(), dry_run, move |transaction| {
        let user = Name::new(user.as_deref().unwrap_or(asker.user()));
        let definition = Definition { user, ..definition(&body, transaction)? };
        transaction.submit(&asker, definition, idempotency)
    });
    let verdict = verdict.await?;
    let (id, is_rejected) = (verdict.stored.0.id, verdict.is_rejected());
    let mut view = view::reservation(verdict.stored, &service.engine.snapshot(), &caller)?;
    view.id = view.id.filter(|_| verdict.is_repeat || !dry_run);
    view.yarn_queue = view.yarn_queue.filter(|_| view.id.is_some());
    Ok(match (is_rejected, dry_run) {
        (true, _) => (StatusCode::CONFLICT, Json(view)).into_response(),
        (false, true) => Json(view).into_response(),
        (false, false) => {
            let location = [(header::LOCATION, format!("/v1/reservations/{id}"))];
            (StatusCode::CREATED, location, Json(view)).into_response()
        }
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Listing {
    /// The `next` of the page before.
    cursor: Option<String>,
    /// How many to a page: 100 if left out, and at most 1,000.
    limit: Option<usize>,
    /// Highest id first.
    #[serde(default)]
    newest_first: bool,
    /// Only those of this user.
    user: Option<String>,
    /// Only those of this queue.
    queue: Option<String>,
    /// Only those of this name.
    name: Option<String>,
    /// Only those of this status; `all` for rejected and cancelled ones too, which are else left out.
    status: Option<String>,
    /// Only those that end after this time.
    from: Option<String>,
    /// Only those that start before this time.
    until: Option<String>,
    /// Only those that were submitted at or after this time.
    submitted_from: Option<String>,
    /// Only those that were submitted before this time.
    submitted_until: Option<String>,
}

fn statuses(wanted: Option<&str>) -> Result<Vec<Name>, Invalid> {
    let each = [Status::Accepted, Status::Evicted, Status::Rejected, Status::Cancelled]
        .map(Status::as_str);
    let chosen = match wanted.map(str::to_lowercase).as_deref() {
        None => &each[..2],
        Some("all") => &each[..],
        Some(word) => match each.iter().position(|status| *status == word) {
            Some(index) => &each[index..=index],
            None => {
                return Err(Invalid::unknown("status", word, each.into_iter().chain(["all"]))
                    .inside("status"));
            }
        },
    };
    Ok(chosen.iter().map(Name::new).collect())
}

/// List the reservations that you may see, history included
#[utoipa::path(get, path = "/v1/reservations", params(Listing),
    responses((status = 200, description = "One page, by id", body = Page<Reservation>)))]
async fn list(
    State(service): State<Service>,
    caller: Caller,
    Query(listing): Query<Listing>,
) -> Result<Json<Page<Reservation>>, ApiError> {
    let page = service.engine.read(move |state, journal| {
        let (layout, now) = (state.plan().layout(), present());
        let span = |[(from, first), (until, second)]: [(Option<String>, &str); 2]| {
            let from = extract::time(from, first, layout, now)?;
            let until = extract::time(until, second, layout, now)?;
            let range = Interval::new(from.unwrap_or(Time::MIN), until.unwrap_or(Time::MAX));
            Ok::<_, Invalid>(from.or(until).map(|_| range.into()))
        };
        let cursor = listing.cursor.map(|cursor| cursor.parse()).transpose();
        let listable = layout.queues().iter().filter(|queue| caller.may_list(queue));
        let listable = listable.map(|queue| queue.name.clone()).collect();
        let limit = listing.limit.unwrap_or(PAGE).clamp(1, LARGEST_PAGE);
        let mut found = journal.reservations(&Filter {
            cursor: cursor
                .map_err(|_| Invalid::new("is not the `next` of a page").inside("cursor"))?,
            newest_first: listing.newest_first,
            limit: Some(limit + 1),
            user: listing.user.map(Name::from),
            queue: listing.queue.map(Name::from),
            name: listing.name.map(Name::from),
            statuses: Some(statuses(listing.status.as_deref())?),
            during: span([(listing.from, "from"), (listing.until, "until")])?,
            submitted: span([
                (listing.submitted_from, "submitted_from"),
                (listing.submitted_until, "submitted_until"),
            ])?,
            visible_to: (!caller.sees_all()).then(|| (caller.user().into(), listable)),
            ..Filter::default()
        })?;
        let next = (found.len() > limit).then(|| found[limit - 1].0.id.to_string());
        found.truncate(limit);
        let items = found.into_iter().map(|stored| view::reservation(stored, state, &caller));
        Ok(Page { items: items.collect::<Result<_, _>>()?, next })
    });
    page.await.map(Json)
}

/// Get a reservation, be it live, over or rejected
#[utoipa::path(get, path = "/v1/reservations/{id}", params(("id" = u64, Path)),
    responses((status = 200, description = "The reservation", body = Reservation)))]
async fn show(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
) -> Result<Json<Reservation>, ApiError> {
    let found = service.engine.read(move |state, journal| {
        view::reservation(state.find(&**journal, &caller, id)?, state, &caller)
    });
    found.await.map(Json)
}

/// Replace a reservation's definition; for a series, from now on
#[utoipa::path(put, path = "/v1/reservations/{id}", request_body = Request, params(("id" = u64, Path), Trial),
    responses(
        (status = 200, description = "Changed", body = Reservation),
        (status = 409, description = "Refused, and the reservation is as it was", body = Conflict),
    ))]
async fn update(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
    Query(trial): Query<Trial>,
    body: Body,
) -> Result<Response, ApiError> {
    change(service, caller, trial.dry_run, move |transaction, caller| {
        let definition = definition(&body, transaction)?;
        transaction.update(caller, ReservationId(id), definition)
    })
    .await
}

/// Cancel what is left of a reservation; what has run stays as history
#[utoipa::path(delete, path = "/v1/reservations/{id}", params(("id" = u64, Path), Trial),
    responses((status = 200, description = "Cancelled", body = Reservation)))]
async fn cancel(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
    Query(trial): Query<Trial>,
) -> Result<Response, ApiError> {
    change(service, caller, trial.dry_run, move |transaction, caller| {
        let mut verdict = transaction.cancel(caller, ReservationId(id))?;
        verdict.stored.0.status = Status::Cancelled.as_str().into();
        Ok(verdict)
    })
    .await
}

/// Makes a change to a reservation, and answers with the reservation or the rejection.
pub async fn change(
    service: Service,
    caller: Caller,
    dry_run: bool,
    make: impl FnOnce(&mut Transaction, &Caller) -> Result<Verdict, ApiError> + Send + 'static,
) -> Result<Response, ApiError> {
    let asker = caller.clone();
    let verdict = service
        .engine
        .write_or_try(caller.user(), dry_run, move |transaction| make(transaction, &asker));
    let verdict = verdict.await?;
    let id = verdict.stored.0.id;
    if verdict.is_rejected() || dry_run {
        let status = if verdict.is_rejected() { StatusCode::CONFLICT } else { StatusCode::OK };
        let view = view::reservation(verdict.stored, &service.engine.snapshot(), &caller)?;
        return Ok((status, Json(view)).into_response());
    }
    show(State(service), caller, Path(id)).await.map(IntoResponse::into_response)
}
