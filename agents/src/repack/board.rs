//! The bookings that a rearrangement has in play, and where each of them is.

use std::sync::Arc;

use resplan_store::{
    Account, Block, Booking, BookingId, Draft, Duration, Interval, Layout, Request, Time,
};
use rustc_hash::FxHashSet;

use super::{BREADTH, Rules};
use crate::job::{Blocks, Job, JobStage};
use crate::placer::{self, Style};
use crate::{Ask, Proposal};

/// No more bookings than this are in play at once.
const MOST_PIECES: usize = 4096;

/// The index of the newcomer.
pub(super) const NEWCOMER: usize = 0;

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
    booking: Option<&'a Arc<Booking>>,
    request: Arc<Request>,
    floor: Time,
    /// Worked out when it is first lifted, which most never are.
    job: Option<Box<Job>>,
    is_explored: bool,
    /// Where it is, apart from blocks that have started.
    blocks: Blocks,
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

pub(super) struct Board<'a> {
    pub rules: &'a Rules<'a>,
    pub pieces: Vec<Piece<'a>>,
    seen: FxHashSet<BookingId>,
    /// In how many lanes of each stage bookings are brought into play.
    breadth: usize,
    /// The room that is left beside every piece that has a place.
    all: Draft<'a>,
    /// The room that is left beside the locked pieces.
    locked: Draft<'a>,
    /// How many searches for a place there have been.
    pub effort: usize,
}

fn span_of(blocks: &[Block]) -> Interval {
    blocks
        .iter()
        .map(|block| block.span)
        .reduce(Interval::hull)
        .unwrap_or(Interval::since(Time::MAX))
}

fn movable_blocks(booking: &Booking, floor: Time) -> Blocks {
    booking.blocks().iter().filter(|block| block.span.start >= floor).copied().collect()
}

impl<'a> Piece<'a> {
    fn new(
        booking: Option<&'a Arc<Booking>>,
        request: &Arc<Request>,
        window: Interval,
        floor: Time,
        layout: &Layout,
    ) -> Self {
        let blocks = booking.map_or_else(Blocks::new, |booking| movable_blocks(booking, floor));
        let span = span_of(&blocks);
        Self {
            booking,
            request: Arc::clone(request),
            floor,
            job: None,
            is_explored: false,
            blocks,
            span,
            state: State::Placed,
            work: layout.work(request),
            length: span.length(),
            slack: window.intersection(Interval::since(floor)).length() - span.length(),
            failures: 0,
        }
    }

    /// Whether it is charged to the `account` of `other`'s user at some time `during`.
    fn weighs_on(
        &self,
        account: Account,
        other: &Request,
        during: Interval,
        layout: &Layout,
    ) -> bool {
        let mut blocks = self.blocks.iter().filter(|block| block.span.overlaps(during));
        let Account::Limit(limit) = account else {
            return blocks.any(|block| Account::Pool(block.pool) == account);
        };
        let partition_of = |block: &Block| {
            &layout.partitions()[layout.pools()[block.pool.index()].partition.index()]
        };
        account.holder(&self.request.user) == account.holder(&other.user)
            && layout.queue_id(self.request.queue_name()).is_some_and(|queue| {
                blocks.any(|block| partition_of(block).limits(queue).contains(&limit))
            })
    }
}

impl<'a> Board<'a> {
    pub fn new(draft: Draft<'a>, mut job: Job, rules: &'a Rules, breadth: usize) -> Self {
        job.breadth = breadth;
        let mut newcomer =
            Piece::new(None, &job.ask.request, job.open, rules.now, draft.plan().layout());
        (newcomer.length, newcomer.slack) = (job.shortest(), job.open.length() - job.shortest());
        let seen = FxHashSet::from_iter([job.ask.id]);
        (newcomer.job, newcomer.state) = (Some(Box::new(job)), State::Lifted);
        Self {
            rules,
            pieces: vec![newcomer],
            seen,
            breadth,
            all: draft.clone(),
            locked: draft,
            effort: 0,
        }
    }

