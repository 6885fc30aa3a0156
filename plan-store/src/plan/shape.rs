//! Whether a booking's blocks are what its request asks for.

use smallvec::{SmallVec, smallvec};

use crate::{Block, Booking, Interpreter, Interval, Layout, Percent, Stage, Standing, limits};

type Verdict = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Checks what the ledger's arithmetic relies on, which even restored bookings must meet.
pub(super) fn check_countable(booking: &Booking, layout: &Layout) -> Verdict {
    require(booking.blocks().len() <= limits::BLOCKS, "it has too many blocks")?;
    let queue = layout.queues().get(booking.request.queue_id().index());
    require(
        queue.map(|queue| &queue.name) == booking.request.queue.as_ref(),
        "its request was checked against another cluster",
    )?;
    for block in booking.blocks() {
        let stage = booking.request.stages.get(block.stage).ok_or("a block is of no stage")?;
        let pool = layout.pools().get(block.pool.index()).ok_or("a block is in no pool")?;
        require(block.containers > 0 && !block.span.is_empty(), "a block is empty")?;
        require(
            block.span.start.is_real() && block.span.end.is_real(),
            "a block lies outside the calendar",
        )?;
        for (node, amount) in pool.kind.resources.beside(&stage.resources) {
            require(amount <= node, "a container is larger than its node")?;
            require(
                amount.saturating_mul(block.containers.into()) <= limits::AMOUNT,
                "a block is larger than any cluster",
            )?;
        }
    }
    Ok(())
}

/// Checks windows, steps, labels, gangs and the order of stages. Blocks that `old` has too keep
/// their right to their pools, whatever has happened to the queue since.
pub(super) fn check_shape(booking: &Booking, old: Option<&Booking>, layout: &Layout) -> Verdict {
    let request = &booking.request;
    if booking.standing != Standing::Held {
        let end = booking.span().map_or(crate::Time::MIN, |span| span.end);
        let history = old.into_iter().flat_map(|old| old.blocks_before(end));
        return require(
            history.eq(booking.blocks().iter().copied()),
            "it keeps blocks that it never had",
        );
    }
    if booking.id.occurrence().is_none() {
        let asked = Interval::new(request.arrival.unwrap_or(crate::Time::MIN), request.deadline);
        require(asked.covers(booking.window), "its window is wider than was asked for")?;
    }
    let (queue, step) = (request.queue_id(), layout.settings().step);
    let mut spans: SmallVec<[Option<Interval>; 4]> = smallvec![None; request.stages.len()];
    for blocks in booking.blocks().chunk_by(|a, b| a.stage == b.stage) {
        let stage = &request.stages[blocks[0].stage];
        let partition_of = |block: &Block| {
            &layout.partitions()[layout.pools()[block.pool.index()].partition.index()]
        };
        for block in blocks {
            let partition = partition_of(block);
            let is_open = partition.share(queue) > Some(Percent::ZERO);
            let is_kept = || {
                old.is_some_and(|old| {
                    old.request.queue == request.queue && old.blocks().binary_search(block).is_ok()
                })
            };
            require(is_open || is_kept(), "its queue may not book that partition")?;
            require(
                request.labels_of(stage).matches(&partition.labels),
                "a block is on the wrong labels",
            )?;
            require(
                !stage.same_partition || partition.id == partition_of(&blocks[0]).id,
                "a stage spans partitions",
            )?;
            require(booking.window.covers(block.span), "a block lies outside the window")?;
            let is_on_step = step.floor(block.span.start) == block.span.start;
            let is_whole = block.span.length() == stage.duration;
            let is_older = || old.is_some_and(|old| continues(block, stage, old));
            require(is_on_step || is_older(), "a block is off the step")?;
            require(is_whole || is_older(), "a block has the wrong duration")?;
        }
        spans[blocks[0].stage] = Some(check_waves(blocks, stage, request.interpreter)?);
    }
    let wanted = if request.interpreter == Interpreter::Any { 1 } else { spans.len() };
    require(spans.iter().flatten().count() == wanted, "it has too few or too many stages")?;
    for (index, span) in spans.iter().enumerate() {
        for (before, span) in
            request.predecessors(index).filter_map(|before| spans[before].zip(*span))
        {
            require(
                before.end <= span.start,
                "a stage starts before one that it waits for has ended",
            )?;
            require(
                request.interpreter != Interpreter::OrderNoGap || before.end == span.start,
                "it has a gap between stages",
            )?;
        }
    }
    Ok(())
}

/// Whether `block` is one of `old`'s, lengthened as much as its stage was. It was booked on the
/// step of its day, which may since have changed.
fn continues(block: &Block, stage: &Stage, old: &Booking) -> bool {
    let Some(was) = old.request.stages.get(block.stage) else { return false };
    let end = block.span.end + was.duration - stage.duration;
    let before = Block { span: Interval::new(block.span.start, end), ..*block };
    old.blocks().binary_search(&before).is_ok()
}

/// Checks the blocks of one stage, and returns the time that they span.
fn check_waves(
    blocks: &[Block],
    stage: &Stage,
    interpreter: Interpreter,
) -> Result<Interval, &'static str> {
    let (mut span, mut total) = (blocks[0].span, 0);
    for wave in blocks.chunk_by(|a, b| a.span == b.span) {
        let together: u64 = wave.iter().map(|block| u64::from(block.containers)).sum();
        require(together.is_multiple_of(stage.gang.into()), "a gang is split in time")?;
        require(
            interpreter != Interpreter::OrderNoGap || wave[0].span.start <= span.end,
            "it has a gap inside a stage",
        )?;
        span = span.hull(wave[0].span);
        total += together;
    }
    require(total == u64::from(stage.containers), "a stage has the wrong number of containers")?;
    Ok(span)
}
