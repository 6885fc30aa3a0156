//! The instants that a rule yields, whatever its end. All times here are milliseconds since the
//! epoch, in UTC or, where they are called local, on the wall clock.

use std::collections::VecDeque;
use std::ops::Range;

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use chrono_tz::Tz;

use super::days::{Day, Days};
use super::rule::{Frequency, Parts};
use crate::zone::{offset_at, offsets_of_local};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;
/// How far any wall clock has been behind and ahead of UTC since 1970.
const MOST_BEHIND: i64 = 12 * HOUR;
const MOST_AHEAD: i64 = 14 * HOUR;

#[derive(Clone, Debug)]
pub(super) enum Pattern {
    Period { first: i64, period: i64 },
    Hourly(Hourly),
    WallClock(WallClock),
}

impl Pattern {
    /// What `parts` leaves open is taken from the `first` start.
    pub fn of_rule(parts: &Parts, first: i64, zone: Tz) -> Self {
        let first_local = to_local(zone, first);
        let days = Days::new(parts, first_local.div_euclid(DAY));
        let or_first = |given: &[i32], unit: i64, cycle: i64| match given {
            [] => vec![first_local.rem_euclid(cycle) / unit * unit],
            _ => given.iter().map(|count| i64::from(*count) * unit).collect(),
        };
        let mut in_hour = or_first(&parts.minutes, MINUTE, HOUR);
        in_hour.iter_mut().for_each(|time| *time += first_local.rem_euclid(MINUTE));
        if parts.frequency != Frequency::Hourly {
            let hours = or_first(&parts.hours, HOUR, DAY).into_iter();
            let times =
                hours.flat_map(|hour| in_hour.iter().map(move |time| hour + time)).collect();
            let positions = parts.positions.clone();
            return Self::WallClock(WallClock { zone, days, times, positions, first, first_local });
        }
        let period = i64::from(parts.interval) * HOUR;
        let choices = [&parts.months, &parts.month_days, &parts.hours, &parts.minutes];
        if parts.weekdays.is_empty() && choices.iter().all(|list| list.is_empty()) {
            return Self::Period { first, period };
        }
        if !parts.positions.is_empty() {
            in_hour = picked(&parts.positions, in_hour.len()).iter().map(|i| in_hour[*i]).collect();
        }
        let first_hour = first - first_local.rem_euclid(HOUR);
        Self::Hourly(Hourly { zone, days, hours: parts.hours.clone(), first_hour, period, in_hour })
    }

    /// The starts in `range`, which begins no earlier than the first: in order, and each once.
    pub fn starts(&self, range: Range<i64>) -> Starts<'_> {
        match self {
            _ if range.is_empty() => Starts::Period { range, period: 1 },
            &Self::Period { first, period } => {
                let next = range.start + (first - range.start).rem_euclid(period);
                Starts::Period { range: next..range.end, period }
            }
            Self::Hourly(rule) => Starts::Hourly { rule, range },
            Self::WallClock(rule) => Starts::WallClock(WallClockStarts::new(rule, range)),
        }
    }
}

pub(super) enum Starts<'a> {
    Period { range: Range<i64>, period: i64 },
    Hourly { rule: &'a Hourly, range: Range<i64> },
    WallClock(WallClockStarts<'a>),
}

impl Iterator for Starts<'_> {
    type Item = i64;

    fn next(&mut self) -> Option<i64> {
        match self {
            Self::Period { range, period } => {
                (!range.is_empty()).then_some(range.start).inspect(|_| range.start += *period)
            }
            Self::Hourly { rule, range } => {
                rule.first_in(range.clone()).inspect(|start| range.start = start + 1)
            }
            Self::WallClock(starts) => starts.next(),
        }
    }
}

/// Steps in elapsed time, and keeps the steps that the wall clock allows.
#[derive(Clone, Debug)]
pub(super) struct Hourly {
    zone: Tz,
    days: Days,
    hours: Vec<i32>,
    first_hour: i64,
    period: i64,
    in_hour: Vec<i64>,
}

impl Hourly {
    fn first_in(&self, range: Range<i64>) -> Option<i64> {
        let mut from = range.start;
        loop {
            let start = self.step_from(from).filter(|start| *start < range.end)?;
            let local = to_local(self.zone, start);
            let (day, hour) = (local.div_euclid(DAY), local.rem_euclid(DAY) / HOUR);
            let next_day = self.days.first_in(day..(range.end + MOST_AHEAD) / DAY + 1)?;
            if next_day == day && (self.hours.is_empty() || self.hours.contains(&(hour as i32))) {
                return Some(start);
            }
            from = (start + 1).max(next_day * DAY - MOST_AHEAD);
        }
    }

