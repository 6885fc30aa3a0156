//! `resplan plan`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const LAB: [&str; 2] = ["fixtures/lab/cluster.toml", "fixtures/lab/requests.yaml"];

const CLUSTER: &str = r#"step = "1m"
timezone = "Europe/Berlin"
labels = { gpu = {}, a100 = {}, h100 = {}, ssd = { exclusive = false } }
nodes = [
  { name = "a100", count = 8, labels = ["gpu", "a100"], resources = { memory = "512GiB", vcores = 96, gpu = 8 } },
  { name = "h100", count = 8, labels = ["gpu", "h100"], resources = { memory = "1TiB", vcores = 128, gpu = 8 } },
  { name = "cpu", count = 40, resources = { memory = "256GiB", vcores = 64 } },
]
[[outages]]
nodes = ["a100-1", "a100-2"]
from = "2030-03-01T02:00:00Z"
until = "2030-03-01T06:00:00Z"
announced = "2030-02-28T09:00:00Z"
[queues.ml]
capacity = { ALL = 20, gpu = 100 }
default_labels = "gpu"
user_peak = { gpu = 50 }
user_average = { ALL = 25 }
user_window = "24h"
[queues.etl]
capacity = { "!gpu" = 80 }
max_capacity = { "!gpu" = 90 }
max_priority = 5
"#;

/// How a run ended.
struct Run {
    code: Option<i32>,
    out: String,
    errors: String,
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn plan_in(folder: &Path, arguments: &[&str], columns: Option<usize>) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_resplan"));
    command.current_dir(folder).arg("plan").args(arguments).env_remove("COLUMNS");
    command.envs(columns.map(|columns| ("COLUMNS", columns.to_string())));
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code(), out: text(output.stdout), errors: text(output.stderr) }
}

/// Runs on files called `cluster.toml` and `requests.yaml`.
fn plan(cluster: &str, requests: &str, options: &[&str]) -> Run {
    let (folder, names) = (tempfile::tempdir().unwrap(), ["cluster.toml", "requests.yaml"]);
    for (name, text) in names.into_iter().zip([cluster, requests]) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    plan_in(folder.path(), &[&names, &["--now", "2030-02-28T00:00Z"], options].concat(), None)
}

