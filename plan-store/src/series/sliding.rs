//! Limits on the average over a sliding window.
//!
//! Here a series holds what is allowed less what is used, and a window is within the limit when
//! the series sums to zero or more over it. That sum, the window's slack, is piecewise linear in
//! the window's start, so only the ends of the pieces need looking at.

use super::reader::Rows;
use super::{Fit, Opening, Reader, Weight};
use crate::{Duration, Interval, Step, Time};

/// The slack of the windows that start from `first` to `last`, both included.
#[derive(Clone, Copy)]
struct Piece {
    first: Time,
    last: Time,
    slack_at_first: i128,
    slope: i64,
}

impl Piece {
    fn slack(self, start: Time) -> i128 {
        self.slack_at_first + i128::from(self.slope) * millis(start - self.first)
    }

    /// The first and last of its starts whose slack is less than `bar`.
    fn below(self, bar: i128) -> Option<[Time; 2]> {
        let after = |millis: i128| self.first + Duration::from_millis(millis as i64);
        let (above, slope) = (self.slack_at_first - bar, i128::from(self.slope));
        match (above < 0, self.slack(self.last) < bar) {
            (true, true) => Some([self.first, self.last]),
            (true, false) => Some([self.first, after((-above - 1) / slope)]),
            (false, true) => Some([after(above / -slope + 1), self.last]),
            (false, false) => None,
        }
    }
}

fn millis(length: Duration) -> i128 {
    length.millis().into()
}

/// A block, and the windows that it weighs on.
#[derive(Clone, Copy)]
struct Overlap {
    block: Interval,
    window: Duration,
}

impl Overlap {
    fn starts(self) -> Interval {
        Interval::new(self.block.start - self.window, self.block.end)
    }

    /// The most that `count` units of `weight` take from the slack of any window.
    fn deepest(self, weight: Weight, count: i64) -> i128 {
        i128::from(weight.amount) * i128::from(count) * millis(self.block.length().min(self.window))
    }

    /// The starts in `piece` where the slack or the overlap bends, with the overlap there.
    fn corners(self, piece: Piece) -> impl Iterator<Item = (Time, i128)> {
        let last = piece.last.min(self.block.end);
        [piece.first, last, self.block.start, self.block.end - self.window]
            .into_iter()
            .filter(move |start| (piece.first..=last).contains(start))
            .map(move |start| {
                let shared = Interval::lasting(start, self.window).intersection(self.block);
                (start, millis(shared.length()))
            })
    }
}

impl Reader<'_> {
    /// Of the pieces that cover `starts` with its end, those whose slack is less than `bar`
    /// somewhere. The last may reach further.
    fn pieces_below(
        self,
        bar: i128,
        column: usize,
        starts: Interval,
        window: Duration,
    ) -> impl Iterator<Item = Piece> {
        let (mut leaving, mut entering) =
            (self.rows_from(starts.start), self.rows_from(starts.start));
        // Until when a window that starts then begins, or ends, in the next row; and its value.
        let step = move |rows: &mut Rows, lead: Duration| {
            let (span, row) = rows.next()?;
            Some((span.end.millis() - lead.millis(), row[column]))
        };
        let (mut slack, mut first) = (0, starts.start.millis() - window.millis());
        let mut gained = step(&mut entering, window);
        while let Some((until, value)) = gained {
            slack += i128::from(value) * i128::from(until.min(starts.start.millis()) - first);
            if until > starts.start.millis() {
                break;
            }
            (first, gained) = (until, step(&mut entering, window));
        }
        let (mut first, mut lost) = (starts.start.millis(), step(&mut leaving, Duration::ZERO));
        std::iter::from_fn(move || {
            loop {
                let ((left, loss), (entered, gain)) = (lost?, gained?);
                let (last, slope) = (left.min(entered), gain.saturating_sub(loss));
                let piece = Piece {
                    first: Time::stored(first),
                    last: Time::stored(last),
                    slack_at_first: slack,
                    slope,
                };
                (slack, first) = (slack + i128::from(slope) * i128::from(last - first), last);
                if last >= starts.end.millis() {
                    lost = None;
                } else if left == last {
                    lost = step(&mut leaving, Duration::ZERO);
                }
                if entered == last {
                    gained = step(&mut entering, window);
                }
                if piece.slack_at_first.min(slack) < bar {
                    return Some(piece);
                }
            }
        })
    }

    /// As [`Reader::opening`], for units that must leave every `window` with some slack.
    pub(crate) fn sliding_opening(
        self,
        weights: &[Weight],
        fit: Fit,
        window: Duration,
        step: Step,
    ) -> Opening {
        let mut start = fit.from;
        loop {
            let overlap = Overlap { block: Interval::lasting(start, fit.length), window };
            let count = weights
                .iter()
                .fold(fit.most, |most, &weight| self.most_beside(weight, overlap, most));
            if count == fit.most {
                return Opening { start, count, rises: Time::MAX };
            }
            let wanted = fit.least.max(count + 1);
            let clear =
                weights.iter().map(|&weight| self.blocked_until(weight, overlap, wanted)).max();
            let rises = step.ceil(clear.unwrap_or(Time::MAX)).max(start + step.length());
            if count >= fit.least {
                return Opening { start, count, rises };
            }
            if rises > fit.latest.min(Time::LAST) {
                return Opening::none_before(rises);
            }
            start = rises;
        }
    }

    /// How many units the block may have, up to `most`.
    fn most_beside(self, weight: Weight, overlap: Overlap, most: i64) -> i64 {
        let (mut count, deepest) = (most, overlap.deepest(weight, most));
        for piece in self.pieces_below(deepest, weight.column, overlap.starts(), overlap.window) {
            for (start, shared) in overlap.corners(piece) {
                let (slack, each) = (piece.slack(start), shared * i128::from(weight.amount));
                if slack < each * i128::from(count) {
                    count = slack.max(0).checked_div(each).unwrap_or(0) as i64;
                }
            }
        }
        count
    }

    /// The start before which the windows that stop `count` units now would go on doing so.
    fn blocked_until(self, weight: Weight, overlap: Overlap, count: i64) -> Time {
        let rate = i128::from(weight.amount) * i128::from(count);
        let deepest = overlap.deepest(weight, count);
        let mut until = overlap.block.start;
        for piece in self.pieces_below(deepest, weight.column, overlap.starts(), overlap.window) {
            let stops = |&(start, shared): &(Time, i128)| piece.slack(start) < rate * shared;
            let Some((stopper, _)) = overlap.corners(piece).find(stops) else { continue };
            // The starts that a stretch of tight windows rules out form one unbroken interval.
            for start in piece.below(deepest).into_iter().flatten().chain([stopper]) {
                let tolerated = Duration::from_millis((piece.slack(start).max(0) / rate) as i64);
                until = until.max(start + overlap.window - tolerated);
            }
        }
        until
    }

    /// The stretches of starts, in `starts` and with its end, of the windows whose sum is negative.
    pub(crate) fn overdrawn_windows(
        self,
        column: usize,
        starts: Interval,
        window: Duration,
    ) -> impl Iterator<Item = Interval> {
        self.pieces_below(0, column, starts, window)
            .filter_map(|piece| piece.below(0))
            .filter(move |&[first, _]| first <= starts.end)
            .map(move |[first, last]| Interval::new(first, last.min(starts.end)))
    }
}
