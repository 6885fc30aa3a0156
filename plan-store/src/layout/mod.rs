//! The shape of a cluster: its pools, partitions and queues, and what a container weighs on.

mod absences;
mod choices;
mod dominant;
mod packing;
mod queue_checks;
mod queues;

use std::collections::BTreeMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

pub(crate) use absences::Absences;
pub use choices::{Choices, Gate, Lane};
use packing::Packing;
pub use queues::Limit;

use crate::invalid::at_most;
use crate::series::{Series, Weight, Weights};
use crate::{
    Interpreter, Interval, Invalid, Label, LabelExpression, LabelSet, MEMORY, Name, NodeKind,
    Percent, Queue, Request, Resources, Settings, VCORES, limits,
};

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It means something only to the plan that gave it out and to that plan's clones.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// Its position in the layout's list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type!(/** Names a [`Pool`]. */ PoolId);
index_type!(/** Names a [`Partition`]. */ PartitionId);
index_type!(/** Names a [`Queue`]. */ QueueId);

/// The nodes of one partition that have one size. Blocks are booked in pools.
#[derive(Clone, Debug)]
pub struct Pool {
    /// Its name.
    pub id: PoolId,
    /// The labels and size of each of its nodes.
    pub kind: NodeKind,
    /// Its partition.
    pub partition: PartitionId,
    /// How many nodes it has, outages aside. A pool outlives its last node.
    pub nodes: i64,
    /// How many are up, over time, in one column.
    pub up: Series,
    pub(crate) absences: Absences,
    /// The derived columns of its ledger, which follow those of the resources.
    packings: Vec<Packing>,
}

impl Pool {
    /// How many of its nodes are away at some time in `span`.
    pub fn away_during(&self, span: Interval) -> i64 {
        let later = self.absences.first_departures(Interval::at(span.start).end);
        let leaving = later.take_while(|(time, _)| *time < span.end).map(|(_, nodes)| nodes);
        self.nodes - self.up.at(span.start).first().unwrap_or(&0) + leaving.sum::<i64>()
    }
}

/// The nodes that carry one set of labels.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Its name.
    pub id: PartitionId,
    /// The labels.
    pub labels: LabelSet,
    /// Its nodes, by size.
    pub pools: Vec<PoolId>,
    /// By queue.
    terms: Arc<[queues::Terms]>,
}

impl Partition {
    /// The share of `queue`; see [`Queue::share`].
    pub fn share(&self, queue: QueueId) -> Option<Percent> {
        self.terms.get(queue.index())?.share
    }

    /// The limits that a booking of `queue` here counts against.
    pub fn limits(&self, queue: QueueId) -> &[Limit] {
        self.terms.get(queue.index()).map_or(&[], |terms| &terms.limits)
    }
}

/// What the cluster consists of. Pools, partitions and resources are only ever added.
#[derive(Clone, Debug)]
pub struct Layout {
    settings: Settings,
    pub(crate) labels: BTreeMap<Name, Label>,
    /// Whether nodes may carry only labels that are already known.
    pub(crate) labels_are_fixed: bool,
    resources: Vec<Name>,
    totals: Vec<i64>,
    /// By partition, what dominant shares are taken of. Empty where they do not count.
    pub(crate) partition_totals: Vec<Vec<i64>>,
    /// By pool.
    rarities: Vec<i64>,
    queues: Arc<[Queue]>,
    queue_ids: Arc<FxHashMap<Name, QueueId>>,
    pub(crate) pools: Vec<Pool>,
    pool_ids: imbl::HashMap<NodeKind, PoolId>,
    partitions: Vec<Partition>,
    partition_ids: imbl::HashMap<LabelSet, PartitionId>,
    choices: choices::Cache,
}

