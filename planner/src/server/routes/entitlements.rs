//! What the follower hands to a scheduler, for schedulers that fetch it themselves.

use axum::Json;
use axum::extract::State;
use resplan_bridge::{Amounts, Entitlements};
use resplan_store::{Duration, Interval, Layout, PartitionId, QueueId, Time};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::api;
use crate::outcome::Utc;
use crate::server::engine::present;
use crate::server::extract::{self, Query};
use crate::server::{ApiError, Caller, Service, view};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(entitlements))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Instant {
    /// The time; now, if left out.
    at: Option<String>,
}

/// Get what each reservation, and each queue's unreserved work, is entitled to
#[utoipa::path(get, path = "/v1/entitlements", params(Instant),
    responses((status = 200, description = "For all queues", body = api::Entitlements)))]
async fn entitlements(
    State(service): State<Service>,
    caller: Caller,
    Query(instant): Query<Instant>,
) -> Result<Json<api::Entitlements>, ApiError> {
    caller.require_reader()?;
    let (state, now) = (service.engine.snapshot(), present());
    let layout = state.plan().layout();
    let at = extract::time(instant.at, "at", layout, now)?.unwrap_or(now);
    let range = Interval::at(at).hull(Interval::at(at + layout.settings().lead));
    let found = service.engine.read_over(range, move |plan, state| {
        Ok(describe(&Entitlements::at(plan, at, Duration::ZERO), plan.layout(), state.head.events))
    });
    found.await.map(Json)
}

fn describe(entitlements: &Entitlements, layout: &Layout, last_event: u64) -> api::Entitlements {
    let labels = |id: PartitionId| view::texts(layout.partitions()[id.index()].labels.as_slice());
    let queue = |id: QueueId| layout.queues()[id.index()].name.to_string();
    let held = |partition, amounts: &Amounts| api::Held {
        partition: labels(partition),
        resources: named(amounts, layout),
    };
    let grant = |grant: &resplan_bridge::Grant| api::Grant {
        stage: grant.stage,
        partition: labels(grant.partition),
        node: named(
            &Amounts::of(&layout.pools()[grant.pool.index()].kind.resources, layout),
            layout,
        ),
        start: Utc(grant.span.start),
        end: Utc(grant.span.end),
        containers: grant.containers,
        resources: named(&grant.size, layout),
    };
    let reservations = entitlements.reservations.iter().map(|(id, it)| api::Entitlement {
        id: id.0,
        queue: queue(it.queue),
        user: it.user.to_string(),
        holds: it.amounts(entitlements.at).iter().map(|(id, amounts)| held(*id, amounts)).collect(),
        grants: it.grants.iter().map(grant).collect(),
    });
    let unreserved = entitlements.unreserved.iter();
    let unreserved = unreserved
        .map(|it| api::Unreserved { queue: queue(it.queue), held: held(it.partition, &it.left) });
    api::Entitlements {
        at: Utc(entitlements.at),
        until: (entitlements.until < Time::MAX).then_some(Utc(entitlements.until)),
        last_event,
        reservations: reservations.collect(),
        unreserved: unreserved.collect(),
    }
}

pub(super) fn named(amounts: &Amounts, layout: &Layout) -> api::Amounts {
    amounts.named(layout).map(|(name, amount)| (name.to_string(), amount)).collect()
}
