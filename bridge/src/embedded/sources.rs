//! Finding room for an ask. Containers are placed for real, and taken off again if no gang results.

use std::cmp::Reverse;

use resplan_store::{Interval, PoolId};

use super::applications::Pending;
use super::leaves::LeafState;
use super::node::Node;
use super::{Allocation, AllocationId, Claim, Embedded, TicketId};
use crate::{Amounts, Grant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// The seats of the application's reservation.
    Seats,
    /// For what the reservation was granted but has no seat for, any room that is not promised.
    Late,
    /// Free room, within the queue's guarantee.
    Guaranteed,
    /// Free room, up to the queue's ceiling.
    Idle,
    /// Free room on non-exclusive nodes.
    AsGuest,
    /// The room of guests.
    FromGuests,
    /// Within the queue's guarantee, the room of queues that are past theirs.
    FromBorrowers,
}

/// What has been done for an ask so far.
#[derive(Debug, Default)]
pub(super) struct Trial {
    wanted: u32,
    pub containers: u32,
    pub started: Vec<AllocationId>,
    /// Containers of others that made way.
    pub taken: Vec<(AllocationId, u32)>,
}

impl Trial {
    fn lacking(&self) -> u32 {
        self.wanted - self.containers
    }
}

impl Embedded {
    /// Places up to `wanted` containers of `ask`.
    pub(super) fn gather(&mut self, ask: &Pending, wanted: u32, sources: &[Source]) -> Trial {
        let mut trial = Trial { wanted, ..Trial::default() };
        let (tickets, may_borrow) = (self.tickets_for(ask), self.may_borrow(ask));
        for &source in sources {
            match source {
                Source::Seats => {
                    tickets.iter().for_each(|id| self.take_seats(ask, *id, &mut trial))
                }
                Source::Late => tickets.iter().for_each(|id| self.start_late(ask, *id, &mut trial)),
                _ if !may_borrow || trial.lacking() == 0 => break,
                Source::FromGuests | Source::FromBorrowers => {
                    self.take_back(ask, source, &mut trial)
                }
                _ => self.take_free_room(ask, source, &mut trial),
            }
        }
        trial
    }

    pub(super) fn undo(&mut self, trial: Trial) {
        self.last_allocation -= trial.started.len() as u64;
        trial.started.into_iter().for_each(|id| _ = self.release(id, u32::MAX));
        trial.taken.into_iter().for_each(|(id, containers)| self.resize(id, containers.into()));
    }

    pub(super) fn reservation_of(&self, ask: &Pending) -> Option<&LeafState> {
        let leaf = &ask.is_reserved.then(|| self.applications.get(&ask.application))??.leaf;
        leaf.reservation.and_then(|_| self.leaves.get(leaf))
    }

