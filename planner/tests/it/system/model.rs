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
    /// By kind and node, a bit for each hour in which it is away.
    away: Vec<Vec<u64>>,
    limits: Vec<Limit>,
}

impl Model {
    pub fn new(cluster: &Cluster) -> Self {
        let kinds = BTreeSet::from_iter(cluster.nodes.iter().map(|group| group.kind.clone()));
        let away = |name| {
            let outages = || cluster.outages.iter().filter(|outage| outage.nodes.contains(&name));
            let away = HOURS.filter(|&at| outages().any(|it| it.during.overlaps(hours(at, 1))));
            away.map(bit).sum()
        };
        let nodes = |kind: &NodeKind| {
            let groups = cluster.nodes.iter().filter(|group| group.kind == *kind);
            groups.flat_map(|group| group.names()).map(away).collect()
        };
        let away = kinds.iter().map(nodes).collect();
        let kinds = Vec::from_iter(kinds);
        let mut model = Self { cluster: cluster.clone(), kinds, away, limits: Vec::new() };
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
        self.up_throughout(kind, &(at..at + 1))
    }

    fn up_throughout(&self, kind: &NodeKind, hours: &Range<i64>) -> i64 {
        let nodes = &self.away[self.kinds.iter().position(|own| own == kind).unwrap()];
        let hours: u64 = hours.clone().map(bit).sum();
        nodes.iter().filter(|&away| away & hours == 0).count() as i64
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

    fn containers(parts: &[Part], kind: &NodeKind, hours: &Range<i64>) -> Vec<Size> {
        let covers = |part: &Part| part.hours.start <= hours.start && hours.end <= part.hours.end;
        let here = parts.iter().filter(|part| covers(part) && part.kind == *kind);
        here.flat_map(|part| vec![part.size; part.containers as usize]).collect()
    }

    /// Whether the containers that run on `kind` throughout `hours` can really be put on those of
    /// its nodes that are up throughout.
    fn packs(&self, parts: &[Part], kind: &NodeKind, hours: &Range<i64>) -> bool {
        let mut containers = Self::containers(parts, kind, hours);
        containers.sort_by(|a, b| b.cmp(a));
        let up = self.up_throughout(kind, hours) as usize;
        pack(&containers, &mut vec![amounts(&kind.resources); up])
    }

    /// Whether, from hour `from` on, `parts` fit as the manual promises: by totals, and node by
    /// node if of one size.
    pub fn holds(&self, parts: &[Part], from: i64) -> bool {
        let holds = |kind: &NodeKind, hours: Range<i64>| {
            let (sizes, node) = (Self::containers(parts, kind, &hours), amounts(&kind.resources));
            let total = |resource: usize| sizes.iter().map(|size| size[resource]).sum::<i64>();
            let is_mixed = sizes.iter().any(|size| *size != sizes[0]);
            let up = self.up_throughout(kind, &hours);
            (0..2).all(|resource| total(resource) <= node[resource] * up)
                && (is_mixed || self.packs(parts, kind, &hours))
        };
        parts.iter().all(|part| {
            stretches(part.hours.start.max(from)..part.hours.end).all(|it| holds(&part.kind, it))
        })
    }

    /// Whether `added` could really run beside `others`, and within the limits.
    pub fn has_room(&self, others: &[Part], added: &[Part], excess: &[i64]) -> bool {
        let all = [others, added].concat();
        let packs = |part: &Part| {
            stretches(part.hours.clone()).all(|hours| self.packs(&all, &part.kind, &hours))
        };
        added.iter().all(packs) && self.obeys_limits(&all, excess)
    }
}

fn bit(hour: i64) -> u64 {
    1 << (hour - HOURS.start)
}

/// Every run of hours inside `hours`.
fn stretches(hours: Range<i64>) -> impl Iterator<Item = Range<i64>> {
    hours.clone().flat_map(move |start| (start + 1..=hours.end).map(move |end| start..end))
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
