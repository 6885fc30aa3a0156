//! How a reservation repeats, and the one piece of code that expands a series.

mod days;
mod rule;
mod schedule;
mod starts;

use std::collections::BTreeSet;

use chrono_tz::Tz;

pub use rule::Rule;
pub use schedule::Schedule;

use crate::Time;

/// What makes a reservation a series. An occurrence is known by the start of its window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recurrence {
    /// When windows start.
    pub rule: Rule,
    /// The zone whose wall clock a rule follows; else the cluster's.
    pub timezone: Option<Tz>,
    /// Occurrences that are left out, by the start of their windows.
    pub skip: BTreeSet<Time>,
    /// No window starts at or after this, whatever the rule says.
    pub ends_before: Option<Time>,
}

impl Recurrence {
    /// Every occurrence of `rule`, in the cluster's zone.
    pub fn new(rule: Rule) -> Self {
        Self { rule, timezone: None, skip: BTreeSet::new(), ends_before: None }
    }

    /// The same series without the windows that start at or after `end`.
    ///
    /// If that leaves none, [`Schedule::new`] refuses it: delete the reservation instead.
    #[must_use]
    pub fn ending_before(&self, end: Time) -> Self {
        let end = self.ends_before.map_or(end, |earlier| earlier.min(end));
        Self {
            rule: self.rule.clone(),
            timezone: self.timezone,
            skip: self.skip.range(..end).copied().collect(),
            ends_before: (end <= Time::LAST).then(|| end.max(Time::EPOCH)),
        }
    }
}
