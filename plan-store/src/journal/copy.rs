//! Copying a journal from one store to another.

use std::fmt;
use std::path::PathBuf;

use super::{Database, Error, SqliteJournal, Write, postgres, sqlite};

/// Records that are in memory at once while they are copied.
pub(super) const BATCH: usize = 1_000;

/// Takes the records of a journal, a batch at a time.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&[Write]) -> Result<(), Error>;

/// Where a journal is kept.
#[derive(Clone, Debug)]
pub enum Place {
    /// With SQLite, in a directory that exists.
    Directory(PathBuf),
    /// With PostgreSQL.
    Database(Box<Database>),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::Database(database) => database.fmt(f),
        }
    }
}

/// Copies a journal, as one commit left it, to a place that has none: all of it or nothing.
/// A server may be using it meanwhile.
pub fn copy(from: &Place, to: &Place) -> Result<(), Error> {
    let export = |sink: Sink| match from {
        Place::Directory(directory) => sqlite::export(directory, sink),
        Place::Database(database) => postgres::export(database, sink),
    };
    match (from, to) {
        (Place::Directory(from), Place::Directory(to)) => SqliteJournal::back_up(from, to),
        (_, Place::Directory(directory)) => sqlite::import(directory, export),
        (_, Place::Database(database)) => postgres::import(database, export),
    }
}
