//! Half-open intervals of time.

use std::fmt;

use super::{Duration, Time};

/// The instants from `start` up to but not including `end`; empty unless `start < end`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interval {
    /// The first instant inside.
    pub start: Time,
    /// The first instant after.
    pub end: Time,
}

impl Interval {
    /// All of time.
    pub const ALWAYS: Self = Self::new(Time::MIN, Time::MAX);

    /// From `start` up to `end`.
    pub const fn new(start: Time, end: Time) -> Self {
        Self { start, end }
    }

    /// From `start`, for `length`.
    #[inline]
    pub fn lasting(start: Time, length: Duration) -> Self {
        Self::new(start, start + length)
    }

    /// The millisecond that begins at `time`.
    pub fn at(time: Time) -> Self {
        Self::lasting(time, Duration(1))
    }

    /// From `start`, for good.
    pub const fn since(start: Time) -> Self {
        Self::new(start, Time::MAX)
    }

    /// How long it lasts.
    #[inline]
    pub fn length(self) -> Duration {
        self.end - self.start
    }

    /// Whether it holds no instant.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// Whether `time` lies inside.
    pub fn contains(self, time: Time) -> bool {
        self.start <= time && time < self.end
    }

    /// Whether `other` lies wholly inside.
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// Whether the two share an instant.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        !self.intersection(other).is_empty()
    }

    /// The instants that the two share.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The shortest interval that covers both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// The parts of it that lie in none of `taken`, which are in order and apart.
    pub fn without(self, taken: &[Self]) -> impl Iterator<Item = Self> {
        let taken = &taken[taken.partition_point(|part| part.end <= self.start)..];
        let starts = std::iter::once(self.start).chain(taken.iter().map(|part| part.end));
        let ends = taken.iter().map(|part| part.start).chain([self.end]);
        let gaps = starts.zip(ends).take_while(move |(start, _)| *start < self.end);
        gaps.map(move |(start, end)| Self::new(start, end.min(self.end)))
            .filter(|gap| !gap.is_empty())
    }

    /// The instants of all `intervals`, as intervals that are in order and do not touch.
    pub fn union(intervals: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut union: Vec<_> = intervals.into_iter().filter(|part| !part.is_empty()).collect();
        union.sort_unstable();
        union.dedup_by(|later, kept| {
            let touches = later.start <= kept.end;
            if touches {
                *kept = kept.hull(*later);
            }
            touches
        });
        union
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end)
    }
}
