//! The embedded scheduler: applications, their asks and their allocations.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use resplan_bridge::Leaf;
use resplan_bridge::embedded::{
    AllocationId, Application, ApplicationId, Ask, AskId, Claim, Embedded, Place, Submission,
};
use resplan_store::{InMemoryPlan, Inside, Invalid, Layout, Name, ReservationId, Time};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::entitlements::named;
use crate::api::{self, ApplicationHeadroom, NewApplication, NewAsk, Page};
use crate::input::split_amounts;
use crate::outcome::Utc;
use crate::server::auth::queue_named;
use crate::server::engine::only_queue;
use crate::server::extract::{self, Body, Path, Query};
use crate::server::{ApiError, Caller, Service, view};

/// For each user. No limit is shared, so none can use up another's.
const MOST_APPLICATIONS: usize = 1_000;
const MOST_WAITING_ASKS: usize = 10_000;
const PAGE: usize = 100;

type Answer = Result<Json<api::Application>, ApiError>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_applications, submit_application))
        .routes(routes!(get_application, finish_application))
        .routes(routes!(ask))
        .routes(routes!(withdraw_ask))
        .routes(routes!(release))
        .routes(routes!(application_headroom))
}

/// Submit an application to the embedded scheduler
#[utoipa::path(post, path = "/v1/applications", request_body = NewApplication,
    responses((status = 201, description = "The application", body = api::Application)))]
async fn submit_application(
    State(service): State<Service>,
    caller: Caller,
    body: Body,
) -> Result<(StatusCode, Json<api::Application>), ApiError> {
    let new: NewApplication = body.json()?;
    let application = with_scheduler(&service, move |scheduler, plan, now| {
        let submission = submission(new, &caller, plan, now)?;
        if scheduler.applications_of(caller.user()).count() >= MOST_APPLICATIONS {
            let problem =
                format!("you have {MOST_APPLICATIONS} applications, which is the limit: end some");
            return Err(ApiError::conflict(problem));
        }
        let id = scheduler.submit(submission)?;
        Ok(describe(id, visible(scheduler, &caller, id)?, scheduler))
    });
    let application = application.await?;
    // It may have opened a leaf that the follower has yet to see.
    service.scheduling.wake();
    Ok((StatusCode::CREATED, application))
}

fn submission(
    new: NewApplication,
    caller: &Caller,
    plan: &InMemoryPlan,
    now: Time,
) -> Result<Submission, ApiError> {
    let (layout, mut queue) = (plan.layout(), new.queue.map(Name::from));
    let mut reservation = None;
    if let Some(id) = new.reservation.map(ReservationId) {
        let request =
            plan.request(id).filter(|it| caller.may_see(&it.user, it.queue_name(), layout));
        let unknown = || format!("there is no reservation {id} that you may see, or it is over");
        let request = request.ok_or_else(|| ApiError::not_found(unknown()))?;
        require_owner(caller, &request.user, request.queue_name(), layout)?;
        let leaf = Leaf { reservation: Some(id), queue: request.queue_name().into() };
        if !leaf.has_future(plan, now) {
            return Err(ApiError::conflict(format!("reservation {id} is over")));
        }
        queue.get_or_insert(leaf.queue);
        reservation = Some((id, Arc::clone(request)));
    }
    caller.require_writer()?;
    let needed = || Invalid::new("is needed, since there is not just one for you").inside("queue");
    let queue = queue.or_else(|| only_queue(caller, layout)).ok_or_else(needed)?;
    if queue_named(&queue, layout).is_some_and(|queue| !caller.may_submit(queue)) {
        return Err(ApiError::forbidden(format!("you may not submit to queue `{queue}`")));
    }
    let labels = new.labels.as_deref().map(str::parse).transpose().inside("labels")?;
    Ok(Submission { user: caller.user().into(), queue, reservation, labels })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// The `next` of the page before.
    cursor: Option<u64>,
}

/// List the applications that you may see
#[utoipa::path(get, path = "/v1/applications", params(Paging),
    responses((status = 200, description = "Oldest first", body = Page<api::Application>)))]
async fn list_applications(
    State(service): State<Service>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<api::Application>>, ApiError> {
    with_scheduler(&service, move |scheduler, _, _| {
        let all = scheduler.applications(ApplicationId(paging.cursor.unwrap_or(0)));
        let mut seen = all.filter(|(_, it)| may_see(&caller, it, scheduler));
        let items = seen.by_ref().take(PAGE).map(|(id, it)| describe(id, it, scheduler)).collect();
        Ok(Page { items, next: seen.next().map(|(id, _)| id.0.to_string()) })
    })
    .await
}

/// Get an application, with its allocations and the asks that wait
#[utoipa::path(get, path = "/v1/applications/{id}", params(("id" = u64, Path)),
    responses((status = 200, description = "The application", body = api::Application)))]
