//! The plan of a YARN cluster: its nodes are the ResourceManager's, and so are the sizes that a
//! container may have.
//!
//! A node that the ResourceManager reports down is treated as one that has fallen silent, so
//! bookings keep their places for as long as it may come back.

use std::collections::{BTreeMap, BTreeSet};

use resplan_bridge::yarn::{Inventory, Node};
use resplan_store::{
    Definition, Inside, Invalid, InventoryEdit, Name, Quantity, Request, Resources,
};
use serde::{Deserialize, Serialize};

use super::stored::{self, Reporting};
use super::{State, Transaction};
use crate::server::ApiError;

const TERMS: &str = "yarn-terms";
const HEARD: Reporting = Reporting { labels: true, silent: false };

/// What the ResourceManager last said of what it can enforce. It is stored, since that may be
/// away when the server starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// A container gets a multiple of this.
    pub smallest: BTreeMap<Name, i64>,
    /// By queue, the most that a container may have.
    pub largest: BTreeMap<Name, BTreeMap<Name, i64>>,
    /// By queue, why YARN could not keep a promise.
    pub obstacles: BTreeMap<Name, String>,
}

/// How a plan differs from what the ResourceManager has.
#[derive(Debug, Default, PartialEq)]
pub struct Drift {
    edits: Vec<InventoryEdit>,
    lost: Vec<Name>,
}

impl State {
    /// Refuses to change by hand what comes from a ResourceManager.
    pub fn require_own_nodes(&self) -> Result<(), ApiError> {
        let refusal = "nodes and labels come from YARN's ResourceManager: change them there";
        self.yarn.as_ref().map_or(Ok(()), |_| Err(ApiError::conflict(refusal)))
    }

    /// What would bring the plan in line with `inventory`.
    pub fn drift(&self, inventory: &Inventory) -> Drift {
        let (plan, mut drift) = (self.plan(), Drift::default());
        for (name, label) in &inventory.labels {
            if plan.layout().labels().get(name) != Some(label) {
                drift.edits.push(InventoryEdit::PutLabel(name.clone(), *label));
            }
        }
        for (name, kind) in inventory.running() {
            if self.node_kind(name) != Some(kind) || self.reporting.get(name) != Some(&HEARD) {
                drift.edits.push(InventoryEdit::PutNode(name.clone(), kind.clone()));
            }
        }
        let planned: BTreeSet<_> = self.outages().flat_map(|(_, outage)| &outage.nodes).collect();
        for (name, _) in plan.nodes() {
            match (inventory.nodes.get(name), self.reporting.get(name)) {
                // After a restart the ResourceManager lists a node only once that has called in.
                (Some(Node::Running(_)), _) | (None, Some(&HEARD)) => {}
                (Some(Node::Gone) | None, _) if !planned.contains(name) => {
                    drift.edits.push(InventoryEdit::RemoveNode(name.clone()));
                }
                (_, Some(Reporting { silent: true, .. })) => {}
                _ => drift.lost.push(name.clone()),
            }
        }
        drift
    }
}

impl Transaction {
    /// Takes in what the ResourceManager has, and repairs the plan as far as that is urgent.
    pub fn mirror(&mut self, inventory: &Inventory) -> Result<(), ApiError> {
        let Drift { edits, lost } = self.state.drift(inventory);
        self.state.system.edit_inventory(&edits, self.now)?;
        for edit in &edits {
            match edit {
                InventoryEdit::PutNode(name, _) => {
                    _ = self.state.reporting.insert(name.clone(), HEARD)
                }
                InventoryEdit::RemoveNode(name) => _ = self.state.reporting.remove(name),
                _ => {}
            }
            self.keep(edit)?;
        }
        self.state.reporting.extend(lost.iter().map(|name| (name.clone(), HEARD)));
        self.fall_silent(&lost)?;
        self.review()
    }

    /// Sets the terms that later requests are held to.
    pub fn set_terms(&mut self, terms: &Terms) -> Result<(), ApiError> {
        Ok(self.put(stored::SERVER, TERMS, terms)?)
    }

    /// The terms of the scheduler; none unless it is YARN.
    pub(super) fn terms(&self) -> Result<Terms, ApiError> {
        if self.state.yarn.is_none() {
            return Ok(Terms::default());
        }
        self.get(stored::SERVER, TERMS)?.ok_or_else(|| {
            ApiError::unavailable(
                "the ResourceManager has not been read yet; the server's log says why",
            )
        })
    }
}

impl Terms {
    /// `definition` with its containers as large as YARN will make them.
    pub(super) fn round_up(&self, mut definition: Definition) -> Result<Definition, Invalid> {
        let stages = definition.stages.iter_mut();
        for stage in stages.filter(|stage| !self.smallest.is_empty() && !stage.resources.is_empty())
        {
            let mut amounts: BTreeMap<_, _> = stage.resources.iter().collect();
            for (name, &unit) in self.smallest.iter().filter(|(_, unit)| **unit > 0) {
                let amount = amounts.entry(name).or_default();
                *amount = ((*amount - 1).max(0) / unit + 1) * unit;
            }
            stage.resources =
                Resources::new(amounts.into_iter().map(|(name, amount)| (name.clone(), amount)))?;
        }
        Ok(definition)
    }

    /// Refuses what YARN would not honour.
    pub(super) fn allow(&self, request: &Request) -> Result<(), ApiError> {
        if let Some(obstacle) = self.obstacles.get(request.queue_name()) {
            return Err(ApiError::unavailable(format!(
                "queue `{}` takes no bookings, since {obstacle}; `resplan yarn check` tells its operator what to do",
                request.queue_name()
            )));
        }
        for (index, stage) in request.stages.iter().enumerate() {
            let mut limits = self.largest.get(request.queue_name()).into_iter().flatten();
            if let Some((resource, &amount)) =
                limits.find(|(name, most)| stage.resources.get(name) > **most)
            {
                let problem =
                    format!("YARN gives a container at most {}", Quantity { resource, amount });
                let invalid =
                    Err(Invalid::new(problem).inside(resource.as_str()).inside("resources"));
                return Ok(invalid.inside(index).inside("stages")?);
            }
        }
        Ok(())
    }
}
