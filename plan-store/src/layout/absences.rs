//! Outages of different nodes of one pool that follow each other.
//!
//! A count of the nodes that are up hides that a container must stay on one of them. If one of two
//! nodes is away in the morning and the other in the afternoon, a node is up at all times, and none
//! all day. So the blocks that run through a node's return must also fit the nodes that stay up
//! from just before it.

use std::sync::Arc;

use imbl::OrdMap;

use crate::{Duration, Interval, Time};

/// Returns this soon after a handover may be passed over, which bounds the cost of a long roll. That
/// errs towards accepting, so a shortage is always real.
const SOON: Duration = Duration::hours(1);
/// Together, those that are passed over bring back at most one node in this many.
const NEGLIGIBLE: i64 = 64;

/// A return of nodes that some departure follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handover {
    pub back: Time,
    /// The first departure from then on.
    pub next_departure: Time,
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
        let (mut handovers, mut passed_over) = (Vec::<Handover>::new(), 0);
        for (&back, &count) in &self.returns {
            let Some((&(next_departure, _), _)) = self.departures.get_next(&(back, Time::MIN))
            else {
                break;
            };
            passed_over += count;
            let is_soon = handovers.last().is_some_and(|last| back - last.back < SOON);
            if !is_soon || passed_over * NEGLIGIBLE > nodes {
                handovers.push(Handover { back, next_departure });
                passed_over = 0;
            }
        }
        self.handovers = handovers.into();
    }

    pub fn handovers(&self) -> &[Handover] {
        &self.handovers
    }

    /// The handovers that `span` runs through up to the next departure, with their indices.
    #[inline]
    pub fn crossed_by(&self, span: Interval) -> impl Iterator<Item = (usize, Handover)> {
        let first = self.handovers.partition_point(|it| it.back <= span.start);
        let later = (first..).zip(self.handovers[first..].iter().copied());
        later.take_while(move |(_, it)| it.next_departure < span.end)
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
