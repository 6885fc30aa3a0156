//! What a user does over HTTP.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::{CLUSTER, at, gang, history, show, starts, texts, with};
use crate::harness::{Server, eventually};

#[test]
fn a_reservation_is_tried_booked_moved_changed_and_cancelled() {
    let server = Server::start(CLUSTER);
    let ana = server.enrol("ana", "user");
    let tried = ana.post("/v1/reservations?dry_run=true", gang(4, 0, 4)).is(200);
    assert_eq!((&tried["id"], starts(&tried)), (&Value::Null, vec![at(0)]));
    assert!(ana.items("/v1/reservations").is_empty());

    let booked = ana.submit(with(gang(4, 0, 4), json!({"user": "someone else"}))).is(201);
    assert_eq!((&booked["id"], &booked["user"]), (&json!(1), &json!("ana")));
    assert_eq!(
        booked["allocation"],
        json!([{"stage": 0, "partition": [], "start": at(0), "end": at(1), "containers": 4}])
    );
    assert_eq!(show(&ana, 1), booked);

    ana.submit(gang(4, 0, 1)).is(201);
    assert_eq!(starts(&show(&ana, 1)), [at(1)]);
    let active = ana.items(&format!("/v1/active?at={}", at(1)));
    assert_eq!(texts(&active, "id"), ["1"]);
    assert_eq!(
        active[0]["holds"],
        json!([{"partition": [], "containers": 4, "resources": {"vcores": 4}}])
    );

    let before = show(&ana, 1);
    let refused = ana.put("/v1/reservations/1", gang(4, 0, 1)).is(409);
    assert_eq!(
        (&refused["cause"], &refused["offers"][0]),
        (&json!("busy"), &json!({"deadline": at(2)}))
    );
    assert_eq!(show(&ana, 1), before);
    assert_eq!(starts(&ana.put("/v1/reservations/1", gang(2, 7, 8)).is(200)), [at(7)]);

    assert_eq!(ana.delete("/v1/reservations/1").is(200)["status"], "cancelled");
    ana.delete("/v1/reservations/1").is(409);
    ana.submit(gang(4, 7, 8)).is(201);
    assert_eq!(history(&ana, 1), ["accepted", "moved", "updated", "cancelled"]);
}

#[test]
fn a_pinned_reservation_is_not_moved_and_extends_only_into_free_room() {
    let server = Server::start(CLUSTER);
    let ana = server.enrol("ana", "user");
    ana.submit(gang(4, 0, 4)).is(201);
    ana.post("/v1/reservations/1/pin", json!({})).is(200);
    ana.submit(gang(4, 0, 1)).is(409);
    ana.submit(gang(4, 2, 3)).is(201);
    let longer = ana.post("/v1/reservations/1/extend", json!({"by": "1h"})).is(200);
    assert_eq!(longer["allocation"][0]["end"], at(2));
    ana.post("/v1/reservations/1/extend", json!({"by": "1h"})).is(409);
    assert_eq!(show(&ana, 1), longer);
}

#[test]
fn an_idempotency_key_books_once_even_across_a_restart() {
    let mut server = Server::start(CLUSTER);
    let send = |server: &Server, request: Value| {
        let key = [("Idempotency-Key", "k")];
        server.admin().call("POST", "/v1/reservations", &key, &request.to_string()).unwrap()
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(send(&server, gang(1, 0, 1)).is(201)["id"], 1));
        }
    });
    server.restart(&[]).unwrap();
    assert_eq!(send(&server, gang(1, 0, 1)).is(201)["id"], 1);
    send(&server, gang(2, 0, 1)).is(422);
    assert_eq!(server.admin().items("/v1/reservations?status=all").len(), 1);
}

#[test]
fn lists_are_paged_and_filtered() {
    let server = Server::start(CLUSTER);
    let (admin, ana) = (server.admin(), server.enrol("ana", "user"));
    (0..5).for_each(|hour| {
        drop([&admin, &ana][hour as usize % 2].submit(gang(4, hour, hour + 1)).is(201))
    });
    admin.submit(gang(5, 0, 1)).is(409);
    let ids = |query: &str| texts(&admin.items(&format!("/v1/reservations?{query}")), "id");
    let page = admin.get("/v1/reservations?limit=3").is(200);
    let rest = admin
        .get(&format!("/v1/reservations?limit=2&cursor={}", page["next"].as_str().unwrap()))
        .is(200);
    assert_eq!(texts(rest["items"].as_array().unwrap(), "id"), ["4", "5"]);
    assert_eq!(rest["next"], Value::Null);
    assert_eq!(ids("user=ana&newest_first=true"), ["4", "2"]);
    assert_eq!(ids("status=rejected"), ["6"]);
    assert_eq!(ids(&format!("from={}&until={}", at(1), at(3))), ["2", "3"]);
    assert_eq!(show(&admin, 6)["cause"], "never-fits");
}

