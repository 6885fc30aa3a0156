//! Who leads: whoever holds the lease, which runs by the database's clock.
//!
//! The lease only says when another may take over. What keeps an old leader from writing is the
//! fence: a takeover puts a new term there, and a commit checks the term under the row's lock.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::connection::{Pool, for_up_to};
use super::{Database, PostgresJournal};
use crate::journal::sql::{self, Statement, statement};
use crate::journal::{Error, Write};

/// Renewals in the length of a lease.
const RENEWALS: u32 = 6;
/// How long the first contact with the database may take.
const START_TIME: Duration = Duration::from_secs(30);

const LEADER: &str = "SELECT address FROM lease WHERE expires > clock_timestamp()";

/// A leader that froze in the middle of a commit holds a lock for as long as it is connected.
/// What began after the lease ended is a rival's takeover, and is given time.
const DISCONNECT_FROZEN: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid), lease
    WHERE expires <= clock_timestamp()
        AND xact_start < greatest(expires, clock_timestamp() - interval '10 s')
        AND datname = current_database() AND relation IN ('fence'::regclass, 'lease'::regclass)
        AND mode = 'RowExclusiveLock'";

/// Terms are random, so that none comes twice even if the database is put back to an earlier day.
const TAKE_OVER: &str = "
    WITH won AS (
        UPDATE lease SET term = gen_random_uuid(), address = $1,
            expires = clock_timestamp() + $2::bigint * interval '1 ms'
        WHERE expires <= clock_timestamp() AND set_config('lock_timeout', '250ms', true) <> ''
        RETURNING term)
    UPDATE fence SET term = won.term FROM won RETURNING fence.term, commits";

/// A lease that has run out can be renewed as long as nobody has taken over.
const RENEW: &str = "
    UPDATE lease SET expires = clock_timestamp() + $2::bigint * interval '1 ms'
    WHERE term = $1 RETURNING term";

/// A server that would like to lead.
pub struct Candidate {
    pool: Arc<Pool>,
    address: String,
    length: Duration,
}

/// What came of standing for election.
pub enum Election {
    /// It leads until it drops the journal or is [deposed](PostgresJournal::is_deposed).
    Won(Box<PostgresJournal>),
    /// Another leads, at this address if that is known yet.
    Lost(Option<String>),
}

impl Candidate {
    /// Starts a journal in `database` unless it has one. Others will send clients to `address`, and
    /// take over once they have not heard from this server for the `length` of a lease.
    pub fn new(database: Database, address: &str, length: Duration) -> Result<Self, Error> {
        let (pool, patience) = (Arc::new(Pool::new(database)), &for_up_to(START_TIME));
        pool.with(patience, |connection| connection.provide_journal(patience))?;
        Ok(Self { pool, address: address.to_owned(), length })
    }

    /// The value of that entry of the journal.
    pub fn entry(&self, kind: &str, key: &str) -> Result<Option<String>, Error> {
        let found = self.run(sql::select_entries(kind, Some(key)))?.pop();
        found.map(|row| Ok(sql::entry(&row)?.1)).transpose()
    }

    /// Leaves an empty entry for the leader to find. It passes no fence, so `kind` must be one
    /// that no leader keeps in memory.
    pub fn leave_entry(&self, kind: &str, key: &str) -> Result<(), Error> {
        let entry = Write::Entry { kind: kind.into(), key: key.into(), value: Some(String::new()) };
        sql::apply(&entry, |statement| self.run(statement).map(drop))
    }

    fn run(&self, statement: Statement) -> Result<Vec<tokio_postgres::Row>, Error> {
        let patience = &for_up_to(self.length);
        self.pool.with(patience, |connection| connection.rows(statement, patience))
    }

    /// Takes the lead if nobody has it.
    pub fn stand(&self) -> Result<Election, Error> {
        let patience = &for_up_to(self.length);
        self.pool.with(patience, |connection| {
            if let Some(leader) = connection.rows(statement!(LEADER), patience)?.first() {
                return Ok(Election::Lost(Some(leader.try_get(0)?)));
            }
            // A later release may have led since the start.
            connection.has_journal(patience)?;
            connection.rows(statement!(DISCONNECT_FROZEN), patience)?;
            let asked = Moment::now();
            let take_over = statement!(TAKE_OVER, &*self.address, millis(self.length));
            let Some(won) = connection.rows(take_over, patience)?.pop() else {
                return Ok(Election::Lost(None));
            };
            let lease = Lease::keep(Arc::clone(&self.pool), won.try_get(0)?, self.length, asked)?;
            let journal = PostgresJournal::new(self.pool.database.clone(), lease, won.try_get(1)?);
            Ok(Election::Won(Box::new(journal)))
        })
    }
}

fn millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// By both clocks: one stands still while the machine is suspended, and the other can be set back.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// A term of leadership, which a thread renews until it is over.
pub(super) struct Lease {
    pub term: String,
    pub length: Duration,
    pool: Arc<Pool>,
    /// When the last renewal that succeeded was asked for, which is before the database made it.
    renewed: Mutex<Moment>,
    is_over: AtomicBool,
}

impl Lease {
    fn keep(
        pool: Arc<Pool>,
        term: String,
        length: Duration,
        asked: Moment,
    ) -> Result<Arc<Self>, Error> {
        let lease =
            Arc::new(Self { term, length, pool, renewed: asked.into(), is_over: false.into() });
        let kept = Arc::clone(&lease);
        thread::Builder::new().name("lease".into()).spawn(move || {
            while !kept.is_over() {
                // If this fails the lease runs out, which is all that needs to happen.
                kept.renew().ok();
                thread::sleep(length / RENEWALS);
            }
        })?;
        Ok(lease)
    }

    fn renew(&self) -> Result<(), Error> {
        let (asked, patience) = (Moment::now(), &for_up_to(self.length));
        let renew = statement!(RENEW, &*self.term, millis(self.length));
        if self.pool.with(patience, |connection| connection.rows(renew, patience))?.is_empty() {
            self.end();
        } else {
            *self.renewed.lock().unwrap_or_else(PoisonError::into_inner) = asked;
        }
        Ok(())
    }

    /// It counts as run out a little early here, since clocks do not run at quite the same rate.
    pub fn holds(&self) -> bool {
        let renewed = *self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
        !self.is_over() && renewed.elapsed() < self.length.mul_f32(0.9)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::SeqCst)
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::SeqCst);
    }

    /// Ends it, and spares the next leader the wait if the database can be told.
    pub fn give_up(&self) {
        self.end();
        let sql = "UPDATE lease SET term = '', expires = clock_timestamp() WHERE term = $1";
        let (release, patience) = (statement!(sql, &*self.term), &for_up_to(self.length));
        self.pool.with(patience, |connection| connection.rows(release, patience)).ok();
    }
}