impl Layout {
    pub(crate) fn new(
        settings: Settings,
        labels: Option<&BTreeMap<Name, Label>>,
        queues: &[Queue],
    ) -> Self {
        let queues: Arc<[Queue]> = if queues.is_empty() {
            [Queue::unlimited(Queue::DEFAULT_NAME)].into()
        } else {
            queues.into()
        };
        let ids = queues.iter().zip(0..).map(|(queue, index)| (queue.name.clone(), QueueId(index)));
        Self {
            settings,
            labels: labels.cloned().unwrap_or_default(),
            labels_are_fixed: labels.is_some(),
            resources: vec![MEMORY.into(), VCORES.into()],
            totals: vec![0, 0],
            partition_totals: Vec::new(),
            rarities: Vec::new(),
            queue_ids: Arc::new(ids.collect()),
            queues,
            pools: Vec::new(),
            pool_ids: imbl::HashMap::new(),
            partitions: Vec::new(),
            partition_ids: imbl::HashMap::new(),
            choices: choices::Cache::default(),
        }
    }

    /// What holds for the whole plan.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Every label that is declared or that a node has carried.
    pub fn labels(&self) -> &BTreeMap<Name, Label> {
        &self.labels
    }

    /// The kinds of resource, in the order of the columns of every series.
    pub fn resources(&self) -> &[Name] {
        &self.resources
    }

    /// The queues, in the order of their ids.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// The id of each queue, in order.
    pub fn queue_ids(&self) -> impl Iterator<Item = QueueId> + use<> {
        (0..self.queues.len() as u32).map(QueueId)
    }

    /// The queue of that name.
    pub fn queue_id(&self, name: &str) -> Option<QueueId> {
        self.queue_ids.get(name).copied()
    }

    /// The pools, in the order of their ids.
    pub fn pools(&self) -> &[Pool] {
        &self.pools
    }

    /// The pool of nodes of that kind.
    pub fn pool_id(&self, kind: &NodeKind) -> Option<PoolId> {
        self.pool_ids.get(kind).copied()
    }

