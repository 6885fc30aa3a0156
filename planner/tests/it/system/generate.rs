//! Small random clusters and requests on a grid of hours, so that edges collide often.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use resplan_agents::Agent;
use resplan_store::{
    Cluster, Definition, Duration, Interpreter, Interval, Label, LabelExpression, LabelSet,
    NodeGroup, NodeKind, Outage, Percent, Percentages, Queue, Resources, Settings, Stage, Step,
    Time,
};

pub const RESOURCES: [&str; 2] = ["gpu", "vcores"];
pub const USERS: [&str; 2] = ["ana", "ben"];
pub const EXPRESSIONS: [&str; 7] = ["ALL", "a", "b", "a || b", "a && b", "!a", "NO_LABEL"];

pub fn hour(hours: i64) -> Time {
    Time::EPOCH + Duration::days(22_000) + Duration::hours(hours + 24)
}

pub fn hours(from: i64, length: i64) -> Interval {
    Interval::new(hour(from), hour(from + length))
}

pub fn labels(text: &str) -> LabelExpression {
    text.parse().unwrap()
}

fn size(gpu: i64, vcores: i64) -> Resources {
    Resources::new(RESOURCES.into_iter().zip([gpu, vcores])).unwrap()
}

pub fn agent() -> impl Strategy<Value = Agent> {
    select(&[Agent::Greedy, Agent::Aligned, Agent::Repack, Agent::Repack][..])
}

fn percentages(keys: &[(&str, f64)]) -> Percentages {
    keys.iter().map(|&(key, percent)| (labels(key), Percent::new(percent).unwrap())).collect()
}

fn user_limit() -> impl Strategy<Value = Percentages> {
    let keys = subsequence(vec![("ALL", 50.0), ("a", 75.0), ("b", 40.0)], 1..=2);
    prop_oneof![Just(Vec::new()), keys.prop_map(|keys| percentages(&keys))]
}

/// Two queues, `q0` and `q1`.
fn queues() -> impl Strategy<Value = Vec<Queue>> {
    let shares: [[&[_]; 2]; 4] = [
        [&[("ALL", 100.0)], &[("ALL", 0.0)]],
        [&[("ALL", 100.0)], &[("ALL", 0.0)]],
        [&[("ALL", 70.0)], &[("ALL", 30.0)]],
        [&[("ALL", 50.0), ("a", 100.0)], &[("!a", 50.0)]],
    ];
    (select(shares.to_vec()), user_limit(), user_limit(), 2..8_i64).prop_map(
        |(shares, peak, average, window)| {
            let queue = |(index, shares): (usize, &[_])| Queue {
                capacity: percentages(shares),
                user_peak: peak.clone(),
                user_average: average.clone(),
                user_window: Duration::hours(window),
                ..Queue::unlimited(format!("q{index}"))
            };
            shares.into_iter().enumerate().map(queue).collect()
        },
    )
}

/// Up to four groups of nodes, `n0` to `n3`.
pub fn cluster() -> impl Strategy<Value = Cluster> {
    let sizes = select(vec![size(8, 8), size(8, 8), size(4, 12)]);
    let groups = vec((subsequence(vec!["a", "b"], 0..=2), sizes, 1..=3_u32), 1..=4);
    let known_outage = proptest::option::weighted(0.3, (0..16_i64, 1..6_i64, 0..3_i64));
    (groups, queues(), known_outage, 0..3_i64).prop_map(|(groups, queues, outage, freeze)| {
        let group = |(index, (labels, resources, count)): (usize, (Vec<&str>, _, _))| NodeGroup {
            name: format!("n{index}").into(),
            count: Some(count),
            kind: NodeKind { labels: LabelSet::new(labels).unwrap(), resources },
        };
        // The nodes of the first group go one after another.
        let rolling = outage.into_iter().flat_map(|(from, length, pause)| {
            (0..groups[0].2).map(move |node| Outage {
                nodes: vec![format!("n0-{}", node + 1).into()],
                during: hours(from + i64::from(node) * (length + pause), length),
                announced: None,
            })
        });
        let outages = rolling.collect();
        let (step, freeze) = (Step::new(Duration::hours(1)).unwrap(), Duration::hours(freeze));
        Cluster {
            settings: Settings { step, freeze, ..Settings::default() },
            labels: Some(["a", "b"].map(|name| (name.into(), Label::default())).into()),
            nodes: groups.into_iter().enumerate().map(group).collect(),
            outages,
            queues,
        }
    })
}

/// Containers that all start together.
pub fn gang() -> impl Strategy<Value = Stage> {
    let sizes = [(8, 1), (5, 2), (4, 4), (4, 4), (4, 4), (3, 1), (2, 2), (0, 5), (1, 3)];
    let wanted = prop_oneof![Just("ALL"), select(&EXPRESSIONS[..])];
    (1..=4_u32, select(sizes.to_vec()), 1..=3_i64, wanted, prop::bool::weighted(0.2)).prop_map(
        |(containers, (gpu, vcores), length, wanted, same_partition)| Stage {
            labels: Some(labels(wanted)),
            same_partition,
            ..Stage::gang(containers, size(gpu, vcores), Duration::hours(length))
        },
    )
}

fn stage() -> impl Strategy<Value = Stage> {
    (gang(), select(&[1, 1, 2, 3][..])).prop_map(|(stage, waves)| Stage {
        containers: stage.containers.div_ceil(waves) * waves,
        gang: stage.containers.div_ceil(waves),
        ..stage
    })
}

/// A request for `stages` whose window lies in the hours 0 to 24.
pub fn request_for(stages: impl Strategy<Value = Vec<Stage>>) -> impl Strategy<Value = Definition> {
    let owner = (select(&USERS[..]), select(&["q0", "q0", "q0", "q1"][..]));
    (stages, 0..10_i64, 0..6_i64, owner, prop::bool::weighted(0.8), 0..3).prop_map(
        |(stages, from, slack, (user, queue), movable, priority)| {
            let length = stages.iter().map(|stage| stage.duration).sum::<Duration>();
            Definition {
                arrival: Some(hour(from)),
                user: user.into(),
                queue: Some(queue.into()),
                movable,
                priority,
                ..Definition::new("r", hour(from + slack) + length, stages)
            }
        },
    )
}

/// Any one-off: every interpreter, waves and stage graphs.
pub fn request() -> impl Strategy<Value = Definition> {
    let stages = prop_oneof![vec(stage(), 1), vec(stage(), 1..=3)];
    (request_for(stages), select(&Interpreter::EACH[..]), any::<u16>()).prop_map(
        |(mut definition, interpreter, edges)| {
            definition.interpreter = interpreter;
            for (index, stage) in definition.stages.iter_mut().enumerate() {
                let waits = |other: &usize| edges >> (3 * index + other) & 1 == 1;
                stage.name = Some(format!("s{index}").into());
                if interpreter == Interpreter::All {
                    let before = (index + 1..3).filter(waits);
                    stage.after = before.map(|other| format!("s{other}").into()).collect();
                }
            }
            let names: Vec<_> = definition.stages.iter().flat_map(|s| s.name.clone()).collect();
            let stages = definition.stages.iter_mut();
            let is_known = |name: &&_| names.contains(*name);
            stages.for_each(|stage| {
                stage.after = stage.after.iter().filter(is_known).cloned().collect()
            });
            definition
        },
    )
}
