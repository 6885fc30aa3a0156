//! Working out a refusal, by asking the same search with less in its way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use resplan_store::{
    Account, Block, Booking, Draft, Fit, Gate, InMemoryPlan, Interpreter, Interval, Lane, Layout,
    Name, Pool, Stage, Time, View, Weight, limits,
};

use super::{Blocker, Cause, Obstacle, Refusal, Shortage};
use crate::Ask;
use crate::job::Job;
use crate::placer::{Placer, Stuck, Style};
use crate::stage::by_partition;
use crate::sweep::Sweep;

const BLOCKERS: usize = 3;
/// Blockers are looked for in no more pools than this.
const SEARCHED_POOLS: usize = 16;

impl Refusal {
    /// Why `ask` has no place in `plan` as it stands; `None` if it has one.
    pub fn explain(plan: &InMemoryPlan, ask: &Ask, now: Time) -> Option<Self> {
        let job = Job::new(plan, ask.clone(), now);
        let impossible = |stage| {
            impossibility(plan.layout(), &job, stage).map(|found| refusal(&job, stage, found))
        };
        let mut stages = 0..job.stages.len();
        if job.request().interpreter != Interpreter::Any {
            return stages
                .filter_map(impossible)
                .min_by_key(|refusal| refusal.cause)
                .or_else(|| contention(plan, &job, now));
        }
        // Of alternatives, the first that could ever run is the one to report on.
        let Some(possible) = stages.find(|&stage| impossible(stage).is_none()) else {
            return (0..job.stages.len())
                .filter_map(impossible)
                .min_by_key(|refusal| Reverse(refusal.cause));
        };
        let mut job = job;
        job.first_alternative = possible;
        contention(plan, &job, now)
    }
}

fn refusal(job: &Job, stage: usize, (cause, obstacle): (Cause, Obstacle)) -> Refusal {
    let labels = job.request().labels_of(&job.request().stages[stage]).clone();
    Refusal { cause, stage, labels, obstacle }
}

/// What rules out a stage whatever is booked.
fn impossibility(layout: &Layout, job: &Job, index: usize) -> Option<(Cause, Obstacle)> {
    let (request, choices) = (job.request(), &job.stages[index].choices);
    let stage = &request.stages[index];
    let in_partition = |lanes: &[usize]| lanes.iter().map(|&lane| choices.lanes[lane].most).sum();
    let most = match stage.same_partition {
        true => by_partition(choices, &Vec::from_iter(0..choices.lanes.len()))
            .iter()
            .map(|lanes| in_partition(lanes))
            .max()
            .unwrap_or(0),
        false => choices.most,
    };
    if most < stage.gang.into() {
        let pools: Vec<_> =
            layout.pools_matching(request.labels_of(stage)).filter(|pool| pool.nodes > 0).collect();
        let closed =
            || (Cause::Policy, Obstacle::Closed { queue: request.queue_name().into(), most });
        return Some(
            too_large(stage, &pools).map_or_else(closed, |obstacle| (Cause::NeverFits, obstacle)),
        );
    }
    // Waves that are many because the queue has few nodes are a matter of policy.
    let has_all_nodes = || {
        let pools = layout.pools_matching(request.labels_of(stage));
        pools.map(|pool| pool.nodes * pool.kind.resources.holds(&stage.resources)).sum::<i64>()
            == choices.most
    };
    let needed = job.stages[index].shortest + job.stages[index].tail;
    (needed > job.open.length()).then(|| {
        let cause = if job.stages[index].shortest == stage.duration || has_all_nodes() {
            Cause::NeverFits
        } else {
            Cause::Policy
        };
        (cause, Obstacle::WindowTooShort { window: job.open, needed })
    })
}

/// Why `pools` cannot hold one gang of `stage`, if they cannot.
fn too_large(stage: &Stage, pools: &[&Pool]) -> Option<Obstacle> {
    let size = stage.resources.clone();
    let mut groups = BTreeMap::<_, (i64, i64)>::new();
    for pool in pools.iter().filter(|pool| pool.kind.resources.holds(&size) > 0) {
        let (most, nodes) =
            groups.entry(stage.same_partition.then_some(pool.partition)).or_default();
        (*most, *nodes) =
            (*most + pool.nodes * pool.kind.resources.holds(&size), *nodes + pool.nodes);
    }
    let largest =
        |name: &Name| pools.iter().map(|pool| pool.kind.resources.get(name)).max().unwrap_or(0);
    match groups.into_values().max() {
        None if pools.is_empty() => Some(Obstacle::NoNodes),
        None => {
            let lacking = size
                .iter()
                .find(|(name, amount)| largest(name) < *amount)
                .map(|(name, _)| (name.clone(), largest(name)));
            Some(Obstacle::ContainerTooLarge { size, lacking })
        }
        Some((most, nodes)) => (most < stage.gang.into()).then(|| Obstacle::GangTooLarge {
            gang: stage.gang.into(),
            size,
            most,
            nodes,
        }),
    }
}

