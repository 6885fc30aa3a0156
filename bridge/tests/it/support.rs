//! Small plans, in minutes from noon and in cores.

use std::sync::Arc;

use resplan_bridge::Follower;
use resplan_bridge::embedded::*;
use resplan_store::*;

pub fn minute(count: i64) -> Time {
    Time::from_millis(1_893_499_200_000 + count * 60_000).unwrap()
}

pub fn cores(count: i64) -> Resources {
    Resources::new([("vcores", count)]).unwrap()
}

/// Groups of `(name, count, labels, cores)`.
pub fn cluster(groups: &[(&str, u32, &[&str], i64)]) -> Cluster {
    let group = |&(name, count, labels, size): &(&str, u32, &[&str], i64)| NodeGroup {
        name: name.into(),
        count: Some(count),
        kind: NodeKind { labels: LabelSet::new(labels.to_vec()).unwrap(), resources: cores(size) },
    };
    Cluster { nodes: groups.iter().map(group).collect(), ..Cluster::default() }
}

/// Books a stage for each `(from, until, containers, cores)` in the first pool and queue.
pub fn book(plan: &mut InMemoryPlan, id: u64, stages: &[(i64, i64, u32, i64)]) {
    let pool = plan.layout().pools()[0].id;
    let (mut asked, mut blocks) = (Vec::new(), Vec::new());
    for (stage, &(from, until, containers, size)) in stages.iter().enumerate() {
        let span = Interval::new(minute(from), minute(until));
        asked.push(Stage::gang(containers, cores(size), span.length()));
        blocks.push(Block { stage, span, pool, containers });
    }
    let window = Interval::new(minute(-1_000), minute(10_000));
    let queue = Some(plan.layout().queues()[0].name.clone());
    let definition = Definition { queue, ..Definition::new("job", window.end, asked) };
    let request = plan.prepare(definition).unwrap();
    let booking = Booking::new(BookingId::once(ReservationId(id)), request, window, &blocks);
    plan.commit(&[Edit::Book(Arc::new(booking))], window.start).unwrap();
}

/// A queue with percentages by label expression.
pub fn queue(name: &str, capacity: &[(&str, f64)]) -> Queue {
    Queue { capacity: percentages(capacity), ..Queue::unlimited(name) }
}

pub fn percentages(keys: &[(&str, f64)]) -> Percentages {
    keys.iter().map(|(key, share)| (key.parse().unwrap(), Percent::new(*share).unwrap())).collect()
}

pub fn ask(containers: u32, size: i64, labels: &str) -> Ask {
    let place =
        Some(labels).filter(|it| !it.is_empty()).map(|it| Place::Labels(it.parse().unwrap()));
    Ask { containers, gang: 1, resources: cores(size), place, stage: None }
}

/// A plan, followed by the embedded scheduler.
pub struct Site {
    pub plan: InMemoryPlan,
    pub scheduler: Embedded,
    follower: Follower,
    now: Time,
}

impl Site {
    pub fn new(cluster: &Cluster) -> Self {
        let (plan, now) = (InMemoryPlan::new(cluster).unwrap(), minute(-500));
        let scheduler = Embedded::new(&plan, now);
        let mut site = Self { plan, scheduler, follower: Follower::default(), now };
        site.go_to(-500);
        site
    }

    /// Moves the clock on, with a round wherever the follower asks for one and at the end.
    pub fn go_to(&mut self, minutes: i64) {
        loop {
            self.follower.round(&mut self.scheduler, &self.plan, self.now, || true);
            assert_eq!(self.follower.status().last_error, None);
            self.scheduler.schedule(self.now);
            if self.now == minute(minutes) {
                return;
            }
            self.now = self.follower.status().due.unwrap_or(Time::MAX).min(minute(minutes));
        }
    }

    pub fn submit(&mut self, user: &str, queue: &str) -> ApplicationId {
        let (user, queue) = (user.into(), queue.into());
        self.scheduler.submit(Submission { user, queue, reservation: None, labels: None }).unwrap()
    }

    pub fn submit_to(&mut self, reservation: u64) -> ApplicationId {
        let id = ReservationId(reservation);
        let request = Arc::clone(self.plan.request(id).unwrap());
        let (user, queue) = (request.user.clone(), request.queue_name().into());
        let reservation = Some((id, request));
        self.scheduler.submit(Submission { user, queue, reservation, labels: None }).unwrap()
    }

    /// Asks, and returns how many containers the application then has.
    pub fn ask(&mut self, application: ApplicationId, ask: &Ask) -> u32 {
        self.scheduler.ask(application, ask).unwrap();
        self.scheduler.schedule(self.now);
        self.running(application)
    }

    pub fn allocations(&self, id: ApplicationId) -> Vec<(AllocationId, Allocation)> {
        let all = self.scheduler.allocations_of(self.scheduler.application(id).unwrap());
        all.map(|(id, allocation)| (id, allocation.clone())).collect()
    }

    pub fn running(&self, id: ApplicationId) -> u32 {
        self.allocations(id).iter().map(|(_, allocation)| allocation.containers).sum()
    }

    pub fn nodes(&self, id: ApplicationId) -> Vec<String> {
        let name = |(_, it): &(_, Allocation)| self.scheduler.node_of(it).unwrap().0.to_string();
        self.allocations(id).iter().map(name).collect()
    }
}
