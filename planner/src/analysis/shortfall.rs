//! Refusals summed by label, which shows what a cluster is short of.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use resplan_store::{LabelExpression, Stage};

use crate::api::Shortfall;
use crate::replay::Replay;

/// Sums of refusals, in the making.
#[derive(Clone, Debug, Default)]
pub struct Shortfalls(BTreeMap<String, Shortfall>);

impl Shortfalls {
    /// Those of the requests that `replay` rejected.
    pub fn of(replay: &Replay) -> Self {
        let mut sums = Self::default();
        for rejection in replay.entries().iter().filter_map(|entry| entry.rejection.as_ref()) {
            let refusal = &rejection.refusal;
            if let Some(stage) = rejection.request.stages.get(refusal.stage) {
                sums.add(&refusal.labels, refusal.cause.as_str(), stage);
            }
        }
        sums
    }

    /// Counts a request whose `stage` found no place under `labels`.
    pub fn add(&mut self, labels: &LabelExpression, cause: &str, stage: &Stage) {
        let sum = self.0.entry(labels.to_string()).or_default();
        *sum.causes.entry(cause.to_owned()).or_default() += 1;
        let container_hours = stage.duration.as_hours() * f64::from(stage.containers);
        for (resource, amount) in stage.resources.iter() {
            *sum.hours.entry(resource.to_string()).or_default() += container_hours * amount as f64;
        }
    }

    /// The sums, with the most requests first.
    pub fn ranked(self) -> Vec<Shortfall> {
        let mut sums: Vec<_> =
            self.0.into_iter().map(|(labels, sum)| Shortfall { labels, ..sum }).collect();
        sums.sort_by_key(|sum| Reverse(sum.causes.values().sum::<usize>()));
        sums
    }
}
