//! The one search: the first start at which enough containers fit, over several pools and limits.
//!
//! Each pool and limit is asked how many fit and when more might. Until then its answer is an
//! upper bound, so the sweep jumps from one such time to the next, and asks again only when the
//! bounds add up to enough.

use resplan_store::{Account, Choices, Draft, Duration, Fit, Opening, Time, Weight};
use smallvec::{SmallVec, smallvec};

/// Indices into [`Choices::lanes`].
pub(crate) type Lanes = SmallVec<[usize; 12]>;

/// What one account last answered.
#[derive(Clone, Copy)]
struct Probe {
    opening: Opening,
    /// The [`Sweep::round`] in which it did.
    round: u32,
}

const UNASKED: Probe =
    Probe { opening: Opening { start: Time::MIN, count: 0, rises: Time::MIN }, round: 0 };

/// Finds starts for one stage, each no earlier than the one before.
pub(crate) struct Sweep<'a> {
    choices: &'a Choices,
    user: &'a str,
    length: Duration,
    /// The lanes to fill first, in that order, with their answers. Those that have no opening
    /// left are dropped.
    asked: SmallVec<[(usize, Probe); 4]>,
    /// The lanes to fill after those.
    unasked: &'a [usize],
    /// How many containers all the lanes hold when empty.
    most: i64,
    /// By gate, each with the containers picked behind it.
    gate_probes: SmallVec<[(Probe, i64); 2]>,
    /// Goes up when room has been taken, which makes every answer a mere bound.
    round: u32,
    /// The lanes of the last start found, with how many containers each takes.
    pub picks: SmallVec<[(usize, i64); 4]>,
}

/// One pass over the lanes at one start.
struct Pass {
    fit: Fit,
    /// How far to look for the opening of an account that others might do without.
    lookahead: Time,
    /// Whether bounds must be replaced by answers.
    exact: bool,
    used_a_bound: bool,
    /// No start before this can do better.
    rises: Time,
    /// No start before this can do at all.
    blocked_until: Time,
}

impl<'a> Sweep<'a> {
    pub fn new(choices: &'a Choices, lanes: &'a [usize], user: &'a str, length: Duration) -> Self {
        let is_all = lanes.len() == choices.lanes.len();
        Self {
            choices,
            user,
            length,
            asked: SmallVec::new(),
            unasked: lanes,
            most: if is_all {
                choices.most
            } else {
                lanes.iter().map(|&lane| choices.lanes[lane].most).sum()
            },
            gate_probes: smallvec![(UNASKED, 0); choices.gates.len()],
            round: 0,
            picks: SmallVec::new(),
        }
    }

