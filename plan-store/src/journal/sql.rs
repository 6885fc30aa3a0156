//! The SQL that both stores speak: statements for writes and filters, and records from rows.
//!
//! A condition on `ends >> 30` adds nothing to the one beside it, but lets SQLite use its index.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use super::{BookingRecord, Error, EventRecord, Filter, ReservationRecord, Span, Write};
use crate::Name;

/// What a one-off has in the column `occurrence`, which is part of the key and so cannot be null.
const ONE_OFF: i64 = -1;

/// Turns a row into the write that would store it.
type Rewrite = fn(&dyn Row) -> Result<Write, Error>;

/// Every table of records.
pub(super) const TABLES: [(&str, Rewrite); 4] = [
    ("entries", |row| {
        let value = Some(text(row, 2)?.to_owned());
        Ok(Write::Entry { kind: text(row, 0)?.into(), key: text(row, 1)?.into(), value })
    }),
    ("reservations", |row| reservation(row).map(Write::Reservation)),
    ("bookings", |row| booking(row).map(Write::Booking)),
    ("events", |row| event(row).map(Write::Event)),
];

/// A parameter.
#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Integer(i64),
    Text(Option<Cow<'a, str>>),
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(number.try_into().unwrap_or(i64::MAX))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl<'a> From<&'a Option<String>> for Value<'a> {
    fn from(text: &'a Option<String>) -> Self {
        Self::Text(text.as_deref().map(Cow::from))
    }
}

/// SQL with parameters from `$1` on, and their values. SQLite numbers them as they first appear.
#[derive(Clone, Debug)]
pub(super) struct Statement<'a> {
    pub sql: Cow<'static, str>,
    pub values: Vec<Value<'a>>,
}

macro_rules! statement {
    ($sql:expr $(, $value:expr)* $(,)?) => {
        $crate::journal::sql::Statement { sql: $sql.into(), values: vec![$($value.into()),*] }
    };
}
pub(super) use statement;

impl<'a> Statement<'a> {
    /// Appends `sql`, in which each `?` stands for the next of `values`.
    fn push(&mut self, sql: &str, values: impl IntoIterator<Item = Value<'a>>) {
        let (mut pieces, text) = (sql.split('?'), self.sql.to_mut());
        text.extend(pieces.next());
        for (piece, value) in pieces.zip(values) {
            self.values.push(value);
            *text += &format!("${}{piece}", self.values.len());
        }
    }
}

/// Hands the statements that make `write` to `run`.
#[rustfmt::skip]
pub(super) fn apply<'a>(
    write: &'a Write,
    mut run: impl FnMut(Statement<'a>) -> Result<(), Error>,
) -> Result<(), Error> {
    let json = |text: Option<String>| Value::Text(text.map(Cow::from));
    match write {
        Write::Reservation(record) => run(statement!(
            "INSERT INTO reservations VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
             ON CONFLICT (id) DO UPDATE SET name = $2, owner = $3, queue = $4, status = $5,
                 starts = $7, ends = $8, request = $11, expanded = $12, refusal = $13",
            record.id, &*record.name, &*record.user, &*record.queue, &*record.status,
            record.submitted, record.span.0, record.span.1, &record.key, &record.digest,
            &*record.request, json(record.expanded.as_ref().map(serde_json::to_string).transpose()?),
            &record.refusal,
        )),
        Write::Booking(record) => run(statement!(
            "INSERT INTO bookings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (reservation, occurrence) DO UPDATE SET window_starts = $3, window_ends = $4,
                 standing = $5, blocks = $6, request = $7, reason = $8, starts = $9, ends = $10",
            record.reservation, record.occurrence.unwrap_or(ONE_OFF), record.window.0,
            record.window.1, json(Some(serde_json::to_string(&record.standing)?)),
            json(Some(serde_json::to_string(&record.blocks)?)), &*record.request, &record.reason,
            record.extent().0, record.extent().1,
        )),
        Write::Unbook { reservation, occurrence } => run(statement!(
            "DELETE FROM bookings WHERE reservation = $1 AND occurrence = $2",
            *reservation, occurrence.unwrap_or(ONE_OFF),
        )),
        Write::Event(event) => run(statement!(
            "INSERT INTO events VALUES ($1, $2, $3, $4)",
            event.number, event.at, event.reservation, &*event.text,
        )),
        Write::Entry { kind, key, value: Some(value) } => run(statement!(
            "INSERT INTO entries VALUES ($1, $2, $3) ON CONFLICT (kind, key) DO UPDATE SET value = $3",
            &**kind, &**key, &**value,
        )),
        Write::Entry { kind, key, value: None } => run(statement!(
            "DELETE FROM entries WHERE kind = $1 AND key = $2", &**kind, &**key,
        )),
        Write::Forget(before) => [
            "DELETE FROM reservations WHERE ends < $1 AND ends >> 30 <= $1 >> 30",
            "DELETE FROM bookings WHERE ends < $1 AND ends >> 30 <= $1 >> 30",
            "DELETE FROM events WHERE number < coalesce(
                 (SELECT number FROM events WHERE at >= $1 ORDER BY number LIMIT 1),
                 9223372036854775807)",
        ].into_iter().try_for_each(|sql| run(statement!(sql, *before))),
    }
}

pub(super) fn select_entries<'a>(kind: &'a str, key: Option<&'a str>) -> Statement<'a> {
    let mut query = statement!("SELECT key, value FROM entries WHERE kind = $1", kind);
    key.inspect(|&key| query.push(" AND key = ?", [key.into()]));
    query.push(" ORDER BY key", []);
    query
}

