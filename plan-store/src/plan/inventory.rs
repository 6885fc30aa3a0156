//! The nodes, labels and outages of a plan, and how they change under it.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdMap;

use super::InMemoryPlan;
use crate::invalid::{at_most, check_name, ensure};
use crate::ledger::Ledger;
use crate::series::Weight;
use crate::{
    Cluster, Inside, Interval, Invalid, Label, Layout, Name, NodeKind, Outage, PoolId, Queue,
    check_label, limits,
};

/// Names an outage. Those of a [`Cluster`] are numbered by their place in its list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OutageId(pub u64);

/// One change to the nodes, labels or outages.
#[derive(Clone, Debug, PartialEq)]
pub enum InventoryEdit {
    /// Adds a node, or gives one other labels or resources.
    PutNode(Name, NodeKind),
    /// Takes a node away for all time. To take it away from some time on, use an outage.
    RemoveNode(Name),
    /// Adds an outage, or replaces the one of that name.
    PutOutage(OutageId, Outage),
    /// Forgets an outage.
    RemoveOutage(OutageId),
    /// Adds a label, or changes what it means.
    PutLabel(Name, Label),
    /// Forgets a label that no node carries and no queue names.
    RemoveLabel(Name),
    /// Makes a pool known without giving it a node, so that stored blocks can name it.
    KnowPool(NodeKind),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Inventory {
    nodes: OrdMap<Name, PoolId>,
    outages: OrdMap<OutageId, Arc<Outage>>,
    /// The outages of each node, which outlast the node in case it comes back.
    absences: OrdMap<Name, Vec<OutageId>>,
}

/// Edits in progress, and the pools whose capacity they have changed.
struct Editor<'a> {
    layout: &'a mut Layout,
    inventory: &'a mut Inventory,
    touched: BTreeSet<PoolId>,
}

impl InMemoryPlan {
    /// An empty plan of `cluster`. Outages that have an `announced` time are checked but left out.
    pub fn new(cluster: &Cluster) -> Result<Self, Invalid> {
        Queue::check_sizes(&cluster.queues).inside("queues")?;
        let nodes: usize =
            cluster.nodes.iter().map(|group| group.count.unwrap_or(1) as usize).sum();
        at_most(nodes, limits::NODES, "nodes").inside("nodes")?;
        for label in cluster.labels.iter().flat_map(|labels| labels.keys()) {
            check_label(label).inside(label.as_str()).inside("labels")?;
        }
        let mut plan = Self {
            layout: Arc::new(Layout::new(
                cluster.settings,
                cluster.labels.as_ref(),
                &cluster.queues,
            )),
            inventory: Inventory::default(),
            ledger: Ledger::default(),
            sizes: Default::default(),
            bookings: OrdMap::new(),
            lost: imbl::OrdSet::new(),
            series: OrdMap::new(),
            indexes: Arc::default(),
        };
        plan.edit(|editor| editor.load(cluster))?;
        plan.layout.check_queues()?;
        Ok(plan)
    }

    /// Makes all of `edits`, or none. No booking changes, so the plan may be left overbooked.
    pub fn edit_inventory(&mut self, edits: &[InventoryEdit]) -> Result<(), Invalid> {
        let mut edited = self.clone();
        edited.edit(|editor| edits.iter().try_for_each(|edit| editor.apply(edit)))?;
        *self = edited;
        Ok(())
    }

    /// Each node with its pool, by name.
    pub fn nodes(&self) -> impl Iterator<Item = (&Name, PoolId)> {
        self.inventory.nodes.iter().map(|(name, pool)| (name, *pool))
    }

    /// The pool of the node of that name.
    pub fn node(&self, name: &str) -> Option<PoolId> {
        self.inventory.nodes.get(name).copied()
    }

    /// The outages that the plan knows of.
    pub fn outages(&self) -> impl Iterator<Item = (OutageId, &Outage)> {
        self.inventory.outages.iter().map(|(id, outage)| (*id, &**outage))
    }

    /// When the node of that name is away: in order, apart, and widened to the step.
    pub fn absences(&self, node: &str) -> Vec<Interval> {
        self.inventory.absences(node, &self.layout)
    }

