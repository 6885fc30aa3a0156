//! What is active, booked and free, under any label expression.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use resplan_agents::{Agent, Ask};
use resplan_store::{
    Booking, BookingId, Definition, Duration, InMemoryPlan, Interval, Invalid, LabelExpression,
    Name, PathSegment, Request, Stage, Time, limits,
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::analysis::Scope;
use crate::api::{Active, Amounts, Headroom, Holding, Page, StackBy, Timeline};
use crate::input::split_amounts;
use crate::server::engine::{only_queue, present};
use crate::server::extract::{self, Query};
use crate::server::{ApiError, Caller, Service, view};

pub(super) const POINTS: usize = 1000;
pub(super) const MOST_POINTS: usize = 100_000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(active)).routes(routes!(timeline)).routes(routes!(headroom))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Instant {
    /// The time; now, if left out.
    at: Option<String>,
    /// A label expression; every node, if left out.
    labels: Option<String>,
}

/// List what holds something at an instant, of the reservations that you may see
#[utoipa::path(get, path = "/v1/active", params(Instant),
    responses((status = 200, description = "By id", body = Page<Active>)))]
async fn active(
    State(service): State<Service>,
    caller: Caller,
    Query(instant): Query<Instant>,
) -> Result<Json<Page<Active>>, ApiError> {
    let (state, now) = (service.engine.snapshot(), present());
    let at = extract::time(instant.at, "at", state.plan().layout(), now)?.unwrap_or(now);
    let labels = extract::labels(instant.labels.as_deref(), state.plan().layout())?;
    let found = service.engine.read_over(Interval::at(at), move |plan, state| {
        let visible = plan.active_at(&labels, at).into_iter().filter(|booking| {
            caller.may_see(&booking.request.user, booking.request.queue_name(), plan.layout())
        });
        let active = |booking: &Arc<Booking>| Active {
            reservation: view::placed(booking),
            at_risk: state.at_risk.contains(&booking.id),
            holds: holdings(booking, plan, &labels, at),
        };
        Ok(visible.map(active).collect())
    });
    found.await.map(Json)
}

fn holdings(
    booking: &Booking,
    plan: &InMemoryPlan,
    labels: &LabelExpression,
    at: Time,
) -> Vec<Holding> {
    let mut held = BTreeMap::<_, (u64, Amounts)>::new();
    for block in booking.blocks().iter().filter(|block| block.span.contains(at)) {
        let partition = &plan.layout().pools()[block.pool.index()].kind.labels;
        if labels.matches(partition) {
            let (containers, amounts) = held.entry(partition).or_default();
            *containers += u64::from(block.containers);
            for (name, amount) in booking.request.stages[block.stage].resources.iter() {
                *amounts.entry(name.to_string()).or_default() +=
                    amount * i64::from(block.containers);
            }
        }
    }
    let holdings = held.into_iter().map(|(partition, (containers, resources))| Holding {
        partition: view::texts(partition.as_slice()),
        containers,
        resources,
    });
    holdings.collect()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Stretch {
    /// A label expression; every node, if left out.
    labels: Option<String>,
    /// The start; now, if left out.
    from: Option<String>,
    /// The end; a week after the start, if left out.
    until: Option<String>,
    /// The most items to answer with: 1,000 if left out, and at most 100,000.
    points: Option<usize>,
    /// `user` or `queue`, to learn who holds `resource`.
    #[param(inline)]
    by: Option<StackBy>,
    /// The resource for `by`; `memory`, if left out.
    resource: Option<String>,
}

/// Get capacity, booked and free over time; items that are merged keep their peaks
#[utoipa::path(get, path = "/v1/timeline", params(Stretch),
    responses((status = 200, description = "The totals of all queues", body = Timeline)))]
