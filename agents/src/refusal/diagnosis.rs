//! Working out a refusal, by asking the same search with less in its way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use resplan_store::{
    Account, Block, InMemoryPlan, Interpreter, Interval, Layout, Name, Pool, Stage, Time, View,
    limits,
};

use super::scene::Scene;
use super::{Cause, Obstacle, Refusal};
use crate::Ask;
use crate::job::Job;
use crate::placer::{Placer, Stuck, Style};
use crate::stage::by_partition;
use crate::sweep::Sweep;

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

    /// Why `ask` cannot have exactly these `blocks`; `None` if it can.
    pub fn explain_in_place(
        plan: &InMemoryPlan,
        ask: &Ask,
        blocks: &[Block],
        now: Time,
    ) -> Option<Self> {
        let job = Job::new(plan, ask.clone(), Time::MIN);
        let mut draft = job.draft(plan, View::REAL).since(now);
        draft.hold(&ask.request, blocks);
        let short = |block: &Block| Some((*block, draft.shortfall(&ask.request, &[*block])?));
        let (block, (account, during)) = blocks.iter().find_map(short)?;
        draft.release(&ask.request, &[block]);

        let choices = &job.stages[block.stage].choices;
        let lanes: Vec<_> = choices.lanes.iter().filter(|lane| lane.pool == block.pool).collect();
        let gate = choices.gates.iter().find(|gate| Account::Limit(gate.limit) == account);
        let is_lasting = matches!(account, Account::Steady(..)) || !during.overlaps(block.span);
        let during = if is_lasting { block.span } else { during.intersection(block.span) };
        let scene = Scene {
            draft: &draft,
            job: &job,
            stage: &ask.request.stages[block.stage],
            during,
            lanes,
        };
        let room = match gate {
            Some(gate) => scene.room(account, &gate.weights, gate.most),
            None => {
                let pool = Account::Pool(block.pool);
                scene.lanes.iter().map(|lane| scene.room(pool, &lane.weights, lane.most)).sum()
            }
        };
        let cause = if matches!(account, Account::Limit(_)) { Cause::Policy } else { Cause::Busy };
        Some(refusal(
            &job,
            block.stage,
            (cause, scene.shortage(gate, block.containers.into(), room, 0)),
        ))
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
    if job.stages[index].waiting / most > limits::BLOCKS as i64 {
        return Some((Cause::NeverFits, Obstacle::TooManyBlocks));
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
            refusal(job, stuck.slot.stage, (cause, shortage(&mut placer, stuck, cause)))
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

fn shortage(placer: &mut Placer, Stuck { slot, unplaced }: Stuck, cause: Cause) -> Obstacle {
    let (job, request) = (placer.job, placer.job.request());
    let (stage, choices) = (&request.stages[slot.stage], &*job.stages[slot.stage].choices);
    let latest = slot.range.end - stage.duration;
    let from = slot.range.start.min(latest);
    let placed = job.stages[slot.stage].waiting - unplaced;
    let all = placer.lanes(slot.stage);
    placer.hold_waves(slot, placed);
    if placer.blocks.len() + all.len() > limits::BLOCKS {
        return Obstacle::TooManyBlocks;
    }
    let draft = &*placer.draft;

    let groups = if stage.same_partition { by_partition(choices, &all) } else { vec![all] };
    let best_in = |lanes: &[usize]| {
        Sweep::new(choices, lanes, &request.user, stage.duration)
            .roomiest(draft, [from, latest], 1, i64::MAX)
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
    scene.shortage(gate, needed, room, placed)
}