pub(super) fn select_events(after: u64, of: Option<u64>, limit: usize) -> Statement<'static> {
    let mut query = statement!("SELECT * FROM events WHERE number > $1", after);
    of.inspect(|&id| query.push(" AND reservation = ?", [id.into()]));
    query.push(" ORDER BY number LIMIT ?", [(limit as u64).into()]);
    query
}

pub(super) fn select_reservations(filter: &Filter) -> Statement<'_> {
    let mut query = statement!("SELECT * FROM reservations WHERE true");
    let (follows, order) = if filter.newest_first { ('<', "DESC") } else { ('>', "ASC") };
    filter.id.inspect(|&id| query.push(" AND id = ?", [id.into()]));
    filter.cursor.inspect(|&id| query.push(&format!(" AND id {follows} ?"), [id.into()]));
    for (condition, value) in [
        (" AND owner = ?", filter.user.as_deref()),
        (" AND key = ?", filter.key.as_deref()),
        (" AND queue = ?", filter.queue.as_deref()),
        (" AND name = ?", filter.name.as_deref()),
    ] {
        value.inspect(|&value| query.push(condition, [value.into()]));
    }
    for (condition, span) in [
        (" AND +ends > ? AND starts < ?", filter.during),
        (" AND submitted >= ? AND submitted < ?", filter.submitted),
    ] {
        span.inspect(|span| query.push(condition, [span.0.into(), span.1.into()]));
    }
    // The `NULL` matches nothing, and lets a list be empty.
    let list = |names: &[Name]| format!("(NULL{})", ", ?".repeat(names.len()));
    if let Some((user, queues)) = &filter.visible_to {
        let names = std::iter::once(user).chain(queues).map(|name| name.as_str().into());
        query.push(&format!(" AND (owner = ? OR queue IN {})", list(queues)), names);
    }
    if let Some(statuses) = &filter.statuses {
        let names = statuses.iter().map(|name| name.as_str().into());
        query.push(&format!(" AND status IN {}", list(statuses)), names);
    }
    if filter.recurring {
        query.push(" AND expanded IS NOT NULL", []);
    }
    if filter.refused {
        query.push(" AND refusal IS NOT NULL", []);
    }
    if let Some((Span(start, end), Span(since, _))) = filter.promised.zip(filter.during) {
        let sql = " AND id IN (SELECT id FROM reservations WHERE expanded IS NOT NULL UNION
            SELECT reservation FROM bookings WHERE ends >= ? AND ends >> 30 >= ?
                AND (occurrence <> -1 OR (window_ends > ? AND window_starts < ?)))";
        query.push(sql, [since, since >> 30, start, end].map(Value::from));
    }
    let limit = filter.limit.map_or(u64::MAX, |limit| limit as u64);
    query.push(&format!(" ORDER BY id {order} LIMIT ?"), [limit.into()]);
    query
}

/// A row of either store.
pub(super) trait Row {
    fn integer(&self, column: usize) -> Result<i64, Error>;
    fn text(&self, column: usize) -> Result<Option<&str>, Error>;
}

fn text(row: &dyn Row, column: usize) -> Result<&str, Error> {
    row.text(column)?.ok_or_else(|| Error::Damaged(format!("column {column} is null")))
}

fn count(row: &dyn Row, column: usize) -> Result<u64, Error> {
    u64::try_from(row.integer(column)?)
        .map_err(|_| Error::Damaged(format!("column {column} is negative")))
}

fn json<T: DeserializeOwned>(row: &dyn Row, column: usize) -> Result<T, Error> {
    Ok(serde_json::from_str(text(row, column)?)?)
}

pub(super) fn entry(row: &dyn Row) -> Result<(Name, String), Error> {
    Ok((text(row, 0)?.into(), text(row, 1)?.to_owned()))
}

pub(super) fn reservation(row: &dyn Row) -> Result<ReservationRecord, Error> {
    Ok(ReservationRecord {
        id: count(row, 0)?,
        name: text(row, 1)?.into(),
        user: text(row, 2)?.into(),
        queue: text(row, 3)?.into(),
        status: text(row, 4)?.into(),
        submitted: row.integer(5)?,
        span: Span(row.integer(6)?, row.integer(7)?),
        key: row.text(8)?.map(str::to_owned),
        digest: row.text(9)?.map(str::to_owned),
        request: text(row, 10)?.to_owned(),
        expanded: row.text(11)?.map(serde_json::from_str).transpose()?,
        refusal: row.text(12)?.map(str::to_owned),
    })
}

pub(super) fn booking(row: &dyn Row) -> Result<BookingRecord, Error> {
    Ok(BookingRecord {
        reservation: count(row, 0)?,
        occurrence: Some(row.integer(1)?).filter(|&start| start != ONE_OFF),
        window: Span(row.integer(2)?, row.integer(3)?),
        standing: json(row, 4)?,
        blocks: json(row, 5)?,
        request: text(row, 6)?.to_owned(),
        reason: row.text(7)?.map(str::to_owned),
    })
}

pub(super) fn event(row: &dyn Row) -> Result<EventRecord, Error> {
    Ok(EventRecord {
        number: count(row, 0)?,
        at: row.integer(1)?,
        reservation: count(row, 2)?,
        text: text(row, 3)?.to_owned(),
    })
}