    /// Says that the draft has less room than at the last call.
    pub fn room_was_taken(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    /// The first start from `from` to `latest` at which `least` fit, and how many do, up to `most`.
    /// From one call to the next, `least` may not fall, nor `latest` or `most` rise.
    pub fn next(
        &mut self,
        draft: &Draft,
        from: Time,
        latest: Time,
        least: i64,
        most: i64,
    ) -> Option<(Time, i64)> {
        let mut fit = Fit { from, latest, length: self.length, least, most };
        let mut lookahead = from;
        while fit.from <= latest && least <= self.most {
            let mut pass = Pass {
                fit,
                lookahead,
                exact: false,
                used_a_bound: false,
                rises: Time::MAX,
                blocked_until: Time::MIN,
            };
            let mut count = self.fill(draft, &mut pass);
            if count >= least && pass.used_a_bound {
                (pass.exact, pass.rises) = (true, Time::MAX);
                count = self.fill(draft, &mut pass);
            }
            if count >= least {
                return Some((fit.from, count));
            }
            fit.from = pass.rises.max(pass.blocked_until);
            // The longer it has taken, the longer it is likely to go on.
            lookahead = latest.min(fit.from + (self.length + (fit.from - from)).times(4));
            self.asked.retain(|(_, probe)| probe.opening.start <= latest);
        }
        None
    }

    /// The start at which most fit, and how many; the earliest of equals. To count as more, a
    /// count must gain `1 / nicety` of the best so far.
    pub fn roomiest(
        &mut self,
        draft: &Draft,
        starts: [Time; 2],
        least: i64,
        nicety: i64,
    ) -> Option<(Time, i64)> {
        let mut best = self.next(draft, starts[0], starts[1], least, self.most)?;
        while let Some(better) =
            self.next(draft, best.0, starts[1], best.1 + 1 + best.1 / nicety, self.most)
        {
            best = better;
        }
        Some(best)
    }

    fn fill(&mut self, draft: &Draft, pass: &mut Pass) -> i64 {
        self.picks.clear();
        self.gate_probes.iter_mut().for_each(|(_, picked)| *picked = 0);
        let (mut count, spare) = (0, self.most - pass.fit.least);
        let (user, round) = (self.user, self.round);
        for place in 0..self.asked.len() + self.unasked.len() {
            if place == self.asked.len() {
                self.asked.extend(self.unasked.split_off_first().map(|&lane| (lane, UNASKED)));
            }
            let (index, probe) = self.asked[place];
            let lane = &self.choices.lanes[index];
            if pass.fit.from < probe.opening.start && lane.most <= spare {
                pass.rises = pass.rises.min(probe.opening.start);
                continue;
            }
            let pool = Question {
                account: Account::Pool(lane.pool),
                user,
                weights: &lane.weights,
                most: lane.most,
                needed: lane.most - spare,
            };
            let mut take =
                pass.room(draft, &pool, &mut self.asked[place].1, round).min(pass.fit.most - count);
            for &index in &lane.gates {
                if take == 0 {
                    break;
                }
                let (gate, (probe, picked)) =
                    (&self.choices.gates[index], &mut self.gate_probes[index]);
                let elsewhere = self.choices.most - gate.most;
                let limit = Question {
                    account: Account::Limit(gate.limit),
                    user,
                    weights: &gate.weights,
                    most: gate.most,
                    needed: pass.fit.least - elsewhere,
                };
                take = take.min(pass.room(draft, &limit, probe, round) - *picked);
            }
            if take > 0 {
                lane.gates.iter().for_each(|&gate| self.gate_probes[gate].1 += take);
                self.picks.push((index, take));
                count += take;
            }
            if count == pass.fit.most || pass.blocked_until > pass.fit.from {
                break;
            }
        }
        if pass.blocked_until > pass.fit.from { 0 } else { count }
    }
}

struct Question<'a> {
    account: Account,
    user: &'a str,
    weights: &'a [Weight],
    /// How many containers the account could ever hold.
    most: i64,
    /// How many it must take even if all others are empty; none, if this is not positive.
    needed: i64,
}

impl Pass {
    /// How many containers one account has room for at this pass's start, or a bound on that.
    #[inline]
    fn room(&mut self, draft: &Draft, question: &Question, probe: &mut Probe, round: u32) -> i64 {
        let (start, is_essential) = (self.fit.from, question.needed > 0);
        let is_bound = |probe: &Probe| probe.opening.start < start || probe.round != round;
        if start >= probe.opening.rises
            || (self.exact && start >= probe.opening.start && is_bound(probe))
        {
            let latest = if is_essential { self.fit.latest } else { self.lookahead };
            let fit = Fit {
                latest,
                least: question.needed.max(1),
                most: question.most.min(self.fit.most),
                ..self.fit
            };
            *probe = Probe {
                opening: draft.opening(question.account, question.user, question.weights, fit),
                round,
            };
        }
        if start < probe.opening.start {
            self.rises = self.rises.min(probe.opening.start);
            if is_essential {
                self.blocked_until = self.blocked_until.max(probe.opening.start);
            }
            return 0;
        }
        self.used_a_bound |= is_bound(probe);
        self.rises = self.rises.min(probe.opening.rises);
        probe.opening.count
    }
}