    fn step_from(&self, from: i64) -> Option<i64> {
        let passed = (from - self.first_hour).rem_euclid(self.period);
        let ahead = match self.in_hour.iter().find(|time| **time >= passed) {
            Some(time) => *time,
            None => self.period + self.in_hour.first()?,
        };
        Some(from - passed + ahead)
    }
}

/// Certain times of day, on certain days.
#[derive(Clone, Debug)]
pub(super) struct WallClock {
    zone: Tz,
    days: Days,
    /// Since midnight; sorted and not empty.
    times: Vec<i64>,
    positions: Vec<i32>,
    /// The first start stands as given, even in the second pass of an hour that is repeated.
    first: i64,
    first_local: i64,
}

pub(super) struct WallClockStarts<'a> {
    rule: &'a WallClock,
    range: Range<i64>,
    /// The local times that are still to be looked at.
    local: Range<i64>,
    /// What BYSETPOS picks from the current period.
    picks: VecDeque<i64>,
    /// Starts that were pushed forward, and so may follow some of a later local time.
    waiting: VecDeque<i64>,
    /// No start that is yet to be found is earlier than this.
    settled: i64,
}

impl<'a> WallClockStarts<'a> {
    fn new(rule: &'a WallClock, range: Range<i64>) -> Self {
        let local = range.start - MOST_BEHIND..range.end + MOST_AHEAD;
        let (picks, waiting) = Default::default();
        Self { rule, range, local, picks, waiting, settled: i64::MIN }
    }

    fn next(&mut self) -> Option<i64> {
        loop {
            if let Some(start) = self.waiting.pop_front_if(|start| *start <= self.settled) {
                return Some(start);
            }
            let Some(local) = self.next_local() else { return self.waiting.pop_front() };
            let (start, is_pushed) = match local == self.rule.first_local {
                true => (self.rule.first, false),
                false => resolve(self.rule.zone, local),
            };
            if !is_pushed {
                self.settled = start;
            }
            if !self.range.contains(&start) {
                continue;
            }
            if !is_pushed && self.waiting.is_empty() {
                return Some(start);
            }
            if let Err(index) = self.waiting.binary_search(&start) {
                self.waiting.insert(index, start);
            }
        }
    }

    fn next_local(&mut self) -> Option<i64> {
        let WallClock { days, times, positions, .. } = self.rule;
        loop {
            if let Some(local) = self.picks.pop_front() {
                return Some(local);
            }
            let day = days.first_in(self.local.start.div_euclid(DAY)..self.local.end / DAY + 1)?;
            if !positions.is_empty() {
                self.pick_around(day);
                continue;
            }
            let index = times.partition_point(|time| day * DAY + time < self.local.start);
            let following = times.get(index + 1).unwrap_or(&DAY);
            self.local.start = day * DAY + following;
            if let Some(time) = times.get(index) {
                return Some(day * DAY + time).filter(|local| *local < self.local.end);
            }
        }
    }

    fn pick_around(&mut self, day: Day) {
        let WallClock { days, times, positions, .. } = self.rule;
        let period = days.period_around(day);
        let after = |day: &Day| days.first_in(day + 1..period.end);
        let all: Vec<Day> = std::iter::successors(days.first_in(period.clone()), after).collect();
        let picks = picked(positions, all.len() * times.len()).into_iter();
        let picks = picks.map(|index| all[index / times.len()] * DAY + times[index % times.len()]);
        self.picks.extend(picks.filter(|local| self.local.contains(local)));
        self.local.start = period.end * DAY;
    }
}

/// The indices that BYSETPOS picks from a set of `size`, in order.
fn picked(positions: &[i32], size: usize) -> Vec<usize> {
    let index = |position: &i32| match *position {
        ..0 => size.checked_sub(position.unsigned_abs() as usize),
        nth => Some(nth as usize - 1).filter(|index| *index < size),
    };
    let mut indices: Vec<usize> = positions.iter().filter_map(index).collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// The instant of a local time, and whether it was pushed forward, as RFC 5545 section 3.3.5 has
/// it: the first of two, and for one that the clocks skip, that by the offset before the change.
pub(super) fn resolve(zone: Tz, local: i64) -> (i64, bool) {
    match offsets_of_local(zone, naive(local)).earliest() {
        Some(offset) => (local - millis(offset), false),
        None => (local - millis(offset_at(zone, naive(local - DAY))), true),
    }
}

fn to_local(zone: Tz, time: i64) -> i64 {
    time + millis(offset_at(zone, naive(time)))
}

fn naive(millis: i64) -> NaiveDateTime {
    DateTime::from_timestamp_millis(millis).unwrap_or_default().naive_utc()
}

fn millis(offset: FixedOffset) -> i64 {
    i64::from(offset.local_minus_utc()) * 1000
}
