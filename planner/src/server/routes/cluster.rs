//! Labels, outages, and the cluster as a file.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use resplan_store::{Cluster, Invalid, InventoryEdit, Name, NodeGroup, NodeKind, OutageId, Time};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::analysis::carriers;
use crate::api::{Consequences, Label, LabelMeaning, NewOutage, Outage, Page};
use crate::input::cluster_to_toml;
use crate::outcome::Utc;
use crate::server::engine;
use crate::server::extract::{self, Body, Path, Query};
use crate::server::{ApiError, Caller, Service, view};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_labels))
        .routes(routes!(put_label, remove_label))
        .routes(routes!(list_outages, add_outage))
        .routes(routes!(remove_outage))
        .routes(routes!(cluster_file))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    /// Go ahead even if that evicts. Without it such a change gets 409, with `would_evict`.
    #[serde(default)]
    force: bool,
    /// Say what would happen, and change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Makes an admin's change to the cluster.
pub async fn edit(
    service: &Service,
    caller: &Caller,
    Resolve { force, dry_run }: Resolve,
    edits: impl FnOnce(&mut engine::State, Time) -> Result<Vec<InventoryEdit>, ApiError>
    + Send
    + 'static,
) -> Result<Json<Consequences>, ApiError> {
    caller.require_admin()?;
    let done = service.engine.write_or_try(caller.user(), dry_run, move |transaction| {
        let outages = transaction.state.head.outages;
        let edits = edits(&mut transaction.state, transaction.now)?;
        let id = Some(transaction.state.head.outages).filter(|&id| id > outages && !dry_run);
        Ok((Consequences { id, ..transaction.edit_cluster(&edits, force)? }, edits))
    });
    let (consequences, edits) = done.await?;
    if !dry_run {
        let (moved, evicted) = (consequences.moved.len(), consequences.evicted.len());
        let edit = edits.last().map(in_words);
        tracing::info!(by = caller.user(), edit, moved, evicted, "changed the cluster");
    }
    Ok(Json(consequences))
}

fn in_words(edit: &InventoryEdit) -> String {
    match edit {
        InventoryEdit::PutNode(name, NodeKind { labels, resources }) => {
            format!("set node {name} to {labels} with {resources}")
        }
        InventoryEdit::RemoveNode(name) => format!("removed node {name}"),
        InventoryEdit::PutOutage(id, outage) => {
            let (nodes, during) = (outage.nodes.len(), outage.during.in_words(None));
            format!("announced outage {}: {nodes} of the nodes are away {during}", id.0)
        }
        InventoryEdit::RemoveOutage(id) => format!("called off outage {}", id.0),
        InventoryEdit::PutLabel(name, _) => format!("set label {name}"),
        InventoryEdit::RemoveLabel(name) => format!("removed label {name}"),
        InventoryEdit::KnowPool(kind) => format!("made partition {} known", kind.labels),
    }
}

/// List the labels
#[utoipa::path(get, path = "/v1/labels", responses((status = 200, description = "By name", body = Page<Label>)))]
async fn list_labels(State(service): State<Service>, _: Caller) -> Json<Page<Label>> {
    let state = service.engine.snapshot();
    let layout = state.plan().layout();
    let carriers = carriers(layout);
    let labels = layout.labels().iter().map(|(name, label)| Label {
        name: name.to_string(),
        exclusive: label.exclusive,
        nodes: carriers.get(name).copied().unwrap_or(0),
    });
    Json(labels.collect())
}

/// Add a label, or change what it means
#[utoipa::path(put, path = "/v1/labels/{name}", request_body = LabelMeaning, params(("name" = String, Path), Resolve),
    responses((status = 200, description = "Done", body = Consequences)))]
async fn put_label(
    State(service): State<Service>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(resolve): Query<Resolve>,
    body: Body,
) -> Result<Json<Consequences>, ApiError> {
    edit(&service, &caller, resolve, move |_, _| {
        let exclusive = body.json::<LabelMeaning>()?.exclusive.unwrap_or(true);
        Ok(vec![InventoryEdit::PutLabel(name, resplan_store::Label { exclusive })])
    })
    .await
}

/// Remove a label that no node, queue or reservation names
#[utoipa::path(delete, path = "/v1/labels/{name}", params(("name" = String, Path), Resolve),
    responses((status = 200, description = "Done", body = Consequences)))]
