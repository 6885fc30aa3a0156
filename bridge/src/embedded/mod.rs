//! A capacity scheduler that knows labels. It assigns containers to nodes and launches nothing.
//!
//! Each grant in sight is given *seats* on particular nodes ahead of its start. Borrowers on those
//! nodes are warned, and are stopped when the reservation's applications ask for their containers.
//! All other room goes to unreserved work: first by each queue's guarantee, then up to its ceiling.

mod accounts;
mod applications;
mod inventory;
mod leaves;
mod node;
mod passes;
mod seating;
mod sources;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resplan_store::{InMemoryPlan, Interval, Layout, Name, PoolId, QueueId, Time};
use rustc_hash::FxHashMap;

pub use leaves::Guarantee;
pub use types::{
    Allocation, AllocationId, Application, ApplicationId, Ask, AskId, Cause, Claim, Notice, Part,
    Place, Recall, Submission, TicketId,
};

use crate::{Amounts, Leaf};

/// The scheduler. A [`Follower`](crate::Follower) gives it its nodes and its guarantees; call
/// [`schedule`](Self::schedule) after a round, and after asks and releases.
#[derive(Clone, Debug)]
pub struct Embedded {
    /// The plan whose nodes and queues it has. Its bookings may be out of date.
    plan: InMemoryPlan,
    now: Time,
    nodes: Vec<node::Node>,
    node_indexes: FxHashMap<Name, usize>,
    /// By [`PoolId`].
    pools: Vec<Pool>,
    /// When a node next goes down or comes up.
    next_outage: Time,
    accounts: accounts::Accounts,
    leaves: BTreeMap<Leaf, leaves::LeafState>,
    tickets: FxHashMap<TicketId, seating::Ticket>,
    applications: BTreeMap<ApplicationId, Application>,
    /// By user.
    submitted: FxHashMap<Name, BTreeSet<ApplicationId>>,
    /// Oldest first.
    pending: BTreeMap<AskId, applications::Pending>,
    allocations: FxHashMap<AllocationId, Allocation>,
    routes: FxHashMap<(QueueId, Place), Arc<applications::Route>>,
    /// For each size, and by pool, how many nodes this cycle has found to have no free room.
    full_nodes: FxHashMap<Amounts, Vec<usize>>,
    notices: Vec<Notice>,
    last_application: u64,
    last_ask: u64,
    last_allocation: u64,
    last_ticket: u64,
}

/// The nodes of one kind.
#[derive(Clone, Debug, Default)]
struct Pool {
    nodes: Vec<usize>,
    /// How many containers are its guests.
    guests: i64,
    seating: seating::Seating,
}

impl Embedded {
    /// A scheduler with the nodes and queues of `plan`, and nothing running.
    pub fn new(plan: &InMemoryPlan, now: Time) -> Self {
        let mut scheduler = Self {
            plan: plan.clone(),
            now,
            nodes: Vec::new(),
            node_indexes: FxHashMap::default(),
            pools: Vec::new(),
            next_outage: Time::MAX,
            accounts: accounts::Accounts::default(),
            leaves: BTreeMap::new(),
            tickets: FxHashMap::default(),
            applications: BTreeMap::new(),
            submitted: FxHashMap::default(),
            pending: BTreeMap::new(),
            allocations: FxHashMap::default(),
            routes: FxHashMap::default(),
            full_nodes: FxHashMap::default(),
            notices: Vec::new(),
            last_application: 0,
            last_ask: 0,
            last_allocation: 0,
            last_ticket: 0,
        };
        scheduler.read_inventory();
        scheduler
    }

    /// Numbers applications from past `last`, so that an id from before a restart names nothing.
    #[must_use]
    pub fn numbering_after(self, last: ApplicationId) -> Self {
        Self { last_application: last.0, ..self }
    }

    /// The layout that its ids and [`Amounts`] refer to.
    pub fn layout(&self) -> &Layout {
        self.plan.layout()
    }

    /// The application of that name.
    pub fn application(&self, id: ApplicationId) -> Option<&Application> {
        self.applications.get(&id)
    }

    /// The applications from `first` on, oldest first.
    pub fn applications(
        &self,
        first: ApplicationId,
    ) -> impl Iterator<Item = (ApplicationId, &Application)> {
        self.applications.range(first..).map(|(id, application)| (*id, application))
    }

    /// The applications of `user`, oldest first.
    pub fn applications_of(&self, user: &str) -> impl Iterator<Item = &Application> {
        self.submitted.get(user).into_iter().flatten().filter_map(|id| self.applications.get(id))
    }

    /// The allocation of that name, while any of it runs.
    pub fn allocation(&self, id: AllocationId) -> Option<&Allocation> {
        self.allocations.get(&id)
    }

    /// What `application` has running, oldest first.
    pub fn allocations_of<'a>(
        &'a self,
        application: &'a Application,
    ) -> impl Iterator<Item = (AllocationId, &'a Allocation)> {
        application.allocations.iter().filter_map(|id| Some((*id, self.allocations.get(id)?)))
    }

    /// The asks of `application` that wait, each with how many containers it still lacks.
    pub fn waiting<'a>(
        &'a self,
        application: &'a Application,
    ) -> impl Iterator<Item = (AskId, u32)> {
        application.asks.iter().filter_map(|id| Some((*id, self.pending.get(id)?.containers)))
    }

    /// The name and the pool of the node that `allocation` runs on.
    pub fn node_of(&self, allocation: &Allocation) -> Option<(&Name, PoolId)> {
        self.nodes.get(allocation.node).map(|node| (&node.name, node.pool))
    }

    /// When a node next goes down or comes up; [`Time::MAX`] if never.
    pub fn next_outage(&self) -> Time {
        self.next_outage
    }

    /// Hands over what it has done since the last call, in order.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// The starts for which borrowed room is being asked back.
    fn soon(&self) -> Interval {
        Interval::lasting(Interval::at(self.now).end, self.layout().settings().lead)
    }
}
