//! Nodes that come and go, and what that does to reservations.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_store::{BookingId, Duration, Edit, Interval, InventoryEdit, Name, PoolId, Time};

use super::{EXPANSION_LIMIT, Error, Event, ReservationSystem};

impl ReservationSystem {
    /// Changes nodes, labels or outages, all or none. These edits are not in the log: the caller
    /// has them already. Bookings [follow](Self::follow_nodes) their nodes, and none moves in time
    /// until [`repair`](Self::repair).
    pub fn edit_inventory(&mut self, edits: &[InventoryEdit], now: Time) -> Result<(), Error> {
        // Occurrences are booked before an outage is known, so that repair weighs them like the rest.
        let outages = edits.iter().filter_map(|edit| match edit {
            InventoryEdit::PutOutage(_, outage) if outage.during.end < Time::MAX => {
                Some(outage.during)
            }
            _ => None,
        });
        let ranges: Vec<_> = outages
            .map(|during| {
                during.intersection(Interval::lasting(during.start.max(now), super::LOOKAHEAD))
            })
            .collect();
        self.infallibly(|system| {
            ranges.into_iter().try_for_each(|range| system.expand(range, now))?;
            let changed = edits.iter().filter_map(|edit| match edit {
                InventoryEdit::PutNode(name, _) => Some((name, system.plan.node(name)?)),
                _ => None,
            });
            let changed: Vec<_> = changed.collect();
            system.plan.edit_inventory(edits)?;
            system.follow_nodes(changed, now);
            Ok(())
        })
    }

    /// Keeps bookings on nodes that have got other labels or resources, where those still suit.
    /// Each node comes with the pool that it was in.
    pub fn follow_nodes<'a>(
        &mut self,
        nodes: impl IntoIterator<Item = (&'a Name, PoolId)>,
        now: Time,
    ) {
        let moves =
            nodes.into_iter().filter_map(|(name, from)| Some((from, self.plan.node(name)?)));
        let moves: BTreeSet<_> = moves.filter(|(from, to)| from != to).collect();
        if moves.is_empty() {
            return;
        }
        for to in resplan_agents::follow_nodes(&self.plan, &moves, now) {
            let Some(from) = self.plan.booking(to.id).cloned() else { continue };
            // One that cannot follow is left to repair.
            if self.plan.relocate(&to, now).is_ok() {
                self.undo
                    .iter_mut()
                    .for_each(|undo| undo.push(vec![Edit::Book(Arc::clone(&from))]));
                self.log.edits.push(Edit::Book(Arc::clone(&to)));
                self.log.events.push(Event::Moved { from, to, room_for: None });
            }
        }
    }

    /// Moves bookings out of the way of lost capacity, and evicts what cannot be placed and would
    /// be short before `evict_before`. Pass [`Time::MAX`] for capacity that will not come back.
    pub fn repair(&mut self, now: Time, evict_before: Time) -> Result<(), Error> {
        self.infallibly(|system| {
            let (mut margin, mut budget) = (Duration::ZERO, EXPANSION_LIMIT);
            let repair = loop {
                let repair = resplan_agents::repair(&system.plan, now, evict_before);
                if !system.expand_under(repair.moved.iter(), margin, &mut budget, now)? {
                    break repair;
                }
                margin = margin.times(2) + Duration::days(1);
            };
            system.commit_moves(repair.change(), &repair.moved, None, now)?;
            system.log.events.extend(repair.evicted.into_iter().map(Event::Evicted));
            Ok(())
        })
    }

    /// The bookings that would have to go if the capacity that is missing stayed away.
    pub fn at_risk(&self, now: Time) -> Vec<BookingId> {
        resplan_agents::at_risk(&self.plan, now)
    }
}
