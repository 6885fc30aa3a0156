//! Unreserved work that keeps asking for a part of every pool.

use std::hash::BuildHasher;

use resplan_bridge::embedded::{AllocationId, ApplicationId, Ask, Embedded, Place, Submission};
use resplan_store::{Duration, Percent, Pool, Resources, Step, Time};
use rustc_hash::FxBuildHasher;

/// Where a queue limits its users, the load comes from this many.
const USERS_UNDER_LIMITS: i64 = 10;

/// One user's load on one pool.
#[derive(Clone, Debug)]
pub(super) struct Stream {
    pub application: ApplicationId,
    /// For all that it wants.
    pub ask: Ask,
    pub asked: u32,
    pub running: u32,
}

impl Stream {
    /// An ask for what has ended or was stopped. It joins the back of the queue, one at a time.
    pub fn next_ask(&self) -> Option<Ask> {
        let containers = self.ask.containers - self.running;
        (self.asked == 0 && containers > 0).then(|| Ask { containers, ..self.ask.clone() })
    }
}

/// Submits applications that want `load` of each pool, split among the queues by their shares.
pub(super) fn streams(scheduler: &mut Embedded, load: Percent) -> Vec<Stream> {
    let (layout, mut streams) = (scheduler.layout().clone(), Vec::new());
    for pool in layout.pools() {
        let Some((per_node, resources)) = container_for(pool) else { continue };
        let partition = &layout.partitions()[pool.partition.index()];
        let mut parts = Vec::new();
        for queue in layout.queues() {
            let share = layout.queue_id(&queue.name).and_then(|id| partition.share(id));
            let users = if queue.user_peak.is_empty() { 1 } else { USERS_UNDER_LIMITS };
            let weight = share.map(|share| (share.millionths() / users).max(1));
            parts.extend((0..users).filter_map(|user| Some((queue, user, weight?))));
        }
        let mut left = load.of(pool.nodes * per_node);
        let mut weights: i64 = parts.iter().map(|(_, _, weight)| weight).sum();
        for (queue, user, weight) in parts {
            let containers = left * weight / weights;
            (left, weights) = (left - containers, weights - weight);
            let Ok(containers @ 1..) = u32::try_from(containers) else { continue };
            let (user, queue) = (format!("background-{user}").into(), queue.name.clone());
            let submission = Submission { user, queue, reservation: None, labels: None };
            let (resources, place) = (resources.clone(), Some(Place::Pool(pool.id)));
            let ask = Ask { containers, gang: 1, resources, place, stage: None };
            let stream = |application| Stream { application, ask, asked: 0, running: 0 };
            streams.extend(scheduler.submit(submission).map(stream));
        }
    }
    streams
}

/// A quarter of a node or, if its resources do not divide so, a half or the whole.
fn container_for(pool: &Pool) -> Option<(i64, Resources)> {
    let node = &pool.kind.resources;
    let parts = [4, 2, 1].into_iter().find(|parts| node.iter().all(|(_, it)| it % parts == 0))?;
    let size = Resources::new(node.iter().map(|(name, amount)| (name.clone(), amount / parts)));
    Some((parts, size.ok().filter(|size| !size.is_empty())?))
}

/// When background containers that start `now` end: on a whole minute, 10 to 60 minutes on.
pub(super) fn end_of(allocation: AllocationId, now: Time) -> Time {
    let minutes = 10 + FxBuildHasher.hash_one(allocation) % 51;
    let end = now + Duration::minutes(minutes.cast_signed());
    Step::new(Duration::minutes(1)).map_or(end, |minute| minute.floor(end))
}
