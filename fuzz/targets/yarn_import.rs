//! `capacity-scheduler.xml`: what is imported is valid in a cluster file.

#![no_main]

use resplan_bridge::yarn::import;
use resplan_fuzz::assert_cluster_survives_writing;
use resplan_store::{Cluster, InMemoryPlan, LabelSet, NodeGroup, NodeKind, Queue, Resources};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(imported) = import(text) else { return };
    let mut labels: Vec<_> = imported.queues.iter().flat_map(Queue::named_labels).collect();
    labels.sort();
    labels.dedup();
    // As in YARN, a node has one label or none.
    let nodes = labels.into_iter().map(Some).chain([None]).enumerate().map(|(index, label)| {
        let resources = Resources::new([("vcores", 8)]).unwrap();
        let kind = NodeKind { labels: LabelSet::new(label).unwrap(), resources };
        NodeGroup { name: format!("node{index}").into(), count: None, kind }
    });
    let cluster = Cluster { nodes: nodes.collect(), queues: imported.queues, ..Cluster::default() };
    InMemoryPlan::new(&cluster).unwrap();
    assert_cluster_survives_writing(&cluster);
});
