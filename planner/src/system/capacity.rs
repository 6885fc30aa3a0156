//! Nodes that come and go, and what that does to reservations.

use resplan_store::{BookingId, Duration, Interval, InventoryEdit, Time};

use super::{EXPANSION_LIMIT, Error, Event, ReservationSystem};

impl ReservationSystem {
    /// Changes nodes, labels or outages, all or none. No booking moves until [`repair`](Self::repair).
    /// These edits are not in the log: the caller has them already.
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
            Ok(system.plan.edit_inventory(edits)?)
        })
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
