//! The client's commands, beside a local server and with no flags to find it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{CLUSTER, at, gang, show, starts, texts, with};
use crate::harness::{Process, Server, eventually};

#[track_caller]
fn says(server: &Server, line: &str, code: i32, words: &[&str]) {
    let text = server.run(line, code);
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.iter().all(|words| squeezed.contains(words)), "{text}");
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_user_books_looks_changes_and_cancels() {
    let server = Server::start(&format!("timezone = \"Asia/Tokyo\"\n{CLUSTER}"));
    let ask = "submit --name train -l NO_LABEL -n 4 -r vcores=1 -d 1h --start 2090-03-01T09:00";
    says(&server, &format!("{ask} --dry-run"), 0, &["`train` would be accepted"]);
    says(
        &server,
        ask,
        0,
        &["1 `train` is accepted: from 2090-03-01 09:00 to 10:00 JST, 4 containers on NO_LABEL"],
    );
    says(&server, ask, 1, &["rejected (busy)", "would fit with the deadline 1h later"]);
    says(&server, "list", 0, &["1 train admin default accepted 2090-03-01 09:00"]);
    says(&server, "list --status rejected", 0, &["2 train admin default rejected"]);
    says(&server, "update 1 -n 5", 1, &["stays as it was"]);
    says(&server, "update 1 -n 3", 0, &["3 containers on NO_LABEL"]);
    says(&server, "pin 1", 0, &["is pinned"]);
    says(&server, "extend 1 30m", 0, &["to 10:30"]);
    says(&server, "show 1", 0, &["pinned", "3 containers of 1 vcores for 1h30m", "updated"]);
    says(&server, &format!("active --at {}", at(0)), 0, &["3 vcores on NO_LABEL"]);
    says(&server, &format!("timeline !gpu --from {}", at(0)), 0, &["10:30 1 of 4"]);
    says(
        &server,
        &format!("headroom --from {} -r vcores=1", at(0)),
        0,
        &["could book 2 containers"],
    );
    says(&server, "cancel 7 1", 1, &["no reservation 7", "1 `train` is cancelled"]);
    says(&server, "list", 0, &["No reservations."]);
    assert_eq!(
        texts(&lines(&server.run("list --all --json", 0)), "status"),
        ["cancelled", "rejected"]
    );
    assert_eq!(lines(&server.run("events 1 --json", 0)).len(), 5);
    says(&server, "completions bash", 0, &["headroom"]);
}

#[test]
fn a_file_with_a_fault_books_nothing_and_a_key_makes_it_safe_to_repeat() {
    let server = Server::start(CLUSTER);
    let request =
        "deadline: +9h\nstages: [{containers: 1, duration: 1h, resources: {vcores: 1}}]\n";
    fs::write(server.path("jobs.yaml"), format!("{request}---\n{request}labels: gpx\n")).unwrap();
    says(&server, "submit jobs.yaml", 2, &["jobs.yaml:6:1: labels: unknown label `gpx`"]);
    assert!(server.admin().items("/v1/reservations").is_empty());
    for _ in 0..2 {
        let booked = lines(&server.run("submit jobs.yaml --labels gpu --key monday --json", 0));
        assert_eq!(texts(&booked, "id"), ["1", "2"]);
    }
}

#[test]
fn a_file_is_answered_with_the_places_that_its_requests_end_up_in() {
    let server = Server::start(CLUSTER);
    let first = with(gang(4, 0, 4), json!({"user": "ana"}));
    fs::write(server.path("jobs.jsonl"), format!("{first}\n{}", gang(4, 0, 1))).unwrap();
    says(
        &server,
        "submit jobs.jsonl",
        0,
        &["1 `job` is accepted: from 2090-03-01 01:00", "requests of admin"],
    );
}

#[test]
fn a_series_is_amended_on_its_own_wall_clock() {
    let server = Server::start(CLUSTER);
    server.run("submit -r vcores=1 -d 1h --start 2090-03-01T09:00 --repeat FREQ=DAILY --timezone Asia/Tokyo", 0);
    server.run("skip 1 2090-03-02T09:00", 0);
    says(&server, "skip 1 2090-03-03T10:00", 2, &["no occurrence starts"]);
    says(&server, "move 1 2090-03-02T09:00 2090-03-02T14:00", 2, &["09:00:00+09:00 was skipped"]);
    server.run("move 1 2090-03-03T09:00 2090-03-03T14:00", 0);
    server.run("end 1 2090-03-05T00:00", 0);
    server.run("end 1 2090-03-05T00:00", 0);
    says(&server, "end 1 2090-04-01T00:00", 2, &["already ends before 2090-03-04T15:00:00Z"]);
    assert_eq!(starts(&show(&server.admin(), 1)), [0, 53, 72].map(at));
    says(&server, "show 1", 0, &["FREQ=DAILY", "2090-03-03 00:00 0 2090-03-03 05:00"]);

    server.run("extend 1 30m", 0);
    server.run("pin 1", 0);
    let history = [
        "skipped the occurrence of 2090-03-02 09:00 JST, by admin",
        "moved the occurrence of 2090-03-03 09:00 JST to 2090-03-03 14:00 JST",
        "set to end before 2090-03-05 00:00 JST",
        "extended by 30m",
        "pinned, by admin",
    ];
    says(&server, "events 1", 0, &history);
    says(&server, "export out", 0, &["what was done to 2 occurrences, moved or extended"]);
}

