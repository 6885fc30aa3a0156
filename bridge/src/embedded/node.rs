//! One machine: what runs on it, and what it has been promised to.

use resplan_store::{Interval, Name, PoolId, Time};

use super::AllocationId;
use crate::Amounts;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub name: Name,
    pub pool: PoolId,
    pub size: Amounts,
    pub is_up: bool,
    /// When the plan says that it is away: in order, and apart.
    pub absences: Vec<Interval>,
    /// The end of a failure that the plan has not heard of.
    pub failed_until: Time,
    pub allocations: Vec<AllocationId>,
    /// By all containers.
    pub used: Amounts,
    /// By those that are not promised.
    pub lent: Amounts,
    /// The seats of grants.
    pub seats: Calendar,
    /// Late containers, for as long as they are expected to run.
    pub late: Calendar,
}

impl Node {
    pub fn new(name: Name, pool: PoolId) -> Self {
        Self {
            name,
            pool,
            size: Amounts::default(),
            is_up: false,
            absences: Vec::new(),
            failed_until: Time::MIN,
            allocations: Vec::new(),
            used: Amounts::default(),
            lent: Amounts::default(),
            seats: Calendar::default(),
            late: Calendar::default(),
        }
    }

    /// The first absence that is not over at `time`.
    pub fn next_absence(&self, time: Time) -> Option<Interval> {
        if self.failed_until > time {
            return Some(Interval::new(Time::MIN, self.failed_until));
        }
        self.absences.get(self.absences.partition_point(|away| away.end <= time)).copied()
    }

    pub fn is_up_throughout(&self, span: Interval) -> bool {
        self.next_absence(span.start).is_none_or(|away| !away.overlaps(span))
    }

    /// What no container uses.
    pub fn free(&self) -> Amounts {
        self.size.less(&self.used)
    }

    /// What is free, and is not needed for a seat that starts during `soon`. It is negative where
    /// borrowers will have to leave.
    pub fn lendable(&self, soon: Interval) -> Amounts {
        match self.seats.next_starts(soon) {
            Some((_, needed)) => {
                self.size.less(&needed).less(&self.lent).combine(&self.free(), i64::min)
            }
            None => self.free(),
        }
    }
}

/// A short step function of what is held on one node.
#[derive(Clone, Debug, Default)]
pub(super) struct Calendar(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    from: Time,
    held: Amounts,
    /// How many containers start here. One may take over from another, and leave `held` as it is.
    starts: i64,
}

impl Calendar {
    pub fn add(&mut self, span: Interval, size: &Amounts, containers: i64) {
        let (first, end) = (self.split(span.start), self.split(span.end));
        self.0[first].starts += containers;
        self.0[first..end].iter_mut().for_each(|entry| entry.held.add(size, containers));
        for index in [end, first] {
            let none = Amounts::default();
            let before = index.checked_sub(1).map_or(&none, |before| &self.0[before].held);
            let says_nothing = |entry: &Entry| {
                entry.starts == 0 && !entry.held.exceeds(before) && !before.exceeds(&entry.held)
            };
            if self.0.get(index).is_some_and(says_nothing) {
                self.0.remove(index);
            }
        }
    }

    fn split(&mut self, time: Time) -> usize {
        self.0.binary_search_by_key(&time, |entry| entry.from).unwrap_or_else(|index| {
            let held = index.checked_sub(1).map(|before| self.0[before].held.clone());
            self.0.insert(index, Entry { from: time, held: held.unwrap_or_default(), starts: 0 });
            index
        })
    }

    /// The stretches of `span` from the first entry to the last, with what is held in each.
    pub fn runs(&self, span: Interval) -> impl Iterator<Item = (Interval, &Amounts)> {
        let first = self.0.partition_point(|entry| entry.from <= span.start).saturating_sub(1);
        let pairs = self.0[first..].windows(2).take_while(move |pair| pair[0].from < span.end);
        pairs.map(move |pair| {
            (Interval::new(pair[0].from, pair[1].from).intersection(span), &pair[0].held)
        })
    }

    pub fn peak(&self, span: Interval) -> Amounts {
        self.runs(span).fold(Amounts::default(), |peak, (_, held)| peak.combine(held, i64::max))
    }

    /// The first start during `span`, and the most that is held at any of them.
    pub fn next_starts(&self, span: Interval) -> Option<(Time, Amounts)> {
        let first = self.0.partition_point(|entry| entry.from < span.start);
        let inside = self.0[first..].iter().take_while(|entry| entry.from < span.end);
        inside
            .filter(|entry| entry.starts > 0)
            .map(|entry| (entry.from, entry.held.clone()))
            .reduce(|(first, most), (_, held)| (first, most.combine(&held, i64::max)))
    }
}
