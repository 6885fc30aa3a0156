//! What can go wrong for a standby, and for a leader that is to make way.

use std::fs;

use super::{CLUSTER, LONG_LEASE, NODES, Scratch, leads, request, start};
use crate::harness::{Server, eventually};

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_standby_whose_file_is_refused_leads_with_the_last_one() {
    let edits = [
        CLUSTER.replace("count = 4", "count = 2"),
        format!("step = '7h'\n{CLUSTER}"),
        format!("{CLUSTER}\nqueues.other.capacity = 100"),
    ];
    for edited in edits {
        let store = Scratch::default();
        let (leader, url) = (start(&store, &LONG_LEASE), store.url());
        for _ in 0..3 {
            leader.admin().submit(request("job", 0)).is(201);
        }
        let booked = leader.admin().items("/v1/reservations");
        let mut standby = Server::start_with(&edited, &["--store", &url, "--lease", "10m"]);
        assert!(standby.log().contains("is not the leader's"), "{}", standby.log());
        leader.process.as_ref().unwrap().signal("TERM");
        eventually("the standby leads", || leads(&standby));
        assert!(standby.log().contains("leading with the last leader's cluster file"));
        assert_eq!(standby.admin().items("/v1/reservations"), booked);
        assert_eq!(standby.admin().items("/v1/nodes").len(), NODES);

        // Whoever starts it by hand is told at once.
        let mut process = standby.process.take().unwrap();
        process.signal("TERM");
        process.0.wait().unwrap();
        assert!(standby.restart(&["--store", &url]).unwrap_err().contains("--force"));
    }
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_standby_that_cannot_take_over_tries_again() {
    let store = Scratch::default();
    let (leader, standby) = (start(&store, &LONG_LEASE), start(&store, &LONG_LEASE));
    assert!(!standby.log().contains("is not the leader's"));
    let token = standby.data().join("admin.token");
    fs::remove_file(&token).unwrap();
    fs::create_dir(&token).unwrap();
    leader.process.as_ref().unwrap().signal("TERM");
    eventually("it fails", || standby.log().contains("still standing by"));
    fs::remove_dir(&token).unwrap();
    eventually("it leads", || leads(&standby));
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_standby_gets_its_token_once_the_database_takes_it() {
    let store = Scratch::default();
    let leader = start(&store, &LONG_LEASE);
    store.execute(
        "ALTER TABLE resplan.entries ADD CONSTRAINT fault CHECK (kind <> 'proposed-token')",
    );
    let standby = start(&store, &LONG_LEASE);
    store.execute("ALTER TABLE resplan.entries DROP CONSTRAINT fault");
    eventually("its token is valid", || {
        let token = fs::read_to_string(standby.data().join("admin.token"));
        token.is_ok_and(|token| leader.caller(&token).get("/v1/status").0 == 200)
    });
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn a_query_that_stalls_does_not_keep_a_leader_from_stopping() {
    let store = Scratch::default();
    let mut leader = start(&store, &LONG_LEASE);
    leader.admin().submit(request("first", 0)).is(201);
    let _lock = store.lock("entries");
    eventually("it looks for standbys' tokens", || store.has_waiter("entries"));
    let process = leader.process.as_mut().unwrap();
    process.signal("TERM");
    eventually("it exits", || process.0.try_wait().unwrap().is_some_and(|exit| exit.success()));
}
