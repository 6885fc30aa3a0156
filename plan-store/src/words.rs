//! Times, counts and lists as they stand in sentences.

use std::fmt::Display;

use chrono::Timelike;
use chrono_tz::Tz;

use crate::{Interval, Time, zone};

/// `1 node`, `2 nodes`.
pub fn counted(count: impl Display, thing: &str) -> String {
    let count = count.to_string();
    format!("{count} {thing}{}", if count == "1" { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

impl Time {
    /// `09:00` on the wall clock of `zone`, with seconds and their parts only if there are any.
    pub fn time_of_day(self, zone: Option<Tz>) -> String {
        let local = self.to_local(zone).time();
        let is_whole_minute = local.second() == 0 && local.nanosecond() == 0;
        local.format(if is_whole_minute { "%H:%M" } else { "%H:%M:%S%.f" }).to_string()
    }

    /// `2030-03-01 09:00` on the wall clock of `zone`.
    pub fn wall_clock(self, zone: Option<Tz>) -> String {
        format!("{} {}", self.to_local(zone).date_naive(), self.time_of_day(zone))
    }

    /// `2030-03-01 09:00 CET`.
    pub fn in_words(self, zone: Option<Tz>) -> String {
        format!("{} {}", self.wall_clock(zone), self.clock_name(zone))
    }

    fn clock_name(self, zone: Option<Tz>) -> String {
        zone::abbreviation_at(zone.unwrap_or(Tz::UTC), self.to_utc().naive_utc())
    }
}

impl Interval {
    /// `from 2030-03-01 09:00 to 12:00 CET`: what both ends share is said once.
    pub fn in_words(self, zone: Option<Tz>) -> String {
        let Self { start, end } = self;
        let (first, last) = (start.to_local(zone), end.to_local(zone));
        if end > Time::LAST {
            format!("from {} on", start.in_words(zone))
        } else if first.offset() != last.offset() {
            format!("from {} to {}", start.in_words(zone), end.in_words(zone))
        } else if first.date_naive() != last.date_naive() {
            format!("from {} to {}", start.wall_clock(zone), end.in_words(zone))
        } else {
            let (from, to) = (start.wall_clock(zone), end.time_of_day(zone));
            format!("from {from} to {to} {}", end.clock_name(zone))
        }
    }
}
