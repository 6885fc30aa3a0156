//! The plan's step.

use super::{Duration, Interval, Time};

/// The grid that blocks start and end on: a positive length of time, counted from the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step(Duration);

impl Step {
    /// The longest step.
    pub const LONGEST: Duration = Duration::days(1);

    /// A step of 1 ms to one day.
    pub fn new(length: Duration) -> Option<Self> {
        (Duration::ZERO < length && length <= Self::LONGEST).then_some(Self(length))
    }

    /// The length of one step.
    pub fn length(self) -> Duration {
        self.0
    }

    /// The last grid point at or before `time`.
    pub fn floor(self, time: Time) -> Time {
        if time == Time::MAX {
            return time;
        }
        time - Duration(time.0.rem_euclid(self.0.0))
    }

    /// The first grid point at or after `time`.
    pub fn ceil(self, time: Time) -> Time {
        if time == Time::MIN {
            return time;
        }
        time + Duration((-time.0).rem_euclid(self.0.0))
    }

    /// `length`, rounded up to whole steps.
    pub fn round_up(self, length: Duration) -> Duration {
        length + Duration((-length.0).rem_euclid(self.0.0))
    }

    /// The longest interval on the grid that `interval` covers.
    pub fn within(self, interval: Interval) -> Interval {
        Interval::new(self.ceil(interval.start), self.floor(interval.end))
    }

    /// The shortest interval on the grid that covers `interval`.
    pub fn around(self, interval: Interval) -> Interval {
        Interval::new(self.floor(interval.start), self.ceil(interval.end))
    }
}

impl Default for Step {
    fn default() -> Self {
        Self(Duration::seconds(1))
    }
}