impl Run {
    fn json(&self) -> Vec<Value> {
        assert_eq!((self.code, self.errors.as_str()), (Some(0), ""));
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A request for `containers` whole GPU nodes for an hour, with `more` fields.
fn request(containers: usize, more: &str) -> String {
    let stage = format!("{{containers: {containers}, duration: 1h, resources: {{gpu: 8}}}}");
    format!("- {{queue: ml, stages: [{stage}], {more}}}\n")
}

#[test]
fn the_report_fits_any_screen() {
    for columns in [30, 45, 60, 75, 80, 132] {
        let run = plan_in(root(), &LAB, Some(columns));
        assert!(run.out.contains("Timeline"));
        for line in run.out.lines() {
            assert!(line.chars().count() <= columns, "wider than {columns}: {line}");
        }
    }
}

#[test]
fn a_chain_is_placed_within_limits_and_around_an_outage() {
    let train = r#"{"name": "train", "user": "ana", "queue": "ml", "labels": "a100 || h100",
        "arrival": "2030-03-01T00:00:00Z", "deadline": "2030-03-01T12:00:00Z", "interpreter": "order",
        "stages": [{"containers": 40, "gang": 1, "duration": "30m", "resources": {"memory": "8GiB", "vcores": 2}, "labels": "ALL"},
                   {"containers": 8, "duration": "3h", "same_partition": true, "resources": {"memory": "256GiB", "vcores": 48, "gpu": 8}}]}"#;
    for agent in ["greedy", "aligned", "repack"] {
        let lines = plan(CLUSTER, train, &["--json", "--agent", agent]).json();
        let [first, second] = &lines[0]["allocation"].as_array().unwrap()[..] else {
            panic!("{lines:?}")
        };
        let (start, end) = ("2030-03-01T00:00:00Z", "2030-03-01T00:30:00Z");
        assert_eq!(
            *first,
            json!({"stage": 0, "partition": [], "start": start, "end": end, "containers": 40})
        );
        assert_eq!((&lines[0]["status"], &second["containers"]), (&json!("accepted"), &json!(8)));
        let is_clear = second["start"].as_str() >= Some("2030-03-01T06:00:00Z");
        assert!(is_clear || second["partition"] == json!(["gpu", "h100"]), "{second}");
    }
}

#[test]
fn an_offer_put_in_place_of_the_fields_is_accepted() {
    let (cluster, requests) = (root().join(LAB[0]), root().join(LAB[1]));
    let cluster = std::fs::read_to_string(cluster).unwrap();
    let zone = Some(chrono_tz::Tz::Europe__Berlin);
    let read = resplan::input::Requests::read(&[requests], zone, None, resplan_store::Time::EPOCH);
    let body = |request| serde_json::to_value(resplan::input::RequestBody::from(request)).unwrap();
    let asked = Vec::from_iter(read.as_ref().unwrap().items.iter().map(body));
    let answers =
        |requests: &[Value]| plan(&cluster, &json!(requests).to_string(), &["--json"]).json();
    let mut offers = 0;
    for (index, line) in answers(&asked).iter().enumerate() {
        for offer in line["offers"].as_array().into_iter().flatten() {
            let mut changed = asked.clone();
            changed[index].as_object_mut().unwrap().extend(offer.as_object().unwrap().clone());
            assert_eq!(answers(&changed)[index]["status"], "accepted", "{offer}");
            offers += 1;
        }
    }
    assert_eq!(offers, 4);
}

#[test]
fn a_bounded_series_is_listed_whole_and_an_endless_one_until_asked() {
    let series = |rule| {
        request(
            1,
            &format!("arrival: 2030-03-01 09:00, deadline: 2030-03-01 10:00, repeat: {rule}"),
        )
    };
    let requests = series("FREQ=DAILY") + &series("FREQ=HOURLY;COUNT=10500");
    let lines = plan(CLUSTER, &requests, &["--json", "--until", "2030-03-11 00:00"]).json();
    let numbers = |line: &Value| {
        Vec::from_iter(
            line["allocation"]
                .as_array()
                .unwrap()
                .iter()
                .map(|block| block["occurrence"].as_u64().unwrap()),
        )
    };
    assert_eq!(numbers(&lines[0]), Vec::from_iter(0..10));
    assert!(numbers(&lines[1]).into_iter().eq(0..10_500));
}

#[test]
fn the_summary_counts_lost_work_and_says_when_there_is_nothing() {
    // Of 16 GPU nodes a user may hold 8, so the work is 4, 12 and 32 sixteenths of a cluster-hour.
    let requests = [4, 12, 32].map(|containers| request(containers, "deadline: +2h")).concat();
    let out = plan(CLUSTER, &requests, &[]).out;
    let summary = "3 requests: 1 accepted, 2 rejected (1 policy, 1 never-fits), 0 evicted; 0 moves.\n\
                   Lost work: 91.67% of 3.00 cluster-hours.";
    assert!(out.starts_with(summary), "{out}");
    assert_eq!(plan(CLUSTER, "", &[]).out, "There are no requests, so nothing is booked.\n");
    assert!(plan(CLUSTER, "", &["--json"]).json().is_empty());
}

#[test]
fn long_lists_are_cut_unless_all_is_asked_for() {
    let requests = request(1, "deadline: +30d").repeat(100);
    let (cut, whole) =
        (plan(CLUSTER, &requests, &[]).out, plan(CLUSTER, &requests, &["--all"]).out);
    assert!(
        cut.contains("... and 80 more; --all shows them") && !cut.contains("request-21 "),
        "{cut}"
    );
    assert!(whole.contains("request-100 ") && !whole.contains("more"), "{whole}");
}

#[test]
fn a_mistake_exits_2_with_its_place() {
    let good = "- queue: ml\n  deadline: +9h\n  stages:\n  - name: a\n    containers: 4\n    duration: 1h\n    resources: {gpu: 1}\n";
    let in_requests = [
        ("queue: ml", "queue: mk", "requests.yaml:8:3: queue: unknown queue `mk`"),
        ("queue: ml", "user: ana", "requests.yaml:8:3: queue: is needed"),
        (
            "name: a",
            "labels: gpu && a10",
            "requests.yaml:11:5: stages[0].labels: unknown label `a10`",
        ),
        ("name: a", "gang: 3", "requests.yaml:11:5: stages[0].gang: 3 does not divide"),
        ("name: a", "after: b", "requests.yaml:11:5: stages[0].after: unknown stage `b`"),
        (
            "name: a",
            "name: a\n    after: a",
            "requests.yaml:12:5: stages[0].after: the stages wait for",
        ),
        (
            "containers: 4",
            "containers: 0",
            "requests.yaml:12:5: stages[0].containers: must be from 1",
        ),
        (
            "containers: 4",
            "containers: 1000000001",
            "requests.yaml:12:5: stages[0].containers: must be from 1",
        ),
        (
            "duration: 1h",
            "duration: 0s",
            "requests.yaml:13:5: stages[0].duration: must be more than",
        ),
        (
            "gpu: 1",
            "gpus: 1",
            "requests.yaml:14:17: stages[0].resources.gpus: unknown resource `gpus`",
        ),
        (
            "gpu: 1",
            "gpu: 100000000000001",
            "requests.yaml:14:17: stages[0].resources.gpu: `100000000000001` is not between",
        ),
        ("+9h", "+9h\n  arrival: +10h", "requests.yaml:9:3: deadline: 2030-02-28T09"),
        (
            "+9h",
            "+9h\n  repeat: FREQ=DAILY;BYWEEKNO=1",
            "requests.yaml:10:3: repeat: the rule part BYWEEKNO",
        ),
        ("+9h", "+9h\n  name: \"\\e[2J\"", "requests.yaml:10:3: name: the name holds a"),
    ];
    let in_cluster = [
        (CLUSTER, "", "cluster.toml:1:1: the cluster has no `[[nodes]]`"),
        (
            "\"!gpu\" = 80",
            "\"!gpu\" = 85",
            "cluster.toml:21:1: queues.etl.capacity: the shares of partition",
        ),
        (
            "\"a100-2\"]",
            "\"a100-9\"]",
            "cluster.toml:10:20: outages[0].nodes[1]: unknown node `a100-9`",
        ),
        (
            "[\"gpu\", \"h100\"]",
            "[\"gpu\", \"h200\"]",
            "cluster.toml:6:31: nodes[1].labels: unknown label `h200`",
        ),
        (
            "{ gpu = 50 }",
            "{ gpus = 50 }",
            "cluster.toml:17:15: queues.ml.user_peak.gpus: unknown label `gpus`",
        ),
        ("count = 40", "count = 250000", "cluster.toml:4:1: nodes: 250016 nodes are more"),
        ("\"24h\"", "\"367d\"", "cluster.toml:19:1: queues.ml.user_window: must be more than"),
    ];
    let runs = (in_requests.into_iter())
        .map(|(old, new, error)| {
            (plan(CLUSTER, &(good.to_owned() + &good.replace(old, new)), &[]), error)
        })
        .chain(
            in_cluster
                .map(|(old, new, error)| (plan(&CLUSTER.replace(old, new), good, &[]), error)),
        )
        .chain([(plan(CLUSTER, good, &["--until", "soon"]), "--until: `soon` is not a time")]);
    for (run, error) in runs {
        assert_eq!((run.code, run.out.as_str()), (Some(2), ""));
        assert!(run.errors.starts_with(&format!("error: {error}")), "{}", run.errors);
    }
}

#[test]
fn more_partitions_times_queues_than_the_limit_are_refused() {
    let node = |n| format!("[[nodes]]\nname = 'n{n}'\nlabels = 'l{n}'\nresources.gpu = 1\n");
    let queue = |n| format!("[queues.q{n}]\ncapacity = {{}}\n");
    let cluster: String = (0..2001).map(node).chain((0..1000).map(queue)).collect();
    let errors = plan(&cluster, "", &[]).errors;
    assert!(errors.contains("nodes[2000].labels: 2001000 pairs of a partition and a"), "{errors}");
}

#[test]
fn swapped_files_are_named_as_such() {
    for requests in [LAB[1], "fixtures/formats/requests.toml"] {
        let errors = plan_in(root(), &[requests, LAB[0]], None).errors;
        assert!(errors.contains("holds requests, but the cluster file belongs here"), "{errors}");
    }
}

#[test]
fn optimizing_chooses_the_most_work_and_says_that_it_is_the_most() {
    let window = "arrival: 2030-03-02T00:00Z, deadline: 2030-03-02T01:00Z, labels: h100";
    let requests = [("five", 5), ("four", 4), ("four-more", 4)]
        .map(|(name, nodes)| request(nodes, &format!("name: {name}, user: {name}, {window}")))
        .concat();
    let statuses =
        |run: &Run| Vec::from_iter(run.out.lines().map(|line| line.contains("accepted")));
    assert_eq!(statuses(&plan(CLUSTER, &requests, &["--json"])), [true, false, false]);

    let run = plan(CLUSTER, &requests, &["--json", "--optimize", "5m"]);
    assert_eq!(statuses(&run), [false, true, true]);
    assert!(
        run.errors.contains("from 38.46% to 61.54%, which is the best there is"),
        "{}",
        run.errors
    );
    assert_eq!(plan(CLUSTER, &requests, &["--optimize", "soon"]).code, Some(2));
}

#[test]
fn a_timeline_shows_the_capacity_where_nothing_is_booked() {
    let later = request(1, "arrival: 2030-04-01T00:00Z, deadline: 2030-04-02T00:00Z");
    for (requests, until) in [("", &[][..]), (&later, &["--until", "2030-03-07T09:00Z"])] {
        let options = [&["--timeline", "h100", "--json"], until].concat();
        let room = &plan(CLUSTER, requests, &options).json()[0]["items"][0];
        assert_eq!(
            (&room["free"]["gpu"], &room["end"]),
            (&json!(64), &json!("2030-03-07T09:00:00Z"))
        );
    }
}

#[test]
fn a_misplaced_url_is_quoted_without_its_password() {
    for url in ["postgres://ana:se@cret@db/plan", "postgres://db/plan?password=secret"] {
        let flag = format!("--agent={url}");
        for arguments in [&[url, LAB[1]][..], &[LAB[0], LAB[1], &flag]] {
            let Run { code, errors, .. } = plan_in(root(), arguments, None);
            assert!(
                code == Some(2) && errors.contains("***") && !errors.contains("cret"),
                "{errors}"
            );
        }
    }
}
