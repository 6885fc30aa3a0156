//! Placing a job as late as it goes, with a search that only finds the earliest.

use resplan_store::{Block, Draft, Duration, Interpreter, Interval, Step, Time};

use crate::job::{Blocks, Job};
use crate::placer::{self, Placer, Style};
use crate::stage::Slot;

/// Holds a place for `job` in which each stage is as late as those after it allow.
pub(super) fn place_late(draft: &mut Draft, job: &mut Job) -> Option<Blocks> {
    let (open, step) = (job.open, draft.plan().layout().settings().step);
    if job.request().interpreter == Interpreter::OrderNoGap {
        let earliest = placer::find(draft, job, Style::Earliest)?;
        let blocks = latest(earliest, open.end - job.shortest(), step, |from| {
            job.open.start = from;
            placer::find(draft, job, Style::Earliest)
        });
        job.open = open;
        draft.hold(job.request(), &blocks);
        return Some(blocks);
    }
    let (request, earliest) = (job.request(), placer::find_and_hold(draft, job, Style::Earliest)?);
    let (mut ends_by, mut blocks) = (vec![open.end; job.stages.len()], Blocks::new());
    for stage in request.stage_order().rev() {
        let own: Blocks = earliest.iter().filter(|block| block.stage == stage).copied().collect();
        if own.is_empty() {
            continue;
        }
        draft.release(request, &own);
        let (containers, gang, end) =
            (job.stages[stage].waiting, request.stages[stage].gang.into(), ends_by[stage]);
        let own = latest(own, end - job.stages[stage].shortest, step, |from| {
            let mut placer = Placer::new(draft, job, Style::Earliest);
            placer
                .place_early(Slot {
                    stage,
                    range: Interval::new(from, end),
                    containers,
                    gang,
                    unbroken_from: None,
                })
                .ok()?;
            let found = placer.blocks.clone();
            placer.undo_to(0);
            Some(found)
        });
        draft.hold(request, &own);
        request
            .predecessors(stage)
            .for_each(|before| ends_by[before] = ends_by[before].min(start_of(&own)));
        blocks.extend(own);
    }
    Some(blocks)
}

fn start_of(blocks: &[Block]) -> Time {
    blocks.iter().map(|block| block.span.start).min().unwrap_or(Time::MAX)
}

/// The latest of `best` and of what `earliest_from` finds, which starts by `last`. It tries `last`
/// itself, and then halves what is left.
fn latest(
    mut best: Blocks,
    mut last: Time,
    step: Step,
    mut earliest_from: impl FnMut(Time) -> Option<Blocks>,
) -> Blocks {
    let mut from = last;
    while start_of(&best) < last {
        match earliest_from(from) {
            Some(later) => best = later,
            None => last = from - step.length(),
        }
        from = step.ceil(
            start_of(&best)
                + Duration::from_millis((last - start_of(&best)).millis().div_euclid(2) + 1),
        );
    }
    best
}
