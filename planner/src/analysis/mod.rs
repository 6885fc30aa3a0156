//! A plan as analysts see it: room over time, who holds it, what was turned away, and what another
//! cluster would change. The server, the command line and reports all ask here.

pub mod compare;
pub mod csv;
pub(crate) mod gantt;
mod sheet;
pub(crate) mod shortfall;
mod timeline;

use std::collections::BTreeMap;

use resplan_store::{Block, Booking, InMemoryPlan, Interval, LabelExpression, Layout, Name};

pub use sheet::Sheet;

/// The part of a plan that is being looked at.
#[derive(Clone, Debug)]
pub struct Scope<'a> {
    plan: &'a InMemoryPlan,
    labels: &'a LabelExpression,
    range: Interval,
    /// By pool.
    is_matching: Vec<bool>,
}

impl<'a> Scope<'a> {
    /// The nodes under `labels`, during `range`.
    pub fn new(plan: &'a InMemoryPlan, labels: &'a LabelExpression, range: Interval) -> Self {
        let pools = plan.layout().pools().iter();
        let is_matching = pools.map(|pool| labels.matches(&pool.kind.labels)).collect();
        Self { plan, labels, range, is_matching }
    }

    /// The blocks of `booking` on these nodes, at any time.
    fn blocks(&self, booking: &'a Booking) -> impl Iterator<Item = &'a Block> {
        booking.blocks().iter().filter(|block| self.is_matching[block.pool.index()])
    }

    /// When `booking` holds something in the scope, and how much of `resource` that is.
    fn holdings(
        &self,
        booking: &'a Booking,
        resource: &'a str,
    ) -> impl Iterator<Item = (Interval, i64)> {
        self.blocks(booking).filter(|block| block.span.overlaps(self.range)).map(|block| {
            let each = booking.request.stages[block.stage].resources.get(resource);
            (block.span.intersection(self.range), each.saturating_mul(block.containers.into()))
        })
    }
}

/// From the first start to the last end of `spans`, each marked if it belongs to a series. Series
/// count only if there is nothing else, since an endless one would stretch any view.
fn extent_of(spans: impl Iterator<Item = (Interval, bool)>) -> Option<Interval> {
    let mut hulls = [None; 2];
    for (span, repeats) in spans {
        let hull: &mut Option<Interval> = &mut hulls[usize::from(repeats)];
        *hull = Some(hull.map_or(span, |hull| hull.hull(span)));
    }
    hulls[0].or(hulls[1])
}

/// The time that the one-offs of `plan` span, or its series if it has no one-offs.
pub fn extent(plan: &InMemoryPlan) -> Option<Interval> {
    let span = |booking: &Booking| Some((booking.span()?, booking.id.occurrence().is_some()));
    extent_of(plan.bookings().filter_map(|booking| span(booking)))
}

/// How many nodes carry each label that some pool has.
pub(crate) fn carriers(layout: &Layout) -> BTreeMap<&Name, i64> {
    let mut carriers = BTreeMap::new();
    for pool in layout.pools() {
        for label in pool.kind.labels.as_slice() {
            *carriers.entry(label).or_default() += pool.nodes;
        }
    }
    carriers
}

fn hours(span: Interval, amount: i64) -> f64 {
    span.length().as_hours() * amount as f64
}