/// Tells busy nodes from limits and from an empty cluster that is too small, by what has to be
/// taken out of view before the job fits.
fn contention(plan: &InMemoryPlan, job: &Job, now: Time) -> Option<Refusal> {
    let attempt = |job: &Job, view: View, cause: Option<Cause>| {
        let mut draft = job.draft(plan, view);
        let mut placer = Placer::new(&mut draft, job, Style::Earliest);
        let stuck = placer.place().err()?;
        Some(cause.map(|cause| {
            refusal(
                job,
                stuck.slot.stage,
                (cause, Obstacle::Shortage(Box::new(shortage(&mut placer, stuck, cause)))),
            )
        }))
    };
    let fails =
        |job: &Job, bookings, policy| attempt(job, View { bookings, policy }, None).is_some();
    // An outage that ends makes the cluster busy, not small: so ask again once all are over.
    let step = plan.layout().settings().step;
    let window = Interval::lasting(
        step.floor(Time::LAST + job.open.length() + resplan_store::Duration::days(1000)),
        job.open.length(),
    );
    let mut later = Job::new(plan, Ask { window, ..job.ask.clone() }, now);
    later.first_alternative = job.first_alternative;
    let never = |policy| {
        job.started.is_empty() && fails(job, false, policy) && fails(&later, false, policy)
    };
    let is_limited = job.stages.iter().any(|stage| !stage.choices.gates.is_empty());
    let (cause, bookings, policy) = match () {
        () if never(false) => (Cause::NeverFits, false, false),
        () if is_limited && never(true) => (Cause::Policy, false, true),
        () if is_limited && !fails(job, true, false) => (Cause::Policy, true, true),
        () => (Cause::Busy, true, false),
    };
    attempt(job, View { bookings, policy }, Some(cause)).flatten()
}

fn shortage(placer: &mut Placer, Stuck { slot, unplaced }: Stuck, cause: Cause) -> Shortage {
    let (job, request) = (placer.job, placer.job.request());
    let (stage, choices) = (&request.stages[slot.stage], &*job.stages[slot.stage].choices);
    let latest = slot.range.end - stage.duration;
    let from = slot.range.start.min(latest);
    let placed = job.stages[slot.stage].waiting - unplaced;
    let all = placer.lanes(slot.stage);
    placer.hold_waves(slot, placed);
    let draft = &*placer.draft;

    let groups = if stage.same_partition { by_partition(choices, &all) } else { vec![all] };
    let best_in = |lanes: &[usize]| {
        Sweep::new(choices, lanes, &request.user, stage.duration)
            .roomiest(draft, from, latest, 1)
            .unwrap_or((from, 0))
    };
    let best = groups
        .iter()
        .map(|lanes| (best_in(lanes), &lanes[..]))
        .min_by_key(|((_, room), _)| Reverse(*room));
    let ((start, room), lanes) = best.unwrap_or(((from, 0), &[]));
    let scene = Scene {
        draft,
        job,
        stage,
        during: Interval::lasting(start, stage.duration),
        lanes: lanes.iter().map(|&lane| &choices.lanes[lane]).collect(),
    };

    let needed =
        if placed == 0 && unplaced > slot.gang && room < slot.gang { slot.gang } else { unplaced };
    let gate = (cause == Cause::Policy).then(|| scene.tightest(&choices.gates, needed)).flatten();
    let missing = scene.missing(gate, needed, room);
    Shortage {
        limit: gate.map(|gate| draft.plan().layout().describe(gate.limit)),
        during: scene.during,
        needed,
        room: room.min(needed - 1),
        placed,
        nodes_away: scene.nodes_away(),
        blockers: if draft.view().bookings {
            scene.blockers(gate, missing.as_ref().map(|(name, _)| name))
        } else {
            Vec::new()
        },
        missing,
    }
}

/// A stage at the start where it came closest to fitting.
struct Scene<'a> {
    draft: &'a Draft<'a>,
    job: &'a Job,
    stage: &'a Stage,
    during: Interval,
    lanes: Vec<&'a Lane>,
}

impl Scene<'_> {
    fn room(&self, account: Account, weights: &[Weight], most: i64) -> i64 {
        let fit = Fit {
            from: self.during.start,
            latest: self.during.start,
            length: self.stage.duration,
            least: 1,
            most,
        };
        self.draft.opening(account, &self.job.request().user, weights, fit).count
    }

    /// The limit that takes most from what the nodes behind it have room for.
    fn tightest<'g>(&self, gates: &'g [Gate], needed: i64) -> Option<&'g Gate> {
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

    fn nodes_away(&self) -> i64 {
        let pools =
            self.lanes.iter().map(|lane| &self.draft.plan().layout().pools()[lane.pool.index()]);
        pools
            .map(|pool| {
                pool.up.runs(self.during).map(|(_, up)| pool.nodes - up[0]).max().unwrap_or(0)
            })
            .sum()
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
