//! A short stretch of a series, stored flat.

use super::Weight;
use crate::{Interval, Time};

/// Rows of `stride` cells: the start of a run, then its values.
///
/// There is at least one row, starts increase and lie before `end`, and neighbours differ.
#[derive(Clone)]
pub(super) struct Page {
    pub cells: Vec<i64>,
    pub end: Time,
}

impl Page {
    /// The offset of the row that holds `time`, which lies on this page.
    #[inline]
    pub fn seek(&self, stride: usize, time: Time) -> usize {
        let (mut row, mut rows) = (0, self.cells.len() / stride);
        while rows > 1 {
            let half = rows / 2;
            let passed = self.cells[(row + half) * stride] <= time.millis();
            row = std::hint::select_unpredictable(passed, row + half, row);
            rows -= half;
        }
        row * stride
    }

    /// Adds `factor` times `weights` over `span`, which lies on this page.
    /// Returns the lowest value written.
    pub fn add(&mut self, stride: usize, span: Interval, weights: &[Weight], factor: i64) -> i64 {
        let first = self.cut(stride, self.seek(stride, span.start), span.start);
        let mut after = first + stride;
        while self.cells.get(after).is_some_and(|&start| start <= span.end.millis()) {
            after += stride;
        }
        if span.end < self.end {
            after = self.cut(stride, after - stride, span.end);
        }
        let mut lowest = i64::MAX;
        for weight in weights {
            let change = weight.amount.saturating_mul(factor);
            for value in self.cells[first + 1 + weight.column..after].iter_mut().step_by(stride) {
                *value = value.saturating_add(change);
                lowest = lowest.min(*value);
            }
        }
        self.join(stride, after);
        self.join(stride, first);
        lowest
    }

    /// Makes a row start at `time`, which lies in the row at `offset`, and returns its offset.
    fn cut(&mut self, stride: usize, offset: usize, time: Time) -> usize {
        if self.cells[offset] == time.millis() {
            return offset;
        }
        let length = self.cells.len();
        self.cells.resize(length + stride, 0);
        self.cells.copy_within(offset..length, offset + stride);
        self.cells[offset + stride] = time.millis();
        offset + stride
    }

    /// Drops the row at `offset` if it repeats the one before.
    fn join(&mut self, stride: usize, offset: usize) {
        let cells = &self.cells;
        if (stride..cells.len()).contains(&offset)
            && (1..stride).all(|cell| cells[offset + cell] == cells[offset + cell - stride])
        {
            self.cells.drain(offset..offset + stride);
        }
    }

    /// Gives up the later half of its rows.
    pub fn split(&mut self, stride: usize) -> Self {
        let cells = self.cells.split_off(self.cells.len() / stride / 2 * stride);
        self.cells.shrink_to_fit();
        let end = std::mem::replace(&mut self.end, Time::stored(cells[0]));
        Self { cells, end }
    }

    /// Takes on the rows of the page that follows it.
    pub fn append(&mut self, stride: usize, next: &Self) {
        let seam = self.cells.len();
        self.cells.extend_from_slice(&next.cells);
        self.end = next.end;
        self.join(stride, seam);
    }
}
