//! What was acknowledged is there after anything, and nothing is there by half.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{CLUSTER, at, gang, starts, texts, with};
use crate::harness::{Caller, Server, eventually};

/// Twenty small bookings fill it, and one gang moves them all.
const WIDE: &str = "[[nodes]]\nname = \"n\"\ncount = 20\nresources = { vcores = 1 }";

fn every(
    caller: &Caller,
    path: &str,
    cursor_name: &str,
    next: impl Fn(&Value) -> Option<String>,
) -> Vec<Value> {
    let (mut items, mut cursor) = (Vec::new(), Some("0".to_owned()));
    while let Some(after) = cursor {
        let page = caller.get(&format!("{path}{cursor_name}={after}")).is(200);
        items.extend(page["items"].as_array().unwrap().iter().cloned());
        cursor = next(&page);
    }
    items
}

fn reservations(caller: &Caller) -> Vec<Value> {
    let next = |page: &Value| page["next"].as_str().map(str::to_owned);
    every(caller, "/v1/reservations?status=all&limit=1000&", "cursor", next)
}

fn events(caller: &Caller) -> Vec<Value> {
    every(caller, "/v1/events?", "after", |page| {
        (page["more"] == true).then(|| page["after"].to_string())
    })
}

/// An hour of one of a run of days that are far ahead, in epoch milliseconds.
fn hour(day: u32, hour: u32) -> i64 {
    3_798_000_000_000 + 3_600_000 * i64::from(24 * day + hour)
}

/// What the writers have been told.
#[derive(Default)]
struct Ledger {
    days: AtomicU32,
    /// By name, whether a cancellation was acknowledged too.
    acknowledged: Mutex<BTreeMap<String, bool>>,
}

/// Fills a day with small bookings, displaces them all with a gang, and cancels one, until the server is gone.
fn write_until_it_dies(caller: &Caller, ledger: &Ledger) -> Result<(), ureq::Error> {
    loop {
        let day = ledger.days.fetch_add(1, Ordering::Relaxed);
        let book = |name: String, containers, hours| {
            let fields =
                json!({"name": name, "arrival": hour(day, 0), "deadline": hour(day, hours)});
            let body = with(gang(containers, 0, 1), fields).to_string();
            let booked = caller
                .call("POST", "/v1/reservations", &[("Idempotency-Key", &name)], &body)?
                .is(201);
            ledger.acknowledged.lock().unwrap().insert(name, false);
            Ok::<_, ureq::Error>(booked["id"].clone())
        };
        let small = (0..20)
            .map(|index| book(format!("{day} small {index}"), 1, 2))
            .collect::<Result<Vec<_>, _>>()?;
        book(format!("{day} gang"), 20, 1)?;
        caller.call("DELETE", &format!("/v1/reservations/{}", small[0]), &[], "")?.is(200);
        ledger.acknowledged.lock().unwrap().insert(format!("{day} small 0"), true);
    }
}

/// Returns how many gangs there are.
fn check(caller: &Caller, ledger: &Ledger) -> usize {
    let (stored, events) = (reservations(caller), events(caller));
    let by_name: BTreeMap<_, _> = texts(&stored, "name").into_iter().zip(&stored).collect();
    assert_eq!(by_name.len(), stored.len(), "something is booked twice");
    for (name, is_cancelled) in ledger.acknowledged.lock().unwrap().iter() {
        let found = by_name.get(name).unwrap_or_else(|| panic!("`{name}` is lost"));
        assert!(!is_cancelled || found["status"] == "cancelled", "{found}");
    }
    let count = |kind: &str| events.iter().filter(|event| event["kind"] == kind).count();
    let gangs = by_name.keys().filter(|name| name.ends_with("gang")).count();
    let held: Vec<_> = by_name.iter().filter(|(_, found)| found["status"] == "accepted").collect();
    assert_eq!(
        [count("accepted"), count("moved"), count("cancelled")],
        [stored.len(), 20 * gangs, stored.len() - held.len()]
    );
    assert!(events.iter().zip(1..).all(|(event, number)| event["number"] == number));

    let mut booked = BTreeMap::<_, i64>::new();
    for (name, found) in held {
        let (day, block) = (name.split(' ').next().unwrap(), &found["allocation"][0]);
        let must_have_moved =
            name.contains("small") && by_name.contains_key(&format!("{day} gang"));
        let side = if must_have_moved { ("end", "deadline") } else { ("start", "arrival") };
        assert_eq!(block[side.0], found["request"][side.1], "`{name}` is in the wrong place");
        *booked.entry(block["start"].as_str()).or_default() +=
            block["containers"].as_i64().unwrap();
    }
    // The list comes from the journal and the timeline from memory.
    let last = hour(ledger.days.load(Ordering::Relaxed) + 1, 0);
    let timeline =
        caller.items(&format!("/v1/timeline?from={}&until={last}&points=100000", hour(0, 0)));
    for (start, containers) in booked {
        let room = timeline.iter().rfind(|room| room["start"].as_str() <= start).unwrap();
        assert_eq!(room["booked"]["vcores"], containers);
    }
    gangs
}

