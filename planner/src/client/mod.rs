//! Calling a server.

mod failover;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request, Response, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::api::{Page, Problem, Reservation};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Longer than the longest poll for events.
const ANSWER_TIME: Duration = Duration::from_secs(120);

/// A status and a body.
type Answer = (StatusCode, String);

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The address, the token or the certificate cannot be used.
    #[error("{0}")]
    Setup(String),
    /// There was no answer. A change may or may not have been made.
    #[error("no answer from {0}: {1}")]
    Unreachable(String, Box<ureq::Error>),
    /// The server froze or was cut off during the call.
    #[error("another server took over before {0} answered; a change may or may not have been made")]
    Replaced(String),
    /// None of several servers leads, each for its reason.
    #[error("none of the servers leads:{0}")]
    NoLeader(String),
    /// The server said no.
    #[error("{}", .1.error)]
    Refused(StatusCode, Problem),
    /// The answer is not one of resplan's.
    #[error("the answer is not resplan's (status {0}): {1}")]
    Strange(StatusCode, serde_json::Error),
}

impl ClientError {
    /// Whether the same call may work later.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Setup(_) => false,
            Self::Unreachable(..) | Self::Replaced(_) | Self::NoLeader(_) => true,
            Self::Refused(_, problem) if problem.leader.is_some() => true,
            Self::Refused(StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS, _) => true,
            Self::Refused(status, _) | Self::Strange(status, _) => status.is_server_error(),
        }
    }
}

/// One call, put together step by step.
#[derive(Clone, Debug)]
pub struct Call {
    method: Method,
    target: String,
    body: String,
    key: Option<String>,
    is_repeatable: bool,
}

impl Call {
    /// A call of `path`, such as `/v1/nodes`.
    pub fn new(method: Method, path: &str) -> Self {
        Self {
            method,
            target: path.to_owned(),
            body: String::new(),
            key: None,
            is_repeatable: false,
        }
    }

    /// A `GET` of `path`.
    pub fn get(path: &str) -> Self {
        Self::new(Method::GET, path)
    }

    /// Adds any text to the path as one segment.
    #[must_use]
    pub fn at(mut self, segment: impl ToString) -> Self {
        self.target += &format!("/{}", utf8_percent_encode(&segment.to_string(), NON_ALPHANUMERIC));
        self
    }

    /// Adds a parameter to the query, if it has a value.
    #[must_use]
    pub fn with(mut self, name: &str, value: Option<impl ToString>) -> Self {
        if let Some(value) = value.map(|value| value.to_string()) {
            let separator = if self.target.contains('?') { '&' } else { '?' };
            self.target +=
                &format!("{separator}{name}={}", utf8_percent_encode(&value, NON_ALPHANUMERIC));
        }
        self
    }

    /// Adds `name=true` to the query, if it is set.
    #[must_use]
    pub fn flag(self, name: &str, is_set: bool) -> Self {
        self.with(name, is_set.then_some(true))
    }

    /// Gives it a body.
    #[must_use]
    pub fn body(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_string(body).unwrap_or_default(), ..self }
    }

    /// Gives it an idempotency key.
    #[must_use]
    pub fn key(self, key: Option<String>) -> Self {
        Self { key, ..self }
    }

    /// Says that making it twice does no harm, as holds anyway for a `GET` or a call with a key.
    #[must_use]
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }
}

/// A server or several, and a token for them. It keeps its connection between calls.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    urls: Arc<[String]>,
    /// The one of several that answered last.
    leader: Arc<Mutex<Option<String>>>,
    token: String,
}

