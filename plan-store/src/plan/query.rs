//! Reading a plan. Every query takes its labels explicitly.
//!
//! Queries see bookings only. The occurrences of a series become bookings when the reservation
//! system expands it over a range.

use std::sync::Arc;

use super::InMemoryPlan;
use crate::ledger::{Account, PoolBook};
use crate::series::{Series, SeriesSum};
use crate::{
    Booking, BookingId, Interval, LabelExpression, Limit, Name, PoolId, Recurring, Request,
    ReservationId, Time,
};

/// Amounts of named resources over a range of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    resources: Vec<Name>,
    range: Interval,
    series: Series,
}

impl Timeline {
    /// The name of each column.
    pub fn resources(&self) -> &[Name] {
        &self.resources
    }

    /// The stretches over which nothing changes, with a column for each resource.
    pub fn runs(&self) -> impl Iterator<Item = (Interval, &[i64])> {
        self.series.runs(self.range)
    }

    /// The amount of `resource` at `time`; zero outside the range.
    pub fn amount(&self, resource: &str, time: Time) -> i64 {
        let column = self.resources.iter().position(|name| name == resource);
        column.and_then(|column| self.series.at(time).get(column).copied()).unwrap_or(0)
    }
}

impl InMemoryPlan {
    /// The booking of that name.
    pub fn booking(&self, id: BookingId) -> Option<&Arc<Booking>> {
        self.bookings.get(&id)
    }

    /// Every booking, by name.
    pub fn bookings(&self) -> impl ExactSizeIterator<Item = &Arc<Booking>> {
        self.bookings.values()
    }

    /// The bookings that have lost their place or never found one, by name.
    pub fn lost_bookings(&self) -> impl Iterator<Item = &Arc<Booking>> {
        self.lost.iter().filter_map(|id| self.bookings.get(id))
    }

    /// The series of that name.
    pub fn series(&self, id: ReservationId) -> Option<&Arc<Recurring>> {
        self.series.get(&id)
    }

    /// Every series, by name.
    pub fn all_series(&self) -> impl ExactSizeIterator<Item = &Arc<Recurring>> {
        self.series.values()
    }

    /// What the reservation of that name asks for.
    pub fn request(&self, id: ReservationId) -> Option<&Arc<Request>> {
        let series = self.series(id).map(|series| &series.request);
        series.or_else(|| self.booking(BookingId::once(id)).map(|booking| &booking.request))
    }

    /// The bookings of one reservation, in the order of their occurrences.
    pub fn bookings_of(&self, id: ReservationId) -> impl DoubleEndedIterator<Item = &Arc<Booking>> {
        self.bookings
            .range(BookingId::once(id)..=BookingId::occurring(id, Time::MAX))
            .map(|(_, booking)| booking)
    }

    /// The bookings that hold something of `pool` during `range`, in no useful order.
    pub fn bookings_in(
        &self,
        pool: PoolId,
        range: Interval,
    ) -> impl Iterator<Item = &Arc<Booking>> {
        self.named_bookings_in(pool, range).map(|(_, booking)| booking)
    }

    fn named_bookings_in(
        &self,
        pool: PoolId,
        range: Interval,
    ) -> impl Iterator<Item = (BookingId, &Arc<Booking>)> {
        self.indexes
            .get(pool.index())
            .into_iter()
            .flat_map(move |index| index.overlapping(pool, range))
    }

    /// The bookings that hold something under `labels` during `range`, by name.
    pub fn overlapping(&self, labels: &LabelExpression, range: Interval) -> Vec<&Arc<Booking>> {
        let pools = self.layout.pools_matching(labels);
        let mut found: Vec<_> =
            pools.flat_map(|pool| self.named_bookings_in(pool.id, range)).collect();
        found.sort_unstable_by_key(|(id, _)| *id);
        found.dedup_by_key(|(id, _)| *id);
        found.into_iter().map(|(_, booking)| booking).collect()
    }

    /// The bookings that hold something under `labels` at `time`, by name.
    pub fn active_at(&self, labels: &LabelExpression, time: Time) -> Vec<&Arc<Booking>> {
        self.overlapping(labels, Interval::at(time))
    }

