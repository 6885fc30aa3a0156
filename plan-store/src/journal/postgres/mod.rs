//! The journal in PostgreSQL, which several servers can share.

mod connection;
mod database;
mod lease;
mod transfer;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio_postgres::Row;

use connection::{Pool, for_up_to};
pub use database::Database;
use lease::Lease;
pub use lease::{Candidate, Election};
pub(super) use transfer::{export, import};

use super::sql::{self, Statement, Value, statement};
use super::{BookingRecord, Error, EventRecord, Filter, Journal, Span, Stored, Write};
use crate::Name;

/// The pause between attempts to learn what became of a commit.
const SETTLE_PAUSE: Duration = Duration::from_millis(100);

/// The database may not notice that a connection broke, and must not keep the fence locked for it.
const LET_GO: &str = "SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// The count also catches a database that has lost commits, as a promoted replica may have.
const PASS_FENCE: &str =
    "UPDATE fence SET commits = commits + 1 WHERE term = $1 AND commits = $2 RETURNING commits";

/// A [`Journal`] for one term of leadership, which a [`Candidate`] wins.
///
/// Its calls block, so a single-threaded Tokio runtime must not make them.
pub struct PostgresJournal {
    pool: Pool,
    lease: Arc<Lease>,
    /// How many the database has seen. The writer holds this for the whole of a commit.
    commits: Mutex<i64>,
}

impl PostgresJournal {
    fn new(database: Database, lease: Arc<Lease>, commits: i64) -> Self {
        Self { pool: Pool::new(database), lease, commits: commits.into() }
    }

    /// Whether the term is over for good. Until then a journal that does not
    /// [lead](Journal::leads) may do so again, as when the database is back from a restart.
    pub fn is_deposed(&self) -> bool {
        self.lease.is_over()
    }

    /// Ends the term, so that another server can take over at once.
    pub fn resign(&self) {
        self.lease.give_up();
    }

    /// Learns whether the commit that followed `before` others was stored, its answer being lost.
    fn settle(&self, before: i64) -> Result<bool, Error> {
        let patience = &for_up_to(self.lease.length);
        while patience() {
            // The lock waits for that commit, should it still be under way.
            let sql = "SELECT commits FROM fence WHERE term = $1 FOR SHARE";
            let query = statement!(sql, &*self.lease.term);
            match self.pool.with(patience, |connection| connection.rows(query, patience)) {
                Ok(rows) => match rows.first().and_then(|row| row.try_get::<_, i64>(0).ok()) {
                    Some(commits) => return Ok(commits > before),
                    None => break,
                },
                Err(_) => std::thread::sleep(SETTLE_PAUSE),
            }
        }
        // What the writer has in memory may now be wrong. The next term reads everything again.
        self.lease.end();
        Err(Error::Unsettled)
    }

    fn read(&self, queries: &[Statement]) -> Result<Vec<Vec<Row>>, Error> {
        // PostgreSQL's text cannot hold a NUL, so nothing matches one, and asking is an error.
        let has_nul =
            |value: &Value| matches!(value, Value::Text(Some(text)) if text.contains('\0'));
        if queries.iter().flat_map(|query| &query.values).any(has_nul) {
            return Ok(Vec::new());
        }
        let patience = &|| self.leads();
        self.pool.with(patience, |connection| connection.run(queries, patience))
    }

    fn select<T>(
        &self,
        query: Statement,
        read: fn(&dyn sql::Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.read(&[query])?.iter().flatten().map(|row| read(row)).collect()
    }
}

impl Drop for PostgresJournal {
    fn drop(&mut self) {
        if !self.is_deposed() {
            self.resign();
        }
    }
}

fn statements(writes: &[Write]) -> Result<Vec<Statement<'_>>, Error> {
    let mut statements = Vec::with_capacity(writes.len());
    for write in writes {
        sql::apply(write, |statement| {
            statements.push(statement);
            Ok(())
        })?;
    }
    Ok(statements)
}

impl Journal for PostgresJournal {
    fn commit(&self, writes: &[Write]) -> Result<(), Error> {
        let mut commits = self.commits.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.leads() {
            return Err(Error::Deposed);
        }
        let (patience, mut is_in_doubt) = (&|| self.leads(), false);
        let begin = [
            statement!("BEGIN"),
            statement!(LET_GO),
            statement!(PASS_FENCE, &*self.lease.term, *commits),
        ];
        let outcome = self.pool.with(patience, |connection| {
            if connection.run(&begin, patience)?.iter().all(Vec::is_empty) {
                self.lease.end();
                return Err(Error::Deposed);
            }
            connection.run(&statements(writes)?, patience)?;
            is_in_doubt = true;
            connection.script("COMMIT", patience)
        });
        if outcome.is_ok() || (is_in_doubt && self.settle(*commits)?) {
            *commits += 1;
            return Ok(());
        }
        outcome
    }

    fn leads(&self) -> bool {
        self.lease.holds()
    }

    fn entries(&self, kind: &str, key: Option<&str>) -> Result<Vec<(Name, String)>, Error> {
        self.select(sql::select_entries(kind, key), sql::entry)
    }

    fn reservations(&self, filter: &Filter) -> Result<Vec<Stored>, Error> {
        let chosen = sql::select_reservations(filter);
        let sql = format!(
            "SELECT bookings.* FROM ({}) AS chosen JOIN bookings ON reservation = chosen.id
             ORDER BY occurrence",
            chosen.sql
        );
        let theirs = Statement { sql: sql.into(), values: chosen.values.clone() };
        let begin = statement!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        let answers = self.read(&[begin, chosen, theirs, statement!("COMMIT")])?;
        let [_, reservations, rows, _] = &answers[..] else { return Ok(Vec::new()) };
        let mut bookings = FxHashMap::<u64, Vec<_>>::default();
        for row in rows {
            let booking = sql::booking(row)?;
            bookings.entry(booking.reservation).or_default().push(booking);
        }
        let stored = reservations.iter().map(|row| {
            let reservation = sql::reservation(row)?;
            let bookings = bookings.remove(&reservation.id).unwrap_or_default();
            Ok((reservation, bookings))
        });
        stored.collect()
    }

    fn bookings(&self, Span(start, end): Span) -> Result<Vec<BookingRecord>, Error> {
        let sql = "SELECT * FROM bookings WHERE ends > $1 AND starts < $2 ORDER BY reservation";
        self.select(statement!(sql, start, end), sql::booking)
    }

    fn events(
        &self,
        after: u64,
        reservation: Option<u64>,
        limit: usize,
    ) -> Result<Vec<EventRecord>, Error> {
        self.select(sql::select_events(after, reservation, limit), sql::event)
    }
}
