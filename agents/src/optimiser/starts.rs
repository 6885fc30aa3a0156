//! The starts that the solver may choose from.

use std::collections::BTreeSet;

use resplan_store::{Account, Interpreter, Interval, Time};

use super::packing::Packing;

/// Every start that a best packing of `chosen` could need, in order; `None` if there are more than
/// `most`.
///
/// Blocks can be slid earlier until each starts with its window, when room comes free, or when
/// another ends. So the starts are those of the first two kinds, plus sums of durations.
pub(super) fn all_starts(packing: &Packing, chosen: &[usize], most: usize) -> Option<Vec<Time>> {
    let jobs = || chosen.iter().map(|&index| &packing.items[index].job);
    let range = jobs().map(|job| job.open).reduce(Interval::hull)?;
    let mut starts: BTreeSet<Time> = jobs().map(|job| job.open.start).collect();
    for job in jobs() {
        for choices in job.stages.iter().map(|stage| &stage.choices) {
            let pools = choices.lanes.iter().map(|lane| Account::Pool(lane.pool));
            let accounts = pools.chain(choices.gates.iter().map(|gate| Account::Limit(gate.limit)));
            for free in
                accounts.filter_map(|account| packing.draft.free(account, &job.request().user))
            {
                starts.extend(free.runs(job.open).map(|(span, _)| span.start).take(most + 1));
            }
        }
        (starts.len() <= most).then_some(())?;
    }
    let shift = |starts: &mut BTreeSet<Time>, by: &dyn Fn(Time) -> Time| {
        let shifted: Vec<_> =
            starts.iter().map(|&start| by(start)).filter(|&start| range.contains(start)).collect();
        let before = starts.len();
        starts.extend(shifted);
        (starts.len() <= most).then_some(starts.len() > before)
    };
    for job in jobs() {
        for stage in &job.request().stages {
            for _ in 0..stage.containers / stage.gang {
                if !shift(&mut starts, &|start| start + stage.duration)? {
                    break;
                }
            }
        }
    }
    // A chain without gaps can be held up by any of its stages, and so start before that one.
    for job in jobs().filter(|job| job.request().interpreter == Interpreter::OrderNoGap) {
        for stage in &job.request().stages {
            shift(&mut starts, &|start| start - stage.duration)?;
        }
    }
    Some(starts.into_iter().collect())
}

/// The starts at which `chosen` start and end at the moment, and those of their windows.
pub(super) fn present_starts(packing: &Packing, chosen: &[usize]) -> Vec<Time> {
    let mut starts = BTreeSet::new();
    for item in chosen.iter().map(|&index| &packing.items[index]) {
        let latest = item.job.open.end - item.job.shortest();
        starts.extend([item.job.open.start, latest]);
        starts.extend(
            item.blocks.iter().flatten().flat_map(|block| [block.span.start, block.span.end]),
        );
    }
    starts.into_iter().collect()
}
