//! Calls and answers as YARN has them: in JSON or XML, with its errors and its idea of a caller.

use std::collections::BTreeMap;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use resplan_bridge::yarn::wire::{from_xml, to_xml};
use resplan_store::{Inside, Invalid, check_name};
use serde_json::{Value, json};

use crate::api::{Identity, Role};
use crate::server::extract::{Body, Query};
use crate::server::{ApiError, Caller, Service};

pub struct Call {
    pub caller: Caller,
    pub query: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    pub async fn read(request: Request, service: &Service) -> Result<Self, Fault> {
        let (mut parts, body) = request.into_parts();
        let Query::<BTreeMap<String, String>>(query) =
            Query::from_request_parts(&mut parts, service).await?;
        let has_token = parts.headers.contains_key(header::AUTHORIZATION);
        let caller = match query.get("user.name") {
            Some(user) if service.trusts_user_name && !has_token => {
                check_name(user).inside("user.name")?;
                Caller(Identity { user: user.clone(), role: Role::User, groups: Vec::new() })
            }
            _ => Caller::from_request_parts(&mut parts, service).await?,
        };
        let format = Format::named(&parts.headers, header::CONTENT_TYPE);
        let body = Body::from_request(Request::from_parts(parts, body), service).await?;
        let body = match format {
            Format::Xml if !body.0.is_empty() => {
                from_xml(str::from_utf8(&body.0).map_err(|error| Invalid::new(error.to_string()))?)?
            }
            _ => body.json()?,
        };
        Ok(Self { caller, query, body })
    }
}

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Xml,
}

impl Format {
    pub fn accepted(headers: &HeaderMap) -> Self {
        Self::named(headers, header::ACCEPT)
    }

    /// Whichever the header names first, else JSON.
    fn named(headers: &HeaderMap, name: header::HeaderName) -> Self {
        let value = headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let place = |word| value.to_lowercase().find(word).unwrap_or(usize::MAX);
        if place("/xml") < place("/json") { Self::Xml } else { Self::Json }
    }

    pub fn write(self, answer: Answer) -> Response {
        let Answer::Body { status, root, xml, json } = answer else {
            return StatusCode::ACCEPTED.into_response();
        };
        let (media, text) = match self {
            Self::Json => ("application/json", json.to_string()),
            Self::Xml => {
                let declaration = r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>"#;
                ("application/xml", declaration.to_owned() + &to_xml(root, &xml))
            }
        };
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, [(header::CONTENT_TYPE, media)], text).into_response()
    }
}

pub enum Answer {
    Accepted,
    /// `xml` goes inside the element `root`, while `json` is the whole body.
    Body {
        status: StatusCode,
        root: &'static str,
        xml: Value,
        json: Value,
    },
}

/// A failure, with the Java class that YARN would name.
pub struct Fault {
    pub status: StatusCode,
    pub class: &'static str,
    pub message: String,
}

impl From<ApiError> for Fault {
    fn from(ApiError { status, problem }: ApiError) -> Self {
        let (status, class) = match status.as_u16() {
            401 => (status, "org.apache.hadoop.security.authorize.AuthorizationException"),
            408 | 413 | 429 | 500.. => {
                (status, "org.apache.hadoop.yarn.exceptions.YarnRuntimeException")
            }
            // YARN answers so to every refusal, be it for room, for rights or for an unknown id.
            _ => (StatusCode::BAD_REQUEST, "org.apache.hadoop.yarn.webapp.BadRequestException"),
        };
        Self { status, class, message: problem.error }
    }
}

impl From<Invalid> for Fault {
    fn from(invalid: Invalid) -> Self {
        ApiError::from(invalid).into()
    }
}

impl From<Fault> for Answer {
    fn from(Fault { status, class, message }: Fault) -> Self {
        let exception = class.rsplit('.').next();
        let xml = json!({"exception": exception, "message": message, "javaClassName": class});
        Self::Body { status, root: "RemoteException", json: json!({"RemoteException": xml}), xml }
    }
}
