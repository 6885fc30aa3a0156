//! Headroom and user limits on nodes with several labels.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use resplan_bridge::embedded::*;
use resplan_store::*;

use crate::support::*;

const EXPRESSIONS: [&str; 8] =
    ["ALL", "NO_LABEL", "gpu", "ssd", "gpu || ssd", "gpu && ssd", "!gpu", "ssd && !gpu"];
const NODE_CORES: i64 = 8;

fn site(queues: Vec<Queue>) -> Site {
    let labels = [("gpu".into(), Label::default()), ("ssd".into(), Label { exclusive: false })];
    let nodes = cluster(&[
        ("both", 2, &["gpu", "ssd"], NODE_CORES),
        ("gpu", 2, &["gpu"], NODE_CORES),
        ("ssd", 2, &["ssd"], NODE_CORES),
        ("plain", 2, &[], NODE_CORES),
    ]);
    Site::new(&Cluster { labels: Some(labels.into()), queues, ..nodes })
}

#[test]
fn no_node_counts_twice_and_each_user_limit_binds() {
    let user_peak = percentages(&[("gpu", 25.0)]);
    let mut site = site(vec![Queue { user_peak, ..Queue::unlimited("q") }]);
    let (ana, bo) = (site.submit("ana", "q"), site.submit("bo", "q"));
    let headroom = |site: &mut Site, who, size, labels| {
        site.scheduler.headroom(who, &ask(1, size, labels)).unwrap()
    };
    assert_eq!(headroom(&mut site, ana, 1, "gpu || ssd"), 8 + 16);
    assert_eq!(headroom(&mut site, ana, 5, "!gpu"), 4, "a node holds one, though totals hold six");
    site.ask(ana, &ask(6, 1, "gpu && ssd"));
    assert_eq!(headroom(&mut site, ana, 1, "gpu"), 2);
    assert_eq!(headroom(&mut site, bo, 1, "gpu"), 8);
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn what_headroom_offers_can_be_allocated(
        shares in (1..=5_u8, 5..=10_u8, 2..=10_u8, 2..=10_u8),
        moves in prop::collection::vec((0..4_usize, 1..=5_i64, 0..8_usize, 1..=3_u32, 1..6_u32, 0..4_u8), 1..30),
    ) {
        let tenths = |count: u8| f64::from(count) * 10.0;
        let mut site = site(vec![
            Queue {
                max_capacity: percentages(&[("gpu", tenths(shares.1))]),
                user_peak: percentages(&[("gpu", tenths(shares.2)), ("ssd", tenths(shares.3))]),
                ..queue("a", &[("ALL", tenths(shares.0))])
            },
            queue("b", &[("ALL", 50.0)]),
        ]);
        let applications = [("ana", "a"), ("ana", "a"), ("bo", "a"), ("cy", "b")]
            .map(|(user, queue)| site.submit(user, queue));
        for (who, size, labels, gang, gangs, kind) in moves {
            let (who, mut ask) = (applications[who], Ask { gang, ..ask(gang * gangs, size, EXPRESSIONS[labels]) });
            if kind == 0 {
                site.allocations(who).iter().step_by(2).for_each(|(id, _)| _ = site.scheduler.release(*id, 2));
                site.go_to(-500);
            }
            let headroom = site.scheduler.headroom(who, &ask).unwrap();
            if kind == 1 && headroom > 0 {
                ask.containers = headroom;
            }
            let waits = |id| site.scheduler.waiting(site.scheduler.application(id).unwrap()).count() > 0;
            let is_alone = !applications.into_iter().any(waits);
            site.scheduler.take_notices();
            let id = site.scheduler.ask(who, &ask).unwrap();
            site.go_to(-500);

            let (mut started, mut has_preempted) = (0, false);
            for notice in site.scheduler.take_notices() {
                match notice {
                    Notice::Started(ask, parts) if ask == id => {
                        started += parts.iter().map(|part| part.containers).sum::<u32>();
                    }
                    Notice::Started(..) => {}
                    Notice::Stopped(..) => has_preempted = true,
                }
            }
            prop_assert!(started >= headroom.min(ask.containers));
            prop_assert!(started <= headroom || has_preempted || !is_alone);
            prop_assert_eq!(started % gang, 0);

            let mut used = BTreeMap::<String, i64>::new();
            for (_, it) in applications.iter().flat_map(|id| site.allocations(*id)) {
                let (node, pool) = site.scheduler.node_of(&it).unwrap();
                *used.entry(node.to_string()).or_default() += it.size.get(1) * i64::from(it.containers);
                let carried = &site.plan.layout().pools()[pool.index()].kind.labels;
                let wanted: LabelExpression = EXPRESSIONS[labels].parse().unwrap();
                let is_guest = it.claim == Claim::Guest && node.starts_with("ssd");
                prop_assert!(it.ask != id || wanted.matches(carried) || is_guest);
            }
            prop_assert!(used.values().all(|&cores| cores <= NODE_CORES));
        }
    }
}
