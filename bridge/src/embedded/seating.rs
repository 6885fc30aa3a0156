//! Giving each grant its seats: particular nodes of its pool, for the whole of its span.
//!
//! The plan books pools, so it is here that containers of different sizes are fitted together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use resplan_store::{Interval, Time};

use super::node::Node;
use super::{Claim, Embedded, TicketId};
use crate::{Amounts, Grant, Leaf};

/// A search of a pool stops once it has room enough on at least this many nodes to choose from.
const ENOUGH_CHOICE: usize = 64;
/// How many orders to try when the seats in a pool have to be dealt again.
const DEALS: usize = 6;

/// A grant, and where its containers are to run.
#[derive(Clone, Debug)]
pub(super) struct Ticket {
    pub grant: Grant,
    leaf: Leaf,
    /// By node.
    pub seats: BTreeMap<usize, Seat>,
    /// How many of its containers have no seat.
    pub unseated: u32,
    /// How many of those are running late.
    pub late: i64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Seat {
    pub containers: u32,
    pub used: Amounts,
}

/// The tickets of one pool.
#[derive(Clone, Debug, Default)]
pub(super) struct Seating {
    tickets: BTreeSet<TicketId>,
    /// Those that are new, or lack seats and have yet to start.
    waiting: Vec<TicketId>,
    /// Whether anything has happened that could find them seats.
    has_changed: bool,
    /// Where among the pool's nodes the last search first found room.
    cursor: usize,
}

impl Embedded {
    pub(super) fn issue_ticket(&mut self, leaf: &Leaf, grant: &Grant) -> TicketId {
        self.last_ticket += 1;
        let (id, unseated) = (TicketId(self.last_ticket), grant.containers);
        let (leaf, seats) = (leaf.clone(), BTreeMap::new());
        self.tickets.insert(id, Ticket { grant: grant.clone(), leaf, seats, unseated, late: 0 });
        if let Some(pool) = self.pools.get_mut(grant.pool.index()) {
            pool.seating.tickets.insert(id);
            pool.seating.waiting.push(id);
            pool.seating.has_changed = true;
        }
        id
    }

    pub(super) fn withdraw_ticket(&mut self, id: TicketId) {
        self.unseat(id);
        let ticket = self.tickets.remove(&id);
        if let Some(pool) = ticket.and_then(|it| self.pools.get_mut(it.grant.pool.index())) {
            pool.seating.tickets.remove(&id);
            pool.seating.has_changed = true;
        }
    }

    /// Gives up the seats on nodes that have left their pool, are down, or will be before a start.
    pub(super) fn drop_lost_seats(&mut self) {
        let mut lost = Vec::new();
        for (id, Ticket { grant, seats, .. }) in &self.tickets {
            let has_begun = grant.span.start < self.now;
            let needed = if has_begun { Interval::at(self.now) } else { grant.span };
            let is_lost = |node: &Node| node.pool != grant.pool || !node.is_up_throughout(needed);
            let nodes = seats.keys().filter(|node| is_lost(&self.nodes[**node]));
            lost.extend(nodes.map(|node| (*id, *node, grant.pool, has_begun)));
        }
        for (id, node, pool, has_begun) in lost {
            self.drop_seat(id, node);
            self.pools[pool.index()].seating.waiting.extend((!has_begun).then_some(id));
        }
        self.pools.iter_mut().for_each(|pool| pool.seating.has_changed = true);
    }

    /// Finds seats for the tickets that wait for them.
    pub(super) fn seat_tickets(&mut self) {
        for pool in 0..self.pools.len() {
            let seating = &mut self.pools[pool].seating;
            if !std::mem::take(&mut seating.has_changed) {
                continue;
            }
            let mut waiting = std::mem::take(&mut seating.waiting);
            waiting.retain(|id| self.tickets.contains_key(id));
            // What is under way has first call on the nodes, since it may be running on them.
            let is_under_way =
                |id| self.tickets.get(id).is_some_and(|it| it.grant.span.start < self.now);
            if waiting.iter().any(is_under_way) {
                let movable = self.movable(pool);
                movable.iter().for_each(|id| self.unseat(*id));
                waiting.extend(movable);
            }
            self.sort_by_start(&mut waiting);
            waiting.dedup();
            waiting.iter().for_each(|id| self.adopt(*id));
            waiting.iter().for_each(|id| self.seat(*id));
            waiting.retain(|id| self.lacks_seats(*id) && self.may_move(*id));
            if !waiting.is_empty() {
                waiting = self.deal_again(pool);
            }
            self.pools[pool].seating.waiting = waiting;
        }
    }

