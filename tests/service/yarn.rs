//! What needs no Hadoop: YARN's reservation API, importing, and the `[yarn]` table.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{gang, with};
use crate::harness::{Caller, Reply, Server};

const API: &str = "/ws/v1/cluster/reservation";
const ID: &str = "reservation_5_0001";
const CLUSTER: &str = r#"nodes = [
    { name = "cpu", resources = { vcores = 4 } },
    { name = "gpu", labels = ["gpu"], resources = { vcores = 4, gpu = 1 } },
]"#;

/// A submission as the clients of Hadoop 3.4 may write it.
fn submission(id: &str, fields: Value) -> Value {
    let request = json!({
        "capability": {"vCores": "1"}, "num-containers": "2", "min-concurrency": "2", "duration": "60000",
    });
    let definition = json!({
        "arrival": "4000000000000", "deadline": "4000003600000", "reservation-name": "a <b> & c",
        "reservation-requests": {"reservation-request": request},
    });
    json!({"queue": "root.default", "reservation-id": id, "reservation-definition": with(definition, fields)})
}

fn call(caller: &Caller, verb: &str, body: Value) -> Reply {
    caller.post(&format!("{API}/{verb}"), body)
}

fn listed(caller: &Caller) -> Vec<String> {
    let reply = caller.get(&format!("{API}/list")).is(200);
    super::texts(reply["reservations"].as_array().map_or(&[], Vec::as_slice), "reservation-id")
}

#[test]
fn a_yarn_id_lasts_through_a_restart() {
    let mut server = Server::start(CLUSTER);
    let labelled = || json!({"node-label-expression": "gpu"});
    call(&server.admin(), "submit", submission(ID, labelled())).is(202);
    server.restart(&[]).unwrap();

    let admin = server.admin();
    call(&admin, "submit", submission("reservation_5_1", labelled())).is(202);
    call(&admin, "submit", submission(ID, json!({}))).is(400);
    admin.submit(gang(1, 1, 2)).is(201);
    assert_eq!(listed(&admin), [ID, "reservation_0_0002"]);
    assert_eq!(super::show(&admin, 1)["allocation"][0]["partition"], json!(["gpu"]));

    for id in [ID, "reservation_0_0002"] {
        call(&admin, "delete", json!({"reservation-id": id})).is(200);
    }
    call(&admin, "submit", submission(ID, json!({}))).is(202);
    let xml = admin.call("GET", &format!("{API}/list"), &[("Accept", "application/xml")], "");
    assert!(xml.unwrap().is(200).as_str().unwrap().contains(">a &lt;b&gt; &amp; c<"));
}

#[test]
fn yarns_callers_have_the_rights_of_their_tokens() {
    let server = Server::start(CLUSTER);
    let (ana, bob) = (server.enrol("ana", "user"), server.enrol("bob", "user"));
    call(&ana, "submit", submission(ID, json!({"priority": 3}))).is(202);
    assert_eq!(listed(&bob), [""; 0]);
    for verb in ["submit", "update", "delete"] {
        call(&bob, verb, submission(ID, json!({"priority": 3}))).is(400);
    }
    let refusal = call(&ana, "update", submission(ID, json!({"priority": -1}))).is(400);
    assert!(refusal["RemoteException"]["message"].as_str().unwrap().contains("priority above 0"));
    call(&server.enrol("eve", "reader"), "submit", submission("reservation_5_2", json!({})))
        .is(400);
    assert_eq!(listed(&ana), [ID]);
}

#[test]
fn user_name_is_believed_only_when_asked_for_and_makes_no_admin() {
    let mut server = Server::start(CLUSTER);
    call(&server.enrol("ana", "user"), "submit", submission(ID, json!({}))).is(202);
    let list = |server: &Server, query: &str| {
        let reply = server.admin().agent.get(format!("{}{API}/list{query}", server.url)).call();
        let mut reply = reply.unwrap();
        (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap().contains(ID))
    };
    assert_eq!(list(&server, "?user.name=ana"), (401, false));
    server.restart(&["--trust-user-name"]).unwrap();
    assert_eq!(list(&server, "?user.name=ana"), (200, true));
    assert_eq!(list(&server, "?user.name=admin"), (200, false));
    assert_eq!(list(&server, ""), (401, false));
}

