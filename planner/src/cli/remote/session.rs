//! Finding the server and the token.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use chrono_tz::Tz;
use resplan::api::ServerStatus;
use resplan::client::{Call, Client, ClientError};
use resplan::server::{ADMIN_TOKEN_FILE, local_url};

use crate::cli::Failure;
use crate::cli::serve::Data;

const TOKEN_VARIABLE: &str = "RESPLAN_TOKEN";

#[derive(clap::Args)]
#[command(next_help_heading = "Server and output")]
pub struct Connection {
    /// The server's URL, or several with commas [default: that of the server in the data directory]
    #[arg(long, env = "RESPLAN_SERVER", value_name = "URL", global = true)]
    server: Option<String>,
    /// A file with your token [default: $RESPLAN_TOKEN, else the admin's in the data directory]
    #[arg(long, env = "RESPLAN_TOKEN_FILE", value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,
    /// The certificate authorities to trust in place of the public ones (PEM)
    #[arg(long, env = "RESPLAN_CA_CERT", value_name = "FILE", global = true)]
    ca_cert: Option<PathBuf>,
    #[command(flatten)]
    data: Data,
    /// Print the server's answers as lines of JSON
    #[arg(long, global = true)]
    json: bool,
}

/// A server to talk to, and how to print what it says.
pub struct Session {
    pub client: Client,
    pub json: bool,
    status: OnceCell<ServerStatus>,
}

fn read(path: &Path) -> Result<String, Failure> {
    fs::read_to_string(path)
        .map_err(|error| Failure::Other(format!("cannot read {}: {error}", path.display())))
}

impl Connection {
    pub fn open(&self) -> Result<Session, Failure> {
        let local = self.data.path().and_then(|data| match local_url(&data) {
            Some(url) => Ok((url, data)),
            None => Err(Failure::Other(format!(
                "no server is running in {}: start one with `resplan serve`, or give --server or --data",
                data.display()
            ))),
        });
        let (url, data) = match &self.server {
            // The admin's token goes to the server that wrote it, and to no other.
            Some(url) => {
                let same = local.ok().filter(|(local, _)| local == url.trim_end_matches('/'));
                (url.clone(), same.map(|(_, data)| data))
            }
            None => local.map(|(url, data)| (url, Some(data)))?,
        };
        let token = match (&self.token_file, std::env::var(TOKEN_VARIABLE), data) {
            (Some(file), ..) => read(file)?,
            (None, Ok(token), _) => token,
            (None, Err(_), Some(data)) => read(&data.join(ADMIN_TOKEN_FILE))?,
            (None, Err(_), None) => {
                let problem =
                    format!("{url} needs a token: set {TOKEN_VARIABLE}, or give --token-file");
                return Err(Failure::Other(problem));
            }
        };
        let authorities = self.ca_cert.as_deref().map(read).transpose()?;
        let client = Client::new(&url, &token, authorities.as_deref().map(str::as_bytes))?;
        Ok(Session { client, json: self.json, status: OnceCell::new() })
    }
}

impl Session {
    /// The server's status, as of the first time that it was needed.
    pub fn status(&self) -> Result<&ServerStatus, ClientError> {
        if let Some(status) = self.status.get() {
            return Ok(status);
        }
        let status = self.client.send(&Call::get("/v1/status"))?;
        Ok(self.status.get_or_init(|| status))
    }

    /// The zone that times are shown in.
    pub fn zone(&self) -> Option<Tz> {
        self.status().ok()?.timezone.as_ref()?.parse().ok()
    }
}
