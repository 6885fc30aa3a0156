//! The follower inside the server, and the scheduler that it drives.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use resplan_bridge::embedded::{ApplicationId, Embedded, Guarantee};
use resplan_bridge::{
    Action, Entitlements, FollowerThread, Leaf, PlanSource, Reported, Scheduler, SchedulerError,
};
use resplan_store::{Duration, InMemoryPlan, Layout, Time};

use super::Metrics;
use super::engine::{Engine, present};
use crate::api::FollowerStatus;
use crate::outcome::Utc;

/// The least time between two rounds for changes of the plan, so that a rush of them shares a few.
const PACE: std::time::Duration = std::time::Duration::from_millis(20);

/// A running follower.
#[derive(Clone)]
pub struct Scheduling {
    target: &'static str,
    follower: Arc<FollowerThread>,
    /// The embedded scheduler, if that is the target.
    pub embedded: Option<SharedScheduler>,
}

impl Scheduling {
    /// Starts to drive a new embedded scheduler.
    pub fn embedded(engine: &Engine, metrics: &Metrics) -> io::Result<Self> {
        let now = present();
        // No server takes a thousand applications a millisecond, so earlier runs' ids lie below.
        let scheduler = Embedded::new(engine.snapshot().plan(), now)
            .numbering_after(ApplicationId(now.millis().unsigned_abs() * 1_000));
        let shared =
            SharedScheduler { scheduler: Arc::new(Mutex::new(scheduler)), engine: engine.clone() };
        let scheduling = Self::start("embedded", shared.clone(), engine, metrics)?;
        Ok(Self { embedded: Some(shared), ..scheduling })
    }

    /// Starts to drive `scheduler`, until [`stop`](Self::stop) or until the engine stops.
    pub fn start(
        target: &'static str,
        scheduler: impl Scheduler + Send + 'static,
        engine: &Engine,
        metrics: &Metrics,
    ) -> io::Result<Self> {
        let mut changes = engine.changes();
        let follower = Arc::new(FollowerThread::start(scheduler, engine.clone())?);
        metrics.registry().register_collector(Box::new(FollowerMetrics(Arc::clone(&follower))));
        let to_wake = Arc::clone(&follower);
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                to_wake.wake();
                tokio::time::sleep(PACE).await;
            }
            to_wake.stop();
        });
        Ok(Self { target, follower, embedded: None })
    }

    /// Has the follower look at the scheduler again.
    pub fn wake(&self) {
        self.follower.wake();
    }

    /// Stops the follower for good. It starts no write after this.
    pub fn stop(&self) {
        self.follower.stop();
    }

    /// How it is doing. The text of an error may name other people's reservations.
    pub fn status(&self, with_error_text: bool) -> FollowerStatus {
        let status = self.follower.status();
        FollowerStatus {
            scheduler: self.target.to_owned(),
            lag_seconds: seconds(status.lag(present()).millis()),
            agreed_at: status.agreed_at.map(Utc),
            last_error_at: status.last_error.as_ref().map(|(at, _)| Utc(*at)),
            last_error: status.last_error.filter(|_| with_error_text).map(|(_, error)| error.0),
        }
    }
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1_000.0
}

impl PlanSource for Engine {
    fn plan(&self) -> InMemoryPlan {
        self.snapshot().plan().clone()
    }

    fn now(&self) -> Time {
        present()
    }

    fn leads(&self) -> bool {
        Engine::leads(self)
    }
}

#[derive(Debug)]
struct FollowerMetrics(Arc<FollowerThread>);

impl Collector for FollowerMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let status = self.0.status();
        let mut add = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        let lag = ConstGauge::new(seconds(status.lag(present()).millis()));
        let failed = ConstGauge::new(status.last_error.map_or(0.0, |(at, _)| seconds(at.millis())));
        add("follower_lag_seconds", "How long the scheduler may have been behind", &lag)?;
        add("follower_last_error_timestamp_seconds", "When a round last failed", &failed)?;
        add("follower_rounds", "Rounds of the follower", &ConstCounter::new(status.rounds))?;
        add("follower_failures", "Rounds that failed", &ConstCounter::new(status.failures))
    }
}

/// The embedded scheduler, as the follower and the routes share it.
#[derive(Clone)]
pub struct SharedScheduler {
    scheduler: Arc<Mutex<Embedded>>,
    engine: Engine,
}

impl SharedScheduler {
    /// Runs `work` on the scheduler, once that has the latest plan's nodes. It may block.
    pub fn with<T>(&self, work: impl FnOnce(&mut Embedded, &InMemoryPlan, Time) -> T) -> T {
        let mut scheduler = self.scheduler.lock().unwrap_or_else(PoisonError::into_inner);
        let (state, now) = (self.engine.snapshot(), present());
        scheduler.observe(state.plan(), now);
        let result = work(&mut scheduler, state.plan(), now);
        // Applications learn what happened by reading their allocations.
        scheduler.take_notices();
        result
    }
}

impl Scheduler for SharedScheduler {
    type Room = Guarantee;

    fn foresight(&self) -> Duration {
        self.with(|scheduler, _, _| scheduler.foresight())
    }

    fn report(
        &mut self,
        plan: &InMemoryPlan,
        _: Time,
    ) -> Result<BTreeMap<Leaf, Reported<Guarantee>>, SchedulerError> {
        self.with(|scheduler, latest, now| {
            scheduler.schedule(now);
            let mut leaves = scheduler.report(latest, now)?;
            // An application may have joined a reservation that was booked after this round began,
            // and that must not be taken for one that is over.
            let is_newer = |id| plan.request(id).is_none() && latest.request(id).is_some();
            leaves.retain(|leaf, _| !leaf.reservation.is_some_and(is_newer));
            Ok(leaves)
        })
    }

    fn translate(&self, entitlements: &Entitlements, layout: &Layout) -> BTreeMap<Leaf, Guarantee> {
        self.with(|scheduler, _, _| scheduler.translate(entitlements, layout))
    }

    fn apply(&mut self, actions: &[Action<Guarantee>]) -> Result<(), SchedulerError> {
        self.with(|scheduler, _, _| scheduler.apply(actions))
    }
}
