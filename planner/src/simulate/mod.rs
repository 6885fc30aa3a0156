//! Running the planner, the follower and the embedded scheduler together on a virtual clock.
//!
//! The same jobs run twice on the same nodes: once with their reservations, and once with none.

mod background;
mod job;
mod meter;
mod report;
mod running;
mod world;

use resplan_agents::Agent;
use resplan_store::{Cluster, Duration, Inside, Interval, Invalid, Percent, Standing, Time};

pub use report::{Containers, Figures, Report, Utilisation};

use crate::replay::{Replay, ReplayError};
use crate::system::{EXPANSION_LIMIT, Error, LOOKAHEAD};
use job::Job;
use world::World;

/// The longest time from the first arrival to the last that background load is kept up for.
const LONGEST_BACKGROUND: Duration = Duration::days(3_660);

/// What to simulate beside the requests.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How much of the cluster unreserved work wants at all times.
    pub background: Percent,
    /// How far to run series; by default, 35 days past the last request.
    pub until: Option<Time>,
}

/// A finished simulation.
#[derive(Clone, Debug)]
pub struct Simulation {
    /// The plan, and what became of each request in it.
    pub replay: Replay,
    /// What happened on the nodes.
    pub report: Report,
}

/// Plays `replay`, which must be of `cluster` and not yet begun, and runs its jobs.
pub fn simulate(
    replay: Replay,
    cluster: &Cluster,
    options: Options,
) -> Result<Simulation, ReplayError> {
    let jobs = jobs(&replay, options).map_err(Error::from)?;
    let empty = Replay::new(cluster, Vec::new(), Agent::default(), replay.now())?;
    let run = |replay| World::new(replay, cluster, jobs.clone(), options.background).run();
    let (reserved, unreserved) = std::thread::scope(|scope| {
        let unreserved = scope.spawn(|| run(empty));
        (run(replay), unreserved.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (reserved, unreserved) = (reserved?, unreserved?);

    let replay = &reserved.replay;
    let standings: Vec<_> = jobs.iter().map(|job| Some(job.booking(replay)?.standing)).collect();
    let accepted: Vec<_> = standings.iter().map(Option::is_some).collect();
    let report = Report {
        jobs: jobs.len(),
        accepted: standings.iter().flatten().count(),
        evicted: standings.iter().flatten().filter(|it| **it != Standing::Held).count(),
        background_percent: options.background.as_f64(),
        promised_time_placed_percent: reserved.meter.promised_time_placed_percent(),
        with_reservations: reserved.figures(&accepted),
        without_reservations: unreserved.figures(&accepted),
    };
    Ok(Simulation { replay: reserved.replay, report })
}

/// A job for each one-off and for each occurrence of a series, in the order of their arrivals.
fn jobs(replay: &Replay, options: Options) -> Result<Vec<Job>, Invalid> {
    let last = replay.entries().iter().map(|entry| entry.submitted).max().unwrap_or(replay.now());
    let until = options.until.unwrap_or(last + LOOKAHEAD);
    let step = replay.plan().layout().settings().step;
    let (mut jobs, mut occurrences) = (Vec::new(), 0);
    for (index, entry) in replay.entries().iter().enumerate() {
        let Some(schedule) = entry.request.schedule() else {
            let window = entry.request.window(entry.submitted, step);
            jobs.push(Job::new(index, &entry.request, None, window));
            continue;
        };
        let not_over = Interval::at(entry.submitted - schedule.window_length()).end;
        for window in schedule.windows(Interval::new(not_over, until)) {
            occurrences += 1;
            if occurrences > EXPANSION_LIMIT {
                let problem = format!(
                    "the series have more than the limit of {EXPANSION_LIMIT} occurrences by then; choose an earlier time"
                );
                return Err(Invalid::new(problem)).inside("--until");
            }
            let left = step.within(window.intersection(Interval::since(entry.submitted)));
            jobs.push(Job::new(index, &entry.request, Some(window.start), left));
        }
    }
    jobs.sort_by_key(|job| job.window.start);
    if options.background > Percent::ZERO && arrivals(&jobs).length() > LONGEST_BACKGROUND {
        let problem = format!("the jobs arrive over more than the limit of {LONGEST_BACKGROUND}");
        return Err(Invalid::new(problem)).inside("--background");
    }
    Ok(jobs)
}

/// From the first arrival to the last.
fn arrivals(jobs: &[Job]) -> Interval {
    let start = |job: Option<&Job>| job.map_or(Time::MAX, |job| job.window.start);
    Interval::new(start(jobs.first()), start(jobs.last()))
}
