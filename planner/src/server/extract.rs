//! The parts of a call, with faults reported as the API's own errors.

use axum::body::Bytes;
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use resplan_store::{
    Duration, Inside, Interval, Invalid, LabelExpression, Layout, Resources, Time,
};
use serde::de::DeserializeOwned;

use super::{ApiError, BODY_LIMIT, Service};
use crate::input::{parse_amount, parse_time};

/// The parameters in the path.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|fault| ApiError::not_found(fault.body_text()))
    }
}

/// The parameters in the query.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|fault| Invalid::new(fault.body_text()).into())
    }
}

/// The body, whatever type it claims to have.
pub struct Body(pub Bytes);

impl FromRequest<Service> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, service: &Service) -> Result<Self, ApiError> {
        let read = tokio::time::timeout(service.patience, Bytes::from_request(request, service));
        let late = |_| {
            let problem = format!("the body did not arrive within {:?}", service.patience);
            ApiError::new(StatusCode::REQUEST_TIMEOUT, problem)
        };
        read.await.map_err(late)?.map(Self).map_err(|fault| {
            let problem = match fault.status() {
                StatusCode::PAYLOAD_TOO_LARGE => {
                    format!("the body is larger than the limit of {} MiB", BODY_LIMIT >> 20)
                }
                _ => fault.body_text(),
            };
            ApiError::new(fault.status(), problem)
        })
    }
}

impl Body {
    /// The body as JSON; an empty one is an object with no fields.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        let bytes = if self.0.is_empty() { b"{}" } else { &*self.0 };
        serde_json::from_slice(bytes).map_err(|error| Invalid::new(format!("the body: {error}")))
    }
}

/// A time from the parameter `field`, if that was given.
pub fn time(
    text: Option<impl ToString>,
    field: &str,
    layout: &Layout,
    now: Time,
) -> Result<Option<Time>, Invalid> {
    let parse = |text: String| {
        // A `+` that was not escaped in a query arrives as a space.
        let text = match text.strip_prefix(' ') {
            Some(rest) => format!("+{rest}"),
            None if text.contains('T') && !text.contains(['+', 'U']) && !text.contains(" -") => {
                text.replace(' ', "+")
            }
            None => text,
        };
        parse_time(&text, layout.settings().timezone, now)
    };
    text.map(|text| parse(text.to_string())).transpose().inside(field)
}

/// Checks that `until` follows `from`.
pub fn range(from: Time, until: Time) -> Result<Interval, Invalid> {
    let problem =
        || Invalid::new(format!("{until} is not after the start, {from}")).inside("until");
    Some(Interval::new(from, until)).filter(|range| !range.is_empty()).ok_or_else(problem)
}

/// The range of the parameters `from` and `until`, which starts `now` and has the `usual` length
/// unless they say otherwise.
pub fn stretch(
    [from, until]: [Option<String>; 2],
    usual: Duration,
    layout: &Layout,
    now: Time,
) -> Result<Interval, Invalid> {
    let from = time(from, "from", layout, now)?.unwrap_or(now);
    range(from, time(until, "until", layout, now)?.unwrap_or(from + usual))
}

/// The label expression in the parameter `labels`; every node, if there is none.
pub fn labels(text: Option<&str>, layout: &Layout) -> Result<LabelExpression, Invalid> {
    let labels = text.map_or(Ok(LabelExpression::all()), str::parse).inside("labels")?;
    layout.check_labels(&labels).inside("labels").map(|()| labels)
}

/// The resource in the parameter `resource`; `memory`, if there is none.
pub fn resource(name: Option<String>, layout: &Layout) -> Result<String, Invalid> {
    let name = name.unwrap_or_else(|| resplan_store::MEMORY.to_owned());
    let known = || layout.resources().iter().map(|known| known.as_str());
    if known().any(|known| known == name) {
        return Ok(name);
    }
    Err(Invalid::unknown("resource", &name, known()).inside("resource"))
}

/// A size from amounts as they were typed.
pub fn resources<'a>(
    amounts: impl IntoIterator<Item = (&'a str, impl ToString)>,
) -> Result<Resources, Invalid> {
    let amounts = amounts
        .into_iter()
        .map(|(name, amount)| Ok((name, parse_amount(name, &amount.to_string()).inside(name)?)));
    amounts.collect::<Result<Vec<_>, _>>().and_then(Resources::new).inside("resources")
}
