//! One CapacityScheduler queue for each reservation.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{self, Instant};

use resplan_store::{Duration, InMemoryPlan, Layout, Name, OnExpiry, Time};
use serde_json::json;

use super::check::unfit;
use super::client::Call;
use super::mutation::{Mutation, unhindered};
use super::shares::{percent_text, read_percent, share_out};
use super::wire::{Wire, to_xml};
use super::{
    Config, DEFAULT_LABEL_KEY, Error, LiveQueue, QueuePath, Queues, ResourceManager, Share, key_in,
};
use crate::{Action, Entitlement, Entitlements, Leaf, Reported, Scheduler, SchedulerError};

const RECHECK: Duration = Duration::seconds(10);
/// The least time between reads, unless it has written, however fast the plan changes.
const PACE: time::Duration = time::Duration::from_millis(500);
const OWNER_KEY: &str = "acl_submit_applications";

type Leaves = BTreeMap<Leaf, Reported<Share>>;

/// A ResourceManager as a [`Scheduler`]. It changes nothing but the children of its plan queues.
pub struct Yarn {
    manager: ResourceManager,
    plan_queues: BTreeMap<Name, QueuePath>,
    /// As of the last report.
    queues: Queues,
    leaves: Leaves,
    read_at: Option<Instant>,
    dry_run: Option<Box<dyn Write + Send>>,
    may_write: Box<dyn Fn() -> bool + Send>,
}

impl Yarn {
    /// A scheduler that has made no call yet.
    pub fn new(config: &Config) -> Result<Self, Error> {
        Ok(Self {
            manager: ResourceManager::new(config)?,
            plan_queues: config.plan_queues.clone(),
            queues: Queues::default(),
            leaves: Leaves::new(),
            read_at: None,
            dry_run: None,
            may_write: Box::new(|| true),
        })
    }

    /// Has it print each write to `output`, and go on as if it had been sent.
    #[must_use]
    pub fn dry_run(self, output: impl Write + Send + 'static) -> Self {
        Self { dry_run: Some(Box::new(output)), ..self }
    }

    /// Has it ask `may_write` right before each call that changes something. One
    /// [`apply`](Scheduler::apply) can be thousands of them, and YARN cannot check who leads.
    #[must_use]
    pub fn fenced(self, may_write: impl Fn() -> bool + Send + 'static) -> Self {
        Self { may_write: Box::new(may_write), ..self }
    }

    /// The plan queues that were fit for use at the last report. The others are left alone.
    fn usable(&self) -> impl Iterator<Item = (&Name, &QueuePath, &LiveQueue)> {
        let fit = self.plan_queues.iter().filter(|(_, path)| unfit(path, &self.queues).is_none());
        fit.filter_map(|(name, path)| Some((name, path, self.queues.live.get(path.as_str())?)))
    }

    fn read_leaves(&self) -> Leaves {
        let mut leaves = Leaves::new();
        for (queue, plan_path, plan_queue) in self.usable() {
            for path in &plan_queue.children {
                let Some(reservation) = plan_path.read_leaf(path) else { continue };
                let Some(live) = self.queues.live.get(path) else { continue };
                let setting = |key: &str| self.queues.setting(path, key).unwrap_or_default().trim();
                let labels = plan_queue.capacities.keys().chain(live.capacities.keys());
                let parts = labels.filter_map(|label| {
                    let part = read_percent(setting(&key_in(label, "capacity")))?;
                    (part > 0).then(|| (label.clone(), part))
                });
                let mut room = Share { parts: parts.collect(), ..Share::default() };
                if reservation.is_some() {
                    room.default_label = setting(DEFAULT_LABEL_KEY).into();
                    room.owner = setting(OWNER_KEY).into();
                }
                let is_closed = reservation.is_some() && live.state != "RUNNING";
                let is_occupied = live.applications > 0 || live.state == "DRAINING";
                let leaf = Leaf { reservation, queue: queue.clone() };
                leaves.insert(leaf, Reported { room, is_closed, is_occupied });
            }
        }
        leaves
    }

    fn resize(&self, mutation: &mut Mutation, leaf: &Leaf, plan_path: &QueuePath, room: &Share) {
        let path = plan_path.leaf(leaf.reservation);
        let old = self.leaves.get(leaf);
        if old.is_none() {
            mutation.add.insert(path.clone(), unhindered());
        }
        let had = old.into_iter().flat_map(|old| old.room.parts.keys());
        for label in had.chain(room.parts.keys()).map(Name::as_str).chain([""]) {
            let part = room.parts.get(label).copied().unwrap_or(0);
            mutation.set(&path, key_in(label, "capacity"), percent_text(part));
        }
        if leaf.reservation.is_some() {
            mutation.set(&path, DEFAULT_LABEL_KEY, room.default_label.as_str());
            mutation.set(&path, OWNER_KEY, room.owner.as_str());
        } else {
            // Else it would refuse the applications that move to it while it has no room.
            let mut unset = unhindered();
            unset.retain(|key, _| self.queues.setting(&path, key).is_none());
            unset.into_iter().for_each(|(key, value)| mutation.set(&path, key, value));
        }
    }

