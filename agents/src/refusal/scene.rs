//! Measuring a shortage: what is missing, and who has it.

use std::cmp::Reverse;

use resplan_store::{
    Account, Block, Booking, Draft, Fit, Gate, Interval, Lane, Name, Pool, Stage, Weight, limits,
};

use super::{Blocker, Obstacle, Shortage};
use crate::job::Job;

const BLOCKERS: usize = 3;
/// Blockers are looked for in no more pools than this.
const SEARCHED_POOLS: usize = 16;

/// A stage at the start where it came closest to fitting.
pub(super) struct Scene<'a> {
    pub draft: &'a Draft<'a>,
    pub job: &'a Job,
    pub stage: &'a Stage,
    pub during: Interval,
    pub lanes: Vec<&'a Lane>,
}

impl Scene<'_> {
    /// Of `needed` containers there is `room` for fewer, because of `gate` or else of the nodes.
    pub fn shortage(&self, gate: Option<&Gate>, needed: i64, room: i64, placed: i64) -> Obstacle {
        let missing = self.missing(gate, needed, room);
        let resource = missing.as_ref().map(|(name, _)| name);
        Obstacle::Shortage(Box::new(Shortage {
            limit: gate.map(|gate| self.draft.plan().layout().describe(gate.limit)),
            during: self.during,
            needed,
            room: room.min(needed - 1),
            placed,
            nodes_away: self.pools().map(|pool| pool.away_during(self.during)).sum(),
            away_in_turn: self.pools().any(|pool| {
                let at_once = pool.up.runs(self.during).map(|(_, up)| pool.nodes - up[0]);
                Some(pool.away_during(self.during)) > at_once.max()
            }),
            blockers: if self.draft.view().bookings {
                self.blockers(gate, resource)
            } else {
                Vec::new()
            },
            missing,
        }))
    }

    pub fn room(&self, account: Account, weights: &[Weight], most: i64) -> i64 {
        let fit = Fit {
            from: self.during.start,
            latest: self.during.start,
            length: self.during.length(),
            least: 1,
            most,
        };
        self.draft.opening(account, &self.job.request().user, weights, fit).count
    }

    /// The limit that takes most from what the nodes behind it have room for.
    pub fn tightest<'g>(&self, gates: &'g [Gate], needed: i64) -> Option<&'g Gate> {
        let mut behind = vec![0; gates.len()];
        for lane in &self.lanes {
            let room = self.room(Account::Pool(lane.pool), &lane.weights, lane.most);
            lane.gates.iter().for_each(|&gate| behind[gate] += room);
        }
        let loss = |(gate, behind): &(&Gate, i64)| {
            needed.min(*behind) - self.room(Account::Limit(gate.limit), &gate.weights, gate.most)
        };
        gates
            .iter()
            .zip(behind)
            .filter(|(_, behind)| *behind > 0)
            .min_by_key(|candidate| Reverse(loss(candidate)))
            .map(|(gate, _)| gate)
    }

    /// The resource of which most containers' worth is missing, and how much.
    fn missing(&self, gate: Option<&Gate>, needed: i64, room: i64) -> Option<(Name, i64)> {
        let layout = self.draft.plan().layout();
        let sizes = layout.weights(&self.stage.resources);
        let lack = |(index, size): (usize, &Weight)| {
            let unit = |amount| [Weight { column: size.column, amount }];
            let (containers, free) = match gate {
                Some(gate) => {
                    let account = Account::Limit(gate.limit);
                    let elsewhere = (room - self.room(account, &gate.weights, gate.most)).max(0);
                    (
                        needed - elsewhere,
                        self.room(
                            account,
                            &unit(gate.weights[index].amount / size.amount),
                            limits::AMOUNT,
                        ),
                    )
                }
                None => (
                    needed,
                    self.lanes
                        .iter()
                        .map(|lane| self.room(Account::Pool(lane.pool), &unit(1), limits::AMOUNT))
                        .sum(),
                ),
            };
            (*size, containers.saturating_mul(size.amount) - free)
        };
        let lacks = sizes.iter().enumerate().map(lack).filter(|(_, lack)| *lack > 0);
        let (size, lack) = lacks.max_by_key(|(size, lack)| (lack - 1) / size.amount)?;
        Some((layout.resources()[size.column].clone(), lack))
    }

    fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.lanes.iter().map(|lane| &self.draft.plan().layout().pools()[lane.pool.index()])
    }

    fn blockers(&self, gate: Option<&Gate>, resource: Option<&Name>) -> Vec<Blocker> {
        let (plan, request) = (self.draft.plan(), self.job.request());
        let window = gate.and_then(|gate| plan.layout().window_of(gate.limit)).unwrap_or_default();
        let range = Interval::new(self.during.start - window, self.during.end + window);
        let counts = |other: &Booking| {
            let on_same_account = |gate: &Gate| {
                let account = Account::Limit(gate.limit);
                other.request.queue == request.queue
                    && account.holder(&other.request.user) == account.holder(&request.user)
            };
            other.id != self.job.ask.id && gate.is_none_or(on_same_account)
        };
        let weight = |other: &Booking, block: &Block| {
            let amount =
                resource.map_or(1, |name| other.request.stages[block.stage].resources.get(name));
            amount as f64
                * f64::from(block.containers)
                * block.span.intersection(range).length().as_hours()
        };
        let mut found = Vec::new();
        for pool in self.lanes.iter().take(SEARCHED_POOLS).map(|lane| lane.pool) {
            for other in plan.bookings_in(pool, range).filter(|other| counts(other)) {
                found.push((
                    other,
                    other
                        .blocks()
                        .iter()
                        .filter(|block| block.pool == pool)
                        .map(|block| weight(other, block))
                        .sum::<f64>(),
                ));
            }
        }
        found.sort_by_key(|(other, _)| other.id);
        let mut totals: Vec<_> = found
            .chunk_by(|a, b| a.0.id == b.0.id)
            .map(|same| (same[0].0, same.iter().map(|(_, weight)| weight).sum::<f64>()))
            .collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1));
        let largest = totals.into_iter().filter(|(_, weight)| *weight > 0.0).take(BLOCKERS);
        largest
            .map(|(other, _)| Blocker {
                id: other.id,
                name: other.request.name.clone(),
                user: other.request.user.clone(),
                queue: other.request.queue_name().into(),
            })
            .collect()
    }
}
