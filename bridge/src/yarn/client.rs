//! Calling the ResourceManager that is active.

use std::fmt;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::Config;
use super::wire::Wire;
use crate::SchedulerError;

const API: &str = "ws/v1/cluster";
const CONNECT_TIME: Duration = Duration::from_secs(5);
const ANSWER_TIME: Duration = Duration::from_secs(60);
/// A node takes about 2 KiB of a reply.
const REPLY_BYTES: u64 = 1 << 30;
const QUOTED_CHARACTERS: usize = 500;

/// Why a ResourceManager could not be read or changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The `ca_file` cannot be used.
    #[error("cannot use the certificates in {0}: {1}")]
    Certificates(String, String),
    /// None answered that it is active.
    #[error("no ResourceManager is active: {}", .0.join("; "))]
    NoneActive(Vec<String>),
    /// The call got no usable answer. A change may or may not have been made.
    #[error("{0} failed: {1}")]
    Failed(String, String),
    /// The call was answered with this status and reason.
    #[error("{0} was answered with {1}: {2}")]
    Refused(String, StatusCode, String),
}

impl From<Error> for SchedulerError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

/// One call of the REST API. It displays as it goes over the wire, less the headers.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub method: Method,
    pub url: String,
    pub xml: String,
}

impl Call {
    /// The same call, for a shell. Neither a checked address nor escaped XML holds a `'`.
    pub fn as_curl(&self) -> String {
        let Self { method, url, xml } = self;
        let headers = "-H 'Content-Type: application/xml' -H 'X-XSRF-Header: 1'";
        format!("curl -sS --fail-with-body -X {method} {headers} '{url}' -d '{xml}'")
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.method, self.url, self.xml)
    }
}

/// The ResourceManagers of one cluster. It calls no other address, wherever it is redirected.
#[derive(Clone, Debug)]
pub struct ResourceManager {
    agent: ureq::Agent,
    /// The one that was last seen active comes first.
    addresses: Vec<String>,
    user: String,
}

impl ResourceManager {
    /// A client that has made no call yet.
    pub fn new(config: &Config) -> Result<Self, Error> {
        let mut agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_global(Some(ANSWER_TIME));
        if let Some(path) = &config.ca_file {
            let fault = |problem| Error::Certificates(path.display().to_string(), problem);
            let pem = std::fs::read(path).map_err(|error| fault(error.to_string()))?;
            let certificates = Vec::from_iter(parse_pem(&pem).filter_map(|item| match item {
                Ok(PemItem::Certificate(certificate)) => Some(certificate),
                _ => None,
            }));
            if certificates.is_empty() {
                return Err(fault("it holds none in PEM".into()));
            }
            let roots = RootCerts::from(certificates);
            agent = agent.tls_config(TlsConfig::builder().root_certs(roots).build());
        }
        let addresses = config.resource_managers.iter();
        let addresses = addresses.map(|address| address.trim_end_matches('/').to_owned()).collect();
        Ok(Self { agent: agent.build().into(), addresses, user: config.user.to_string() })
    }

    /// Finds the active one, which later calls go to, and gives its version.
    pub fn locate(&mut self) -> Result<String, Error> {
        let mut faults = Vec::new();
        for _ in 0..self.addresses.len() {
            match self.get("info") {
                Ok(reply) => {
                    let info = Wire(&reply).inside("clusterInfo");
                    match info.at("haState").text() {
                        state if state == "ACTIVE" => {
                            return Ok(info.at("resourceManagerVersion").text().into_owned());
                        }
                        state => faults.push(format!("{} is `{state}`", self.address())),
                    }
                }
                Err(error) => faults.push(error.to_string()),
            }
            self.addresses.rotate_left(1);
        }
        Err(Error::NoneActive(faults))
    }

    /// The address that calls go to.
    pub fn address(&self) -> &str {
        self.addresses.first().map_or("", String::as_str)
    }

    /// Reads a path of the REST API.
    pub(super) fn get(&self, path: &str) -> Result<Value, Error> {
        self.read(&format!("{API}/{path}"))
    }

    /// Reads any path that answers in JSON.
    pub(super) fn read(&self, path: &str) -> Result<Value, Error> {
        let call = self.call(Method::GET, path, String::new());
        serde_json::from_str(&self.send(&call)?)
            .map_err(|error| Error::Failed(named(&call), format!("the reply is no JSON: {error}")))
    }

    /// A write to a path of the REST API, not yet sent.
    pub(super) fn put(&self, path: &str, xml: String) -> Call {
        self.call(Method::PUT, &format!("{API}/{path}"), xml)
    }

    fn call(&self, method: Method, path: &str, xml: String) -> Call {
        let separator = if path.contains('?') { '&' } else { '?' };
        let url = format!("{}/{path}{separator}user.name={}", self.address(), self.user);
        Call { method, url, xml }
    }

    pub(super) fn send(&self, call: &Call) -> Result<String, Error> {
        let exchange = || {
            let request = Request::builder().method(&call.method).uri(&call.url);
            let request = request.header("Accept", "application/json").header("X-XSRF-Header", "1");
            let mut reply = match call.xml.as_str() {
                "" => self.agent.run(request.body(())?),
                xml => self.agent.run(request.header("Content-Type", "application/xml").body(xml)?),
            }?;
            let text = reply.body_mut().with_config().limit(REPLY_BYTES).read_to_string()?;
            Ok::<_, ureq::Error>((reply.status(), text))
        };
        match exchange().map_err(|error| Error::Failed(named(call), error.to_string()))? {
            (status, text) if status.is_success() => Ok(text),
            (status, text) => Err(Error::Refused(named(call), status, reason(status, &text))),
        }
    }
}

fn named(call: &Call) -> String {
    format!("{} {}", call.method, call.url.split('?').next().unwrap_or_default())
}

/// The message of a `RemoteException`, or the start of any other body, on one line.
fn reason(status: StatusCode, body: &str) -> String {
    let json = serde_json::from_str(body).unwrap_or_default();
    let message = Wire(&json).inside("RemoteException").at("message");
    let text = match status {
        _ if message.is_present() => message.text(),
        StatusCode::UNAUTHORIZED => "it wants Kerberos or a login, which resplan lacks".into(),
        _ if status.is_redirection() => "it is not the active one".into(),
        _ => body.into(),
    };
    let characters = text.trim().chars().take(QUOTED_CHARACTERS);
    characters.map(|character| if character.is_control() { ' ' } else { character }).collect()
}
