//! The stored nodes, labels and outages, and how an edited cluster file changes them.
//!
//! What was edited in the file since the last start wins. Everything else stays as admins and nodes
//! have left it.

use std::collections::BTreeMap;

use resplan_store::journal::{Error, Journal};
use resplan_store::{
    Cluster, InMemoryPlan, Invalid, InventoryEdit, Label, Name, NodeKind, Outage, OutageId, Time,
};

use super::Transaction;
use super::stored::{self, Head};

/// Nodes, labels and outages, as the journal holds them.
#[derive(Clone)]
pub(super) struct Inventory {
    pub nodes: BTreeMap<Name, (NodeKind, Option<stored::Reporting>)>,
    labels: BTreeMap<Name, Label>,
    outages: BTreeMap<u64, Outage>,
}

fn nodes_of(cluster: &Cluster) -> BTreeMap<Name, &NodeKind> {
    let groups = cluster.nodes.iter();
    groups.flat_map(|group| group.names().map(|name| (name, &group.kind))).collect()
}

fn labels_of(cluster: &Cluster) -> BTreeMap<Name, Label> {
    let carried = cluster.nodes.iter().flat_map(|group| group.kind.labels.as_slice());
    let carried = || carried.map(|label| (label.clone(), Label::default())).collect();
    cluster.labels.clone().unwrap_or_else(carried)
}

impl Inventory {
    pub fn load(journal: &dyn Journal) -> Result<Self, Error> {
        let nodes: Vec<(_, stored::Node)> = stored::entries(journal, stored::NODE)?;
        let labels: Vec<(_, stored::Label)> = stored::entries(journal, stored::LABEL)?;
        let outages: Vec<(_, stored::Outage)> = stored::entries(journal, stored::OUTAGE)?;
        let node = |(name, node): (Name, stored::Node)| {
            Ok((name, (NodeKind::try_from(&node.kind)?, node.reporting)))
        };
        let outage = |(id, outage): (Name, stored::Outage)| {
            let announced = outage.announced.and_then(Time::from_millis);
            let outage = Outage { nodes: outage.nodes, during: outage.during.into(), announced };
            Ok((serde_json::from_str(&id)?, outage))
        };
        let label = |(name, stored::Label { exclusive })| (name, Label { exclusive });
        Ok(Self {
            nodes: nodes.into_iter().map(node).collect::<Result<_, Error>>()?,
            labels: labels.into_iter().map(label).collect(),
            outages: outages.into_iter().map(outage).collect::<Result<_, Error>>()?,
        })
    }

    /// Takes in the differences between the `old` file and the `new`.
    pub fn merge(&mut self, old: &Cluster, new: &Cluster, head: &mut Head) {
        let (old_nodes, new_nodes) = (nodes_of(old), nodes_of(new));
        self.nodes.retain(|name, _| new_nodes.contains_key(name) || !old_nodes.contains_key(name));
        for (name, kind) in new_nodes {
            if old_nodes.get(&name) != Some(&kind) {
                let reporting = self.nodes.get(&name).and_then(|(_, reporting)| *reporting);
                self.nodes.insert(name, (kind.clone(), reporting));
            }
        }

        let (old_labels, new_labels) = (labels_of(old), labels_of(new));
        let is_struck = |name: &Name| {
            new.labels.is_some() && old_labels.contains_key(name) && !new_labels.contains_key(name)
        };
        self.labels.retain(|name, _| !is_struck(name));
        self.labels.extend(
            new_labels.into_iter().filter(|(name, label)| old_labels.get(name) != Some(label)),
        );
        for label in self.nodes.values().flat_map(|(kind, _)| kind.labels.as_slice()) {
            self.labels.entry(label.clone()).or_default();
        }

        for gone in old.outages.iter().filter(|outage| !new.outages.contains(outage)) {
            let left: Vec<_> =
                gone.nodes.iter().filter(|node| self.nodes.contains_key(*node)).collect();
            self.outages.retain(|_, outage| {
                let own = outage.nodes.iter().filter(|node| self.nodes.contains_key(*node));
                (outage.during, outage.announced) != (gone.during, None)
                    || !own.eq(left.iter().copied())
            });
        }
        for added in new.outages.iter().filter(|outage| !old.outages.contains(outage)) {
            head.outages += 1;
            self.outages.insert(head.outages, Outage { announced: None, ..added.clone() });
        }
        self.outages.retain(|_, outage| {
            outage.nodes.retain(|node| self.nodes.contains_key(node));
            !outage.nodes.is_empty()
        });
    }

    /// An empty plan of this inventory, with the settings and queues of `file`.
    pub fn plan(&self, file: &Cluster) -> Result<InMemoryPlan, Invalid> {
        // Queues are checked against the file's own nodes, so no change at run time can bar a restart.
        let mut labels = labels_of(file);
        labels.extend(self.labels.clone());
        let start = Cluster { labels: Some(labels.clone()), outages: Vec::new(), ..file.clone() };
        let mut plan = InMemoryPlan::new(&start)?;
        let listed = nodes_of(file);
        let gone = listed.keys().filter(|name| !self.nodes.contains_key(*name));
        let changed =
            self.nodes.iter().filter(|(name, (kind, _))| listed.get(*name) != Some(&kind));
        let outages = self.outages.iter();
        let edits: Vec<_> = (gone.map(|name| InventoryEdit::RemoveNode(name.clone())))
            .chain(
                changed.map(|(name, (kind, _))| InventoryEdit::PutNode(name.clone(), kind.clone())),
            )
            .chain(
                outages.map(|(&id, outage)| InventoryEdit::PutOutage(OutageId(id), outage.clone())),
            )
            .collect();
        plan.edit_inventory(&edits)?;
        for label in labels.into_keys().filter(|label| !self.labels.contains_key(label)) {
            // If a queue names it now, it stays.
            plan.edit_inventory(&[InventoryEdit::RemoveLabel(label)]).ok();
        }
        Ok(plan)
    }

    /// Stores how this differs from `old`.
    pub fn store(&self, old: &Self, transaction: &mut Transaction) -> serde_json::Result<()> {
        store_changes(transaction, stored::NODE, &old.nodes, &self.nodes, |(kind, reporting)| {
            stored::Node { kind: kind.into(), reporting: *reporting }
        })?;
        store_changes(transaction, stored::LABEL, &old.labels, &self.labels, |label| {
            stored::Label { exclusive: label.exclusive }
        })?;
        store_changes(transaction, stored::OUTAGE, &old.outages, &self.outages, |outage| {
            stored::Outage::from(outage)
        })
    }
}

fn store_changes<K: Ord + ToString, V: PartialEq, R: serde::Serialize>(
    transaction: &mut Transaction,
    kind: &str,
    old: &BTreeMap<K, V>,
    new: &BTreeMap<K, V>,
    record: impl Fn(&V) -> R,
) -> serde_json::Result<()> {
    for key in old.keys().filter(|key| !new.contains_key(key)) {
        transaction.remove(kind, &key.to_string());
    }
    let mut changed = new.iter().filter(|(key, value)| old.get(key) != Some(value));
    changed.try_for_each(|(key, value)| transaction.put(kind, &key.to_string(), &record(value)))
}
