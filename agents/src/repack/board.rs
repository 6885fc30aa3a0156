//! The bookings that a rearrangement has in play, and the room that they leave.

use resplan_store::{BookingId, Draft, Duration, Interval, PoolId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Rules;
use super::piece::{Mover, Piece, State};
use crate::Proposal;
use crate::job::Job;
use crate::placer::{self, Style};

/// No more bookings than this are in play at once.
const MOST_PIECES: usize = 4096;

/// The index of the newcomer.
pub(super) const NEWCOMER: usize = 0;

pub(super) struct Board<'a> {
    pub rules: &'a Rules<'a>,
    pub pieces: Vec<Piece<'a>>,
    seen: FxHashSet<BookingId>,
    /// The time in each pool whose bookings have been seen.
    explored: FxHashMap<PoolId, Vec<Interval>>,
    /// In how many lanes of each stage bookings are brought into play.
    breadth: usize,
    /// The room that is left beside every piece that has a place.
    all: Draft<'a>,
    /// The room that is left beside the locked pieces, and those from `released` on.
    locked: Draft<'a>,
    /// Most searches end before anything is locked, so `locked` catches up only when it is needed.
    released: usize,
    /// How many searches for a place there have been.
    pub effort: usize,
}

impl<'a> Board<'a> {
    pub fn new(draft: Draft<'a>, job: &'a Job, rules: &'a Rules, breadth: usize) -> Self {
        let mut pieces = Vec::with_capacity(128);
        pieces.push(Piece::newcomer(job, breadth, draft.plan().layout()));
        let mut seen = FxHashSet::with_capacity_and_hasher(128, Default::default());
        seen.insert(job.ask.id);
        Self {
            rules,
            pieces,
            seen,
            explored: FxHashMap::default(),
            breadth,
            all: draft.clone(),
            locked: draft,
            released: NEWCOMER + 1,
            effort: 0,
        }
    }

    /// Brings into play the movable bookings that a lifted piece could meet.
    pub fn explore(&mut self, index: usize) {
        let Some(Mover { job, is_explored: is_explored @ false, .. }) =
            self.pieces[index].mover.as_deref_mut()
        else {
            return;
        };
        *is_explored = true;
        let (window, mut unseen) = (job.open, Vec::new());
        for (index, stage) in job.stages.iter().enumerate() {
            for lane in job.lanes(index, self.breadth) {
                let pool = stage.choices.lanes[lane].pool;
                let explored = self.explored.entry(pool).or_default();
                let before = unseen.len();
                unseen.extend(window.without(explored).map(|range| (pool, range)));
                if unseen.len() > before {
                    *explored = Interval::union(explored.drain(..).chain([window]));
                }
            }
        }
        let plan = self.all.plan();
        for booking in unseen.into_iter().flat_map(|(pool, range)| plan.bookings_in(pool, range)) {
            if self.pieces.len() == MOST_PIECES {
                break;
            }
            if self.seen.insert(booking.id)
                && let Some(floor) = self.rules.floor(booking)
            {
                self.pieces.push(Piece::booked(booking, floor, plan.layout()));
            }
        }
    }

    /// Takes out of `locked` the pieces that have come into play since it was last used.
    fn catch_up(&mut self) {
        for piece in &self.pieces[self.released..] {
            self.locked.release(piece.request, &piece.home);
        }
        self.released = self.pieces.len();
    }

    /// Takes an unlocked piece out of its place.
    pub fn lift(&mut self, index: usize) {
        let piece = &mut self.pieces[index];
        piece.lift(self.all.plan());
        self.all.release(piece.request, piece.blocks());
    }

    /// Puts a lifted piece back where it was, whether or not there is room.
    pub fn put_back(&mut self, index: usize) {
        let piece = &mut self.pieces[index];
        self.all.hold(piece.request, piece.blocks());
        piece.state = State::Placed;
    }

    /// Locks a placed piece, or unlocks a locked one.
    pub fn set_locked(&mut self, index: usize, locked: bool) {
        let piece = &mut self.pieces[index];
        match (piece.state, locked) {
            (State::Placed, true) => self.locked.hold(piece.request, piece.blocks()),
            (State::Locked, false) => self.locked.release(piece.request, piece.blocks()),
            _ => return,
        }
        piece.state = if locked { State::Locked } else { State::Placed };
    }

    /// Gives a lifted piece the earliest gap, if there is one.
    pub fn place_in_gap(&mut self, index: usize) -> bool {
        self.effort += 1;
        let find = |job: &mut Job| placer::find_and_hold(&mut self.all, job, Style::Earliest);
        self.pieces[index].settle(State::Placed, find)
    }

    /// Locks a lifted piece in the earliest place, at least `delay` into its window, that the other
    /// locked pieces leave it. That may overbook: see [`Board::in_the_way_of`].
    pub fn place_over_unlocked(&mut self, index: usize, delay: Duration) -> bool {
        self.effort += 1;
        self.catch_up();
        let piece = &mut self.pieces[index];
        let found =
            piece.settle(State::Locked, |job| placer::find_later(&mut self.locked, job, delay));
        if found {
            self.all.hold(piece.request, piece.blocks());
        }
        found
    }

    /// The place in `rivals` of the first that shares the first overbooked stretch of a piece.
    /// `None` if the piece has its room, and `Some(None)` if no rival can give it that.
    pub fn in_the_way_of(&self, index: usize, rivals: &[usize]) -> Option<Option<usize>> {
        let (layout, own) = (self.all.plan().layout(), &self.pieces[index]);
        let (account, during) = self.all.shortfall(own.request, own.blocks())?;
        Some(rivals.iter().map(|&rival| &self.pieces[rival]).position(|piece| {
            piece.span.overlaps(during) && piece.weighs_on(account, own.request, during, layout)
        }))
    }

    /// The unlocked pieces that could be in the way of a piece.
    pub fn rivals_of(&self, index: usize) -> impl Iterator<Item = (usize, &Piece<'a>)> {
        let own = &self.pieces[index];
        let window = self.all.plan().layout().averaged_over(own.request);
        let near = Interval::new(own.span.start - window, own.span.end + window);
        let pieces = self.pieces.iter().enumerate();
        pieces.filter(move |(_, piece)| piece.span.overlaps(near) & (piece.state == State::Placed))
    }

    /// Sends home every piece that has room there, and proposes the rest of the moves.
    pub fn into_proposal(mut self) -> Option<Proposal> {
        let (newcomer, others) = self.pieces.split_first()?;
        let mut away: Vec<_> = others.iter().filter(|it| *it.home != *it.blocks()).collect();
        loop {
            let before = away.len();
            away.retain(|piece| {
                self.all.release(piece.request, piece.blocks());
                let is_home = self.all.try_hold(piece.request, &piece.home);
                if !is_home {
                    self.all.hold(piece.request, piece.blocks());
                }
                !is_home
            });
            if away.len() == before {
                break;
            }
        }
        let rebooked = |piece: &Piece| Some(piece.mover.as_ref()?.job.booking(piece.blocks()));
        let moved = away.into_iter().filter_map(|piece| {
            rebooked(piece)
                .filter(|new| piece.booking.is_none_or(|old| old.blocks() != new.blocks()))
        });
        Some(Proposal { booking: rebooked(newcomer)?, moved: moved.collect() })
    }
}
