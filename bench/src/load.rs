//! A load generator: connections that stay open, each with one call in flight.
//!
//! It shares the machine with the server, so it has one thread and makes its calls up beforehand.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::runtime::Runtime;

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

/// A call that is ready to be sent.
type Prepared = (Request<Full<Bytes>>, &'static [u16]);

/// How long it takes until the whole answer is read, and whether that is a success.
async fn exchange(
    sender: &mut SendRequest<Full<Bytes>>,
    (request, expected): Prepared,
) -> Result<(Duration, bool)> {
    let (uri, start) = (request.uri().clone(), Instant::now());
    sender.ready().await?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = body.collect().await?.to_bytes();
    if !expected.contains(&head.status.as_u16()) {
        return Err(format!("{uri} got {}: {}", head.status, String::from_utf8_lossy(&body)).into());
    }
    Ok((start.elapsed(), head.status.is_success()))
}

fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_io().build()?)
}

pub struct Connection<'a> {
    target: &'a Target,
    sender: SendRequest<Full<Bytes>>,
    runtime: Runtime,
}

impl Connection<'_> {
    /// How long it takes until the whole answer is read.
    pub fn time(&mut self, call: &Call) -> Result<Duration> {
        Ok(self.runtime.block_on(exchange(&mut self.sender, self.target.prepare(call)?))?.0)
    }
}

/// The calls of one run.
pub struct Run {
    pub latencies: Vec<Duration>,
    pub time: Duration,
    /// How many were answered with an error that was expected.
    pub errors: usize,
}

impl Run {
    pub fn per_second(&self) -> f64 {
        self.latencies.len() as f64 / self.time.as_secs_f64()
    }
}

impl Target {
    fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    fn prepare(&self, call: &Call) -> Result<Prepared> {
        let mut request = Request::builder().method(&call.method).uri(&call.path);
        request = request.header(HOST, self.address()).header(CONTENT_TYPE, "application/json");
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        Ok((request.body(call.body.clone().into())?, call.expected))
    }

    async fn open(&self) -> Result<SendRequest<Full<Bytes>>> {
        let stream = tokio::net::TcpStream::connect(self.address()).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    pub fn connect(&self) -> Result<Connection<'_>> {
        let runtime = runtime()?;
        Ok(Connection { target: self, sender: runtime.block_on(self.open())?, runtime })
    }

    /// Makes the call of each number over [`CONNECTIONS`] connections, for no longer than `limit`.
    pub fn load(
        &self,
        numbers: Range<usize>,
        limit: Duration,
        call: impl Fn(usize) -> Call,
    ) -> Result<Run> {
        let calls = numbers.map(|number| self.prepare(&call(number)));
        let calls = RefCell::new(calls.collect::<Result<Vec<_>>>()?.into_iter());
        let start = Instant::now();
        let next = || calls.borrow_mut().next().filter(|_| start.elapsed() < limit);
        let work = async |_| -> Result<Vec<_>> {
            let (mut sender, mut answers) = (self.open().await?, Vec::new());
            while let Some(call) = next() {
                answers.push(exchange(&mut sender, call).await?);
            }
            Ok(answers)
        };
        let all = futures_util::future::try_join_all((0..CONNECTIONS).map(work));
        let (answers, time) = (runtime()?.block_on(all)?.concat(), start.elapsed());
        let errors = answers.iter().filter(|(_, is_success)| !is_success).count();
        Ok(Run {
            latencies: answers.into_iter().map(|(latency, _)| latency).collect(),
            time,
            errors,
        })
    }
}
