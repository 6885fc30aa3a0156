//! The stored forms, and their conversion to and from the plan's own types.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Block, Booking, BookingId, Interval, Invalid, LabelSet, Layout, Name, NodeKind, PoolId,
    Request, ReservationId, Resources, Standing, Time,
};

/// From the first millisecond up to but not including the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span(pub i64, pub i64);

impl From<Interval> for Span {
    fn from(interval: Interval) -> Self {
        Self(interval.start.millis(), interval.end.millis())
    }
}

impl From<Span> for Interval {
    fn from(Span(start, end): Span) -> Self {
        Self::new(Time::clamped(start), Time::clamped(end))
    }
}

/// A request, and what became of it.
#[derive(Clone, Debug, PartialEq)]
pub struct ReservationRecord {
    /// Its id.
    pub id: u64,
    /// What it is called.
    pub name: Name,
    /// Whose it is.
    pub user: Name,
    /// Its queue.
    pub queue: Name,
    /// `accepted`, `rejected`, `evicted` or `cancelled`.
    pub status: Name,
    /// When it was first asked for.
    pub submitted: i64,
    /// The time that it concerns. It is history once that has ended.
    pub span: Span,
    /// The idempotency key that it came with, which is unique among its user's.
    pub key: Option<String>,
    /// Tells whether a later call with that key asks for the same.
    pub digest: Option<String>,
    /// Its latest definition, as the text of a request.
    pub request: String,
    /// For a series that is still in the plan, see [`Recurring::expanded`](crate::Recurring).
    pub expanded: Option<Vec<Span>>,
    /// Why it was rejected, as the server wrote it down.
    pub refusal: Option<String>,
}

/// The placement of a one-off, or of one occurrence of a series.
#[derive(Clone, Debug, PartialEq)]
pub struct BookingRecord {
    /// Its reservation.
    pub reservation: u64,
    /// For an occurrence, when its window starts by the rule.
    pub occurrence: Option<i64>,
    /// The promise.
    pub window: Span,
    /// Whether it still stands.
    pub standing: StandingRecord,
    /// What it holds.
    pub blocks: Vec<BlockRecord>,
    /// The definition that it was placed under, which the series may since have left behind.
    pub request: String,
    /// Why it lost its place or never found one.
    pub reason: Option<String>,
}

/// See [`Standing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum StandingRecord {
    Held,
    Evicted,
    Cancelled,
    Missed,
}

/// Containers of one stage that run side by side on nodes of one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockRecord {
    /// The index of the stage.
    pub stage: usize,
    /// When.
    pub span: Span,
    /// Where.
    pub nodes: NodeKindRecord,
    /// How many.
    pub containers: u32,
}

/// The labels and size of a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NodeKindRecord {
    /// Its labels, in order.
    pub labels: Vec<Name>,
    /// Its amounts, by name.
    pub resources: Vec<(Name, i64)>,
}

impl From<&NodeKind> for NodeKindRecord {
    fn from(kind: &NodeKind) -> Self {
        Self {
            labels: kind.labels.as_slice().to_vec(),
            resources: kind.resources.iter().map(|(name, amount)| (name.clone(), amount)).collect(),
        }
    }
}

impl TryFrom<&NodeKindRecord> for NodeKind {
    type Error = Invalid;

    fn try_from(record: &NodeKindRecord) -> Result<Self, Invalid> {
        Ok(Self {
            labels: LabelSet::new(record.labels.iter().cloned())?,
            resources: Resources::new(record.resources.iter().cloned())?,
        })
    }
}

impl BookingRecord {
    /// The record of a booking of the plan that has `layout`; `request` is its request as text.
    pub fn new(booking: &Booking, layout: &Layout, request: String) -> Self {
        let block = |block: &Block| BlockRecord {
            stage: block.stage,
            span: block.span.into(),
            nodes: (&layout.pools()[block.pool.index()].kind).into(),
            containers: block.containers,
        };
        Self {
            reservation: booking.id.reservation.0,
            occurrence: booking.id.occurrence().map(Time::millis),
            window: booking.window.into(),
            standing: match booking.standing {
                Standing::Held => StandingRecord::Held,
                Standing::Evicted => StandingRecord::Evicted,
                Standing::Cancelled => StandingRecord::Cancelled,
                Standing::Missed => StandingRecord::Missed,
            },
            blocks: booking.blocks().iter().map(block).collect(),
            request,
            reason: None,
        }
    }

    /// The name of its booking.
    pub fn id(&self) -> BookingId {
        let reservation = ReservationId(self.reservation);
        self.occurrence.map_or(BookingId::once(reservation), |start| {
            BookingId::occurring(reservation, Time::clamped(start))
        })
    }

    /// The booking, in a plan that has the `request` and knows each `pool`.
    pub fn to_booking<E>(
        &self,
        request: Arc<Request>,
        mut pool: impl FnMut(&NodeKindRecord) -> Result<PoolId, E>,
    ) -> Result<Booking, E> {
        let blocks = self.blocks.iter().map(|block| {
            let BlockRecord { stage, span, containers, .. } = *block;
            Ok(Block { stage, span: span.into(), pool: pool(&block.nodes)?, containers })
        });
        let blocks = blocks.collect::<Result<Vec<_>, E>>()?;
        let mut booking = Booking::new(self.id(), request, self.window.into(), &blocks);
        booking.standing = match self.standing {
            StandingRecord::Held => Standing::Held,
            StandingRecord::Evicted => Standing::Evicted,
            StandingRecord::Cancelled => Standing::Cancelled,
            StandingRecord::Missed => Standing::Missed,
        };
        Ok(booking)
    }

    /// The time in which it matters: its blocks, or the window of an occurrence or of one with none.
    pub fn extent(&self) -> Span {
        let blocks = self.blocks.iter().map(|block| block.span);
        let spans = blocks.chain(self.occurrence.map(|_| self.window));
        spans.reduce(|a, b| Span(a.0.min(b.0), a.1.max(b.1))).unwrap_or(self.window)
    }
}

/// Something that happened to a reservation.
#[derive(Clone, Debug, PartialEq)]
pub struct EventRecord {
    /// Its number: events count up from 1, without gaps.
    pub number: u64,
    /// When.
    pub at: i64,
    /// To which.
    pub reservation: u64,
    /// What, as the server wrote it down.
    pub text: String,
}