#[test]
fn imported_queues_make_a_cluster_file() {
    let server = Server::prepare("");
    let fixture = include_str!("../../fixtures/yarn/capacity-scheduler.xml");
    std::fs::write(server.path("queues.xml"), fixture).unwrap();
    let printed = server.run("yarn import queues.xml", 0);
    let (queues, notes) = printed.split_once("note: ").unwrap();
    assert_eq!(queues, include_str!("../../fixtures/yarn/queues.toml"));
    assert!(notes.contains("not carried over: user-limit-factor of root.research.batch\n"));
    Server::start(&format!("{CLUSTER}\n{queues}"));
}

#[test]
fn a_fault_in_the_yarn_table_is_named() {
    for (table, fault) in [
        (r#"plan_queues = { a = "root.a" }"#, "yarn.plan_queues.b: is missing"),
        (r#"plan_queues = { a = "a", b = "root.b" }"#, "plan_queues.a: expected a full path"),
        (r#"plan_queues = { a = "root.a", b = "root.a.b" }"#, "part of the plan queue of `a`"),
        (r#"plan_queues = { a = "root.a", b = "root.b" }"#, "a ResourceManager's web address"),
    ] {
        let address = if fault.contains("address") { "rm:8088" } else { "http://127.0.0.1:0" };
        let queues = "queues = { a.capacity = 1, b.capacity = 1 }";
        let file = format!("{queues}\n[yarn]\nresource_managers = [\"{address}\"]\n{table}");
        let printed = Server::prepare(&file).run("yarn check cluster.toml", 2);
        assert!(printed.contains(fault), "{printed}");
    }
}

#[test]
fn nothing_is_promised_before_the_resource_manager_has_been_read() {
    let hanging_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hanging_up.local_addr().unwrap();
    std::thread::spawn(move || hanging_up.incoming().for_each(drop));
    let mut server = Server::start(CLUSTER);
    server.admin().submit(gang(1, 1, 2)).is(201);
    let yarn = format!("resource_managers = 'http://{address}', plan_queues.default = 'root.a'");
    std::fs::write(server.path("cluster.toml"), format!("{CLUSTER}\nyarn = {{ {yarn} }}")).unwrap();
    server.restart(&[]).unwrap();

    let admin = server.admin();
    admin.submit(gang(1, 1, 2)).is(503);
    admin.post("/v1/reservations/1/extend", json!({"by": "1h"})).is(503);
    admin.post("/v1/reservations/1/pin", json!({})).is(200);
    assert!(server.log().contains("no ResourceManager is active"));
}

#[test]
fn a_listing_has_those_whose_windows_touch_its_range() {
    let server = Server::start(&format!("step = '1m'\n{CLUSTER}"));
    let admin = server.admin();
    let (arrival, deadline) = (4_000_000_000_000_i64, 4_000_003_600_000_i64);
    call(&admin, "submit", submission(ID, json!({}))).is(202);
    for (time, is_listed) in
        [(arrival - 1, false), (arrival, true), (deadline, true), (deadline + 1, false)]
    {
        let reply = admin.get(&format!("{API}/list?start-time={time}&end-time={time}")).is(200);
        assert_eq!(reply["reservations"].is_array(), is_listed, "{time}");
    }
}

#[test]
fn a_booking_that_a_shrunken_share_cannot_hold_is_at_risk() {
    let cluster = format!("scheduler = 'yarn'\n{}[queues.q]\ncapacity = 50", super::CLUSTER);
    let server = Server::start_with(&cluster, &["--node-grace", "1s"]);
    let admin = server.admin();
    admin.submit(gang(2, 0, 1)).is(201);
    admin.post("/v1/nodes/cpu-1/heartbeat", json!({})).is(200);
    crate::harness::eventually("it is at risk", || super::show(&admin, 1)["at_risk"] == true);
}
