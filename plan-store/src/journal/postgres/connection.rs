//! Blocking calls to PostgreSQL that can be given up.
//!
//! A database that is cut off answers nothing, not even with an error. So the driver is the
//! asynchronous one, and every wait asks its caller from time to time whether to go on.

use std::io;
use std::pin::pin;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use rustc_hash::FxHashMap;
use tokio::runtime::{self, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Row};

use super::Database;
use crate::journal::sql::{self, Statement, Value};
use crate::journal::{Error, FORMAT};

/// How often a wait asks whether to go on.
const GLANCE: Duration = Duration::from_millis(50);
/// Filters make many different statements, and the database keeps each that is prepared.
const PREPARED_LIMIT: usize = 64;

/// What the journal counts on, whatever the database's own defaults are.
const SESSION: &str = "
    SET search_path = resplan;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("postgres")
        .enable_all()
        .build()
});

/// Says whether to go on waiting.
pub(super) type Patience<'a> = &'a dyn Fn() -> bool;

pub(super) fn for_up_to(time: Duration) -> impl Fn() -> bool {
    let started = Instant::now();
    move || started.elapsed() < time
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // The driver's own words are only "db error", and the detail may quote anyone's row.
        Self::Store(match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().into(),
            (None, Some(cause)) => format!("{error}: {cause}").into(),
            (None, None) => error.into(),
        })
    }
}

fn wait<T>(
    patience: Patience,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Error> {
    let runtime = RUNTIME.as_ref().map_err(|error| Error::Store(error.into()))?;
    let watched = async {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(GLANCE, &mut work).await {
                Ok(result) => return Ok(result?),
                Err(_) if patience() => {}
                Err(_) => return Err(Error::Store("the database does not answer".into())),
            }
        }
    };
    tokio::task::block_in_place(|| runtime.block_on(watched))
}

/// Drop it after any error: that rolls back what it had begun.
pub(super) struct Connection {
    client: Client,
    driver: AbortHandle,
    prepared: FxHashMap<String, tokio_postgres::Statement>,
}

impl Connection {
    pub fn open(database: &Database, patience: Patience) -> Result<Self, Error> {
        wait(patience, async {
            let (client, driver) = database.config.connect(database.tls.clone()).await?;
            let driver = tokio::spawn(driver).abort_handle();
            let connection = Self { client, driver, prepared: FxHashMap::default() };
            connection.client.batch_execute(SESSION).await?;
            Ok(connection)
        })
    }

    /// Runs statements that have no parameters.
    pub fn script(&self, sql: &str, patience: Patience) -> Result<(), Error> {
        wait(patience, self.client.batch_execute(sql))
    }

    /// Runs `statements` in order, in one round trip once they are prepared, for the rows of each.
    pub fn run(
        &mut self,
        statements: &[Statement],
        patience: Patience,
    ) -> Result<Vec<Vec<Row>>, Error> {
        if self.prepared.len() > PREPARED_LIMIT {
            self.prepared.clear();
        }
        wait(patience, async {
            for Statement { sql, .. } in statements {
                if !self.prepared.contains_key(&**sql) {
                    self.prepared.insert(sql.to_string(), self.client.prepare(sql).await?);
                }
            }
            let (client, prepared) = (&self.client, &self.prepared);
            // Each is sent when it is first polled, which is in order.
            let queries = statements.iter().map(|Statement { sql, values }| async move {
                let values = values.iter().map(|value| match value {
                    Value::Integer(number) => number as &dyn ToSql,
                    Value::Text(text) => text,
                });
                client.query_raw(&prepared[&**sql], values).await?.try_collect().await
            });
            join_all(queries).await.into_iter().collect()
        })
    }

    pub fn rows(&mut self, query: Statement, patience: Patience) -> Result<Vec<Row>, Error> {
        Ok(self.run(&[query], patience)?.pop().unwrap_or_default())
    }

    /// Whether the database holds a journal. One of a later format is an error.
    pub fn has_journal(&mut self, patience: Patience) -> Result<bool, Error> {
        let tables = "SELECT FROM pg_tables WHERE schemaname = 'resplan' AND tablename = 'format'";
        if self.rows(sql::statement!(tables), patience)?.is_empty() {
            return Ok(false);
        }
        let later = sql::statement!("SELECT * FROM format WHERE version > $1", i64::from(FORMAT));
        match self.rows(later, patience)?.first() {
            Some(row) => {
                Err(Error::TooNew(row.try_get::<_, i64>(0)?.try_into().unwrap_or(u32::MAX)))
            }
            None => Ok(true),
        }
    }

    /// Creates the tables unless they exist. Servers may start together.
    pub fn provide_journal(&mut self, patience: Patience) -> Result<(), Error> {
        if self.has_journal(patience)? {
            return Ok(());
        }
        self.script("BEGIN; SELECT pg_advisory_xact_lock(hashtext('resplan'))", patience)?;
        if !self.has_journal(patience)? {
            self.script(include_str!("schema.sql"), patience)?;
            self.script(&format!("INSERT INTO format VALUES ({FORMAT})"), patience)?;
        }
        self.script("COMMIT", patience)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

/// The idle connections to one database.
pub(super) struct Pool {
    pub database: Database,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub fn new(database: Database) -> Self {
        Self { database, idle: Mutex::default() }
    }

    /// Runs `work` on a connection, which is kept if that succeeds.
    pub fn with<T>(
        &self,
        patience: Patience,
        work: impl FnOnce(&mut Connection) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = std::iter::from_fn(|| idle().pop()).find(|kept| !kept.client.is_closed());
        let mut connection = kept.map_or_else(|| Connection::open(&self.database, patience), Ok)?;
        // What broke one connection has most likely broken the others.
        let result = work(&mut connection).inspect_err(|_| idle().clear())?;
        idle().push(connection);
        Ok(result)
    }
}

impl sql::Row for Row {
    fn integer(&self, column: usize) -> Result<i64, Error> {
        Ok(self.try_get(column)?)
    }

    fn text(&self, column: usize) -> Result<Option<&str>, Error> {
        Ok(self.try_get(column)?)
    }
}
