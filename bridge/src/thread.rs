//! A follower on a thread of its own, so that a slow scheduler holds up nothing else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, thread, time};

use resplan_store::{Duration, InMemoryPlan, Time};

use crate::{Follower, Scheduler, Status};

/// A sleeper does not notice that the wall clock was set, so it looks at the clock this often.
const LONGEST_SLEEP: Duration = Duration::minutes(1);

/// Where a running follower gets its plan and its time.
pub trait PlanSource: Send + 'static {
    /// The latest durable plan.
    fn plan(&self) -> InMemoryPlan;

    /// The present.
    fn now(&self) -> Time;

    /// Whether this server may drive the scheduler. It is asked before every write.
    fn leads(&self) -> bool {
        true
    }
}

/// A running follower. It starts no write after it has been stopped or dropped.
#[derive(Debug)]
pub struct FollowerThread {
    shared: Arc<Shared>,
    thread: thread::Thread,
}

#[derive(Debug, Default)]
struct Shared {
    status: Mutex<Status>,
    plan_changed: AtomicBool,
    stopped: AtomicBool,
}

impl FollowerThread {
    /// Starts following, with a round at once.
    pub fn start<S>(mut scheduler: S, source: impl PlanSource) -> io::Result<Self>
    where
        S: Scheduler + Send + 'static,
    {
        let shared = Arc::new(Shared { plan_changed: true.into(), ..Shared::default() });
        let theirs = Arc::clone(&shared);
        let builder = thread::Builder::new().name("follower".into());
        let handle = builder.spawn(move || theirs.follow(&mut scheduler, &source))?;
        Ok(Self { shared, thread: handle.thread().clone() })
    }

    /// Tells it that the plan has changed. It never blocks, and calls in a burst share a round.
    pub fn wake(&self) {
        self.shared.plan_changed.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }

    /// How it was doing after its last round.
    pub fn status(&self) -> Status {
        self.shared.status.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Stops it for good, without waiting for a call to the scheduler that is under way.
    pub fn stop(&self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        self.thread.unpark();
    }
}

impl Drop for FollowerThread {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn follow(&self, scheduler: &mut impl Scheduler, source: &impl PlanSource) {
        let is_running = || !self.stopped.load(Ordering::SeqCst);
        let mut follower = Follower::default();
        while is_running() {
            let wait = follower.status().due.map_or(LONGEST_SLEEP, |due| due - source.now());
            if self.plan_changed.swap(false, Ordering::SeqCst) || wait == Duration::ZERO {
                let may_write = || source.leads() && is_running();
                follower.round(scheduler, &source.plan(), source.now(), may_write);
                *self.status.lock().unwrap_or_else(PoisonError::into_inner) =
                    follower.status().clone();
            } else {
                let millis = wait.min(LONGEST_SLEEP).millis().unsigned_abs();
                thread::park_timeout(time::Duration::from_millis(millis));
            }
        }
    }
}