    pub fn layout(&self) -> &'a Layout {
        self.all.plan().layout()
    }

    /// The part of its window that a lifted piece may use.
    pub fn window(&self, index: usize) -> Interval {
        self.pieces[index].job.as_ref().map_or(self.pieces[index].span, |job| job.open)
    }

    /// Brings into play the movable bookings that a lifted piece could meet.
    pub fn explore(&mut self, index: usize) {
        let (plan, piece) = (self.all.plan(), &mut self.pieces[index]);
        let (Some(job), false) = (&piece.job, std::mem::replace(&mut piece.is_explored, true))
        else {
            return;
        };
        let (window, mut pools) = (job.open, Vec::new());
        for (stage, JobStage { choices, .. }) in job.stages.iter().enumerate() {
            pools.extend(
                job.lanes(stage, self.breadth).into_iter().map(|lane| choices.lanes[lane].pool),
            );
        }
        pools.sort_unstable();
        pools.dedup();
        for booking in pools.into_iter().flat_map(|pool| plan.bookings_in(pool, window)) {
            if self.pieces.len() == MOST_PIECES {
                break;
            }
            if let Some(floor) =
                self.seen.insert(booking.id).then(|| self.rules.floor(booking)).flatten()
            {
                let piece = Piece::new(
                    Some(booking),
                    &booking.request,
                    booking.window,
                    floor,
                    plan.layout(),
                );
                self.locked.release(&piece.request, &piece.blocks);
                self.pieces.push(piece);
            }
        }
    }

    /// Takes an unlocked piece out of its place.
    pub fn lift(&mut self, index: usize) {
        let (plan, piece) = (self.all.plan(), &mut self.pieces[index]);
        if let (None, Some(booking)) = (&piece.job, piece.booking) {
            piece.job = Some(Box::new(Job {
                breadth: BREADTH,
                ..Job::new(plan, Ask::from(&**booking), piece.floor)
            }));
        }
        self.all.release(&piece.request, &piece.blocks);
        piece.state = State::Lifted;
    }

    /// Puts a lifted piece back where it was, whether or not there is room.
    pub fn put_back(&mut self, index: usize) {
        let piece = &mut self.pieces[index];
        self.all.hold(&piece.request, &piece.blocks);
        piece.state = State::Placed;
    }

    /// Locks a placed piece, or unlocks a locked one.
    pub fn set_locked(&mut self, index: usize, locked: bool) {
        let piece = &mut self.pieces[index];
        match (piece.state, locked) {
            (State::Placed, true) => self.locked.hold(&piece.request, &piece.blocks),
            (State::Locked, false) => self.locked.release(&piece.request, &piece.blocks),
            _ => return,
        }
        piece.state = if locked { State::Locked } else { State::Placed };
    }

    /// Gives a lifted piece the earliest gap, if there is one.
    pub fn place_in_gap(&mut self, index: usize) -> bool {
        self.effort += 1;
        let piece = &mut self.pieces[index];
        let Some(blocks) = piece
            .job
            .as_ref()
            .and_then(|job| placer::find_and_hold(&mut self.all, job, Style::Earliest))
        else {
            return false;
        };
        (piece.span, piece.blocks, piece.state) = (span_of(&blocks), blocks, State::Placed);
        true
    }

    /// Whether a lifted piece would have a place if only the locked pieces stood in its way.
    pub fn fits_over_unlocked(&self, index: usize) -> bool {
        let job = self.pieces[index].job.as_ref();
        job.and_then(|job| placer::find(&mut self.locked.clone(), job, Style::Earliest)).is_some()
    }

    /// Locks a lifted piece in the earliest place, at least `delay` into its window, that the other
    /// locked pieces leave it. That may overbook: see [`Board::in_the_way_of`].
    pub fn place_over_unlocked(&mut self, index: usize, delay: Duration) -> bool {
        self.effort += 1;
        let piece = &mut self.pieces[index];
        let found =
            piece.job.as_mut().and_then(|job| placer::find_later(&mut self.locked, job, delay));
        let Some(blocks) = found else { return false };
        self.all.hold(&piece.request, &blocks);
        (piece.span, piece.blocks, piece.state) = (span_of(&blocks), blocks, State::Locked);
        true
    }

    /// The unlocked pieces that share the first overbooked stretch of a piece; `None` if it has none.
    pub fn in_the_way_of(&self, index: usize) -> Option<impl Iterator<Item = (usize, &Piece<'a>)>> {
        let (layout, own) = (self.layout(), &self.pieces[index]);
        let (account, during) = self.all.shortfall(&own.request, &own.blocks)?;
        Some(self.pieces.iter().enumerate().filter(move |(_, piece)| {
            piece.span.overlaps(during)
                && piece.state == State::Placed
                && piece.weighs_on(account, &own.request, during, layout)
        }))
    }

    /// Sends home every piece that has room there, and proposes the rest of the moves.
    pub fn into_proposal(mut self) -> Option<Proposal> {
        let mut away: Vec<_> = self
            .pieces
            .iter()
            .filter_map(|piece| {
                Some((piece, movable_blocks(piece.booking?, piece.floor), piece.job.as_ref()?))
            })
            .collect();
        loop {
            let before = away.len();
            away.retain(|(piece, home, _)| {
                self.all.release(&piece.request, &piece.blocks);
                let is_home = self.all.try_hold(&piece.request, home);
                if !is_home {
                    self.all.hold(&piece.request, &piece.blocks);
                }
                !is_home
            });
            if away.len() == before {
                break;
            }
        }
        let newcomer = &self.pieces[NEWCOMER];
        let moved =
            away.into_iter().map(|(piece, _, job)| (piece.booking, job.booking(&piece.blocks)));
        let moved = moved
            .filter(|(old, new)| old.is_none_or(|old| old.blocks() != new.blocks()))
            .map(|(_, new)| new);
        Some(Proposal {
            booking: newcomer.job.as_ref()?.booking(&newcomer.blocks),
            moved: moved.collect(),
        })
    }
}
