//! Admission for a scheduler that gives each reservation one percentage of a partition.

use resplan::input::ClusterFile;
use resplan_store::{InMemoryPlan, Time};

use super::script::{check, nodes};

fn yarn(groups: &str) -> String {
    format!("scheduler = \"yarn\"\n{}", nodes(groups))
}

#[test]
fn dominant_shares_must_fit_even_where_every_resource_does() {
    let script = |answer| {
        format!(
            "submit A 10:00..11:00 2x1h:disk=6,slot=1
             submit B 10:00..11:00 2x1h:disk=1,slot=6 => {answer}
             submit C 10:00..11:00 2x1h:disk=1,slot=2 => {}",
            if answer == "10:00" { "busy" } else { "10:00" }
        )
    };
    check(&nodes("2::disk=8,slot=8"), &script("10:00"));
    check(&yarn("2::disk=8,slot=8"), &script("policy: * its largest part of any resource"));
}

#[test]
fn shares_are_of_the_partition_and_not_of_a_node() {
    check(
        &yarn("1::disk=8,slot=1 1::disk=1,slot=8"),
        "submit A 10:00..11:00 1x1h:disk=8,slot=1
         submit B 10:00..11:00 1x1h:disk=1,slot=8 => policy",
    );
}

#[test]
fn three_thirds_fit() {
    check(
        &yarn("3"),
        "submit A 10:00..11:00 1x1h\nsubmit B 10:00..11:00 1x1h\nsubmit C 10:00..11:00 1x1h",
    );
}

#[test]
fn an_outage_leaves_less_to_share() {
    check(
        &yarn("2::disk=8,slot=8"),
        "outage n1-1 10:00..11:00
         submit A 10:00..11:00 1x1h:disk=6,slot=1
         submit B 10:00..12:00 1x1h:disk=1,slot=6 => 11:00",
    );
}

#[test]
fn a_share_that_shrinks_is_repaired_though_the_nodes_have_room() {
    let script = |answer| {
        format!(
            "submit high 10:00..11:00 1x1h priority=1
             submit low 10:00..11:00 1x1h
             submit loose 12:00..14:00 2x1h
             outage n1-1 10:00..13:00 => {answer}"
        )
    };
    let half = "\n[queues.default]\ncapacity = 50";
    check(&(nodes("4") + half), &(script("") + "\nshow low => 10:00..11:00 (1 on"));
    let repaired = "\nshow high => 10:00..11:00 (1 on\nshow loose => 13:00";
    check(&(yarn("4") + half), &(script("*low evicted") + repaired));
}

#[test]
fn dominant_shares_that_no_longer_fit_are_repaired() {
    check(
        &yarn("2::disk=8,slot=8"),
        "submit high 10:00..11:00 1x1h:disk=6,slot=1 priority=1
         submit low 10:00..11:00 1x1h:disk=1,slot=6
         outage n1-1 10:00..11:00 => low evicted.",
    );
}

#[test]
fn a_stage_stays_in_one_partition() {
    check(&nodes("1:a 1:b"), "submit A 10:00..11:00 2x1h");
    check(&yarn("1:a 1:b"), "submit A 10:00..11:00 2x1h => never-fits");
}

#[test]
fn a_node_has_one_label() {
    let file = ClusterFile::parse("cluster", &yarn("1:a+b"), Time::EPOCH).unwrap();
    let refusal = InMemoryPlan::new(&file.cluster).unwrap_err().to_string();
    assert_eq!(refusal, "nodes[0].labels: under YARN a node has at most one label");
}
