//! One cycle of the scheduler: promises, then late promises, then guarantees, then borrowing.

use std::sync::Arc;

use resplan_store::{Invalid, Name, PartitionId, QueueId, Time};
use rustc_hash::FxHashMap;

use super::applications::{Pending, Route};
use super::sources::{Source, Trial};
use super::{AllocationId, ApplicationId, Ask, Cause, Claim, Embedded, Notice, Part, Recall};
use crate::Amounts;

/// Where room comes from, the strongest right first. Preemption for unreserved work comes last.
const SOURCES: [Source; 7] = [
    Source::Seats,
    Source::Late,
    Source::Guaranteed,
    Source::Idle,
    Source::AsGuest,
    Source::FromGuests,
    Source::FromBorrowers,
];
/// How many of the sources take nothing from others for unreserved work.
const FREE_SOURCES: usize = 5;

/// For asks that are alike in queue, place, size and user limits, the most containers that one
/// could still get in this pass.
type Bounds = FxHashMap<(*const Route, Amounts, Option<Name>), u32>;

impl Embedded {
    /// Starts all that can start at `now`. What it did is in the [notices](Self::take_notices).
    pub fn schedule(&mut self, now: Time) {
        self.advance(now);
        self.seat_tickets();
        let mut pending = std::mem::take(&mut self.pending);
        for sources in [&SOURCES[..1], &SOURCES[..2]] {
            let reserved = pending.values_mut().filter(|ask| ask.is_reserved);
            reserved.for_each(|ask| _ = self.serve(ask, sources));
        }
        self.enforce_ceilings();
        loop {
            self.accounts.held_for.clear();
            self.full_nodes.clear();
            let (mut found, mut holdable) = (Bounds::default(), Bounds::default());
            for ask in pending.values_mut() {
                self.unless_hopeless(ask, &mut found, |this, ask| this.serve(ask, &SOURCES[..3]));
                self.unless_hopeless(ask, &mut holdable, |this, ask| this.hold_room_for(ask));
            }
            let (notices, mut found) = (self.notices.len(), Bounds::default());
            for ask in pending.values_mut() {
                self.unless_hopeless(ask, &mut found, |this, ask| this.serve(ask, &SOURCES));
            }
            // A start in the last pass can end a gang's hold, or take back more room than it fills.
            if self.notices.len() == notices {
                break;
            }
        }
        for (id, ask) in pending.extract_if(.., |_, ask| ask.containers == 0) {
            self.applications.entry(ask.application).and_modify(|it| _ = it.asks.remove(&id));
        }
        self.pending = pending;
    }

    /// How many containers like those of `ask` the application could be given at once: those that
    /// its reservation still holds, and free room within its queue's and its user's limits. It is
    /// found by placing them and undoing that, so it cannot differ from what an ask would get.
    pub fn headroom(&mut self, application: ApplicationId, ask: &Ask) -> Result<u32, Invalid> {
        let ask = self.check(application, ask)?;
        self.full_nodes.clear();
        let trial = self.gather(&ask, u32::MAX, &SOURCES[..FREE_SOURCES]);
        let containers = trial.containers;
        self.undo(trial);
        Ok(containers - containers % ask.gang)
    }

    /// Whether some of an allocation is on room that a reservation needs within the lead time.
    pub fn recall(&self, id: AllocationId) -> Option<Recall> {
        let index = self.allocation(id)?.node;
        let (by, _) = self.nodes[index].seats.next_starts(self.soon())?;
        let mut room = self.nodes[index].lendable(self.soon());
        for borrower in self.borrowers(index) {
            let allocation = self.allocation(borrower)?;
            let containers = room.lacks(&allocation.size).min(allocation.containers);
            if borrower == id {
                return (containers > 0).then_some(Recall { containers, by });
            }
            room.add(&allocation.size, containers.into());
        }
        None
    }

    /// Makes `attempt`, unless an earlier ask like this one has shown that no gang of it would fit.
    /// An attempt that falls short returns how many containers it could have had.
    fn unless_hopeless(
        &mut self,
        ask: &mut Pending,
        bounds: &mut Bounds,
        attempt: impl FnOnce(&mut Self, &mut Pending) -> Option<u32>,
    ) {
        if ask.containers == 0 {
            return;
        }
        if self.reservation_of(ask).is_some() {
            attempt(self, ask);
            return;
        }
        let has_limits = !self.layout().queues()[ask.queue.index()].user_peak.is_empty();
        let user = has_limits.then(|| ask.user.clone());
        let most =
            bounds.entry((Arc::as_ptr(&ask.route), ask.size.clone(), user)).or_insert(u32::MAX);
        if *most >= ask.gang {
            *most = attempt(self, ask).unwrap_or(*most);
        }
    }

