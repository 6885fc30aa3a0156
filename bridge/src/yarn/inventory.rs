//! The nodes and labels that a ResourceManager has.

use std::collections::BTreeMap;

use resplan_store::{
    Invalid, Label, LabelSet, MEMORY, Name, NodeKind, Resources, VCORES, check_label, check_name,
};

use super::wire::Wire;
use super::{Error, ResourceManager, resource_name};

/// What a cluster consists of at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// Its labels.
    pub labels: BTreeMap<Name, Label>,
    /// Its NodeManagers, by `host:port`. One that has just restarted may not list them all yet.
    pub nodes: BTreeMap<Name, Node>,
    /// Why nodes or labels were left out.
    pub left_out: Vec<String>,
}

/// A NodeManager.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// It takes containers.
    Running(NodeKind),
    /// It is lost, unhealthy, shut down or on its way out.
    Down,
    /// It was decommissioned.
    Gone,
}

impl Inventory {
    /// Reads it from the active ResourceManager.
    pub fn read(manager: &ResourceManager) -> Result<Self, Error> {
        let (labels, nodes) = (manager.get("get-node-labels")?, manager.get("nodes")?);
        let mut inventory = Self::default();
        for label in Wire(&labels).inside("nodeLabelsInfo").at("nodeLabelInfo").items() {
            let name = Name::new(label.at("name").text());
            let exclusive = label.at("exclusivity").parse().unwrap_or(true);
            match check_label(&name) {
                Ok(()) => drop(inventory.labels.insert(name, Label { exclusive })),
                Err(invalid) => inventory.left_out.push(invalid.to_string()),
            }
        }
        // A node is new for a moment each time that it registers, which says nothing against it.
        let nodes = Wire(&nodes).inside("nodes").at("node").items();
        for node in nodes.filter(|node| node.at("state").text() != "NEW") {
            let id = Name::new(node.at("id").text());
            match check_name(&id).and_then(|()| read_node(node)) {
                Ok(node @ Node::Running(_)) => drop(inventory.nodes.insert(id, node)),
                Ok(node) => drop(inventory.nodes.entry(id).or_insert(node)),
                Err(invalid) => inventory.left_out.push(format!("node {id:?}: {invalid}")),
            }
        }
        Ok(inventory)
    }

    /// The nodes that take containers.
    pub fn running(&self) -> impl Iterator<Item = (&Name, &NodeKind)> {
        self.nodes.iter().filter_map(|(name, node)| match node {
            Node::Running(kind) => Some((name, kind)),
            Node::Down | Node::Gone => None,
        })
    }
}

fn read_node(node: Wire) -> Result<Node, Invalid> {
    Ok(match &*node.at("state").text() {
        "RUNNING" => {
            let labels = node.at("nodeLabels").items().map(Wire::text);
            let labels = LabelSet::new(labels.filter(|label| !label.is_empty()))?;
            match resources(node.at("totalResource"), "value")? {
                resources if resources.is_empty() => Node::Down,
                resources => Node::Running(NodeKind { labels, resources }),
            }
        }
        "DECOMMISSIONED" => Node::Gone,
        _ => Node::Down,
    })
}

/// One `field` of each resource. YARN's way of saying "no limit" is left out.
pub(super) fn resources(resource: Wire, field: &str) -> Result<Resources, Invalid> {
    let mut amounts = BTreeMap::new();
    if field == "value" {
        amounts.insert(Name::new(MEMORY), resource.at("memory").parse());
        amounts.insert(Name::new(VCORES), resource.at("vCores").parse());
    }
    for each in resource.at("resourceInformations").at("resourceInformation").items() {
        amounts.insert(resource_name(&each.at("name").text()).into(), each.at(field).parse());
    }
    let amounts = amounts.into_iter().filter_map(|(name, amount)| Some((name, amount?)));
    Resources::new(amounts.filter(|&(_, amount)| amount != i64::MAX))
}
