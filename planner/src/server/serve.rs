//! Bringing the server up, and down again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use resplan_bridge::yarn::{self, Yarn};
use resplan_store::journal::{self, SqliteJournal};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::engine::{Engine, Settings, StartError};
use super::survey::Survey;
use super::{ApiError, Caller, Metrics, Scheduling, Service, routes};
use crate::api::{Identity, Role};
use crate::input::ClusterFile;

/// The file in the data directory that holds the admin's token.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";
/// The file in the data directory that says where the server listens. It is locked while it does.
const URL_FILE: &str = "url";
/// How long calls in progress have to finish when the server shuts down.
const DRAIN_TIME: Duration = Duration::from_secs(10);

/// How a server is to run.
#[derive(Debug)]
pub struct Options {
    /// Where it keeps its state.
    pub data: PathBuf,
    /// Where it listens.
    pub listen: SocketAddr,
    /// What keeps tokens secret on their way.
    pub transport: Transport,
    /// How the engine behaves.
    pub settings: Settings,
    /// Whether to print what would be sent to a ResourceManager, and send nothing.
    pub yarn_dry_run: bool,
    /// See [`Service::trusts_user_name`].
    pub trusts_user_name: bool,
}

/// What keeps tokens secret on their way.
#[derive(Debug)]
pub enum Transport {
    /// They never leave the machine.
    Loopback,
    /// A proxy in front provides TLS.
    Proxy,
    /// The server does.
    Tls {
        /// The chain of certificates, in PEM.
        certificate: PathBuf,
        /// The private key, in PEM.
        key: PathBuf,
    },
}

/// Why the server did not start, or did not go on.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The address would expose tokens.
    #[error(
        "{0} is reachable from other machines, so tokens need TLS: give --tls-cert and --tls-key, or --behind-proxy if a proxy provides it"
    )]
    Exposed(SocketAddr),
    /// The data directory cannot be used.
    #[error("cannot use the data in {}: {}", .0.display(), .1)]
    Data(PathBuf, journal::Error),
    /// The engine did not start.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The ResourceManager cannot be called.
    #[error(transparent)]
    Yarn(#[from] yarn::Error),
    /// The system refused something.
    #[error("cannot {0}: {1}")]
    Io(String, io::Error),
    /// Something else went wrong.
    #[error(transparent)]
    Other(#[from] ApiError),
}

fn cannot(what: impl Into<String>) -> impl FnOnce(io::Error) -> ServeError {
    |error| ServeError::Io(what.into(), error)
}

/// Makes a directory that only its owner can enter, unless it exists.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// The URL of the server that is running in `data`. One that was killed leaves its file behind,
/// and whoever has its port by now must not be sent a token.
pub fn local_url(data: &Path) -> Option<String> {
    let file = File::open(data.join(URL_FILE)).ok()?;
    matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)).then_some(())?;
    Some(io::read_to_string(file).ok()?.trim().to_owned())
}

