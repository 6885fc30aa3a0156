//! What analysts ask of a server, and of the files that it exports.

use std::fs;

use serde_json::{Value, json};

use super::{CLUSTER, at, gang, texts, with};
use crate::harness::Server;

fn book(server: &Server, user: &str, request: Value, status: u16) {
    server.admin().post(&format!("/v1/reservations?user={user}"), request).is(status);
}

fn day() -> String {
    format!("from={}&until={}", at(0), at(24))
}

#[test]
fn a_thinned_stack_shows_who_held_each_peak() {
    let server = Server::start(CLUSTER);
    for (user, containers, hour) in [("ana", 3, 1), ("ben", 3, 2), ("ana", 1, 20), ("ben", 3, 20)] {
        book(&server, user, gang(containers, hour, hour + 1), 201);
    }
    let timeline = |points: usize| {
        let path = format!("/v1/timeline?{}&by=user&resource=vcores&points={points}", day());
        server.admin().get(&path).is(200)
    };
    let thinned = timeline(2);
    assert_eq!(thinned["items"][1]["booked"]["vcores"], 4);
    let holders = json!([{"name": "ben", "hours": 6.0, "amounts": [0, 3]},
                         {"name": "ana", "hours": 4.0, "amounts": [3, 1]}]);
    let stack = json!({"resource": "vcores", "installed": 5, "capacity_hours": 120.0,
                       "booked_hours": 10.0, "holders": holders});
    assert_eq!(thinned["stack"], stack);
    // The total does not change when ben takes over from ana, but the stack does.
    assert_eq!(timeline(100)["stack"]["holders"][0]["amounts"], json!([0, 0, 3, 0, 3, 0]));

    let unknown = server.admin().get("/v1/timeline?by=user&resource=vcore").is(400);
    assert!(unknown["error"].as_str().unwrap().contains("`vcores`"), "{unknown}");
}

#[test]
fn rows_stacks_and_sums_name_only_what_the_caller_may_see() {
    let server = Server::start(CLUSTER);
    book(&server, "ana", gang(1, 1, 2), 201);
    book(&server, "ben", gang(3, 1, 2), 201);
    book(&server, "ben", gang(2, 1, 2), 409);
    let (ana, admin) = (server.enrol("ana", "user"), server.admin());
    let rows = format!("/v1/gantt?{}&resource=vcores", day());
    assert_eq!(texts(&admin.items(&rows), "user"), ["ben", "ana"]);
    assert_eq!(texts(&admin.items(&format!("{rows}&offset=1")), "user"), ["ana"]);
    assert_eq!(texts(&ana.items(&rows), "user"), ["ana"]);
    assert!(ana.get(&format!("{rows}&limit=0")).is(200)["extent"].is_object());
    assert_eq!(ana.get(&format!("{rows}&user=ben")).is(200)["extent"], Value::Null);

    let stacked = ana.get(&format!("/v1/timeline?{}&by=user&resource=vcores", day())).is(200);
    assert_eq!(texts(stacked["stack"]["holders"].as_array().unwrap(), "name"), ["ana"]);
    assert_eq!(stacked["stack"]["booked_hours"], 4.0);

    let sum = json!({"labels": "NO_LABEL", "causes": {"busy": 1}, "hours": {"vcores": 2.0}});
    assert_eq!((admin.items("/v1/shortfalls"), ana.items("/v1/shortfalls")), (vec![sum], vec![]));
}

