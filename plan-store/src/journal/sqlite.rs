//! The journal in one SQLite file.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, params_from_iter};

use super::copy::{BATCH, Sink};
use super::directory::require_own_journal;
use super::sql::{self, Row, Statement, Value, statement};
use super::{BookingRecord, Error, EventRecord, FORMAT, Filter, Journal, Span, Stored, Write};
use crate::Name;

pub(super) const FILE: &str = "journal.db";

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Store(error.into())
    }
}

/// A [`Journal`] in a directory, which it keeps to itself for as long as it lives.
#[derive(Debug)]
pub struct SqliteJournal {
    path: PathBuf,
    /// Idle connections. They close before the writer, which then folds the log into the file.
    readers: Mutex<Vec<Connection>>,
    writer: Mutex<Connection>,
    _lock: File,
}

impl SqliteJournal {
    /// Opens the journal in `directory`, which must exist, or starts one there.
    pub fn open(directory: &Path) -> Result<Self, Error> {
        let lock = File::create(directory.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        require_own_journal(directory)?;
        let path = directory.join(FILE);
        create_private(&path, false)?;
        let mut writer = Connection::open(&path)?;
        let format = readable_format(&writer)?;
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -4096;",
        )?;
        if format == 0 {
            let transaction = writer.transaction()?;
            create_tables(&transaction)?;
            transaction.commit()?;
        }
        Ok(Self { path, readers: Mutex::default(), writer: Mutex::new(writer), _lock: lock })
    }

    /// Copies the journal in one directory, as one commit left it, to another that has none.
    /// A server may be using it meanwhile.
    pub(super) fn back_up(from: &Path, to: &Path) -> Result<(), Error> {
        let source = source(from)?;
        create_whole(to, |partial| {
            source.execute("VACUUM INTO ?", [std::path::absolute(partial)?.to_string_lossy()])?;
            Ok(())
        })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        let idle = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let connection = idle().pop();
        let mut connection = connection.map_or_else(|| reader(&self.path), Ok)?;
        let result = query(&*connection.transaction()?)?;
        idle().push(connection);
        Ok(result)
    }
}

/// The journal in `directory`, to copy from.
fn source(directory: &Path) -> Result<Connection, Error> {
    require_own_journal(directory)?;
    let path = directory.join(FILE);
    if !path.try_exists()? {
        return Err(Error::Store(format!("{} holds no journal", directory.display()).into()));
    }
    reader(&path)
}

fn reader(path: &Path) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags(path, flags)?)
}

/// SQLite gives its side files the permissions of the database.
fn create_private(path: &Path, truncate: bool) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(truncate).open(path)
}

fn readable_format(database: &Connection) -> Result<u32, Error> {
    let format = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT { Err(Error::TooNew(format)) } else { Ok(format) }
}

fn create_tables(database: &Connection) -> Result<(), Error> {
    database.execute_batch(include_str!("schema.sql"))?;
    Ok(database.pragma_update(None, "user_version", FORMAT)?)
}

/// Has `fill` write a journal for `directory`, which gets its name only once it is whole.
fn create_whole(
    directory: &Path,
    fill: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    require_own_journal(directory)?;
    let (partial, whole) = (directory.join("journal.partial"), directory.join(FILE));
    if whole.exists() {
        return Err(Error::Store(format!("{} exists already", whole.display()).into()));
    }
    let copy = create_private(&partial, true)?;
    fill(&partial).inspect_err(|_| drop(std::fs::remove_file(&partial)))?;
    copy.sync_all()?;
    std::fs::rename(partial, whole)?;
    Ok(File::open(directory)?.sync_all()?)
}

pub(super) fn export(directory: &Path, sink: Sink) -> Result<(), Error> {
    let mut source = source(directory)?;
    let snapshot = source.transaction()?;
    readable_format(&snapshot)?;
    let mut batch = Vec::new();
    for (table, rewrite) in sql::TABLES {
        select(&snapshot, &statement!(format!("SELECT * FROM {table}")), |row| {
            batch.push(rewrite(row)?);
            if batch.len() < BATCH { Ok(()) } else { sink(&std::mem::take(&mut batch)) }
        })?;
    }
    sink(&batch)
}

pub(super) fn import(
    directory: &Path,
    export: impl FnOnce(Sink) -> Result<(), Error>,
) -> Result<(), Error> {
    create_whole(directory, |partial| {
        let mut copy = Connection::open(partial)?;
        let transaction = copy.transaction()?;
        create_tables(&transaction)?;
        export(&mut |writes| apply(&transaction, writes))?;
        Ok(transaction.commit()?)
    })
}

impl Journal for SqliteJournal {
    fn commit(&self, writes: &[Write]) -> Result<(), Error> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = writer.transaction()?;
        apply(&transaction, writes)?;
        Ok(transaction.commit()?)
    }

    fn entries(&self, kind: &str, key: Option<&str>) -> Result<Vec<(Name, String)>, Error> {
        self.read(|database| select(database, &sql::select_entries(kind, key), sql::entry))
    }

    fn reservations(&self, filter: &Filter) -> Result<Vec<Stored>, Error> {
        self.read(|database| {
            select(database, &sql::select_reservations(filter), |row| {
                let reservation = sql::reservation(row)?;
                let sql = "SELECT * FROM bookings WHERE reservation = $1 ORDER BY occurrence";
                let bookings = select(database, &statement!(sql, reservation.id), sql::booking)?;
                Ok((reservation, bookings))
            })
        })
    }

    fn bookings(&self, Span(start, end): Span) -> Result<Vec<BookingRecord>, Error> {
        // Fetching in the order of the file is several times faster than in that of the index.
        let sql = "SELECT * FROM bookings WHERE rowid IN
                   (SELECT rowid FROM bookings WHERE ends > $1 AND ends >> 30 >= $1 >> 30 AND starts < $2)";
        self.read(|database| select(database, &statement!(sql, start, end), sql::booking))
    }

    fn events(
        &self,
        after: u64,
        reservation: Option<u64>,
        limit: usize,
    ) -> Result<Vec<EventRecord>, Error> {
        let query = sql::select_events(after, reservation, limit);
        self.read(|database| select(database, &query, sql::event))
    }
}

fn apply(database: &Connection, writes: &[Write]) -> Result<(), Error> {
    let run = |Statement { sql, values }| {
        database.prepare_cached(&sql)?.execute(params_from_iter(values))?;
        Ok(())
    };
    writes.iter().try_for_each(|write| sql::apply(write, run))
}

fn select<T>(
    database: &Connection,
    query: &Statement,
    mut read: impl FnMut(&dyn Row) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let mut prepared = database.prepare_cached(&query.sql)?;
    prepared.query_and_then(params_from_iter(&query.values), |row| read(row))?.collect()
}

impl ToSql for Value<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => text.as_deref().into(),
        }))
    }
}

impl Row for rusqlite::Row<'_> {
    fn integer(&self, column: usize) -> Result<i64, Error> {
        Ok(self.get(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&str>, Error> {
        self.get_ref(column)?.as_str_or_null().map_err(|error| Error::Damaged(error.to_string()))
    }
}