    fn lacks_seats(&self, id: TicketId) -> bool {
        self.tickets.get(&id).is_some_and(|ticket| ticket.unseated > 0)
    }

    fn movable(&self, pool: usize) -> Vec<TicketId> {
        self.pools[pool].seating.tickets.iter().copied().filter(|id| self.may_move(*id)).collect()
    }

    fn may_move(&self, id: TicketId) -> bool {
        self.tickets.get(&id).is_some_and(|ticket| {
            let is_idle = |seat: &Seat| seat.used.iter().all(|amount| amount == 0);
            ticket.grant.span.start >= self.now
                && ticket.late == 0
                && ticket.seats.values().all(is_idle)
        })
    }

    /// In this order containers of one size always fit where the totals do.
    fn sort_by_start(&self, tickets: &mut [TicketId]) {
        tickets.sort_by_cached_key(|id| {
            let grant = self.tickets.get(id).map(|ticket| &ticket.grant);
            (grant.map(|grant| (grant.span.start, Reverse(grant.span.end))), *id)
        });
    }

    /// Deals the seats of all that has yet to start in `pool` again, each time with those that went
    /// short at the front, and keeps the best deal. Returns the tickets that still lack seats.
    fn deal_again(&mut self, pool: usize) -> Vec<TicketId> {
        let mut order = self.movable(pool);
        self.sort_by_start(&mut order);
        let short = |this: &Self, order: &[TicketId]| -> Vec<_> {
            order.iter().copied().filter(|id| this.lacks_seats(*id)).collect()
        };
        let deal = |this: &Self, order: &[TicketId]| -> Vec<_> {
            let tickets = order.iter().filter_map(|id| Some((*id, this.tickets.get(id)?)));
            let seats = tickets.flat_map(|(id, ticket)| {
                ticket.seats.iter().map(move |(node, seat)| (id, *node, seat.containers))
            });
            seats.collect()
        };
        let (mut fewest, mut best) = (short(self, &order), deal(self, &order));
        for _ in 0..DEALS {
            order.iter().for_each(|id| self.unseat(*id));
            order.iter().for_each(|id| self.seat(*id));
            let short = short(self, &order);
            if short.is_empty() {
                return short;
            }
            if short.len() < fewest.len() {
                (fewest, best) = (short, deal(self, &order));
            }
            order.sort_by_cached_key(|id| !self.lacks_seats(*id));
        }
        order.iter().for_each(|id| self.unseat(*id));
        best.into_iter().for_each(|(id, node, containers)| self.add_seat(id, node, containers));
        fewest
    }

    /// Seats a grant that is under way, such as one that was extended, where it already runs.
    fn adopt(&mut self, id: TicketId) {
        let ticket = self.tickets.get(&id).filter(|it| it.grant.span.start < self.now);
        let Some(Ticket { grant, leaf, .. }) = ticket.cloned() else { return };
        let applications = self.leaves.get(&leaf).into_iter().flat_map(|it| &it.applications);
        let applications = applications.filter_map(|id| self.applications.get(id));
        let running: Vec<_> = applications.flat_map(|it| &it.allocations).copied().collect();
        let rest = Interval::new(self.now, grant.span.end);
        for running in running {
            let (Some(it), Some(ticket)) = (self.allocations.get(&running), self.tickets.get(&id))
            else {
                continue;
            };
            let node = &self.nodes[it.node];
            let room = node.size.less(&node.seats.peak(rest)).holds(&grant.size);
            if it.claim == Claim::Unreserved
                && node.pool == grant.pool
                && it.stage.is_none_or(|stage| stage == grant.stage)
                && !it.size.exceeds(&grant.size)
            {
                let per_seat = grant.size.holds(&it.size).max(1);
                let seats = it.containers.div_ceil(per_seat);
                if seats <= room.min(ticket.unseated) {
                    self.add_seat(id, it.node, seats);
                    self.reclaim(running, Claim::Promised(id));
                }
            }
        }
    }

