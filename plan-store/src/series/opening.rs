//! Finding room in a series of free amounts.

use super::{Reader, Weight};
use crate::{Duration, Time};

/// A question: when and how many units fit side by side for `length`?
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    /// The earliest start.
    pub from: Time,
    /// The latest start worth looking at.
    pub latest: Time,
    /// How long the units stay.
    pub length: Duration,
    /// Fewer than this are of no use; at least 1.
    pub least: i64,
    /// More than this are of no use; at least `least`.
    pub most: i64,
}

/// The answer to a [`Fit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    /// At no earlier start do the least useful number fit. If it is past the latest start, the
    /// search stopped there.
    pub start: Time,
    /// How many fit at `start`, up to the most useful number; zero if the search stopped.
    pub count: i64,
    /// At no start before this do usefully more fit than `count`.
    pub rises: Time,
}

impl Opening {
    pub(crate) fn none_before(start: Time) -> Self {
        Self { start, count: 0, rises: start }
    }
}

impl Reader<'_> {
    /// The first opening for units of `weights`, in one pass over the runs up to its end.
    pub(crate) fn opening(self, weights: &[Weight], fit: Fit) -> Opening {
        // Rows are tested by multiplying; only one that lowers the count costs a division.
        let holds = |row: &[i64], count: i64| {
            weights.iter().all(|weight| row[weight.column] >= weight.amount * count)
        };
        let mut rows = self.rows_from(fit.from);
        let mut start = fit.from;
        'starts: loop {
            let (mut found, end) =
                (Opening { start, count: fit.most, rises: Time::MAX }, start + fit.length);
            let mut enough = fit.most;
            while let Some((span, row)) = rows.next() {
                if !holds(row, enough) {
                    if !holds(row, fit.least) {
                        start = rows.skip_until(fit.latest, |row| holds(row, fit.least));
                        if start > fit.latest || start == Time::MAX {
                            return Opening::none_before(start);
                        }
                        continue 'starts;
                    }
                    if enough == found.count || !holds(row, found.count) {
                        let counts =
                            weights.iter().map(|weight| row[weight.column] / weight.amount);
                        found.count = counts.min().unwrap_or(found.count);
                        enough = found.count + 1;
                    }
                    found.rises = span.end;
                }
                if span.end >= end {
                    break;
                }
            }
            return found;
        }
    }
}
