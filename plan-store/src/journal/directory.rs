//! Which store a data directory belongs to.
//!
//! A directory that has been served with a database says so in a file. Any SQLite journal beside
//! that file has stood still since, and must be neither served nor backed up as if it were live.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::{Database, Error, Place, sqlite};

const FILE: &str = "store";

/// The database that `directory` was last served with, without its login.
fn database_of(directory: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(directory.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => Ok(Some(text?.trim().to_owned())),
    }
}

/// Refuses a `directory` whose journal is in a database.
pub(super) fn require_own_journal(directory: &Path) -> Result<(), Error> {
    database_of(directory)?.map_or(Ok(()), |database| Err(Error::Elsewhere(database)))
}

/// The name of the place where `directory` has kept its journal, if it has had one.
pub fn last_store(directory: &Path) -> Result<Option<String>, Error> {
    let own = || Place::Directory(directory.into()).to_string();
    Ok(database_of(directory)?.or_else(|| directory.join(sqlite::FILE).exists().then(own)))
}

/// Notes in `directory` that its journal is in `database`.
pub fn remember_store(directory: &Path, database: &Database) -> Result<(), Error> {
    if database_of(directory)? == Some(database.to_string()) {
        return Ok(());
    }
    let partial = directory.join(FILE).with_extension("partial");
    let mut file = File::create(&partial)?;
    writeln!(file, "{database}")?;
    file.sync_all()?;
    fs::rename(partial, directory.join(FILE))?;
    Ok(File::open(directory)?.sync_all()?)
}
