//! What an admin does to nodes, labels and outages.

use std::fs;

use serde_json::json;

use super::{CLUSTER, at, gang, history, show, starts, texts, with};
use crate::harness::{Server, eventually};

fn with_a_booked_gpu() -> Server {
    let server = Server::start(CLUSTER);
    server.admin().submit(with(gang(1, 0, 1), json!({"labels": "gpu"}))).is(201);
    server
}

#[test]
fn removing_or_relabelling_a_booked_node_is_refused_whole_unless_forced() {
    for (method, body) in [("DELETE", ""), ("PUT", r#"{"labels": ["other"]}"#)] {
        let mut server = with_a_booked_gpu();
        let admin = server.admin();
        let state = || {
            ["/v1/nodes", "/v1/labels", "/v1/reservations", "/v1/events"]
                .map(|path| admin.items(path))
        };
        let before = state();
        let refused = admin.call(method, "/v1/nodes/gpu", &[], body).unwrap().is(409);
        assert_eq!(
            (&refused["would_evict"][0]["id"], &refused["would_evict"][0]["start"]),
            (&json!(1), &json!(at(0)))
        );
        admin.call(method, "/v1/nodes/gpu?force=true&dry_run=true", &[], body).unwrap().is(200);
        assert_eq!(state(), before);

        let done = admin.call(method, "/v1/nodes/gpu?force=true", &[], body).unwrap().is(200);
        assert_eq!(done["evicted"], refused["would_evict"]);
        server.restart(&[]).unwrap();
        let (admin, evicted) = (server.admin(), show(&server.admin(), 1));
        assert_eq!(
            (&evicted["status"], &evicted["cause"]),
            (&json!("evicted"), &json!("capacity-lost"))
        );
        assert_eq!(history(&admin, 1), ["accepted", "evicted"]);
        assert!(admin.items("/v1/nodes?labels=gpu").is_empty());
    }
}

#[test]
fn an_outage_moves_what_it_can_and_is_kept() {
    let mut server = Server::start(CLUSTER);
    let admin = server.admin();
    admin.submit(gang(4, 10, 18)).is(201);
    admin.post("/v1/outages", json!({"nodes": ["cpu"], "from": at(0)})).is(409);
    admin.post("/v1/outages", json!({"nodes": ["cpu-9"]})).is(400);
    let done =
        admin.post("/v1/outages", json!({"nodes": ["cpu-1", "cpu-2"], "until": at(12)})).is(201);
    assert_eq!((&done["id"], &done["moved"][0]["start"]), (&json!(1), &json!(at(12))));
    admin.put("/v1/nodes/cpu-5", json!({"resources": {"vcores": 1}})).is(200);
    admin.delete("/v1/nodes/cpu-1").is(200);

    server.restart(&[]).unwrap();
    let admin = server.admin();
    assert_eq!(starts(&show(&admin, 1)), [at(12)]);
    assert_eq!(admin.items("/v1/outages")[0]["nodes"], json!(["cpu-2"]));
    assert_eq!(texts(&admin.items("/v1/nodes"), "state"), ["outage", "up", "up", "up", "up"]);
    admin.submit(gang(4, 0, 1)).is(409);
    admin.delete("/v1/outages/1").is(200);
    admin.submit(gang(4, 0, 1)).is(201);
}

#[test]
fn labels_are_added_before_use_and_removed_after_it() {
    let mut server = Server::start(&format!("labels = [\"gpu\"]\n{CLUSTER}"));
    let admin = server.admin();
    admin.put("/v1/nodes/cpu-1", json!({"labels": ["ssd"]})).is(400);
    admin.put("/v1/labels/ssd", json!({"exclusive": false})).is(200);
    admin.put("/v1/nodes/cpu-1", json!({"labels": ["ssd"]})).is(200);
    admin.delete("/v1/labels/ssd").is(409);
    admin.submit(with(gang(1, 0, 1), json!({"labels": "gpu || ssd"}))).is(201);
    admin.put("/v1/nodes/gpu", json!({"labels": []})).is(200);
    admin.delete("/v1/labels/gpu").is(409);
    admin.delete("/v1/reservations/1").is(200);
    admin.delete("/v1/labels/gpu").is(200);
    server.restart(&[]).unwrap();
    assert_eq!(
        server.admin().items("/v1/labels"),
        [json!({"name": "ssd", "exclusive": false, "nodes": 1})]
    );
}

#[test]
fn an_edited_file_changes_what_was_edited_and_evicts_only_when_forced() {
    let mut server = with_a_booked_gpu();
    server.admin().put("/v1/nodes/extra", json!({"resources": {"vcores": 1}})).is(200);
    server.admin().delete("/v1/nodes/cpu-1").is(200);
    let outage = "[[outages]]\nnodes = \"cpu-2\"\nuntil = \"+2h\"\n";
    let edited = CLUSTER.replace("count = 4", "count = 5").replace("[\"gpu\"]", "[]");
    fs::write(server.path("cluster.toml"), format!("{edited}{outage}")).unwrap();
    let refused = server.restart(&[]).unwrap_err();
    assert!(refused.contains("1 `job` of admin") && refused.contains("--force"), "{refused}");

    server.restart(&["--force"]).unwrap();
    assert_eq!(show(&server.admin(), 1)["status"], "evicted");
    let names = texts(&server.admin().items("/v1/nodes?labels=NO_LABEL"), "name");
    assert_eq!(names, ["cpu-2", "cpu-3", "cpu-4", "cpu-5", "extra", "gpu"]);
    let outages = server.admin().items("/v1/outages");
    server.restart(&[]).unwrap();
    assert_eq!((outages.len(), &server.admin().items("/v1/outages")), (1, &outages));
    fs::write(server.path("cluster.toml"), edited).unwrap();
    server.restart(&[]).unwrap();
    assert!(server.admin().items("/v1/outages").is_empty());
}

#[test]
fn a_queue_that_is_struck_from_the_file_keeps_its_bookings_and_takes_no_more() {
    let mut server = with_a_booked_gpu();
    fs::write(server.path("cluster.toml"), format!("{CLUSTER}[queues.new]\ncapacity = 100"))
        .unwrap();
    server.restart(&[]).unwrap_err();
    server.restart(&["--force"]).unwrap();
    server.restart(&[]).unwrap();
    let admin = server.admin();
    assert_eq!(
        admin.submit(with(gang(1, 0, 1), json!({"labels": "gpu"}))).is(409)["cause"],
        "busy"
    );
    assert_eq!(
        admin.submit(with(gang(1, 0, 1), json!({"queue": "default"}))).is(409)["cause"],
        "policy"
    );
    admin.delete("/v1/reservations/1").is(200);
}

#[test]
fn a_reservation_keeps_the_default_labels_that_it_was_accepted_under() {
    let file = |labels| {
        format!(
            "{CLUSTER}[queues.q]\ncapacity = {{ gpu = 100, NO_LABEL = 100 }}\ndefault_labels = \"{labels}\""
        )
    };
    let mut server = Server::start(&file("gpu"));
    let mut request = gang(1, 0, 4);
    request.as_object_mut().unwrap().remove("labels");
    server.admin().submit(request.clone()).is(201);
    std::fs::write(server.path("cluster.toml"), file("NO_LABEL")).unwrap();
    server.restart(&[]).unwrap();
    server.restart(&[]).unwrap();

    let admin = server.admin();
    admin.post("/v1/outages", json!({"nodes": ["gpu"], "from": at(0), "until": at(1)})).is(201);
    let moved = admin.post("/v1/reservations/1/pin", json!({})).is(200);
    assert_eq!(moved["allocation"][0]["partition"], json!(["gpu"]));
    assert_eq!(moved["allocation"][0]["start"], at(1));
    assert_eq!(admin.submit(request).is(201)["allocation"][0]["partition"], json!([]));
}

#[test]
fn a_new_step_that_bookings_do_not_lie_on_must_be_forced() {
    let mut server = with_a_booked_gpu();
    fs::write(server.path("cluster.toml"), format!("step = \"2h\"\n{CLUSTER}")).unwrap();
    let refused = server.restart(&[]).unwrap_err();
    assert!(refused.contains("step: reservation 1 does not lie on this step"), "{refused}");

    fs::write(server.path("cluster.toml"), format!("step = \"30m\"\n{CLUSTER}")).unwrap();
    server.restart(&[]).unwrap();
    server.run("pin 1", 0);

    fs::write(server.path("cluster.toml"), format!("step = \"2h\"\n{CLUSTER}")).unwrap();
    server.restart(&["--force"]).unwrap();
    server.restart(&[]).unwrap();
    let admin = server.admin();
    let booked = show(&admin, 1);
    admin.post("/v1/reservations/1/unpin", json!({})).is(200);
    let renamed = with(booked["request"].clone(), json!({"name": "other"}));
    assert_eq!(
        admin.put("/v1/reservations/1", renamed).is(200)["allocation"],
        booked["allocation"]
    );
    let longer = admin.post("/v1/reservations/1/extend", json!({"by": "2h"})).is(200);
    assert_eq!(longer["allocation"][0]["end"], at(3));
    server.run("cancel 1", 0);
}

#[test]
fn a_relative_outage_keeps_its_times_whatever_else_is_edited() {
    let outage = |node| format!("[[outages]]\nnodes = ['{node}']\nfrom = '+2h'\nuntil = '+3h'\n");
    let mut file = format!("{CLUSTER}{}", outage("cpu-1"));
    let (mut server, mut before) = (Server::start(&file), Vec::new());
    for node in ["cpu-2", "cpu-3", "cpu-4"] {
        let outages = server.admin().items("/v1/outages");
        assert_eq!((&outages[..before.len()], outages.len()), (&before[..], before.len() + 1));
        (file, before) = (file + &outage(node), outages);
        fs::write(server.path("cluster.toml"), &file).unwrap();
        server.restart(&[]).unwrap();
        server.restart(&[]).unwrap();
    }
    assert!(texts(&before, "from").is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn an_outage_is_forgotten_after_the_retention() {
    let past =
        "[[outages]]\nnodes = 'gpu'\nfrom = 2020-01-01T00:00:00Z\nuntil = 2020-01-02T00:00:00Z";
    let mut server = Server::start_with(&format!("{CLUSTER}{past}"), &["--retention", "36500d"]);
    server.run("outages add cpu-1 --until +1h", 0);
    let ids = |server: &Server| texts(&server.admin().items("/v1/outages"), "id");
    assert_eq!(ids(&server), ["1", "2"]);
    server.restart(&[]).unwrap();
    eventually("the old one is gone", || ids(&server) == ["2"]);
    server.restart(&["--retention", "36500d"]).unwrap();
    assert_eq!(ids(&server), ["2"]);
}
