//! Turning the occurrences of series into bookings, as far as anything needs them.
//!
//! Nothing but an occurrence of an endless series is ever booked in time over which some series
//! has not been expanded. So no one-off can take a future occurrence's room, and an endless
//! series takes memory only where the plan is in use.

use std::sync::Arc;

use resplan_agents::{Agent, Ask, Obstacle, Proposal, Refusal};
use resplan_store::{
    Booking, BookingId, Duration, Edit, Interval, Invalid, Recurring, Standing, Step, Time,
};

use super::{Error, Event, ReservationSystem};

/// [`ReservationSystem::advance`] keeps every series expanded this far ahead.
pub const LOOKAHEAD: Duration = Duration::days(35);
/// The most occurrences that one operation may turn into bookings. One with several blocks counts
/// once for each.
pub const EXPANSION_LIMIT: usize = 2_000_000;

/// Series are expanded by whole days, so that neighbouring requests share the work.
pub(super) fn whole_days(range: Interval) -> Interval {
    Step::new(Duration::days(1)).map_or(range, |day| day.around(range))
}

/// The starts of the windows of `series` that overlap `range` and are not over.
pub(super) fn starts_touching(series: &Recurring, range: Interval, now: Time) -> Interval {
    let length =
        series.request.schedule().map_or(Duration::ZERO, |schedule| schedule.window_length());
    Interval::new(range.start.max(now) - length + Duration::from_millis(1), range.end)
}

/// The windows of `series` that start in `starts` and have no booking yet.
pub(super) fn unexpanded(series: &Recurring, starts: Interval) -> impl Iterator<Item = Interval> {
    let schedule = series.request.schedule();
    starts
        .without(&series.expanded)
        .flat_map(move |gap| schedule.into_iter().flat_map(move |schedule| schedule.windows(gap)))
}

pub(super) fn spend(budget: &mut usize, cost: usize) -> Result<(), Invalid> {
    *budget = budget.checked_sub(cost).ok_or_else(|| {
        Invalid::new(format!("it reaches over more than the limit of {EXPANSION_LIMIT} occurrences of recurring reservations, counting each once for each of its blocks; use a shorter stretch of time, or fewer waves"))
    })?;
    Ok(())
}

impl ReservationSystem {
    /// Moves the clock on: expands every series over the [`LOOKAHEAD`] from `now`.
    pub fn advance(&mut self, now: Time) -> Result<(), Error> {
        let mut unlimited = usize::MAX;
        self.expand_within(Interval::lasting(now, LOOKAHEAD), &mut unlimited, now).map(drop)
    }

    /// Gives a booking to every occurrence whose window overlaps `range`, so that queries over it
    /// are complete. One that finds no room is booked as [`Standing::Missed`].
    pub fn expand(&mut self, range: Interval, now: Time) -> Result<(), Error> {
        self.expand_within(range, &mut { EXPANSION_LIMIT }, now).map(drop)
    }