#[test]
fn a_series_that_lost_its_places_says_so_and_is_booked_again() {
    let server = Server::start(&format!("timezone = 'UTC'\n{CLUSTER}"));
    let ask = "submit --name load -l NO_LABEL -n 4 -r vcores=1 -d 1h --start 2090-03-01T09:00";
    server.run(&format!("{ask} --repeat FREQ=DAILY;COUNT=30"), 0);
    let all = "1 `load` of admin, 30 occurrences from 2090-03-01 09:00 UTC to 2090-03-30 09:00 UTC";
    says(&server, "outages add cpu-1", 1, &["would evict 30 bookings", all]);
    assert_eq!(server.run("outages add cpu-1 --force", 0).lines().count(), 3);
    server.run("outages remove 1", 0);
    says(&server, "list", 0, &["no place (repeats, 30 lost)"]);
    let shown = ["and 27 more", "`resplan update 1`", "evicted the occurrence of 2090-03-30"];
    says(&server, "show 1", 0, &shown);

    server.run(ask, 0);
    says(&server, "update 1 --dry-run", 0, &["would book 29 lost occurrences again"]);
    let outcome = ["booked 29 lost occurrences again", "still no place for 1 occurrence"];
    says(&server, "update 1", 0, &outcome);
    says(&server, "list", 0, &["accepted 2090-03-02 09:00", "(repeats, 1 lost)"]);
}

#[test]
fn an_eviction_names_a_far_occurrence_and_says_what_it_stops() {
    let server = Server::start(CLUSTER);
    server.run("submit -l gpu -r vcores=1 -d 1h --start 2090-03-01T09:00Z --repeat 1d", 0);
    let far = "outages add gpu --from 2095-03-01T00:00Z --until 2095-03-02T00:00Z";
    says(&server, far, 1, &["of admin, at 2095-03-01 09:00"]);
    assert!(!server.run(far, 1).contains("running"));
    server.run("submit -l gpu -r vcores=1 -d 1h --start now", 0);
    eventually("it starts", || super::history(&server.admin(), 2).len() == 2);
    says(&server, "outages add gpu --until +2h", 1, &["it is running, and eviction stops it now"]);
}

#[test]
fn an_admin_manages_the_cluster_and_its_tokens() {
    let server = Server::start(CLUSTER);
    server.admin().submit(with(gang(1, 0, 1), json!({"labels": "gpu"}))).is(201);
    server.run("labels add zone/a --non-exclusive", 0);
    server.run("nodes add big -l zone/a -r memory=1T,vcores=8", 0);
    says(&server, "nodes list zone/a", 0, &["big up zone/a 1TiB memory, 8 vcores"]);
    says(&server, "labels", 0, &["zone/a 1 no"]);
    says(&server, "outages add cpu-1,cpu-2 --until +2h", 0, &["Announced outage 1."]);
    says(&server, "outages", 0, &["cpu-1,cpu-2"]);
    server.run("outages remove 1", 0);
    says(&server, "nodes remove gpu", 1, &["would evict 1 booking: 1 `job` of admin", "--force"]);
    says(&server, "nodes remove gpu --force", 0, &["Evicted 1 booking"]);

    fs::write(server.path("token"), server.run("token create ana", 0)).unwrap();
    says(&server, "token --token-file token", 1, &["only an admin"]);
    says(&server, "token", 0, &["2 ana user"]);
    server.run("token revoke 2", 0);
    says(&server, "list --token-file token", 1, &["revoked"]);
}

