//! The containers that are running, and when they will have run their time.

use std::collections::{BTreeMap, BTreeSet};

use resplan_bridge::embedded::{AllocationId, Part};
use resplan_store::{Interval, Time};
use rustc_hash::FxHashMap;

/// Who asked for containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Job { job: usize, stage: usize },
    Background { stream: usize },
}

/// Containers that started together.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub owner: Owner,
    pub span: Interval,
    pub parts: Vec<Part>,
}

/// A run's end, and its first allocation.
type Key = (Time, AllocationId);

#[derive(Clone, Debug, Default)]
pub(super) struct Running {
    runs: BTreeMap<Key, Run>,
    /// Each allocation's run, and its place among the parts of that.
    places: FxHashMap<AllocationId, (Key, usize)>,
    of_jobs: FxHashMap<usize, BTreeSet<Key>>,
}

impl Running {
    pub fn start(&mut self, run: Run) {
        let Some(key) = run.parts.first().map(|part| (run.span.end, part.allocation)) else {
            return;
        };
        self.places
            .extend(run.parts.iter().zip(0..).map(|(it, place)| (it.allocation, (key, place))));
        if let Owner::Job { job, .. } = run.owner {
            self.of_jobs.entry(job).or_default().insert(key);
        }
        self.runs.insert(key, run);
    }

    pub fn next_end(&self) -> Option<Time> {
        self.runs.keys().next().map(|(end, _)| *end)
    }

    /// Takes out the run that ends first, if that is by `time`.
    pub fn pop_ended(&mut self, time: Time) -> Option<Run> {
        let key = *self.runs.keys().next().filter(|(end, _)| *end <= time)?;
        self.remove(key)
    }

    /// Takes out all the runs of a job.
    pub fn remove_job(&mut self, job: usize) -> Vec<Run> {
        let keys = self.of_jobs.remove(&job).unwrap_or_default();
        keys.into_iter().filter_map(|key| self.remove(key)).collect()
    }

    fn remove(&mut self, key: Key) -> Option<Run> {
        let run = self.runs.remove(&key)?;
        run.parts.iter().for_each(|part| _ = self.places.remove(&part.allocation));
        if let Owner::Job { job, .. } = run.owner {
            self.of_jobs.entry(job).and_modify(|keys| _ = keys.remove(&key));
        }
        Some(run)
    }

    /// Takes `stopped` out of its run, and with it the rest of any gang that it breaks. Returns
    /// what was taken.
    pub fn cut(&mut self, stopped: Part, gang: impl Fn(Owner) -> u32) -> Option<Run> {
        let &(key, place) = self.places.get(&stopped.allocation)?;
        let run = self.runs.get_mut(&key)?;
        let take = |part: &mut Part, most: u32| {
            let containers = part.containers.min(most);
            part.containers -= containers;
            Part { containers, ..*part }
        };
        let mut parts = vec![take(&mut run.parts[place], stopped.containers)];
        let gang = gang(run.owner);
        let mut broken = (gang - parts[0].containers % gang) % gang;
        let (before, after) = run.parts.split_at_mut(place);
        for part in after.iter_mut().chain(before.iter_mut().rev()) {
            if broken == 0 {
                break;
            }
            let taken = take(part, broken);
            broken -= taken.containers;
            parts.push(taken);
        }
        Some(Run { owner: run.owner, span: run.span, parts })
    }
}
