//! Why a call failed, as a status and a body.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use resplan_store::{Invalid, journal};

use crate::api::Problem;
use crate::input::InputError;
use crate::system;

/// A call that changed nothing; or, with status 504, one whose outcome is unknown.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", problem.error)]
pub struct ApiError {
    /// What kind of failure it is.
    pub status: StatusCode,
    /// What to tell the caller.
    pub problem: Problem,
}

impl ApiError {
    /// A failure of that kind.
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, problem: Problem { error: error.into(), ..Problem::default() } }
    }

    /// The caller may not do that.
    pub fn forbidden(error: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, error)
    }

    /// There is no such thing, or none that the caller may know of.
    pub fn not_found(error: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }

    /// It cannot be done as things stand.
    pub fn conflict(error: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, error)
    }

    /// It may work later.
    pub fn unavailable(error: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }

    /// A fault in resplan.
    pub fn internal(error: impl std::fmt::Display) -> Self {
        tracing::error!(%error, "internal error");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<Invalid> for ApiError {
    fn from(invalid: Invalid) -> Self {
        let mut error = Self::new(StatusCode::BAD_REQUEST, invalid.to_string());
        error.problem.field = Some(invalid.field()).filter(|field| !field.is_empty());
        error
    }
}

impl From<InputError> for ApiError {
    fn from(input: InputError) -> Self {
        let mut error = Self::from(input.invalid.clone());
        if error.problem.field.is_none() {
            error.problem.error = input.to_string();
        }
        error
    }
}

impl From<system::Error> for ApiError {
    fn from(error: system::Error) -> Self {
        match error {
            system::Error::Invalid(invalid) => invalid.into(),
            system::Error::Unknown(_) => Self::not_found(error.to_string()),
            system::Error::TooLate(_) => Self::conflict(error.to_string()),
            system::Error::Unsound(violation) => Self::internal(violation),
        }
    }
}

impl From<journal::Error> for ApiError {
    fn from(error: journal::Error) -> Self {
        Self::unavailable(format!("the journal failed: {error}"))
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self.problem)).into_response()
    }
}