/// Serves until the process is told to stop. Once calls are taken, `ready` gets the URL and the
/// link that signs the admin in.
pub async fn serve(
    file: ClusterFile,
    options: Options,
    ready: impl FnOnce(&str, &str),
) -> Result<(), ServeError> {
    let Options { data, listen, transport, settings, yarn_dry_run, trusts_user_name } = options;
    let tls = match transport {
        Transport::Loopback if !listen.ip().is_loopback() => {
            return Err(ServeError::Exposed(listen));
        }
        Transport::Loopback | Transport::Proxy => None,
        Transport::Tls { certificate, key } => {
            let what = format!("use {} and {} for TLS", certificate.display(), key.display());
            Some(RustlsConfig::from_pem_file(certificate, key).await.map_err(cannot(what))?)
        }
    };
    let journal = create_private_directory(&data).map_err(journal::Error::from);
    let journal = journal.and_then(|()| SqliteJournal::open(&data));
    let journal = Arc::new(journal.map_err(|error| ServeError::Data(data.clone(), error))?);
    let (listener, address) = bind(listen).map_err(cannot(format!("listen on {listen}")))?;

    let (metrics, (stop, stopping)) = (Arc::new(Metrics::default()), watch::channel(false));
    let engine = Engine::start(file, journal, settings, Arc::clone(&metrics))?;
    let scheduling = follow(&engine, &metrics, yarn_dry_run).await?;
    let yarn_ids = Arc::default();
    let service = Service {
        engine: engine.clone(),
        metrics,
        scheduling,
        trusts_user_name,
        yarn_ids,
        sign_in: Arc::default(),
        stopping,
    };
    tokio::spawn(routes::forget_old_ids(engine.clone()));
    let token = provide_admin_token(&service, &data.join(ADMIN_TOKEN_FILE)).await?;
    let code = service.sign_in.offer(token, super::LINK_LIFETIME)?;

    let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
    let url_file = data.join(URL_FILE);
    let locked = write_private(&url_file, &url).and_then(|file| file.lock().map(|()| file));
    let _locked = locked.map_err(cannot(format!("write {}", url_file.display())))?;
    let handle = Handle::new();
    let watcher = shut_down_when_told(engine.clone(), stop, handle.clone());
    let watcher = tokio::spawn(watcher.map_err(cannot("watch for signals"))?);
    let server = axum_server::from_tcp(listener).map_err(cannot("listen"))?.handle(handle);
    let app = routes::router(service).into_make_service();
    tracing::info!(url, data = %data.display(), "serving");
    ready(&url, &format!("{url}/#sign-in={code}"));
    let served = match tls {
        Some(tls) => {
            let acceptor = RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new());
            server.acceptor(acceptor).serve(app).await
        }
        None => server.acceptor(NoDelayAcceptor::new()).serve(app).await,
    };
    fs::remove_file(url_file).ok();
    engine.stop().await;
    served.map_err(cannot("serve"))?;
    match watcher.await {
        Ok(true) => Ok(()),
        _ => Err(ApiError::internal("the writer stopped").into()),
    }
}

/// Starts to drive the scheduler of the cluster file.
async fn follow(
    engine: &Engine,
    metrics: &Metrics,
    dry_run: bool,
) -> Result<Scheduling, ServeError> {
    let started = match engine.snapshot().yarn.clone() {
        None => Scheduling::embedded(engine, metrics),
        Some(config) => {
            let yarn = Yarn::new(&config)?;
            let (target, yarn) = if dry_run {
                ("yarn (dry run)", yarn.dry_run(io::stdout()))
            } else {
                ("yarn", yarn)
            };
            Survey::start(config, engine.clone()).await?;
            Scheduling::start(target, yarn, engine, metrics)
        }
    };
    started.map_err(cannot("start the follower"))
}

/// The listener, and an address that reaches it from this machine.
fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = match address {
        SocketAddr::V4(_) => tokio::net::TcpSocket::new_v4()?,
        SocketAddr::V6(_) => tokio::net::TcpSocket::new_v6()?,
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // A whole cluster of nodes may call at once.
    let listener = socket.listen(4096)?.into_std()?;
    let mut address = listener.local_addr()?;
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((listener, address))
}

/// Ends the streams and drains the calls on a signal, or if the writer dies. Says whether it was a signal.
fn shut_down_when_told(
    engine: Engine,
    stop: watch::Sender<bool>,
    handle: Handle<SocketAddr>,
) -> io::Result<impl Future<Output = bool>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        let was_told = tokio::select! {
            _ = terminate.recv() => true,
            _ = interrupt.recv() => true,
            () = engine.stopped() => false,
        };
        tracing::info!("shutting down");
        stop.send_replace(true);
        handle.graceful_shutdown(Some(DRAIN_TIME));
        was_told
    })
}

/// The admin's token in `path`, which gets a new one unless it holds a valid one.
async fn provide_admin_token(service: &Service, path: &Path) -> Result<String, ServeError> {
    let saved = fs::read_to_string(path).unwrap_or_default();
    if Caller::holding(saved.trim(), service).is_ok() {
        return Ok(saved.trim().to_owned());
    }
    let holder = Identity { user: "admin".into(), role: Role::Admin, groups: Vec::new() };
    let issued = service.engine.write(None, |transaction| transaction.issue_token(holder)).await?;
    let token = issued.token.unwrap_or_default();
    write_private(path, &token).map_err(cannot(format!("write {}", path.display())))?;
    tracing::info!(file = %path.display(), "wrote the admin's token");
    Ok(token)
}

/// Replaces a file whole, with one that only its owner can read.
fn write_private(path: &Path, line: &str) -> io::Result<File> {
    let partial = path.with_extension("partial");
    fs::remove_file(&partial).ok();
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
    writeln!(file, "{line}")?;
    file.sync_all()?;
    fs::rename(partial, path).map(|()| file)
}
