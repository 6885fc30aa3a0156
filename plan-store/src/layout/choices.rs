//! Where containers of one size may go, worked out once for all the stages that ask alike.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Layout, Limit, PartitionId, Pool, PoolId, QueueId};
use crate::series::Weights;
use crate::{LabelExpression, Name, Percent, Resources};

/// The cache starts afresh when it holds this many lanes.
const CACHED_LANES: usize = 400_000;

/// The pools that a stage may use, and the limits on the way to them.
#[derive(Debug, Default)]
pub struct Choices {
    /// The least scarce first.
    pub lanes: Vec<Lane>,
    /// The limits that the lanes count against.
    pub gates: Vec<Gate>,
    /// How many containers all the lanes hold when empty.
    pub most: i64,
}

/// A pool that matches a stage's labels, that its queue may book, and whose nodes are big enough.
#[derive(Debug)]
pub struct Lane {
    /// The pool.
    pub pool: PoolId,
    /// The pool's partition.
    pub partition: PartitionId,
    /// The lanes that are just as scarce, this one included.
    pub tier: std::ops::Range<usize>,
    /// How many containers its nodes hold when empty.
    pub most: i64,
    /// What one container weighs there.
    pub weights: Weights,
    /// The indices of the gates that it lies behind.
    pub gates: SmallVec<[usize; 2]>,
}

/// A limit that some lanes count against.
#[derive(Debug)]
pub struct Gate {
    /// The limit.
    pub limit: Limit,
    /// How many containers the lanes behind it hold when empty.
    pub most: i64,
    /// What one container weighs on it.
    pub weights: Weights,
}

/// Shared by the clones of a layout, and replaced when the layout changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cache(Arc<Mutex<Cached>>);

#[derive(Debug, Default)]
struct Cached {
    choices: FxHashMap<(QueueId, LabelExpression, Resources), Arc<Choices>>,
    lanes: usize,
}

impl Layout {
    /// Where `queue` may book containers of `size` under `labels`.
    pub fn choices(
        &self,
        queue: QueueId,
        labels: &LabelExpression,
        size: &Resources,
    ) -> Arc<Choices> {
        let key = (queue, labels.clone(), size.clone());
        let mut cached = self.choices.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(choices) = cached.choices.get(&key) {
            return Arc::clone(choices);
        }
        if cached.lanes > CACHED_LANES {
            *cached = Cached::default();
        }
        let choices = Arc::new(self.find_choices(queue, labels, size));
        cached.lanes += choices.lanes.len() + 4;
        cached.choices.insert(key, Arc::clone(&choices));
        choices
    }

    fn find_choices(&self, queue: QueueId, labels: &LabelExpression, size: &Resources) -> Choices {
        let mut ranked: Vec<_> = self
            .pools_matching(labels)
            .filter(|pool| {
                self.partitions[pool.partition.index()].share(queue) > Some(Percent::ZERO)
            })
            .filter(|pool| pool.nodes > 0 && pool.kind.resources.holds(size) > 0)
            .map(|pool| (scarcity(pool, size, self.rarities[pool.id.index()]), pool))
            .collect();
        ranked.sort_by_key(|(scarcity, _)| *scarcity);

        let (weights, mut choices, mut gate_of) =
            (self.weights(size), Choices::default(), FxHashMap::default());
        for equals in ranked.chunk_by(|a, b| a.0 == b.0) {
            let tier = choices.lanes.len()..choices.lanes.len() + equals.len();
            for (_, pool) in equals {
                let most = pool.nodes * pool.kind.resources.holds(size);
                let mut gates = SmallVec::new();
                for &limit in self.partitions[pool.partition.index()].limits(queue) {
                    let gate = *gate_of.entry(limit).or_insert_with(|| {
                        choices.gates.push(Gate {
                            limit,
                            most: 0,
                            weights: self.weights_on(limit, &weights),
                        });
                        choices.gates.len() - 1
                    });
                    choices.gates[gate].most += most;
                    gates.push(gate);
                }
                let mut weights = weights.clone();
                self.extend_to(pool, &mut weights);
                choices.most += most;
                choices.lanes.push(Lane {
                    pool: pool.id,
                    partition: pool.partition,
                    tier: tier.clone(),
                    most,
                    weights,
                    gates,
                });
            }
        }
        choices
    }

    /// For each pool, how rare its labels are: the sum of one over the nodes that carry each.
    pub(super) fn rarities(&self) -> Vec<i64> {
        let mut carriers = FxHashMap::<&Name, i64>::default();
        for pool in &self.pools {
            for label in pool.kind.labels.as_slice() {
                *carriers.entry(label).or_default() += pool.nodes;
            }
        }
        let rarity = |label| carriers.get(label).map_or(0, |nodes| (1 << 40) / nodes.max(&1));
        self.pools.iter().map(|pool| pool.kind.labels.as_slice().iter().map(rarity).sum()).collect()
    }
}

/// How much others would miss `pool`: first for special resources that `size` would leave idle,
/// then for rare labels, then for large nodes.
fn scarcity(pool: &Pool, size: &Resources, rarity: i64) -> (usize, i64, i64) {
    let idle = pool.kind.resources.custom().iter().filter(|(name, _)| size.get(name) == 0).count();
    (idle, rarity, pool.kind.resources.holds(size))
}