async fn get_application(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
) -> Answer {
    let id = ApplicationId(id);
    with_scheduler(&service, move |scheduler, _, _| {
        Ok(describe(id, visible(scheduler, &caller, id)?, scheduler))
    })
    .await
}

/// End an application, and free all that it has
#[utoipa::path(delete, path = "/v1/applications/{id}", params(("id" = u64, Path)),
    responses((status = 200, description = "The application as it last was", body = api::Application)))]
async fn finish_application(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
) -> Answer {
    let id = ApplicationId(id);
    with_scheduler(&service, move |scheduler, _, now| {
        let last = describe(id, owned(scheduler, &caller, id)?, scheduler);
        scheduler.finish(id);
        scheduler.schedule(now);
        Ok(last)
    })
    .await
}

/// Ask for containers; those that cannot start at once wait
#[utoipa::path(post, path = "/v1/applications/{id}/asks", params(("id" = u64, Path)), request_body = NewAsk,
    responses((status = 200, description = "The application afterwards", body = api::Application)))]
async fn ask(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
    body: Body,
) -> Answer {
    let NewAsk { containers, gang, resources, labels, node, stage } = body.json()?;
    let resources = extract::resources(resources.iter().map(|(name, it)| (name.as_str(), it)))?;
    let (gang, place) = (gang.unwrap_or(containers), place(labels, node)?);
    change(&service, caller, id, move |scheduler, id| {
        let owner = scheduler.application(id).map_or("", |it| &it.submission.user);
        let waiting = scheduler.applications_of(owner).flat_map(|it| scheduler.waiting(it));
        if waiting.count() >= MOST_WAITING_ASKS {
            let problem =
                format!("{owner} has {MOST_WAITING_ASKS} asks waiting, which is the limit");
            return Err(ApiError::conflict(problem));
        }
        scheduler.ask(id, &Ask { containers, gang, resources, place, stage })?;
        Ok(())
    })
    .await
}

/// Give up what an ask still lacks
#[utoipa::path(delete, path = "/v1/applications/{id}/asks/{ask}", params(("id" = u64, Path), ("ask" = u64, Path)),
    responses((status = 200, description = "The application afterwards", body = api::Application)))]
