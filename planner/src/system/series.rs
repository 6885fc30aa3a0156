//! Admitting a series, and changing one.

use std::collections::BTreeMap;
use std::sync::Arc;

use resplan_agents::{Ask, Cause};
use resplan_store::{
    Booking, Definition, Duration, Edit, Interval, Invalid, LabelExpression, Recurring, Request,
    ReservationId, Schedule, Standing, Time,
};

use super::admission::Verdict;
use super::expansion::{is_over, spend, starts_touching, whole_days};
use super::{EXPANSION_LIMIT, Error, LOOKAHEAD, Rejection, ReservationSystem};

/// How far an endless series is checked against other endless series when it is admitted.
const HORIZON: Duration = Duration::days(366);
/// The horizon ends early after this many occurrences, and a series that has more counts as endless.
pub(crate) const HORIZON_OCCURRENCES: usize = 10_000;
/// The search for clashes stops after this many.
const MOST_CLASHES: usize = 32;

/// Whether `booking` is an occurrence that an endless series would have made by itself.
pub(super) fn is_rolling(booking: &Booking) -> bool {
    let (Some(schedule), Some(start)) = (booking.request.schedule(), booking.id.occurrence())
    else {
        return false;
    };
    schedule.last_start().is_none()
        && Interval::lasting(start, schedule.window_length()).covers(booking.window)
}

impl ReservationSystem {
    /// Books a series, in place of the one with that id if there is one. The caller undoes a refusal.
    pub(super) fn book_series(
        &mut self,
        id: ReservationId,
        request: &Arc<Request>,
        now: Time,
    ) -> Result<Verdict, Error> {
        let Some(schedule) = request.schedule() else { return Ok(Ok(())) };
        let is_new = self.plan.series(id).is_none();
        let mut series = Recurring { id, request: Arc::clone(request), expanded: Vec::new() };
        let (ahead, is_endless) =
            horizon(schedule, starts_touching(&series, Interval::ALWAYS, now));
        let (mut budget, mut starts) = (EXPANSION_LIMIT, vec![ahead]);
        let moved = self.moved_windows(id);
        let adds_none = self.plan.series(id).is_some_and(|old| adds_no_date(&old.request, request));
        let kept = self.withdraw_series(id, request, now)?;
        // Giving dates up is never refused, whatever has become of the room for the others.
        let only_gives_up = adds_none && kept.is_some();
        if let Some(kept) = &kept {
            starts = kept
                .iter()
                .map(|kept| kept.intersection(Interval::since(ahead.start)))
                .chain((!is_endless).then_some(ahead))
                .collect();
        } else if is_endless {
            self.expand_within(ahead, &mut budget, now)?;
        }
        if is_endless && !only_gives_up {
            let spoken_for = self.spoken_for(request, if kept.is_some() { now } else { ahead.end });
            starts.extend(spoken_for.into_iter().map(|range| starts_touching(&series, range, now)));
        }
        for (&start, &window) in &moved {
            let touching = starts_touching(&series, whole_days(window), now);
            starts.extend([Interval::at(start), touching]);
        }
        series.expanded = Interval::union(starts);
        check_reach(schedule, &series.expanded, budget)?;

        let (mut rejection, mut over, mut booked) = (None::<Box<Rejection>>, None, !is_new);
        for window in series.expanded.iter().flat_map(|&starts| schedule.windows(starts)) {
            spend(&mut budget, 1)?;
            let mut ask = self.ask_for(&series, window);
            ask.window = moved.get(&window.start).copied().unwrap_or(ask.window);
            if !is_new && self.plan.booking(ask.id).is_some() {
                continue;
            }
            let Err(clash) = self.book_occurrence(&ask, is_endless, now)? else {
                booked = true;
                spend(&mut budget, self.further_blocks(&ask))?;
                continue;
            };
            if is_over(&ask, &clash.refusal, now) {
                over = Some(clash);
                continue;
            }
            if only_gives_up {
                self.miss(&ask, now)?;
                continue;
            }
            let is_hopeless = clash.refusal.cause == Cause::NeverFits && !booked;
            let rejection = rejection.get_or_insert(clash);
            rejection.clashes.extend((!is_hopeless).then_some(window.start));
            rejection.has_more_clashes = rejection.clashes.len() > MOST_CLASHES;
            if is_hopeless || rejection.has_more_clashes {
                break;
            }
        }
        if let Some(rejection) = rejection.or(over.filter(|_| !booked)) {
            return Ok(Err(rejection));
        }
        if !booked {
            // A rule without an end can be over too, if its next window lies past the year 9999.
            let first = || Some(schedule.windows(Interval::ALWAYS).next()?.start);
            let last = schedule.last_start().or_else(first).unwrap_or(now);
            let last = Interval::lasting(last, schedule.window_length());
            return Ok(Err(self.reject(&self.ask_for(&series, last), now)?));
        }
        if is_endless {
            // Of the time that was wholly expanded, only what this series covers too still is.
            let covered = series
                .expanded
                .iter()
                .map(|starts| Interval::new(starts.start + schedule.window_length(), starts.end));
            let gaps: Vec<_> = Interval::since(ahead.start + schedule.window_length())
                .without(&Interval::union(covered))
                .collect();
            self.expanded =
                Arc::new(self.expanded.iter().flat_map(|range| range.without(&gaps)).collect());
        }
        self.commit(vec![Edit::Recur(Arc::new(series))], now)?;
        Ok(Ok(()))
    }

