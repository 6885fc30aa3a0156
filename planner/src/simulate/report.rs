//! What a simulation found.

use std::collections::BTreeMap;

use resplan_store::Name;
use serde::Serialize;

/// The figures of both runs. Percentages are rounded down to two places, so 100 means all, and
/// are absent where there is nothing to take a percentage of.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// One-offs, and occurrences of series.
    pub jobs: usize,
    /// Those that the planner accepted. The others ran as unreserved work.
    pub accepted: usize,
    /// Those of the accepted that lost their place, or never got one.
    pub evicted: usize,
    /// How much of the cluster the background load wanted.
    pub background_percent: f64,
    /// How much of the booked container time was spent running on a node, at the booked time.
    pub promised_time_placed_percent: Option<f64>,
    /// The run with reservations.
    #[serde(flatten)]
    pub with_reservations: Figures,
    /// The same jobs, served as they come.
    pub without_reservations: Figures,
}

/// The figures of one run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figures {
    /// How many of the accepted jobs ran all their containers by their deadlines.
    pub deadlines_met: usize,
    /// The same, of the accepted jobs.
    pub deadlines_met_percent: Option<f64>,
    /// The same for all jobs, accepted or not.
    pub all_deadlines_met: usize,
    /// The same, of all jobs.
    pub all_deadlines_met_percent: Option<f64>,
    /// Containers whose room was taken back.
    pub preemptions: Containers,
    /// Containers that went down with their nodes.
    pub lost_with_nodes: Containers,
    /// By label, from the first arrival until the last job is over.
    pub utilisation: BTreeMap<Name, Utilisation>,
}

/// A count of containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Containers {
    /// Those of the requests' jobs.
    pub of_jobs: u64,
    /// Those of the background load.
    pub of_background: u64,
}

/// How busy the nodes of a label were while they were up, in the resource that was busiest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Utilisation {
    /// With any work.
    pub percent: f64,
    /// With the requests' jobs.
    pub by_jobs_percent: f64,
}

pub(super) fn percent(part: f64, whole: f64) -> Option<f64> {
    // The allowance is for the rounding of sums, and is far less than one job in any run.
    (whole > 0.0).then(|| (part / whole * 10_000.0 + 1e-6).floor() / 100.0)
}