async fn withdraw_ask(
    State(service): State<Service>,
    caller: Caller,
    Path((id, ask)): Path<(u64, u64)>,
) -> Answer {
    change(&service, caller, id, move |scheduler, id| {
        let is_own = |it| scheduler.waiting(it).any(|(waiting, _)| waiting == AskId(ask));
        if !scheduler.application(id).is_some_and(is_own) {
            return Err(ApiError::not_found(format!("it has no ask {ask} that waits")));
        }
        scheduler.withdraw(AskId(ask));
        Ok(())
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Releasing {
    /// How many of its containers; all, if left out.
    containers: Option<u32>,
}

/// Give containers back
#[utoipa::path(delete, path = "/v1/applications/{id}/allocations/{allocation}",
    params(("id" = u64, Path), ("allocation" = u64, Path), Releasing),
    responses((status = 200, description = "The application afterwards", body = api::Application)))]
async fn release(
    State(service): State<Service>,
    caller: Caller,
    Path((id, allocation)): Path<(u64, u64)>,
    Query(releasing): Query<Releasing>,
) -> Answer {
    change(&service, caller, id, move |scheduler, id| {
        if scheduler.allocation(AllocationId(allocation)).is_none_or(|it| it.application != id) {
            return Err(ApiError::not_found(format!("it has no allocation {allocation}")));
        }
        scheduler.release(AllocationId(allocation), releasing.containers.unwrap_or(u32::MAX));
        Ok(())
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Prospect {
    /// The size of a container, such as `memory=8G,gpu=1`.
    resources: String,
    /// A label expression; else the application's, its reservation's or its queue's.
    labels: Option<String>,
    /// The one node to run on, instead of `labels`.
    node: Option<String>,
    /// The index of the reservation's stage whose room to use.
    stage: Option<usize>,
}

/// Learn how many containers of a size an application could be given at once
#[utoipa::path(get, path = "/v1/applications/{id}/headroom", params(("id" = u64, Path), Prospect),
    responses((status = 200, description = "An ask for this many would start", body = ApplicationHeadroom)))]
async fn application_headroom(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
    Query(Prospect { resources, labels, node, stage }): Query<Prospect>,
) -> Result<Json<ApplicationHeadroom>, ApiError> {
    let resources = extract::resources(split_amounts(&resources)?)?;
    let ask = Ask { containers: 1, gang: 1, resources, place: place(labels, node)?, stage };
    with_scheduler(&service, move |scheduler, _, now| {
        visible(scheduler, &caller, ApplicationId(id))?;
        scheduler.schedule(now);
        Ok(ApplicationHeadroom { containers: scheduler.headroom(ApplicationId(id), &ask)? })
    })
    .await
}

fn place(labels: Option<String>, node: Option<String>) -> Result<Option<Place>, Invalid> {
    match (labels, node) {
        (Some(_), Some(_)) => {
            Err(Invalid::new("a request for a named node may not carry labels").inside("labels"))
        }
        (Some(labels), None) => labels.parse().map(|it| Some(Place::Labels(it))).inside("labels"),
        (None, node) => Ok(node.map(|name| Place::Node(name.into()))),
    }
}

async fn with_scheduler<T: Send + 'static>(
    service: &Service,
    work: impl FnOnce(&mut Embedded, &InMemoryPlan, Time) -> Result<T, ApiError> + Send + 'static,
) -> Result<Json<T>, ApiError> {
    let elsewhere = || ApiError::conflict("this server drives another scheduler: submit there");
    let scheduler = service.scheduling.embedded.clone().ok_or_else(elsewhere)?;
    let task = tokio::task::spawn_blocking(move || scheduler.with(work));
    task.await.map_err(ApiError::internal)?.map(Json)
}

/// Makes a change to an application of the caller's, and starts all that then can.
async fn change(
    service: &Service,
    caller: Caller,
    id: u64,
    edit: impl FnOnce(&mut Embedded, ApplicationId) -> Result<(), ApiError> + Send + 'static,
) -> Answer {
    let id = ApplicationId(id);
    with_scheduler(service, move |scheduler, _, now| {
        owned(scheduler, &caller, id)?;
        edit(scheduler, id)?;
        scheduler.schedule(now);
        Ok(describe(id, visible(scheduler, &caller, id)?, scheduler))
    })
    .await
}

fn may_see(caller: &Caller, application: &Application, scheduler: &Embedded) -> bool {
    let Submission { user, queue, .. } = &application.submission;
    caller.may_see(user, queue, scheduler.layout())
}

fn visible<'a>(
    scheduler: &'a Embedded,
    caller: &Caller,
    id: ApplicationId,
) -> Result<&'a Application, ApiError> {
    let unknown = || format!("there is no application {} that you may see", id.0);
    let application = scheduler.application(id).filter(|it| may_see(caller, it, scheduler));
    application.ok_or_else(|| ApiError::not_found(unknown()))
}

fn owned<'a>(
    scheduler: &'a Embedded,
    caller: &Caller,
    id: ApplicationId,
) -> Result<&'a Application, ApiError> {
    let application = visible(scheduler, caller, id)?;
    let Submission { user, queue, .. } = &application.submission;
    require_owner(caller, user, queue, scheduler.layout()).map(|()| application)
}

fn require_owner(
    caller: &Caller,
    owner: &str,
    queue: &str,
    layout: &Layout,
) -> Result<(), ApiError> {
    caller.require_writer()?;
    caller
        .may_change(owner, queue, layout)
        .then_some(())
        .ok_or_else(|| ApiError::forbidden("only its owner or an admin of its queue may do this"))
}

fn describe(
    id: ApplicationId,
    application: &Application,
    scheduler: &Embedded,
) -> api::Application {
    let layout = scheduler.layout();
    let allocations = scheduler.allocations_of(application).filter_map(|(id, allocation)| {
        let (node, pool) = scheduler.node_of(allocation)?;
        let recall = scheduler.recall(id);
        Some(api::Allocation {
            id: id.0,
            ask: allocation.ask.0,
            node: node.to_string(),
            partition: view::texts(layout.pools()[pool.index()].kind.labels.as_slice()),
            containers: allocation.containers,
            resources: named(&allocation.size, layout),
            started: Utc(allocation.started),
            claim: match allocation.claim {
                Claim::Promised(_) => api::Claim::Promised,
                Claim::Late(..) => api::Claim::Late,
                Claim::Unreserved => api::Claim::Unreserved,
                Claim::Guest => api::Claim::Guest,
            },
            recall: recall.map(|it| api::Recall { containers: it.containers, by: Utc(it.by) }),
        })
    });
    let waiting = scheduler.waiting(application);
    api::Application {
        id: id.0,
        user: application.submission.user.to_string(),
        queue: application.submission.queue.to_string(),
        reservation: application.leaf.reservation.map(|id| id.0),
        killed: application.is_killed,
        preempted: application.preempted,
        lost: application.lost,
        waiting: waiting.map(|(ask, containers)| api::Waiting { ask: ask.0, containers }).collect(),
        allocations: allocations.collect(),
    }
}