#[test]
fn bad_calls_are_told_what_is_wrong() {
    let server = Server::start(CLUSTER);
    let admin = server.admin();
    let problem = admin.submit(with(gang(1, 0, 1), json!({"labels": "gpx"}))).is(400);
    assert_eq!(
        problem,
        json!({"error": "labels: unknown label `gpx`; did you mean `gpu`?", "field": "labels"})
    );
    admin.call("POST", "/v1/reservations", &[], "{").unwrap().is(400);
    admin.post("/v1/reservations?dryrun=true", gang(1, 0, 1)).is(400);
    admin.get("/v1/active?at=soon").is(400);
    admin.get("/v1/reservations/18446744073709551615").is(404);
    admin.get("/v1/nothing").is(404);
    admin.call("POST", "/v1/reservations", &[], &" ".repeat(4 << 20)).unwrap().is(400);
    admin.call("POST", "/v1/reservations", &[], &" ".repeat((4 << 20) + 1)).unwrap().is(413);
    assert!(admin.items("/v1/reservations?status=all").is_empty());
}

#[test]
fn one_occurrence_is_skipped_or_moved_and_a_series_is_changed_and_ended() {
    let mut server = Server::start(CLUSTER);
    let admin = server.admin();
    let daily = json!({"repeat": "FREQ=DAILY;COUNT=5", "timezone": "UTC"});
    admin.submit(with(gang(4, 10, 11), daily.clone())).is(201);
    admin.post("/v1/reservations/1/skip", json!({"occurrence": at(58)})).is(200);
    admin.post("/v1/reservations/1/skip", json!({"occurrence": at(59)})).is(400);
    admin.post("/v1/reservations/1/move", json!({"occurrence": at(34), "arrival": at(38)})).is(200);
    let ended = admin.post("/v1/reservations/1/end", json!({"before": at(100)})).is(200);
    assert_eq!(starts(&ended), [at(10), at(38), at(82)]);
    assert_eq!(texts(ended["allocation"].as_array().unwrap(), "occurrence"), ["0", "1", "3"]);

    server.restart(&[]).unwrap();
    let admin = server.admin();
    assert_eq!(show(&admin, 1), ended);
    let is_free =
        |hour| admin.post("/v1/reservations?dry_run=true", gang(1, hour, hour + 1)).0 == 200;
    assert_eq!([10, 34, 38, 58, 82, 106].map(is_free), [false, true, false, true, false, true]);
    let changed = admin.put("/v1/reservations/1", with(gang(4, 12, 13), daily)).is(200);
    assert_eq!(starts(&changed), [12, 36, 60, 84, 108].map(at));
}

#[test]
fn an_endless_series_holds_its_room_far_ahead_across_a_restart() {
    let mut server = Server::start(CLUSTER);
    let first = json!({"arrival": "2080-01-01T10:00:00Z", "deadline": "2080-01-01T11:00:00Z", "repeat": "24h"});
    server.admin().submit(with(gang(4, 0, 1), first)).is(201);
    server.restart(&[]).unwrap();
    assert_eq!(texts(&server.admin().items(&format!("/v1/active?at={}", at(10))), "id"), ["1"]);
    server.admin().submit(gang(1, 10, 11)).is(409);
}