    /// When the first block under `labels` starts after `time`.
    pub fn next_start(&self, labels: &LabelExpression, time: Time) -> Option<Time> {
        let pools = self.layout.pools_matching(labels);
        pools.filter_map(|pool| self.indexes.get(pool.id.index())?.next_start(pool.id, time)).min()
    }

    /// What the nodes under `labels` offer, outages taken off.
    pub fn capacity(&self, labels: &LabelExpression, range: Interval) -> Timeline {
        self.sum_pools(labels, range, |book, sum| {
            sum.add_series(&book.capacity, range, |amount| amount)
        })
    }

    /// What is not booked under `labels`; negative where lost capacity has left it overbooked.
    pub fn available(&self, labels: &LabelExpression, range: Interval) -> Timeline {
        self.sum_pools(labels, range, |book, sum| {
            sum.add_series(&book.free, range, |amount| amount)
        })
    }

    /// What is booked under `labels`.
    pub fn committed(&self, labels: &LabelExpression, range: Interval) -> Timeline {
        self.sum_pools(labels, range, |book, sum| {
            sum.add_series(&book.capacity, range, |amount| amount);
            sum.add_series(&book.free, range, |amount| -amount);
        })
    }

    /// What `user` holds under `labels`, in all queues.
    pub fn used_by(&self, user: &str, labels: &LabelExpression, range: Interval) -> Timeline {
        let bookings = self.overlapping(labels, range);
        self.held_by(
            bookings
                .into_iter()
                .map(|booking| &**booking)
                .filter(|booking| booking.request.user == user),
            labels,
            range,
        )
    }

    /// What `bookings` hold under `labels`, in total.
    pub fn held_by<'a>(
        &self,
        bookings: impl IntoIterator<Item = &'a Booking>,
        labels: &LabelExpression,
        range: Interval,
    ) -> Timeline {
        let (layout, matching) = (&self.layout, self.layout.matching(labels));
        let mut sum = SeriesSum::new(layout.resources().len());
        for booking in bookings {
            for block in booking.blocks() {
                let pool = layout
                    .pools()
                    .get(block.pool.index())
                    .filter(|pool| matching.contains(pool.partition.index()));
                if let Some(stage) = pool.and(booking.request.stages.get(block.stage)) {
                    sum.add_weights(
                        block.span.intersection(range),
                        &layout.weights(&stage.resources),
                        block.containers.into(),
                    );
                }
            }
        }
        Timeline { resources: layout.resources().to_vec(), range, series: sum.build() }
    }

    /// When from `from` on, where and on which account more is booked than the scheduler can give;
    /// earliest first.
    pub fn shortages(&self, from: Time) -> Vec<(Interval, PoolId, Account)> {
        let (layout, mut shortages) = (&*self.layout, Vec::new());
        for pool in layout.pools() {
            let partition = &layout.partitions()[pool.partition.index()];
            let shares = layout.queue_ids().take_while(|_| layout.counts_percentages());
            let shares = shares.map(|queue| Account::Limit(Limit::Share(queue, partition.id)));
            let steady = self.ledger.pools[pool.id.index()].charged_handovers();
            let steady = steady.map(|handover| Account::Steady(pool.id, handover));
            let steady = steady.filter(|account| !account.is_past(layout, from));
            for account in shares.chain(steady).chain([Account::Pool(pool.id)]) {
                let runs = self.ledger.free(account, "").map(|it| it.runs(Interval::since(from)));
                let short =
                    runs.into_iter().flatten().filter(|(_, row)| row.iter().any(|&it| it < 0));
                let spans = Interval::union(short.map(|(span, _)| span));
                shortages.extend(spans.into_iter().map(|span| (span, pool.id, account)));
            }
        }
        shortages.sort_unstable();
        shortages
    }

    fn sum_pools(
        &self,
        labels: &LabelExpression,
        range: Interval,
        add: impl Fn(&PoolBook, &mut SeriesSum),
    ) -> Timeline {
        let mut sum = SeriesSum::new(self.layout.resources().len());
        self.layout
            .pools_matching(labels)
            .for_each(|pool| add(&self.ledger.pools[pool.id.index()], &mut sum));
        Timeline { resources: self.layout.resources().to_vec(), range, series: sum.build() }
    }
}