    /// The grants in sight that `ask` could use.
    fn grants_for<'a>(&'a self, ask: &'a Pending) -> impl Iterator<Item = (TicketId, &'a Grant)> {
        let tickets = self.reservation_of(ask).into_iter().flat_map(|leaf| &leaf.tickets);
        tickets.filter_map(|id| Some((*id, &self.tickets.get(id)?.grant))).filter(|(_, grant)| {
            ask.stage.is_none_or(|stage| stage == grant.stage)
                && ask.route.pools.contains(&grant.pool)
        })
    }

    /// Those that are under way: first for containers of just that size, then the longest to go.
    fn tickets_for(&self, ask: &Pending) -> Vec<TicketId> {
        let mut active: Vec<_> =
            self.grants_for(ask).filter(|(_, grant)| grant.span.contains(self.now)).collect();
        active.sort_by_key(|(_, grant)| (grant.size != ask.size, Reverse(grant.span.end)));
        active.into_iter().map(|(id, _)| id).collect()
    }

    /// An ask waits for its reservation, rather than start early on room that can be taken back.
    pub(super) fn may_borrow(&self, ask: &Pending) -> bool {
        self.reservation_of(ask).is_none_or(|leaf| {
            leaf.begun.is_some_and(|start| start <= self.now)
                && self.grants_for(ask).all(|(_, grant)| grant.span.start <= self.now)
        })
    }

    fn take_seats(&mut self, ask: &Pending, id: TicketId, trial: &mut Trial) {
        let Some(ticket) = self.tickets.get(&id) else { return };
        let seats =
            ticket.seats.iter().filter(|(node, _)| ask.route.node.is_none_or(|it| it == **node));
        let rooms = seats.map(|(node, seat)| {
            let mut room = Amounts::default().less(&seat.used);
            room.add(&ticket.grant.size, seat.containers.into());
            (*node, room.holds(&ask.size))
        });
        for (node, room) in rooms.collect::<Vec<_>>() {
            let wanted = room.min(trial.lacking());
            let containers = self.make_room(node, ask, wanted, Node::free, |_, _| true, trial);
            self.start(ask, node, containers, Claim::Promised(id), trial);
        }
    }

    fn start_late(&mut self, ask: &Pending, id: TicketId, trial: &mut Trial) {
        let Some(ticket) = self.tickets.get(&id) else { return };
        let owed = u32::try_from(i64::from(ticket.unseated) - ticket.late).unwrap_or(0);
        let mut owed = owed.min(trial.lacking());
        if owed == 0 || ask.size.exceeds(&ticket.grant.size) {
            return;
        }
        let (span, own) =
            (Interval::lasting(self.now, ticket.grant.span.length()), ticket.grant.pool);
        let others = ask.route.pools.iter().copied().filter(|pool| *pool != own);
        for pool in std::iter::once(own).chain(others) {
            for position in self.positions(ask, pool, 0) {
                let index = self.pools[pool.index()].nodes[position];
                let node = &self.nodes[index];
                let room = node.size.less(&node.seats.peak(span)).less(&node.late.peak(span));
                let wanted = if node.is_up_throughout(span) { room.holds(&ask.size) } else { 0 };
                let may_go = |_: &Self, it: &Allocation| !matches!(it.claim, Claim::Late(..));
                let containers =
                    self.make_room(index, ask, wanted.min(owed), Node::free, may_go, trial);
                self.start(ask, index, containers, Claim::Late(id, span), trial);
                owed -= containers;
                if owed == 0 {
                    return;
                }
            }
        }
    }

    fn take_free_room(&mut self, ask: &Pending, source: Source, trial: &mut Trial) {
        let (pools, claim) = match source {
            Source::AsGuest => (&ask.route.hosts, Claim::Guest),
            _ => (&ask.route.pools, Claim::Unreserved),
        };
        let soon = self.soon();
        let room = |node: &Node| match node.is_up && node.free().holds(&ask.size) > 0 {
            true => node.lendable(soon).holds(&ask.size),
            false => 0,
        };
        let mut full =
            self.full_nodes.remove(&ask.size).unwrap_or_else(|| vec![0; self.pools.len()]);
        for &pool in pools {
            let (nodes, first) = (&self.pools[pool.index()].nodes, &mut full[pool.index()]);
            // Nodes that this trial has filled may yet be emptied again.
            let is_final = |node: &Node| {
                node.allocations.last() < trial.started.first() || trial.started.is_empty()
            };
            let rest = nodes[*first..].iter().map(|node| &self.nodes[*node]);
            *first += rest.take_while(|node| room(node) == 0 && is_final(node)).count();
            if *first == nodes.len() {
                continue;
            }
            let mut allowed = self.allowance(ask, pool, source).min(trial.lacking());
            for position in self.positions(ask, pool, *first) {
                if allowed == 0 {
                    break;
                }
                let index = self.pools[pool.index()].nodes[position];
                let containers = room(&self.nodes[index]).min(allowed);
                self.start(ask, index, containers, claim, trial);
                allowed -= containers;
            }
            if trial.lacking() == 0 {
                break;
            }
        }
        self.full_nodes.insert(ask.size.clone(), full);
    }

    fn take_back(&mut self, ask: &Pending, source: Source, trial: &mut Trial) {
        if source == Source::FromBorrowers && self.layout().queues().len() == 1 {
            return;
        }
        let soon = self.soon();
        let may_go = |this: &Self, other: &Allocation| match other.claim {
            Claim::Guest => true,
            Claim::Unreserved if source == Source::FromBorrowers && other.queue != ask.queue => {
                let key = (other.queue, this.partition_of(other.node));
                this.accounts.queues.get(&key).is_some_and(|account| account.is_borrowing())
            }
            _ => false,
        };
        for &pool in &ask.route.pools {
            if source == Source::FromGuests && self.pools[pool.index()].guests == 0 {
                continue;
            }
            let mut allowed = self.allowance(ask, pool, source).min(trial.lacking());
            if allowed == 0 || (source == Source::FromBorrowers && !self.has_borrowers(pool)) {
                continue;
            }
            for position in self.positions(ask, pool, 0) {
                let index = self.pools[pool.index()].nodes[position];
                let wanted = if self.nodes[index].is_up { allowed } else { 0 };
                let containers =
                    self.make_room(index, ask, wanted, |it| it.lendable(soon), may_go, trial);
                self.start(ask, index, containers, Claim::Unreserved, trial);
                allowed -= containers;
                if allowed == 0 {
                    break;
                }
            }
        }
    }

    /// The places in the pool's list of the nodes that `ask` may use, from `first` on.
    fn positions(&self, ask: &Pending, pool: PoolId, first: usize) -> std::ops::Range<usize> {
        let nodes = &self.pools[pool.index()].nodes;
        match ask.route.node.map(|named| nodes.iter().position(|node| *node == named)) {
            Some(Some(position)) => position..position + 1,
            Some(None) => 0..0,
            None => first..nodes.len(),
        }
    }

    /// Whether any queue is past its guarantee in `pool`'s partition.
    fn has_borrowers(&self, pool: PoolId) -> bool {
        let layout = self.layout();
        let partition = layout.pools()[pool.index()].partition;
        let queues = layout.queue_ids();
        let mut accounts = queues.filter_map(|queue| self.accounts.queues.get(&(queue, partition)));
        accounts.any(|account| account.is_borrowing())
    }

    /// How many more containers of `ask` its queue and its user may have in `pool`'s partition.
    fn allowance(&self, ask: &Pending, pool: PoolId, source: Source) -> u32 {
        let (layout, accounts) = (self.layout(), &self.accounts);
        let key = (ask.queue, layout.pools()[pool.index()].partition);
        if accounts.held_for.get(&key).is_some_and(|gang| *gang < ask.id) {
            return 0;
        }
        let account = accounts.queues.get(&key);
        let ceiling = account.and_then(|it| Some(it.ceiling.as_ref()?.less(&it.used)));
        let guarantee = matches!(source, Source::Guaranteed | Source::FromBorrowers)
            .then(|| account.map(|it| it.guarantee.less(&it.unreserved)).unwrap_or_default());
        let rooms = ceiling.into_iter().chain(guarantee).map(|room| room.holds(&ask.size));
        rooms.fold(accounts.user_room(layout, key, &ask.user, &ask.size), u32::min)
    }

    /// The allocations on a node that are not promised, in the order in which they have to go.
    pub(super) fn borrowers(&self, node: usize) -> Vec<AllocationId> {
        let rank = |id: &AllocationId| {
            let allocation = self.allocations.get(id)?;
            let rank = match allocation.claim {
                // A promise that has run out may not have been withdrawn yet.
                Claim::Promised(id) if self.tickets.get(&id)?.grant.span.end <= self.now => 2,
                Claim::Promised(_) => return None,
                Claim::Guest => 0,
                Claim::Unreserved => 1 + u8::from(allocation.was_reserved),
                Claim::Late(..) => 3,
            };
            Some((rank, Reverse(*id)))
        };
        let mut ranked: Vec<_> = self.nodes[node].allocations.iter().filter_map(rank).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, Reverse(id))| id).collect()
    }

    /// Stops borrowers that `may_go` until `room` on a node holds `wanted` containers of `ask`, and
    /// returns how many it holds. It stops none whose going would not start another container.
    fn make_room(
        &mut self,
        node: usize,
        ask: &Pending,
        wanted: u32,
        room: impl Fn(&Node) -> Amounts,
        may_go: impl Fn(&Self, &Allocation) -> bool,
        trial: &mut Trial,
    ) -> u32 {
        let mut fitting = room(&self.nodes[node]).holds(&ask.size);
        if fitting >= wanted {
            return wanted;
        }
        let mut in_vain = Vec::new();
        for id in self.borrowers(node) {
            while let Some(other) = self.allocation(id).filter(|it| it.containers > 0) {
                let mut short = room(&self.nodes[node]);
                short.add(&ask.size, -i64::from(fitting) - 1);
                let containers = short.lacks(&other.size).min(other.containers);
                if fitting >= wanted || containers == 0 || !may_go(self, other) {
                    break;
                }
                self.resize(id, -i64::from(containers));
                in_vain.push((id, containers));
                let now_fitting = room(&self.nodes[node]).holds(&ask.size);
                if now_fitting > fitting {
                    fitting = now_fitting;
                    for (id, containers) in in_vain.drain(..) {
                        match trial.taken.last_mut() {
                            Some((last, taken)) if *last == id => *taken += containers,
                            _ => trial.taken.push((id, containers)),
                        }
                    }
                }
            }
        }
        in_vain.into_iter().for_each(|(id, containers)| self.resize(id, containers.into()));
        fitting.min(wanted)
    }

    fn start(
        &mut self,
        ask: &Pending,
        node: usize,
        containers: u32,
        claim: Claim,
        trial: &mut Trial,
    ) {
        if containers == 0 {
            return;
        }
        self.last_allocation += 1;
        let id = AllocationId(self.last_allocation);
        let allocation = Allocation {
            application: ask.application,
            ask: ask.id,
            containers: 0,
            size: ask.size.clone(),
            started: self.now,
            claim,
            node,
            queue: ask.queue,
            stage: ask.stage,
            was_reserved: ask.is_reserved,
        };
        self.allocations.insert(id, allocation);
        self.nodes[node].allocations.push(id);
        self.resize(id, containers.into());
        trial.started.push(id);
        trial.containers += containers;
    }
}
