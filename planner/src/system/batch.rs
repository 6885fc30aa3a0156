//! Admitting requests that are submitted together, as one batch.

use std::sync::Arc;

use resplan_agents::Progress;
use resplan_store::{Interval, Request, ReservationId, Time};

use super::{Decision, Error, Event, ReservationSystem};

impl ReservationSystem {
    /// Admits `requests` one by one and then, if some were turned away, lets the optimiser choose
    /// among the one-offs afresh. See [`resplan_agents::optimise`] for `seconds_left`.
    ///
    /// Returns a decision for each request, and how far the optimiser got if it was needed.
    pub fn admit_batch(
        &mut self,
        requests: &[Arc<Request>],
        now: Time,
        seconds_left: &mut dyn FnMut(&Progress) -> f64,
    ) -> Result<(Vec<Decision>, Option<Progress>), Error> {
        self.infallibly(|system| system.choose_among(requests, now, seconds_left))
    }

    fn choose_among(
        &mut self,
        requests: &[Arc<Request>],
        now: Time,
        seconds_left: &mut dyn FnMut(&Progress) -> f64,
    ) -> Result<(Vec<Decision>, Option<Progress>), Error> {
        let (first, earlier_events) = (self.next_id, self.log.events.len());
        let admissions = requests.iter().map(|request| self.admit(Arc::clone(request), now));
        let mut decisions = admissions.collect::<Result<Vec<_>, _>>()?;
        let mut one_offs: Vec<_> =
            (0..requests.len()).filter(|&place| requests[place].repeat.is_none()).collect();
        if one_offs.len() < 2 || one_offs.iter().all(|&place| decisions[place].rejection.is_none())
        {
            return Ok((decisions, None));
        }
        let asks: Vec<_> = one_offs
            .iter()
            .map(|&place| self.ask_once(decisions[place].id, Arc::clone(&requests[place]), now))
            .collect();
        for window in Interval::union(asks.iter().map(|ask| ask.window)) {
            self.expand(window, now)?;
        }
        let (change, mut progress) = resplan_agents::optimise(&self.plan, &asks, now, seconds_left);
        self.commit(change, now)?;

        // Those left out are put to the agent again, which may find room, and else says why not.
        let is_member =
            |id: ReservationId| asks.binary_search_by_key(&id, |ask| ask.id.reservation).is_ok();
        one_offs.sort_by_key(|&place| std::cmp::Reverse(requests[place].priority));
        for place in one_offs {
            let (id, request) = (decisions[place].id, &requests[place]);
            decisions[place].rejection = None;
            if self.plan.request(id).is_none() {
                decisions[place] =
                    self.decide(id, Arc::clone(request), Event::Accepted(id), now)?;
                progress.accepted += if decisions[place].rejection.is_none() {
                    self.plan.layout().work(request)
                } else {
                    0.0
                };
            }
        }
        progress.bound = progress.bound.max(progress.accepted);

        // Nobody has heard of the places that the batch had on the way.
        let mut events = self.log.events.split_off(earlier_events);
        events.retain(|event| match event {
            Event::Accepted(id) => *id < first,
            Event::Moved { to, .. } => !is_member(to.id.reservation),
            _ => true,
        });
        let accepted = decisions.iter().filter(|decision| decision.rejection.is_none());
        self.log.events.extend(
            events.into_iter().chain(accepted.map(|decision| Event::Accepted(decision.id))),
        );
        Ok((decisions, Some(progress)))
    }
}
