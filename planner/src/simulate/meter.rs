//! Adding up what happens on the nodes.

use std::collections::BTreeMap;

use resplan_bridge::embedded::Cause;
use resplan_store::{Interval, Layout, Name, Resources, Time};

use super::report::{Containers, Utilisation, percent};
use super::running::{Owner, Run};

/// Amounts of each resource times hours.
#[derive(Clone, Debug, Default)]
struct Hours {
    offered: Vec<f64>,
    used: Vec<f64>,
    by_jobs: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Meter {
    /// From the first arrival until the last job is over.
    pub span: Interval,
    /// By pool.
    pools: Vec<Hours>,
    pub preempted: Containers,
    pub lost: Containers,
    /// In container-hours.
    promised: f64,
    placed: f64,
}

impl Meter {
    pub fn new(start: Time, layout: &Layout) -> Self {
        let none = vec![0.0; layout.resources().len()];
        let hours = Hours { offered: none.clone(), used: none.clone(), by_jobs: none };
        let (pools, none) = (vec![hours; layout.pools().len()], Containers::default());
        let span = Interval::since(start);
        Self { span, pools, preempted: none, lost: none, promised: 0.0, placed: 0.0 }
    }

    /// Notes that the containers of `run`, each of `size`, ran until `end`.
    pub fn ran(&mut self, run: &Run, size: &Resources, end: Time, layout: &Layout) {
        let hours = Interval::new(run.span.start, end).intersection(self.span).length().as_hours();
        for weight in layout.weights(size) {
            for part in &run.parts {
                let pool = &mut self.pools[part.pool.index()];
                let amount = weight.amount as f64 * f64::from(part.containers) * hours;
                pool.used[weight.column] += amount;
                if matches!(run.owner, Owner::Job { .. }) {
                    pool.by_jobs[weight.column] += amount;
                }
            }
        }
    }

    pub fn stopped(&mut self, owner: Owner, containers: u32, cause: Cause) {
        let tally = if cause == Cause::NodeLost { &mut self.lost } else { &mut self.preempted };
        match owner {
            Owner::Job { .. } => tally.of_jobs += u64::from(containers),
            Owner::Background { .. } => tally.of_background += u64::from(containers),
        }
    }

    /// Notes that throughout `span`, `placed` of the `promised` containers were running.
    pub fn promise(&mut self, span: Interval, promised: u64, placed: u64) {
        self.promised += promised as f64 * span.length().as_hours();
        self.placed += placed as f64 * span.length().as_hours();
    }

    pub fn promised_time_placed_percent(&self) -> Option<f64> {
        percent(self.placed, self.promised)
    }

    /// For `ALL`, and for each label and `NO_LABEL` if the cluster has labels.
    pub fn utilisation(&self, layout: &Layout) -> BTreeMap<Name, Utilisation> {
        let mut sums = BTreeMap::<Name, Hours>::new();
        for (pool, hours) in layout.pools().iter().zip(&self.pools) {
            let up =
                pool.up.runs(self.span).map(|(span, up)| up[0] as f64 * span.length().as_hours());
            let node_hours: f64 = up.sum();
            let size = layout.resources().iter().map(|name| pool.kind.resources.get(name));
            let offered: Vec<_> = size.map(|amount| amount as f64 * node_hours).collect();
            let is_plain = pool.kind.labels.is_empty() && layout.partitions().len() > 1;
            let words = ["ALL"].into_iter().chain(is_plain.then_some("NO_LABEL")).map(Name::new);
            for label in words.chain(pool.kind.labels.as_slice().iter().cloned()) {
                let sum = sums.entry(label).or_default();
                add(&mut sum.offered, &offered);
                add(&mut sum.used, &hours.used);
                add(&mut sum.by_jobs, &hours.by_jobs);
            }
        }
        let utilisation = |Hours { offered, used, by_jobs }| {
            let busiest = |used: Vec<f64>| {
                let shares =
                    used.into_iter().zip(&offered).filter_map(|(it, all)| percent(it, *all));
                shares.fold(0.0, f64::max)
            };
            Utilisation { percent: busiest(used), by_jobs_percent: busiest(by_jobs) }
        };
        sums.into_iter().map(|(label, hours)| (label, utilisation(hours))).collect()
    }
}

fn add(sum: &mut Vec<f64>, more: &[f64]) {
    sum.resize(more.len(), 0.0);
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}
