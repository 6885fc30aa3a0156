//! The follower, against a scheduler that counts in cores and can be made to misbehave.

use std::collections::BTreeMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use resplan_bridge::*;
use resplan_store::*;

use crate::support::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Cores(i64);

impl Room for Cores {
    fn common(&self, other: &Self) -> Self {
        Self(self.0.min(other.0))
    }
}

#[derive(Default)]
struct Counter {
    leaves: BTreeMap<Leaf, Reported<Cores>>,
    actions: Vec<Action<Cores>>,
    most: i64,
    is_down: bool,
    is_deaf: bool,
    applied: Option<Sender<Vec<Action<Cores>>>>,
}

fn leaf(id: u64) -> Leaf {
    Leaf { reservation: (id > 0).then_some(ReservationId(id)), queue: "default".into() }
}

impl Scheduler for Counter {
    type Room = Cores;

    fn report(
        &mut self,
        _: &InMemoryPlan,
        _: Time,
    ) -> Result<BTreeMap<Leaf, Reported<Cores>>, SchedulerError> {
        if self.is_down { Err(SchedulerError("refused".into())) } else { Ok(self.leaves.clone()) }
    }

    fn translate(&self, entitlements: &Entitlements, _: &Layout) -> BTreeMap<Leaf, Cores> {
        let held = entitlements.reservations.iter().map(|(id, held)| {
            let cores = held.amounts(entitlements.at).values().map(|it| it.get(1)).sum();
            (leaf(id.0), Cores(cores))
        });
        held.chain([(leaf(0), Cores(entitlements.unreserved[0].left.get(1)))]).collect()
    }

    fn apply(&mut self, actions: &[Action<Cores>]) -> Result<(), SchedulerError> {
        for action in actions.iter().filter(|_| !self.is_deaf) {
            let leaf = self.leaves.entry(action.leaf().clone()).or_default();
            match action {
                Action::Shrink(_, room) => leaf.room = *room,
                Action::Grow(_, room) => (leaf.room, leaf.is_closed) = (*room, false),
                Action::Close(_) => leaf.is_closed = true,
                Action::Vacate(..) => {}
                Action::Remove(leaf) => drop(self.leaves.remove(leaf)),
            }
            self.most = self.most.max(self.leaves.values().map(|leaf| leaf.room.0).sum());
        }
        self.actions.extend_from_slice(actions);
        self.applied.iter().for_each(|sender| sender.send(actions.to_vec()).unwrap());
        Ok(())
    }
}

struct Rig {
    plan: InMemoryPlan,
    follower: Follower,
    counter: Counter,
}

impl Rig {
    fn new() -> Self {
        let plan = InMemoryPlan::new(&cluster(&[("n", 4, &[], 1)])).unwrap();
        Self { plan, follower: Follower::default(), counter: Counter::default() }
    }

    fn round(&mut self, now: Time) -> Vec<Action<Cores>> {
        self.follower.round(&mut self.counter, &self.plan, now, || true);
        std::mem::take(&mut self.counter.actions)
    }

    fn due(&self) -> Option<Time> {
        self.follower.status().due
    }
}

#[test]
fn a_handover_shrinks_before_it_grows_and_wakes_only_at_changes() {
    let mut rig = Rig::new();
    book(&mut rig.plan, 2, &[(-60, 0, 4, 1)]);
    book(&mut rig.plan, 1, &[(0, 60, 4, 1)]);
    rig.round(minute(-500));
    let mut rounds = Vec::new();
    while let Some(due) = rig.due() {
        rounds.push((due, rig.round(due)));
    }
    let (a, b, rest) = (leaf(2), leaf(1), leaf(0));
    use Action::*;
    #[rustfmt::skip]
    assert_eq!(rounds, [
        (minute(-61), vec![Shrink(rest.clone(), Cores(0)), Grow(a.clone(), Cores(0))]),
        (minute(-60), vec![Grow(a.clone(), Cores(4))]),
        (minute(-1), vec![Grow(b.clone(), Cores(0))]),
        (minute(0), vec![Shrink(a.clone(), Cores(0)), Close(a.clone()), Grow(b.clone(), Cores(4)), Remove(a)]),
        (minute(60), vec![Shrink(b.clone(), Cores(0)), Close(b.clone()), Grow(rest, Cores(4)), Remove(b)]),
    ]);
    assert_eq!(rig.counter.most, 4);
}

#[test]
fn a_leaf_outlasts_the_gap_between_stages() {
    let mut rig = Rig::new();
    book(&mut rig.plan, 1, &[(0, 10, 2, 1), (30, 40, 3, 1)]);
    rig.round(minute(0));
    assert_eq!(
        rig.round(minute(10)),
        [Action::Shrink(leaf(1), Cores(0)), Action::Grow(leaf(0), Cores(4))]
    );
    assert_eq!(rig.due(), Some(minute(29)));
}

