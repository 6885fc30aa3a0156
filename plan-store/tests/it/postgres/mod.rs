//! What is particular to PostgreSQL: its URL, the lease, the fence, and commits in doubt.

mod relay;
#[path = "../../../../tests/postgres/scratch.rs"]
mod scratch;

use std::sync::Arc;
use std::time::{Duration, Instant};

use relay::{Fault, Relay};
use resplan_store::journal::{
    Candidate, Database, Election, Error, Journal, PostgresJournal, Write,
};
pub use scratch::Scratch;
use scratch::setting;

/// No machine is so busy that this runs out.
const LONG: Duration = Duration::from_secs(120);
/// For the tests that wait for a lease to run out.
const SHORT: Duration = Duration::from_secs(6);

fn lead(url: &str, lease: Duration) -> Option<PostgresJournal> {
    let candidate = Candidate::new(Database::new(url, None).unwrap(), "http://here", lease);
    match candidate.unwrap().stand().ok()? {
        Election::Won(journal) => Some(*journal),
        Election::Lost(_) => None,
    }
}

impl Scratch {
    pub fn database(&self) -> Database {
        Database::new(&self.url(), None).unwrap()
    }

    pub fn lead(&self) -> Option<PostgresJournal> {
        lead(&self.url(), LONG)
    }

    fn lead_through_relay(&self, lease: Duration) -> (PostgresJournal, Arc<Relay>) {
        let (relay, address) = Relay::start(setting("ADDRESS"));
        (lead(&self.url().replace(&setting("ADDRESS"), &address), lease).unwrap(), relay)
    }

    fn take_over(&self) -> PostgresJournal {
        let started = Instant::now();
        loop {
            if let Some(journal) = self.lead() {
                return journal;
            }
            assert!(started.elapsed() < LONG, "the lease never came free");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

fn put(journal: &PostgresJournal, key: &str) -> Result<(), Error> {
    journal.commit(&[Write::Entry { kind: "k".into(), key: key.into(), value: Some("v".into()) }])
}

fn keys(journal: &PostgresJournal) -> String {
    journal.entries("k", None).unwrap().iter().map(|(key, _)| key.as_str()).collect()
}

#[test]
fn no_part_of_a_password_is_ever_shown() {
    for (url, is_valid) in [
        ("postgres://ana:s3cret@db:5/plans", true),
        ("postgresql://ana:s3c%40/r:et@db/plans?sslmode=verify-full", true),
        ("postgres://db/plans?user=ana&password=s3cret", true),
        ("postgres://ana:x@s3cret@db/plans", false),
        ("postgres://ana:x?s3cret=y@db/plans", false),
        ("postgres://db/plans?password=x@s3cret", false),
        ("postgres://db/plans?password=x&s3cret=y", false),
        ("postgres://ana:s3cret/plans", false),
        ("postgres://ana:s3cret@db/plans?sslmode=prefer", false),
        ("postgres://ana:s3cret@/plans", false),
        ("mysql://ana:s3cret@db/plans", false),
        ("host=db password=s3cret", false),
    ] {
        let database = Database::new(url, Some("s3cret"));
        assert_eq!(database.is_ok(), is_valid, "{url}");
        assert!(!format!("{database:?}").contains("s3c"), "{database:?}");
    }
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn tls_is_used_and_the_certificate_is_checked() {
    let url = Scratch::default().url();
    let refusal = |url: &str| {
        let candidate = Candidate::new(Database::new(url, None).unwrap(), "", LONG);
        candidate.err().unwrap().to_string()
    };
    assert!(refusal(&format!("{url}?sslmode=require")).contains("UnknownIssuer"));
    let trusting = format!("{url}?sslrootcert={}", setting("AUTHORITY"));
    assert!(refusal(&trusting.replace("127.0.0.1", "localhost")).contains("not valid for name"));
    // Channel binding cannot succeed without TLS.
    put(&lead(&format!("{trusting}&channel_binding=require"), LONG).unwrap(), "a").unwrap();
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn of_servers_that_start_together_one_leads() {
    let store = Scratch::default();
    let journals = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| store.lead())).map(|thread| thread.join().unwrap())
    });
    assert_eq!(journals.iter().flatten().count(), 1);
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn the_fence_stops_a_leader_that_still_trusts_its_lease() {
    let store = Scratch::default();
    let old = store.lead().unwrap();
    put(&old, "a").unwrap();
    store.execute("UPDATE resplan.lease SET expires = now()");
    let new = store.take_over();
    assert!(matches!(put(&old, "b"), Err(Error::Deposed)));
    assert!(old.is_deposed() && !old.leads());
    old.resign();
    assert!(store.lead().is_none());
    put(&new, "c").unwrap();
    assert_eq!(keys(&new), "ac");
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_database_that_has_lost_commits_ends_the_term() {
    let store = Scratch::default();
    let journal = store.lead().unwrap();
    put(&journal, "a").unwrap();
    store.execute("UPDATE resplan.fence SET commits = commits - 1");
    assert!(matches!(put(&journal, "b"), Err(Error::Deposed)));
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_commit_in_doubt_is_settled_by_the_store() {
    let (journal, relay) = Scratch::default().lead_through_relay(LONG);
    *relay.fault.lock().unwrap() = Some(Fault::LoseCommit);
    assert!(matches!(put(&journal, "a"), Err(Error::Store(_))));
    *relay.fault.lock().unwrap() = Some(Fault::LoseAnswer);
    put(&journal, "b").unwrap();
    assert!(relay.fault.lock().unwrap().is_none());
    put(&journal, "c").unwrap();
    assert_eq!(keys(&journal), "bc");
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_leader_that_is_cut_off_in_a_commit_gives_way() {
    for (fault, stored) in [(Fault::CutBeforeCommit, "b"), (Fault::CutAfterCommit, "ab")] {
        let store = Scratch::default();
        let (old, relay) = store.lead_through_relay(SHORT);
        *relay.fault.lock().unwrap() = Some(fault);
        std::thread::scope(|scope| {
            let doubtful = scope.spawn(|| put(&old, "a"));
            let new = store.take_over();
            assert!(!old.leads());
            put(&new, "b").unwrap();
            assert!(matches!(doubtful.join().unwrap(), Err(Error::Unsettled)));
            assert!(matches!(put(&old, "c"), Err(Error::Deposed)));
            assert_eq!(keys(&new), stored);
        });
    }
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_later_format_is_refused() {
    let store = Scratch::default();
    drop(store.lead());
    store.execute("UPDATE resplan.format SET version = version + 1");
    assert!(matches!(Candidate::new(store.database(), "", LONG), Err(Error::TooNew(_))));
}
