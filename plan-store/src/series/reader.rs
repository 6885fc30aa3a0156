//! Walking along a series.

use super::{Page, Series};
use crate::{Interval, Time};

/// Reads a [`Series`], or one with changes sketched on it.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    pub(super) base: &'a Series,
    /// Pages that hide those of `base`, in order.
    pub(super) copies: &'a [Page],
}

impl<'a> From<&'a Series> for Reader<'a> {
    fn from(series: &'a Series) -> Self {
        series.read()
    }
}

impl<'a> Reader<'a> {
    /// The runs that overlap `range`, clipped to it. Neighbours always differ.
    pub fn runs(self, range: Interval) -> impl Iterator<Item = (Interval, &'a [i64])> {
        let mut rows = self.rows_from(range.start).peekable();
        std::iter::from_fn(move || {
            let (mut span, row) = rows.next()?;
            while let Some((more, _)) =
                rows.next_if(|(_, next)| span.end < range.end && *next == row)
            {
                span.end = more.end;
            }
            Some((span.intersection(range), row))
        })
        .take_while(|(span, _)| !span.is_empty())
    }

    /// The stored rows, from the one that holds `time`. Unlike runs, neighbours may be equal.
    #[inline]
    pub(crate) fn rows_from(self, time: Time) -> Rows<'a> {
        let copies = &self.copies[self.copies.partition_point(|page| page.end <= time)..];
        let (stride, rest) = (self.base.stride, Self { copies, ..self });
        let mut rows = Rows { rest, stride, cells: &[], page_end: time };
        if let Some(page) = rows.turn_page() {
            rows.cells = &page.cells[page.seek(stride, time)..];
        }
        rows
    }
}

pub(crate) struct Rows<'a> {
    /// Without the copies that are behind.
    rest: Reader<'a>,
    stride: usize,
    cells: &'a [i64],
    page_end: Time,
}

impl<'a> Rows<'a> {
    /// Stops before the first row that is `wanted` or starts after `latest`, and returns its start.
    #[inline]
    pub fn skip_until(&mut self, latest: Time, wanted: impl Fn(&[i64]) -> bool) -> Time {
        loop {
            while let Some((row, rest)) = self.cells.split_at_checked(self.stride) {
                if row[0] > latest.millis() || wanted(&row[1..]) {
                    return Time::stored(row[0]);
                }
                self.cells = rest;
            }
            if self.page_end > latest || self.turn_page().is_none() {
                return self.page_end;
            }
        }
    }

    /// Goes on to the page that holds `page_end`.
    #[inline]
    fn turn_page(&mut self) -> Option<&'a Page> {
        let page = match self.rest.copies.split_first() {
            Some((copy, later)) if copy.start() <= self.page_end => {
                self.rest.copies = later;
                copy
            }
            _ if self.page_end == Time::MAX => return None,
            _ => self.rest.base.pages.get_prev(&self.page_end)?.1,
        };
        (self.cells, self.page_end) = (&page.cells, page.end);
        Some(page)
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = (Interval, &'a [i64]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.cells.is_empty() {
            self.turn_page()?;
        }
        let (row, rest) = self.cells.split_at_checked(self.stride)?;
        let (&start, values) = row.split_first()?;
        self.cells = rest;
        let end = rest.first().map_or(self.page_end, |&end| Time::stored(end));
        Some((Interval::new(Time::stored(start), end), values))
    }
}