#[test]
fn an_outage_shrinks_the_unreserved_room_on_time() {
    let mut rig = Rig::new();
    let during = Interval::new(minute(5), minute(9));
    let outage = Outage { nodes: vec!["n-1".into()], during, announced: None };
    rig.plan.edit_inventory(&[InventoryEdit::PutOutage(OutageId(0), outage)]).unwrap();
    rig.round(minute(0));
    assert_eq!(rig.due(), Some(minute(5)));
    assert_eq!(rig.round(minute(5)), [Action::Shrink(leaf(0), Cores(3))]);
}

#[test]
fn an_occupied_leaf_drains_before_it_is_removed() {
    let mut rig = Rig::new();
    book(&mut rig.plan, 1, &[(0, 10, 2, 1)]);
    rig.round(minute(0));
    rig.counter.leaves.get_mut(&leaf(1)).unwrap().is_occupied = true;
    assert!(rig.round(minute(10)).contains(&Action::Vacate(leaf(1), OnExpiry::Move)));
    assert_eq!(rig.round(rig.due().unwrap()), [Action::Vacate(leaf(1), OnExpiry::Move)]);
    rig.counter.leaves.get_mut(&leaf(1)).unwrap().is_occupied = false;
    assert_eq!(rig.round(rig.due().unwrap()), [Action::Remove(leaf(1))]);
    assert_eq!((rig.due(), rig.follower.status().failures), (None, 0));
}

#[test]
fn a_scheduler_that_forgot_is_told_again() {
    let mut rig = Rig::new();
    book(&mut rig.plan, 1, &[(0, 10, 2, 1)]);
    let first = rig.round(minute(0));
    assert_eq!((first.len(), rig.round(minute(1)).len()), (2, 0));
    rig.counter.leaves.clear();
    assert_eq!(rig.round(minute(2)), first);
}

#[test]
fn failures_back_off_and_show_as_lag() {
    let mut rig = Rig::new();
    rig.counter.is_down = true;
    let (mut now, mut waits) = (minute(0), Vec::new());
    for _ in 0..9 {
        rig.round(now);
        rig.round(now);
        waits.push((rig.due().unwrap() - now).millis());
        now = rig.due().unwrap();
    }
    assert_eq!(waits, [250, 500, 1_000, 2_000, 4_000, 8_000, 16_000, 30_000, 30_000]);
    assert_eq!(rig.follower.status().lag(now), now - minute(0));

    rig.counter.is_down = false;
    rig.round(now);
    let status = rig.follower.status();
    assert_eq!((status.lag(now), status.failures), (Duration::ZERO, 9));
    assert_eq!(status.last_error.as_ref().unwrap().1.0, "refused");
}

#[test]
fn a_change_that_does_not_show_is_a_failure() {
    let mut rig = Rig::new();
    rig.counter.is_deaf = true;
    rig.round(minute(0));
    let (_, error) = rig.follower.status().last_error.clone().unwrap();
    assert!(error.0.contains("queue `default`, but does not show it"), "{error}");
}

#[test]
fn a_deposed_leader_writes_nothing() {
    let mut rig = Rig::new();
    rig.follower.round(&mut rig.counter, &rig.plan, minute(0), || false);
    assert_eq!((rig.counter.actions.len(), rig.follower.status().failures), (0, 1));
}

#[test]
fn the_thread_follows_changes_until_it_is_stopped() {
    struct Source(Arc<Mutex<InMemoryPlan>>);
    impl PlanSource for Source {
        fn plan(&self) -> InMemoryPlan {
            self.0.lock().unwrap().clone()
        }
        fn now(&self) -> Time {
            minute(0)
        }
    }
    let (plan, (sender, applied)) = (Arc::new(Mutex::new(Rig::new().plan)), channel());
    let counter = Counter { applied: Some(sender), ..Counter::default() };
    let thread = FollowerThread::start(counter, Source(Arc::clone(&plan))).unwrap();
    assert_eq!(applied.recv().unwrap(), [Action::Grow(leaf(0), Cores(4))]);

    book(&mut plan.lock().unwrap(), 1, &[(0, 10, 1, 1)]);
    thread.wake();
    assert!(applied.recv().unwrap().contains(&Action::Grow(leaf(1), Cores(1))));

    thread.stop();
    book(&mut plan.lock().unwrap(), 2, &[(0, 10, 1, 1)]);
    thread.wake();
    assert!(applied.recv().is_err());
}