    /// The windows that the owner of a series has given to single occurrences, by their usual starts.
    fn moved_windows(&self, id: ReservationId) -> BTreeMap<Time, Interval> {
        let step = self.plan.layout().settings().step;
        let moved = self.plan.bookings_of(id).filter_map(|booking| {
            let (start, schedule) = (booking.id.occurrence()?, booking.request.schedule()?);
            let usual = step.within(Interval::lasting(start, schedule.window_length()));
            (booking.window != usual).then_some((start, booking.window))
        });
        moved.collect()
    }

    fn book_occurrence(
        &mut self,
        ask: &Ask,
        is_endless: bool,
        now: Time,
    ) -> Result<Verdict, Error> {
        let booked = match is_endless {
            true => self.book_rolling(ask, now)?,
            false => self
                .propose(ask, now)?
                .map(|proposal| self.carry_out(&proposal, now))
                .transpose()?
                .is_some(),
        };
        Ok(if booked { Ok(()) } else { Err(self.reject(ask, now)?) })
    }

    /// Takes the series with that id out of the plan, with the occurrences that do not stay under
    /// `new`. If `new` only takes occurrences away or adds some, returns what was expanded. If it
    /// changes nothing, the coming occurrences that have lost their place go, to be placed again.
    fn withdraw_series(
        &mut self,
        id: ReservationId,
        new: &Request,
        now: Time,
    ) -> Result<Option<Vec<Interval>>, Error> {
        let Some(old) = self.plan.series(id).cloned() else { return Ok(None) };
        let essence = |definition: &Definition| {
            let mut definition = definition.clone();
            definition
                .repeat
                .iter_mut()
                .for_each(|repeat| (repeat.skip, repeat.ends_before) = Default::default());
            definition
        };
        let is_same_work = essence(&old.request) == essence(new);
        let asks_again = *old.request == *new;
        let mut change = vec![Edit::Unrecur(id)];
        for booking in self.plan.bookings_of(id) {
            let start = booking.id.occurrence().unwrap_or(Time::MIN);
            let is_skipped = new.repeat.as_ref().is_some_and(|repeat| repeat.skip.contains(&start));
            let occurs = new
                .schedule()
                .is_some_and(|schedule| schedule.windows(Interval::at(start)).next().is_some());
            let is_due_again =
                asks_again && booking.standing.is_lost() && booking.window.start >= now;
            if is_skipped
                || !(booking.starts_before(now) || (is_same_work && occurs && !is_due_again))
            {
                change.extend(self.giving_up(booking, now));
            }
        }
        self.commit(change, now)?;
        Ok(is_same_work.then(|| old.expanded.clone()))
    }

