//! Which days a rule falls on: a test of each day, which needs no walk from the first.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use super::rule::{Frequency, NthWeekday, Parts};

/// A date on the wall calendar, in days since 1970 began.
pub(super) type Day = i64;

#[derive(Clone, Debug)]
pub(super) struct Days {
    frequency: Frequency,
    week_start: i64,
    /// The rule is active in this period (day, week, month or year), and every `interval`th.
    first_period: i64,
    interval: i64,
    /// A bit for each weekday that can match, from Monday.
    weekday_bits: u8,
    /// The parts that need a day's date. An empty list allows all.
    months: Vec<i32>,
    month_days: Vec<i32>,
    nth_weekdays: Vec<NthWeekday>,
}

impl Days {
    /// What `parts` leaves open is taken from the `first` day.
    pub fn new(parts: &Parts, first: Day) -> Self {
        let (mut months, mut month_days) = (parts.months.clone(), parts.month_days.clone());
        let mut weekday_bits = parts.weekdays.iter().fold(0, |bits, day| bits | 1 << day.weekday);
        if weekday_bits == 0 && month_days.is_empty() {
            match parts.frequency {
                Frequency::Hourly | Frequency::Daily => {}
                Frequency::Weekly => weekday_bits = 1 << weekday(first),
                Frequency::Monthly | Frequency::Yearly => month_days.push(date(first).day() as i32),
            }
            if parts.frequency == Frequency::Yearly && months.is_empty() {
                months.push(date(first).month() as i32);
            }
        }
        let has_nth = parts.weekdays.iter().any(|day| day.nth != 0);
        let mut days = Self {
            frequency: parts.frequency,
            week_start: parts.week_start as i64,
            first_period: 0,
            interval: if parts.frequency == Frequency::Hourly { 1 } else { parts.interval.into() },
            weekday_bits: if weekday_bits == 0 { u8::MAX } else { weekday_bits },
            months,
            month_days,
            nth_weekdays: if has_nth { parts.weekdays.clone() } else { Vec::new() },
        };
        days.first_period = days.period(first);
        days
    }

    /// The first day in `range` that the rule falls on.
    pub fn first_in(&self, range: Range<Day>) -> Option<Day> {
        let mut day = range.start;
        while day < range.end {
            match self.days_to_skip(day) {
                0 => return Some(day),
                skipped => day += skipped,
            }
        }
        None
    }

    /// The days of the period that holds `day`, from which BYSETPOS picks.
    pub fn period_around(&self, day: Day) -> Range<Day> {
        let period = self.period(day);
        self.start_of(period)..self.start_of(period + 1)
    }

    /// Zero if the rule falls on `day`; else how many days from it can be ruled out.
    fn days_to_skip(&self, day: Day) -> i64 {
        if self.interval > 1 {
            let period = self.period(day);
            let idle = (self.first_period - period).rem_euclid(self.interval);
            if idle > 0 {
                return self.start_of(period + idle) - day;
            }
        }
        if self.weekday_bits & 1 << weekday(day) == 0 {
            return 1;
        }
        if self.months.is_empty() && self.month_days.is_empty() && self.nth_weekdays.is_empty() {
            return 0;
        }
        let date = date(day);
        let in_month = Rank { before: date.day0() as i32, of: date.num_days_in_month().into() };
        if !self.months.is_empty() && !self.months.contains(&(date.month() as i32)) {
            return (in_month.of - in_month.before).into();
        }
        let in_span = if self.frequency == Frequency::Yearly && self.months.is_empty() {
            Rank { before: date.ordinal0() as i32, of: 365 + i32::from(date.leap_year()) }
        } else {
            in_month
        };
        let is_month_day = |nth: &i32| in_month.is_nth(*nth, 1);
        let is_weekday = |wanted: &NthWeekday| {
            wanted.weekday as i64 == weekday(day)
                && (wanted.nth == 0 || in_span.is_nth(wanted.nth, 7))
        };
        let falls = (self.month_days.is_empty() || self.month_days.iter().any(is_month_day))
            && (self.nth_weekdays.is_empty() || self.nth_weekdays.iter().any(is_weekday));
        i64::from(!falls)
    }

    fn period(&self, day: Day) -> i64 {
        match self.frequency {
            Frequency::Hourly | Frequency::Daily => day,
            Frequency::Weekly => (day + EPOCH_WEEKDAY - self.week_start).div_euclid(7),
            Frequency::Monthly => {
                let date = date(day);
                i64::from(date.year()) * 12 + i64::from(date.month0())
            }
            Frequency::Yearly => date(day).year().into(),
        }
    }

    fn start_of(&self, period: i64) -> Day {
        let first_of = |year: i64, month0: i64| {
            let date = NaiveDate::from_ymd_opt(year as i32, month0 as u32 + 1, 1);
            date.unwrap_or(NaiveDate::MAX).to_epoch_days().into()
        };
        match self.frequency {
            Frequency::Hourly | Frequency::Daily => period,
            Frequency::Weekly => period * 7 + self.week_start - EPOCH_WEEKDAY,
            Frequency::Monthly => first_of(period / 12, period % 12),
            Frequency::Yearly => first_of(period, 0),
        }
    }
}

/// A day's place in its month or year.
#[derive(Clone, Copy)]
struct Rank {
    before: i32,
    of: i32,
}

impl Rank {
    /// Whether it is in the `nth` run of `length` days, counting from the end if that is negative.
    fn is_nth(self, nth: i32, length: i32) -> bool {
        let passed = if nth > 0 { self.before } else { self.of - 1 - self.before };
        passed / length + 1 == nth.abs()
    }
}

/// 1970 began on a Thursday.
const EPOCH_WEEKDAY: i64 = 3;

fn weekday(day: Day) -> i64 {
    (day + EPOCH_WEEKDAY).rem_euclid(7)
}

fn date(day: Day) -> NaiveDate {
    NaiveDate::from_epoch_days(day as i32).unwrap_or_default()
}
