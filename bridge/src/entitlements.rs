//! Who may use what at one instant.

use std::collections::BTreeMap;
use std::sync::Arc;

use resplan_store::{
    Booking, Duration, InMemoryPlan, Interval, LabelExpression, Layout, Name, Partition,
    PartitionId, PoolId, QueueId, ReservationId, Time,
};
use rustc_hash::FxHashMap;

use crate::Amounts;

/// A plan at one instant, as a scheduler needs it. Ids and columns are those of the plan's layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Entitlements {
    /// The instant.
    pub at: Time,
    /// The reservations that hold something now or soon.
    pub reservations: BTreeMap<ReservationId, Entitlement>,
    /// What is left for unreserved work, by queue and then by partition.
    pub unreserved: Vec<Unreserved>,
    /// Unless the plan changes, all this holds until then; [`Time::MAX`] if for good.
    pub until: Time,
}

/// What one reservation holds now or soon.
#[derive(Clone, Debug, PartialEq)]
pub struct Entitlement {
    /// The queue that it was booked in.
    pub queue: QueueId,
    /// Its owner.
    pub user: Name,
    /// Its blocks that are under way or in sight.
    pub grants: Arc<[Grant]>,
}

/// One block of a reservation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grant {
    /// The index of its stage.
    pub stage: usize,
    /// When. It may not have begun.
    pub span: Interval,
    /// The kind of node that it was booked on.
    pub pool: PoolId,
    /// The pool's partition.
    pub partition: PartitionId,
    /// How many containers.
    pub containers: u32,
    /// The size of each.
    pub size: Amounts,
}

/// What one queue has in one partition that is open to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreserved {
    /// The queue.
    pub queue: QueueId,
    /// The partition.
    pub partition: PartitionId,
    /// The queue's share of the nodes that are up, less the most that its reservations hold between
    /// now and the cluster's `lead` from now. Its fall ahead of a start asks room back.
    pub left: Amounts,
}

impl Entitlement {
    /// What it holds of each partition at `time`.
    pub fn amounts(&self, time: Time) -> BTreeMap<PartitionId, Amounts> {
        let mut amounts = BTreeMap::<_, Amounts>::new();
        for grant in self.grants.iter().filter(|grant| grant.span.contains(time)) {
            amounts.entry(grant.partition).or_default().add(&grant.size, grant.containers.into());
        }
        amounts
    }
}

impl Entitlements {
    /// The entitlements at `now`, with the blocks that start within `foresight`, or within the
    /// cluster's `lead` if that is longer. The cost follows the number of those blocks and of
    /// partitions, not the size of the plan.
    pub fn at(plan: &InMemoryPlan, now: Time, foresight: Duration) -> Self {
        let (layout, all) = (plan.layout(), LabelExpression::all());
        let lead = layout.settings().lead;
        let foresight = foresight.max(lead);
        let sight = Interval::new(now, Interval::at(now + foresight).end);

        let bookings = plan.overlapping(&all, sight);
        let by_reservation = bookings.chunk_by(|a, b| a.id.reservation == b.id.reservation);
        let entitlement = |bookings: &[&Arc<Booking>]| {
            let Booking { id, request, .. } = &***bookings.first()?;
            let (queue, user) = (request.queue_id(), request.user.clone());
            let grants = bookings.iter().flat_map(|booking| grants(booking, sight, layout));
            Some((id.reservation, Entitlement { queue, user, grants: grants.collect() }))
        };
        let reservations: BTreeMap<_, _> = by_reservation.filter_map(entitlement).collect();

        let spans = reservations.values().flat_map(|held| &*held.grants).map(|grant| grant.span);
        let edges = spans.flat_map(|span| [span.start - lead, span.start, span.end]);
        let in_sight = plan.next_start(&all, now + foresight).map(|start| start - foresight);
        let outages = layout.pools().iter().filter_map(|pool| {
            pool.up.runs(Interval::since(now)).next().map(|(steady, _)| steady.end)
        });
        let until = edges.chain(in_sight).chain(outages).filter(|&time| time > now).min();
        let unreserved = unreserved(layout, &reservations, now);
        Self { at: now, reservations, unreserved, until: until.unwrap_or(Time::MAX) }
    }
}

fn grants(booking: &Booking, sight: Interval, layout: &Layout) -> impl Iterator<Item = Grant> {
    let blocks = booking.blocks().iter().filter(move |block| block.span.overlaps(sight));
    // Blocks come stage by stage, and a stage can have many.
    let mut known = None;
    blocks.filter_map(move |block| {
        let resources = &booking.request.stages.get(block.stage)?.resources;
        known.take_if(|(stage, _)| *stage != block.stage);
        let (_, size) = known.get_or_insert_with(|| (block.stage, Amounts::of(resources, layout)));
        Some(Grant {
            stage: block.stage,
            span: block.span,
            pool: block.pool,
            partition: layout.pools().get(block.pool.index())?.partition,
            containers: block.containers,
            size: size.clone(),
        })
    })
}

fn unreserved(
    layout: &Layout,
    reservations: &BTreeMap<ReservationId, Entitlement>,
    now: Time,
) -> Vec<Unreserved> {
    let peaks = peaks(reservations, now, now + layout.settings().lead);
    let sizes: Vec<_> = layout.partitions().iter().map(|it| size_of(it, layout, now)).collect();
    let mut unreserved = Vec::new();
    for queue in layout.queue_ids() {
        for (partition, size) in layout.partitions().iter().zip(&sizes) {
            let Some(percent) = partition.share(queue) else { continue };
            let share: Amounts = size.iter().map(|amount| percent.of(amount)).collect();
            let left = match peaks.get(&(queue, partition.id)) {
                Some(peak) => share.combine(peak, |share, peak| (share - peak).max(0)),
                None => share,
            };
            unreserved.push(Unreserved { queue, partition: partition.id, left });
        }
    }
    unreserved
}

/// The most that each queue's reservations hold of each partition from `now` to `last`.
fn peaks(
    reservations: &BTreeMap<ReservationId, Entitlement>,
    now: Time,
    last: Time,
) -> FxHashMap<(QueueId, PartitionId), Amounts> {
    let (mut held, mut changes) = (FxHashMap::<_, Amounts>::default(), Vec::new());
    for Entitlement { queue, grants, .. } in reservations.values() {
        for grant in grants.iter().filter(|grant| grant.span.start <= last) {
            let (key, count) = ((*queue, grant.partition), i64::from(grant.containers));
            if grant.span.start <= now {
                held.entry(key).or_default().add(&grant.size, count);
            } else {
                changes.push((grant.span.start, count, key, &grant.size));
            }
            if grant.span.end <= last {
                changes.push((grant.span.end, -count, key, &grant.size));
            }
        }
    }
    changes.sort_unstable_by_key(|&(time, count, ..)| (time, count));
    let mut peaks = held.clone();
    for (_, count, key, size) in changes {
        let (held, peak) = (held.entry(key).or_default(), peaks.entry(key).or_default());
        held.add(size, count);
        *peak = peak.combine(held, i64::max);
    }
    peaks
}

/// What the nodes of `partition` that are up at `time` offer.
fn size_of(partition: &Partition, layout: &Layout, time: Time) -> Amounts {
    let mut size = Amounts::default();
    for pool in partition.pools.iter().map(|pool| &layout.pools()[pool.index()]) {
        let up = pool.up.at(time).first().copied().unwrap_or(0);
        size.add(&Amounts::of(&pool.kind.resources, layout), up);
    }
    size
}
