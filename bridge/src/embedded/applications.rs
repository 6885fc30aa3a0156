//! Submitting, asking and releasing, and the checks on each.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_store::{
    Inside, Invalid, LabelExpression, Layout, Name, Pool, PoolId, QueueId, limits,
};

use super::{AllocationId, Application, ApplicationId, Ask, AskId, Embedded, Place, Submission};
use crate::{Amounts, Leaf};

/// The cache of routes starts afresh at this size.
const CACHED_ROUTES: usize = 10_000;

/// An ask that has been checked, and still lacks containers.
#[derive(Clone, Debug)]
pub(super) struct Pending {
    pub id: AskId,
    pub application: ApplicationId,
    pub queue: QueueId,
    pub user: Name,
    pub containers: u32,
    pub gang: u32,
    pub size: Amounts,
    pub stage: Option<usize>,
    /// Whether its application was submitted to a reservation.
    pub is_reserved: bool,
    place: Place,
    pub route: Arc<Route>,
}

/// Where a queue's asks for a place may go, by the labels that nodes carry now.
#[derive(Debug, Default)]
pub(super) struct Route {
    /// The pools that match and are open to the queue, the plainest first.
    pub pools: Vec<PoolId>,
    /// The non-exclusive pools that it may be a guest in.
    pub hosts: Vec<PoolId>,
    /// The only node, if one was named.
    pub node: Option<usize>,
}

impl Embedded {
    /// Admits an application, if its queue may use its labels.
    pub fn submit(&mut self, submission: Submission) -> Result<ApplicationId, Invalid> {
        let layout = self.layout();
        let names = layout.queues().iter().map(|queue| queue.name.as_str());
        let unknown = || Invalid::unknown("queue", &submission.queue, names).inside("queue");
        let queue = layout.queue_id(&submission.queue).ok_or_else(unknown)?;
        if let Some((id, request)) = &submission.reservation
            && request.queue_name() != submission.queue
        {
            let problem = format!("reservation {id} is in queue `{}`", request.queue_name());
            return Err(Invalid::new(problem).inside("queue"));
        }
        if let Some(labels) = &submission.labels {
            self.checked_route(queue, &Place::Labels(labels.clone()))?;
        }
        let reservation = submission.reservation.as_ref().map(|(id, _)| *id);
        let leaf = Leaf { reservation, queue: submission.queue.clone() };
        let state = self.leaves.entry(leaf.clone()).or_default();
        if state.is_closed {
            return Err(Invalid::new(format!("{leaf} is over")).inside("reservation"));
        }
        self.last_application += 1;
        let id = ApplicationId(self.last_application);
        state.applications.insert(id);
        self.submitted.entry(submission.user.clone()).or_default().insert(id);
        let (asks, allocations) = (BTreeSet::new(), BTreeSet::new());
        let (is_killed, preempted, lost) = (false, 0, 0);
        let application =
            Application { submission, leaf, is_killed, preempted, lost, queue, asks, allocations };
        self.applications.insert(id, application);
        Ok(id)
    }

    /// Queues a request for containers, if the application's queue may use their place.
    pub fn ask(&mut self, application: ApplicationId, ask: &Ask) -> Result<AskId, Invalid> {
        let pending = self.check(application, ask)?;
        let id = pending.id;
        self.last_ask = id.0;
        self.pending.insert(id, pending);
        self.applications.entry(application).and_modify(|it| _ = it.asks.insert(id));
        Ok(id)
    }

    /// Gives up what an ask still lacks.
    pub fn withdraw(&mut self, ask: AskId) {
        if let Some(pending) = self.pending.remove(&ask) {
            self.applications.entry(pending.application).and_modify(|it| _ = it.asks.remove(&ask));
        }
    }

    /// Gives back up to that many containers of an allocation, and returns how many there were.
    pub fn release(&mut self, allocation: AllocationId, containers: u32) -> u32 {
        let released = self.allocation(allocation).map_or(0, |it| it.containers.min(containers));
        self.resize(allocation, -i64::from(released));
        self.tidy(allocation);
        released
    }

    /// Gives back all that an application has or waits for, and forgets it.
    pub fn finish(&mut self, id: ApplicationId) {
        let Some(application) = self.applications.get(&id).cloned() else { return };
        application.asks.into_iter().for_each(|ask| self.withdraw(ask));
        application.allocations.into_iter().for_each(|it| _ = self.release(it, u32::MAX));
        self.leaves.entry(application.leaf).and_modify(|it| _ = it.applications.remove(&id));
        self.submitted.entry(application.submission.user).and_modify(|it| _ = it.remove(&id));
        self.applications.remove(&id);
    }

    pub(super) fn check(&mut self, id: ApplicationId, ask: &Ask) -> Result<Pending, Invalid> {
        let unknown = || Invalid::new(format!("there is no application {}", id.0));
        let application = self.applications.get(&id).ok_or_else(unknown)?;
        if application.is_killed {
            return Err(Invalid::new("the application was killed when its reservation expired"));
        }
        let layout = self.layout();
        check_shape(ask, application, layout)?;
        let default = || Place::Labels(default_labels(application, ask, layout));
        let place = ask.place.clone().unwrap_or_else(default);
        let (queue, user) = (application.queue, application.submission.user.clone());
        let is_reserved = application.submission.reservation.is_some();
        let route = self.checked_route(queue, &place)?;
        let layout = self.layout();
        let mut pools = route.pools.iter().chain(&route.hosts);
        if !pools.any(|pool| layout.pools()[pool.index()].kind.resources.holds(&ask.resources) > 0)
        {
            let problem = format!("no node that it may run on has {}", ask.resources);
            return Err(Invalid::new(problem).inside("resources"));
        }
        Ok(Pending {
            id: AskId(self.last_ask + 1),
            application: id,
            queue,
            user,
            containers: ask.containers,
            gang: ask.gang,
            size: Amounts::of(&ask.resources, layout),
            stage: ask.stage,
            is_reserved,
            place,
            route,
        })
    }