impl Client {
    /// A client of the server at `urls`, or of whichever leads if there are several with commas.
    /// With `authorities` (PEM), it trusts those and no others.
    pub fn new(urls: &str, token: &str, authorities: Option<&[u8]>) -> Result<Self, ClientError> {
        let urls = urls.trim().trim_end_matches(',').split(',').map(server_url);
        let urls = urls.collect::<Result<Arc<[_]>, _>>()?;
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_global(Some(ANSWER_TIME));
        let mut uris = urls.iter().filter_map(|url| url.parse::<Uri>().ok());
        if uris.any(|uri| uri.scheme_str() == Some("http") || failover::is_loopback(&uri)) {
            // A proxy from the environment would read the token, or reach its own loopback.
            config = config.proxy(None);
        }
        if let Some(pem) = authorities {
            let certificates = parse_pem(pem).filter_map(|item| match item {
                Ok(PemItem::Certificate(certificate)) => Some(certificate),
                _ => None,
            });
            let certificates: Vec<_> = certificates.collect();
            if certificates.is_empty() {
                return Err(ClientError::Setup(
                    "the file of authorities holds no PEM certificate".into(),
                ));
            }
            config = config
                .tls_config(TlsConfig::builder().root_certs(RootCerts::from(certificates)).build());
        }
        Ok(Self {
            agent: config.build().into(),
            urls,
            leader: Arc::default(),
            token: token.trim().to_owned(),
        })
    }

    /// Whether a call may be sent on to another server.
    pub fn has_several_servers(&self) -> bool {
        self.urls.len() > 1
    }

    /// Makes a call, and reads the answer as JSON.
    pub fn send<T: DeserializeOwned>(&self, call: &Call) -> Result<T, ClientError> {
        let (status, text) = self.exchange(call)?;
        read(status, &succeeded(status, text)?)
    }

    /// Makes a call whose answer is plain text.
    pub fn text(&self, call: &Call) -> Result<String, ClientError> {
        self.exchange(call).and_then(|(status, text)| succeeded(status, text))
    }

    /// Makes a call that books or changes a reservation. A rejection is an answer, not an error.
    pub fn decide(&self, call: &Call) -> Result<Reservation, ClientError> {
        let (status, text) = self.exchange(call)?;
        let rejection = (status == StatusCode::CONFLICT).then(|| serde_json::from_str(&text).ok());
        rejection.flatten().map_or_else(|| read(status, &succeeded(status, text)?), Ok)
    }

    /// The items of every page of a list. It ends after an error.
    pub fn items<T: DeserializeOwned>(
        &self,
        call: Call,
    ) -> impl Iterator<Item = Result<T, ClientError>> {
        let mut cursor = Some(None);
        let pages = std::iter::from_fn(move || {
            let page = self.send::<Page<T>>(&call.clone().with("cursor", cursor.take()?));
            cursor = page.as_ref().ok().and_then(|page| page.next.clone()).map(Some);
            Some(page)
        });
        pages.flat_map(|page| match page {
            Ok(page) => page.items.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn exchange_with(&self, url: &str, call: &Call) -> Result<Answer, ClientError> {
        let mut request = Request::builder()
            .method(call.method.clone())
            .uri(format!("{url}{}", call.target))
            .header("Authorization", format!("Bearer {}", self.token))
            .header("Content-Type", "application/json");
        if let Some(key) = &call.key {
            request = request.header("Idempotency-Key", key);
        }
        let request = request.body(call.body.as_str()).map_err(|error| {
            ClientError::Setup(format!("the URL, the token or the key cannot be sent: {error}"))
        })?;
        receive(url, self.agent.run(request))
    }
}

/// The URL of a server, checked and with no slash at its end.
pub fn server_url(text: &str) -> Result<String, ClientError> {
    let url = text.trim().trim_end_matches('/');
    if url.parse::<Uri>().is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https"))) {
        Ok(url.to_owned())
    } else {
        Err(ClientError::Setup(format!("`{url}` is no server's URL, such as https://planner:7411")))
    }
}

fn receive(
    url: &str,
    response: Result<Response<ureq::Body>, ureq::Error>,
) -> Result<Answer, ClientError> {
    let answer = response.and_then(|mut response| {
        Ok((response.status(), response.body_mut().with_config().read_to_string()?))
    });
    answer.map_err(|error| ClientError::Unreachable(url.to_owned(), error.into()))
}

fn succeeded(status: StatusCode, text: String) -> Result<String, ClientError> {
    if status.is_success() {
        Ok(text)
    } else {
        Err(ClientError::Refused(status, read(status, &text)?))
    }
}

fn read<T: DeserializeOwned>(status: StatusCode, text: &str) -> Result<T, ClientError> {
    serde_json::from_str(text).map_err(|error| ClientError::Strange(status, error))
}
