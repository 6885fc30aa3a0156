//! Making a database stall.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use super::Scratch;
use crate::harness::Process;

impl Scratch {
    /// Keeps everyone from a table of the journal, until the result is dropped.
    pub fn lock(&self, table: &str) -> Process {
        let mut psql = Command::new("psql");
        psql.args([&self.url(), "-qXt"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut psql = Process(psql.spawn().unwrap());
        let input = psql.0.stdin.as_mut().unwrap();
        writeln!(input, "BEGIN; LOCK resplan.{table}; SELECT 'locked';").unwrap();
        let answer = BufReader::new(psql.0.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(answer.unwrap().unwrap().trim(), "locked");
        psql
    }

    /// Whether someone waits for a [locked](Self::lock) table.
    pub fn has_waiter(&self, table: &str) -> bool {
        let sql = format!(
            "SELECT 'waits' FROM pg_locks WHERE relation = 'resplan.{table}'::regclass AND NOT granted"
        );
        let answer = Command::new("psql").args([&self.url(), "-qXtc", &sql]).output().unwrap();
        String::from_utf8_lossy(&answer.stdout).contains("waits")
    }
}
