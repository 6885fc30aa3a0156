//! Outages of different nodes of one pool that follow each other.
//!
//! A count of the nodes that are up hides that a container must stay on one of them. If one of two
//! nodes is away in the morning and the other in the afternoon, a node is up at all times, and none
//! all day. So the blocks that run through a node's return must also fit the nodes that stay up
//! from just before it.

use std::sync::Arc;

use imbl::OrdMap;

use crate::{Interval, Time};

/// Returns that follow each other share an account while they bring back no more than one node in
/// this many. That bounds the cost of a long roll, and errs on the safe side.
const ACCOUNTS_PER_ROLL: i64 = 64;

/// A return of nodes that some departure follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handover {
    pub back: Time,
    /// The first departure from then on.
    pub next_departure: Time,
    /// The index of the first handover that shares its account, which also names that.
    pub account: usize,
}

/// When the nodes of one pool leave and return.
#[derive(Clone, Debug, Default)]
pub(crate) struct Absences {
    /// How many nodes leave, by when they do and when they had last returned.
    departures: OrdMap<(Time, Time), i64>,
    /// How many return.
    returns: OrdMap<Time, i64>,
    /// In order.
    handovers: Arc<[Handover]>,
}

impl Absences {
    /// Adds `sign` times a node that is away at these times, which are in order and apart.
    pub fn count(&mut self, away: &[Interval], sign: i64) {
        let mut last_return = Time::MIN;
        for away in away {
            tally(&mut self.departures, (away.start, last_return), sign);
            tally(&mut self.returns, away.end, sign);
            last_return = away.end;
        }
    }

    /// Brings the handovers up to date with what has been counted, for a pool of `nodes`.
    pub fn settle(&mut self, nodes: i64) {
        let (mut account, mut returned) = (0, 0);
        let handover = |(index, (&back, &count)): (usize, (&Time, &i64))| {
            let (&(next_departure, _), _) = self.departures.get_next(&(back, Time::MIN))?;
            if returned * ACCOUNTS_PER_ROLL > nodes {
                (account, returned) = (index, 0);
            }
            returned += count;
            Some(Handover { back, next_departure, account })
        };
        self.handovers = self.returns.iter().enumerate().map_while(handover).collect();
    }

    pub fn handovers(&self) -> &[Handover] {
        &self.handovers
    }

    /// For each account, the first handover that `span` runs through up to the next departure.
    #[inline]
    pub fn crossed_by(&self, span: Interval) -> impl Iterator<Item = Handover> {
        let mut later =
            &self.handovers[self.handovers.partition_point(|it| it.back <= span.start)..];
        std::iter::from_fn(move || {
            let first = *later.first().filter(|it| it.next_departure < span.end)?;
            later = &later[later.partition_point(|it| it.account == first.account)..];
            Some(first)
        })
    }

    /// Whether the departure that follows each handover of `account` has come by `now`.
    pub fn is_past(&self, account: usize, now: Time) -> bool {
        let to_come = self.handovers.partition_point(|it| it.next_departure <= now);
        self.handovers.get(to_come).is_none_or(|it| it.account > account)
    }

    /// When the nodes that were up just before `time` first leave, and how many do.
    pub fn first_departures(&self, time: Time) -> impl Iterator<Item = (Time, i64)> {
        let later = self.departures.range((time, Time::MIN)..);
        let first = later.filter(move |((_, last_return), _)| *last_return < time);
        first.map(|(&(departure, _), &nodes)| (departure, nodes))
    }
}

fn tally<K: Ord + Copy>(counts: &mut OrdMap<K, i64>, key: K, change: i64) {
    match counts.get(&key).unwrap_or(&0) + change {
        0 => counts.remove(&key),
        count => counts.insert(key, count),
    };
}
