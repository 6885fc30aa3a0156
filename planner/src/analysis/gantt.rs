//! The reservations of a range as rows, the largest first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use resplan_store::{Booking, BookingId, Duration, Interval, Request, Standing};

use super::{Scope, extent_of, hours};
use crate::api::{Bar, Gantt, GanttRow, Stretch};
use crate::outcome::Utc;

/// What the `status` of a row can be.
pub(crate) const STATUSES: [&str; 4] = ["accepted", "at-risk", "evicted", "cancelled"];

/// Which rows to give, and how finely.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows<'a> {
    /// What they are ranked by.
    pub resource: &'a str,
    /// Only those of this status.
    pub status: Option<&'a str>,
    /// The bookings that are at risk.
    pub at_risk: &'a BTreeSet<BookingId>,
    /// How many to pass over.
    pub offset: usize,
    /// How many to give.
    pub limit: usize,
    /// Gaps that are shorter than the range divided by this are closed.
    pub points: usize,
}

impl<'a> Scope<'a> {
    /// The reservations that are `wanted` and hold something in the scope, or have lost it.
    pub(crate) fn gantt(&self, rows: Rows<'a>, wanted: impl Fn(&Request) -> bool) -> Gantt {
        let place = |booking: &'a Arc<Booking>| {
            let span = self.span_of(booking).filter(|_| wanted(&booking.request))?;
            Some((&**booking, span))
        };
        let near = self
            .plan
            .overlapping(self.labels, self.range)
            .into_iter()
            .chain(self.plan.lost_bookings());
        let in_range = near.filter_map(place).filter(|(_, span)| span.overlaps(self.range));
        let mut in_range: Vec<_> = in_range.map(|(booking, _)| booking).collect();
        in_range.sort_unstable_by_key(|booking| booking.id);
        in_range.dedup_by_key(|booking| booking.id);
        let weigh = |bookings: &[&'a Booking]| {
            let all = bookings.iter().flat_map(|booking| self.holdings(booking, rows.resource));
            all.fold(0.0, |sum, (span, amount)| sum + hours(span, amount))
        };
        let mut ranked: Vec<_> = in_range
            .chunk_by(|a, b| a.id.reservation == b.id.reservation)
            .map(|bookings| (weigh(bookings), status(bookings, rows.at_risk), bookings))
            .filter(|(_, status, _)| rows.status.is_none_or(|wanted| wanted == *status))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let gap = Duration::from_millis(self.range.length().millis() / rows.points.max(1) as i64);
        let page = ranked.iter().skip(rows.offset).take(rows.limit);
        let items = page.map(|&(hours, status, bookings)| self.row(bookings, status, hours, gap));
        let items: Vec<_> = items.collect();
        let all = self.plan.bookings().filter_map(place);
        let spans = all.map(|(booking, span)| (span, booking.id.occurrence().is_some()));
        let extent = items.is_empty().then(|| extent_of(spans)).flatten().map(stretch);
        Gantt { total: ranked.len(), extent, items }
    }

    /// When `booking` is on these nodes; its window, if it could have been and has no place.
    fn span_of(&self, booking: &'a Booking) -> Option<Interval> {
        let held = self.blocks(booking).map(|block| block.span).reduce(Interval::hull);
        let request = &booking.request;
        let could_run_here = || {
            let mut pools = self.plan.layout().pools_matching(self.labels);
            let labels = || request.stages.iter().map(|stage| request.labels_of(stage));
            pools.any(|pool| labels().any(|labels| labels.matches(&pool.kind.labels)))
        };
        if booking.standing.is_lost() && could_run_here() { Some(booking.window) } else { held }
    }

    /// `bookings` are those of one reservation, and at least one.
    fn row(&self, bookings: &[&'a Booking], status: &str, hours: f64, gap: Duration) -> GanttRow {
        let (id, request) = (bookings[0].id, &bookings[0].request);
        let windows = |lost| {
            let chosen = bookings.iter().filter(|booking| booking.standing.is_lost() == lost);
            joined(chosen.map(|booking| booking.window).collect(), gap).collect()
        };
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for booking in bookings {
            for block in self.blocks(booking) {
                let name = &booking.request.stages[block.stage].name;
                stages.entry((block.stage, name)).or_default().push(block.span);
            }
        }
        let bars = stages.into_iter().flat_map(|((stage, name), spans)| {
            let name = name.as_ref().map(ToString::to_string);
            joined(spans, gap).map(move |during| Bar { stage, name: name.clone(), during })
        });
        GanttRow {
            id: id.reservation.0,
            name: request.name.to_string(),
            user: request.user.to_string(),
            queue: request.queue_name().to_owned(),
            status: status.to_owned(),
            repeats: id.occurrence().is_some(),
            hours,
            windows: windows(false),
            lost: windows(true),
            bars: bars.collect(),
        }
    }
}

fn status(bookings: &[&Booking], at_risk: &BTreeSet<BookingId>) -> &'static str {
    let [accepted, risky, evicted, cancelled] = STATUSES;
    if bookings.iter().any(|booking| at_risk.contains(&booking.id)) {
        risky
    } else if bookings.iter().any(|booking| booking.standing == Standing::Held) {
        accepted
    } else if bookings.iter().any(|booking| booking.standing.is_lost()) {
        evicted
    } else {
        cancelled
    }
}

/// `spans` in order, with those that are no more than `gap` apart made one.
fn joined(mut spans: Vec<Interval>, gap: Duration) -> impl Iterator<Item = Stretch> {
    spans.sort_unstable();
    spans.dedup_by(|later, kept| {
        let is_near = later.start <= kept.end + gap;
        if is_near {
            *kept = kept.hull(*later);
        }
        is_near
    });
    spans.into_iter().map(stretch)
}

fn stretch(span: Interval) -> Stretch {
    Stretch { start: Utc(span.start), end: Utc(span.end) }
}
