use resplan::input::{ClusterFile, cluster_to_toml};
use resplan_store::{Duration, Interval, Invalid, Percent};

use super::*;

fn parse(text: &str) -> Result<ClusterFile, InputError> {
    ClusterFile::parse("cluster.toml", text, present())
}

fn lab() -> ClusterFile {
    parse(&fixture_text("cluster.toml")).unwrap()
}

#[test]
fn every_field_reaches_the_cluster() {
    let cluster = lab().cluster;
    let settings = cluster.settings;
    assert_eq!(
        (settings.step.length(), settings.freeze),
        (Duration::minutes(1), Duration::minutes(5))
    );
    let labels = cluster.labels.unwrap();
    assert_eq!((labels["gpu"].exclusive, labels["ssd"].exclusive), (true, false));
    assert_eq!(cluster.nodes[1].kind.resources.to_string(), "8 gpu, 1TiB memory, 128 vcores");
    assert_eq!(cluster.nodes[1].kind.labels.to_string(), "gpu+h100");
    assert_eq!((cluster.nodes[2].count, cluster.nodes[3].count), (Some(20), None));

    let [joining, repair] = &cluster.outages[..] else { panic!() };
    assert_eq!(joining.nodes, ["h100-1", "h100-2"]);
    assert_eq!(joining.during, Interval::new(Time::MIN, utc("2030-04-01T06:00:00Z")));
    assert_eq!(repair.announced, Some(utc("2030-02-28T09:00:00Z")));

    let [research, etl] = &cluster.queues[..] else { panic!() };
    assert_eq!((&*research.name, &*etl.name), ("research", "etl"));
    assert_eq!(research.user_average, [("ALL".parse().unwrap(), Percent::new(62.5).unwrap())]);
    assert_eq!((research.user_window, etl.max_priority), (Duration::days(7), 5));
    assert_eq!(etl.ceiling(&cluster.nodes[2].kind.labels), Percent::new(90.0).unwrap());
}

#[test]
fn a_plain_share_is_one_of_all() {
    let share = |text: &str| parse(&format!("queues.a.capacity = {text}")).unwrap().cluster;
    assert_eq!(share("40"), share("{ ALL = 40 }"));
    assert_eq!(share("'40%'"), share("{ '*' = 40.0 }"));
}

#[test]
fn a_cluster_that_is_written_reads_back_equal() {
    let mut cluster = lab().cluster;
    cluster.queues[0].name = "r&d \"west\".1".into();
    cluster.queues[1].capacity[0].1 = Percent::new(33.3333).unwrap();
    cluster.outages[1].during.end = Time::MAX;
    for cluster in [cluster, Default::default()] {
        assert_eq!(parse(&cluster_to_toml(&cluster)).unwrap().cluster, cluster);
    }
}

#[test]
fn a_later_fault_is_traced_to_its_line() {
    let place = |invalid: Invalid| lab().locate(invalid).to_string();
    let wrong = || Invalid::new("wrong");
    let share = wrong().inside("capacity").inside("etl").inside("queues");
    assert_eq!(place(share), "cluster.toml:52:1: queues.etl.capacity: wrong");
    let left_out = wrong().inside("labels").inside(2).inside("nodes");
    assert_eq!(place(left_out), "cluster.toml:24:1: nodes[2].labels: wrong");
    let second_node =
        |outage: usize| wrong().inside(1).inside("nodes").inside(outage).inside("outages");
    assert_eq!(place(second_node(0)), "cluster.toml:35:10: outages[0].nodes[0]: wrong");
    assert_eq!(place(second_node(1)), "cluster.toml:39:20: outages[1].nodes[1]: wrong");
}

#[test]
fn a_mistake_gets_its_place_field_and_cause() {
    #[rustfmt::skip]
    let cases = [
        ("step = \"1m\"", "step = 60", ":2:1: step: `60` needs a unit"),
        ("count = 4", "count = 4000000000", "nodes: 4000000023 nodes are more than the limit"),
        ("\"gpu\", \"h100\"", "\"gpu\", \"h 100\"", ":21:18: nodes[1].labels[1]: `h 100` is no label"),
        ("ALL = 20", "ALL = 20, '*' = 30", "queues.research.capacity.*: `ALL` is given twice"),
        ("gpu = 75", "gpu = 175", ":47:15: queues.research.user_peak.gpu: `175` is not a percentage"),
        ("max_priority", "freeze", ":54:1: queues.etl.freeze: unknown field `freeze`"),
        ("timezone = \"Europe/Berlin\"", "", ":36:1: outages[0].until: `2030-04-01T08:00:00` has no offset"),
    ];
    for (from, to, expected) in cases {
        let error = parse(&fixture_text("cluster.toml").replacen(from, to, 1)).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
