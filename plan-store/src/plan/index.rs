//! Finding the bookings of a pool by time.

use std::sync::Arc;

use imbl::OrdMap;

use crate::{Booking, BookingId, Duration, Interval, PoolId, ReservationId, Time};

/// Spans, grouped by length in powers of four and then ordered by start. A span that overlaps a
/// range starts no further before it than its group's longest, so each group is one short scan.
#[derive(Clone, Debug, Default)]
pub(super) struct SpanIndex {
    spans: OrdMap<(u32, Time, BookingId), (Time, Arc<Booking>)>,
    /// A bit for each group that has ever been used.
    groups: u32,
}

fn group_of(span: Interval) -> u32 {
    span.length().millis().max(1).ilog2() / 2
}

impl SpanIndex {
    pub fn insert(&mut self, span: Interval, booking: &Arc<Booking>) {
        self.groups |= 1 << group_of(span);
        self.spans
            .insert((group_of(span), span.start, booking.id), (span.end, Arc::clone(booking)));
    }

    pub fn remove(&mut self, span: Interval, id: BookingId) {
        self.spans.remove(&(group_of(span), span.start, id));
    }

    /// The first start of a block of `pool` after `time`.
    pub fn next_start(&self, pool: PoolId, time: Time) -> Option<Time> {
        let (first, soon) = (BookingId::once(ReservationId(0)), Interval::at(time).end);
        let of_spans =
            (0..u32::BITS).filter(|group| self.groups & (1 << group) != 0).filter_map(|group| {
                let mut later = self.spans.range((group, soon, first)..(group, Time::MAX, first));
                later.next().map(|((_, start, _), _)| *start)
            });
        let blocks = self.overlapping(Interval::at(time)).flat_map(|booking| booking.blocks());
        let inside_spans = blocks.filter(|block| block.pool == pool).map(|block| block.span.start);
        inside_spans.filter(|&start| start > time).chain(of_spans).min()
    }

    pub fn overlapping(&self, range: Interval) -> impl Iterator<Item = &Arc<Booking>> {
        let first = BookingId::once(ReservationId(0));
        let groups = (0..u32::BITS)
            .filter(move |group| self.groups & (1 << group) != 0 && !range.is_empty());
        groups
            .flat_map(move |group| {
                let earliest = range.start - Duration::from_millis(4_i64 << (2 * group));
                self.spans.range((group, earliest, first)..(group, range.end, first))
            })
            .filter(move |(_, (end, _))| *end > range.start)
            .map(|(_, (_, booking))| booking)
    }
}
