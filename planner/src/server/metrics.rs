//! What Prometheus scrapes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::engine::State;

type Labels<const N: usize> = [(&'static str, String); N];

/// The server's metrics.
#[derive(Debug)]
pub struct Metrics {
    registry: Mutex<Registry>,
    pub(super) calls: Family<Labels<3>, Counter>,
    pub(super) call_seconds: Family<Labels<2>, Histogram, fn() -> Histogram>,
    pub(super) events: Family<Labels<1>, Counter>,
    pub(super) commit_seconds: Histogram,
    pub(super) failed_commits: Counter,
    bookings: Gauge,
    at_risk: Gauge,
    nodes: Gauge,
    silent_nodes: Gauge,
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.000_25, 2.0, 16))
}

fn add<M: Metric + Clone>(to: &mut Registry, name: &str, help: &str, metric: M) -> M {
    to.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("resplan");
        let to = &mut registry;
        let by_route = Family::new_with_constructor(seconds as fn() -> Histogram);
        Self {
            calls: add(to, "http_requests", "Calls that were answered", Family::default()),
            call_seconds: add(to, "http_request_seconds", "Time to answer a call", by_route),
            events: add(to, "events", "Things that happened to reservations", Family::default()),
            commit_seconds: add(to, "commit_seconds", "Time to make a batch durable", seconds()),
            failed_commits: add(to, "failed_commits", "Batches not stored", Counter::default()),
            bookings: add(to, "bookings", "One-offs and occurrences in memory", Gauge::default()),
            at_risk: add(to, "at_risk", "Bookings on nodes that are away", Gauge::default()),
            nodes: add(to, "nodes", "Nodes in the cluster", Gauge::default()),
            silent_nodes: add(to, "silent_nodes", "Nodes that stopped reporting", Gauge::default()),
            registry: Mutex::new(registry),
        }
    }
}

impl Metrics {
    /// Where other parts of the server register metrics of their own.
    pub fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The OpenMetrics text, with the gauges as of `state`.
    pub(super) fn encode(&self, state: &State) -> Result<String, std::fmt::Error> {
        self.bookings.set(state.plan().bookings().len() as i64);
        self.at_risk.set(state.at_risk.len() as i64);
        self.nodes.set(state.plan().layout().pools().iter().map(|pool| pool.nodes).sum());
        self.silent_nodes.set(state.silent_nodes().count() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry()).map(|()| text)
    }
}
