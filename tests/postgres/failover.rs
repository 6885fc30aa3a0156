//! Losing the leader or the database while clients are booking.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use resplan::client::{Call, Client};
use serde_json::Value;
use ureq::http::Method;

use super::{NODES, Scratch, leads, request, setting, start};
use crate::harness::{Server, eventually};

const CLIENTS: usize = 4;
/// More ask for each hour than it has room for.
const ASKING: usize = NODES + 2;

/// Clients that book through any of the servers, and what they have been told.
struct Crowd {
    client: Client,
    asked: AtomicUsize,
    is_done: AtomicBool,
    /// When each request was first sent, when it was answered, and how.
    answers: Mutex<Vec<(Instant, Instant, Value)>>,
}

/// Sends the crowd home even if the test fails.
struct Dismissal<'a>(&'a Crowd);

impl Drop for Dismissal<'_> {
    fn drop(&mut self) {
        self.0.is_done.store(true, SeqCst);
    }
}

impl Crowd {
    fn submit(&self, number: usize) -> Value {
        let name = format!("job-{number}");
        let call =
            Call::new(Method::POST, "/v1/reservations").body(&request(&name, number / ASKING));
        let (call, mut answer) = (call.key(Some(name)), None);
        eventually("a request is answered", || {
            let outcome = self.client.decide(&call);
            answer = outcome.inspect_err(|error| assert!(error.is_passing(), "{error}")).ok();
            answer.is_some()
        });
        serde_json::to_value(answer).unwrap()
    }

    fn keep_submitting(&self) {
        while !self.is_done.load(SeqCst) {
            let sent = Instant::now();
            let answer = self.submit(self.asked.fetch_add(1, SeqCst));
            self.answers.lock().unwrap().push((sent, Instant::now(), answer));
        }
    }

    /// Waits for a good many answers to requests sent from now on. Says how long the first took.
    fn is_served(&self) -> Duration {
        let (since, mut times) = (Instant::now(), Vec::new());
        eventually("requests are answered", || {
            let answers = self.answers.lock().unwrap();
            times =
                answers.iter().filter(|answer| answer.0 > since).map(|answer| answer.1).collect();
            times.len() >= 30
        });
        times[0] - since
    }

    /// Every request is stored once and as it was answered, and each hour is full but no fuller.
    fn check(&self) {
        let call = Call::get("/v1/reservations").with("status", Some("all"));
        let stored: Vec<Value> = self.client.items(call).map(Result::unwrap).collect();
        let asked = self.asked.load(SeqCst);
        assert_eq!(stored.len(), asked);
        let by_name: BTreeMap<_, _> =
            stored.iter().map(|item| (item["name"].as_str(), item)).collect();
        for (.., answer) in self.answers.lock().unwrap().iter() {
            let kept = by_name[&answer["name"].as_str()];
            for field in ["id", "status", "allocation"] {
                assert_eq!(kept[field], answer[field], "{kept} was answered as {answer}");
            }
        }
        let mut booked = BTreeMap::<_, usize>::new();
        for item in stored.iter().filter(|item| item["status"] == "accepted") {
            *booked.entry(item["allocation"][0]["start"].as_str()).or_default() += 1;
        }
        let room = (0..asked).step_by(ASKING).map(|first| NODES.min(asked - first));
        assert!(booked.values().copied().eq(room), "{booked:?}");
        assert_eq!(self.submit(0)["id"], by_name[&Some("job-0")]["id"]);
    }
}

/// Runs `trouble` on three servers while a crowd books.
fn survive(trouble: impl FnOnce(&mut [Server], &Crowd)) {
    let store = Scratch::default();
    let mut servers = [(); 3].map(|()| start(&store, &[]));
    let has_led = |server: &&Server| server.data().join("admin.token").exists();
    eventually("a server has led", || servers.iter().any(|server| has_led(&server)));
    let token = servers.iter().find(has_led).unwrap().admin().token;
    let urls = servers.each_ref().map(|server| server.url.as_str()).join(",");
    let crowd = Crowd {
        client: Client::new(&urls, &token, None).unwrap(),
        asked: 0.into(),
        is_done: false.into(),
        answers: Mutex::default(),
    };
    std::thread::scope(|scope| {
        let _dismissal = Dismissal(&crowd);
        for _ in 0..CLIENTS {
            scope.spawn(|| crowd.keep_submitting());
        }
        crowd.is_served();
        trouble(&mut servers, &crowd);
    });
    crowd.check();
    assert!(servers.iter().all(|server| !server.log().contains(&setting("PASSWORD"))));
}

fn leader(servers: &mut [Server]) -> &mut Server {
    let mut index = None;
    eventually("a server leads", || {
        index = servers.iter().position(leads);
        index.is_some()
    });
    &mut servers[index.unwrap()]
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn the_leader_is_killed_and_then_the_next() {
    survive(|servers, crowd| {
        for _ in 0..2 {
            leader(servers).process = None;
            println!("served {:.1?} after the leader was killed", crowd.is_served());
        }
    });
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn the_leader_is_paused_past_its_lease_and_resumed() {
    survive(|servers, crowd| {
        for _ in 0..2 {
            let old = leader(servers);
            old.process.as_ref().unwrap().signal("STOP");
            println!("served {:.1?} after the leader was paused", crowd.is_served());
            // The calls that it had taken are still there when it wakes, and must come to nothing.
            old.process.as_ref().unwrap().signal("CONT");
            eventually("it steps down", || old.log().contains("no longer leading"));
            crowd.is_served();
        }
    });
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn the_database_crashes_and_restarts() {
    survive(|servers, crowd| {
        for _ in 0..2 {
            assert!(Command::new("sh").args(["-c", &setting("CRASH")]).status().unwrap().success());
            println!("served {:.1?} after the database was back", crowd.is_served());
        }
        for server in servers {
            server.caller("").get("/healthz").is(200);
        }
    });
}
