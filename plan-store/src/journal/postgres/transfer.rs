//! A whole journal out of a database, or into one.

use super::connection::Connection;
use super::{Database, statements};
use crate::journal::Error;
use crate::journal::copy::{BATCH, Sink};
use crate::journal::sql::{TABLES, statement};

/// A copy takes as long as it takes.
fn patience() -> bool {
    true
}

pub(in crate::journal) fn export(database: &Database, sink: Sink) -> Result<(), Error> {
    let mut source = Connection::open(database, &patience)?;
    if !source.has_journal(&patience)? {
        return Err(Error::Store(format!("{database} holds no journal").into()));
    }
    source.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &patience)?;
    for (table, rewrite) in TABLES {
        source.script(&format!("DECLARE {table} CURSOR FOR SELECT * FROM {table}"), &patience)?;
        loop {
            let rows = source.rows(statement!(format!("FETCH {BATCH} FROM {table}")), &patience)?;
            if rows.is_empty() {
                break;
            }
            sink(&rows.iter().map(|row| rewrite(row)).collect::<Result<Vec<_>, _>>()?)?;
        }
    }
    source.script("COMMIT", &patience)
}

pub(in crate::journal) fn import(
    database: &Database,
    export: impl FnOnce(Sink) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut copy = Connection::open(database, &patience)?;
    copy.provide_journal(&patience)?;
    // A server that starts meanwhile has to wait for its lease.
    copy.script("BEGIN; LOCK lease IN EXCLUSIVE MODE", &patience)?;
    let tables = TABLES.map(|(table, _)| statement!(format!("SELECT FROM {table} LIMIT 1")));
    if copy.run(&tables, &patience)?.iter().any(|rows| !rows.is_empty()) {
        return Err(Error::Store(format!("{database} holds a journal already").into()));
    }
    let leader = statement!("SELECT FROM lease WHERE expires > clock_timestamp()");
    if !copy.rows(leader, &patience)?.is_empty() {
        return Err(Error::InUse);
    }
    copy.script("UPDATE fence SET term = ''", &patience)?;
    export(&mut |writes| copy.run(&statements(writes)?, &patience).map(drop))?;
    copy.script("COMMIT", &patience)
}
