//! Nodes that report themselves, and fall silent.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::{CLUSTER, gang, history, show, starts, texts, with};
use crate::harness::{Process, Server, eventually};

fn agent(server: &Server, flags: &str) -> Process {
    let log = fs::File::create(server.path("agent.log")).unwrap();
    Process(
        server.command(&format!("node {flags}")).stdout(Stdio::null()).stderr(log).spawn().unwrap(),
    )
}

/// One heartbeat, after which the node is expected to keep them up.
fn beat(server: &Server, node: &str) {
    server.admin().post(&format!("/v1/nodes/{node}/heartbeat"), json!({})).is(200);
}

#[test]
fn a_gang_keeps_its_slot_while_a_node_is_briefly_away() {
    let mut server = Server::start_with(CLUSTER, &["--node-grace", "1s"]);
    let admin = server.admin();
    let booked = admin.submit(gang(4, 0, 1)).is(201);
    beat(&server, "cpu-1");
    eventually("it is at risk", || show(&admin, 1)["at_risk"] == true);
    assert_eq!(admin.get("/v1/nodes/cpu-1").is(200)["state"], "silent");
    admin.submit(gang(1, 0, 1)).is(409);
    // A change that has nothing to do with it is not refused on its account.
    admin.delete("/v1/nodes/gpu").is(200);

    server.restart(&[]).unwrap();
    let admin = server.admin();
    assert_eq!(show(&admin, 1)["at_risk"], true);
    beat(&server, "cpu-1");
    eventually("it is safe", || show(&admin, 1) == booked);
    assert_eq!(history(&admin, 1), ["accepted", "at-risk", "safe"]);
    admin.submit(gang(1, 0, 1)).is(409);
}

#[test]
fn what_can_leave_a_silent_node_moves_and_what_cannot_is_evicted_shortly_before_it_starts() {
    let server = Server::start_with(CLUSTER, &["--node-grace", "1s", "--evict-lead", "2h"]);
    let admin = server.admin();
    let soon = json!({"labels": "gpu", "arrival": "+1h", "deadline": "+2h"});
    admin.submit(with(gang(1, 0, 1), soon)).is(201);
    admin.submit(with(gang(1, 0, 1), json!({"labels": "gpu"}))).is(201);
    admin.submit(gang(4, 1, 2)).is(201);
    admin.submit(with(gang(1, 1, 2), json!({"labels": "ALL"}))).is(201);
    admin.delete("/v1/reservations/3").is(200);
    beat(&server, "gpu");
    eventually("the first is evicted", || show(&admin, 1)["status"] == "evicted");
    assert_eq!(history(&admin, 2), ["accepted", "at-risk"]);
    assert_eq!(show(&admin, 4)["allocation"][0]["partition"], json!([]));
}

#[test]
fn a_restart_evicts_nothing_while_nodes_report_back_in() {
    let mut server = Server::start_with(CLUSTER, &["--node-grace", "1s", "--evict-lead", "1s"]);
    let soon = json!({"arrival": "+1h", "deadline": "+2h"});
    let booked = server.admin().submit(with(gang(4, 0, 1), soon)).is(201);
    beat(&server, "cpu-1");
    eventually("it is at risk", || show(&server.admin(), 1)["at_risk"] == true);
    server.restart(&["--evict-lead", "2h"]).unwrap();
    // Once this has started and been announced, the server has been through its upkeep.
    server.admin().submit(with(gang(1, 0, 1), json!({"labels": "gpu", "arrival": "+2s"}))).is(201);
    eventually("time has passed", || history(&server.admin(), 2).len() == 2);
    assert_eq!(starts(&show(&server.admin(), 1)), starts(&booked));

    server.restart(&["--node-grace", "1s", "--evict-lead", "2h"]).unwrap();
    eventually("the grace is over", || show(&server.admin(), 1)["status"] == "evicted");
}

