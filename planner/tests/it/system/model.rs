//! A plain rival to the ledger: it counts hour by hour and packs node by node.

use std::collections::BTreeSet;
use std::ops::Range;

use resplan_store::{
    Booking, Cluster, Definition, InMemoryPlan, Interval, LabelSet, NodeKind, Percentages, Queue,
    Resources, Stage, Time,
};

use super::generate::{RESOURCES, USERS, hour, hours};

/// Every hour that a booking, or an average over one, can touch.
pub const HOURS: Range<i64> = -8..40;

pub type Size = [i64; 2];

pub fn amounts(resources: &Resources) -> Size {
    RESOURCES.map(|name| resources.get(name))
}

/// Containers that run side by side on nodes of one kind.
#[derive(Clone, Debug)]
pub struct Part {
    pub kind: NodeKind,
    pub queue: String,
    pub user: String,
    pub size: Size,
    pub containers: i64,
    pub hours: Range<i64>,
}

impl Part {
    pub fn new(
        of: &Definition,
        stage: &Stage,
        kind: &NodeKind,
        count: i64,
        span: Interval,
    ) -> Self {
        let index = |time: Time| (time - hour(0)).as_hours() as i64;
        Self {
            kind: kind.clone(),
            queue: of.queue.as_deref().unwrap().into(),
            user: of.user.to_string(),
            size: amounts(&stage.resources),
            containers: count,
            hours: index(span.start)..index(span.end),
        }
    }
}

pub fn parts_of(plan: &InMemoryPlan, booking: &Booking) -> Vec<Part> {
    let parts = booking.blocks().iter().map(|block| {
        let (request, kind) = (&booking.request, &plan.layout().pools()[block.pool.index()].kind);
        Part::new(request, &request.stages[block.stage], kind, block.containers.into(), block.span)
    });
    parts.collect()
}

pub fn parts(plan: &InMemoryPlan) -> Vec<Part> {
    plan.bookings().flat_map(|booking| parts_of(plan, booking)).collect()
}

/// A queue's share of a partition, in percent.
pub fn share(queue: &Queue, labels: &LabelSet) -> i64 {
    let smallest = |is_all| {
        let keys = queue.capacity.iter().filter(|(key, _)| key.is_all() == is_all);
        keys.filter(|(key, _)| key.matches(labels)).map(|(_, share)| share.as_f64() as i64).min()
    };
    smallest(false).or(smallest(true)).unwrap_or(0)
}

/// A share or a user's limit.
struct Limit {
    queue: String,
    user: Option<&'static str>,
    partitions: BTreeSet<LabelSet>,
    /// How many hours it averages over.
    window: usize,
    /// By hour, in ten-thousandths.
    allowed: Vec<Size>,
}

pub struct Model {
    pub cluster: Cluster,
    pub kinds: Vec<NodeKind>,
    /// By kind and hour.
    up: Vec<Vec<i64>>,
    limits: Vec<Limit>,
}

impl Model {
    pub fn new(cluster: &Cluster) -> Self {
        let kinds = BTreeSet::from_iter(cluster.nodes.iter().map(|group| group.kind.clone()));
        let up = |kind: &NodeKind, at: i64| {
            let outages = || cluster.outages.iter().filter(|o| o.during.overlaps(hours(at, 1)));
            let groups = cluster.nodes.iter().filter(|group| group.kind == *kind);
            let names = groups.flat_map(|group| group.names());
            names.filter(|name| !outages().any(|outage| outage.nodes.contains(name))).count() as i64
        };
        let up = kinds.iter().map(|kind| HOURS.map(|at| up(kind, at)).collect()).collect();
        let kinds = Vec::from_iter(kinds);
        let mut model = Self { cluster: cluster.clone(), kinds, up, limits: Vec::new() };
        model.limits = cluster.queues.iter().flat_map(|queue| model.limits_of(queue)).collect();
        model
    }

