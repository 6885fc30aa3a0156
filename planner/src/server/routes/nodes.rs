//! Nodes, as admins set them and as they report themselves.

use axum::Json;
use axum::extract::State;
use axum::http::request::Parts;
use resplan_store::{Inside, Invalid, LabelSet, Name, NodeKind, Resources, Time};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::cluster::{Resolve, edit};
use crate::api::{Consequences, HeartbeatAnswer, Node, NodeOffer, NodeState, Page};
use crate::outcome::Utc;
use crate::server::engine::stored::Reporting;
use crate::server::engine::{self, present};
use crate::server::extract::{self, Body, Path, Query};
use crate::server::{ApiError, Caller, Service, view};

const LONGEST_INTERVAL_MS: u64 = 30_000;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_nodes))
        .routes(routes!(show_node, put_node, remove_node))
        .routes(routes!(heartbeat))
}

fn node(name: &Name, state: &engine::State, service: &Service, now: Time) -> Option<Node> {
    let (kind, reporting) = (state.node_kind(name)?, state.reporting.get(name));
    let (heard, labels_refused) =
        service.engine.liveness().last(name).filter(|_| reporting.is_some()).unzip();
    let is_away = || state.plan().absences(name).iter().any(|away| away.contains(now));
    Some(Node {
        name: name.to_string(),
        labels: view::texts(kind.labels.as_slice()),
        resources: kind.resources.iter().map(|(name, amount)| (name.to_string(), amount)).collect(),
        state: match reporting {
            Some(Reporting { silent: true, .. }) => NodeState::Silent,
            _ if is_away() => NodeState::Outage,
            _ => NodeState::Up,
        },
        reports: reporting.is_some(),
        last_heartbeat: heard.map(Utc),
        labels_refused: labels_refused.flatten(),
    })
}

fn unknown(name: &str, state: &engine::State) -> ApiError {
    let members = state.group(name).unwrap_or_default();
    if let Some((first, last)) = members.first().zip(members.last()) {
        let problem = format!("`{name}` is a group, not a node: name one of `{first}` to `{last}`");
        return ApiError::not_found(problem);
    }
    let known = state.plan().nodes().map(|(name, _)| name.as_str());
    ApiError::not_found(Invalid::unknown("node", name, known).problem)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Among {
    /// A label expression; every node, if left out.
    labels: Option<String>,
}

/// List the nodes
#[utoipa::path(get, path = "/v1/nodes", params(Among),
    responses((status = 200, description = "By name", body = Page<Node>)))]
async fn list_nodes(
    State(service): State<Service>,
    _: Caller,
    Query(among): Query<Among>,
) -> Result<Json<Page<Node>>, ApiError> {
    let engine = service.engine.clone();
    let nodes = engine.read(move |state, _| {
        let (layout, now) = (state.plan().layout(), present());
        let labels = extract::labels(among.labels.as_deref(), layout)?;
        let nodes = state.plan().nodes();
        let matching =
            nodes.filter(|(_, pool)| labels.matches(&layout.pools()[pool.index()].kind.labels));
        Ok(matching.filter_map(|(name, _)| node(name, state, &service, now)).collect())
    });
    nodes.await.map(Json)
}

/// Get a node
#[utoipa::path(get, path = "/v1/nodes/{name}", params(("name" = String, Path)),
    responses((status = 200, description = "The node", body = Node)))]
async fn show_node(
    State(service): State<Service>,
    _: Caller,
    Path(name): Path<Name>,
) -> Result<Json<Node>, ApiError> {
    let state = service.engine.snapshot();
    node(&name, &state, &service, present()).map(Json).ok_or_else(|| unknown(&name, &state))
}

/// The size in `offer`, or else the one that the node has.
fn size(offer: &NodeOffer, old: Option<&NodeKind>) -> Result<Resources, Invalid> {
    match (&offer.resources, old) {
        (Some(amounts), _) => {
            extract::resources(amounts.iter().map(|(name, amount)| (name.as_str(), amount)))
        }
        (None, Some(old)) => Ok(old.resources.clone()),
        (None, None) => Err(Invalid::new("is needed, since the node is new").inside("resources")),
    }
}

fn label_set(
    names: &[String],
    must_be_known: bool,
    state: &engine::State,
) -> Result<LabelSet, Invalid> {
    let (labels, known) = (LabelSet::new(names).inside("labels")?, state.plan().layout().labels());
    match labels.as_slice().iter().find(|label| must_be_known && !known.contains_key(*label)) {
        Some(label) => {
            Err(Invalid::unknown("label", label, known.keys().map(Name::as_str)).inside("labels"))
        }
        None => Ok(labels),
    }
}

/// Add a node, or set its labels or resources
#[utoipa::path(put, path = "/v1/nodes/{name}", request_body = NodeOffer, params(("name" = String, Path), Resolve),
    responses((status = 200, description = "Done", body = Consequences)))]