async fn timeline(
    State(service): State<Service>,
    caller: Caller,
    Query(stretch): Query<Stretch>,
) -> Result<Json<Timeline>, ApiError> {
    let (state, now) = (service.engine.snapshot(), present());
    let layout = state.plan().layout();
    let now = layout.settings().step.floor(now);
    let range = extract::stretch([stretch.from, stretch.until], Duration::days(7), layout, now)?;
    let labels = extract::labels(stretch.labels.as_deref(), layout)?;
    let points = stretch.points.unwrap_or(POINTS).clamp(1, MOST_POINTS);
    let resource = extract::resource(stretch.resource, layout)?;
    let timeline = service.engine.read_over(range, move |plan, _| {
        let scope = Scope::new(plan, &labels, range);
        let is_visible = |it: &Request| caller.may_see(&it.user, it.queue_name(), plan.layout());
        let stacked = stretch.by.and_then(|by| scope.stacked(points, &resource, by, is_visible));
        let (items, stack) = stacked.unzip();
        let items = items.unwrap_or_else(|| scope.rooms(points));
        Ok(Timeline { labels: labels.to_string(), items, stack })
    });
    timeline.await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Prospect {
    /// A label expression; every node, if left out.
    labels: Option<String>,
    /// The start; now, if left out.
    from: Option<String>,
    /// The end; an hour after the start, if left out.
    until: Option<String>,
    /// The size of a container, such as `memory=8G,gpu=1`, to learn how many could be booked.
    resources: Option<String>,
    /// The queue that they would be booked in.
    queue: Option<String>,
}

/// Get the room that lasts through a stretch of time
#[utoipa::path(get, path = "/v1/headroom", params(Prospect),
    responses((status = 200, description = "The room at its tightest", body = Headroom)))]
async fn headroom(
    State(service): State<Service>,
    caller: Caller,
    Query(prospect): Query<Prospect>,
) -> Result<Json<Headroom>, ApiError> {
    let state = service.engine.snapshot();
    let (layout, step) = (state.plan().layout(), state.plan().layout().settings().step);
    let now = step.ceil(present());
    let range = extract::stretch([prospect.from, prospect.until], Duration::hours(1), layout, now)?;
    let range = step.around(range);
    let labels = extract::labels(prospect.labels.as_deref(), layout)?;
    let size = prospect.resources.as_deref().map(|text| extract::resources(split_amounts(text)?));
    let definition = size.transpose()?.map(|size| Definition {
        user: caller.user().into(),
        queue: prospect.queue.map(Name::from).or_else(|| only_queue(&caller, layout)),
        labels: Some(labels.clone()),
        arrival: Some(range.start),
        ..Definition::new("headroom", range.end, vec![Stage::gang(1, size, range.length())])
    });
    let headroom = service.engine.read_over(range, move |plan, state| {
        let id = BookingId::once(state.system.next_id());
        let containers = definition.map(|definition| most_containers(plan, id, definition, now));
        let room = Scope::new(plan, &labels, range).rooms(1).pop();
        let room = room.ok_or_else(|| ApiError::internal("no room"))?;
        Ok(Headroom { labels: labels.to_string(), room, containers: containers.transpose()? })
    });
    headroom.await.map(Json)
}

/// Blames the parameter that a field of the trial request came from.
fn of_parameter(mut invalid: Invalid) -> Invalid {
    if matches!(&invalid.path[..], [_, PathSegment::Index(_), ..]) {
        invalid.path.drain(..2);
    }
    match invalid.field().as_str() {
        "arrival" => Invalid::new(invalid.problem).inside("from"),
        "deadline" | "duration" => Invalid::new(invalid.problem).inside("until"),
        "" | "containers" | "stages" => Invalid::new(invalid.problem).inside("resources"),
        _ => invalid,
    }
}

/// Asks the agent itself, so that what is said to be free can really be booked.
fn most_containers(
    plan: &InMemoryPlan,
    id: BookingId,
    mut definition: Definition,
    now: Time,
) -> Result<u32, ApiError> {
    let mut plan = plan.clone();
    let first = plan.prepare(definition.clone()).map_err(of_parameter)?;
    let window = first.window(now, plan.layout().settings().step);
    let (mut fits, mut too_many) = (0, limits::CONTAINERS + 1);
    while too_many - fits > 1 {
        let count = fits.midpoint(too_many);
        definition
            .stages
            .iter_mut()
            .for_each(|stage| (stage.containers, stage.gang) = (count, count));
        let request =
            Arc::new(Request::new(definition.clone(), plan.layout()).map_err(of_parameter)?);
        match Agent::Greedy.propose(&plan, &Ask { id, request, window }, now) {
            Some(_) => fits = count,
            None => too_many = count,
        }
    }
    Ok(fits)
}