    fn edit(
        &mut self,
        edits: impl FnOnce(&mut Editor) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        let (kinds, layout) = (self.layout.resources().len(), Arc::make_mut(&mut self.layout));
        let partition_totals = layout.partition_totals.clone();
        let mut editor =
            Editor { layout, inventory: &mut self.inventory, touched: BTreeSet::new() };
        edits(&mut editor)?;
        let mut touched = editor.touched;
        for pool in &touched {
            let pool = &mut layout.pools[pool.index()];
            pool.absences.settle(pool.nodes);
        }
        layout.count_nodes();
        for (name, &total) in self.layout.resources().iter().zip(self.layout.totals()) {
            ensure(total <= limits::AMOUNT, || {
                format!("together they have more than the limit of {} of {name}", limits::AMOUNT)
            })
            .inside("nodes")?;
        }
        let weights_changed = self.layout.resources().len() > kinds
            || self.layout.partition_totals != partition_totals;
        if weights_changed {
            self.ledger = Ledger::default();
            touched.extend(self.layout.pools().iter().map(|pool| pool.id));
        }
        self.refresh_capacity(&touched)?;
        if weights_changed {
            for booking in self.bookings.clone().values() {
                self.charge(booking, -1, &mut Vec::new());
            }
        } else {
            touched.iter().for_each(|&pool| self.charge_handovers(pool));
        }
        let sizes = self.sizes.clone();
        touched.into_iter().for_each(|pool| self.add_packings(pool, &sizes));
        Ok(())
    }

    fn refresh_capacity(&mut self, pools: &BTreeSet<PoolId>) -> Result<(), Invalid> {
        let layout = &*self.layout;
        Arc::make_mut(&mut self.indexes).resize_with(layout.pools().len(), Default::default);
        let mut limits = BTreeSet::new();
        for pool in pools.iter().map(|pool| &layout.pools()[pool.index()]) {
            self.ledger.refresh_capacity(pool, layout);
            let partition = &layout.partitions()[pool.partition.index()];
            if pool.nodes > 0 {
                layout.check_shares(partition)?;
            }
            let queues = layout.queue_ids();
            limits.extend(queues.flat_map(|queue| partition.limits(queue)));
        }
        limits.into_iter().for_each(|&limit| self.ledger.refresh_allowance(limit, layout));
        Ok(())
    }
}

impl Inventory {
    fn record(&mut self, id: OutageId, outage: &Outage) {
        self.outages.insert(id, Arc::new(outage.clone()));
        for node in &outage.nodes {
            self.absences.entry(node.clone()).or_default().push(id);
        }
    }

    fn absences(&self, node: &str, layout: &Layout) -> Vec<Interval> {
        let outages =
            self.absences.get(node).into_iter().flatten().filter_map(|id| self.outages.get(id));
        Interval::union(outages.map(|outage| layout.settings().step.around(outage.during)))
    }
}