async fn put_node(
    State(service): State<Service>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(resolve): Query<Resolve>,
    body: Body,
) -> Result<Json<Consequences>, ApiError> {
    edit(&service, &caller, resolve, move |state, _| {
        state.require_own_nodes()?;
        let (offer, old): (NodeOffer, _) = (body.json()?, state.node_kind(&name));
        if state.group(&name).is_some_and(|members| !members.is_empty()) {
            return Err(unknown(&name, state));
        }
        let reported = state.reporting.get(&name).filter(|reporting| !reporting.silent);
        if reported
            .is_some_and(|own| offer.resources.is_some() || (own.labels && offer.labels.is_some()))
        {
            let problem =
                format!("node `{name}` reports that itself, so its next heartbeat would undo this");
            return Err(ApiError::conflict(problem));
        }
        let labels = match &offer.labels {
            Some(names) => label_set(names, state.file.labels.is_some(), state)?,
            None => old.map(|old| old.labels.clone()).unwrap_or_default(),
        };
        Ok(state.node_edits(&name, NodeKind { labels, resources: size(&offer, old)? }))
    })
    .await
}

/// Remove a node
#[utoipa::path(delete, path = "/v1/nodes/{name}", params(("name" = String, Path), Resolve),
    responses((status = 200, description = "Done", body = Consequences)))]
async fn remove_node(
    State(service): State<Service>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(resolve): Query<Resolve>,
) -> Result<Json<Consequences>, ApiError> {
    edit(&service, &caller, resolve, move |state, _| {
        state.node_kind(&name).ok_or_else(|| unknown(&name, state))?;
        Ok(state.removal_edits(&name))
    })
    .await
}

/// What a heartbeat makes of a node, and why its labels are ignored if they are.
fn judge(
    name: &str,
    offer: &NodeOffer,
    state: &engine::State,
) -> Result<(NodeKind, Option<String>), Invalid> {
    let old = state.node_kind(name);
    let kept = || old.map(|old| old.labels.clone()).unwrap_or_default();
    let reported = offer.labels.as_ref().map(|names| {
        let labels = label_set(names, state.settings.check_node_labels, state)?;
        let queues = state.plan().layout().queues().iter();
        let shared: i64 =
            queues.filter_map(|queue| queue.share(&labels)).map(|share| share.millionths()).sum();
        match shared > resplan_store::Percent::FULL.millionths() {
            true => Err(Invalid::new(format!(
                "the queues' shares of partition {labels} would total more than 100%"
            ))),
            false => Ok(labels),
        }
    });
    let (labels, refused) = match reported {
        Some(Ok(labels)) => (labels, None),
        Some(Err(invalid)) => (kept(), Some(invalid.problem)),
        None => (kept(), None),
    };
    Ok((NodeKind { labels, resources: size(offer, old)? }, refused))
}

/// Register a node, and say that it is alive; if any label is invalid, all are ignored
#[utoipa::path(post, path = "/v1/nodes/{name}/heartbeat", request_body = NodeOffer, params(("name" = String, Path)),
    responses((status = 200, description = "Heard", body = HeartbeatAnswer)))]
async fn heartbeat(
    State(service): State<Service>,
    Path(name): Path<Name>,
    parts: Parts,
    request: axum::extract::Request,
) -> Result<Json<HeartbeatAnswer>, ApiError> {
    if !Caller::of(&parts, &service)?.speaks_for(&name) {
        return Err(ApiError::forbidden(format!("this token may not speak for node `{name}`")));
    }
    service.engine.snapshot().require_own_nodes()?;
    resplan_store::check_name(&name).inside("name")?;
    let offer: NodeOffer =
        <Body as axum::extract::FromRequest<_>>::from_request(request, &service).await?.json()?;
    let (state, names_labels) = (service.engine.snapshot(), offer.labels.is_some());
    let (kind, labels_refused) = judge(&name, &offer, &state)?;
    if service.engine.liveness().hear(&name, present(), labels_refused.clone()) {
        labels_refused
            .iter()
            .for_each(|why| tracing::warn!(node = %name, why, "ignoring a node's labels"));
    }
    let usual = Reporting { labels: names_labels, silent: false };
    if state.node_kind(&name) != Some(&kind) || state.reporting.get(&name) != Some(&usual) {
        let report = service.engine.write(None, move |transaction| {
            let (kind, _) = judge(&name, &offer, &transaction.state)?;
            transaction.report_node(&name, kind, names_labels)
        });
        report.await?;
    }
    let interval_ms =
        (state.settings.node_grace.millis().unsigned_abs() / 4).min(LONGEST_INTERVAL_MS);
    Ok(Json(HeartbeatAnswer {
        labels: view::texts(kind.labels.as_slice()),
        labels_refused,
        interval_ms,
    }))
}
