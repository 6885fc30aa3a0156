//! Finding the bookings of a pool by time.

use std::sync::Arc;

use imbl::OrdMap;
use smallvec::SmallVec;

use crate::{Block, Booking, BookingId, Duration, Interval, PoolId, ReservationId, Time};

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

    fn key(self, id: BookingId) -> Key {
        let group = self.span.length().millis().max(1).ilog2() / 2;
        Key { group, start: self.span.start, id, has_gaps: self.has_gaps }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    group: u32,
    start: Time,
    id: BookingId,
    /// Without gaps, the booking need not be read to know that it overlaps a range.
    has_gaps: bool,
}

impl Key {
    /// The first that there could be in `group` from `start` on.
    fn first(group: u32, start: Time) -> Self {
        Self { group, start, id: BookingId::once(ReservationId(0)), has_gaps: false }
    }
}

#[derive(Clone, Debug)]
struct Entry {
    end: Time,
    booking: Arc<Booking>,
}

/// The stays in one pool, grouped by length in powers of four and then ordered by start. One that
/// overlaps a range starts no further before it than its group's longest, so each group is one
/// short scan.
#[derive(Clone, Debug, Default)]
pub(super) struct StayIndex {
    stays: OrdMap<Key, Entry>,
    /// A bit for each group that has ever been used.
    groups: u32,
}

impl StayIndex {
    pub fn insert(&mut self, stay: Stay, booking: &Arc<Booking>) {
        let key = stay.key(booking.id);
        self.groups |= 1 << key.group;
        self.stays.insert(key, Entry { end: stay.span.end, booking: Arc::clone(booking) });
    }

    pub fn remove(&mut self, stay: Stay, id: BookingId) {
        self.stays.remove(&stay.key(id));
    }

    /// The first start of a block after `time`, given that this is the index of `pool`.
    pub fn next_start(&self, pool: PoolId, time: Time) -> Option<Time> {
        let soon = Interval::at(time).end;
        let of_stays = self.groups().filter_map(|group| {
            let mut later = self.stays.range(Key::first(group, soon)..Key::first(group, Time::MAX));
            later.next().map(|(key, _)| key.start)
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
            .filter(move |(key, entry)| !key.has_gaps || entry.booking.blocks().iter().any(holds))
            .map(|(key, entry)| (key.id, &entry.booking))
    }

    fn spanning(&self, range: Interval) -> impl Iterator<Item = (&Key, &Entry)> {
        let nearby = self.groups().filter(move |_| !range.is_empty()).flat_map(move |group| {
            let earliest = range.start - Duration::from_millis(4_i64 << (2 * group));
            self.stays.range(Key::first(group, earliest)..Key::first(group, range.end))
        });
        nearby.filter(move |(_, entry)| entry.end > range.start)
    }

    fn groups(&self) -> impl Iterator<Item = u32> {
        (0..u32::BITS).filter(|group| self.groups & (1 << group) != 0)
    }
}