async fn remove_label(
    State(service): State<Service>,
    caller: Caller,
    Path(name): Path<Name>,
    Query(resolve): Query<Resolve>,
) -> Result<Json<Consequences>, ApiError> {
    let removal = edit(&service, &caller, resolve, move |state, _| {
        let known = state.plan().layout().labels();
        match known.contains_key(&name) {
            true => Ok(vec![InventoryEdit::RemoveLabel(name)]),
            false => Err(ApiError::not_found(
                Invalid::unknown("label", &name, known.keys().map(Name::as_str)).problem,
            )),
        }
    });
    // The call is well formed, so what the plan objects to is that the label is in use.
    removal.await.map_err(|error| match error.status {
        StatusCode::BAD_REQUEST => ApiError { status: StatusCode::CONFLICT, ..error },
        _ => error,
    })
}

/// List the outages
#[utoipa::path(get, path = "/v1/outages", responses((status = 200, description = "By id", body = Page<Outage>)))]
async fn list_outages(State(service): State<Service>, _: Caller) -> Json<Page<Outage>> {
    let state = service.engine.snapshot();
    let bound = |time: Time| time.is_real().then_some(Utc(time));
    let outages = state.outages().map(|(id, outage)| Outage {
        id: id.0,
        nodes: view::texts(&outage.nodes),
        from: bound(outage.during.start),
        until: bound(outage.during.end),
    });
    Json(outages.collect())
}

/// Announce an outage
#[utoipa::path(post, path = "/v1/outages", request_body = NewOutage, params(Resolve),
    responses((status = 201, description = "Announced", body = Consequences), (status = 200, description = "A dry run", body = Consequences)))]
async fn add_outage(
    State(service): State<Service>,
    caller: Caller,
    Query(resolve): Query<Resolve>,
    body: Body,
) -> Result<(StatusCode, Json<Consequences>), ApiError> {
    let status = if resolve.dry_run { StatusCode::OK } else { StatusCode::CREATED };
    let added = edit(&service, &caller, resolve, move |state, now| {
        let (new, layout): (NewOutage, _) = (body.json()?, state.plan().layout());
        let from = extract::time(new.from, "from", layout, now)?.unwrap_or(now);
        let until = extract::time(new.until, "until", layout, now)?.unwrap_or(Time::MAX);
        let mut nodes = Vec::new();
        for name in new.nodes.iter().collect::<std::collections::BTreeSet<_>>() {
            nodes.extend(state.group(name).unwrap_or_else(|| vec![name.into()]));
        }
        let outage = resplan_store::Outage {
            nodes,
            during: extract::range(from, until)?,
            announced: Some(now),
        };
        state.head.outages += 1;
        Ok(vec![InventoryEdit::PutOutage(OutageId(state.head.outages), outage)])
    });
    Ok((status, added.await?))
}

/// Call off an outage
#[utoipa::path(delete, path = "/v1/outages/{id}", params(("id" = u64, Path), Resolve),
    responses((status = 200, description = "Done", body = Consequences)))]
async fn remove_outage(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
    Query(resolve): Query<Resolve>,
) -> Result<Json<Consequences>, ApiError> {
    edit(&service, &caller, resolve, move |state, _| {
        let known = state.outages().find(|(known, _)| known.0 == id);
        let (id, _) =
            known.ok_or_else(|| ApiError::not_found(format!("there is no outage {id}")))?;
        Ok(vec![InventoryEdit::RemoveOutage(id)])
    })
    .await
}

/// Get the cluster as it stands, as a cluster file
#[utoipa::path(get, path = "/v1/cluster",
    responses((status = 200, description = "TOML", body = String, content_type = "text/plain")))]
async fn cluster_file(State(service): State<Service>, caller: Caller) -> Result<String, ApiError> {
    caller.require_reader()?;
    let text = service.engine.read(|state, _| {
        let layout = state.plan().layout();
        Ok(cluster_to_toml(&Cluster {
            settings: *layout.settings(),
            labels: Some(layout.labels().clone()),
            nodes: groups(state),
            outages: state.outages().map(|(_, outage)| outage.clone()).collect(),
            queues: layout.queues().to_vec(),
        }))
    });
    text.await
}

/// The groups of the cluster file that are as it has them, and every other node on its own.
fn groups(state: &engine::State) -> Vec<NodeGroup> {
    let is_intact =
        |group: &&NodeGroup| group.names().all(|name| state.node_kind(&name) == Some(&group.kind));
    let mut groups: Vec<_> = state.file.nodes.iter().filter(is_intact).cloned().collect();
    let covered: rustc_hash::FxHashSet<_> = groups.iter().flat_map(NodeGroup::names).collect();
    let others = state.plan().nodes().filter(|(name, _)| !covered.contains(*name));
    groups.extend(others.filter_map(|(name, _)| {
        Some(NodeGroup { name: name.clone(), count: None, kind: state.node_kind(name)?.clone() })
    }));
    groups
}