impl Editor<'_> {
    fn load(&mut self, cluster: &Cluster) -> Result<(), Invalid> {
        // Outages come first, so that each node is counted once and not again for each of them.
        let known = cluster.outages.iter().zip(0..).filter(|(it, _)| it.announced.is_none());
        known.for_each(|(outage, id)| self.inventory.record(OutageId(id), outage));
        for (index, group) in cluster.nodes.iter().enumerate() {
            ensure(group.count != Some(0), || "must be at least 1".into())
                .inside("count")
                .inside(index)
                .inside("nodes")?;
            for name in group.names() {
                ensure(!self.inventory.nodes.contains_key(&name), || {
                    format!("there already is a node called `{name}`")
                })
                .inside("name")
                .and_then(|()| self.put_node(&name, &group.kind))
                .inside(index)
                .inside("nodes")?;
            }
        }
        for (index, outage) in cluster.outages.iter().enumerate() {
            self.check_outage(outage).inside(index).inside("outages")?;
        }
        Ok(())
    }

    fn apply(&mut self, edit: &InventoryEdit) -> Result<(), Invalid> {
        match edit {
            InventoryEdit::PutNode(name, kind) => self.put_node(name, kind)?,
            InventoryEdit::RemoveNode(name) => {
                self.check_node(name)?;
                self.count(name, -1);
                self.inventory.nodes.remove(name);
            }
            InventoryEdit::PutOutage(id, outage) => {
                self.check_outage(outage)?;
                self.set_outage(*id, Some(outage));
            }
            InventoryEdit::RemoveOutage(id) => self.set_outage(*id, None),
            InventoryEdit::PutLabel(name, label) => {
                check_label(name)?;
                self.layout.labels.insert(name.clone(), *label);
            }
            InventoryEdit::RemoveLabel(name) => self.remove_label(name)?,
            InventoryEdit::KnowPool(kind) => drop(self.know_pool(kind)?),
        }
        Ok(())
    }

    fn know_pool(&mut self, kind: &NodeKind) -> Result<PoolId, Invalid> {
        for label in kind.labels.as_slice() {
            self.layout.labels.entry(label.clone()).or_default();
        }
        let pool = self.layout.add_pool(kind).inside("resources")?;
        let shares = self.layout.partitions().len() * self.layout.queues().len();
        at_most(shares, limits::SHARES, "pairs of a partition and a queue").inside("labels")?;
        self.touched.insert(pool);
        Ok(pool)
    }

    fn put_node(&mut self, name: &Name, kind: &NodeKind) -> Result<(), Invalid> {
        check_name(name).inside("name")?;
        ensure(!kind.resources.is_empty(), || "a node must offer something".into())
            .inside("resources")?;
        ensure(kind.labels.as_slice().len() <= 1 || !self.layout.counts_percentages(), || {
            "under YARN a node has at most one label".into()
        })
        .inside("labels")?;
        let is_undeclared = |label: &&Name| {
            self.layout.labels_are_fixed && !self.layout.labels.contains_key(*label)
        };
        if let Some(label) = kind.labels.as_slice().iter().find(is_undeclared) {
            return Err(Invalid::unknown(
                "label",
                label,
                self.layout.labels.keys().map(Name::as_str),
            )
            .inside("labels"));
        }
        let pool = self.know_pool(kind)?;
        self.count(name, -1);
        self.inventory.nodes.insert(name.clone(), pool);
        self.count(name, 1);
        at_most(self.inventory.nodes.len(), limits::NODES, "nodes")
    }

    fn remove_label(&mut self, name: &Name) -> Result<(), Invalid> {
        let carriers = self.layout.pools().iter().filter(|pool| pool.kind.labels.contains(name));
        let nodes: i64 = carriers.map(|pool| pool.nodes).sum();
        ensure(nodes == 0, || format!("{nodes} of the nodes still carry `{name}`"))?;
        if let Some(queue) =
            self.layout.queues().iter().find(|queue| queue.named_labels().contains(name))
        {
            return Err(Invalid::new(format!("queue `{}` still names `{name}`", queue.name)));
        }
        self.layout.labels.remove(name).map(drop).ok_or_else(|| self.layout.unknown_label(name))
    }

    fn check_node(&self, name: &Name) -> Result<(), Invalid> {
        if self.inventory.nodes.contains_key(name) {
            return Ok(());
        }
        Err(Invalid::unknown("node", name, self.inventory.nodes.keys().map(Name::as_str)))
    }

    fn check_outage(&self, outage: &Outage) -> Result<(), Invalid> {
        let Interval { start, end } = outage.during;
        ensure(start < end, || format!("{end} is not after the start, {start}")).inside("until")?;
        ensure(!outage.nodes.is_empty(), || "there must be at least one".into()).inside("nodes")?;
        outage
            .nodes
            .iter()
            .enumerate()
            .try_for_each(|(index, name)| self.check_node(name).inside(index).inside("nodes"))
    }

    fn set_outage(&mut self, id: OutageId, new: Option<&Outage>) {
        let old = self.inventory.outages.get(&id).cloned();
        let nodes: BTreeSet<&Name> =
            old.as_deref().into_iter().chain(new).flat_map(|outage| &outage.nodes).collect();
        for &node in &nodes {
            self.count(node, -1);
            if let Some(outages) = self.inventory.absences.get_mut(node) {
                outages.retain(|other| *other != id);
            }
        }
        self.inventory.outages.remove(&id);
        if let Some(outage) = new {
            self.inventory.record(id, outage);
        }
        nodes.into_iter().for_each(|node| self.count(node, 1));
    }

    /// Adds `sign` times the node of that name, if there is one, to its pool.
    fn count(&mut self, node: &Name, sign: i64) {
        const ONE: [Weight; 1] = [Weight { column: 0, amount: 1 }];
        let Some(&id) = self.inventory.nodes.get(node) else { return };
        let absences = self.inventory.absences(node, self.layout);
        let pool = &mut self.layout.pools[id.index()];
        pool.nodes += sign;
        pool.up.add(Interval::ALWAYS, &ONE, sign);
        pool.absences.count(&absences, sign);
        for away in absences {
            pool.up.add(away, &ONE, -sign);
        }
        self.touched.insert(id);
    }
}
