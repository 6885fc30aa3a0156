//! The windows of one series.

use chrono::{NaiveDateTime, NaiveTime};
use chrono_tz::Tz;

use super::Recurrence;
use super::rule::{Kind, Parts, Until};
use super::starts::{DAY, Pattern, resolve};
use crate::invalid::{at_most, ensure};
use crate::{Duration, Inside, Interval, Invalid, Time, limits};

/// A [`Recurrence`] that is checked and tied to its first window.
///
/// Daily and longer rules follow the wall clock: a time that the clocks skip moves forward by the
/// length of the gap, and one that they repeat counts the first time. Hourly rules and fixed
/// periods step in elapsed time.
///
/// ```
/// use resplan_store::{Duration, Interval, Recurrence, Schedule, Time};
///
/// let thursday = Interval::lasting(Time::EPOCH, Duration::hours(2));
/// let recurrence = Recurrence::new("FREQ=WEEKLY;BYDAY=MO,TH;COUNT=3".parse()?);
/// let schedule = Schedule::new(&recurrence, thursday, Some(chrono_tz::UTC))?;
/// let starts: Vec<_> = schedule.windows(Interval::ALWAYS).map(|window| window.start).collect();
/// assert_eq!(starts, [0, 4, 7].map(|day| Time::EPOCH + Duration::days(day)));
/// # Ok::<(), resplan_store::Invalid>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schedule {
    pattern: Pattern,
    /// Every window starts in here.
    span: Interval,
    is_endless: bool,
    window_length: Duration,
    /// Sorted.
    skip: Box<[Time]>,
}

impl Schedule {
    /// Checks `recurrence`; errors name the field `repeat`, `timezone`, `ends_before` or `skip`.
    ///
    /// The first window must start at a time that the rule yields. RFC 5545 leaves anything else
    /// undefined, and calendar programs differ on whether that window then takes place.
    pub fn new(
        recurrence: &Recurrence,
        first_window: Interval,
        cluster_zone: Option<Tz>,
    ) -> Result<Self, Invalid> {
        let Recurrence { rule, timezone, skip, ends_before } = recurrence;
        let (first, zone) = (first_window.start, timezone.or(cluster_zone));
        let window_length = first_window.length();
        let span = Interval::new(first, just_after(Time::LAST - window_length));
        ensure(first.is_real() && !span.is_empty(), || {
            "the first window must lie in the years 1970 to 9999".into()
        })
        .inside("repeat")?;
        at_most(skip.len(), limits::SKIPS, "skipped occurrences").inside("skip")?;
        let endless =
            |pattern| Self { pattern, span, is_endless: true, window_length, skip: [].into() };
        let mut schedule = match (&rule.0, zone) {
            (Kind::Period(period), _) => {
                endless(Pattern::Period { first: first.millis(), period: period.millis() })
            }
            (Kind::Calendar(parts), Some(zone)) => {
                let schedule = endless(Pattern::of_rule(parts, first.millis(), zone));
                schedule.check_first(zone).inside("repeat")?;
                schedule.ending_by_rule(parts, zone).inside("repeat")?
            }
            (Kind::Calendar(_), None) => {
                let problem = "a calendar rule needs a time zone, such as `Europe/Berlin` or `UTC`, \
                               here or in the cluster file";
                return Err(Invalid::new(problem).inside("timezone"));
            }
        };
        if let Some(end) = *ends_before {
            schedule = schedule.ending_before(end).inside("ends_before")?;
        }
        skip.iter().try_for_each(|time| schedule.check_start(*time, zone)).inside("skip")?;
        schedule.skip = skip.iter().copied().collect();
        let has_window = skip.is_empty() || schedule.windows(Interval::ALWAYS).next().is_some();
        ensure(has_window, || "every occurrence is skipped".into()).inside("skip")?;
        Ok(schedule)
    }

    /// The windows that start in `starting_in`, in order, without the skipped ones.
    ///
    /// The cost does not depend on how far from the first window that is.
    pub fn windows(&self, starting_in: Interval) -> impl Iterator<Item = Interval> {
        self.starts(starting_in).filter_map(|start| self.window(start))
    }

