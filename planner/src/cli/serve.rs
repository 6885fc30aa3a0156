//! `resplan serve`.

use std::io::{self, IsTerminal, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use resplan::input::{ClusterFile, parse_duration};
use resplan::server::{self, Limits, Options, ServeError, Shared, Transport};
use resplan::server::{Settings, StartError};
use resplan_agents::Agent;
use resplan_store::{Duration, Invalid};

use super::inputs::agent_parser;
use super::store::Store;
use super::{Failure, affected, present};

/// Where a server on this machine keeps its state.
#[derive(clap::Args)]
pub struct Data {
    /// The server's data directory [default: ~/.local/state/resplan]
    #[arg(id = "data", long, env = "RESPLAN_DATA", value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
}

impl Data {
    pub fn path(&self) -> Result<PathBuf, Failure> {
        let state =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let path = self.directory.clone().or_else(|| Some(state?.join("resplan")));
        path.ok_or_else(|| Failure::Other("there is no home directory: give --data".into()))
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The cluster file (TOML)
    cluster: PathBuf,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    store: Store,
    /// With --store, the URL at which clients reach this server [default: the one it listens at]
    #[arg(long, requires = "store", value_name = "URL", value_parser = resplan::client::server_url)]
    advertise: Option<String>,
    /// With --store, how long the other servers wait for this one before they take over
    #[arg(long, default_value = "3s", value_name = "DURATION", value_parser = period)]
    lease: std::time::Duration,
    /// Where to listen; beyond loopback it takes TLS or --behind-proxy
    #[arg(long, default_value = "127.0.0.1:7411", value_name = "HOST:PORT", value_parser = address)]
    listen: SocketAddr,
    /// The chain of certificates to serve HTTPS with (PEM)
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its private key (PEM)
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Serve plain HTTP beyond loopback, since a proxy in front provides TLS
    #[arg(long, conflicts_with = "tls_cert")]
    behind_proxy: bool,
    /// How many connections may be open at once
    #[arg(long, default_value = "30000", value_name = "COUNT")]
    max_connections: NonZeroUsize,
    /// How long a client may be idle, or take to send a call, or leave an answer unread
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = period)]
    client_timeout: std::time::Duration,
    /// How to choose places
    #[arg(long, default_value = Agent::default().as_str(), ignore_case = true, value_parser = agent_parser())]
    agent: Agent,
    /// How long to keep what is over, refusals and events
    #[arg(long, default_value = "400d", value_name = "DURATION", value_parser = parse_duration)]
    retention: Duration,
    /// How long a node may be silent before it counts as down
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = at_least_a_second)]
    node_grace: Duration,
    /// How long before its start a booking that has no room without silent nodes is evicted
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = at_least_a_second)]
    evict_lead: Duration,
    /// Let nodes report labels that the cluster does not know yet
    #[arg(long)]
    no_label_check: bool,
    /// Take in an edited cluster file even if that evicts
    #[arg(long)]
    force: bool,
    /// Print what would be sent to YARN's ResourceManager, and send nothing
    #[arg(long)]
    yarn_dry_run: bool,
    /// On YARN's reservation API, believe the `user.name` of callers who have no token
    #[arg(long)]
    trust_user_name: bool,
    /// Write the log as lines of JSON
    #[arg(long)]
    log_json: bool,
    /// How much to log; `debug` has every call
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: tracing::Level,
}

/// Of a name's addresses it takes one of IPv4, which is what most clients try.
fn address(text: &str) -> Result<SocketAddr, String> {
    let fault = |why| format!("expected a host and a port, such as localhost:7411: {why}");
    let found = text.to_socket_addrs().map_err(|error| fault(error.to_string()))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| fault("it has no address".into()))
}

fn at_least_a_second(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text).map_err(|invalid| invalid.to_string())?;
    (duration >= Duration::seconds(1)).then_some(duration).ok_or("must be at least 1s".into())
}

pub fn period(text: &str) -> Result<std::time::Duration, String> {
    let millis = at_least_a_second(text)?.millis().unsigned_abs();
    Ok(std::time::Duration::from_millis(millis))
}

impl Arguments {
    fn shared(&self) -> Result<Option<Shared>, Invalid> {
        let Some(database) = self.store.database()? else { return Ok(None) };
        if self.advertise.is_none() && (self.behind_proxy || !self.listen.ip().is_loopback()) {
            return Err(Invalid::new(
                "give --advertise, the URL that the other servers are to send clients to",
            ));
        }
        Ok(Some(Shared { database, advertise: self.advertise.clone(), lease: self.lease }))
    }
}

/// Sends the log to standard error.
pub fn start_log(level: tracing::Level, json: bool) {
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level);
    // A log that cannot be written, as on a full disk, must not stop the program.
    let log =
        log.with_target(false).with_ansi(io::stderr().is_terminal()).log_internal_errors(false);
    if json { log.json().flatten_event(true).init() } else { log.init() }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    start_log(arguments.log_level, arguments.log_json);
    let file = ClusterFile::read(&arguments.cluster, present())?;
    if arguments.yarn_dry_run && file.yarn.is_none() {
        return Err(file.locate(Invalid::new("--yarn-dry-run needs a `[yarn]` table")).into());
    }
    let options = Options {
        data: arguments.data.path()?,
        shared: arguments.shared()?,
        listen: arguments.listen,
        transport: match arguments.tls_cert.clone().zip(arguments.tls_key.clone()) {
            Some((certificate, key)) => Transport::Tls { certificate, key },
            None if arguments.behind_proxy => Transport::Proxy,
            None => Transport::Loopback,
        },
        limits: Limits {
            connections: arguments.max_connections.get(),
            patience: arguments.client_timeout,
        },
        yarn_dry_run: arguments.yarn_dry_run,
        trusts_user_name: arguments.trust_user_name,
        settings: Settings {
            agent: arguments.agent,
            retention: arguments.retention,
            node_grace: arguments.node_grace,
            evict_lead: arguments.evict_lead,
            check_node_labels: !arguments.no_label_check,
            force: arguments.force,
        },
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .max_blocking_threads(32)
        .enable_all()
        .build()?;
    let ready = |url: &str, link: Option<&str>| {
        let minutes = server::LINK_LIFETIME.as_secs() / 60;
        let link = link.map_or("It stands by, and sends clients to the leader".into(), |link| {
            format!("To sign in as admin, once and within {minutes} minutes, open {link}")
        });
        writeln!(io::stdout(), "resplan is serving at {url}\n{link}").ok();
    };
    let zone = file.cluster.settings.timezone;
    match runtime.block_on(server::serve(file, options, ready)) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(ServeError::Start(StartError::File(error))) => Err(error.into()),
        Err(ServeError::Start(StartError::WouldEvict(bookings))) => {
            let lines = affected::lines(&bookings, zone, Some(present())).join("\n");
            let problem = StartError::WouldEvict(bookings);
            Err(Failure::Other(format!(
                "{problem}:\n{lines}\nUndo the edit, or start with --force."
            )))
        }
        Err(error) => Err(Failure::Other(error.to_string())),
    }
}
