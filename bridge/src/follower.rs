//! Keeping a scheduler in line with a plan.

use std::collections::BTreeMap;

use resplan_store::{Duration, InMemoryPlan, OnExpiry, Time};

use crate::{Action, Entitlements, Leaf, Reported, Room, Scheduler, SchedulerError};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::seconds(30);
/// How soon to look again at a leaf whose applications are still leaving.
const DRAIN_CHECK: Duration = Duration::seconds(2);
/// One pass resizes and vacates, the next removes, and the last only reads back.
const PASSES: usize = 3;

/// How a follower is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// When the scheduler was last seen to agree with the plan.
    pub agreed_at: Option<Time>,
    /// When the first of the present run of failures was.
    pub failing_since: Option<Time>,
    /// When the next round is due, unless the plan changes first.
    pub due: Option<Time>,
    /// The latest failure. It stays after the scheduler has recovered.
    pub last_error: Option<(Time, SchedulerError)>,
    /// How many rounds there have been.
    pub rounds: u64,
    /// How many of them failed.
    pub failures: u64,
}

impl Status {
    /// How long the scheduler may have been behind the plan: since a round failed or fell due.
    pub fn lag(&self, now: Time) -> Duration {
        self.failing_since.or(self.due).map_or(Duration::ZERO, |since| now - since)
    }
}

/// Follows a plan. It remembers nothing that it has sent, so either side may restart at any time.
#[derive(Clone, Debug, Default)]
pub struct Follower {
    status: Status,
    backoff: Duration,
}

impl Follower {
    /// How it is doing.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Brings `scheduler` in line with `plan` at `now`, unless it is backing off. Call it when the
    /// plan has changed, and at [`Status::due`]. `may_write` is asked before each write, so that a
    /// server that has lost the lead stops in mid-round.
    pub fn round<S: Scheduler>(
        &mut self,
        scheduler: &mut S,
        plan: &InMemoryPlan,
        now: Time,
        may_write: impl Fn() -> bool,
    ) {
        let status = &mut self.status;
        if status.failing_since.is_some() && Some(now) < status.due {
            return;
        }
        status.rounds += 1;
        match converge(scheduler, plan, now, may_write) {
            Ok(until) => {
                let due = scheduler.recheck().map_or(until, |period| until.min(now + period));
                status.due = Some(due).filter(|&due| due < Time::MAX);
                (status.agreed_at, status.failing_since) = (Some(now), None);
                self.backoff = Duration::ZERO;
            }
            Err(error) => {
                self.backoff = self.backoff.times(2).clamp(FIRST_RETRY, LONGEST_RETRY);
                status.due = Some(now + self.backoff);
                status.failing_since.get_or_insert(now);
                status.last_error = Some((now, error));
                status.failures += 1;
            }
        }
    }
}

/// Applies and reads back until nothing differs. Returns when to look again.
fn converge<S: Scheduler>(
    scheduler: &mut S,
    plan: &InMemoryPlan,
    now: Time,
    may_write: impl Fn() -> bool,
) -> Result<Time, SchedulerError> {
    let mut reported = scheduler.report(plan, now)?;
    let entitlements = Entitlements::at(plan, now, scheduler.foresight());
    let wanted = scheduler.translate(&entitlements, plan.layout());
    let mut actions = difference(&reported, &wanted, plan, now);
    let is_draining = |action: &Action<_>| matches!(action, Action::Vacate(..));
    for _ in 1..PASSES {
        if actions.is_empty() {
            break;
        }
        if !may_write() {
            return Err(SchedulerError::deposed());
        }
        scheduler.apply(&actions)?;
        reported = scheduler.report(plan, now)?;
        actions = difference(&reported, &wanted, plan, now);
        if actions.iter().all(is_draining) {
            break;
        }
    }
    match actions.iter().find(|action| !matches!(action, Action::Vacate(..) | Action::Remove(_))) {
        Some(action) => Err(SchedulerError(format!(
            "the scheduler accepted a change to {}, but does not show it",
            action.leaf()
        ))),
        None if actions.is_empty() => Ok(entitlements.until),
        None => Ok(entitlements.until.min(now + DRAIN_CHECK)),
    }
}

/// The actions from the `reported` leaves to the `wanted` ones.
///
/// A reservation that is not wanted now but has more to come, between its stages or its
/// occurrences, keeps its leaf and its applications, with no room.
fn difference<R: Room>(
    reported: &BTreeMap<Leaf, Reported<R>>,
    wanted: &BTreeMap<Leaf, R>,
    plan: &InMemoryPlan,
    now: Time,
) -> Vec<Action<R>> {
    let (mut actions, mut growth, none) = (Vec::new(), Vec::new(), R::default());
    let (mut wanted, mut missing) = (wanted.iter().peekable(), Vec::new());
    for (leaf, has) in reported {
        missing.extend(std::iter::from_fn(|| wanted.next_if(|(other, _)| *other < leaf)));
        let wants = wanted.next_if(|(other, _)| *other == leaf).map(|(_, room)| room);
        let wants = wants.or_else(|| leaf.has_future(plan, now).then_some(&none));
        let room = wants.unwrap_or(&none);
        let common = (has.room != *room).then(|| has.room.common(room));
        if let Some(common) = common.as_ref().filter(|&common| *common != has.room) {
            actions.push(Action::Shrink(leaf.clone(), common.clone()));
        }
        if wants.is_some() {
            if has.is_closed || common.is_some_and(|common| common != *room) {
                growth.push(Action::Grow(leaf.clone(), room.clone()));
            }
            continue;
        }
        if !has.is_closed {
            actions.push(Action::Close(leaf.clone()));
        }
        if has.is_occupied {
            actions.push(Action::Vacate(leaf.clone(), on_expiry(leaf, plan)));
        } else if has.is_closed && has.room == none {
            actions.push(Action::Remove(leaf.clone()));
        }
    }
    let missing = missing.into_iter().chain(wanted);
    growth.extend(missing.map(|(leaf, room)| Action::Grow(leaf.clone(), room.clone())));
    actions.append(&mut growth);
    actions
}

fn on_expiry(leaf: &Leaf, plan: &InMemoryPlan) -> OnExpiry {
    let layout = plan.layout();
    layout.queue_id(&leaf.queue).map_or(OnExpiry::Move, |id| layout.queues()[id.index()].on_expiry)
}
