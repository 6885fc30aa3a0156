//! Choosing what to push out, and when to give up.

use resplan_store::Duration;

use super::board::{Board, NEWCOMER};
use super::piece::{Piece, State};
use crate::dice::Dice;

/// How many bookings are tried as the only one to move.
const SINGLE_MOVES: usize = 16;
/// How many searches for a place any newcomer gets.
const LEAST_EFFORT: usize = 100;
/// How many more one gets that outweighs everything around it; others get their part of that.
const MOST_EFFORT: f64 = 30_000.0;
/// A piece that fails more often than this is one of a few that keep pushing each other out. Such a
/// search seldom ends well, and would use up its effort.
const MOST_FAILURES: u32 = 40;
/// A booking with more than this part of the work in play pushes in rather than take a gap. Gaps
/// that large tend to lie far ahead, and the room that it leaves behind would go unused.
const HEAVY: f64 = 0.1;
/// How often a piece that has failed before tries a random start rather than the earliest.
const WANDER: f64 = 0.2;

/// Gives every piece a place, or gives up.
pub(super) fn rearrange(board: &mut Board) -> Option<()> {
    board.explore(NEWCOMER);
    if move_one(board) {
        return Some(());
    }
    board.rules.may_push.then_some(())?;
    let in_play: f64 = board.pieces.iter().map(|piece| piece.work).sum();
    let earned = MOST_EFFORT * board.pieces[NEWCOMER].work / in_play;
    let budget = board.effort + LEAST_EFFORT + earned as usize;
    let mut search =
        Search { board, lifted: Vec::new(), pushers: Vec::new(), dice: Dice::default() };
    search.push_in(NEWCOMER)?;
    while let Some(index) = search.take_hardest() {
        let piece = &search.board.pieces[index];
        (piece.failures <= MOST_FAILURES).then_some(())?;
        let is_heavy =
            piece.failures == 0 && piece.work > HEAVY * in_play && search.board.effort < budget;
        if is_heavy || !search.board.place_in_gap(index) {
            (search.board.effort < budget).then_some(())?;
            search.push_in(index)?;
        }
    }
    Some(())
}

/// Tries to make do with moving one booking. Large ones are the likeliest to make room, and of
/// those the smaller disturb less.
fn move_one(board: &mut Board) -> bool {
    let mut candidates: Vec<_> = (NEWCOMER + 1..board.pieces.len()).collect();
    let by_work = |&a: &usize, &b: &usize| {
        board.pieces[a].work.total_cmp(&board.pieces[b].work).then(a.cmp(&b))
    };
    let smaller = candidates.len().saturating_sub(SINGLE_MOVES);
    if smaller > 0 {
        candidates.select_nth_unstable_by(smaller, by_work);
    }
    candidates[smaller..].sort_unstable_by(by_work);
    candidates[smaller..].iter().any(|&index| {
        board.lift(index);
        if board.place_in_gap(NEWCOMER) {
            if board.place_in_gap(index) {
                return true;
            }
            board.lift(NEWCOMER);
        }
        board.put_back(index);
        false
    })
}

struct Search<'s, 'a> {
    board: &'s mut Board<'a>,
    lifted: Vec<usize>,
    /// The pieces that have pushed in, in order. No other is locked.
    pushers: Vec<usize>,
    dice: Dice,
}

impl Piece<'_> {
    /// How easily it should find another place.
    fn ease(&self) -> f64 {
        (self.slack.millis() + 1) as f64 / f64::from(1 + self.failures)
    }
}

impl Search<'_, '_> {
    fn take_hardest(&mut self) -> Option<usize> {
        let hardness = self.lifted.iter().map(|&index| -self.board.pieces[index].ease());
        Some(self.lifted.swap_remove(highest(hardness.enumerate())?))
    }

    /// Places a lifted piece, unlocking others if it must, and lifts what is then in its way.
    fn push_in(&mut self, index: usize) -> Option<()> {
        self.board.explore(index);
        let (window, mut unlocked) = (self.board.pieces[index].window(), Vec::new());
        while !self.place_somewhere(index) {
            self.board.pieces[index].failures += u32::from(unlocked.is_empty());
            let locked = self.pushers.iter().map(|&other| (other, &self.board.pieces[other]));
            let rivals = locked
                .filter(|(_, piece)| piece.state == State::Locked && piece.span.overlaps(window));
            let width = |piece: &Piece| piece.work / piece.length.as_hours();
            let widest = highest(rivals.map(|(other, piece)| {
                (other, piece.ease() * width(piece) / (1.0 + self.dice.roll()))
            }))?;
            self.board.set_locked(widest, false);
            unlocked.push(widest);
        }
        if let Err(place) = self.pushers.binary_search(&index) {
            self.pushers.insert(place, index);
        }
        let lightness = |(other, piece): (usize, &Piece)| (piece.ease() / piece.work, other);
        let mut rivals: Vec<_> = self.board.rivals_of(index).map(lightness).collect();
        rivals.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        let mut rivals: Vec<_> = rivals.into_iter().map(|(_, other)| other).collect();
        while let Some(place) = self.board.in_the_way_of(index, &rivals) {
            let victim = rivals.remove(place?);
            self.board.lift(victim);
            self.lifted.push(victim);
        }
        unlocked.into_iter().for_each(|other| self.board.set_locked(other, true));
        Some(())
    }

    /// Mostly as early as it goes, but not always, or two pieces would swap places for ever.
    fn place_somewhere(&mut self, index: usize) -> bool {
        let piece = &self.board.pieces[index];
        let delay =
            (piece.failures > 0 && self.dice.roll() < WANDER).then(|| self.dice.delay(piece.slack));
        delay.is_some_and(|delay| self.board.place_over_unlocked(index, delay))
            || self.board.place_over_unlocked(index, Duration::ZERO)
    }
}

fn highest(scores: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    scores.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}
