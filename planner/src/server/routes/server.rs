//! The server itself: its health, status and metrics.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use utoipa_axum::routes;

use super::Routes;
use crate::api::ServerStatus;
use crate::outcome::Utc;
use crate::server::engine::present;
use crate::server::{ApiError, Caller, Service, view};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(status))
        .routes(routes!(metrics))
}

/// Learn whether the server is up
#[utoipa::path(get, path = "/healthz", security(()),
    responses((status = 200, description = "It is", body = String, content_type = "text/plain")))]
async fn health() -> &'static str {
    "ok\n"
}

/// Learn whether the server leads
#[utoipa::path(get, path = "/readyz", security(()),
    responses((status = 200, description = "It does", body = String, content_type = "text/plain")))]
async fn readiness() -> &'static str {
    crate::api::READY
}

/// Get the server's clock and settings, and who you are
#[utoipa::path(get, path = "/v1/status", responses((status = 200, description = "The status", body = ServerStatus)))]
async fn status(State(service): State<Service>, caller: Caller) -> Json<ServerStatus> {
    let state = service.engine.snapshot();
    let layout = state.plan().layout();
    let open = layout.queues().iter().filter(|queue| caller.may_submit(queue));
    Json(ServerStatus {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        now: Utc(present()),
        timezone: layout.settings().timezone.map(|zone| zone.name().to_owned()),
        step: layout.settings().step.length().to_string(),
        queues: open.map(|queue| queue.name.to_string()).collect(),
        resources: view::texts(layout.resources()),
        last_event: state.head.events,
        follower: service.scheduling.status(caller.sees_all()),
        you: caller.0,
    })
}

/// Get the metrics, for Prometheus
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text")))]
async fn metrics(
    State(service): State<Service>,
    caller: Caller,
) -> Result<impl IntoResponse, ApiError> {
    caller.require_reader()?;
    let text = service.metrics.encode(&service.engine.snapshot()).map_err(ApiError::internal)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}