#[test]
fn a_running_reservation_is_announced_and_keeps_its_history_when_cancelled() {
    let mut server = Server::start(CLUSTER);
    let admin = server.admin();
    let soon = || with(gang(4, 0, 1), json!({"arrival": null, "deadline": "+90m"}));
    let start = starts(&admin.submit(soon()).is(201)).remove(0);
    eventually("it starts", || history(&admin, 1) == ["accepted", "started"]);
    admin.submit(soon()).is(409);
    assert_eq!(starts(&admin.delete("/v1/reservations/1").is(200)), [start.as_str()]);
    admin.submit(soon()).is(201);
    eventually("it ends", || history(&admin, 1) == ["accepted", "started", "cancelled", "ended"]);

    eventually("it leaves memory", || {
        server.restart(&[]).unwrap();
        server.admin().get("/metrics").is(200).as_str().unwrap().contains("resplan_bookings 1\n")
    });
    assert_eq!(texts(&server.admin().items(&format!("/v1/active?at={start}")), "id"), ["1"]);
    assert_eq!(history(&server.admin(), 1).len(), 4);
    eventually("retention takes it", || {
        server.restart(&["--retention", "1s"]).unwrap();
        server.admin().submit(gang(9, 0, 1)).is(409);
        server.admin().get("/v1/reservations/1").0 == 404
    });
}

#[test]
fn the_event_stream_resumes_and_ends_with_the_server() {
    let mut server = Server::start(CLUSTER);
    let admin = server.admin();
    admin.submit(gang(1, 0, 1)).is(201);
    admin.submit(gang(1, 0, 1)).is(201);
    let request = admin.agent.get(format!("{}/v1/events", admin.url)).header("Last-Event-ID", "1");
    let request = request.header("Authorization", format!("Bearer {}", admin.token));
    let body = request.header("Accept", "text/event-stream").call().unwrap().into_body();
    let lines = BufReader::new(body.into_reader()).lines().map(Result::unwrap);
    let mut events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    assert_eq!(events.next().unwrap()["id"], 2);
    admin.delete("/v1/reservations/1").is(200);
    let event = events.next().unwrap();
    assert_eq!(
        (&event["number"], &event["kind"], &event["by"]),
        (&json!(3), &json!("cancelled"), &json!("admin"))
    );
    admin.get("/v1/events?after=4").is(410);

    let process = server.process.as_mut().unwrap();
    process.signal("TERM");
    assert!(events.next().is_none());
    assert!(process.0.wait().unwrap().success());
}

#[test]
fn the_timeline_keeps_peaks_and_headroom_can_be_booked() {
    let server = Server::start(CLUSTER);
    let admin = server.admin();
    admin.submit(gang(3, 1, 2)).is(201);
    let range = format!("from={}&until={}", at(0), at(4));
    let free = |query: &str| {
        let items = admin.items(&format!("/v1/timeline?{range}&{query}"));
        items.iter().map(|item| item["free"]["vcores"].as_i64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(free("labels=!gpu"), [4, 1, 4]);
    assert_eq!(free("labels=gpu"), [1]);
    assert_eq!(free("points=2"), [2, 5]);
    let headroom = admin.get(&format!("/v1/headroom?{range}&resources=vcores=1")).is(200);
    assert_eq!((&headroom["containers"], &headroom["booked"]["vcores"]), (&json!(2), &json!(3)));
}

#[test]
fn the_api_describes_itself() {
    let server = Server::start(CLUSTER);
    let document = server.admin().get("/openapi.json").is(200);
    assert!(document["paths"]["/v1/reservations/{id}"]["put"]["responses"]["409"].is_object());
    for reference in document.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "{name}");
    }
    let metrics = server.admin().get("/metrics").is(200);
    let calls = r#"resplan_http_requests_total{method="GET",route="/openapi.json",status="200"} 1"#;
    assert!(metrics.as_str().unwrap().contains(calls), "{metrics}");
}

#[test]
fn a_key_that_a_hidden_reservation_has_is_refused_without_naming_it() {
    let queues = "[queues.a]\ncapacity = 50\naccess.administer = \"boss\"\n\
                  [queues.b]\ncapacity = 50\naccess.list = \"ana\"";
    let server = Server::start(&format!("{CLUSTER}{queues}"));
    let send = |user, queue: &str| {
        let request = with(gang(1, 0, 1), json!({"queue": queue})).to_string();
        let (caller, key) = (server.enrol(user, "user"), [("Idempotency-Key", "k")]);
        caller.call("POST", "/v1/reservations?user=ana", &key, &request).unwrap()
    };
    send("ana", "b").is(201);
    assert_eq!(
        send("boss", "a").is(422)["error"],
        "this idempotency key was used for another request"
    );
    send("eve", "a").is(403);
}
