//! Building a series in one pass.

use std::sync::Arc;

use imbl::OrdMap;

use super::{MOST_ROWS, Page, Reader, Series, Weight};
use crate::{Interval, Time};

/// Collects amounts over intervals, in any order, and sums them into a [`Series`].
#[derive(Clone, Debug)]
pub struct SeriesSum {
    width: usize,
    changes: Vec<(Time, usize, i64)>,
}

impl SeriesSum {
    /// An empty sum with `width` columns.
    pub fn new(width: usize) -> Self {
        Self { width, changes: Vec::new() }
    }

    /// Adds `amount` to `column` throughout `span`. Columns past the width are left out.
    pub fn add(&mut self, span: Interval, column: usize, amount: i64) {
        if column < self.width && amount != 0 && !span.is_empty() {
            self.changes.extend([
                (span.start, column, amount),
                (span.end, column, amount.saturating_neg()),
            ]);
        }
    }

    /// Adds `factor` times `weights` throughout `span`.
    pub fn add_weights(&mut self, span: Interval, weights: &[Weight], factor: i64) {
        for weight in weights {
            self.add(span, weight.column, weight.amount.saturating_mul(factor));
        }
    }

    /// Adds what `series` holds during `range`, with each value passed through `scale`.
    pub fn add_series<'a>(
        &mut self,
        series: impl Into<Reader<'a>>,
        range: Interval,
        scale: impl Fn(i64) -> i64,
    ) {
        for (span, row) in series.into().runs(range) {
            for (column, &amount) in row.iter().enumerate() {
                self.add(span, column, scale(amount));
            }
        }
    }

    /// The sum.
    pub fn build(mut self) -> Series {
        let stride = self.width + 1;
        self.changes.push((Time::MIN, self.width, 0));
        self.changes.sort_unstable_by_key(|&(time, ..)| time);
        let (mut row, mut cells) = (vec![0_i128; stride], Vec::new());
        for together in self.changes.chunk_by(|a, b| a.0 == b.0) {
            let time = together[0].0;
            for &(_, column, amount) in together {
                row[column] += i128::from(amount);
            }
            let values = row[..self.width]
                .iter()
                .map(|&sum| sum.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
            let repeats = cells
                .rchunks(stride)
                .next()
                .is_some_and(|last: &[i64]| values.clone().eq(last[1..].iter().copied()));
            if time < Time::MAX && !repeats {
                cells.push(time.millis());
                cells.extend(values);
            }
        }
        let (mut pages, mut end) = (OrdMap::new(), Time::MAX);
        for cells in cells.chunks(MOST_ROWS / 2 * stride).rev() {
            let start = Time::stored(cells[0]);
            pages.insert(start, Arc::new(Page { cells: cells.to_vec(), end }));
            end = start;
        }
        Series { stride, pages }
    }
}
