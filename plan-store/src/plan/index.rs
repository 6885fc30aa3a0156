//! Finding the bookings of a pool by time.

use std::sync::Arc;

use imbl::OrdMap;
use smallvec::SmallVec;

use crate::{Block, Booking, BookingId, Duration, Interval, PoolId, ReservationId, Time};

const FIRST: BookingId = BookingId::once(ReservationId(0));

/// The time from a booking's first start in one pool to its last end there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stay {
    pub pool: PoolId,
    span: Interval,
    has_gaps: bool,
}

impl Stay {
    /// One for each pool that `blocks` use.
    pub fn each(blocks: &[Block]) -> SmallVec<[Self; 4]> {
        let mut stays: SmallVec<[_; 4]> = blocks
            .iter()
            .map(|block| Self { pool: block.pool, span: block.span, has_gaps: false })
            .collect();
        stays.sort_unstable();
        stays.dedup_by(|later, kept| {
            let is_same_pool = later.pool == kept.pool;
            if is_same_pool {
                kept.has_gaps |= later.span.start > kept.span.end;
                kept.span = kept.span.hull(later.span);
            }
            is_same_pool
        });
        stays
    }

    fn group(self) -> u32 {
        self.span.length().millis().max(1).ilog2() / 2
    }
}

#[derive(Clone, Debug)]
struct Entry {
    end: Time,
    /// Without gaps, the booking need not be read to know that it overlaps a range.
    has_gaps: bool,
    booking: Arc<Booking>,
}

/// The stays in one pool, grouped by length in powers of four and then ordered by start. One that
/// overlaps a range starts no further before it than its group's longest, so each group is one
/// short scan.
#[derive(Clone, Debug, Default)]
pub(super) struct StayIndex {
    stays: OrdMap<(u32, Time, BookingId), Entry>,
    /// A bit for each group that has ever been used.
    groups: u32,
}

impl StayIndex {
    pub fn insert(&mut self, stay: Stay, booking: &Arc<Booking>) {
        self.groups |= 1 << stay.group();
        let entry =
            Entry { end: stay.span.end, has_gaps: stay.has_gaps, booking: Arc::clone(booking) };
        self.stays.insert((stay.group(), stay.span.start, booking.id), entry);
    }

    pub fn remove(&mut self, stay: Stay, id: BookingId) {
        self.stays.remove(&(stay.group(), stay.span.start, id));
    }

    /// The first start of a block after `time`, given that this is the index of `pool`.
    pub fn next_start(&self, pool: PoolId, time: Time) -> Option<Time> {
        let soon = Interval::at(time).end;
        let of_stays = self.groups().filter_map(|group| {
            let mut later = self.stays.range((group, soon, FIRST)..(group, Time::MAX, FIRST));
            later.next().map(|((_, start, _), _)| *start)
        });
        let blocks =
            self.spanning(Interval::at(time)).flat_map(|(_, entry)| entry.booking.blocks());
        let inside_stays = blocks.filter(|block| block.pool == pool).map(|block| block.span.start);
        inside_stays.filter(|&start| start > time).chain(of_stays).min()
    }

    /// The bookings that hold something during `range`, given that this is the index of `pool`.
    pub fn overlapping(
        &self,
        pool: PoolId,
        range: Interval,
    ) -> impl Iterator<Item = (BookingId, &Arc<Booking>)> {
        let holds = move |block: &Block| block.pool == pool && block.span.overlaps(range);
        self.spanning(range)
            .filter(move |(_, entry)| !entry.has_gaps || entry.booking.blocks().iter().any(holds))
            .map(|(id, entry)| (id, &entry.booking))
    }

    fn spanning(&self, range: Interval) -> impl Iterator<Item = (BookingId, &Entry)> {
        let nearby = self.groups().filter(move |_| !range.is_empty()).flat_map(move |group| {
            let earliest = range.start - Duration::from_millis(4_i64 << (2 * group));
            self.stays.range((group, earliest, FIRST)..(group, range.end, FIRST))
        });
        nearby
            .filter(move |(_, entry)| entry.end > range.start)
            .map(|((.., id), entry)| (*id, entry))
    }

    fn groups(&self) -> impl Iterator<Item = u32> {
        (0..u32::BITS).filter(|group| self.groups & (1 << group) != 0)
    }
}
