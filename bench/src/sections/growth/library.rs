//! Growth through the library, in processor time.

use std::time::Duration;

use resplan::replay::Replay;
use resplan::system::ReservationSystem;
use resplan_agents::Agent;
use resplan_bridge::Follower;
use resplan_bridge::embedded::Embedded;
use resplan_store::{Definition, Duration as Span, Interval, LabelExpression, ReservationId};

use super::{Bench, Case};
use crate::Result;
use crate::measure::{each, fastest, timed};
use crate::planning;
use crate::workload::{Job, Size, Stage, Workload, nodes};

const fn case(
    small: usize,
    unit: &'static str,
    features: &'static [(&'static str, u32)],
    run: fn(&Bench, usize) -> Result<Vec<Duration>>,
) -> Case {
    Case { interface: "library", unit, small, features, run }
}

// The smaller plans last several days. In a plan that is shorter than its windows, a request meets
// fewer others than it does in any longer one.
pub const CASES: [Case; 10] = [
    case(5000, "requests", &[("user limits, one user holding most", 10)], user_limits),
    case(200, "labels", &[("2,000 requests among many labels", 10)], many_labels),
    case(30, "days", &[("2,000 long windows at a 1 s step", 1)], long_windows),
    case(100_000, "containers", &[("one stage, in waves", 10)], huge_stage),
    case(1000, "stages", &[("a deep stage graph", 10)], deep_graph),
    case(100, "series", &[("recurrence, with ten one-offs to a series", 10)], |bench, count| {
        planned(bench, &bench.generator().recurring(count))
    }),
    case(
        2000,
        "requests",
        &[("rejections with offers, at twice the capacity", 10)],
        |bench, count| planned(bench, &bench.generator().batch(count, 2.0)),
    ),
    case(2000, "reservations", &[("repair, with a quarter of the nodes lost", 10)], repair),
    case(
        5000,
        "reservations",
        &[("the whole timeline", 10), ("an update", 1), ("a cancellation", 1)],
        full_plan,
    ),
    case(100, "active", &[("a follower's first round", 10), ("a later round", 10)], follower),
];

fn planned(bench: &Bench, workload: &Workload) -> Result<Vec<Duration>> {
    Ok(vec![planning::explained(&bench.read(workload)?, Agent::default())?.time])
}

fn played(bench: &Bench, workload: &Workload) -> Result<Replay> {
    Ok(bench.read(workload)?.replay(Agent::default())?.finish()?)
}

/// `jobs`, each with that window, on 400 nodes at the default step of a second.
fn together(bench: &Bench, window: Span, jobs: impl IntoIterator<Item = Job>) -> Workload {
    let generator = bench.generator();
    let jobs = jobs.into_iter().map(|job| job.within(generator.start, window)).collect();
    generator.book_ahead(Workload { cluster: nodes("node", 400, &[], Size::slots(32)), jobs })
}

fn user_limits(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let mut workload = bench.generator().batch(count, 0.6);
    workload.cluster += "[queues.all]\ncapacity = 100\nuser_peak = { ALL = 90 }\n\
        user_average = { ALL = 70 }\nuser_window = \"24h\"\n";
    for chunk in workload.jobs.chunks_mut(10) {
        chunk.iter_mut().skip(1).for_each(|job| job.user = Some("heavy".to_owned()));
    }
    planned(bench, &workload)
}

fn many_labels(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let mut rng = bench.generator().rng;
    let jobs = (0..2000).map(|_| {
        let [a, b, c] = [(); 3].map(|()| rng.usize(..count));
        let labels = Some(format!("rack{a} || rack{b} || (ssd && !rack{c})"));
        Job { labels, ..Job::production(&mut rng, 64) }
    });
    let rack = |number: usize| {
        let name = format!("rack{number}");
        nodes(&name, 4, &[&name, ["ssd", "hdd"][number % 2]], Size::slots(32))
    };
    let cluster = (0..count).map(rack).collect();
    planned(bench, &Workload { cluster, ..together(bench, Span::days(7), jobs) })
}

fn long_windows(bench: &Bench, days: usize) -> Result<Vec<Duration>> {
    let mut rng = bench.generator().rng;
    let jobs = (0..2000).map(|_| {
        let mut job = Job::production(&mut rng, 6400);
        job.stages[0].duration = job.stages[0].duration + Span::seconds(rng.i64(0..60));
        job
    });
    planned(bench, &together(bench, Span::days(days as i64), jobs))
}

fn huge_stage(bench: &Bench, containers: usize) -> Result<Vec<Duration>> {
    let job = Job::new("all", vec![Stage::loose(containers as u32, 10)]);
    planned(bench, &together(bench, Span::days(7), [job]))
}

/// Ten stages to a layer, each after two of the layer before.
fn deep_graph(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let (mut rng, name) = (bench.generator().rng, |index: usize| format!("stage{index}"));
    let stage = |index: usize| {
        let above = index.checked_sub(10).map(|above| [above, above / 10 * 10 + (above + 1) % 10]);
        let after = above.into_iter().flatten().map(name).collect();
        Stage { name: Some(name(index)), after, ..Stage::gang(rng.u32(1..2000), rng.u32(1..30)) }
    };
    let job = Job::new("all", (0..count).map(stage).collect());
    planned(bench, &together(bench, Span::days(100), [job]))
}

fn repair(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let mut replay = bench.read(&bench.generator().outage(count))?.replay(Agent::default())?;
    while replay.played() < count {
        replay.step()?;
    }
    Ok(vec![fastest(|| timed(|| Ok(replay.clone().finish()?)))?.0])
}

fn full_plan(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    const CALLS: u32 = 2000;
    let replay = played(bench, &bench.generator().narrow(count))?;
    let (plan, now, next) = (replay.plan().clone(), replay.now(), ReservationId(count as u64 + 1));
    drop(replay);
    let timeline = each(20, |_| Ok(plan.committed(&LabelExpression::all(), Interval::since(now))))?;
    let mut system = ReservationSystem::resume(plan, Agent::default(), next);
    let id = |number| ReservationId(u64::from(number) + 1);
    let update = each(CALLS, |number| {
        let old =
            system.plan().request(id(number)).ok_or("it was not booked")?.definition().clone();
        let later = Definition { deadline: old.deadline + Span::hours(1), ..old };
        Ok(system.update(id(number), later, now)?)
    })?;
    Ok(vec![timeline, update, each(CALLS, |number| Ok(system.cancel(id(number), now)?))?])
}

fn follower(bench: &Bench, count: usize) -> Result<Vec<Duration>> {
    let jobs = vec![Job::new("all", vec![Stage::gang(8, 60)]); count];
    let replay = played(bench, &together(bench, Span::hours(1), jobs))?;
    let (plan, now) = (replay.plan(), bench.generator().start);
    let (mut follower, mut scheduler) = (Follower::default(), Embedded::new(plan, now));
    let mut round = |second: u32| {
        follower.round(&mut scheduler, plan, now + Span::seconds(second.into()), || true);
        Ok(())
    };
    Ok(vec![each(1, &mut round)?, each(50, round)?])
}
