//! Changes to a series that are only tried.

use super::{Page, Reader, Series, Weight};
use crate::Interval;

/// A series, under copies of the pages that were written to.
///
/// Nothing shares the copies, so a write is a search and a sum, with no tree to unshare.
#[derive(Clone, Debug)]
pub(crate) struct Sketch<'a> {
    base: &'a Series,
    /// In order. Each stands for a page of `base`, or with its neighbours for one.
    copies: Vec<Page>,
}

impl<'a> Sketch<'a> {
    pub fn new(base: &'a Series) -> Self {
        Self { base, copies: Vec::new() }
    }

    #[inline]
    pub fn read(&self) -> Reader<'_> {
        Reader { base: self.base, copies: &self.copies }
    }

    /// As [`Series::add`].
    pub fn add(&mut self, span: Interval, weights: &[Weight], factor: i64) -> i64 {
        let (stride, mut rest, mut lowest) = (self.base.stride, span, i64::MAX);
        let mut place = self.copies.partition_point(|page| page.end <= span.start);
        while !rest.is_empty() {
            if self.copies.get(place).is_none_or(|page| rest.start < page.start()) {
                let Some((_, page)) = self.base.pages.get_prev(&rest.start) else { break };
                self.copies.insert(place, page.roomy_copy(stride));
            }
            let page = &mut self.copies[place];
            lowest = lowest.min(page.add(stride, rest, weights, factor));
            (rest.start, place) = (page.end, place + 1);
            if page.is_overfull(stride) {
                let later = page.split(stride);
                self.copies.insert(place, later);
                place += 1;
            }
        }
        lowest
    }
}
