//! Which stages wait for which.

use std::collections::HashMap;

use petgraph::algo::{astar, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::invalid::ensure;
use crate::{Inside, Invalid, Stage};

/// The `after` lists of a reservation's stages, by index. Acyclic.
#[derive(Clone, Debug)]
pub(super) struct StageGraph {
    pub before: Vec<Vec<usize>>,
    /// Every stage, each after those that it waits for.
    pub order: Vec<usize>,
}

impl StageGraph {
    /// `None` if no stage waits for another.
    pub fn new(stages: &[Stage]) -> Result<Option<Self>, Invalid> {
        let mut named = HashMap::new();
        for (index, stage) in stages.iter().enumerate() {
            let Some(name) = &stage.name else { continue };
            ensure(named.insert(name, index).is_none(), || {
                format!("an earlier stage is called `{name}` too")
            })
            .inside("name")
            .inside(index)?;
        }
        if stages.iter().all(|stage| stage.after.is_empty()) {
            return Ok(None);
        }
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = stages.iter().map(|_| graph.add_node(())).collect();
        let mut before = vec![Vec::new(); stages.len()];
        for (index, stage) in stages.iter().enumerate() {
            for name in &stage.after {
                let unknown = || {
                    Invalid::unknown(
                        "stage",
                        name,
                        stages.iter().filter_map(|stage| stage.name.as_deref()),
                    )
                };
                let earlier = *named.get(name).ok_or_else(unknown).inside("after").inside(index)?;
                graph.add_edge(nodes[index], nodes[earlier], ());
                before[index].push(earlier);
            }
        }
        match toposort(&graph, None) {
            Ok(order) => Ok(Some(Self {
                before,
                order: order.iter().rev().map(|node| node.index()).collect(),
            })),
            Err(_) => Err(name_cycle(&graph, stages)),
        }
    }
}

fn name_cycle(waits_for: &DiGraph<(), ()>, stages: &[Stage]) -> Invalid {
    let way_round = |group: Vec<NodeIndex>| {
        let first = *group.iter().min()?;
        let next = waits_for.neighbors(first).find(|next| group.contains(next))?;
        let (_, back) = astar(waits_for, next, |node| node == first, |_| 1, |_| 0)?;
        Some([vec![first], back].concat())
    };
    let cycle = kosaraju_scc(waits_for).into_iter().find_map(way_round).unwrap_or_default();
    let names: Vec<_> =
        cycle.iter().filter_map(|node| stages[node.index()].name.as_deref()).collect();
    Invalid::new(format!(
        "the stages wait for each other in a cycle: `{}`",
        names.join("` after `")
    ))
    .inside("after")
    .inside(cycle.first().map_or(0, |node| node.index()))
}
