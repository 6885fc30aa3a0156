//! What owners can do to single occurrences of a series, and to its end.

use std::sync::Arc;

use resplan_agents::Ask;
use resplan_store::{BookingId, Interval, Invalid, Recurring, ReservationId, Time};

use super::{Decision, Error, Event, ReservationSystem};

impl ReservationSystem {
    /// Leaves out the occurrence whose window starts at `start`. If it is running, it stops.
    pub fn skip_occurrence(
        &mut self,
        id: ReservationId,
        start: Time,
        now: Time,
    ) -> Result<Decision, Error> {
        let (series, _) = self.occurrence(id, start)?;
        self.amend_series(&series, now, |repeat| repeat.skip.extend([start]))
    }

    /// Ends a series: occurrences whose windows start at or after `end` do not take place.
    pub fn end_series(
        &mut self,
        id: ReservationId,
        end: Time,
        now: Time,
    ) -> Result<Decision, Error> {
        let series = self.known_series(id)?;
        self.amend_series(&series, now, |repeat| *repeat = repeat.ending_before(end.max(now)))
    }

    /// Gives the occurrence whose window starts at `start` another `window`. The others stay.
    pub fn move_occurrence(
        &mut self,
        id: ReservationId,
        start: Time,
        window: Interval,
        now: Time,
    ) -> Result<Decision, Error> {
        let (series, usual) = self.occurrence(id, start)?;
        if window.is_empty() || !window.end.is_real() {
            return Err(Invalid::new("must be after the arrival, and before the year 10000")
                .inside("deadline")
                .into());
        }
        let ask = Ask { id: BookingId::occurring(id, start), ..self.ask_for(&series, window) };
        if self.plan.booking(ask.id).map_or(usual.end <= now, |booking| booking.starts_before(now))
        {
            return Err(Error::TooLate(format!("the occurrence of {start} has already started")));
        }
        let verdict = self.atomically(|system| {
            system.expand(usual, now)?;
            system.book_one(&ask, now)
        })?;
        self.log.events.extend(verdict.is_ok().then_some(Event::Updated(id)));
        Ok(Decision { id, rejection: verdict.err() })
    }

    fn known_series(&self, id: ReservationId) -> Result<Arc<Recurring>, Error> {
        self.plan.request(id).ok_or(Error::Unknown(id))?;
        Ok(self
            .plan
            .series(id)
            .cloned()
            .ok_or_else(|| Invalid::new(format!("reservation {id} does not repeat")))?)
    }

    fn occurrence(
        &self,
        id: ReservationId,
        start: Time,
    ) -> Result<(Arc<Recurring>, Interval), Error> {
        let series = self.known_series(id)?;
        let next = series
            .request
            .schedule()
            .and_then(|schedule| schedule.windows(Interval::since(start)).next());
        let zone = series.request.repeat.as_ref().and_then(|repeat| repeat.timezone).or(self
            .plan
            .layout()
            .settings()
            .timezone);
        match next {
            Some(window) if window.start == start => Ok((series, window)),
            _ => {
                let hint = next
                    .map(|next| format!("; the next starts at {}", next.start.to_rfc3339(zone)));
                let (repeat, at) = (series.request.repeat.as_ref(), start.to_rfc3339(zone));
                let problem = match repeat.is_some_and(|repeat| repeat.skip.contains(&start)) {
                    true => format!("the occurrence of {at} was skipped"),
                    false => format!("no occurrence starts at {at}"),
                } + &hint.unwrap_or_default();
                Err(Invalid::new(problem).inside("occurrence").into())
            }
        }
    }

    /// Takes occurrences out of a series. Taking out the last one cancels it.
    fn amend_series(
        &mut self,
        series: &Recurring,
        now: Time,
        amend: impl FnOnce(&mut resplan_store::Recurrence),
    ) -> Result<Decision, Error> {
        let mut definition = series.request.definition().clone();
        definition.repeat.as_deref_mut().map(amend);
        let remains = |window: Interval| {
            let repeat = definition.repeat.as_deref();
            repeat.is_some_and(|repeat| !repeat.skip.contains(&window.start))
        };
        let end =
            definition.repeat.as_ref().and_then(|repeat| repeat.ends_before).unwrap_or(Time::MAX);
        if !series
            .request
            .schedule()
            .is_some_and(|schedule| schedule.windows(Interval::new(Time::MIN, end)).any(remains))
        {
            return self
                .cancel(series.id, now)
                .map(|()| Decision { id: series.id, rejection: None });
        }
        self.update(series.id, definition, now)
    }
}