    /// As [`Schedule::windows`], each with its number from 0. Skipped ones keep their numbers.
    ///
    /// For a calendar rule this counts from the first window.
    pub fn numbered(&self, starting_in: Interval) -> impl Iterator<Item = (u64, Interval)> {
        let before = Interval::new(self.span.start, starting_in.start);
        let passed = match self.pattern {
            Pattern::Period { period, .. } => {
                (before.length().millis() as u64).div_ceil(period as u64)
            }
            _ => self.starts(before).count() as u64,
        };
        let numbered = (passed..).zip(self.starts(starting_in));
        numbered.filter_map(|(number, start)| Some((number, self.window(start)?)))
    }

    /// The start of the last occurrence, skipped or not; `None` if the series is endless.
    pub fn last_start(&self) -> Option<Time> {
        (!self.is_endless).then(|| self.span.end - TICK)
    }

    /// How long every window is.
    pub fn window_length(&self) -> Duration {
        self.window_length
    }

    fn starts(&self, range: Interval) -> impl Iterator<Item = Time> {
        let range = range.intersection(self.span);
        self.pattern.starts(range.start.millis()..range.end.millis()).map(instant)
    }

    fn window(&self, start: Time) -> Option<Interval> {
        self.skip
            .binary_search(&start)
            .is_err()
            .then(|| Interval::lasting(start, self.window_length))
    }

    /// Looks back twice as far each time, so the cost follows the gap and not the series.
    fn last_before(&self, end: Time) -> Option<Time> {
        let (mut end, mut reach) = (end.min(self.span.end), Duration::hours(1));
        while end > self.span.start {
            if let Some(last) = self.starts(Interval::new(end - reach, end)).last() {
                return Some(last);
            }
            (end, reach) = (end - reach, reach.times(2));
        }
        None
    }

    fn ending_before(self, end: Time) -> Result<Self, Invalid> {
        let last = self.last_before(end).ok_or_else(|| {
            Invalid::new(format!(
                "the series ends before its first window starts, at {}",
                self.span.start
            ))
        })?;
        Ok(Self {
            span: Interval::new(self.span.start, just_after(last)),
            is_endless: false,
            ..self
        })
    }

    fn ending_by_rule(self, parts: &Parts, zone: Tz) -> Result<Self, Invalid> {
        let millis = |time: NaiveDateTime| time.and_utc().timestamp_millis();
        let after_second = |millis: i64| instant(millis + 1000);
        let end = match (parts.count, parts.until) {
            (Some(count), _) => self.starts(self.span).take(count as usize).last().map(just_after),
            (_, Some(Until::Utc(time))) => Some(after_second(millis(time))),
            (_, Some(Until::Local(time))) => Some(after_second(resolve(zone, millis(time)).0)),
            (_, Some(Until::EndOf(date))) => {
                Some(instant(resolve(zone, millis(date.and_time(NaiveTime::MIN)) + DAY).0))
            }
            (None, None) => None,
        };
        match end {
            Some(end) => self.ending_before(end),
            None => Ok(self),
        }
    }

    fn check_first(&self, zone: Tz) -> Result<(), Invalid> {
        // Longer than any date takes to return to a weekday.
        const YEARS: i64 = 50;
        let first = self.span.start;
        if self.starts(Interval::at(first)).next().is_some() {
            return Ok(());
        }
        let next = self.starts(Interval::lasting(first, Duration::days(366 * YEARS))).next();
        let given = first.to_rfc3339(Some(zone));
        Err(Invalid::new(match next.map(|next| next.to_rfc3339(Some(zone))) {
            Some(next) => format!(
                "the first window starts at {given}, which the rule does not yield; \
                 move `arrival` and `deadline` so that it starts at a time that it does, such as {next}"
            ),
            None => format!(
                "the rule never occurs: it yields nothing in the {YEARS} years from {given}"
            ),
        }))
    }

    fn check_start(&self, time: Time, zone: Option<Tz>) -> Result<(), Invalid> {
        ensure(self.starts(Interval::at(time)).next().is_some(), || {
            let around = [self.last_before(time), self.starts(Interval::since(time)).next()];
            let nearest =
                around.into_iter().flatten().min_by_key(|start| (*start - time).max(time - *start));
            let [time, nearest] =
                [time, nearest.unwrap_or(self.span.start)].map(|t| t.to_rfc3339(zone));
            format!("no occurrence starts at {time}; the nearest starts at {nearest}")
        })
    }
}

const TICK: Duration = Duration::from_millis(1);

fn just_after(time: Time) -> Time {
    time + TICK
}

fn instant(millis: i64) -> Time {
    Time::EPOCH + Duration::from_millis(millis)
}
