//! The dominant share: one more column of a queue's share, for [`Enforcement::Percentages`].
//!
//! A scheduler that gives each reservation one percentage for all resources must give it that of
//! the resource which it needs most. Those percentages can total more than 100 while every
//! resource still fits, so they are counted as well.

use super::{Layout, Partition, PartitionId, QueueId};
use crate::series::{Series, SeriesSum, Weight};
use crate::{Enforcement, Interval, Percent};

/// A whole partition. Weights round down, so that three thirds fit.
const WHOLE: i64 = 1_000_000_000;

pub(super) const IN_WORDS: &str = " (a container counts by its largest part of any resource)";

fn part(amount: i64, total: i64) -> i64 {
    (i128::from(amount.min(total)) * i128::from(WHOLE) / i128::from(total.max(1))) as i64
}

impl Layout {
    /// Whether the scheduler enforces [`Enforcement::Percentages`].
    pub(crate) fn counts_percentages(&self) -> bool {
        self.settings.enforcement == Enforcement::Percentages
    }

    pub(super) fn sum_partitions(&self) -> Vec<Vec<i64>> {
        let sum = |partition: &Partition| {
            let mut totals = vec![0_i64; self.resources.len()];
            for pool in partition.pools.iter().map(|pool| &self.pools[pool.index()]) {
                for (total, amount) in totals.iter_mut().zip(self.node_row(pool)) {
                    *total = total.saturating_add(amount.saturating_mul(pool.nodes));
                }
            }
            totals
        };
        self.partitions.iter().filter(|_| self.counts_percentages()).map(sum).collect()
    }

    /// The largest part that a container takes of any resource of `partition`, outages aside.
    pub(super) fn dominant_share(
        &self,
        partition: PartitionId,
        weights: &[Weight],
    ) -> Option<Weight> {
        let totals = self.partition_totals.get(partition.index())?;
        let parts = weights.iter().map(|weight| part(weight.amount, totals[weight.column]));
        Some(Weight { column: totals.len(), amount: parts.max()?.max(1) })
    }

    /// Fills in the last column of `allowance`. While nodes are away it shrinks like the resource
    /// that has lost most, since that is how much a container's part of what is left can grow.
    pub(super) fn allow_dominant_share<'a>(
        &self,
        allowance: &mut SeriesSum,
        queue: QueueId,
        partition: &Partition,
        capacity: impl Fn(usize) -> &'a Series,
    ) {
        let totals = &self.partition_totals[partition.id.index()];
        let share = partition.share(queue).unwrap_or(Percent::ZERO);
        let mut up = SeriesSum::new(totals.len());
        for pool in &partition.pools {
            up.add_series(capacity(pool.index()), Interval::ALWAYS, |amount| amount);
        }
        for (span, row) in up.build().runs(Interval::ALWAYS) {
            let present = row.iter().zip(totals).filter(|(up, _)| **up > 0);
            let left = present.map(|(&up, &total)| part(up, total)).min().unwrap_or(0);
            allowance.add(span, totals.len(), share.of(left));
        }
    }
}