#[test]
fn a_node_follows_its_yarn_script_and_keeps_its_labels_when_one_is_invalid() {
    let server = Server::start(&format!("labels = [\"gpu\", \"ssd\", \"rack\"]\n{CLUSTER}"));
    let admin = server.admin();
    let script = |text: &str| {
        fs::write(server.path("next.sh"), text).unwrap();
        fs::rename(server.path("next.sh"), server.path("labels.sh")).unwrap();
    };
    let node = || admin.get("/v1/nodes/new").1;
    let logged =
        |words: &str| fs::read_to_string(server.path("agent.log")).unwrap().contains(words);
    script("echo NODE_PARTITION:ssd; echo ' NODE_PARTITION:gpu '; echo done");
    fs::write(server.path("token"), server.enrol("new", "node").token).unwrap();
    let flags =
        "--name new -r gpu=2 -l rack --script sh --script-arg labels.sh --script-interval 1s";
    let _agent = agent(&server, &format!("{flags} --token-file token"));
    eventually("it registers", || node()["labels"] == json!(["gpu", "rack"]));
    assert_eq!(node()["resources"]["gpu"], 2);
    assert!(node()["resources"]["memory"].as_i64() > Some(0));
    admin.put("/v1/nodes/new", json!({"labels": []})).is(409);

    script("echo NODE_LABELS:ssd,gpx");
    eventually("it is told why", || logged("unknown label `gpx`; did you mean `gpu`?"));
    script("echo NODE_PARTITION:ssd; exit 1");
    eventually("the script fails", || logged("the script failed"));
    assert_eq!(node()["labels"], json!(["gpu", "rack"]));
    assert!(node()["labels_refused"].is_string());
    script("true");
    eventually("it has no label of the script's", || node()["labels"] == json!(["rack"]));
}

#[test]
fn the_check_of_labels_can_be_turned_off() {
    let mut server = Server::start(CLUSTER);
    assert!(server.run("node --once --name a --labels fresh", 1).contains("unknown label `fresh`"));
    server.restart(&["--no-label-check"]).unwrap();
    server.run("node --once --name a --labels fresh", 0);
    server.run("node --once --name a --labels not&one", 1);
    server.run("node --once --name a --script false", 1);
    server.restart(&[]).unwrap();
    assert_eq!(texts(&server.admin().items("/v1/nodes?labels=fresh"), "name"), ["a"]);
}

#[test]
fn a_node_that_is_silent_in_an_outage_is_expected_back_at_its_end() {
    let mut server = Server::start_with(CLUSTER, &["--node-grace", "1s"]);
    server.admin().submit(gang(4, 0, 1)).is(201);
    server.run("outages add cpu-1 --until +30m", 0);
    beat(&server, "cpu-1");
    eventually("it is silent", || server.admin().get("/v1/nodes/cpu-1").1["state"] == "silent");
    server.admin().submit(gang(4, 1, 2)).is(201);
    server.restart(&["--node-grace", "1s"]).unwrap();
    let admin = server.admin();
    admin.submit(gang(4, 2, 3)).is(201);
    assert_eq!(history(&admin, 1), ["accepted"]);

    server.run("outages remove 1", 0);
    assert_eq!(show(&admin, 1)["at_risk"], true);
    server.run("outages add cpu-1 --until +2s", 0);
    eventually("it is overdue", || history(&admin, 1).len() == 4);
    assert_eq!(history(&admin, 1), ["accepted", "at-risk", "safe", "at-risk"]);
}

#[test]
fn running_work_stays_on_a_node_that_grows() {
    let cluster = |gpus| format!("nodes = {{ name = 'n', resources = {{ gpu = {gpus} }} }}");
    let growths: [&dyn Fn(&mut Server); 3] = [
        &|server| drop(server.run("node --once --name n -r gpu=16", 0)),
        &|server| drop(server.run("nodes set n -r gpu=16", 0)),
        &|server| {
            fs::write(server.path("cluster.toml"), cluster(16)).unwrap();
            server.restart(&[]).unwrap();
        },
    ];
    for grow in growths {
        let mut server = Server::start(&cluster(8));
        let ask = "submit -r gpu=8 -d 1h --start now";
        server.run(ask, 0);
        eventually("it starts", || history(&server.admin(), 1).len() == 2);
        let running = show(&server.admin(), 1);
        grow(&mut server);
        server.run(ask, 0);
        // By then the server has been through its upkeep.
        eventually("the next starts", || history(&server.admin(), 2).len() == 2);
        for _ in 0..2 {
            assert_eq!(show(&server.admin(), 1), running);
            let events = server.admin().items("/v1/events?reservation=1");
            assert_eq!(texts(&events, "kind"), ["accepted", "started", "moved"], "{events:#?}");
            assert_eq!(events[2]["reason"], "its nodes have changed");
            assert!(server.run(ask, 1).contains("busy"));
            server.restart(&[]).unwrap();
        }
    }
}
