//! Keeping the nodes in line with the plan's, and with the clock.

use resplan_store::{InMemoryPlan, Interval, PoolId, Time};

use super::node::Node;
use super::{Cause, Embedded};
use crate::Amounts;

impl Embedded {
    /// Takes its nodes, labels and outages from `plan`, and moves the clock on to `now`.
    pub fn observe(&mut self, plan: &InMemoryPlan, now: Time) {
        // Any edit to the inventory copies the layout, since this snapshot shares it.
        if !std::ptr::eq(plan.layout(), self.layout()) {
            (self.plan, self.now) = (plan.clone(), self.now.max(now));
            self.read_inventory();
        }
        self.advance(now);
    }

    /// Takes `nodes` down from `now` to `until`, though the plan has not heard of it.
    pub fn fail<'a>(&mut self, nodes: impl IntoIterator<Item = &'a str>, now: Time, until: Time) {
        for index in nodes.into_iter().filter_map(|name| self.node_indexes.get(name)) {
            self.nodes[*index].failed_until = self.nodes[*index].failed_until.max(until);
        }
        self.next_outage = now;
        self.advance(now);
    }

    pub(super) fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        if self.now >= self.next_outage {
            self.switch_nodes();
        }
    }

    pub(super) fn read_inventory(&mut self) {
        let plan = self.plan.clone();
        let layout = plan.layout();
        self.pools.resize_with(layout.pools().len(), Default::default);
        self.pools.iter_mut().for_each(|pool| pool.nodes.clear());
        self.nodes.iter_mut().for_each(|node| node.absences = vec![Interval::ALWAYS]);
        for (name, pool) in plan.nodes() {
            let index = *self.node_indexes.entry(name.clone()).or_insert_with(|| {
                self.nodes.push(Node::new(name.clone(), pool));
                self.nodes.len() - 1
            });
            if self.nodes[index].pool != pool {
                self.move_node(index, pool);
            }
            let node = &mut self.nodes[index];
            node.size = Amounts::of(&layout.pools()[pool.index()].kind.resources, layout);
            node.absences = plan.absences(name);
            self.pools[pool.index()].nodes.push(index);
        }
        self.reroute();
        self.switch_nodes();
    }

    /// A node has other labels or another size. What runs on it goes on, and counts where it is.
    fn move_node(&mut self, index: usize, pool: PoolId) {
        let running = self.nodes[index].allocations.iter();
        let running: Vec<_> =
            running.filter_map(|id| Some((*id, self.allocations.get(id)?.containers))).collect();
        running.iter().for_each(|&(id, containers)| self.resize(id, -i64::from(containers)));
        self.nodes[index].pool = pool;
        running.iter().for_each(|&(id, containers)| self.resize(id, containers.into()));
    }

    /// Takes nodes down and brings them up, as of now.
    fn switch_nodes(&mut self) {
        let mut sizes = vec![Amounts::default(); self.layout().partitions().len()];
        self.next_outage = Time::MAX;
        for index in 0..self.nodes.len() {
            let (partition, node) = (self.partition_of(index), &mut self.nodes[index]);
            let away = node.next_absence(self.now).unwrap_or(Interval::since(Time::MAX));
            node.is_up = !away.contains(self.now);
            self.next_outage = self.next_outage.min(if node.is_up { away.start } else { away.end });
            if node.is_up {
                sizes[partition.index()].add(&node.size, 1);
            } else {
                node.allocations.clone().into_iter().for_each(|id| self.stop(id, Cause::NodeLost));
            }
        }
        self.accounts.set_limits(self.plan.layout(), &sizes);
        self.drop_lost_seats();
    }
}
