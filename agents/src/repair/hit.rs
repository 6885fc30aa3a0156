//! Which bookings a shortage hits, and which of those cannot stay.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use resplan_store::{Block, Booking, Draft, InMemoryPlan, Interval, PoolId, Standing, Time, View};

/// A booking that holds something during a shortage.
pub(super) struct Hit {
    pub booking: Arc<Booking>,
    pub work: f64,
    pub pool: PoolId,
    pub during: Interval,
}

impl Hit {
    /// Those of the shortages in `range`; the one most worth keeping first.
    pub fn find(plan: &InMemoryPlan, range: Interval) -> Vec<Self> {
        let (layout, mut hits) = (plan.layout(), BTreeMap::new());
        for (during, pool, account) in plan.shortages(range.start) {
            let short = during.intersection(range);
            let holds = |booking: &&Arc<Booking>| {
                let mut blocks = booking.blocks().iter().filter(|block| block.span.overlaps(short));
                booking.standing == Standing::Held
                    && blocks.any(|block| account.charges("", &booking.request, block, layout))
            };
            for booking in plan.bookings_in(pool, short).filter(holds) {
                hits.entry(booking.id).or_insert_with(|| Self {
                    booking: Arc::clone(booking),
                    work: layout.work(&booking.request),
                    pool,
                    during,
                });
            }
        }
        let mut hits: Vec<_> = hits.into_values().collect();
        hits.sort_by(|a, b| b.worth(a));
        hits
    }

    pub fn priority(&self) -> i32 {
        self.booking.request.priority
    }

    pub fn worth(&self, other: &Self) -> Ordering {
        self.priority().cmp(&other.priority()).then(self.work.total_cmp(&other.work))
    }

    /// Up to the end of `range`, its blocks that have started by its start, or the others.
    fn blocks(&self, range: Interval, started: bool) -> Vec<Block> {
        let blocks = self
            .booking
            .blocks()
            .iter()
            .filter(|block| (block.span.start < range.start) == started);
        blocks
            .map(|block| Block {
                span: Interval::new(block.span.start, block.span.end.min(range.end)),
                ..*block
            })
            .filter(|block| !block.span.is_empty())
            .collect()
    }
}

/// The room from `now` on, under only those limits that the scheduler cannot exceed.
pub(super) fn nodes_alone(plan: &InMemoryPlan, now: Time) -> Draft<'_> {
    Draft::new(plan, View { bookings: true, policy: false }).since(now)
}

/// The hits that cannot stay where they are, each with whether its running blocks can.
/// Running work has first call, since it cannot move.
pub(super) fn displaced<'h>(
    plan: &InMemoryPlan,
    hits: &'h [Hit],
    range: Interval,
) -> Vec<(&'h Hit, bool)> {
    let mut draft = nodes_alone(plan, range.start);
    for hit in hits {
        draft.release(
            &hit.booking.request,
            &[hit.blocks(range, true), hit.blocks(range, false)].concat(),
        );
    }
    let runs_on: Vec<bool> = hits
        .iter()
        .map(|hit| draft.try_hold(&hit.booking.request, &hit.blocks(range, true)))
        .collect();
    let mut order: Vec<usize> = (0..hits.len()).collect();
    order.sort_by_key(|&index| hits[index].booking.request.movable);
    order.retain(|&index| {
        !(runs_on[index]
            && draft.try_hold(&hits[index].booking.request, &hits[index].blocks(range, false)))
    });
    order.sort_unstable();
    order.into_iter().map(|index| (&hits[index], runs_on[index])).collect()
}
