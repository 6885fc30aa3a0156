//! `resplan serve`, and the commands that talk to it.

mod analysis;
mod cluster;
mod commands;
mod connections;
mod durability;
mod nodes;
mod reservations;
mod roles;
mod scheduler;
mod yarn;

use serde_json::{Value, json};

use crate::harness::Caller;

/// Each node holds one container.
const CLUSTER: &str = r#"
[[nodes]]
name = "cpu"
count = 4
resources = { vcores = 1 }

[[nodes]]
name = "gpu"
labels = ["gpu"]
resources = { vcores = 1 }
"#;

/// That hour of a day that is far ahead.
fn at(hour: u32) -> String {
    format!("2090-03-{:02}T{:02}:00:00Z", 1 + hour / 24, hour % 24)
}

/// A gang on the unlabelled nodes, for one hour between two.
fn gang(containers: u32, from: u32, until: u32) -> Value {
    json!({
        "name": "job", "labels": "NO_LABEL", "arrival": at(from), "deadline": at(until),
        "stages": [{"containers": containers, "duration": "1h", "resources": {"vcores": 1}}],
    })
}

/// `request` with some other fields.
fn with(mut request: Value, fields: Value) -> Value {
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    request
}

fn show(caller: &Caller, id: u64) -> Value {
    caller.get(&format!("/v1/reservations/{id}")).is(200)
}

fn starts(reservation: &Value) -> Vec<String> {
    texts(reservation["allocation"].as_array().unwrap(), "start")
}

/// One field of each item.
fn texts(items: &[Value], field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items.iter().map(|item| text(&item[field])).collect()
}

/// The kinds of the events of a reservation.
fn history(caller: &Caller, id: u64) -> Vec<String> {
    texts(&caller.items(&format!("/v1/events?reservation={id}")), "kind")
}
