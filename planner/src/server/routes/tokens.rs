//! Listing, making and revoking tokens.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use utoipa_axum::routes;

use super::Routes;
use crate::api::{Identity, Page, Token};
use crate::server::extract::{Body, Path};
use crate::server::{ApiError, Caller, Service};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_tokens, issue_token)).routes(routes!(revoke_token))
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
