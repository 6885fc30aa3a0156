//! The journal in one SQLite file.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, Row, params, params_from_iter};
use serde::de::DeserializeOwned;

use super::{
    BookingRecord, Error, EventRecord, FORMAT, Filter, Journal, ReservationRecord, Span, Stored,
    Write,
};
use crate::Name;

const FILE: &str = "journal.db";
const ONE_OFF: i64 = -1;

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
        let path = directory.join(FILE);
        create_private(&path, false)?;
        let mut writer = Connection::open(&path)?;
        let format = writer.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if format > FORMAT {
            return Err(Error::TooNew(format));
        }
        writer.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -32768;",
        )?;
        if format == 0 {
            let transaction = writer.transaction()?;
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
            transaction.commit()?;
        }
        Ok(Self { path, readers: Mutex::default(), writer: Mutex::new(writer), _lock: lock })
    }

    /// Copies the journal in one directory, as one commit left it, to another that has none.
    /// A server may be using it meanwhile.
    pub fn back_up(from: &Path, to: &Path) -> Result<(), Error> {
        let source = reader(&from.join(FILE))?;
        // The copy gets its name only once it is whole.
        let (partial, whole) = (to.join("journal.partial"), to.join(FILE));
        if whole.exists() {
            return Err(Error::Store(format!("{} exists already", whole.display()).into()));
        }
        let copy = create_private(&partial, true)?;
        source.execute("VACUUM INTO ?", [std::path::absolute(&partial)?.to_string_lossy()])?;
        copy.sync_all()?;
        std::fs::rename(partial, whole)?;
        Ok(File::open(to)?.sync_all()?)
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

impl Journal for SqliteJournal {
    fn commit(&self, writes: &[Write]) -> Result<(), Error> {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = writer.transaction()?;
        writes.iter().try_for_each(|write| apply(&transaction, write))?;
        Ok(transaction.commit()?)
    }

    fn entries(&self, kind: &str, key: Option<&str>) -> Result<Vec<(Name, String)>, Error> {
        let entry = |row: &Row| Ok((name(row, 0)?, row.get(1)?));
        self.read(|database| match key {
            Some(key) => {
                let sql = "SELECT key, value FROM entries WHERE kind = ? AND key = ?";
                select(database, sql, [kind, key], entry)
            }
            None => {
                let sql = "SELECT key, value FROM entries WHERE kind = ? ORDER BY key";
                select(database, sql, [kind], entry)
            }
        })
    }

    fn reservations(&self, filter: &Filter) -> Result<Vec<Stored>, Error> {
        let (sql, values) = selection(filter)?;
        self.read(|database| {
            select(database, &sql, params_from_iter(values), |row| {
                let reservation = reservation(row)?;
                let sql = "SELECT * FROM bookings WHERE reservation = ? ORDER BY occurrence";
                let bookings = select(database, sql, [reservation.id], booking)?;
                Ok((reservation, bookings))
            })
        })
    }

    fn bookings(&self, Span(start, end): Span) -> Result<Vec<BookingRecord>, Error> {
        // Fetching in the order of the file is several times faster than in that of the index.
        let sql = "SELECT * FROM bookings WHERE rowid IN
                   (SELECT rowid FROM bookings WHERE ends > ? AND starts < ?)";
        self.read(|database| select(database, sql, [start, end], booking))
    }

    fn events(
        &self,
        after: u64,
        reservation: Option<u64>,
        limit: usize,
    ) -> Result<Vec<EventRecord>, Error> {
        let condition = if reservation.is_some() { "reservation = ?2" } else { "?2 IS NULL" };
        let sql = format!(
            "SELECT * FROM events WHERE number > ?1 AND {condition} ORDER BY number LIMIT ?3"
        );
        let values = params![signed(after), reservation.map(signed), signed(limit)];
        self.read(|database| {
            select(database, &sql, values, |row| {
                let (number, at) = (row.get(0)?, row.get(1)?);
                Ok(EventRecord { number, at, reservation: row.get(2)?, text: row.get(3)? })
            })
        })
    }
}

fn apply(database: &Connection, write: &Write) -> Result<(), Error> {
    let run = |sql: &str, values: &[&dyn rusqlite::ToSql]| {
        database.prepare_cached(sql)?.execute(values).map(drop)
    };
    #[rustfmt::skip]
    match write {
        Write::Reservation(record) => run(
            "INSERT INTO reservations VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
             ON CONFLICT (id) DO UPDATE SET name = ?2, owner = ?3, queue = ?4, status = ?5,
                 starts = ?7, ends = ?8, request = ?11, expanded = ?12, refusal = ?13",
            params![
                record.id, &*record.name, &*record.user, &*record.queue, &*record.status,
                record.submitted, record.span.0, record.span.1, record.key, record.digest,
                record.request, record.expanded.as_ref().map(serde_json::to_string).transpose()?,
                record.refusal,
            ],
        )?,
        Write::Booking(record) => run(
            "INSERT OR REPLACE INTO bookings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                record.reservation, record.occurrence.unwrap_or(ONE_OFF), record.window.0,
                record.window.1, serde_json::to_string(&record.standing)?,
                serde_json::to_string(&record.blocks)?, record.request, record.reason,
                record.extent().0, record.extent().1,
            ],
        )?,
        Write::Unbook { reservation, occurrence } => run(
            "DELETE FROM bookings WHERE reservation = ? AND occurrence = ?",
            params![reservation, occurrence.unwrap_or(ONE_OFF)],
        )?,
        Write::Event(event) => run(
            "INSERT INTO events VALUES (?, ?, ?, ?)",
            params![event.number, event.at, event.reservation, event.text],
        )?,
        Write::Entry { kind, key, value: Some(value) } => run(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", params![&**kind, &**key, value],
        )?,
        Write::Entry { kind, key, value: None } => run(
            "DELETE FROM entries WHERE kind = ? AND key = ?", params![&**kind, &**key],
        )?,
        Write::Forget(before) => [
            "DELETE FROM reservations WHERE ends < ?1",
            "DELETE FROM bookings WHERE ends < ?1",
            "DELETE FROM events WHERE number < coalesce(
                 (SELECT number FROM events WHERE at >= ?1 ORDER BY number LIMIT 1), 1 << 62)",
        ].into_iter().try_for_each(|sql| run(sql, params![before]))?,
    };
    Ok(())
}

