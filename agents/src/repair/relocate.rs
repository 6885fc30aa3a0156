//! Keeping bookings on nodes that have got other labels or another size.
//!
//! Such a node joins another pool, and leaves its own short. Nothing was lost, though, and the
//! containers that were promised it can stay on it, even those that are running.

use std::collections::BTreeSet;
use std::sync::Arc;

use resplan_store::{
    Account, Block, Booking, Draft, Fit, InMemoryPlan, Interval, Lane, PoolId, Time,
};

use super::hit::{Hit, nodes_alone};
use crate::dice::Dice;

/// The plan does not know which running containers share a node, so it tries this many guesses.
const GUESSES: usize = 32;

type Moves = BTreeSet<(PoolId, PoolId)>;

/// The bookings that follow nodes which went from the first pool of each of `moves` to the second,
/// as far as they have to and may. Their times stay. See [`InMemoryPlan::relocate`].
pub fn follow_nodes(plan: &InMemoryPlan, moves: &Moves, now: Time) -> Vec<Arc<Booking>> {
    let hits = Hit::find(plan, Interval::since(now)).into_iter().map(|hit| hit.booking);
    let (mut running, waiting): (Vec<_>, Vec<_>) = hits.partition(|it| it.starts_before(now));
    // What has not started can still be moved in time, so it has no say in who follows first.
    let mut start = nodes_alone(plan, now);
    waiting.iter().for_each(|booking| start.release(&booking.request, booking.blocks()));
    let guess = |running: &[Arc<Booking>]| {
        let mut draft = start.clone();
        let new: Vec<_> = running.iter().map(|it| follow(&mut draft, it, moves, now)).collect();
        let short = new.iter().filter(|it| draft.shortfall(&it.request, it.blocks()).is_some());
        (short.count(), new, draft)
    };
    let (mut best, mut dice) = (guess(&running), Dice::default());
    for _ in 1..GUESSES {
        if best.0 == 0 {
            break;
        }
        dice.keep(&mut running, usize::MAX);
        best = std::cmp::min_by_key(best, guess(&running), |(short, ..)| *short);
    }
    let (_, mut followed, mut draft) = best;
    for booking in &waiting {
        draft.hold(&booking.request, booking.blocks());
        followed.push(follow(&mut draft, booking, moves, now));
    }
    followed.retain(|new| plan.booking(new.id) != Some(new));
    followed
}

fn follow(draft: &mut Draft, booking: &Booking, moves: &Moves, now: Time) -> Arc<Booking> {
    let mut blocks = Vec::new();
    for stage in booking.blocks().chunk_by(|a, b| a.stage == b.stage) {
        let mut stage = stage.to_vec();
        for &(from, to) in moves {
            shift(draft, booking, &mut stage, [from, to], now);
        }
        blocks.extend(stage);
    }
    Arc::new(booking.moved_to(&blocks))
}

/// Moves the containers of one stage that have no room in `from` to `to`, if they may go there.
fn shift(
    draft: &mut Draft,
    booking: &Booking,
    blocks: &mut Vec<Block>,
    [from, to]: [PoolId; 2],
    now: Time,
) -> Option<()> {
    let (layout, request) = (draft.plan().layout(), &*booking.request);
    let stage = &request.stages[blocks.iter().find(|block| block.pool == from)?.stage];
    let choices = layout.choices(request.queue_id(), request.labels_of(stage), &stage.resources);
    let lane = |pool| choices.lanes.iter().find(|lane| lane.pool == pool);
    let target = lane(to)?;
    if stage.same_partition && layout.pools()[from.index()].partition != target.partition {
        draft.shortfall(request, blocks)?;
        let moved: Vec<_> = blocks.iter().map(|&block| Block { pool: to, ..block }).collect();
        draft.release(request, blocks);
        match blocks.iter().all(|block| block.pool == from) && draft.try_hold(request, &moved) {
            true => *blocks = moved,
            false => draft.hold(request, blocks),
        }
        return Some(());
    }
    for index in 0..blocks.len() {
        let block = blocks[index];
        if block.pool != from || block.span.end <= now {
            continue;
        }
        draft.release(request, &[block]);
        let room = |lane: &Lane| {
            let (from, most) = (block.span.start.max(now), block.containers.into());
            let fit = Fit { from, latest: from, length: block.span.end - from, least: 1, most };
            draft.opening(Account::Pool(lane.pool), "", &lane.weights, fit).count as u32
        };
        let going = (block.containers - lane(from).map_or(0, room)).min(room(target));
        let gone = Block { pool: to, containers: going, ..block };
        blocks[index].containers -= going;
        draft.hold(request, &[blocks[index], gone]);
        match blocks.iter_mut().find(|it| (it.span, it.pool) == (gone.span, to)) {
            Some(there) => there.containers += going,
            None => blocks.push(gone),
        }
    }
    blocks.retain(|block| block.containers > 0);
    Some(())
}