    fn vacate(&mut self, leaving: &BTreeMap<String, Option<String>>) -> Result<(), SchedulerError> {
        let reply = self.manager.get("apps?states=NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING")?;
        for application in Wire(&reply).inside("apps").at("app").items() {
            let Some(target) = leaving.get(&*application.at("queue").text()) else { continue };
            let (part, root, body) = match target {
                Some(queue) => ("queue", "appqueue", json!({"queue": queue})),
                None => {
                    let body = json!({"state": "KILLED", "diagnostics": "Its reservation is over"});
                    ("state", "appstate", body)
                }
            };
            let path = format!("apps/{}/{part}", application.at("id").text());
            self.require_lead()?;
            // One application that cannot leave must not hold up every other reservation.
            if let Err(error) = self.send(&self.manager.put(&path, to_xml(root, &body))) {
                tracing::warn!(%error, "an application stays in the queue of a past reservation");
            }
        }
        Ok(())
    }

    fn require_lead(&self) -> Result<(), SchedulerError> {
        (self.may_write)().then_some(()).ok_or_else(SchedulerError::deposed)
    }

    fn send(&mut self, call: &Call) -> Result<(), SchedulerError> {
        match &mut self.dry_run {
            Some(output) => writeln!(output, "{call}")
                .map_err(|error| SchedulerError(format!("cannot print the dry run: {error}"))),
            None => {
                tracing::debug!(%call, "calling the ResourceManager");
                Ok(self.manager.send(call).map(drop)?)
            }
        }
    }

    fn pretend(&mut self, action: &Action<Share>) {
        let leaf = self.leaves.entry(action.leaf().clone()).or_default();
        match action {
            Action::Shrink(_, room) => leaf.room = room.clone(),
            Action::Grow(_, room) => (leaf.room, leaf.is_closed) = (room.clone(), false),
            Action::Close(_) => leaf.is_closed = true,
            Action::Vacate(..) => leaf.is_occupied = false,
            Action::Remove(leaf) => drop(self.leaves.remove(leaf)),
        }
    }
}

impl Scheduler for Yarn {
    type Room = Share;

    fn recheck(&self) -> Option<Duration> {
        Some(RECHECK)
    }

    fn report(&mut self, _: &InMemoryPlan, _: Time) -> Result<Leaves, SchedulerError> {
        if let Some(last) = self.read_at {
            std::thread::sleep(PACE.saturating_sub(last.elapsed()));
        }
        self.read_at = Some(Instant::now());
        self.manager.locate()?;
        self.queues = Queues::read(&self.manager)?;
        if self.usable().next().is_none()
            && let Some(why) = self.plan_queues.values().find_map(|path| unfit(path, &self.queues))
        {
            return Err(SchedulerError(format!("{why}; see `resplan yarn check`")));
        }
        if self.dry_run.is_none() || self.leaves.is_empty() {
            self.leaves = self.read_leaves();
        }
        Ok(self.leaves.clone())
    }

    fn translate(&self, entitlements: &Entitlements, layout: &Layout) -> BTreeMap<Leaf, Share> {
        let mut leaves = BTreeMap::new();
        for (queue, _, live) in self.usable() {
            let room =
                live.capacities.iter().map(|(label, it)| (label.clone(), it.amounts.clone()));
            let is_own = |(_, it): &(_, &Entitlement)| Some(it.queue) == layout.queue_id(queue);
            let all = entitlements.reservations.iter().map(|(id, it)| (*id, it));
            let own: Vec<_> = all.filter(is_own).collect();
            for (reservation, share) in share_out(&room.collect(), &own, layout, entitlements.at) {
                leaves.insert(Leaf { reservation, queue: queue.clone() }, share);
            }
        }
        leaves
    }

    fn apply(&mut self, actions: &[Action<Share>]) -> Result<(), SchedulerError> {
        let (mut mutation, mut leaving) = (Mutation::default(), BTreeMap::new());
        for action in actions {
            let Some(plan_path) = self.plan_queues.get(&action.leaf().queue) else { continue };
            let path = plan_path.leaf(action.leaf().reservation);
            match action {
                Action::Shrink(leaf, room) => self.resize(&mut mutation, leaf, plan_path, room),
                Action::Grow(leaf, room) => {
                    self.resize(&mut mutation, leaf, plan_path, room);
                    if leaf.reservation.is_some() {
                        mutation.set(&path, "state", "RUNNING");
                    }
                }
                Action::Close(_) => mutation.set(&path, "state", "STOPPED"),
                Action::Remove(_) => mutation.remove.push(path),
                Action::Vacate(_, on_expiry) => {
                    let target = (*on_expiry == OnExpiry::Move).then(|| plan_path.leaf(None));
                    leaving.insert(path, target);
                }
            }
        }
        self.read_at = None;
        if !mutation.is_empty() {
            let call = mutation.call(&self.manager);
            self.require_lead()?;
            self.send(&call)?;
        }
        if !leaving.is_empty() {
            self.vacate(&leaving)?;
        }
        if self.dry_run.is_some() {
            actions.iter().for_each(|action| self.pretend(action));
        }
        Ok(())
    }
}
