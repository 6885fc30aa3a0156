//! From a booking to containers on nodes, through the follower and the embedded scheduler.

#[path = "../../planner/examples/follow.rs"]
#[expect(dead_code, reason = "its `main` is for people")]
mod example;

use serde_json::{Value, json};

use super::{CLUSTER, at, gang, texts, with};
use crate::harness::{Caller, Server, eventually};

/// Submits an application, and returns its path.
fn submit(caller: &Caller, fields: Value) -> String {
    format!("/v1/applications/{}", caller.post("/v1/applications", fields).is(201)["id"])
}

fn cores(containers: u32) -> Value {
    json!({"containers": containers, "resources": {"vcores": 1}})
}

fn allocations(caller: &Caller, application: &str) -> Vec<Value> {
    caller.get(application).is(200)["allocations"].as_array().unwrap().clone()
}

#[test]
fn a_reservation_takes_its_room_back_and_returns_it_when_it_ends() {
    let server = Server::start(&format!("lead = '1h'\nfreeze = '0s'\n{CLUSTER}"));
    let (ana, eve) = (server.enrol("ana", "user"), server.enrol("eve", "user"));
    let borrower = submit(&eve, json!({}));
    let running = eve.post(&format!("{borrower}/asks"), with(cores(9), json!({"gang": 1}))).is(200);
    assert_eq!(running["waiting"][0]["containers"], 4);

    let request =
        with(gang(1, 0, 0), json!({"labels": "gpu", "arrival": "+30m", "deadline": "+91m"}));
    let id = ana.submit(request.clone()).is(201)["id"].clone();
    eventually("the borrower is warned", || {
        let warned = allocations(&eve, &borrower).into_iter().filter(|it| it["recall"].is_object());
        texts(&warned.collect::<Vec<_>>(), "node") == ["gpu"]
    });
    let job = submit(&ana, json!({"reservation": id}));
    assert_eq!(ana.post(&format!("{job}/asks"), cores(1)).is(200)["allocations"], json!([]));

    let path = format!("/v1/reservations/{id}");
    ana.put(&path, with(request, json!({"arrival": "now", "deadline": "+1h30s"}))).is(200);
    eventually("the job starts", || !allocations(&ana, &job).is_empty());
    let placed = &allocations(&ana, &job)[0];
    assert_eq!((&placed["node"], &placed["claim"]), (&json!("gpu"), &json!("promised")));
    assert_eq!(eve.get(&borrower).is(200)["preempted"], 1);

    ana.delete(&path).is(200);
    eventually("the job is moved", || ana.get(&job).is(200)["reservation"].is_null());
    assert_eq!(allocations(&ana, &job)[0]["claim"], "unreserved");
    ana.delete(&format!("{job}/allocations/{}", placed["id"])).is(200);
    assert_eq!(allocations(&eve, &borrower).len(), 5);

    let follower = server.admin().get("/v1/status").is(200)["follower"].clone();
    assert_eq!(
        (&follower["scheduler"], &follower["last_error"]),
        (&json!("embedded"), &Value::Null)
    );
    assert!(follower["agreed_at"].is_string() && follower["lag_seconds"].is_number());
    let metrics = server.admin().get("/metrics").is(200).to_string();
    assert!(metrics.contains("resplan_follower_failures_total 0"), "{metrics}");
    assert!(metrics.contains("resplan_follower_lag_seconds "));
}

#[test]
fn headroom_is_what_an_ask_gets() {
    let server = Server::start(CLUSTER);
    let ana = server.enrol("ana", "user");
    let job = submit(&ana, json!({"labels": "NO_LABEL"}));
    let headroom = |query: &str| {
        ana.get(&format!("{job}/headroom?resources=vcores=1{query}")).is(200)["containers"].clone()
    };
    assert_eq!([headroom(""), headroom("&labels=ALL"), headroom("&node=cpu-2")], [4, 5, 1]);
    let asks = format!("{job}/asks");
    ana.post(&asks, with(cores(1), json!({"node": "cpu-2"}))).is(200);
    assert_eq!(ana.post(&asks, cores(3)).is(200)["waiting"], json!([]));
    assert_eq!(headroom(""), 0);

    let waiting = ana.post(&asks, cores(1)).is(200)["waiting"][0]["ask"].clone();
    assert_eq!(ana.delete(&format!("{asks}/{waiting}")).is(200)["waiting"], json!([]));
    let both = ana.post(&asks, with(cores(1), json!({"node": "gpu", "labels": "gpu"}))).is(400);
    assert_eq!(both["field"], "labels");
    ana.delete(&job).is(200);
    ana.get(&job).is(404);
}

