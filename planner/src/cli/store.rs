//! Naming a store on the command line; `resplan backup` and `resplan copy`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use resplan::server::create_private_directory;
use resplan_store::Invalid;
use resplan_store::journal::{self, Database, Place};

use super::Failure;
use super::serve::Data;

#[derive(clap::Args)]
pub struct Store {
    /// A PostgreSQL database for the journal: postgres://USER@HOST/NAME, with the password in
    /// $PGPASSWORD [default: SQLite, in the data directory]
    #[arg(long, env = "RESPLAN_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,
}

impl Store {
    pub fn database(&self) -> Result<Option<Database>, Invalid> {
        self.store.as_deref().map(database).transpose()
    }
}

fn database(url: &str) -> Result<Database, Invalid> {
    Database::new(url, std::env::var("PGPASSWORD").ok().as_deref())
}

/// A mistyped URL must not become the name of a directory, or be printed as one.
fn place(text: &str) -> Result<Place, Invalid> {
    let has_login = text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    Ok(if has_login || text.contains("://") || text.contains("password=") {
        Place::Database(database(text)?.into())
    } else {
        Place::Directory(text.into())
    })
}

#[derive(clap::Args)]
pub struct Backup {
    /// A directory for the copy, which `resplan serve --data` can then use
    destination: PathBuf,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    store: Store,
}

#[derive(clap::Args)]
pub struct Copy {
    /// A data directory, or a postgres:// URL
    from: String,
    /// The same, with no journal in it yet
    to: String,
}

pub fn back_up(Backup { destination, data, store }: &Backup) -> Result<ExitCode, Failure> {
    let source = match store.database()? {
        Some(database) => Place::Database(database.into()),
        None => Place::Directory(data.path()?),
    };
    let destination = match destination.to_str() {
        Some(text) => place(text)?,
        None => Place::Directory(destination.clone()),
    };
    transfer(&source, &destination, "; to back that up, give its URL with --store")
}

pub fn copy(Copy { from, to }: &Copy) -> Result<ExitCode, Failure> {
    transfer(&place(from)?, &place(to)?, "; give that database's URL, or another directory")
}

/// `advice` is for a source whose journal turns out to be in a database.
fn transfer(from: &Place, to: &Place, advice: &str) -> Result<ExitCode, Failure> {
    let directory = match to {
        Place::Directory(path) => Some(path.as_path()),
        Place::Database(_) => None,
    };
    let new: Vec<_> =
        directory.iter().flat_map(|path| path.ancestors()).take_while(|it| !it.exists()).collect();
    let made = directory.map_or(Ok(()), create_private_directory).map_err(Into::into);
    made.and_then(|()| journal::copy(from, to)).map_err(|error| {
        new.iter().for_each(|path| drop(fs::remove_dir(path)));
        let advice = if matches!(error, journal::Error::Elsewhere(_)) { advice } else { "" };
        Failure::Other(format!("cannot copy {from} to {to}: {error}{advice}"))
    })?;
    writeln!(io::stdout(), "Copied {from} to {to}")?;
    Ok(ExitCode::SUCCESS)
}
