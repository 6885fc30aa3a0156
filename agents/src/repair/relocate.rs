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

/// The bookings that follow nodes which went from the first pool of each of `moves` to the second,
/// as far as they have to and may. Their times stay. See [`InMemoryPlan::relocate`].
pub fn follow_nodes(
    plan: &InMemoryPlan,
    moves: &BTreeSet<(PoolId, PoolId)>,
    now: Time,
) -> Vec<Arc<Booking>> {
    let mut hits = Hit::find(plan, Interval::since(now));
    // What has not started can still be moved in time.
    hits.sort_by_key(|hit| !hit.booking.starts_before(now));
    let mut draft = nodes_alone(plan, now);
    let follow = |Hit { booking, .. }| {
        let mut blocks = booking.blocks().to_vec();
        for &(from, to) in moves {
            for index in 0..blocks.len() {
                let Block { pool, span, containers, .. } = blocks[index];
                if pool == from && span.end > now && containers > 0 {
                    shift(&mut draft, &booking, &mut blocks, index, to, now);
                }
            }
        }
        blocks.retain(|block| block.containers > 0);
        Some(Arc::new(booking.moved_to(&blocks))).filter(|new| *new != booking)
    };
    hits.into_iter().filter_map(follow).collect()
}

/// Moves the containers of one of `blocks` that have no room to the pool `to`, if they may go there.
fn shift(
    draft: &mut Draft,
    booking: &Booking,
    blocks: &mut Vec<Block>,
    index: usize,
    to: PoolId,
    now: Time,
) -> Option<()> {
    let (layout, request, block) = (draft.plan().layout(), &*booking.request, blocks[index]);
    let stage = &request.stages[block.stage];
    let choices = layout.choices(request.queue_id(), request.labels_of(stage), &stage.resources);
    let lane = |pool| choices.lanes.iter().find(|lane| lane.pool == pool);
    let target = lane(to)?;
    let room = |draft: &Draft, lane: &Lane, span: Interval| {
        let (from, length, most) = (span.start, span.length(), block.containers.into());
        let fit = Fit { from, latest: from, length, least: 1, most };
        draft.opening(Account::Pool(lane.pool), "", &lane.weights, fit).count as u32
    };
    draft.release(request, &[block]);
    let ahead = block.span.intersection(Interval::since(now));
    let lacking = block.containers - lane(block.pool).map_or(0, |own| room(draft, own, ahead));
    let mut going = lacking.min(room(draft, target, block.span));
    if stage.same_partition && layout.pools()[block.pool.index()].partition != target.partition {
        let goes_whole = block.containers == stage.containers
            && room(draft, target, block.span) == stage.containers;
        going = if goes_whole && lacking > 0 { stage.containers } else { 0 };
    }
    let gone = Block { pool: to, containers: going, ..block };
    blocks[index].containers -= going;
    draft.hold(request, &[blocks[index], gone]);
    match blocks.iter_mut().find(|it| (it.stage, it.span, it.pool) == (gone.stage, gone.span, to)) {
        Some(there) => there.containers += going,
        None => blocks.push(gone),
    }
    Some(())
}