    /// The partitions, in the order of their ids.
    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    /// The partitions that `labels` matches, as a set of their indices.
    pub fn matching(&self, labels: &LabelExpression) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.partitions.len());
        set.extend(
            self.partitions.iter().filter(|p| labels.matches(&p.labels)).map(|p| p.id.index()),
        );
        set
    }

    /// The pools of the partitions that `labels` matches.
    pub fn pools_matching(
        &self,
        labels: &LabelExpression,
    ) -> impl Iterator<Item = &Pool> + use<'_> {
        let matching = self.matching(labels);
        self.pools.iter().filter(move |pool| matching.contains(pool.partition.index()))
    }

    /// The amount of each resource on all nodes, outages aside.
    pub fn totals(&self) -> &[i64] {
        &self.totals
    }

    /// The size of `request` in hours of the whole cluster: for each stage, the largest share of
    /// any resource times the duration. Of alternatives, the smallest counts.
    pub fn work(&self, request: &Request) -> f64 {
        let share = |weight: &Weight| match self.totals[weight.column] {
            0 => 0.0,
            total => weight.amount as f64 / total as f64,
        };
        let sizes = request.stages.iter().map(|stage| {
            let largest = self.weights(&stage.resources).iter().map(share).fold(0.0, f64::max);
            largest * f64::from(stage.containers) * stage.duration.as_hours()
        });
        match request.interpreter {
            Interpreter::Any => sizes.fold(f64::INFINITY, f64::min),
            _ => sizes.sum(),
        }
    }

    /// Brings what is derived from the node counts up to date.
    pub(crate) fn count_nodes(&mut self) {
        let total = |name: &Name| {
            let amounts = self
                .pools
                .iter()
                .map(|pool| pool.kind.resources.get(name).saturating_mul(pool.nodes));
            amounts.fold(0, i64::saturating_add)
        };
        self.totals = self.resources.iter().map(total).collect();
        self.partition_totals = self.sum_partitions();
        self.rarities = self.rarities();
        self.choices = choices::Cache::default();
    }

    /// Checks that `labels` names only known labels.
    pub fn check_labels(&self, labels: &LabelExpression) -> Result<(), Invalid> {
        labels
            .find_label(|label| !self.labels.contains_key(label))
            .map_or(Ok(()), |label| Err(self.unknown_label(label)))
    }

    pub(crate) fn unknown_label(&self, label: &str) -> Invalid {
        Invalid::unknown(
            "label",
            label,
            self.labels.keys().map(Name::as_str).chain(["ALL", "NO_LABEL"]),
        )
    }

    /// `size` on the resource columns. Resources that the cluster lacks are left out.
    #[inline(always)]
    pub fn weights(&self, size: &Resources) -> Weights {
        let mut weights = Weights::new();
        for (column, amount) in size.built_in.into_iter().enumerate() {
            if amount > 0 {
                weights.push(Weight { column, amount });
            }
        }
        for &(ref name, amount) in size.custom() {
            if let Some(column) = self.resources.iter().rposition(|known| known == name) {
                weights.push(Weight { column, amount });
            }
        }
        weights
    }

    /// Extends a container's `weights` to the derived columns of `pool`.
    #[inline]
    pub(crate) fn extend_to(&self, pool: &Pool, weights: &mut Weights) {
        for (packing, column) in pool.packings.iter().zip(self.resources.len()..) {
            let own = weights.iter().find(|weight| weight.column == packing.resource);
            if let amount @ 1.. = own.map_or(0, |own| packing.weigh(own.amount)) {
                weights.push(Weight { column, amount });
            }
        }
    }

    /// What one node of `pool` offers, on every column of its ledger.
    pub(crate) fn ledger_row(&self, pool: &Pool) -> Vec<i64> {
        let mut row = self.node_row(pool);
        row.extend(pool.packings.iter().map(|packing| packing.per_node()));
        row
    }

    fn node_row(&self, pool: &Pool) -> Vec<i64> {
        self.resources.iter().map(|name| pool.kind.resources.get(name)).collect()
    }

    /// The derived columns that `pool` lacks for `size`. On a lone node the totals are exact.
    pub(crate) fn missing_packings(&self, pool: &Pool, size: &Resources) -> Vec<Packing> {
        if pool.nodes < 2 {
            return Vec::new();
        }
        let mut missing = Packing::needed_by(&self.weights(size), &self.node_row(pool));
        missing.retain(|packing| !pool.packings.contains(packing));
        missing.dedup();
        missing
    }

    pub(crate) fn add_packings(&mut self, pool: PoolId, packings: Vec<Packing>) {
        self.pools[pool.index()].packings.extend(packings);
        self.choices = choices::Cache::default();
    }

    /// The pool of nodes of `kind`, which is added, with no nodes, if it is new.
    pub(crate) fn add_pool(&mut self, kind: &NodeKind) -> Result<PoolId, Invalid> {
        if let Some(id) = self.pool_id(kind) {
            return Ok(id);
        }
        for (name, _) in kind.resources.iter() {
            if !self.resources.contains(name) {
                at_most(self.resources.len() + 1, limits::RESOURCE_KINDS, "kinds of resource")?;
                self.resources.push(name.clone());
            }
        }
        let (id, partition) = (PoolId(self.pools.len() as u32), self.add_partition(&kind.labels));
        self.partitions[partition.index()].pools.push(id);
        let (up, absences, packings) = (Series::zero(1), Absences::default(), Vec::new());
        self.pools.push(Pool {
            id,
            kind: kind.clone(),
            partition,
            nodes: 0,
            up,
            absences,
            packings,
        });
        self.pool_ids.insert(kind.clone(), id);
        Ok(id)
    }

    fn add_partition(&mut self, labels: &LabelSet) -> PartitionId {
        *self.partition_ids.entry(labels.clone()).or_insert_with(|| {
            let id = PartitionId(self.partitions.len() as u32);
            let terms = self.queues.iter().zip(0..).map(|(queue, index)| {
                queues::Terms::new(queue, QueueId(index), labels, id, self.settings.enforcement)
            });
            self.partitions.push(Partition {
                id,
                labels: labels.clone(),
                pools: Vec::new(),
                terms: terms.collect(),
            });
            id
        })
    }
}