#[test]
fn run_follows_its_reservation_and_hands_on_its_terms() {
    let server = Server::start(CLUSTER);
    let admin = server.admin();
    let wait_for = |id: u64| {
        let mut command = server.command(&format!("run {id} -- sh -c"));
        command.arg("echo $RESPLAN_QUEUE $RESPLAN_LABELS $RESPLAN_END; exit 7");
        let mut process =
            Process(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let mut news = BufReader::new(process.0.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(news.next().unwrap().contains("to start at 2090-03-01 00:00"));
        (process, news)
    };
    let request = with(gang(1, 0, 4), json!({"labels": "gpu"}));
    admin.submit(request.clone()).is(201);
    let (mut process, mut news) = wait_for(1);
    admin.submit(with(gang(1, 0, 1), json!({"labels": "gpu"}))).is(201);
    assert!(news.next().unwrap().contains("to start at 2090-03-01 01:00"));
    let moved = admin
        .put("/v1/reservations/1", with(request, json!({"arrival": "+2s", "deadline": "+2h"})))
        .is(200);
    let printed = std::io::read_to_string(process.0.stdout.take().unwrap()).unwrap();
    assert_eq!(
        printed,
        format!("default gpu {}\n", moved["allocation"][0]["end"].as_str().unwrap())
    );
    assert_eq!(process.0.wait().unwrap().code(), Some(7));
    assert_eq!(texts(&admin.items("/v1/active"), "id"), ["1"]);

    let (mut process, mut news) = wait_for(2);
    admin.delete("/v1/reservations/2").is(200);
    assert_eq!(news.next().unwrap(), "error: reservation 2 was cancelled");
    assert_eq!(process.0.wait().unwrap().code(), Some(1));
}

#[test]
fn an_export_replays_to_the_same_plan_with_its_refusals() {
    let server =
        Server::start(&format!("{CLUSTER}[queues.q]\ncapacity = 100\naccess.list = \"*\""));
    let admin = server.admin();
    admin.put("/v1/nodes/extra", json!({"resources": {"vcores": 1}})).is(200);
    for request in [gang(5, 0, 4), gang(5, 0, 1), gang(5, 0, 1), gang(6, 0, 1)] {
        admin.submit(request);
    }
    server.run("export out", 0);
    says(&server, "export out", 1, &["exists already"]);
    let replayed = lines(&server.run("plan out/cluster.toml out/requests.jsonl --json", 0));
    let served = admin.items("/v1/reservations?status=all");
    assert_eq!(texts(&replayed, "cause"), ["null", "null", "busy", "never-fits"]);
    assert_eq!(texts(&replayed, "allocation"), texts(&served, "allocation"));
}

#[test]
fn a_series_that_reaches_past_the_limit_is_refused_unplaced() {
    let server = Server::start(CLUSTER);
    server.run("submit -r vcores=1 -d 2000d --start 2090-03-01T00:00Z", 0);
    let ask = "submit -r vcores=1 -d 1m --start 2090-03-01T00:00Z --repeat 1m";
    says(&server, ask, 2, &["repeat: checking it against all that is booked", "an earlier end"]);
}

#[test]
fn an_error_names_what_was_typed() {
    let server = Server::start(super::CLUSTER);
    let admin = server.admin();
    admin.submit(super::gang(1, 0, 1)).is(201);
    let extend = admin.post("/v1/reservations/1/extend", serde_json::json!({"by": "0s"}));
    assert_eq!(extend.is(400)["field"], "by");
    for (size, field) in [("gpus=1", "resources.gpus"), ("vcores=0", "resources")] {
        assert_eq!(admin.get(&format!("/v1/headroom?resources={size}")).is(400)["field"], field);
    }
    server.run("cancel 1", 0);
    assert!(server.run("cancel 1", 1).contains("reservation 1 was cancelled"));
    for line in ["nodes remove cpu", "nodes set cpu --labels gpu"] {
        assert!(
            server.run(line, 1).contains("is a group, not a node: name one of `cpu-1` to `cpu-4`")
        );
    }
}

#[test]
fn run_waits_for_an_occurrence_that_is_not_booked_yet() {
    use std::io::{BufRead, BufReader};

    let server = Server::start(super::CLUSTER);
    let yearly = serde_json::json!({"repeat": "FREQ=YEARLY", "timezone": "UTC"});
    let booked = server.admin().submit(super::with(super::gang(1, 0, 1), yearly)).is(201);
    for block in booked["allocation"].as_array().unwrap() {
        let skip = serde_json::json!({"occurrence": block["arrival"]});
        server.admin().post("/v1/reservations/1/skip", skip).is(200);
    }
    assert_eq!(super::starts(&super::show(&server.admin(), 1)), [""; 0]);
    let waiting = server.command("run 1 -- true").stderr(std::process::Stdio::piped()).spawn();
    let mut waiting = crate::harness::Process(waiting.unwrap());
    let said = BufReader::new(waiting.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.contains("waiting for reservation 1 to start at"), "{said}");
}
