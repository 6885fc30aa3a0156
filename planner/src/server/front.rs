//! What every call meets first: it is let in only while this server leads.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;

use super::ApiError;
use super::engine::Engine;

/// What a server does with calls.
pub(super) enum Duty {
    /// It answers them, as long as the engine is sure that it leads.
    Lead(Engine, Router),
    /// It sends them to the leader at this URL, if there is one.
    StandBy(Option<String>),
}

/// The duty of the moment.
#[derive(Clone)]
pub(super) struct Front(Arc<RwLock<Arc<Duty>>>);

impl Front {
    pub fn new() -> Self {
        Self(Arc::new(RwLock::new(Duty::StandBy(None).into())))
    }

    pub fn set(&self, duty: Duty) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = duty.into();
    }

    pub fn duty(&self) -> Arc<Duty> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Duty {
    pub async fn receive(&self, request: Request, patience: Duration) -> Response {
        match self {
            Self::Lead(engine, routes) if engine.leads() => {
                routes.clone().oneshot(request).await.into_response()
            }
            Self::Lead(..) => turn_away(request, None, patience).await,
            Self::StandBy(leader) => turn_away(request, leader.clone(), patience).await,
        }
    }
}

async fn turn_away(request: Request, leader: Option<String>, patience: Duration) -> Response {
    let (head, body) = request.into_parts();
    // An answer that comes before the body is read can reach the caller as a broken connection.
    tokio::time::timeout(patience, axum::body::to_bytes(body, super::BODY_LIMIT)).await.ok();
    let (path, target) = (head.uri.path(), head.uri.path_and_query().map(|target| target.as_str()));
    if path == "/healthz" {
        return "ok\n".into_response();
    }
    let Some(leader) = leader else {
        let error =
            ApiError::unavailable("no server leads at the moment, as far as this one knows");
        return ([(header::RETRY_AFTER, "1")], error).into_response();
    };
    let mut error = ApiError::unavailable(format!("this server stands by; the leader is {leader}"));
    let target = target.filter(|target| target.starts_with('/') && path != "/readyz");
    let location = target.map(|target| [(header::LOCATION, format!("{leader}{target}"))]);
    if location.is_some() {
        error.status = StatusCode::TEMPORARY_REDIRECT;
    }
    error.problem.leader = Some(leader);
    (location, error).into_response()
}
