//! A short stretch of a series, stored flat.

use super::Weight;
use crate::{Interval, Time};

/// A page splits when it has more rows than this, which keeps it within the 125 that
/// [`Page::seek`] can tell apart.
pub(super) const MOST_ROWS: usize = 96;
const _: () = assert!(MOST_ROWS <= 125);

/// Rows of `stride` cells: the start of a run, then its values.
///
/// There is at least one row, starts increase and lie before `end`, and neighbours differ.
#[derive(Clone, Debug)]
pub(super) struct Page {
    pub cells: Vec<i64>,
    pub end: Time,
}

impl Page {
    #[inline]
    pub fn start(&self) -> Time {
        Time::stored(self.cells[0])
    }

    #[inline]
    pub fn is_overfull(&self, stride: usize) -> bool {
        self.cells.len() > MOST_ROWS * stride
    }

    /// A copy that can take a few more rows without moving.
    pub fn roomy_copy(&self, stride: usize) -> Self {
        let mut cells = Vec::with_capacity((MOST_ROWS + 2) * stride);
        cells.extend_from_slice(&self.cells);
        Self { cells, end: self.end }
    }

    /// The offset of the row that holds `time`, which lies on this page.
    #[inline]
    pub fn seek(&self, stride: usize, time: Time) -> usize {
        // Four probes at once take no longer than one, and a fixed number leaves nothing to predict.
        let (last, mut offset) = (self.cells.len() - stride, 0);
        for rows in [25, 5, 1] {
            let is_passed = |probe: &usize| {
                self.cells[last.min(offset + probe * rows * stride)] <= time.millis()
            };
            offset += (1..5).filter(is_passed).count() * rows * stride;
        }
        offset.min(last)
    }

    /// Adds `factor` times `weights` over the part of `span` that lies on this page, which holds
    /// its start. Returns the lowest value written.
    #[inline]
    pub fn add(&mut self, stride: usize, span: Interval, weights: &[Weight], factor: i64) -> i64 {
        let (first, last) = (self.seek(stride, span.start), self.seek(stride, span.end));
        let after =
            if span.end < self.end { self.cut(stride, last, span.end) } else { self.cells.len() };
        let cut = self.cut(stride, first, span.start);
        let (first, after) = (cut, after + (cut - first));
        // Most containers weigh on two columns, and two cost a pass hardly more than one.
        let (pairs, odd) = weights.as_chunks::<2>();
        let rows = &mut self.cells[first..after];
        let mut lowest = odd.first().map_or(i64::MAX, |&odd| add_to(rows, stride, [odd], factor));
        for &pair in pairs {
            lowest = lowest.min(add_to(rows, stride, pair, factor));
        }
        self.join(stride, after);
        self.join(stride, first);
        lowest
    }

    /// Makes a row start at `time`, which lies in the row at `offset`, and returns its offset.
    #[inline]
    fn cut(&mut self, stride: usize, offset: usize, time: Time) -> usize {
        if self.cells[offset] == time.millis() {
            return offset;
        }
        let length = self.cells.len();
        self.cells.extend_from_within(length - stride..);
        self.cells.copy_within(offset..length - stride, offset + stride);
        self.cells[offset + stride] = time.millis();
        offset + stride
    }

    /// Drops the row at `offset` if it repeats the one before.
    #[inline]
    fn join(&mut self, stride: usize, offset: usize) {
        let cells = &mut self.cells;
        if (stride..cells.len()).contains(&offset)
            && (1..stride).all(|cell| cells[offset + cell] == cells[offset + cell - stride])
        {
            cells.copy_within(offset + stride.., offset);
            cells.truncate(cells.len() - stride);
        }
    }

    /// Gives up the later half of its rows.
    pub fn split(&mut self, stride: usize) -> Self {
        let cells = self.cells.split_off(self.cells.len() / stride / 2 * stride);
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

#[inline]
fn add_to<const N: usize>(
    mut rows: &mut [i64],
    stride: usize,
    weights: [Weight; N],
    factor: i64,
) -> i64 {
    let changes = weights.map(|weight| (1 + weight.column, weight.amount.saturating_mul(factor)));
    let mut lowest = i64::MAX;
    while let Some((row, rest)) = rows.split_at_mut_checked(stride) {
        for (cell, change) in changes {
            row[cell] = row[cell].saturating_add(change);
            lowest = lowest.min(row[cell]);
        }
        rows = rest;
    }
    lowest
}
