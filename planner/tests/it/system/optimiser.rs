//! The optimiser against brute force.

use std::sync::Arc;

use proptest::prelude::*;
use resplan::input::ClusterFile;
use resplan::system::ReservationSystem;
use resplan_agents::{Agent, Progress};
use resplan_store::{InMemoryPlan, Request, Time};

use super::script::{definition, nodes, time};
use super::seeded;

const HOURS: usize = 6;
/// The nodes labelled `a`, and those labelled `b`.
const NODES: [i64; 2] = [3, 2];

/// One gang after another, each on `a` or on any node.
#[derive(Clone, Debug)]
struct Job {
    window: (usize, usize),
    stages: Vec<(i64, usize)>,
    needs_a: bool,
    priority: usize,
}

fn jobs(most: usize) -> impl Strategy<Value = Vec<Job>> {
    let stages = prop::collection::vec((1..5_i64, 1..3_usize), 1..3);
    let job = (0..3_usize, 2..5_usize, stages, any::<bool>(), 0..2_usize).prop_map(
        |(start, length, stages, needs_a, priority)| Job {
            window: (start, (start + length).min(HOURS)),
            stages,
            needs_a,
            priority,
        },
    );
    prop::collection::vec(job, 2..most)
}

/// Container-hours by priority, the higher first.
fn score<'a>(accepted: impl Iterator<Item = &'a Job>) -> [i64; 2] {
    let mut score = [0; 2];
    for job in accepted {
        score[1 - job.priority] +=
            job.stages.iter().map(|&(containers, hours)| containers * hours as i64).sum::<i64>();
    }
    score
}

/// Whether `jobs` all fit, from stage `stage` of the first, which may start at `from`.
fn all_fit(jobs: &[&Job], stage: usize, from: usize, free: [[i64; 2]; HOURS]) -> bool {
    let Some(job) = jobs.first() else { return true };
    let Some(&(containers, hours)) = job.stages.get(stage) else {
        return all_fit(&jobs[1..], 0, 0, free);
    };
    (from.max(job.window.0)..(job.window.1 + 1).saturating_sub(hours)).any(|start| {
        (0..=if job.needs_a { 0 } else { containers }).any(|on_b| {
            let mut free = free;
            free[start..start + hours]
                .iter_mut()
                .for_each(|[a, b]| (*a, *b) = (*a - containers + on_b, *b - on_b));
            free.iter().flatten().all(|&left| left >= 0)
                && all_fit(jobs, stage + 1, start + hours, free)
        })
    })
}

fn brute_force(jobs: &[Job]) -> [i64; 2] {
    let subset = |bits: u32| {
        Vec::from_iter(
            jobs.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1).map(|(_, job)| job),
        )
    };
    let feasible =
        (0..1 << jobs.len()).map(subset).filter(|subset| all_fit(subset, 0, 0, [NODES; HOURS]));
    feasible.map(|subset| score(subset.into_iter())).max().unwrap()
}

/// What is accepted when the optimiser is asked `turns` times whether to go on.
fn optimised(jobs: &[Job], mut turns: u32) -> ([i64; 2], Option<Progress>) {
    let now = time("00:00") - resplan_store::Duration::days(1);
    let cluster = format!("step = \"1m\"\n{}", nodes(&format!("{}:a {}:b", NODES[0], NODES[1])));
    let plan =
        InMemoryPlan::new(&ClusterFile::parse("cluster", &cluster, Time::EPOCH).unwrap().cluster)
            .unwrap();
    let mut system = ReservationSystem::new(plan, Agent::Greedy);
    let request = |job: &Job| -> Arc<Request> {
        let stages = job.stages.iter().map(|(containers, hours)| format!("{containers}x{hours}h"));
        let (labels, (start, end)) = (if job.needs_a { "a" } else { "ALL" }, job.window);
        let line = format!(
            "job 0{start}:00..0{end}:00 {} interpreter=order labels={labels} priority={}",
            Vec::from_iter(stages).join(" "),
            job.priority
        );
        system.check(definition(&Vec::from_iter(line.split(' '))), now).unwrap()
    };
    let requests = Vec::from_iter(jobs.iter().map(request));
    let mut seconds_left = |_: &Progress| {
        turns = turns.saturating_sub(1);
        f64::from(turns)
    };
    let (decisions, progress) = system.admit_batch(&requests, now, &mut seconds_left).unwrap();
    assert!(system.plan().shortages(now).is_empty());
    for decision in &decisions {
        assert_eq!(system.plan().request(decision.id).is_some(), decision.rejection.is_none());
    }
    (
        score(
            jobs.iter()
                .zip(&decisions)
                .filter(|(_, decision)| decision.rejection.is_none())
                .map(|(job, _)| job),
        ),
        progress,
    )
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_tiny_batch_gets_the_best_plan_and_a_proof(jobs in jobs(6)) {
        let (found, progress) = optimised(&jobs, 1000);
        prop_assert_eq!(found, brute_force(&jobs));
        prop_assert!(progress.is_none_or(|progress| progress.is_optimal()), "{progress:?}");
    }

    #[test]
    fn with_no_time_the_bound_holds_and_nothing_is_lost(jobs in jobs(7)) {
        let jobs = Vec::from_iter(jobs.into_iter().map(|job| Job { priority: 0, ..job }));
        let ([_, found], progress) = optimised(&jobs, 0);
        let [_, best] = brute_force(&jobs);
        let Some(Progress { initial, bound, .. }) = progress else { return Ok(()) };
        let nodes = NODES.iter().sum::<i64>() as f64;
        prop_assert!(initial * nodes <= found as f64 + 1e-6 && best as f64 <= bound * nodes + 1e-6);
    }
}

#[test]
fn a_batch_too_large_for_the_solver_is_improved_by_shuffling() {
    let job =
        |hours| Job { window: (0, HOURS), stages: vec![(1, hours)], needs_a: true, priority: 0 };
    // Four-hour jobs come first and leave two hours that no three-hour job can use.
    let jobs = [vec![job(4); 10], vec![job(3); 300]].concat();
    let ([_, found], progress) = optimised(&jobs, 300);
    assert_eq!((found, progress.unwrap().is_optimal()), (18, true));
}
