//! A load generator: connections that stay open, each with one call in flight.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{Method, Request};

use crate::Result;

pub const CONNECTIONS: usize = 32;

/// A server to call.
#[derive(Default)]
pub struct Target {
    pub url: String,
    pub token: Option<String>,
}

/// A call, and the statuses that count as an answer to it.
pub struct Call {
    pub method: Method,
    pub path: String,
    pub body: String,
    pub expected: &'static [u16],
}

impl Call {
    pub fn get(path: impl Into<String>) -> Self {
        Self { method: Method::GET, path: path.into(), body: String::new(), expected: &[200] }
    }

    pub fn post(path: impl Into<String>, body: &Value, expected: &'static [u16]) -> Self {
        Self { method: Method::POST, path: path.into(), body: body.to_string(), expected }
    }
}

pub struct Connection<'a> {
    target: &'a Target,
    agent: ureq::Agent,
}

impl Connection<'_> {
    /// How long it takes until the whole answer is read.
    pub fn time(&self, call: &Call) -> Result<Duration> {
        let url = format!("{}{}", self.target.url, call.path);
        let mut request = Request::builder().method(&call.method).uri(url);
        request = request.header("Content-Type", "application/json");
        if let Some(token) = &self.target.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (request, start) = (request.body(call.body.as_str())?, Instant::now());
        let mut response = self.agent.run(request)?;
        let body = response.body_mut().with_config().read_to_vec()?;
        if !call.expected.contains(&response.status().as_u16()) {
            let (status, body) = (response.status(), String::from_utf8_lossy(&body));
            return Err(format!("{} {} got {status}: {body}", call.method, call.path).into());
        }
        Ok(start.elapsed())
    }
}

/// The calls of one run.
pub struct Run {
    pub latencies: Vec<Duration>,
    pub time: Duration,
}

impl Run {
    pub fn per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.time.as_secs_f64()
    }
}

impl Target {
    pub fn connect(&self) -> Connection<'_> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Connection { target: self, agent: config.build().into() }
    }

    /// Makes the call of each number over [`CONNECTIONS`] connections, for no longer than `limit`.
    pub fn load(
        &self,
        numbers: Range<usize>,
        limit: Duration,
        call: impl Fn(usize) -> Call + Sync,
    ) -> Result<Run> {
        let (next, start) = (AtomicUsize::new(numbers.start), Instant::now());
        let work = || -> Result<Vec<Duration>> {
            let connection = self.connect();
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|number| numbers.contains(number) && start.elapsed() < limit)
                .map(|number| connection.time(&call(number)))
                .collect()
        };
        std::thread::scope(|scope| {
            let mut latencies = Vec::new();
            for worker in [(); CONNECTIONS].map(|()| scope.spawn(work)) {
                latencies.extend(worker.join().map_err(|_| "a connection panicked")??);
            }
            Ok(Run { latencies, time: start.elapsed() })
        })
    }
}