    /// The time from `from` on that an endless series must be checked in because of what the plan
    /// knows of it: bookings that no endless series made, and outages.
    fn spoken_for(&self, request: &Request, from: Time) -> Vec<Interval> {
        let reach = self.plan.layout().averaged_over(request);
        let bookings =
            self.plan.overlapping(&LabelExpression::all(), Interval::since(from - reach));
        let firm = bookings.into_iter().filter(|booking| !is_rolling(booking));
        let booked = firm.flat_map(|booking| self.footprint(booking));
        let outages = self
            .plan
            .outages()
            .map(|(_, outage)| outage.during.intersection(Interval::since(from)));
        let away =
            outages.filter(|during| during.start > from || during.end < Time::MAX).map(|during| {
                during.intersection(Interval::lasting(
                    during.start,
                    if during.end < Time::MAX { HORIZON } else { LOOKAHEAD },
                ))
            });
        Interval::union(booked.chain(away).filter(|range| !range.is_empty()).map(whole_days))
    }

    /// The edit that gives up `booking`, if there is anything left of it to give up.
    pub(super) fn giving_up(&self, booking: &Booking, now: Time) -> Option<Edit> {
        let end = self.plan.layout().settings().step.ceil(now);
        if !booking.starts_before(now) {
            return Some(Edit::Unbook(booking.id));
        }
        let is_running =
            booking.standing == Standing::Held && booking.span().is_some_and(|span| span.end > end);
        is_running.then(|| Edit::Book(Arc::new(booking.cut_short(end, Standing::Cancelled))))
    }
}

/// Whether `new` leaves out every date that `old` skips or ends before.
fn adds_no_date(old: &Request, new: &Request) -> bool {
    old.repeat.as_deref().zip(new.repeat.as_deref()).is_some_and(|(old, new)| {
        let end = new.ends_before.unwrap_or(Time::MAX);
        end <= old.ends_before.unwrap_or(Time::MAX)
            && old.skip.iter().all(|start| *start >= end || new.skip.contains(start))
    })
}

/// Refuses a series with more than `budget` windows in `starts` before any of them is placed.
fn check_reach(schedule: &Schedule, starts: &[Interval], budget: usize) -> Result<(), Invalid> {
    // No rule yields more than a window a minute, so most series need no counting.
    let most = starts.iter().map(|range| range.length().millis() / 60_000 + 1).sum::<i64>();
    if usize::try_from(most).is_ok_and(|most| most <= budget) {
        return Ok(());
    }
    let beyond = starts.iter().flat_map(|&range| schedule.windows(range)).nth(budget);
    beyond.map_or(Ok(()), |window| {
        let problem = format!(
            "checking it against all that is booked, to {} and beyond, passes the limit of {EXPANSION_LIMIT} occurrences; give it an earlier end",
            window.start
        );
        Err(Invalid::new(problem).inside("repeat"))
    })
}

/// The starts that are checked on admission, out of `future`, and whether any lie beyond them.
fn horizon(schedule: &Schedule, future: Interval) -> (Interval, bool) {
    let mut windows = schedule.windows(future);
    let Some(first) = windows.next() else { return (future, false) };
    let year = whole_days(Interval::lasting(first.start, HORIZON));
    let mut windows =
        windows.take_while(|window| schedule.last_start().is_some() || window.start < year.end);
    match (windows.nth(HORIZON_OCCURRENCES - 1), schedule.last_start()) {
        (None, Some(_)) => (future, false),
        (beyond, _) => (
            Interval::new(
                first.start,
                beyond.map_or(year.end, |beyond| beyond.start.min(year.end)),
            ),
            true,
        ),
    }
}
