//! The sharing policy: what each queue, and each of its users, may hold.

use super::{Layout, Partition, PartitionId, QueueId, dominant};
use crate::cluster::ruling;
use crate::invalid::{at_most, check_name, ensure};
use crate::series::{Series, SeriesSum, Weights};
use crate::{
    Duration, Enforcement, Inside, Interval, Invalid, LabelExpression, LabelSet, Name, Percent,
    Percentages, Queue, Request, limits,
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

    /// Checks that the queues share out no more than all of `partition`.
    pub(crate) fn check_shares(&self, partition: &Partition) -> Result<(), Invalid> {
        let shares = || {
            self.queues
                .iter()
                .zip(&*partition.terms)
                .filter_map(|(queue, terms)| Some((queue, terms.share?)))
        };
        let total: i64 = shares().map(|(_, share)| share.millionths()).sum();
        ensure(total <= Percent::FULL.millionths(), || {
            let listed: Vec<_> =
                shares().map(|(queue, share)| format!("`{}` has {share}", queue.name)).collect();
            format!(
                "the shares of partition {} total more than 100%: {}",
                partition.labels,
                listed.join(", ")
            )
        })
        .inside("capacity")
        .inside(shares().next_back().map_or("", |(queue, _)| queue.name.as_str()))
        .inside("queues")
    }

    /// Checks the queues against the labels and partitions that there are.
    pub(crate) fn check_queues(&self) -> Result<(), Invalid> {
        for (index, queue) in self.queues.iter().enumerate() {
            let unique = self.queue_id(&queue.name).is_some_and(|id| id.index() == index);
            ensure(unique, || "is given twice".into())
                .and_then(|()| self.check_queue(queue))
                .inside(queue.name.as_str())
                .inside("queues")?;
        }
        Ok(())
    }

    fn check_queue(&self, queue: &Queue) -> Result<(), Invalid> {
        check_name(&queue.name)?;
        queue
            .default_labels
            .iter()
            .try_for_each(|labels| self.check_labels(labels))
            .inside("default_labels")?;
        ensure(
            Duration::ZERO < queue.user_window && queue.user_window <= limits::USER_WINDOW,
            || format!("must be more than nothing and at most {}", limits::USER_WINDOW),
        )
        .inside("user_window")?;
        for (field, keys) in queue.tables() {
            for (key, _) in keys {
                self.check_labels(key).inside(key.as_str()).inside(field)?;
            }
        }
        self.check_none_overruled(&queue.capacity).inside("capacity")?;
        self.check_none_overruled(&queue.max_capacity).inside("max_capacity")?;
        for partition in &self.partitions {
            let (share, ceiling) = (
                queue.share(&partition.labels).unwrap_or(Percent::ZERO),
                queue.ceiling(&partition.labels),
            );
            ensure(share <= ceiling, || {
                format!(
                    "{ceiling} of partition {} is less than the queue's capacity there, {share}",
                    partition.labels
                )
            })
            .inside("max_capacity")?;
        }
        Ok(())
    }

    fn check_none_overruled(&self, keys: &Percentages) -> Result<(), Invalid> {
        let rulings: Vec<_> = self
            .partitions
            .iter()
            .map(|partition| (&partition.labels, ruling(keys, &partition.labels)))
            .collect();
        for (key, percent) in keys.iter().filter(|(key, _)| !key.is_all()) {
            let mut matched = rulings.iter().filter(|(labels, _)| key.matches(labels)).peekable();
            let overruled =
                matched.peek().is_some() && matched.all(|(_, ruling)| *ruling != Some(*percent));
            ensure(!overruled, || {
                format!("{percent} never applies: a partition takes the smallest share among the keys that match it, and a smaller one matches wherever `{key}` does")
            })
            .inside(key.as_str())?;
        }
        Ok(())
    }
}

impl Queue {
    fn tables(&self) -> [(&'static str, &Percentages); 4] {
        [
            ("capacity", &self.capacity),
            ("max_capacity", &self.max_capacity),
            ("user_peak", &self.user_peak),
            ("user_average", &self.user_average),
        ]
    }

    /// The labels in its expressions.
    pub fn named_labels(&self) -> Vec<Name> {
        let keys = self.tables().into_iter().flat_map(|(_, keys)| keys).map(|(key, _)| key);
        let mut named = Vec::new();
        for labels in keys.chain(&self.default_labels) {
            labels.find_label(|name| {
                named.push(name.clone());
                false
            });
        }
        named
    }

    /// Checks the sizes that the cost of laying out a cluster depends on.
    pub(crate) fn check_sizes(queues: &[Self]) -> Result<(), Invalid> {
        at_most(queues.len(), limits::QUEUES, "queues")?;
        queues.iter().try_for_each(|queue| {
            let mut tables = queue.tables().into_iter();
            tables
                .try_for_each(|(field, keys)| {
                    at_most(keys.len(), limits::QUEUE_KEYS, "keys").inside(field)
                })
                .inside(queue.name.as_str())
        })
    }
}
