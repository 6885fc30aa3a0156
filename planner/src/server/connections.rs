//! Taking connections, and letting go of clients that hold one to no purpose.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;

use super::front::Front;
use super::quota::Quota;

/// How long calls in progress have to finish when the server shuts down.
const DRAIN_TIME: Duration = Duration::from_secs(10);
/// Files that connections must leave to the journal, the log and the scheduler.
const OTHER_FILES: u64 = 200;
/// Bytes in the line and headers of a call. What arrives in one read may overshoot it.
const HEAD_LIMIT: usize = 128 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// What clients may take of a server.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many connections may be open at once.
    pub connections: usize,
    /// How long a client may be idle, take over a handshake, a head or a body, or read nothing.
    pub patience: Duration,
}

/// Answers on `listener` until `stop`, and then lets the calls in progress finish.
pub(super) async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    front: Front,
    Limits { connections, patience }: Limits,
    stop: impl Future,
) {
    let most = affordable(connections);
    // Without TLS, clients are on this machine or behind a proxy, and so share one address.
    let each = if tls.is_some() { most.div_ceil(4) } else { most };
    let (all, by_address) = (Quota::new(most), Quota::<IpAddr>::new(each));
    let (open, mut stop, mut is_full) = (GracefulShutdown::new(), std::pin::pin!(stop), false);
    loop {
        let accepted = tokio::select! {
            _ = &mut stop => break,
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, peer)) = accepted else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Some(places) = all.take(()).zip(by_address.take(peer.ip())) else {
            if !std::mem::replace(&mut is_full, true) {
                tracing::warn!(%peer, most, each, "closing connections past the limit");
            }
            continue;
        };
        is_full = false;
        let (tls, front, watcher) = (tls.clone(), front.clone(), open.watcher());
        tokio::spawn(async move {
            let (_places, stream) = (places, impatient(stream, patience));
            let Some(tls) = tls else { return converse(stream, front, patience, watcher).await };
            if let Ok(Ok(stream)) = timeout(patience, tls.accept(stream)).await {
                converse(stream, front, patience, watcher).await;
            }
        });
    }
    drop(listener);
    timeout(DRAIN_TIME, open.shutdown()).await.ok();
}

/// As many of the `wanted` connections as the process may have files for.
fn affordable(wanted: usize) -> usize {
    let files = rlimit::increase_nofile_limit((wanted as u64).saturating_add(OTHER_FILES));
    let most = files.map_or(wanted, |files| files.saturating_sub(OTHER_FILES).max(1) as usize);
    if most < wanted {
        tracing::info!(connections = most, "the limit on open files lowers that on connections");
    }
    most.min(wanted)
}

/// Only writes time out, since a client that waits for events has nothing to send.
fn impatient(stream: TcpStream, patience: Duration) -> impl AsyncRead + AsyncWrite + Unpin {
    stream.set_nodelay(true).ok();
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(patience));
    Box::pin(stream)
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    front: Front,
    patience: Duration,
    watcher: Watcher,
) {
    let answer = service_fn(move |request: hyper::Request<_>| {
        let duty = front.duty();
        async move {
            let response = duty.receive(request.map(Body::new), patience).await;
            Ok::<_, std::convert::Infallible>(response)
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(HEAD_LIMIT);
    watcher.watch(http.serve_connection(TokioIo::new(stream), answer)).await.ok();
}