    fn checked_route(&mut self, queue: QueueId, place: &Place) -> Result<Arc<Route>, Invalid> {
        match place {
            Place::Labels(labels) => self.layout().check_labels(labels).inside("labels")?,
            Place::Node(name) if self.plan.node(name).is_none() => {
                let known = self.plan.nodes().map(|(name, _)| name.as_str());
                return Err(Invalid::unknown("node", name, known).inside("node"));
            }
            _ => {}
        }
        let route = self.route(queue, place);
        if route.pools.is_empty() && route.hosts.is_empty() {
            let queue = &self.layout().queues()[queue.index()].name;
            let (field, nodes) = match place {
                Place::Labels(labels) => ("labels", format!("any node that matches `{labels}`")),
                Place::Partition(_) | Place::Pool(_) => ("place", "that partition".into()),
                Place::Node(name) => ("node", format!("node `{name}`")),
            };
            let problem = format!("queue `{queue}` has no access to {nodes}");
            return Err(Invalid::new(problem).inside(field));
        }
        Ok(route)
    }

    /// Works out where each waiting ask may go afresh, since labels have changed.
    pub(super) fn reroute(&mut self) {
        self.routes.clear();
        let mut pending = std::mem::take(&mut self.pending);
        pending.values_mut().for_each(|ask| ask.route = self.route(ask.queue, &ask.place));
        self.pending = pending;
    }

    fn route(&mut self, queue: QueueId, place: &Place) -> Arc<Route> {
        let key = (queue, place.clone());
        if let Some(route) = self.routes.get(&key) {
            return Arc::clone(route);
        }
        if self.routes.len() >= CACHED_ROUTES {
            self.routes.clear();
        }
        let (layout, mut route) = (self.layout(), Route::default());
        let matches = |pool: &Pool| match place {
            Place::Labels(labels) => labels.matches(&pool.kind.labels),
            Place::Partition(partition) => pool.partition == *partition,
            Place::Pool(id) => pool.id == *id,
            Place::Node(name) => self.plan.node(name) == Some(pool.id),
        };
        let is_open =
            |pool: &Pool| layout.partitions()[pool.partition.index()].share(queue).is_some();
        let mut pools: Vec<_> =
            layout.pools().iter().filter(|pool| matches(pool) && is_open(pool)).collect();
        pools.sort_by_key(|it| (it.kind.resources.iter().count(), it.kind.labels.as_slice().len()));
        route.pools.extend(pools.iter().map(|pool| pool.id));
        match place {
            Place::Labels(labels) if *labels == LabelExpression::no_label() => {
                let hosts = layout.pools().iter().filter(|pool| takes_guests(pool, layout));
                route.hosts.extend(hosts.map(|pool| pool.id));
            }
            Place::Node(name) => route.node = self.node_indexes.get(name).copied(),
            _ => {}
        }
        Arc::clone(self.routes.entry(key).or_insert(Arc::new(route)))
    }
}

fn takes_guests(pool: &Pool, layout: &Layout) -> bool {
    let is_shared = |name| layout.labels().get(name).is_some_and(|label| !label.exclusive);
    !pool.kind.labels.is_empty() && pool.kind.labels.as_slice().iter().all(is_shared)
}

/// The application's labels, else those of the stage that the ask is for, else the queue's.
fn default_labels(application: &Application, ask: &Ask, layout: &Layout) -> LabelExpression {
    let Submission { labels, reservation, .. } = &application.submission;
    let of_stage = reservation.as_ref().and_then(|(_, request)| {
        let stages = &request.stages;
        let stage = (ask.stage.and_then(|index| stages.get(index)))
            .or_else(|| stages.iter().find(|stage| stage.resources == ask.resources))
            .or_else(|| stages.iter().find(|stage| stage.resources.holds(&ask.resources) > 0))
            .or(stages.first())?;
        Some(request.labels_of(stage))
    });
    let of_queue = layout.queues()[application.queue.index()].default_labels.as_ref();
    labels.as_ref().or(of_stage).or(of_queue).cloned().unwrap_or_else(LabelExpression::all)
}

fn check_shape(ask: &Ask, application: &Application, layout: &Layout) -> Result<(), Invalid> {
    let fault = |field: &str, problem: String| Err(Invalid::new(problem).inside(field));
    let stages = application.submission.reservation.as_ref().map_or(0, |(_, it)| it.stages.len());
    let unknown = ask.resources.iter().find(|(name, _)| !layout.resources().contains(name));
    if !(1..=limits::CONTAINERS).contains(&ask.containers) {
        fault("containers", format!("must be from 1 to {}", limits::CONTAINERS))
    } else if !ask.containers.is_multiple_of(ask.gang) {
        fault("gang", format!("{} does not divide the {} containers", ask.gang, ask.containers))
    } else if ask.resources.is_empty() {
        fault("resources", "a container must ask for something".into())
    } else if let Some((name, _)) = unknown {
        let known = layout.resources().iter().map(Name::as_str);
        Err(Invalid::unknown("resource", name, known).inside("resources"))
    } else if let Some(stage) = ask.stage.filter(|&stage| stage >= stages) {
        fault("stage", format!("the application has no reservation with a stage {stage}"))
    } else {
        Ok(())
    }
}