#[test]
fn killed_at_random_moments_it_loses_nothing_and_keeps_no_half_change() {
    let (mut server, ledger) = (Server::start(WIDE), Ledger::default());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[5; 32]);
    let mut gangs = 0;
    for _ in 0..12 {
        let admin = server.admin();
        let target =
            ledger.acknowledged.lock().unwrap().len() + 70 + random.next_u32() as usize % 40;
        std::thread::scope(|scope| {
            (0..4).for_each(|_| {
                drop(scope.spawn(|| write_until_it_dies(&admin, &ledger).unwrap_err()))
            });
            // Dropping it kills it, also if the wait fails.
            let _process = server.process.take();
            eventually("enough is written", || ledger.acknowledged.lock().unwrap().len() >= target);
            std::thread::sleep(Duration::from_micros(u64::from(random.next_u32() % 10_000)));
        });
        server.restart(&[]).unwrap();
        gangs = check(&server.admin(), &ledger);
    }
    assert!(gangs > 0);
}

#[test]
fn a_full_disk_fails_the_call_and_leaves_memory_and_disk_agreeing() {
    let mut server = Server::prepare(CLUSTER);
    let mut limited = server.at_home("sh", "-c");
    limited.arg("trap '' XFSZ; ulimit -f 800; exec \"$0\" serve cluster.toml --listen 127.0.0.1:0");
    limited.arg(env!("CARGO_BIN_EXE_resplan"));
    server.launch(limited).unwrap();
    let admin = server.admin();
    let failed = (0..700).find(|&hour| admin.submit(gang(4, hour, hour + 1)).0 != 201).unwrap();
    assert!(
        admin.submit(gang(4, failed, failed + 1)).is(503)["error"]
            .as_str()
            .unwrap()
            .contains("nothing was changed")
    );
    admin.post("/v1/reservations?dry_run=true", gang(4, failed, failed + 1)).is(200);
    let kept = reservations(&admin);
    assert_eq!(kept.len(), failed as usize);

    server.restart(&[]).unwrap();
    assert_eq!(reservations(&server.admin()), kept);
    server.admin().submit(gang(4, failed, failed + 1)).is(201);
}

#[test]
fn a_second_server_is_refused_and_a_backup_of_the_live_one_serves() {
    let mut server = Server::start(CLUSTER);
    server.admin().submit(gang(4, 0, 1)).is(201);
    assert!(
        server
            .run("serve cluster.toml --listen 127.0.0.1:0", 1)
            .contains("another server is using it")
    );
    server.run("backup copy", 0);
    assert!(server.run("backup copy", 1).contains("exists already"));
    assert!(server.run("copy nowhere new/copy", 1).contains("nowhere holds no journal"));
    assert!(!server.path("new").exists());
    let (kept, token) = (reservations(&server.admin()), server.admin().token);
    server.admin().submit(gang(4, 1, 2)).is(201);

    server.restart(&["--data", "copy"]).unwrap();
    assert_eq!(reservations(&server.caller(&token)), kept);
    assert_eq!(server.run("list --data copy --json", 0).lines().count(), 1);
}

#[test]
fn a_users_average_still_counts_what_ended_before_a_restart() {
    let queue = "[queues.q]\ncapacity = 100\nuser_average = { gpu = 0.1 }\nuser_window = \"1h\"";
    let mut server = Server::start(&format!("{CLUSTER}{queue}"));
    let ask = "submit -l gpu -r vcores=1 -d 2s --start now";
    server.run(ask, 0);
    eventually("it ends", || super::history(&server.admin(), 1).len() == 3);
    server.restart(&[]).unwrap();
    assert!(server.run(ask, 1).contains("user_average"));
}

/// `fixtures/stored` holds a data directory of each format, which must never be written again.
#[test]
fn the_stored_data_of_every_format_opens_whole() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/stored");
    for fixture in fs::read_dir(stored)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let read = |name: &str| fs::read_to_string(fixture.join(name)).unwrap();
        let mut server = Server::prepare(&read("cluster.toml"));
        fs::create_dir_all(server.data()).unwrap();
        fs::copy(fixture.join("journal.db"), server.data().join("journal.db")).unwrap();
        server.restart(&["--retention", "36500d"]).unwrap();
        let admin = server.admin();
        let expected: BTreeMap<String, Value> =
            serde_json::from_str(&read("answers.json")).unwrap();
        for (path, items) in expected {
            assert!(
                holds(&admin.get(&path).is(200)["items"], &items),
                "{path}: {}",
                admin.get(&path).1
            );
        }
    }
}

/// Whether `found` has all of `expected`. Later releases may add fields, and items at the end.
fn holds(found: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(name, value)| holds(&found[name], value)),
        Value::Array(items) => {
            items.iter().enumerate().all(|(index, item)| holds(&found[index], item))
        }
        _ => found == expected,
    }
}

#[test]
fn an_occurrence_that_has_run_early_is_not_booked_again_after_a_restart() {
    let mut server = Server::start(&format!("step = \"1s\"\n{CLUSTER}"));
    let mut series =
        with(gang(1, 0, 1), json!({"repeat": "FREQ=DAILY;COUNT=3", "timezone": "UTC"}));
    series["stages"][0]["duration"] = "1s".into();
    server.admin().submit(series).is(201);
    let early = json!({"occurrence": at(0), "arrival": "now", "deadline": "+2s"});
    let ran = starts(&server.admin().post("/v1/reservations/1/move", early).is(200)).remove(0);
    // A commit well after its window has ended leaves it out of what a restart must load.
    std::thread::sleep(Duration::from_millis(3500));
    server.enrol("ana", "user");
    server.restart(&[]).unwrap();
    let skipped = server.admin().post("/v1/reservations/1/skip", json!({"occurrence": at(24)}));
    assert_eq!(starts(&skipped.is(200)), [ran, at(48)]);
}
