//! A database's URL, whose password is never shown.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Invalid;

/// How long a connection may be dead before that is noticed.
const DEAD_TIME: Duration = Duration::from_secs(10);
/// How long each host has to take a connection, unless the URL says.
const CONNECT_TIME: Duration = Duration::from_secs(2);

/// A PostgreSQL database, and how to get into it.
#[derive(Clone)]
pub struct Database {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Database {
    /// Reads a `postgres://` URL. `password` serves if that has none. No error quotes either.
    pub fn new(url: &str, password: Option<&str>) -> Result<Self, Invalid> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Invalid::new("a database's URL reads postgres://USER@HOST:PORT/NAME"));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // Part of such a password would be taken for a host or a user, and those are shown.
        if base.matches('@').count() > 1 || query.contains('@') {
            return Err(Invalid::new(
                "in the database's URL, write an `@` in a password as %40, and a `?` as %3F",
            ));
        }
        let (mut mode, mut authorities, mut others) = (None, None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", path)) => authorities = Some(path),
                _ => others.push(parameter),
            }
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| {
                // What follows an `&` in a password would be named as an unknown option.
                let cause =
                    std::error::Error::source(&error).filter(|_| !query.contains("password"));
                let cause =
                    cause.map_or("an option is unknown or wrong".into(), ToString::to_string);
                Invalid::new(format!("the database's URL cannot be read: {cause}"))
            })?;
        if config.get_hosts().is_empty() {
            return Err(Invalid::new("the database's URL names no host"));
        }
        config.ssl_mode(match mode {
            None if authorities.is_none() && is_local(&config) => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err(Invalid::new("sslmode must be `verify-full` or `disable`")),
        });
        if let (None, Some(password)) = (config.get_password(), password) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("resplan");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIME);
        }
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        config
            .keepalives_idle(DEAD_TIME)
            .keepalives_interval(DEAD_TIME)
            .tcp_user_timeout(DEAD_TIME);
        Ok(Self { config, tls: tls(authorities)? })
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// Trusts the authorities in the file, or else the public ones.
fn tls(authorities: Option<&str>) -> Result<MakeRustlsConnect, Invalid> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = authorities.filter(|&path| path != "system") {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let unusable = |why: &dyn fmt::Display| Invalid::new(format!("sslrootcert {path}: {why}"));
        let certificates = CertificateDer::pem_file_iter(&*path).map_err(|why| unusable(&why))?;
        if roots.add_parsable_certificates(certificates.flatten()).0 == 0 {
            return Err(unusable(&"it holds no PEM certificate"));
        }
    } else {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.map_err(|error| Invalid::new(error.to_string()))?;
    Ok(MakeRustlsConnect::new(config.with_root_certificates(roots).with_no_client_auth()))
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let hosts = self.config.get_hosts().iter().enumerate().map(|(index, host)| {
            let port = self.config.get_ports().get(index).map(|port| format!(":{port}"));
            match host {
                Host::Tcp(name) => format!("{name}{}", port.unwrap_or_default()),
                #[cfg(unix)]
                Host::Unix(path) => path.display().to_string(),
            }
        });
        let name = self.config.get_dbname().unwrap_or_default();
        write!(f, "postgres://{}/{name}", hosts.collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
