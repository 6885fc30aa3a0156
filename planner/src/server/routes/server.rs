//! The server itself: its health, status, metrics and tokens.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use utoipa_axum::routes;

use super::Routes;
use crate::api::{Identity, Page, ServerStatus, Token};
use crate::outcome::Utc;
use crate::server::engine::present;
use crate::server::extract::{Body, Path};
use crate::server::{ApiError, Caller, Service, view};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(status))
        .routes(routes!(metrics))
        .routes(routes!(list_tokens, issue_token))
        .routes(routes!(revoke_token))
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

/// List the tokens, without their secrets
#[utoipa::path(get, path = "/v1/tokens", responses((status = 200, description = "By id", body = Page<Token>)))]
async fn list_tokens(
    State(service): State<Service>,
    caller: Caller,
) -> Result<Json<Page<Token>>, ApiError> {
    caller.require_admin()?;
    let mut tokens: Page<_> = service.engine.snapshot().tokens.values().cloned().collect();
    tokens.items.sort_by_key(|token| token.id);
    Ok(Json(tokens))
}

/// Make a token
#[utoipa::path(post, path = "/v1/tokens", request_body = Identity,
    responses((status = 201, description = "The token, with its secret", body = Token)))]
async fn issue_token(
    State(service): State<Service>,
    caller: Caller,
    body: Body,
) -> Result<(StatusCode, Json<Token>), ApiError> {
    caller.require_admin()?;
    let holder = body.json()?;
    let token = service.engine.write(None, |transaction| transaction.issue_token(holder)).await?;
    let Identity { user, role, .. } = &token.holder;
    tracing::info!(by = caller.user(), id = token.id, user, ?role, "made a token");
    Ok((StatusCode::CREATED, Json(token)))
}

/// Revoke a token
#[utoipa::path(delete, path = "/v1/tokens/{id}", params(("id" = u64, Path)),
    responses((status = 200, description = "Revoked", body = Token)))]
async fn revoke_token(
    State(service): State<Service>,
    caller: Caller,
    Path(id): Path<u64>,
) -> Result<Json<Token>, ApiError> {
    caller.require_admin()?;
    let token = service.engine.write(None, move |transaction| transaction.revoke_token(id)).await?;
    tracing::info!(by = caller.user(), id, "revoked a token");
    Ok(Json(token))
}
