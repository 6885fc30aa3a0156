//! One cycle of the scheduler: promises, then late promises, then guarantees, then borrowing.

use resplan_store::{Invalid, PartitionId, QueueId, Time};

use super::applications::Pending;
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

impl Embedded {
    /// Starts all that can start at `now`. What it did is in the [notices](Self::take_notices).
    pub fn schedule(&mut self, now: Time) {
        self.advance(now);
        self.seat_tickets();
        let mut pending = std::mem::take(&mut self.pending);
        for sources in [&SOURCES[..1], &SOURCES[..2]] {
            pending.values_mut().for_each(|ask| _ = self.serve(ask, sources));
        }
        self.enforce_ceilings();
        loop {
            self.accounts.held_for.clear();
            self.forget_full_nodes();
            for ask in pending.values_mut() {
                self.serve(ask, &SOURCES[..3]);
                self.hold_room_for(ask);
            }
            // A start here can end a gang's hold, or take back more room than it fills.
            let mut has_started = false;
            pending.values_mut().for_each(|ask| has_started |= self.serve(ask, &SOURCES));
            if !has_started {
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
        self.forget_full_nodes();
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

    fn forget_full_nodes(&mut self) {
        self.pools.iter_mut().for_each(|pool| pool.full_up_to.clear());
    }

    /// Starts as many whole gangs of `ask` as `sources` have room for. Returns whether any did.
    fn serve(&mut self, ask: &mut Pending, sources: &[Source]) -> bool {
        let mut wanted = ask.containers;
        while wanted > 0 {
            let trial = self.gather(ask, wanted, sources);
            wanted = trial.containers - trial.containers % ask.gang;
            if wanted > 0 && wanted == trial.containers {
                ask.containers -= wanted;
                self.keep(ask, trial);
                return true;
            }
            self.undo(trial);
        }
        false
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
    fn hold_room_for(&mut self, ask: &Pending) {
        if ask.containers == 0 || ask.gang == 1 || ask.route.node.is_some() || !self.may_borrow(ask)
        {
            return;
        }
        let (layout, accounts) = (self.plan.layout(), &mut self.accounts);
        let mut rooms = rustc_hash::FxHashMap::<(QueueId, PartitionId), u64>::default();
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
        let fits = most_allowed >= ask.gang && rooms.values().sum::<u64>() >= ask.gang.into();
        let held = rooms.into_iter().filter(|(_, room)| fits && *room > 0);
        accounts.held_for.extend(held.map(|(key, _)| (key, ask.id)));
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
