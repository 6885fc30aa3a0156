//! Reading YARN's files and bodies. The tests against a real Hadoop are in tests/yarn.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use resplan_bridge::yarn::wire::{Wire, from_xml, to_xml};
use resplan_bridge::yarn::{Config, Imported, Yarn, import};
use resplan_bridge::{Action, Leaf, Scheduler};
use resplan_store::{Invalid, LabelSet, OnExpiry, ReservationId};
use serde_json::json;

/// Imports lines of `key=value`.
fn imported(lines: &str) -> Result<Imported, Invalid> {
    let property = |line: &str| {
        let (key, value) = line.trim_start().split_once('=').unwrap();
        json!({"name": format!("yarn.scheduler.capacity.{key}"), "value": value})
    };
    let properties: Vec<_> = lines.lines().map(property).collect();
    import(&to_xml("configuration", &json!({"property": properties})))
}

/// Each queue's share and ceiling on the unlabelled nodes.
fn shares(lines: &str) -> String {
    let none = LabelSet::default();
    let queues = imported(lines).unwrap().queues.into_iter();
    let each =
        queues.map(|it| format!("{} {}..{}", it.name, it.share(&none).unwrap(), it.ceiling(&none)));
    Vec::from_iter(each).join(", ")
}

#[test]
fn absolute_capacities_are_shares_of_their_total() {
    let file = "root.queues=a,b
        root.a.capacity=[memory=6Gi,vcores=6]
        root.a.queues=x
        root.a.x.capacity=[memory=3072,vcores=1]
        root.b.capacity=[vcores=2, memory=2048]
        root.b.maximum-capacity=[memory=4Gi]";
    assert_eq!(shares(file), "x 37.5%..100%, b 25%..50%");
    assert!(imported(file).unwrap().notes[0].contains("absolute for root.a, root.b"));
}

#[test]
fn an_absolute_capacity_among_percentages_is_named() {
    let file = "root.queues=a,b\nroot.a.capacity=[memory=6Gi]\nroot.b.capacity=[memory=30%]";
    assert_eq!(shares(file), "a 0%..100%, b 30%..100%");
    assert!(imported(file).unwrap().notes[0].starts_with("root.a.capacity is left out"));
}

#[test]
fn shares_never_total_more_than_the_whole() {
    let thirds = |each| {
        format!(
            "root.queues=a,b,c\nroot.a.capacity={each}\nroot.b.capacity={each}\nroot.c.capacity={each}"
        )
    };
    for each in ["2w", "33.34"] {
        assert_eq!(shares(&thirds(each)), "a 33.3333%..100%, b 33.3333%..100%, c 33.3333%..100%");
    }
    assert!(imported(&thirds("34")).unwrap_err().problem.contains("totals 102%"));
}

#[test]
fn files_are_read_as_hadoop_reads_them() {
    let file = "root.queues= a , b
        most=70
        root.a.capacity=10
        root.a.capacity=${yarn.scheduler.capacity.most}
        root.b.capacity=30
        root.b.capacity=
        root.b.maximum-capacity=-1";
    assert_eq!(shares(file), "a 70%..100%, b 30%..100%");
    let attributes = r#"<configuration><property name="yarn.scheduler.capacity.root.queues" value="a&amp;b"/></configuration>"#;
    assert_eq!(import(attributes).unwrap().queues[0].name, "a&b");
}

#[test]
fn a_fault_names_its_key_or_its_line() {
    let fault = |lines| imported(lines).unwrap_err().to_string();
    assert!(fault("root.queues=a\nroot.a.reservation-window=31622400001").contains("to 366d"));
    assert!(fault("root.queues=a.").contains("the name is empty"));
    let start = "yarn.scheduler.capacity.root.a.capacity: expected a percentage";
    assert!(fault("root.queues=a\nroot.a.capacity=lots").starts_with(start));
    assert!(fault("root.queues=a,a").contains("listed twice"));
    assert!(fault("root.a.capacity=1").contains("root.queues: is missing"));
    assert!(
        import("<configuration>\n<property>\n</value>").unwrap_err().problem.starts_with("line 3")
    );
    assert!(import("<allocations/>").unwrap_err().problem.contains("`<configuration>`"));
    assert!(from_xml(&"<a>".repeat(100_000)).unwrap_err().problem.contains("limit of 32"));
    assert!(from_xml(r#"<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>"#).is_err());
}

#[test]
fn every_dialect_reads_alike() {
    let bodies = [
        json!({"root": {"item": [{"size": 2, "on": true}], "none": []}}),
        json!({"item": {"size": "2", "on": "true"}, "none": null}),
        from_xml("<root><item><size> 2 </size><on>true</on></item></root>").unwrap(),
    ];
    for body in &bodies {
        let root = Wire(body).inside("root");
        let items = root.at("item").items().map(|it| (it.at("size").parse(), it.at("on").parse()));
        assert_eq!(Vec::from_iter(items), [(Some(2), Some(true))], "{body}");
        assert_eq!(root.at("none").items().count(), 0);
    }
}

#[test]
fn a_server_that_loses_the_lead_sends_no_further_call() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = Config {
        resource_managers: vec![format!("http://{}", listener.local_addr().unwrap())],
        user: "resplan".into(),
        ca_file: None,
        plan_queues: [("q".into(), "root.booked".parse().unwrap())].into(),
    };
    let kills = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&kills);
    std::thread::spawn(move || {
        let app = |id| json!({"id": id, "queue": "root.booked.reservation-1"});
        let body = json!({"apps": {"app": [app("a"), app("b"), app("c")]}}).to_string();
        for mut call in listener.incoming().flatten() {
            let line = BufReader::new(&call).lines().next().unwrap().unwrap();
            counted.fetch_add(line.starts_with("PUT").into(), Ordering::SeqCst);
            write!(call, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok();
            std::io::copy(&mut call, &mut std::io::sink()).ok();
        }
    });
    let seen = Arc::clone(&kills);
    let mut yarn = Yarn::new(&config).unwrap().fenced(move || seen.load(Ordering::SeqCst) == 0);
    let leaf = Leaf { reservation: Some(ReservationId(1)), queue: "q".into() };
    for action in [Action::Vacate(leaf.clone(), OnExpiry::Kill), Action::Close(leaf)] {
        assert_eq!(yarn.apply(&[action]).unwrap_err().0, "this server no longer leads");
        assert_eq!(kills.load(Ordering::SeqCst), 1);
    }
}
