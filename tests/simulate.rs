//! `resplan simulate`.

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};

const FOUR_NODES: &str =
    "step = '1m'\n[[nodes]]\nname = 'n'\ncount = 4\nresources = { vcores = 4 }\n";

fn at(minutes: u32) -> String {
    format!("2030-01-01T{:02}:{:02}:00Z", minutes / 60, minutes % 60)
}

/// Containers of a whole node each.
fn stage(containers: u32, minutes: u32) -> Value {
    json!({"containers": containers, "duration": format!("{minutes}m"), "resources": {"vcores": 4}})
}

fn job(from: u32, until: u32, stages: &[Value]) -> Value {
    json!({"arrival": at(from), "deadline": at(until), "interpreter": "order", "stages": stages})
}

fn run(cluster: &str, requests: &[Value], flags: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cluster.toml"), cluster).unwrap();
    fs::write(folder.path().join("requests.json"), json!(requests).to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_resplan"));
    command.current_dir(&folder).args([
        "simulate",
        "cluster.toml",
        "requests.json",
        "--now",
        &at(0),
    ]);
    command.args(flags.split_whitespace()).output().unwrap()
}

fn simulate(cluster: &str, requests: &[Value], flags: &str) -> Value {
    let output = run(cluster, requests, &format!("--json {flags}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The deadlines met with reservations, and without.
fn met(report: &Value) -> [f64; 2] {
    [report, &report["without_reservations"]]
        .map(|it| it["deadlines_met_percent"].as_f64().unwrap())
}

#[test]
fn reservations_hold_against_a_full_cluster() {
    let jobs = [job(120, 180, &[stage(4, 60)]), job(180, 240, &[stage(4, 30), stage(2, 30)])];
    let idle = simulate(FOUR_NODES, &jobs, "");
    assert_eq!(met(&idle), [100.0, 100.0]);
    assert_eq!(idle["utilisation"], json!({"ALL": {"percent": 87.5, "by_jobs_percent": 87.5}}));

    let full = simulate(FOUR_NODES, &jobs, "--background 100");
    assert_eq!(met(&full), [100.0, 0.0]);
    assert_eq!(full["promised_time_placed_percent"], 100.0);
    assert_eq!(full["preemptions"]["of_jobs"], 0);
    assert!(full["preemptions"]["of_background"].as_u64() > Some(0));
    assert_eq!(full, simulate(FOUR_NODES, &jobs, "--background 100%"));
}

#[test]
fn without_reservations_a_patient_job_takes_an_urgent_ones_room() {
    let jobs = [job(60, 600, &[stage(4, 60)]), job(70, 130, &[stage(4, 60)])];
    assert_eq!(met(&simulate(FOUR_NODES, &jobs, "")), [100.0, 50.0]);
}

#[test]
fn a_lost_node_breaks_the_gang_that_ran_on_it() {
    // The planner hears of it too late to do anything, and still believes in the booking.
    let (from, until, heard) = (at(90), at(91), at(300));
    let cluster = format!(
        "{FOUR_NODES}[[outages]]\nnodes = ['n-1']\nfrom = '{from}'\nuntil = '{until}'\nannounced = '{heard}'"
    );
    let tight = simulate(&cluster, &[job(60, 120, &[stage(4, 60)])], "");
    assert_eq!((met(&tight), &tight["lost_with_nodes"]["of_jobs"]), ([0.0, 0.0], &json!(1)));
    let roomy = simulate(&cluster, &[job(60, 151, &[stage(4, 60)])], "--agent greedy");
    assert_eq!(met(&roomy), [100.0, 100.0], "it starts again, whole, when the node is back");
    let short = simulate(&cluster, &[job(60, 150, &[stage(4, 60)])], "--agent greedy");
    assert_eq!(met(&short), [0.0, 0.0]);
}

#[test]
fn each_occurrence_is_a_job_and_rejected_jobs_are_counted_apart() {
    let mut series = job(60, 120, &[stage(4, 60)]);
    series["repeat"] = json!("6h");
    let report = simulate(
        FOUR_NODES,
        &[series, job(60, 120, &[stage(5, 10)])],
        "--background 50 --until +2d",
    );
    assert_eq!((&report["jobs"], &report["accepted"]), (&json!(9), &json!(8)));
    assert_eq!(
        (&report["deadlines_met_percent"], &report["all_deadlines_met_percent"]),
        (&json!(100.0), &json!(88.88))
    );
}

#[test]
fn nothing_to_run_and_bad_loads_are_said_plainly() {
    assert_eq!(simulate(FOUR_NODES, &[], "--background 100")["deadlines_met_percent"], Value::Null);
    let output = run(FOUR_NODES, &[], "--background 150");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("from 0 to 100"));
}

#[test]
fn a_gap_fails_only_a_job_that_forbids_it() {
    // Unreserved, the second job takes the idle nodes, and the first one's wide stage has to wait.
    let met_under = |interpreter: &str| {
        let mut first = job(60, 300, &[stage(1, 30), stage(4, 30)]);
        first["interpreter"] = interpreter.into();
        met(&simulate(FOUR_NODES, &[first, job(70, 300, &[stage(2, 60)])], ""))
    };
    assert_eq!(met_under("order"), [100.0, 100.0]);
    assert_eq!(met_under("order-no-gap"), [100.0, 50.0]);
}
