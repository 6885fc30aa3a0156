//! Step functions of time, run-length encoded.

mod opening;
mod page;
mod reader;
mod sketch;
mod sliding;
mod sum;

use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use smallvec::SmallVec;

pub use opening::{Fit, Opening};
use page::{MOST_ROWS, Page};
pub use reader::Reader;
pub(crate) use sketch::Sketch;
pub use sum::SeriesSum;

use crate::{Interval, Time};

/// A page joins the one before when it has fewer rows than this.
const FEWEST_ROWS: usize = 4;

/// How much of one column of a series one unit of something takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    /// The column, less than the series' width.
    pub column: usize,
    /// How much; positive.
    pub amount: i64,
}

/// The columns that one unit of something takes from. Columns that it leaves alone cost nothing.
pub type Weights = SmallVec<[Weight; 4]>;

/// A row of signed amounts for every instant, stored as the runs over which the row is constant.
///
/// Cost follows the number of runs that an operation touches, never the length of time. Clones
/// share their pages until one is written to, so a clone is as cheap as a pointer.
#[derive(Clone)]
pub struct Series {
    /// One more than the width: see [`Page`].
    stride: usize,
    /// By their first instant. They tile all of time, and a run may go on across a seam.
    pages: OrdMap<Time, Arc<Page>>,
}

impl Series {
    /// `width` columns that are zero at all times.
    pub fn zero(width: usize) -> Self {
        SeriesSum::new(width).build()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.stride - 1
    }

    /// The row at `time`; empty at [`Time::MAX`].
    pub fn at(&self, time: Time) -> &[i64] {
        self.read().rows_from(time).next().map_or(&[], |(_, row)| row)
    }

    /// The runs that overlap `range`, clipped to it. Neighbours always differ.
    pub fn runs(&self, range: Interval) -> impl Iterator<Item = (Interval, &[i64])> {
        self.read().runs(range)
    }

    #[inline]
    pub(crate) fn read(&self) -> Reader<'_> {
        Reader { base: self, copies: &[] }
    }

    /// Adds `factor` times `weights` throughout `span`, and returns the lowest value written.
    pub(crate) fn add(&mut self, span: Interval, weights: &[Weight], factor: i64) -> i64 {
        let (mut rest, mut lowest) = (span, i64::MAX);
        while !rest.is_empty() {
            let Some((&start, page)) = self.pages.get_prev_mut(&rest.start) else { break };
            let page = Arc::make_mut(page);
            lowest = lowest.min(page.add(self.stride, rest, weights, factor));
            rest.start = page.end;
            if !(FEWEST_ROWS * self.stride..=MOST_ROWS * self.stride).contains(&page.cells.len()) {
                self.rebalance(start);
            }
        }
        lowest
    }

    /// Adds `factor` times `other`, column by column, as far as both have columns.
    pub fn add_series(&mut self, other: &Self, factor: i64) {
        for (span, row) in other.runs(Interval::ALWAYS) {
            let amounts =
                row.iter().take(self.width()).enumerate().filter(|(_, amount)| **amount != 0);
            let weights: Weights =
                amounts.map(|(column, &amount)| Weight { column, amount }).collect();
            if !weights.is_empty() {
                self.add(span, &weights, factor);
            }
        }
    }

    fn rebalance(&mut self, start: Time) {
        let stride = self.stride;
        let is_sparse = |page: &Arc<Page>| page.cells.len() < FEWEST_ROWS * stride;
        let dissolve = start > Time::MIN && self.pages.get(&start).is_some_and(is_sparse);
        let sparse = if dissolve { self.pages.remove(&start) } else { None };
        let Some((_, page)) = self.pages.get_prev_mut(&start) else { return };
        let page = Arc::make_mut(page);
        if let Some(sparse) = sparse {
            page.append(stride, &sparse);
        }
        if page.is_overfull(stride) {
            let later = page.split(stride);
            page.cells.shrink_to_fit();
            let seam = page.end;
            self.pages.insert(seam, Arc::new(later));
        }
    }
}

impl PartialEq for Series {
    fn eq(&self, other: &Self) -> bool {
        self.runs(Interval::ALWAYS).eq(other.runs(Interval::ALWAYS))
    }
}

impl fmt::Debug for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.runs(Interval::ALWAYS)).finish()
    }
}

#[cfg(test)]
mod tests;
