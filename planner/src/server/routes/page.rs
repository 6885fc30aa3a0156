//! The web page. Its files hold no data, so they need no token.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Routes;
use crate::page;
use crate::server::extract::{Body, Path};
use crate::server::{ApiError, Service};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(async || respond(("text/html; charset=utf-8", page::INDEX))))
        .route("/page/{*path}", get(file))
        .route("/sign-in", post(sign_in))
}

async fn file(Path(path): Path<String>) -> Result<impl IntoResponse, ApiError> {
    page::file(&path).map(respond).ok_or_else(|| ApiError::not_found("the page has no such file"))
}

fn respond((kind, text): (&'static str, &'static str)) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text)
}

#[derive(Deserialize)]
struct Link {
    code: String,
}

async fn sign_in(State(service): State<Service>, body: Body) -> Result<Json<Value>, ApiError> {
    let token = service.sign_in.redeem(&body.json::<Link>()?.code).ok_or_else(|| {
        ApiError::new(StatusCode::UNAUTHORIZED, "this link has been used, or has expired")
    })?;
    tracing::info!("the admin's sign-in link was used");
    Ok(Json(json!({ "token": token })))
}
