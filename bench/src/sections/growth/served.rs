//! Growth through a server, by the wall clock.

use std::process::Command;
use std::time::Duration;

use resplan_store::Duration as Span;
use serde_json::json;

use super::{Bench, Case};
use crate::Result;
use crate::load::Call;
use crate::measure::percentile;
use crate::process::{Server, cost};
use crate::sections::service::{booked, generator, submit, submit_to_yarn};
use crate::workload::{Job, Size, Stage, nodes};

/// How many times each call is made; the median counts.
const REPEATS: usize = 11;

pub const CASES: [Case; 2] = [
    Case {
        interface: "server",
        unit: "reservations",
        small: 3000,
        features: &[
            ("POST a reservation", 1),
            ("POST one that is rejected, with offers", 1),
            ("GET a page of one user's", 1),
            ("GET a page of one day's", 1),
            ("GET active", 1),
            ("GET a day's timeline", 1),
            ("GET the whole timeline", 10),
            ("GET a page of events", 1),
            ("GET entitlements", 1),
            ("GET metrics", 1),
            ("the page: a day's Gantt chart", 1),
            ("the page: the whole Gantt chart", 10),
            ("the page: shortfalls", 1),
            ("YARN API: list an hour", 1),
            ("YARN API: submit", 1),
            ("`resplan list` of all", 10),
        ],
        run: reservations,
    },
    Case {
        interface: "server",
        unit: "nodes",
        small: 1000,
        features: &[
            ("a first heartbeat from each node", 10),
            ("a later heartbeat from each node", 10),
        ],
        run: heartbeats,
    },
];

fn reservations(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let mut generator = generator(bench)?;
    let workload = generator.narrow(count);
    let server = booked(bench, &format!("reservations-{count}"), &workload)?;
    let last = workload.jobs.iter().map(|job| job.deadline).max().unwrap_or(generator.start);
    let from = generator.start + Span::hours(12);
    let until = from + Span::days(1);
    let gang = |width| Job::new("all", vec![Stage::gang(width, 60)]).within(from, Span::hours(2));
    let calls = [
        submit(&gang(4)),
        // The window holds two at most, so the median is a rejection.
        Call { expected: &[201, 409], ..submit(&gang(12_000)) },
        Call::get("/v1/reservations?user=admin"),
        Call::get(format!("/v1/reservations?from={from}&until={until}")),
        Call::get(format!("/v1/active?at={from}")),
        Call::get(format!("/v1/timeline?from={from}&until={until}")),
        Call::get(format!("/v1/timeline?from={}&until={last}", generator.start)),
        Call::get(format!("/v1/events?after={}", count / 2)),
        Call::get("/v1/entitlements"),
        Call::get("/metrics"),
        Call::get(format!("/v1/gantt?from={from}&until={until}")),
        Call::get(format!("/v1/gantt?from={}&until={last}", generator.start)),
        Call::get("/v1/shortfalls"),
        Call::get(format!(
            "/ws/v1/cluster/reservation/list?queue=default&start-time={}&end-time={}",
            from.millis(),
            (from + Span::hours(1)).millis()
        )),
    ];
    let mut connection = server.target.connect()?;
    let mut median = |calls: Vec<&Call>| -> Result<Duration> {
        let times = calls.into_iter().map(|call| connection.time(call));
        Ok(percentile(&times.collect::<Result<Vec<_>>>()?, 50))
    };
    let times = calls.iter().map(|call| median(vec![call; REPEATS]));
    let mut times = times.collect::<Result<Vec<_>>>()?;
    let later = gang(4).within(until, Span::hours(2));
    let submits = (1..=REPEATS).map(|number| submit_to_yarn("default", number, &later));
    times.push(median(submits.collect::<Vec<_>>().iter().collect())?);
    let mut list = Command::new(&bench.binary);
    list.args(["list", "--json", "--server", &server.target.url, "--token-file"]);
    times.push(cost(list.arg(server.data.join("admin.token")))?.time);
    Ok(times)
}

fn heartbeats(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let (folder, size) = (bench.scratch.join(format!("nodes-{count}")), Size::slots(32));
    let server = Server::start(&bench.binary, &folder, &nodes("node", count as i64, &[], size))?;
    let body = json!({"labels": [], "resources": size});
    let beat = |number| Call::post(format!("/v1/nodes/node-{number}/heartbeat"), &body, &[200]);
    (0..2).map(|_| Ok(server.target.load(1..count + 1, Duration::MAX, beat)?.time)).collect()
}
