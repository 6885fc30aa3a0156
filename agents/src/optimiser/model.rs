//! Some jobs of a packing as a mixed-integer program.
//!
//! For each stage and start there is a count of gangs, and of containers in each pool. The solver
//! works in floating point and knows nothing of averages, so its answer is checked like any other.

use std::collections::BTreeMap;

use good_lp::{
    Constraint, Expression, ProblemVariables, Solution, SolutionStatus, SolverModel, Variable,
    WithTimeLimit, microlp, variable,
};
use resplan_store::{Account, Block, Draft, Interpreter, Interval, Limit, Time, Weight};

use super::packing::{Item, Leeway, Packing};
use super::starts::{all_starts, present_starts};
use crate::job::Blocks;

/// The solver is given no more variables than this: it overruns its time limit on large models.
const MOST_VARIABLES: usize = 2500;
/// Nor more starts to choose from than this.
const MOST_STARTS: usize = 300;

/// Repacks `chosen` with the solver in about `seconds`, and keeps the result unless it is worse.
/// With `exactly`, tries every start that could matter, and says whether nothing better exists.
pub(super) fn solve(packing: &mut Packing, chosen: &[usize], seconds: f64, exactly: bool) -> bool {
    let (present, mut is_proven) = (present_starts(packing, chosen), false);
    if seconds <= 0.0 || chosen.len() > MOST_STARTS {
        return false;
    }
    packing.rework(chosen, Leeway::default(), |packing| {
        let Some(starts) =
            (if exactly { all_starts(packing, chosen, MOST_STARTS) } else { Some(present) })
        else {
            return;
        };
        let Some(model) = Model::new(packing, chosen, &starts) else { return };
        let is_complete = model.is_complete;
        let Some((places, is_optimal)) = model.solve(packing, chosen, seconds) else { return };
        is_proven = exactly && is_complete && is_optimal;
        for (&index, blocks) in chosen.iter().zip(places).filter(|(_, blocks)| !blocks.is_empty()) {
            let fits = packing.draft.try_hold(packing.items[index].job.request(), &blocks);
            packing.items[index].blocks = fits.then_some(blocks);
            is_proven &= fits;
        }
    });
    is_proven
}

/// A block that may be used, with `count` times its containers.
struct Candidate {
    /// The place of its job among the chosen.
    job: usize,
    block: Block,
    count: Variable,
}

/// One stage of one job.
struct Waves {
    /// For each start, how many gangs start then.
    starts: Vec<(Interval, Variable)>,
    gangs: f64,
}

/// For each account, holder and column: what may weigh on it, when, and how much for each unit.
type Loads<'a> = BTreeMap<(Account, &'a str, usize), Vec<(Interval, Variable, f64)>>;

struct Model<'a> {
    variables: ProblemVariables,
    constraints: Vec<Constraint>,
    /// Whether each of the chosen is accepted.
    accepted: Vec<Variable>,
    candidates: Vec<Candidate>,
    loads: Loads<'a>,
    /// Whether it leaves out no way of placing the jobs at these starts.
    is_complete: bool,
}

impl<'a> Model<'a> {
    /// `None` if it would be too large.
    fn new(packing: &'a Packing, chosen: &[usize], starts: &[Time]) -> Option<Self> {
        let mut model = Self {
            variables: ProblemVariables::new(),
            constraints: Vec::new(),
            accepted: Vec::new(),
            candidates: Vec::new(),
            loads: Loads::new(),
            is_complete: true,
        };
        for &index in chosen {
            model.add_job(&packing.items[index], starts)?;
        }
        model.add_capacities(&packing.draft);
        Some(model)
    }

    fn binary(&mut self) -> Variable {
        self.variables.add(variable().binary())
    }

    fn add_job(&mut self, item: &'a Item, starts: &[Time]) -> Option<()> {
        let (request, accepted) = (item.job.request(), self.binary());
        let (mut stages, mut alternatives) = (Vec::new(), Expression::default());
        for stage in 0..request.stages.len() {
            let is_used =
                if request.interpreter == Interpreter::Any { self.binary() } else { accepted };
            alternatives += is_used;
            stages.push(self.add_stage(item, stage, is_used, starts)?);
        }
        if request.interpreter == Interpreter::Any {
            self.constraints.push(alternatives.eq(accepted));
        }
        for (stage, later) in stages.iter().enumerate() {
            for earlier in request.predecessors(stage) {
                self.add_order(
                    &stages[earlier],
                    later,
                    request.interpreter == Interpreter::OrderNoGap,
                );
            }
        }
        self.accepted.push(accepted);
        Some(())
    }