#[test]
fn csv_is_the_same_from_a_server_and_from_its_files_and_holds_no_formula() {
    let server = Server::start(CLUSTER);
    book(&server, "@ana", with(gang(3, 1, 2), json!({"name": "=1+1;\"x\""})), 201);
    server.run("export real", 0);
    let (plan, span) = ("plan real/cluster.toml real/requests.jsonl", [at(1), at(2)].join("\",\""));

    let list = server.run("list --csv", 0);
    let row = format!(r#"1,"'=1+1;""x""","'@ana","default","accepted","{span}","","""#);
    assert_eq!(list.lines().skip(1).collect::<Vec<_>>(), [row]);
    assert_eq!(server.run(&format!("{plan} --csv"), 0), list);

    let timeline =
        server.run(&format!("timeline !gpu --csv --from {} --until {}", at(1), at(2)), 0);
    assert!(
        timeline.ends_with(&format!("\"free vcores\"\n\"{span}\",0,0,0,4,3,1\n")),
        "{timeline}"
    );
    assert_eq!(server.run(&format!("{plan} --timeline !gpu"), 0), timeline);
    assert!(server.run(&format!("{plan} --timeline gpus"), 2).contains("--timeline"));
}

#[test]
fn real_demand_is_compared_on_a_larger_cluster() {
    let server = Server::start(CLUSTER);
    book(&server, "ana", gang(3, 1, 2), 201);
    book(&server, "ben", with(gang(2, 1, 2), json!({"name": "late"})), 409);
    server.run("export real", 0);
    let compare = "plan real/cluster.toml real/requests.jsonl --compare other.toml";

    fs::write(server.path("other.toml"), CLUSTER.replace("count = 4", "count = 10")).unwrap();
    let it: Value = serde_json::from_str(&server.run(&format!("{compare} --json"), 0)).unwrap();
    assert_eq!((&it["gained"], &it["lost"]), (&json!(["late"]), &json!([])));
    let [first, other] = [0, 1].map(|side| &it["clusters"][side]);
    assert_eq!(first["offered_work"], other["offered_work"]);
    let figures = |nodes, rejected, percent| json!({"label": "NO_LABEL", "nodes": nodes, "rejected": rejected, "utilisation": {"vcores": percent}});
    assert_eq!(
        [&first["labels"][1], &other["labels"][1]],
        [&figures(4, 1, 75.0), &figures(10, 0, 50.0)]
    );
    assert!(server.run(compare, 0).contains("75.0% → 50.0%"));

    fs::write(server.path("other.toml"), CLUSTER.replace("vcores", "gpu")).unwrap();
    assert!(server.run(compare, 0).contains("Accepted only on cluster.toml: `job`."));
}

#[test]
fn a_report_replaces_no_other_kind_of_file() {
    let server = Server::prepare(CLUSTER);
    fs::write(server.path("r.json"), gang(1, 1, 2).to_string()).unwrap();
    assert!(server.run("plan cluster.toml r.json --html cluster.toml", 2).contains("left alone"));
    assert_eq!(fs::read_to_string(server.path("cluster.toml")).unwrap(), CLUSTER);
    assert!(server.run("plan cluster.toml r.json --html no/r.html", 1).contains("no/r.html"));
}

#[test]
fn a_refusal_counts_only_for_labels_that_have_what_it_asks_for() {
    let cluster = CLUSTER.replace("[\"gpu\"]\nresources = {", "[\"gpu\"]\nresources = { gpu = 1,");
    let server = Server::prepare(&cluster);
    let stages = json!([{"containers": 2, "duration": "1h", "resources": {"gpu": 1}}]);
    let request = with(gang(2, 1, 2), json!({"labels": "ALL", "stages": stages}));
    fs::write(server.path("r.json"), request.to_string()).unwrap();
    let printed = server.run("plan cluster.toml r.json --compare cluster.toml --json", 0);
    let it: Value = serde_json::from_str(&printed).unwrap();
    let labels = it["clusters"][0]["labels"].as_array().unwrap();
    let counts: Vec<_> = labels.iter().map(|it| json!([it["label"], it["rejected"]])).collect();
    assert_eq!(json!(counts), json!([["ALL", 1], ["NO_LABEL", 0], ["gpu", 1]]));
}

#[test]
fn a_chart_has_what_was_evicted_in_its_range() {
    let server = Server::start(super::CLUSTER);
    let admin = server.admin();
    admin.submit(super::gang(4, 0, 1)).is(201);
    admin.delete("/v1/nodes/cpu-1?force=true").is(200);
    let rows = |from, until| {
        let (from, until) = (super::at(from), super::at(until));
        texts(
            &admin.items(&format!("/v1/gantt?resource=vcores&from={from}&until={until}")),
            "status",
        )
    };
    assert_eq!((rows(0, 1), rows(1, 2)), (vec!["evicted".to_owned()], vec![]));
}
