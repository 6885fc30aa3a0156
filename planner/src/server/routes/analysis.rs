//! Reservations as the rows of a chart, and refusals summed by label.

use axum::Json;
use axum::extract::State;
use resplan_store::journal::Filter;
use resplan_store::{Duration, Interval, Invalid, LabelExpression, Request, Time};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::room::{MOST_POINTS, POINTS};
use crate::analysis::Scope;
use crate::analysis::gantt::{Rows, STATUSES};
use crate::analysis::shortfall::Shortfalls;
use crate::api::{Gantt, Page, Shortfall};
use crate::server::auth::queue_named;
use crate::server::engine::{present, stored};
use crate::server::extract::{self, Query};
use crate::server::{ApiError, Caller, Service};

const ROWS: usize = 50;
/// Refusals are read from the journal this many at a time.
const BATCH: usize = 5000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(gantt)).routes(routes!(shortfalls))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Selection {
    /// A label expression; every node, if left out.
    labels: Option<String>,
    /// The start; now, if left out.
    from: Option<String>,
    /// The end; a week after the start, if left out.
    until: Option<String>,
    /// What the rows are ranked by; `memory`, if left out.
    resource: Option<String>,
    /// Only those of this user.
    user: Option<String>,
    /// Only those of this queue.
    queue: Option<String>,
    /// Only those with this in their name, user or queue, in any letter case.
    find: Option<String>,
    /// Only those of this status: `accepted`, `at-risk`, `evicted` or `cancelled`.
    status: Option<String>,
    /// How many rows to pass over.
    offset: Option<usize>,
    /// How many rows to give; 50 if left out.
    limit: Option<usize>,
    /// Gaps shorter than the range divided by this are closed: 1,000 if left out, at most 100,000.
    points: Option<usize>,
}

/// Get the reservations of a range that you may see, with their windows and stages
#[utoipa::path(get, path = "/v1/gantt", params(Selection),
    responses((status = 200, description = "One page, the largest first", body = Gantt)))]
async fn gantt(
    State(service): State<Service>,
    caller: Caller,
    Query(asked): Query<Selection>,
) -> Result<Json<Gantt>, ApiError> {
    let (state, now) = (service.engine.snapshot(), present());
    let layout = state.plan().layout();
    let range = extract::stretch([asked.from, asked.until], Duration::days(7), layout, now)?;
    let labels = extract::labels(asked.labels.as_deref(), layout)?;
    let resource = extract::resource(asked.resource, layout)?;
    if let Some(status) = asked.status.as_deref().filter(|status| !STATUSES.contains(status)) {
        return Err(Invalid::unknown("status", status, STATUSES).inside("status").into());
    }
    let find = asked.find.map(|text| text.to_lowercase());
    let gantt = service.engine.read_over(range, move |plan, state| {
        let wanted = |request: &Request| {
            let names @ [_, user, queue] = [&request.name, &request.user, request.queue_name()];
            let is_found = |text| names.iter().any(|name| name.to_lowercase().contains(text));
            asked.user.as_ref().is_none_or(|wanted| wanted == user)
                && asked.queue.as_ref().is_none_or(|wanted| wanted == queue)
                && find.as_deref().is_none_or(is_found)
                && caller.may_see(user, queue, plan.layout())
        };
        let rows = Rows {
            resource: &resource,
            status: asked.status.as_deref(),
            at_risk: &state.at_risk,
            offset: asked.offset.unwrap_or(0),
            limit: asked.limit.unwrap_or(ROWS),
            points: asked.points.unwrap_or(POINTS).min(MOST_POINTS),
        };
        Ok(Scope::new(plan, &labels, range).gantt(rows, wanted))
    });
    gantt.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Since {
    /// Only requests submitted at or after this time; a week ago, if left out.
    from: Option<String>,
}

/// Sum the rejected requests that you may see by label
#[utoipa::path(get, path = "/v1/shortfalls", params(Since),
    responses((status = 200, description = "The most requests first", body = Page<Shortfall>)))]
async fn shortfalls(
    State(service): State<Service>,
    caller: Caller,
    Query(since): Query<Since>,
) -> Result<Json<Page<Shortfall>>, ApiError> {
    let sums = service.engine.read(move |state, journal| {
        let (layout, now) = (state.plan().layout(), present());
        let from = extract::time(since.from, "from", layout, now)?;
        let mut filter = Filter {
            limit: Some(BATCH),
            refused: true,
            submitted: Some(
                Interval::new(from.unwrap_or(now - Duration::days(7)), Time::MAX).into(),
            ),
            ..Filter::default()
        };
        let (mut sums, all) = (Shortfalls::default(), LabelExpression::all());
        loop {
            let batch = journal.reservations(&filter)?;
            let Some((last, _)) = batch.last() else { break };
            filter.cursor = Some(last.id);
            for (record, _) in &batch {
                let is_visible = caller.may_see(&record.user, &record.queue, layout);
                let Some(refusal) = record.refusal.as_ref().filter(|_| is_visible) else {
                    continue;
                };
                let refusal: stored::Refusal = serde_json::from_str(refusal)?;
                let asked = stored::definition(&record.request)?;
                let Some(stage) = asked.stages.get(refusal.stage) else { continue };
                let default = || queue_named(&record.queue, layout)?.default_labels.as_ref();
                let labels = stage.labels.as_ref().or(asked.labels.as_ref()).or_else(default);
                sums.add(labels.unwrap_or(&all), &refusal.cause, stage);
            }
        }
        Ok(sums.ranked().into_iter().collect())
    });
    sums.await.map(Json)
}
