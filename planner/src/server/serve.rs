//! Bringing the server up, and down again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use resplan_bridge::yarn;
use resplan_store::journal::{self, Database};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::engine::{Settings, StartError};
use super::tenure::Tenure;
use super::{ApiError, Limits, connections};
use crate::input::ClusterFile;

/// The file in the data directory that holds the admin's token.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";
/// The file in the data directory that says where the server listens. It is locked while it does.
const URL_FILE: &str = "url";

/// How a server is to run.
#[derive(Debug)]
pub struct Options {
    /// Where it keeps its state.
    pub data: PathBuf,
    /// The database that has the journal, if that is not in `data`.
    pub shared: Option<Shared>,
    /// Where it listens.
    pub listen: SocketAddr,
    /// What keeps tokens secret on their way.
    pub transport: Transport,
    /// What clients may take.
    pub limits: Limits,
    /// How the engine behaves.
    pub settings: Settings,
    /// Whether to print what would be sent to a ResourceManager, and send nothing.
    pub yarn_dry_run: bool,
    /// Whether YARN's reservation API believes the `user.name` of callers who have no token.
    pub trusts_user_name: bool,
}

/// How a server shares a database with others.
#[derive(Clone, Debug)]
pub struct Shared {
    /// The database.
    pub database: Database,
    /// The URL that the others send clients to, if not the one that it listens at.
    pub advertise: Option<String>,
    /// How long they wait for it before one takes over.
    pub lease: Duration,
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
    /// The data directory was last served with this database, and none is given.
    #[error("the journal of {} is in {}: give its URL with --store, or another --data", .0.display(), .1)]
    StoreLeftOut(PathBuf, String),
    /// The database is new, although the data directory has had a journal in another place.
    #[error(
        "{database} is empty, and this data directory's journal is in {store}: `resplan copy` it first, or give another --data to start afresh"
    )]
    NotCopied {
        /// The database.
        database: String,
        /// The other place.
        store: String,
    },
    /// The database has nothing in it, although the data directory has been served with it.
    #[error(
        "{0} is empty, although this data directory has been served with it: restore it, or give another --data to start afresh"
    )]
    Emptied(String),
    /// The database cannot be used.
    #[error("cannot use {0}: {1}")]
    Database(String, journal::Error),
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

impl ServeError {
    /// Whether it comes of losing the database, so that a later start may work.
    pub(super) fn is_passing(&self) -> bool {
        use journal::Error::{Deposed, Store, Unsettled};
        match self {
            Self::Start(StartError::Journal(error)) => {
                matches!(error, Deposed | Store(_) | Unsettled)
            }
            Self::Start(StartError::Other(error)) | Self::Other(error) => matches!(
                error.status,
                StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT
            ),
            _ => false,
        }
    }
}

pub(super) fn cannot(what: impl Into<String>) -> impl FnOnce(io::Error) -> ServeError {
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

/// Serves until the process is told to stop. Once calls are taken, `ready` gets the URL and, unless
/// it stands by, the link that signs the admin in.
pub async fn serve(
    file: ClusterFile,
    options: Options,
    ready: impl FnOnce(&str, Option<&str>),
) -> Result<(), ServeError> {
    let (data, listen, limits) = (options.data.clone(), options.listen, options.limits);
    let tls = match &options.transport {
        Transport::Loopback if !listen.ip().is_loopback() => {
            return Err(ServeError::Exposed(listen));
        }
        Transport::Loopback | Transport::Proxy => None,
        Transport::Tls { certificate, key } => {
            let what = format!("use {} and {} for TLS", certificate.display(), key.display());
            Some(acceptor(certificate, key).map_err(io::Error::other).map_err(cannot(what))?)
        }
    };
    create_private_directory(&data).map_err(|why| ServeError::Data(data.clone(), why.into()))?;
    if local_url(&data).is_some() {
        return Err(ServeError::Data(data, journal::Error::InUse));
    }
    let (listener, address) = bind(listen).map_err(cannot(format!("listen on {listen}")))?;
    let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
    let mut tenure = Tenure::start(file, options, &url).await?;

    let url_file = data.join(URL_FILE);
    let locked = write_private(&url_file, &url).and_then(|file| file.lock().map(|()| file));
    let _locked = locked.map_err(cannot(format!("write {}", url_file.display())))?;
    let told = told_to_stop().map_err(cannot("watch for signals"))?;
    tracing::info!(url, data = %data.display(), "serving");
    let link = tenure.term.as_ref().map(|term| format!("{url}/#sign-in={}", term.sign_in_code));
    ready(&url, link.as_deref());
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let front = tenure.front.clone();
    let serving = tokio::spawn(connections::serve(listener, tls, front, limits, stopped));
    let outcome = tenure.run(told).await;
    tracing::info!("shutting down");
    drop(stop);
    tenure.wind_down().await;
    serving.await.ok();
    fs::remove_file(url_file).ok();
    tenure.step_down().await;
    outcome
}

fn acceptor(
    certificate: &Path,
    key: &Path,
) -> Result<TlsAcceptor, Box<dyn std::error::Error + Send + Sync>> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    Ok(Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_file(key)?)?).into())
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
    let listener = socket.listen(4096)?;
    let mut address = listener.local_addr()?;
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok((listener, address))
}

/// Waits for SIGTERM or SIGINT.
fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Replaces a file whole, with one that only its owner can read.
pub(super) fn write_private(path: &Path, line: &str) -> io::Result<File> {
    let partial = path.with_extension("partial");
    fs::remove_file(&partial).ok();
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
    writeln!(file, "{line}")?;
    file.sync_all()?;
    fs::rename(partial, path).map(|()| file)
}