    /// Starts as many whole gangs of `ask` as `sources` have room for. If that is not all of them,
    /// returns how many containers the room that is left would hold.
    fn serve(&mut self, ask: &mut Pending, sources: &[Source]) -> Option<u32> {
        let (mut wanted, mut spare) = (ask.containers, 0);
        while wanted > 0 {
            let trial = self.gather(ask, wanted, sources);
            spare = spare.max(trial.containers % ask.gang);
            wanted = trial.containers - trial.containers % ask.gang;
            if wanted > 0 && wanted == trial.containers {
                ask.containers -= wanted;
                self.keep(ask, trial);
                break;
            }
            self.undo(trial);
        }
        (ask.containers > 0).then_some(spare)
    }

    fn keep(&mut self, ask: &Pending, trial: Trial) {
        for &(id, containers) in &trial.taken {
            self.announce_stop(id, containers, Cause::Preempted);
        }
        trial.taken.iter().for_each(|(id, _)| self.tidy(*id));
        let part = |id: &AllocationId| {
            let allocation = self.allocations.get(id)?;
            let pool = self.nodes[allocation.node].pool;
            Some(Part { allocation: *id, pool, containers: allocation.containers })
        };
        let parts = trial.started.iter().filter_map(part).collect();
        self.notices.push(Notice::Started(ask.id, parts));
        self.applications
            .entry(ask.application)
            .and_modify(|it| it.allocations.extend(trial.started));
    }

    /// Small asks would take room as fast as it came free, and a gang would never start. So one
    /// that fits its queue's guarantee keeps the queue's later asks out of its partitions.
    /// Returns the largest gang like it that could still hold room.
    fn hold_room_for(&mut self, ask: &Pending) -> Option<u32> {
        if ask.gang == 1 || ask.route.node.is_some() || !self.may_borrow(ask) {
            return None;
        }
        let (layout, accounts) = (self.plan.layout(), &mut self.accounts);
        let mut rooms = FxHashMap::<(QueueId, PartitionId), u64>::default();
        for pool in ask.route.pools.iter().map(|pool| &layout.pools()[pool.index()]) {
            let key = (ask.queue, pool.partition);
            if !accounts.held_for.contains_key(&key) {
                let per_node = Amounts::of(&pool.kind.resources, layout).holds(&ask.size);
                *rooms.entry(key).or_default() += u64::from(per_node) * pool.nodes.unsigned_abs();
            }
        }
        // One user limit may span partitions, so what it allows in each cannot be summed.
        let mut most_allowed = 0;
        for (key, room) in &mut rooms {
            let guaranteed = accounts.queues.get(key).map_or(0, |it| it.guarantee.holds(&ask.size));
            let allowed = accounts.user_room(layout, *key, &ask.user, &ask.size);
            *room = (*room).min(guaranteed.min(allowed).into());
            most_allowed = most_allowed.max(allowed);
        }
        let most = rooms.values().sum::<u64>().min(most_allowed.into()) as u32;
        if most < ask.gang {
            return Some(most);
        }
        let held = rooms.into_iter().filter(|(_, room)| *room > 0);
        accounts.held_for.extend(held.map(|(key, _)| (key, ask.id)));
        Some(0)
    }

    /// A reservation that starts, or a node that goes, can leave a queue past its ceiling.
    fn enforce_ceilings(&mut self) {
        let past = self.accounts.queues.iter().filter(|(_, it)| it.is_past_ceiling());
        let past = past.filter(|(_, account)| account.unreserved.iter().any(|amount| amount > 0));
        for key @ (queue, partition) in past.map(|(key, _)| *key).collect::<Vec<_>>() {
            let pools = self.layout().partitions()[partition.index()].pools.iter();
            let nodes = pools.flat_map(|pool| &self.pools[pool.index()].nodes);
            let mut running: Vec<_> =
                nodes.flat_map(|node| &self.nodes[*node].allocations).copied().collect();
            running.sort_unstable();
            for id in running.into_iter().rev() {
                let own = self
                    .allocation(id)
                    .filter(|it| it.queue == queue && it.claim == Claim::Unreserved);
                let (Some(own), Some(account)) = (own, self.accounts.queues.get(&key)) else {
                    continue;
                };
                let room = account.ceiling.iter().map(|ceiling| ceiling.less(&account.used)).next();
                let excess = room.map_or(0, |room| room.lacks(&own.size)).min(own.containers);
                if excess > 0 {
                    self.announce_stop(id, excess, Cause::Preempted);
                    self.release(id, excess);
                }
            }
        }
    }
}