#[test]
fn each_role_is_refused_what_it_must_not_do() {
    let queues = "[queues.ml]\ncapacity = 50\naccess = { submit = ['ana'], list = [] }\n\
                  [queues.etl]\ncapacity = { '!gpu' = 50 }\naccess = { submit = ['eve'], list = [] }";
    let server = Server::start(&format!("{CLUSTER}{queues}"));
    let [ana, eve] = ["ana", "eve"].map(|user| server.enrol(user, "user"));
    let (reader, node) = (server.enrol("ana", "reader"), server.enrol("gpu", "node"));
    let id = ana.submit(gang(1, 0, 1)).is(201)["id"].clone();
    let (booked, job) = (submit(&ana, json!({"reservation": id})), submit(&ana, json!({})));
    let asks = format!("{job}/asks");
    let allocation = ana.post(&asks, cores(1)).is(200)["allocations"][0]["id"].clone();

    eve.post("/v1/applications", json!({"reservation": id})).is(404);
    eve.post("/v1/applications", json!({"queue": "ml"})).is(403);
    eve.post("/v1/applications", json!({"labels": "gpu"})).is(400);
    let own = submit(&eve, json!({}));
    eve.post(&format!("{own}/asks"), with(cores(1), json!({"labels": "gpu"}))).is(400);
    eve.delete(&format!("{own}/allocations/{allocation}")).is(404);
    eve.get(&job).is(404);
    eve.post(&asks, cores(1)).is(404);
    eve.get("/v1/entitlements").is(403);
    assert_eq!([&eve, &ana, &reader].map(|it| it.items("/v1/applications").len()), [1, 2, 3]);

    reader.post("/v1/applications", json!({"queue": "ml"})).is(403);
    reader.post(&asks, cores(1)).is(403);
    reader.delete(&job).is(403);
    node.get("/v1/applications").is(403);
    server.admin().delete(&booked).is(200);
}

#[test]
fn entitlements_say_who_holds_what_and_until_when() {
    let server = Server::start(&format!("lead = '1h'\n{CLUSTER}"));
    let admin = server.admin();
    admin.submit(gang(3, 2, 3)).is(201);
    let entitlements = |hour| admin.get(&format!("/v1/entitlements?at={}", at(hour))).is(200);
    let [early, ahead, during] = [0, 1, 2].map(entitlements);
    let left = |it: &Value| it["unreserved"][0]["resources"]["vcores"].clone();
    assert_eq!([&early, &ahead, &during].map(left), [4, 1, 1]);
    assert_eq!([&early, &ahead, &during].map(|it| it["until"].clone()), [at(1), at(2), at(3)]);
    assert_eq!(ahead["reservations"][0]["holds"], json!([]));
    assert_eq!(
        during["reservations"][0]["holds"],
        json!([{"partition": [], "resources": {"vcores": 3}}])
    );
}

#[test]
fn the_example_follows_a_booking_that_is_made_while_it_waits() {
    let server = Server::start(CLUSTER);
    let (admin, reader) = (server.admin(), server.enrol("other-scheduler", "reader"));
    let mut request = Some(with(gang(3, 0, 0), json!({"arrival": "+2s", "deadline": "+1h20s"})));
    let mut cores = Value::Null;
    example::follow(&server.url, &reader.token, |entitlements| {
        request.take().map(|request| admin.submit(request).is(201));
        cores = entitlements["reservations"][0]["holds"][0]["resources"]["vcores"].clone();
        cores.is_null()
    })
    .unwrap();
    assert_eq!(cores, 3);
}

#[test]
fn a_user_at_the_limit_of_applications_holds_up_nobody_else() {
    let server = Server::start(CLUSTER);
    let (ana, eve) = (server.enrol("ana", "user"), server.enrol("eve", "user"));
    let hers: Vec<_> = (0..1_000).map(|_| submit(&eve, json!({}))).collect();
    eve.post("/v1/applications", json!({})).is(409);
    submit(&ana, json!({}));
    eve.delete(&hers[0]).is(200);
    submit(&eve, json!({}));
}
