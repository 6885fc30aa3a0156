//! The HTTP API. Each module gives its routes, and the OpenAPI document is made from them.

mod amendments;
mod analysis;
mod applications;
mod cluster;
mod entitlements;
mod events;
mod nodes;
mod page;
mod reservations;
mod room;
mod server;
mod tokens;
mod yarn;

use std::time::Instant;

use axum::Router;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

pub(super) use self::yarn::{Ids as YarnIds, forget_old_ids};
use super::{ApiError, BODY_LIMIT, Caller, Service};

type Routes = OpenApiRouter<Service>;

#[derive(OpenApi)]
#[openapi(info(title = "resplan"), security(("token" = [])), components(schemas(crate::api::Problem)))]
struct Document;

pub(super) fn router(service: Service) -> Router {
    let (router, document) = OpenApiRouter::with_openapi(Document::openapi())
        .merge(reservations::routes())
        .merge(amendments::routes())
        .merge(room::routes())
        .merge(analysis::routes())
        .merge(page::routes())
        .merge(events::routes())
        .merge(nodes::routes())
        .merge(cluster::routes())
        .merge(entitlements::routes())
        .merge(applications::routes())
        .merge(server::routes())
        .merge(tokens::routes())
        .merge(yarn::routes())
        .split_for_parts();
    let document = axum::body::Bytes::from(complete(document).to_json().unwrap_or_default());
    let json = [(header::CONTENT_TYPE, "application/json")];
    router
        .route("/openapi.json", get(async move |_: Caller| (json, document)))
        .fallback(async || ApiError::not_found("there is no such path; see /openapi.json"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that method")
        })
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(middleware::from_fn_with_state(service.clone(), observe))
        .with_state(service)
}

/// Adds what holds for every operation: the token, and the body of an error.
fn complete(mut document: openapi::OpenApi) -> openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure = ResponseBuilder::new()
        .description("The call failed, and changed nothing unless the status is 504");
    let failure = failure.content("application/json", problem).build();
    for path in document.paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.post, &mut path.put, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    document
}

/// Counts, times and logs every call.
async fn observe(State(service): State<Service>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let (method, uri, started) = (request.method().clone(), request.uri().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status(), started.elapsed().as_secs_f64());
    tracing::debug!(%method, path = uri.path(), status = status.as_u16(), seconds, "answered");
    // Callers choose paths and methods, and must not get to choose how many series there are.
    let (method, route) = match route.filter(|_| status != StatusCode::METHOD_NOT_ALLOWED) {
        Some(route) => (("method", method.to_string()), ("route", route.as_str().to_owned())),
        None => (("method", "other".to_owned()), ("route", "other".to_owned())),
    };
    let metrics = &service.metrics;
    metrics.call_seconds.get_or_create(&[method.clone(), route.clone()]).observe(seconds);
    metrics.calls.get_or_create(&[method, route, ("status", status.as_str().to_owned())]).inc();
    response
}
