//! An upper bound on the work that a batch can have accepted.
//!
//! Jobs are taken as liquid: any part of one may run, at any rate, anywhere in its window, and
//! needs only the resource that its work is measured in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use resplan_store::{Account, Interpreter, Interval, PoolId, SeriesSum, Time};

use super::packing::{Item, Packing};

/// Work that is measured in one resource.
struct Liquid {
    window: Interval,
    column: usize,
    work: f64,
}

/// The smaller of two bounds: all jobs on all their pools, and each set of pools by itself.
pub(super) fn most_work(packing: &Packing) -> f64 {
    let (mut groups, mut unbounded) = (BTreeMap::<Vec<PoolId>, Vec<Liquid>>::new(), 0.0);
    for item in &packing.items {
        let lanes = item.job.stages.iter().flat_map(|stage| &stage.choices.lanes);
        match liquids(packing, item) {
            Some(liquids) => {
                groups.entry(distinct(lanes.map(|lane| lane.pool))).or_default().extend(liquids)
            }
            None => unbounded += item.work,
        }
    }
    let apart: f64 =
        groups.iter().map(|(pools, liquids)| pour(packing, pools, liquids.iter())).sum();
    let together =
        pour(packing, &distinct(groups.keys().flatten().copied()), groups.values().flatten());
    unbounded + apart.min(together)
}

fn distinct(pools: impl Iterator<Item = PoolId>) -> Vec<PoolId> {
    let mut pools: Vec<_> = pools.collect();
    pools.sort_unstable();
    pools.dedup();
    pools
}

/// `None` for alternatives that are measured in different resources.
fn liquids(packing: &Packing, item: &Item) -> Option<Vec<Liquid>> {
    let (layout, request, window) =
        (packing.empty.plan().layout(), item.job.request(), item.job.open);
    let mut liquids = Vec::new();
    for stage in &request.stages {
        let weights = layout.weights(&stage.resources);
        let shares = weights.iter().map(|weight| {
            (weight.column, weight.amount as f64 / layout.totals()[weight.column] as f64)
        });
        let (column, share) = shares.max_by(|a, b| a.1.total_cmp(&b.1))?;
        liquids.push(Liquid {
            window,
            column,
            work: share * f64::from(stage.containers) * stage.duration.as_hours(),
        });
    }
    if request.interpreter != Interpreter::Any {
        return Some(liquids);
    }
    let column = liquids.first()?.column;
    liquids
        .iter()
        .all(|liquid| liquid.column == column)
        .then(|| vec![Liquid { window, column, work: item.work }])
}

/// How much of `liquids` the free room of `pools` takes. Serving the earliest deadline first is best.
fn pour<'a>(packing: &Packing, pools: &[PoolId], liquids: impl Iterator<Item = &'a Liquid>) -> f64 {
    let mut liquids: Vec<_> = liquids.collect();
    liquids.sort_by_key(|liquid| (liquid.column, liquid.window.start));
    let (totals, mut poured) = (packing.empty.plan().layout().totals(), 0.0);
    let Some(range) = liquids.iter().map(|liquid| liquid.window).reduce(Interval::hull) else {
        return 0.0;
    };
    let mut free = SeriesSum::new(totals.len());
    for series in pools.iter().filter_map(|&pool| packing.empty.free(Account::Pool(pool), "")) {
        free.add_series(series, range, |amount| amount.max(0));
    }
    let free = free.build();
    for alike in liquids.chunk_by(|a, b| a.column == b.column) {
        let column = alike[0].column;
        let mut edges: Vec<Time> =
            alike.iter().flat_map(|liquid| [liquid.window.start, liquid.window.end]).collect();
        edges.sort_unstable();
        let (mut left, mut open, mut arrived) =
            (Vec::from_iter(alike.iter().map(|liquid| liquid.work)), BinaryHeap::new(), 0);
        for stretch in edges.windows(2).map(|pair| Interval::new(pair[0], pair[1])) {
            while alike.get(arrived).is_some_and(|liquid| liquid.window.start <= stretch.start) {
                open.push(Reverse((alike[arrived].window.end, arrived)));
                arrived += 1;
            }
            let mut room: f64 = free
                .runs(stretch)
                .map(|(span, row)| {
                    row[column] as f64 / totals[column] as f64 * span.length().as_hours()
                })
                .sum();
            while let Some(&Reverse((deadline, index))) = open.peek().filter(|_| room > 0.0) {
                let part = if deadline > stretch.start { left[index].min(room) } else { 0.0 };
                (left[index], room, poured) = (left[index] - part, room - part, poured + part);
                if room > 0.0 {
                    open.pop();
                }
            }
        }
    }
    poured
}
