//! Cluster files: they survive writing, and requests can be planned on them. Further requests, in
//! YAML, may follow a line `---`.

#![no_main]

use resplan::input::{ClusterFile, Request, Requests};
use resplan_fuzz::{assert_cluster_survives_writing, now, plan};
use resplan_store::{Definition, Duration, InMemoryPlan, Stage};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    resplan_fuzz::mutate(data, size, most, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (text, yaml) = text.split_once("\n---\n").unwrap_or((text, ""));
    let Ok(file) = ClusterFile::parse("cluster.toml", text, now()) else { return };
    let cluster = &file.cluster;
    if let Err(invalid) = InMemoryPlan::new(cluster) {
        assert!(file.locate(invalid).position.is_some());
        return;
    }
    assert_cluster_survives_writing(cluster);

    // Whole nodes of each kind for a day, so that outages and limits are met.
    let requests = cluster.nodes.iter().enumerate().map(|(index, group)| {
        let size = group.kind.resources.clone();
        let stage = Stage::gang(group.count.unwrap_or(1).div_ceil(2), size, Duration::days(1));
        let queue = cluster.queues.iter().cycle().nth(index).map(|queue| queue.name.clone());
        let definition = Definition::new("job", now() + Duration::days(3), vec![stage]);
        Request { definition: Definition { queue, ..definition }, submitted: None }
    });
    let further = Requests::parse("a.yaml", yaml.as_bytes(), cluster.settings.timezone, now());
    let requests = requests.chain(further.into_iter().flat_map(|further| further.items));
    plan(cluster, requests.collect(), text.len()).ok();
});
