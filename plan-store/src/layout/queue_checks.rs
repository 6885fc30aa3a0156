//! Whether the queues make sense on the labels and partitions that there are.

use super::{Layout, Partition};
use crate::invalid::{at_most, check_name, ensure};
use crate::queue::ruling;
use crate::{Duration, Inside, Invalid, Name, Percent, Percentages, Queue, limits};

impl Layout {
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
