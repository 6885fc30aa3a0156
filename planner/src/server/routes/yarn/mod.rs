//! YARN's reservation REST API, as a translation onto the same engine.

mod call;
mod ids;
mod list;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use resplan_bridge::yarn::definition;
use resplan_bridge::yarn::wire::Wire;
use resplan_store::{Definition, Invalid, Name};
use serde_json::{Value, json};

use self::call::{Answer, Call, Fault};
pub use self::ids::{Ids, forget_old_ids};
use self::ids::{Link, YarnId};
use super::Routes;
use crate::server::engine::{self, Verdict, stored};
use crate::server::{ApiError, Caller, Service, digest, view};

pub fn routes() -> Routes {
    let path = |call| format!("/ws/v1/cluster/reservation/{call}");
    Routes::new()
        // Clients ask for this page to tell the active ResourceManager.
        .route("/cluster", get(async || "resplan serves YARN's reservation API\n"))
        .route(&path("new-reservation"), post(|service, request| serve(service, request, new_id)))
        .route(&path("submit"), post(|service, request| serve(service, request, submit)))
        .route(&path("update"), post(|service, request| serve(service, request, update)))
        .route(&path("delete"), post(|service, request| serve(service, request, delete)))
        .route(&path("list"), get(|service, request| serve(service, request, list::list)))
}

async fn serve<F: Future<Output = Result<Answer, Fault>>>(
    State(service): State<Service>,
    request: Request,
    handle: impl FnOnce(Service, Call) -> F,
) -> Response {
    let format = call::Format::accepted(request.headers());
    let answer = async { handle(service.clone(), Call::read(request, &service).await?).await };
    format.write(answer.await.unwrap_or_else(Answer::from))
}

async fn new_id(service: Service, call: Call) -> Result<Answer, Fault> {
    call.caller.require_writer()?;
    let body = json!({"reservation-id": service.yarn_ids.issue().to_string()});
    // Hadoop 3.5 puts this under a root key and 3.4 does not, and the call shows neither's clients.
    let json = json!({"reservation-id": body["reservation-id"], "new-reservation": body});
    Ok(Answer::Body { status: StatusCode::OK, root: "new-reservation", xml: body, json })
}

/// The plan's queue that YARN's clients would call `name`.
fn find_queue(name: &str, state: &engine::State) -> Result<Name, Invalid> {
    let queues = state.plan().layout().queues();
    let plan_queues = || state.yarn.iter().flat_map(|yarn| &yarn.plan_queues);
    let named = |name: &str| queues.iter().map(|queue| &queue.name).find(|own| *own == name);
    let by_path = plan_queues().find(|(_, path)| name == path.as_str() || name == path.name());
    let below_root = name.strip_prefix("root.");
    (named(name).or(by_path.map(|(queue, _)| queue)))
        .or_else(|| below_root.and_then(|path| named(path).or(named(path.rsplit('.').next()?))))
        .cloned()
        .ok_or_else(|| Invalid::unknown("queue", name, queues.iter().map(|it| it.name.as_str())))
}

fn fingerprint(definition: &Definition) -> Result<String, ApiError> {
    Ok(digest(stored::request_text(definition)?.as_bytes()))
}

/// The id of a reservation that was accepted. A refusal undoes the transaction, as YARN keeps none.
fn accepted(verdict: Verdict, state: &engine::State, caller: &Caller) -> Result<u64, ApiError> {
    if !verdict.is_rejected() {
        return Ok(verdict.stored.0.id);
    }
    Err(ApiError::conflict(
        view::reservation(verdict.stored, state, caller)?.reason.unwrap_or_default(),
    ))
}

async fn submit(service: Service, Call { caller, body, .. }: Call) -> Result<Answer, Fault> {
    let context = Wire(&body).inside("reservation-submission-context");
    let wanted = definition::read(context.at("reservation-definition"))?;
    let id = YarnId::read(context.at("reservation-id"))?;
    let queue = find_queue(context.at("queue").text().trim(), &service.engine.snapshot())?;
    let user = Name::new(caller.user());
    let definition = Definition { user: user.clone(), queue: Some(queue), ..wanted };
    let digest = fingerprint(&definition)?;
    let submitted = service.engine.write(Some(&user), move |transaction| {
        caller.require_writer()?;
        match id.link(transaction)? {
            Some(link) if link.digest == digest => Ok(()),
            None if id.is_free_to_choose() => {
                let verdict = transaction.submit(&caller, definition, None)?;
                let reservation = accepted(verdict, &transaction.state, &caller)?;
                id.keep(&Link { reservation, digest }, transaction)
            }
            _ => Err(ApiError::conflict(format!(
                "{id} stands for another definition: update it, or ask for a new id"
            ))),
        }
    });
    submitted.await?;
    Ok(Answer::Accepted)
}

async fn update(service: Service, Call { caller, body, .. }: Call) -> Result<Answer, Fault> {
    const ROOT: &str = "reservation-update-context";
    let context = Wire(&body).inside(ROOT);
    let wanted = definition::read(context.at("reservation-definition"))?;
    let (id, user) = (YarnId::read(context.at("reservation-id"))?, Name::new(caller.user()));
    let updated = service.engine.write(Some(&user), move |transaction| {
        let reservation = id.find(transaction)?;
        let old = transaction.changeable(&caller, reservation)?;
        let (user, queue, movable) = (old.user.clone(), old.queue.clone(), old.movable);
        let definition = Definition { user, queue, ..wanted };
        let digest = fingerprint(&definition)?;
        let verdict =
            transaction.update(&caller, reservation, Definition { movable, ..definition })?;
        let reservation = accepted(verdict, &transaction.state, &caller)?;
        id.keep(&Link { reservation, digest }, transaction)
    });
    updated.await?;
    Ok(done("reservation-update-response", body.get(ROOT).is_some()))
}

async fn delete(service: Service, Call { caller, body, .. }: Call) -> Result<Answer, Fault> {
    const ROOT: &str = "reservation-delete-context";
    let id = YarnId::read(Wire(&body).inside(ROOT).at("reservation-id"))?;
    let user = Name::new(caller.user());
    let deleted = service.engine.write(Some(&user), move |transaction| {
        let reservation = id.find(transaction)?;
        transaction.cancel(&caller, reservation).map(drop)
    });
    deleted.await?;
    Ok(done("reservation-delete-response", body.get(ROOT).is_some()))
}

/// An answer with no fields, in the dialect of the call.
fn done(root: &'static str, has_root_key: bool) -> Answer {
    let json: Value = if has_root_key { json!({root: {}}) } else { json!({}) };
    Answer::Body { status: StatusCode::OK, root, xml: json!({}), json }
}
