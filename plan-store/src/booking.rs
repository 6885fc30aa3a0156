//! Where and when a reservation runs.

use std::fmt;
use std::sync::Arc;

use crate::{Interval, PoolId, Request, Time};

/// Names a reservation, be it a one-off or a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReservationId(pub u64);

impl fmt::Display for ReservationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names the unit that is placed: a one-off, or one occurrence of a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BookingId {
    /// Its reservation.
    pub reservation: ReservationId,
    /// [`Time::MIN`] for a one-off, which takes half the room of an `Option`.
    occurrence: Time,
}

impl BookingId {
    /// The only booking of a one-off.
    pub const fn once(reservation: ReservationId) -> Self {
        Self { reservation, occurrence: Time::MIN }
    }

    /// The occurrence of a series whose window, by the rule, starts at `start`.
    pub fn occurring(reservation: ReservationId, start: Time) -> Self {
        Self { reservation, occurrence: start }
    }

    /// For an occurrence of a series, when its window starts by the rule.
    pub fn occurrence(self) -> Option<Time> {
        Some(self.occurrence).filter(|&start| start > Time::MIN)
    }
}

/// A series, and how much of it has been turned into bookings.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurring {
    /// Its name.
    pub id: ReservationId,
    /// What each occurrence asks for, and when.
    pub request: Arc<Request>,
    /// The occurrences whose windows start in these ranges have bookings, or had until they were
    /// over. In order, and apart.
    pub expanded: Vec<Interval>,
}

/// Containers of one stage that run side by side in one pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block {
    /// The index of the stage.
    pub stage: usize,
    /// When.
    pub span: Interval,
    /// Where.
    pub pool: PoolId,
    /// How many.
    pub containers: u32,
}

/// Whether a booking still stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Its blocks are all that its request asks for.
    Held,
    /// Capacity was lost. Its blocks are what had run by then.
    Evicted,
    /// Its owner gave it up. Its blocks are what had run by then.
    Cancelled,
    /// It is an occurrence that found no room when its series reached it. It has no blocks.
    Missed,
}

impl Standing {
    /// Whether it has no place although its owner wants one.
    pub fn is_lost(self) -> bool {
        matches!(self, Self::Evicted | Self::Missed)
    }
}

/// The placement of a one-off, or of one occurrence of a series.
#[derive(Clone, Debug, PartialEq)]
pub struct Booking {
    /// Its name.
    pub id: BookingId,
    /// What was asked for.
    pub request: Arc<Request>,
    /// The promise: wherever it moves, it stays inside this.
    pub window: Interval,
    /// Whether it still stands.
    pub standing: Standing,
    /// In order.
    blocks: Box<[Block]>,
}

impl Booking {
    /// A booking that holds `blocks`.
    pub fn new(id: BookingId, request: Arc<Request>, window: Interval, blocks: &[Block]) -> Self {
        let mut blocks: Box<[Block]> = blocks.into();
        blocks.sort_unstable();
        Self { id, request, window, standing: Standing::Held, blocks }
    }

    /// The same booking with other blocks.
    #[must_use]
    pub fn moved_to(&self, blocks: &[Block]) -> Self {
        Self::new(self.id, Arc::clone(&self.request), self.window, blocks)
    }

    /// The same booking with only what has run by `end`.
    #[must_use]
    pub fn cut_short(&self, end: Time, standing: Standing) -> Self {
        Self { standing, ..self.moved_to(&self.blocks_before(end).collect::<Vec<_>>()) }
    }

    /// Its blocks, by stage and then by time.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The parts of its blocks that lie before `end`.
    pub fn blocks_before(&self, end: Time) -> impl Iterator<Item = Block> {
        let started = self.blocks.iter().filter(move |block| block.span.start < end);
        started.map(move |block| Block {
            span: Interval::new(block.span.start, block.span.end.min(end)),
            ..*block
        })
    }

    /// From its first start to its last end; `None` if it has no blocks.
    pub fn span(&self) -> Option<Interval> {
        self.blocks.iter().map(|block| block.span).reduce(Interval::hull)
    }

    /// Whether any of its blocks starts before `time`.
    pub fn starts_before(&self, time: Time) -> bool {
        self.blocks.iter().any(|block| block.span.start < time)
    }
}
