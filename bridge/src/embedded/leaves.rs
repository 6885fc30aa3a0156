//! The side that a follower sees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resplan_store::{Duration, InMemoryPlan, Layout, OnExpiry, PartitionId, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ApplicationId, Cause, Embedded, TicketId};
use crate::{
    Action, Amounts, Entitlements, Grant, Leaf, Reported, Room, Scheduler, SchedulerError,
};

/// How far ahead grants get their seats. Seeing a large container coming lets small ones keep off
/// the node that it needs.
const FORESIGHT: Duration = Duration::hours(1);

/// The room of a leaf of the embedded scheduler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guarantee {
    /// Of a reservation.
    grants: Arc<[Grant]>,
    /// Of a default leaf, by partition.
    amounts: Arc<[(PartitionId, Amounts)]>,
}

impl Room for Guarantee {
    fn common(&self, other: &Self) -> Self {
        let theirs: FxHashSet<_> = other.grants.iter().collect();
        let lesser = |(partition, own): &(PartitionId, Amounts)| {
            let index = other.amounts.binary_search_by_key(partition, |(it, _)| *it).ok()?;
            Some((*partition, own.combine(&other.amounts[index].1, i64::min)))
        };
        Self {
            grants: self.grants.iter().filter(|grant| theirs.contains(grant)).cloned().collect(),
            amounts: self.amounts.iter().filter_map(lesser).collect(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct LeafState {
    room: Guarantee,
    pub is_closed: bool,
    pub applications: BTreeSet<ApplicationId>,
    /// One for each grant of `room`.
    pub tickets: Vec<TicketId>,
    /// The start of the earliest grant that it has had and not lost beforehand.
    pub begun: Option<Time>,
}

impl Scheduler for Embedded {
    type Room = Guarantee;

    fn foresight(&self) -> Duration {
        FORESIGHT
    }

    fn report(
        &mut self,
        plan: &InMemoryPlan,
        now: Time,
    ) -> Result<BTreeMap<Leaf, Reported<Guarantee>>, SchedulerError> {
        self.observe(plan, now);
        let report = |state: &LeafState| Reported {
            room: state.room.clone(),
            is_closed: state.is_closed,
            is_occupied: !state.applications.is_empty(),
        };
        Ok(self.leaves.iter().map(|(leaf, state)| (leaf.clone(), report(state))).collect())
    }

    fn translate(&self, entitlements: &Entitlements, layout: &Layout) -> BTreeMap<Leaf, Guarantee> {
        let name = |queue: resplan_store::QueueId| layout.queues()[queue.index()].name.clone();
        let by_queue = entitlements.unreserved.chunk_by(|a, b| a.queue == b.queue);
        let defaults = by_queue.filter_map(|rooms| {
            let amounts = rooms.iter().map(|room| (room.partition, room.left.clone())).collect();
            let leaf = Leaf { reservation: None, queue: name(rooms.first()?.queue) };
            Some((leaf, Guarantee { amounts, ..Guarantee::default() }))
        });
        let reservations = entitlements.reservations.iter().map(|(id, held)| {
            let leaf = Leaf { reservation: Some(*id), queue: name(held.queue) };
            (leaf, Guarantee { grants: Arc::clone(&held.grants), ..Guarantee::default() })
        });
        defaults.chain(reservations).collect()
    }

    fn apply(&mut self, actions: &[Action<Guarantee>]) -> Result<(), SchedulerError> {
        for action in actions {
            let state = self.leaves.entry(action.leaf().clone()).or_default();
            match action {
                Action::Shrink(leaf, room) => self.set_room(leaf, room),
                Action::Close(_) => state.is_closed = true,
                Action::Vacate(leaf, on_expiry) => self.vacate(leaf, *on_expiry),
                Action::Remove(leaf) => drop(self.leaves.remove(leaf)),
                Action::Grow(leaf, room) => {
                    state.is_closed = false;
                    self.set_room(leaf, room);
                }
            }
        }
        Ok(())
    }
}

impl Embedded {
    fn set_room(&mut self, leaf: &Leaf, room: &Guarantee) {
        let Some(mut state) = self.leaves.remove(leaf) else { return };
        if let Some(queue) = self.layout().queue_id(&leaf.queue) {
            let none = Amounts::default();
            let old = state.room.amounts.iter().map(|(partition, _)| (partition, &none));
            for (partition, amounts) in old.chain(room.amounts.iter().map(|(p, it)| (p, it))) {
                let account = self.accounts.queues.entry((queue, *partition)).or_default();
                account.guarantee.clone_from(amounts);
            }
        }

        let mut old = FxHashMap::<_, Vec<_>>::default();
        for (grant, ticket) in state.room.grants.iter().zip(&state.tickets) {
            old.entry(grant).or_default().push(*ticket);
        }
        let tickets = room.grants.iter().map(|grant| {
            let kept = old.get_mut(grant).and_then(Vec::pop);
            kept.unwrap_or_else(|| self.issue_ticket(leaf, grant))
        });
        state.tickets = tickets.collect();
        old.into_values().flatten().for_each(|ticket| self.withdraw_ticket(ticket));

        let starts = room.grants.iter().map(|grant| grant.span.start);
        state.begun = starts.chain(state.begun.filter(|&start| start <= self.now)).min();
        state.room = room.clone();
        self.leaves.insert(leaf.clone(), state);
    }

    fn vacate(&mut self, leaf: &Leaf, on_expiry: OnExpiry) {
        let state = self.leaves.get_mut(leaf);
        let leaving =
            state.map(|state| std::mem::take(&mut state.applications)).unwrap_or_default();
        let default = Leaf { reservation: None, queue: leaf.queue.clone() };
        for id in leaving {
            let Some(application) = self.applications.get_mut(&id) else { continue };
            application.leaf = default.clone();
            self.leaves.entry(default.clone()).or_default().applications.insert(id);
            if on_expiry == OnExpiry::Kill {
                application.is_killed = true;
                let (asks, running) =
                    (std::mem::take(&mut application.asks), application.allocations.clone());
                asks.iter().for_each(|ask| drop(self.pending.remove(ask)));
                running.into_iter().for_each(|id| self.stop(id, Cause::Expired));
            }
        }
    }
}
