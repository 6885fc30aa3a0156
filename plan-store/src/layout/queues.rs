//! The sharing policy: what each queue, and each of its users, may hold.

use super::{Layout, PartitionId, QueueId, dominant};
use crate::series::{Series, SeriesSum, Weights};
use crate::{
    Duration, Enforcement, Interval, LabelExpression, LabelSet, Percent, Percentages, Queue,
    Request,
};

/// Averages count in parts of a unit, so that a quarter of two GPUs is not rounded to none.
const AVERAGE_PARTS: i64 = 10_000;

/// One limit of the sharing policy. Limits bind at admission. None evicts but a share that the
/// scheduler enforces as a percentage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Limit {
    /// A queue's share of a partition, where that is less than all of it or counts percentages.
    Share(QueueId, PartitionId),
    /// The key at this index of a queue's `user_peak`.
    UserPeak(QueueId, usize),
    /// The key at this index of a queue's `user_average`.
    UserAverage(QueueId, usize),
}

impl Limit {
    /// Whose account a booking of `user` goes on: all of a queue's users share one.
    pub(crate) fn holder(self, user: &str) -> &str {
        if matches!(self, Self::Share(..)) { "" } else { user }
    }

    pub(crate) fn parts(self) -> i64 {
        if matches!(self, Self::UserAverage(..)) { AVERAGE_PARTS } else { 1 }
    }
}

/// What one queue may do in one partition.
#[derive(Debug)]
pub(super) struct Terms {
    pub share: Option<Percent>,
    pub limits: Vec<Limit>,
}

impl Terms {
    pub fn new(
        queue: &Queue,
        id: QueueId,
        labels: &LabelSet,
        partition: PartitionId,
        enforcement: Enforcement,
    ) -> Self {
        let share = queue.share(labels);
        let keys = |keys: &Percentages| -> Vec<usize> {
            (0..keys.len()).filter(|&key| keys[key].0.matches(labels)).collect()
        };
        let mut limits = Vec::new();
        if let Some(share) = share.filter(|&share| share > Percent::ZERO) {
            let binds = share < Percent::FULL || enforcement == Enforcement::Percentages;
            limits.extend(binds.then_some(Limit::Share(id, partition)));
            limits.extend(keys(&queue.user_peak).into_iter().map(|key| Limit::UserPeak(id, key)));
            limits.extend(
                keys(&queue.user_average).into_iter().map(|key| Limit::UserAverage(id, key)),
            );
        }
        Self { share, limits }
    }
}

impl Layout {
    /// A container's `weights` in the units and columns of `limit`.
    pub(crate) fn weights_on(&self, limit: Limit, weights: &Weights) -> Weights {
        let mut scaled = Weights::from_slice(weights);
        scaled.iter_mut().for_each(|weight| weight.amount *= limit.parts());
        if let Limit::Share(_, partition) = limit {
            scaled.extend(self.dominant_share(partition, weights));
        }
        scaled
    }

    /// The window that `limit` averages over, if it is an average.
    pub fn window_of(&self, limit: Limit) -> Option<Duration> {
        let Limit::UserAverage(queue, _) = limit else { return None };
        Some(self.queues.get(queue.index())?.user_window)
    }

    /// The `user_window` of the queue of `request`; zero if that queue limits no average.
    pub fn averaged_over(&self, request: &Request) -> Duration {
        let queue = self.queues.get(request.queue_id().index());
        let averaging = queue.filter(|queue| !queue.user_average.is_empty());
        averaging.map_or(Duration::ZERO, |queue| queue.user_window)
    }

    fn user_key(&self, limit: Limit) -> Option<&(LabelExpression, Percent)> {
        match limit {
            Limit::Share(..) => None,
            Limit::UserPeak(queue, key) => self.queues.get(queue.index())?.user_peak.get(key),
            Limit::UserAverage(queue, key) => self.queues.get(queue.index())?.user_average.get(key),
        }
    }

    /// `limit` in words, such as ``queue `ml`'s user_peak of 50% of `gpu` ``.
    pub fn describe(&self, limit: Limit) -> String {
        let (Limit::Share(queue, _) | Limit::UserPeak(queue, _) | Limit::UserAverage(queue, _)) =
            limit;
        let words = || {
            let terms = match (limit, self.user_key(limit), self.window_of(limit)) {
                (Limit::Share(_, partition), ..) => {
                    let partition = self.partitions.get(partition.index())?;
                    format!(
                        "share of {} of partition {}{}",
                        partition.share(queue)?,
                        partition.labels,
                        if self.counts_percentages() { dominant::IN_WORDS } else { "" }
                    )
                }
                (_, Some((key, percent)), None) => format!("user_peak of {percent} of `{key}`"),
                (_, Some((key, percent)), Some(window)) => {
                    format!("user_average of {percent} of `{key}` over {window}")
                }
                _ => return None,
            };
            Some(format!("queue `{}`'s {terms}", self.queues.get(queue.index())?.name))
        };
        words().unwrap_or_else(|| "a limit of another plan".into())
    }

    /// What `limit` allows over time, given the `capacity` of each pool.
    pub(crate) fn allowance<'a>(
        &self,
        limit: Limit,
        capacity: impl Fn(usize) -> &'a Series,
    ) -> Series {
        let (queue, partitions) = match limit {
            Limit::Share(queue, partition) => {
                (queue, &self.partitions[partition.index()..=partition.index()])
            }
            Limit::UserPeak(queue, _) | Limit::UserAverage(queue, _) => {
                (queue, &self.partitions[..])
            }
        };
        // Pools with one share are summed first, so that rounding happens once, not once a pool.
        let mut by_share = std::collections::BTreeMap::new();
        for partition in
            partitions.iter().filter(|partition| partition.limits(queue).contains(&limit))
        {
            let sum = by_share
                .entry(partition.share(queue))
                .or_insert_with(|| SeriesSum::new(self.resources.len()));
            for pool in &partition.pools {
                sum.add_series(capacity(pool.index()), Interval::ALWAYS, |amount| amount);
            }
        }
        let percent = self.user_key(limit).map_or(Percent::FULL, |(_, percent)| *percent);
        let mut parts = SeriesSum::new(self.resources.len());
        for (share, sum) in by_share {
            let allowed =
                |amount| percent.of(share.unwrap_or(Percent::ZERO).of(amount * AVERAGE_PARTS));
            parts.add_series(&sum.build(), Interval::ALWAYS, allowed);
        }
        let dominant = match limit {
            Limit::Share(..) if self.counts_percentages() => partitions.first(),
            _ => None,
        };
        let mut allowance = SeriesSum::new(self.resources.len() + usize::from(dominant.is_some()));
        if let Some(partition) = dominant {
            self.allow_dominant_share(&mut allowance, queue, partition, capacity);
        }
        allowance.add_series(&parts.build(), Interval::ALWAYS, |parts| {
            parts / (AVERAGE_PARTS / limit.parts())
        });
        allowance.build()
    }
}
