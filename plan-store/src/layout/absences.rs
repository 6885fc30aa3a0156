//! Outages of different nodes of one pool that follow each other.
//!
//! A count of the nodes that are up hides that a container must stay on one of them. If one of two
//! nodes is away in the morning and the other in the afternoon, a node is up at all times, and none
//! all day. So the blocks that run through a node's return must also fit the nodes that stay up
//! from just before it.

use std::ops::Range;
use std::sync::Arc;

use imbl::OrdMap;

use crate::{Interval, Time};

/// Once this many times as many nodes have left, one that leaves counts as leaving with the one
/// before. That keeps the cost of a long roll down, and errs on the safe side.
const EXACT_DEPARTURES: i64 = 64;

/// A return of nodes that some departure follows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handover {
    pub back: Time,
    /// The first departure from then on.
    next_departure: Time,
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

    /// Brings the handovers up to date with what has been counted.
    pub fn settle(&mut self) {
        let handover = |&back: &Time| {
            let (&(next_departure, _), _) = self.departures.get_next(&(back, Time::MIN))?;
            Some(Handover { back, next_departure })
        };
        self.handovers = self.returns.keys().map_while(handover).collect();
    }

    pub fn handovers(&self) -> &[Handover] {
        &self.handovers
    }

    /// The indices of the handovers that `span` runs through, up to the next departure.
    #[inline]
    pub fn crossed_by(&self, span: Interval) -> Range<usize> {
        let first = self.handovers.partition_point(|it| it.back <= span.start);
        first..first + self.handovers[first..].partition_point(|it| it.next_departure < span.end)
    }

    /// When the nodes that were up just before `back` first leave, and how many do.
    pub fn first_departures(&self, back: Time) -> Vec<(Time, i64)> {
        let (mut steps, mut gone) = (Vec::<(Time, i64)>::new(), 0);
        for (&(time, last_return), &nodes) in self.departures.range((back, Time::MIN)..) {
            if last_return >= back {
                continue;
            }
            match steps.last_mut() {
                Some((_, together)) if (*together + nodes) * EXACT_DEPARTURES <= gone => {
                    *together += nodes;
                }
                _ => steps.push((time, nodes)),
            }
            gone += nodes;
        }
        steps
    }
}

fn tally<K: Ord + Copy>(counts: &mut OrdMap<K, i64>, key: K, change: i64) {
    match counts.get(&key).unwrap_or(&0) + change {
        0 => counts.remove(&key),
        count => counts.insert(key, count),
    };
}