    fn add_stage(
        &mut self,
        item: &'a Item,
        index: usize,
        is_used: Variable,
        starts: &[Time],
    ) -> Option<Waves> {
        let (job, request) = (&item.job, item.job.request());
        let (stage, choices) = (&request.stages[index], &*job.stages[index].choices);
        let gang = if request.interpreter == Interpreter::OrderNoGap {
            stage.containers
        } else {
            stage.gang
        };
        self.is_complete &= gang == stage.gang
            && !choices.gates.iter().any(|gate| matches!(gate.limit, Limit::UserAverage(..)));
        let mut waves = Waves { starts: Vec::new(), gangs: f64::from(stage.containers / gang) };
        let mut by_partition = BTreeMap::<_, Expression>::new();
        let open = Interval::new(job.open.start, job.open.end - job.stages[index].tail);
        for span in starts
            .iter()
            .map(|&start| Interval::lasting(start, stage.duration))
            .filter(|span| open.covers(*span))
        {
            let gangs = self.variables.add(variable().integer().clamp(0, waves.gangs));
            let mut containers = Expression::default();
            for lane in &choices.lanes {
                (self.variables.len() < MOST_VARIABLES).then_some(())?;
                let (count, each) = match choices.lanes.len() {
                    1 => (gangs, gang),
                    _ => (
                        self.variables.add(
                            variable()
                                .integer()
                                .clamp(0, lane.most.min(stage.containers.into()) as f64),
                        ),
                        1,
                    ),
                };
                containers += count * f64::from(each);
                *by_partition.entry(lane.partition).or_default() += count * f64::from(each);
                let block = Block { stage: index, span, pool: lane.pool, containers: each };
                self.candidates.push(Candidate { job: self.accepted.len(), block, count });
                let gates = lane
                    .gates
                    .iter()
                    .map(|&gate| &choices.gates[gate])
                    .filter(|gate| !matches!(gate.limit, Limit::UserAverage(..)));
                let limits = gates.map(|gate| (Account::Limit(gate.limit), &gate.weights));
                for (account, weights) in limits.chain([(Account::Pool(lane.pool), &lane.weights)])
                {
                    for &Weight { column, amount } in weights {
                        let load = (span, count, amount as f64 * f64::from(each));
                        self.loads
                            .entry((account, account.holder(&request.user), column))
                            .or_default()
                            .push(load);
                    }
                }
            }
            if choices.lanes.len() != 1 {
                self.constraints.push(containers.eq(gangs * f64::from(gang)));
            }
            waves.starts.push((span, gangs));
        }
        let started: Expression = waves.starts.iter().map(|(_, gangs)| *gangs).sum();
        self.constraints.push(started.eq(is_used * waves.gangs));
        if stage.same_partition && by_partition.len() > 1 {
            for containers in by_partition.into_values() {
                let is_here = self.binary();
                self.constraints.push(containers.eq(is_here * f64::from(stage.containers)));
            }
        }
        Some(waves)
    }

    fn add_order(&mut self, earlier: &Waves, later: &Waves, without_gap: bool) {
        for &(span, gangs) in &later.starts {
            let ended = earlier.starts.iter().filter(|(before, _)| {
                before.end == span.start || (before.end < span.start && !without_gap)
            });
            let ended: Expression = ended.map(|(_, gangs)| *gangs).sum();
            let may_start = if later.gangs > 1.0 { self.binary() } else { gangs };
            if later.gangs > 1.0 {
                self.constraints.push((gangs * 1.0).leq(may_start * later.gangs));
            }
            self.constraints.push(ended.geq(may_start * earlier.gangs));
        }
    }

    /// Use rises only at starts, so it is enough to hold it to the least room until the next.
    fn add_capacities(&mut self, draft: &Draft) {
        let mut seen = std::collections::BTreeSet::new();
        for ((account, holder, column), loads) in std::mem::take(&mut self.loads) {
            let Some(free) = draft.free(account, holder) else { continue };
            let mut edges: Vec<_> =
                loads.iter().flat_map(|(span, ..)| [span.start, span.end]).collect();
            edges.sort_unstable();
            edges.dedup();
            for stretch in edges.windows(2).map(|pair| Interval::new(pair[0], pair[1])) {
                let room =
                    free.runs(stretch).map(|(_, row)| row[column].max(0)).min().unwrap_or(0) as f64;
                let present =
                    || loads.iter().enumerate().filter(|(_, (span, ..))| span.covers(stretch));
                let Some(unit) = present().map(|(_, (.., amount))| *amount).reduce(f64::min) else {
                    continue;
                };
                // Resources that containers use in one proportion make the same row twice.
                let row: Vec<_> = present()
                    .map(|(place, (.., amount))| (place, (amount / unit).to_bits()))
                    .collect();
                if seen.insert((
                    account,
                    holder,
                    stretch,
                    row,
                    (room / unit).to_bits(),
                    loads.len(),
                )) {
                    let used: Expression =
                        present().map(|(_, (_, count, amount))| *count * (amount / unit)).sum();
                    self.constraints.push(used.leq(room / unit));
                }
            }
        }
    }

    /// The blocks of each of the chosen, and whether they are the best that the model allows.
    /// Each priority is solved for in turn, with the higher ones held to what they got.
    fn solve(
        mut self,
        packing: &Packing,
        chosen: &[usize],
        seconds: f64,
    ) -> Option<(Vec<Blocks>, bool)> {
        let mut ranks = BTreeMap::<usize, Vec<(Variable, f64)>>::new();
        for (item, &accepted) in
            chosen.iter().map(|&index| &packing.items[index]).zip(&self.accepted)
        {
            ranks.entry(item.rank).or_default().push((accepted, item.work));
        }
        let (seconds, mut is_optimal, mut last) = (seconds / ranks.len() as f64, true, None);
        for jobs in ranks.values() {
            let largest = jobs.iter().map(|(_, work)| *work).fold(f64::MIN_POSITIVE, f64::max);
            let work: Expression =
                jobs.iter().map(|(accepted, work)| *accepted * (1000.0 * work / largest)).sum();
            let problem =
                self.variables.clone().maximise(&work).using(microlp).with_time_limit(seconds);
            let solution = problem.with_all(self.constraints.iter().cloned()).solve().ok()?;
            is_optimal &= matches!(solution.status(), SolutionStatus::Optimal);
            self.constraints.push(work.clone().geq(solution.eval(&work) - 1e-5));
            last = Some(solution);
        }
        let (solution, mut places) = (last?, vec![Blocks::new(); chosen.len()]);
        for Candidate { job, block, count } in self.candidates {
            let containers = block.containers * solution.value(count).round() as u32;
            places[job].extend((containers > 0).then_some(Block { containers, ..block }));
        }
        Some((places, is_optimal))
    }
}
