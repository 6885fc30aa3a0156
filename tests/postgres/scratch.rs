//! Empty databases in the PostgreSQL that `tests/postgres/run` starts.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

/// One of the things that the script tells the tests.
pub fn setting(name: &str) -> String {
    std::env::var(format!("RESPLAN_TEST_{name}")).expect("run this with tests/postgres/run")
}

/// A new database.
pub struct Scratch(String);

impl Default for Scratch {
    fn default() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::SeqCst));
        Self("postgres".into()).execute(&format!("CREATE DATABASE {name}"));
        Self(name)
    }
}

impl Scratch {
    pub fn url(&self) -> String {
        format!("postgres://resplan:{}@{}/{}", setting("PASSWORD"), setting("ADDRESS"), self.0)
    }

    pub fn execute(&self, sql: &str) {
        assert!(Command::new("psql").args([&self.url(), "-qXc", sql]).status().unwrap().success());
    }
}