    fn limits_of(&self, queue: &Queue) -> Vec<Limit> {
        let all = BTreeSet::from_iter(self.kinds.iter().map(|kind| kind.labels.clone()));
        let limit = |user, partitions: BTreeSet<LabelSet>, percent: i64, window| {
            let kinds = || self.kinds.iter().filter(|kind| partitions.contains(&kind.labels));
            let allowed = |at, resource: usize| {
                let whole =
                    |kind: &NodeKind| self.up(kind, at) * amounts(&kind.resources)[resource];
                kinds().map(|kind| whole(kind) * share(queue, &kind.labels) * percent).sum()
            };
            let allowed = HOURS.map(|at| [allowed(at, 0), allowed(at, 1)]).collect();
            Limit { queue: queue.name.to_string(), user, partitions, window, allowed }
        };
        let mut limits =
            Vec::from_iter(all.iter().map(|one| limit(None, [one.clone()].into(), 100, 1)));
        let window = queue.user_window.as_hours() as usize;
        let tables: [(&Percentages, _); 2] = [(&queue.user_peak, 1), (&queue.user_average, window)];
        for (keys, window) in tables {
            for ((key, percent), user) in keys.iter().flat_map(|key| USERS.map(|user| (key, user)))
            {
                let matching = all.iter().filter(|labels| key.matches(labels)).cloned().collect();
                limits.push(limit(Some(user), matching, percent.as_f64() as i64, window));
            }
        }
        limits
    }

    /// How many nodes of `kind` are up in an hour.
    pub fn up(&self, kind: &NodeKind, at: i64) -> i64 {
        self.up[self.kinds.iter().position(|own| own == kind).unwrap()][(at - HOURS.start) as usize]
    }

    /// By how much `parts` pass each limit, in each window and resource.
    pub fn excess(&self, parts: &[Part]) -> Vec<i64> {
        let mut excess = Vec::new();
        for limit in &self.limits {
            let mut free = limit.allowed.clone();
            let counts = |part: &&Part| {
                part.queue == limit.queue
                    && limit.user.is_none_or(|user| user == part.user)
                    && limit.partitions.contains(&part.kind.labels)
            };
            for part in parts.iter().filter(counts) {
                for (at, resource) in part.hours.clone().flat_map(|at| [(at, 0), (at, 1)]) {
                    free[(at - HOURS.start) as usize][resource] -=
                        part.size[resource] * part.containers * 10_000;
                }
            }
            for window in free.windows(limit.window) {
                let sum = |resource: usize| window.iter().map(|free| free[resource]).sum::<i64>();
                excess.extend([(-sum(0)).max(0), (-sum(1)).max(0)]);
            }
        }
        excess
    }

    /// Whether `parts` pass no limit by more than they did `before`.
    pub fn obeys_limits(&self, parts: &[Part], before: &[i64]) -> bool {
        self.excess(parts).iter().zip(before).all(|(after, before)| after <= before)
    }

    fn containers(parts: &[Part], kind: &NodeKind, at: i64) -> Vec<Size> {
        let here = parts.iter().filter(|part| part.hours.contains(&at) && part.kind == *kind);
        here.flat_map(|part| vec![part.size; part.containers as usize]).collect()
    }

    /// Whether the containers on `kind` in an hour can really be put on its nodes.
    pub fn packs(&self, parts: &[Part], kind: &NodeKind, at: i64) -> bool {
        let mut containers = Self::containers(parts, kind, at);
        containers.sort_by(|a, b| b.cmp(a));
        pack(&containers, &mut vec![amounts(&kind.resources); self.up(kind, at) as usize])
    }

    /// Whether they fit as the manual promises: by totals, and node by node if of one size.
    pub fn holds(&self, parts: &[Part], kind: &NodeKind, at: i64) -> bool {
        let (containers, node) = (Self::containers(parts, kind, at), amounts(&kind.resources));
        let total = |resource: usize| containers.iter().map(|size| size[resource]).sum::<i64>();
        let is_mixed = containers.iter().any(|size| *size != containers[0]);
        (0..2).all(|resource| total(resource) <= node[resource] * self.up(kind, at))
            && (is_mixed || self.packs(parts, kind, at))
    }

    /// Whether `added` could really run beside `others`, and within the limits.
    pub fn has_room(&self, others: &[Part], added: &[Part], excess: &[i64]) -> bool {
        let all = [others, added].concat();
        added.iter().all(|part| part.hours.clone().all(|at| self.packs(&all, &part.kind, at)))
            && self.obeys_limits(&all, excess)
    }
}

fn pack(containers: &[Size], nodes: &mut [Size]) -> bool {
    let Some((size, rest)) = containers.split_first() else { return true };
    (0..nodes.len()).any(|index| {
        let free = nodes[index];
        if free[0] < size[0] || free[1] < size[1] || nodes[..index].contains(&free) {
            return false;
        }
        nodes[index] = [free[0] - size[0], free[1] - size[1]];
        let fits = pack(rest, nodes);
        nodes[index] = free;
        fits
    })
}
