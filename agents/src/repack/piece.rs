//! One booking that a rearrangement has in play.

use std::borrow::Cow;
use std::sync::Arc;

use resplan_store::{
    Account, Block, Booking, Duration, InMemoryPlan, Interval, Layout, Request, Time,
};

use super::BREADTH;
use crate::Ask;
use crate::job::{Blocks, Job};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// It has no place.
    Lifted,
    /// It has a place, which others may push it out of.
    Placed,
    /// It has a place, which it gives up only when it is unlocked.
    Locked,
}

pub(super) struct Piece<'a> {
    /// `None` for the newcomer.
    pub booking: Option<&'a Arc<Booking>>,
    pub request: &'a Request,
    /// The earliest that it may be moved to.
    floor: Time,
    /// Where it was, apart from blocks that have started.
    pub home: Cow<'a, [Block]>,
    /// Worked out when it is first lifted, which most never are.
    pub mover: Option<Box<Mover>>,
    pub span: Interval,
    pub state: State,
    /// In cluster-hours.
    pub work: f64,
    /// How long it runs.
    pub length: Duration,
    /// How much longer than that its window is.
    pub slack: Duration,
    /// How often it has found no place even among the locked pieces alone.
    pub failures: u32,
}

/// What it takes to move a piece.
pub(super) struct Mover {
    pub job: Job,
    /// Where it is, or last was.
    pub blocks: Blocks,
    /// Whether the bookings that it could meet are in play.
    pub is_explored: bool,
}

fn span_of(blocks: &[Block]) -> Interval {
    let spans = blocks.iter().map(|block| block.span);
    spans.reduce(Interval::hull).unwrap_or(Interval::since(Time::MAX))
}

impl<'a> Piece<'a> {
    pub fn newcomer(job: &'a Job, breadth: usize, layout: &Layout) -> Self {
        let mover = Mover {
            job: Job { breadth, ..job.clone() },
            blocks: Blocks::new(),
            is_explored: false,
        };
        Self {
            booking: None,
            request: job.request(),
            floor: job.open.start,
            home: Cow::default(),
            mover: Some(Box::new(mover)),
            span: span_of(&[]),
            state: State::Lifted,
            work: layout.work(job.request()),
            length: job.shortest(),
            slack: job.open.length() - job.shortest(),
            failures: 0,
        }
    }

    pub fn booked(booking: &'a Arc<Booking>, floor: Time, layout: &Layout) -> Self {
        let mut home = Cow::Borrowed(booking.blocks());
        if booking.starts_before(floor) {
            home.to_mut().retain(|block| block.span.start >= floor);
        }
        let span = span_of(&home);
        Self {
            booking: Some(booking),
            request: &booking.request,
            floor,
            home,
            mover: None,
            span,
            state: State::Placed,
            work: layout.work(&booking.request),
            length: span.length(),
            slack: booking.window.intersection(Interval::since(floor)).length() - span.length(),
            failures: 0,
        }
    }

    pub fn blocks(&self) -> &[Block] {
        self.mover.as_ref().map_or(&self.home, |mover| &mover.blocks)
    }

    /// The part of its window that it may use, once it has been lifted.
    pub fn window(&self) -> Interval {
        self.mover.as_ref().map_or(self.span, |mover| mover.job.open)
    }

    pub fn lift(&mut self, plan: &InMemoryPlan) {
        if let (None, Some(booking)) = (&self.mover, self.booking) {
            let job = Job { breadth: BREADTH, ..Job::new(plan, Ask::from(&**booking), self.floor) };
            let blocks = Blocks::from_slice(&self.home);
            self.mover = Some(Box::new(Mover { job, blocks, is_explored: false }));
        }
        self.state = State::Lifted;
    }

    /// Gives a lifted piece the place that `find` finds, if any.
    pub fn settle(&mut self, state: State, find: impl FnOnce(&mut Job) -> Option<Blocks>) -> bool {
        let Some(mover) = &mut self.mover else { return false };
        let Some(blocks) = find(&mut mover.job) else { return false };
        (self.span, mover.blocks, self.state) = (span_of(&blocks), blocks, state);
        true
    }

    /// Whether it is charged to the `account` of `other`'s user at some time `during`.
    pub fn weighs_on(
        &self,
        account: Account,
        other: &Request,
        during: Interval,
        layout: &Layout,
    ) -> bool {
        let mut blocks = self.blocks().iter().filter(|block| block.span.overlaps(during));
        blocks.any(|block| account.charges(&other.user, self.request, block, layout))
    }
}