/// The query for `filter`, and the values that it is to be run with.
fn selection(filter: &Filter) -> Result<(String, Vec<Value>), Error> {
    let (mut sql, mut values) = ("SELECT * FROM reservations WHERE true".to_owned(), Vec::new());
    let mut and = |condition: &str, with: &[Value]| {
        sql += " AND ";
        sql += condition;
        values.extend_from_slice(with);
    };
    let text = |text: &str| Value::Text(text.to_owned());
    let (follows, order) = if filter.newest_first { ("id < ?", "DESC") } else { ("id > ?", "ASC") };
    filter.id.inspect(|&id| and("id = ?", &[signed(id).into()]));
    filter.cursor.inspect(|&id| and(follows, &[signed(id).into()]));
    for (condition, value) in [
        ("owner = ?", filter.user.as_deref()),
        ("key = ?", filter.key.as_deref()),
        ("queue = ?", filter.queue.as_deref()),
        ("name = ?", filter.name.as_deref()),
    ] {
        value.inspect(|value| and(condition, &[text(value)]));
    }
    for (condition, span) in [
        ("+ends > ? AND starts < ?", filter.during),
        ("submitted >= ? AND submitted < ?", filter.submitted),
    ] {
        span.inspect(|span| and(condition, &[span.0.into(), span.1.into()]));
    }
    if let Some((user, queues)) = &filter.visible_to {
        let condition = "(owner = ? OR queue IN (SELECT value FROM json_each(?)))";
        and(condition, &[text(user), serde_json::to_string(queues)?.into()]);
    }
    if let Some(statuses) = &filter.statuses {
        and(
            "status IN (SELECT value FROM json_each(?))",
            &[serde_json::to_string(statuses)?.into()],
        );
    }
    if filter.recurring {
        and("expanded IS NOT NULL", &[]);
    }
    values.push(filter.limit.map_or(-1, signed).into());
    Ok((format!("{sql} ORDER BY id {order} LIMIT ?"), values))
}

fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn select<T>(
    database: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
    read: impl FnMut(&Row) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    database.prepare_cached(sql)?.query_and_then(values, read)?.collect()
}

fn text<'a>(row: &'a Row, column: usize) -> Result<&'a str, Error> {
    row.get_ref(column)?.as_str().map_err(|error| Error::Damaged(error.to_string()))
}

fn name(row: &Row, column: usize) -> Result<Name, Error> {
    text(row, column).map(Name::new)
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T, Error> {
    Ok(serde_json::from_str(text(row, column)?)?)
}

fn reservation(row: &Row) -> Result<ReservationRecord, Error> {
    let expanded: Option<String> = row.get(11)?;
    Ok(ReservationRecord {
        id: row.get(0)?,
        name: name(row, 1)?,
        user: name(row, 2)?,
        queue: name(row, 3)?,
        status: name(row, 4)?,
        submitted: row.get(5)?,
        span: Span(row.get(6)?, row.get(7)?),
        key: row.get(8)?,
        digest: row.get(9)?,
        request: row.get(10)?,
        expanded: expanded.as_deref().map(serde_json::from_str).transpose()?,
        refusal: row.get(12)?,
    })
}

fn booking(row: &Row) -> Result<BookingRecord, Error> {
    Ok(BookingRecord {
        reservation: row.get(0)?,
        occurrence: Some(row.get(1)?).filter(|&start| start != ONE_OFF),
        window: Span(row.get(2)?, row.get(3)?),
        standing: json(row, 4)?,
        blocks: json(row, 5)?,
        request: row.get(6)?,
        reason: row.get(7)?,
    })
}
