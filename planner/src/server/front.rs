//! What every call meets first: it is let in only while this server leads.

use std::sync::{Arc, PoisonError, RwLock};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use tower::ServiceExt;

use super::ApiError;
use super::engine::Engine;

/// What a server does with calls.
#[derive(Clone)]
pub(super) enum Duty {
    /// It answers them, as long as the engine is sure that it leads.
    Lead(Engine, Router),
    /// It sends them to the leader at this URL, if there is one.
    StandBy(Option<String>),
}

/// The duty of the moment.
#[derive(Clone)]
pub(super) struct Front(Arc<RwLock<Duty>>);

impl Front {
    pub fn new() -> Self {
        Self(Arc::new(RwLock::new(Duty::StandBy(None))))
    }

    pub fn set(&self, duty: Duty) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = duty;
    }

    pub fn router(&self) -> Router {
        Router::new().fallback(receive).with_state(self.clone())
    }
}

async fn receive(State(front): State<Front>, request: Request) -> Response {
    let duty = front.0.read().unwrap_or_else(PoisonError::into_inner).clone();
    let leader = match duty {
        Duty::Lead(engine, routes) if engine.leads() => {
            return routes.oneshot(request).await.into_response();
        }
        Duty::Lead(..) => None,
        Duty::StandBy(leader) => leader,
    };
    let (head, body) = request.into_parts();
    // An answer that comes before the body is read can reach the caller as a broken connection.
    axum::body::to_bytes(body, super::BODY_LIMIT).await.ok();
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
