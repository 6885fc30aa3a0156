//! Capacity, booked and free over time, thinned so that the peaks stay.

use std::ops::Range;

use resplan_store::{Duration, Interval, Request, Time};
use rustc_hash::FxHashMap;

use super::{Scope, hours};
use crate::api::{Holder, Room, Stack, StackBy};
use crate::outcome::Utc;

/// As many as a chart has colours that can be told apart.
const HOLDERS: usize = 8;

/// A stretch in which neither the capacity nor the free room changes.
struct Run<'a> {
    span: Interval,
    capacity: &'a [i64],
    free: &'a [i64],
}

impl Run<'_> {
    fn booked(&self, column: usize) -> i64 {
        self.capacity[column].saturating_sub(self.free[column])
    }
}

impl Scope<'_> {
    /// The room: exactly if that takes no more than `points` items, else in equal parts.
    pub fn rooms(&self, points: usize) -> Vec<Room> {
        self.with_runs(|runs| self.rooms_of(runs, &self.parts(runs, [], points)))
    }

    /// The same as [`rooms`](Self::rooms), and who holds `resource` in each. Only requests that
    /// `is_visible` are named. `None` if the cluster has no such resource.
    pub(crate) fn stacked(
        &self,
        points: usize,
        resource: &str,
        by: StackBy,
        is_visible: impl Fn(&Request) -> bool,
    ) -> Option<(Vec<Room>, Stack)> {
        let layout = self.plan.layout();
        let column = layout.resources().iter().position(|name| name == resource)?;
        let mut held = FxHashMap::<&str, Vec<(Interval, i64)>>::default();
        for booking in self.plan.bookings() {
            let mut holdings = self.holdings(booking, resource).filter(|it| it.1 > 0).peekable();
            if holdings.peek().is_some() && is_visible(&booking.request) {
                let name = match by {
                    StackBy::User => &booking.request.user,
                    StackBy::Queue => booking.request.queue_name(),
                };
                held.entry(name).or_default().extend(holdings);
            }
        }
        let total = |all: &[_]| all.iter().map(|&(span, amount)| hours(span, amount)).sum::<f64>();
        let mut held: Vec<_> =
            held.into_iter().map(|(name, all)| (total(&all), name, all)).collect();
        held.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        held.truncate(HOLDERS);

        Some(self.with_runs(|runs| {
            // One holder can take over from another with no change in the total.
            let spans = held.iter().flat_map(|(.., all)| all).map(|(span, _)| span);
            let parts = self.parts(runs, spans.flat_map(|span| [span.start, span.end]), points);
            let peak_of = |part: &Interval| {
                let fullest = runs[within(runs, *part)].iter().rev();
                let fullest = fullest.max_by_key(|run| run.booked(column));
                fullest.map_or(part.start, |run| run.span.start.max(part.start))
            };
            let peaks: Vec<_> = parts.iter().map(peak_of).collect();
            let holders = held.iter().map(|(hours, name, all)| Holder {
                name: (*name).to_owned(),
                hours: *hours,
                amounts: sums_at(&peaks, all),
            });
            let pools = layout.pools_matching(self.labels);
            let sizes =
                pools.map(|pool| pool.kind.resources.get(resource).saturating_mul(pool.nodes));
            let stack = Stack {
                resource: resource.to_owned(),
                installed: sizes.fold(0, i64::saturating_add),
                capacity_hours: runs.iter().map(|run| hours(run.span, run.capacity[column])).sum(),
                booked_hours: runs.iter().map(|run| hours(run.span, run.booked(column))).sum(),
                holders: holders.collect(),
            };
            (self.rooms_of(runs, &parts), stack)
        }))
    }

    fn with_runs<T>(&self, then: impl FnOnce(&[Run]) -> T) -> T {
        let capacity = self.plan.capacity(self.labels, self.range);
        let free = self.plan.available(self.labels, self.range);
        let (mut capacities, mut frees) = (capacity.runs().peekable(), free.runs().peekable());
        let mut runs = Vec::new();
        while let (Some(&(a, capacity)), Some(&(b, free))) = (capacities.peek(), frees.peek()) {
            let span = a.intersection(b);
            runs.push(Run { span, capacity, free });
            capacities.next_if(|_| a.end == span.end);
            frees.next_if(|_| b.end == span.end);
        }
        then(&runs)
    }

    /// The range, cut where runs start and at `cuts`; in equal parts if those are too many.
    fn parts(
        &self,
        runs: &[Run],
        cuts: impl IntoIterator<Item = Time>,
        points: usize,
    ) -> Vec<Interval> {
        let range = self.range;
        let mut starts: Vec<_> = runs.iter().map(|run| run.span.start).collect();
        if starts.len() <= points {
            starts.extend(cuts.into_iter().filter(|&cut| cut < range.end));
            starts.sort_unstable();
            starts.dedup();
        }
        if starts.len() > points {
            let width = range.length().millis().unsigned_abs().div_ceil(points as u64) as i64;
            let part = |index| range.start + Duration::from_millis(width).times(index);
            starts = (0..).map(part).take_while(|start| *start < range.end).collect();
        }
        let ends = starts.iter().skip(1).chain([&range.end]);
        starts.iter().zip(ends).map(|(&start, &end)| Interval::new(start, end)).collect()
    }

    fn rooms_of(&self, runs: &[Run], parts: &[Interval]) -> Vec<Room> {
        let room = |part: &Interval| {
            let runs = &runs[within(runs, *part)];
            let amounts = |pick: &dyn Fn(usize) -> Option<i64>| {
                let names = self.plan.layout().resources().iter().enumerate();
                names.map(|(column, name)| (name.to_string(), pick(column).unwrap_or(0))).collect()
            };
            Room {
                start: Utc(part.start),
                end: Utc(part.end),
                capacity: amounts(&|column| runs.iter().map(|run| run.capacity[column]).min()),
                booked: amounts(&|column| runs.iter().map(|run| run.booked(column)).max()),
                free: amounts(&|column| runs.iter().map(|run| run.free[column]).min()),
            }
        };
        parts.iter().map(room).collect()
    }
}

/// The indices of the runs that overlap `part`.
fn within(runs: &[Run], part: Interval) -> Range<usize> {
    let first = runs.partition_point(|run| run.span.end <= part.start);
    first..runs.partition_point(|run| run.span.start < part.end)
}

/// What `holdings` add up to at each of `times`, which are in order.
fn sums_at(times: &[Time], holdings: &[(Interval, i64)]) -> Vec<i64> {
    let mut changes = vec![0_i128; times.len() + 1];
    for &(span, amount) in holdings {
        changes[times.partition_point(|&time| time < span.start)] += i128::from(amount);
        changes[times.partition_point(|&time| time < span.end)] -= i128::from(amount);
    }
    let sums = changes[..times.len()].iter().scan(0, |sum, change| {
        *sum += change;
        Some(i64::try_from(*sum).unwrap_or(i64::MAX))
    });
    sums.collect()
}