    /// Seats as much of a ticket as there is room for; where late containers run, only if it must.
    fn seat(&mut self, id: TicketId) {
        for spare_late in [true, false] {
            let Some(ticket) = self.tickets.get(&id).filter(|it| it.unseated > 0) else { return };
            let (grant, mut wanted) = (ticket.grant.clone(), ticket.unseated);
            for (node, room) in self.candidates(&grant, wanted, spare_late) {
                self.add_seat(id, node, room.min(wanted));
                wanted -= room.min(wanted);
                if wanted == 0 {
                    return;
                }
            }
        }
    }

    /// Nodes with room for containers of `grant`, and for how many; the best fit first. That is a
    /// node which will soon be away, or else the fullest, so that long and whole nodes stay free.
    fn candidates(&mut self, grant: &Grant, wanted: u32, spare_late: bool) -> Vec<(usize, u32)> {
        let span = grant.span.intersection(Interval::since(self.now));
        let up = &self.plan.layout().pools()[grant.pool.index()].up;
        let has_outages = up.runs(Interval::since(span.end)).nth(1).is_some();
        let pool = &mut self.pools[grant.pool.index()];
        let (count, first) = (pool.nodes.len(), pool.seating.cursor);
        let (mut found, mut total) = (Vec::new(), 0);
        for position in (first..first + count).map(|position| position % count) {
            let node = &self.nodes[pool.nodes[position]];
            let mut free = node.size.less(&node.seats.peak(span));
            if spare_late {
                free = free.less(&node.late.peak(span));
            }
            let room = free.holds(&grant.size);
            if room == 0 || !node.is_up_throughout(span) {
                continue;
            }
            if found.is_empty() {
                pool.seating.cursor = position;
            }
            let leaves = node.next_absence(span.end).map_or(Time::MAX, |away| away.start);
            found.push((leaves, Reverse(fullness(node, span)), pool.nodes[position], room));
            total += u64::from(room);
            if !has_outages && found.len() >= ENOUGH_CHOICE && total >= wanted.into() {
                break;
            }
        }
        found.sort_unstable();
        found.into_iter().map(|(_, _, node, room)| (node, room)).collect()
    }

    fn add_seat(&mut self, id: TicketId, node: usize, containers: u32) {
        let Some(ticket) = self.tickets.get_mut(&id) else { return };
        ticket.seats.entry(node).or_default().containers += containers;
        ticket.unseated -= containers;
        self.nodes[node].seats.add(ticket.grant.span, &ticket.grant.size, containers.into());
    }

    fn unseat(&mut self, id: TicketId) {
        let nodes = self.tickets.get(&id).into_iter().flat_map(|ticket| ticket.seats.keys());
        nodes.copied().collect::<Vec<_>>().into_iter().for_each(|node| self.drop_seat(id, node));
    }

    /// What still runs in the seat goes on as unreserved work.
    fn drop_seat(&mut self, id: TicketId, node: usize) {
        let Some(ticket) = self.tickets.get_mut(&id) else { return };
        let Some(seat) = ticket.seats.remove(&node) else { return };
        ticket.unseated += seat.containers;
        let Grant { span, size, .. } = &ticket.grant;
        self.nodes[node].seats.add(*span, size, -i64::from(seat.containers));
        if seat.used.iter().any(|amount| amount > 0) {
            for running in self.nodes[node].allocations.clone() {
                if self.allocations.get(&running).is_some_and(|it| it.claim == Claim::Promised(id))
                {
                    self.reclaim(running, Claim::Unreserved);
                }
            }
        }
    }
}

/// The shares of a node's resources that are promised, summed over them and over `span`.
fn fullness(node: &Node, span: Interval) -> i64 {
    let share = |held: &Amounts| -> f64 {
        let pairs = held.iter().zip(node.size.iter()).filter(|(_, size)| *size > 0);
        pairs.map(|(held, size)| held as f64 / size as f64).sum()
    };
    let runs = node.seats.runs(span);
    runs.map(|(run, held)| share(held) * run.length().millis() as f64).sum::<f64>() as i64
}