    /// Expands over the blocks of `bookings`, and `margin` further. Says whether that booked anything.
    pub(super) fn expand_under<'a>(
        &mut self,
        bookings: impl Iterator<Item = &'a Arc<Booking>>,
        margin: Duration,
        budget: &mut usize,
        now: Time,
    ) -> Result<bool, Error> {
        if self.plan.all_series().len() == 0 {
            return Ok(false);
        }
        let mut booked = false;
        for span in Interval::union(bookings.flat_map(|booking| self.footprint(booking))) {
            if self.expand_within(span, budget, now)? {
                self.expand_within(Interval::lasting(span.end, margin), budget, now)?;
                booked = true;
            }
        }
        Ok(booked)
    }

    /// Whether every occurrence that `proposal` could take room from has its booking.
    pub(super) fn is_expanded_under(&self, proposal: &Proposal, now: Time) -> bool {
        let bookings = proposal.moved.iter().chain([&proposal.booking]);
        let mut spans = bookings.flat_map(|booking| self.footprint(booking));
        self.plan.all_series().len() == 0
            || spans.all(|span| {
                span.intersection(Interval::since(now)).without(&self.expanded).next().is_none()
            })
    }

    /// The times in which `booking` takes room from others. Under a `user_average` that is a whole
    /// window on either side of each block.
    pub(super) fn footprint<'a>(
        &self,
        booking: &'a Booking,
    ) -> impl Iterator<Item = Interval> + use<'a> {
        let reach = self.plan.layout().averaged_over(&booking.request);
        let blocks = booking.blocks().iter();
        blocks.map(move |block| Interval::new(block.span.start - reach, block.span.end + reach))
    }

    pub(super) fn expand_within(
        &mut self,
        range: Interval,
        budget: &mut usize,
        now: Time,
    ) -> Result<bool, Error> {
        let range = whole_days(range.intersection(Interval::since(now)));
        if self.plan.all_series().len() == 0 || range.without(&self.expanded).next().is_none() {
            return Ok(false);
        }
        let (mut asks, mut edits) = (Vec::new(), Vec::new());
        for series in self.plan.all_series() {
            let (starts, before) = (starts_touching(series, range, now), asks.len());
            for window in unexpanded(series, starts) {
                spend(budget, 1)?;
                asks.push(self.ask_for(series, window));
            }
            if asks.len() > before {
                let expanded = Interval::union(series.expanded.iter().copied().chain([starts]));
                edits.push(Edit::Recur(Arc::new(Recurring {
                    id: series.id,
                    request: Arc::clone(&series.request),
                    expanded,
                })));
            }
        }
        // The older series has first call, as it had when the two were admitted.
        asks.sort_by_key(|ask| (std::cmp::Reverse(ask.request.priority), ask.id));
        for ask in &asks {
            if self.plan.booking(ask.id).is_none() && !self.book_rolling(ask, now)? {
                self.miss(ask, now)?;
            }
            spend(budget, self.further_blocks(ask))?;
        }
        self.commit(edits, now)?;
        self.expanded = Arc::new(Interval::union(self.expanded.iter().copied().chain([range])));
        Ok(!asks.is_empty())
    }

    /// How many blocks the booking of `ask` has beyond its first.
    pub(super) fn further_blocks(&self, ask: &Ask) -> usize {
        self.plan.booking(ask.id).map_or(0, |booking| booking.blocks().len().saturating_sub(1))
    }

    pub(super) fn ask_for(&self, series: &Recurring, window: Interval) -> Ask {
        let id = BookingId::occurring(series.id, window.start);
        Ask {
            id,
            request: Arc::clone(&series.request),
            window: self.plan.layout().settings().step.within(window),
        }
    }

    /// Books an occurrence of an endless series, and expands nothing further for it.
    pub(super) fn book_rolling(&mut self, ask: &Ask, now: Time) -> Result<bool, Error> {
        let Some(proposal) = self.agent.propose(&self.plan, ask, now) else { return Ok(false) };
        let strays = |moved: &Arc<Booking>| {
            let is_open = |series: &Arc<Recurring>, span| {
                series.id != ask.id.reservation
                    && unexpanded(series, starts_touching(series, span, now)).next().is_some()
            };
            !super::series::is_rolling(moved)
                && self
                    .footprint(moved)
                    .any(|span| self.plan.all_series().any(|series| is_open(series, span)))
        };
        if self.agent == Agent::Repack && proposal.moved.iter().any(strays) {
            return Ok(false);
        }
        self.carry_out(&proposal, now)?;
        Ok(true)
    }

    pub(super) fn miss(&mut self, ask: &Ask, now: Time) -> Result<(), Error> {
        let refusal = Refusal::explain(&self.plan, ask, now);
        if refusal.as_ref().is_some_and(|refusal| is_over(ask, refusal, now)) {
            return Ok(());
        }
        let empty = Booking::new(ask.id, Arc::clone(&ask.request), ask.window, &[]);
        let booking = Arc::new(empty.cut_short(now, Standing::Missed));
        self.commit(vec![Edit::Book(Arc::clone(&booking))], now)?;
        self.log.events.push(Event::Missed { booking, refusal: refusal.map(Box::new) });
        Ok(())
    }
}

/// Whether an occurrence was refused only because too much of its window has passed.
pub(super) fn is_over(ask: &Ask, refusal: &Refusal, now: Time) -> bool {
    matches!(refusal.obstacle, Obstacle::WindowTooShort { needed, .. } if ask.window.start < now && needed <= ask.window.length())
}

#[cfg(test)]
mod tests {
    use resplan_store::InMemoryPlan;

    use super::*;
    use crate::input::{ClusterFile, RequestBody};

    #[test]
    fn an_occurrence_spends_the_budget_once_for_each_block() {
        let cluster = r#"nodes = [{ name = "one", resources = { vcores = 1 } }]"#;
        let cluster = ClusterFile::parse("cluster.toml", cluster, Time::EPOCH).unwrap().cluster;
        let three_waves_a_day = br#"{"name": "waves", "deadline": "+1h", "repeat": "1d", "stages":
            [{"containers": 3, "gang": 1, "duration": "1m", "resources": {"vcores": 1}}]}"#;
        let request =
            RequestBody::read_json(three_waves_a_day, None, Time::EPOCH).unwrap().definition;
        let mut system =
            ReservationSystem::new(InMemoryPlan::new(&cluster).unwrap(), Agent::Greedy);
        system.submit(request, Time::EPOCH).unwrap();
        let ten_days = Interval::lasting(Time::EPOCH + Duration::days(1000), Duration::days(10));
        let expand = |mut budget| system.clone().expand_within(ten_days, &mut budget, Time::EPOCH);
        assert_eq!(expand(30), Ok(true));
        assert!(matches!(expand(29), Err(Error::Invalid(_))));
    }
}
