//! Promises that no sequence of admissions, changes and outages breaks.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use resplan::input;
use resplan::replay::Replay;
use resplan::system::{Error, Event, ReservationSystem};
use resplan_agents::Agent;
use resplan_store::{
    Block, Booking, Cluster, Definition, Duration, InMemoryPlan, Interpreter, Interval,
    InventoryEdit, Outage, OutageId, Queue, ReservationId, Standing, Time,
};

use super::generate::{agent, cluster, gang, hour, request, request_for};
use super::model::{Model, parts, parts_of};

#[derive(Clone, Debug)]
enum Action {
    Submit(Definition),
    Update(Index, Definition),
    /// An update that keeps the stages, and so can apply to work that has started.
    Reschedule(Index, Definition),
    Extend(Index),
    Cancel(Index),
    Outage(Vec<Index>, i64, i64),
    Wait(i64),
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        12 => request().prop_map(Action::Submit),
        1 => (any::<Index>(), request()).prop_map(|(which, new)| Action::Update(which, new)),
        1 => (any::<Index>(), request()).prop_map(|(which, new)| Action::Reschedule(which, new)),
        1 => any::<Index>().prop_map(Action::Extend),
        1 => any::<Index>().prop_map(Action::Cancel),
        2 => (vec(any::<Index>(), 1..3), 0..8_i64, 1..6_i64)
            .prop_map(|(nodes, from, length)| Action::Outage(nodes, from, length)),
        2 => (1..=4_i64).prop_map(|halves| Action::Wait(30 * halves)),
    ]
}

/// Checks that a booking is what its request asks for.
fn assert_shape(plan: &InMemoryPlan, booking: &Booking) {
    let (request, mut spans) = (&booking.request, BTreeMap::new());
    let window = Interval::new(request.arrival.unwrap(), request.deadline);
    let partition = |block: &Block| &plan.layout().pools()[block.pool.index()].kind.labels;
    for blocks in booking.blocks().chunk_by(|a, b| a.stage == b.stage) {
        let stage = &request.stages[blocks[0].stage];
        let count = |blocks: &[Block]| blocks.iter().map(|block| block.containers).sum::<u32>();
        assert_eq!(count(blocks), stage.containers);
        assert!(blocks.chunk_by(|a, b| a.span == b.span).all(|wave| count(wave) % stage.gang == 0));
        for block in blocks {
            assert!(window.covers(block.span) && block.span.length() == stage.duration);
            assert!(stage.labels.as_ref().unwrap().matches(partition(block)));
            assert!(!stage.same_partition || partition(block) == partition(&blocks[0]));
        }
        let span = blocks.iter().map(|block| block.span).reduce(Interval::hull);
        spans.insert(blocks[0].stage, span.unwrap());
    }
    let is_choice = request.interpreter == Interpreter::Any;
    assert_eq!(spans.len(), if is_choice { 1 } else { request.stages.len() });
    let is_chain = matches!(request.interpreter, Interpreter::Order | Interpreter::OrderNoGap);
    for ((&first, before), (&second, after)) in
        spans.iter().flat_map(|a| spans.iter().map(move |b| (a, b)))
    {
        let is_named = request.stages[first]
            .name
            .iter()
            .any(|name| request.stages[second].after.contains(name));
        assert!(!(is_named || is_chain && first < second) || before.end <= after.start);
    }
    if request.interpreter == Interpreter::OrderNoGap {
        assert_eq!(Interval::union(booking.blocks().iter().map(|block| block.span)).len(), 1);
    }
}

struct World {
    system: ReservationSystem,
    model: Model,
    now: Time,
}

impl World {
    fn act(&mut self, action: Action) {
        let (before, now) = (self.system.plan().clone(), self.now);
        let ids = Vec::from_iter(before.bookings().map(|booking| booking.id.reservation));
        let pick = |which: Index| if ids.is_empty() { ReservationId(0) } else { *which.get(&ids) };
        let (subject, answer) = match action {
            Action::Wait(minutes) => return self.now += Duration::minutes(minutes),
            Action::Outage(nodes, from, length) => return self.lose(&nodes, from, length),
            Action::Submit(new) => (self.system.next_id(), self.system.submit(new, now).map(Some)),
            Action::Update(which, new) => {
                (pick(which), self.system.update(pick(which), new, now).map(Some))
            }
            Action::Reschedule(which, new) => {
                let Some(old) = before.request(pick(which)) else { return };
                let (arrival, deadline, user) = (new.arrival, new.deadline, new.user);
                let new = Definition { arrival, deadline, user, ..old.definition().clone() };
                (pick(which), self.system.update(pick(which), new, now).map(Some))
            }
            Action::Extend(which) => {
                (pick(which), self.system.extend(pick(which), Duration::hours(1), now).map(Some))
            }
            Action::Cancel(which) => {
                (pick(which), self.system.cancel(pick(which), now).map(|()| None))
            }
        };
        assert!(!matches!(answer, Err(Error::Unsound(_))), "{answer:?}");
        if let Ok(Some(decision)) = &answer {
            super::assert_offers_hold(&self.system, decision, now);
        }
        if !matches!(answer, Ok(None | Some(resplan::system::Decision { rejection: None, .. }))) {
            assert!(
                before.bookings().eq(self.system.plan().bookings()),
                "a refusal changed the plan"
            );
        }
        let (events, thaw) =
            (self.system.take_log().events, now + self.model.cluster.settings.freeze);
        for old in before.bookings().filter(|old| old.id.reservation != subject) {
            let new = self.system.plan().booking(old.id).unwrap();
            assert_eq!(new.standing, old.standing);
            let frozen = |booking: &Booking| {
                Vec::from_iter(
                    booking.blocks().iter().copied().filter(|block| block.span.start < thaw),
                )
            };
            assert_eq!(frozen(new), frozen(old), "frozen work moved");
            assert!(old.request.movable || new == old, "fixed work moved");
            let is_told =
                events.iter().any(|e| matches!(e, Event::Moved { to, .. } if to.id == old.id));
            assert_eq!(is_told, new != old, "moves and their reports differ");
        }
        self.assert_sound(&before);
    }

    fn lose(&mut self, nodes: &[Index], from: i64, length: i64) {
        let mut cluster = self.model.cluster.clone();
        let names = Vec::from_iter(cluster.nodes.iter().flat_map(|group| group.names()));
        let start = cluster.settings.step.ceil(self.now) + Duration::hours(from);
        let outage = Outage {
            nodes: nodes.iter().map(|which| which.get(&names).clone()).collect(),
            during: Interval::lasting(start, Duration::hours(length)),
            announced: None,
        };
        let edit = InventoryEdit::PutOutage(OutageId(cluster.outages.len() as u64), outage.clone());
        cluster.outages.push(outage);
        self.model = Model::new(&cluster);
        self.system.edit_inventory(&[edit], self.now).unwrap();
        let before = self.system.plan().clone();
        self.system.repair(self.now, Time::MAX).unwrap();
        self.system.take_log();
        self.assert_sound(&before);
        for old in before.bookings() {
            let new = self.system.plan().booking(old.id).unwrap();
            if new.standing != old.standing {
                self.assert_eviction_was_needed(&before, old);
            }
        }
    }

    fn assert_eviction_was_needed(&self, before: &InMemoryPlan, evicted: &Booking) {
        let (plan, shortages) = (self.system.plan(), before.shortages(self.now));
        let is_short = |block: &Block| {
            shortages.iter().any(|(span, pool, _)| *pool == block.pool && span.overlaps(block.span))
        };
        assert!(evicted.blocks().iter().any(is_short), "{evicted:?} held nothing that was short");
        let mut others = Vec::new();
        for other in plan.bookings().filter(|other| other.id != evicted.id) {
            // One that held nothing short may be moved into the way, and still never evicted.
            let was_short = before.booking(other.id).unwrap().blocks().iter().any(is_short);
            let stays = other.request.priority >= evicted.request.priority || !was_short;
            let end = if stays { Time::MAX } else { plan.layout().settings().step.ceil(self.now) };
            others.extend(parts_of(plan, &other.cut_short(end, other.standing)));
        }
        let excess = self.model.excess(&parts(before));
        let had_room = self.model.has_room(&others, &parts_of(before, evicted), &excess);
        assert!(
            !had_room,
            "{evicted:?} could have stayed, at the cost of lower priorities at most"
        );
    }

    fn assert_sound(&self, before: &InMemoryPlan) {
        let (plan, model) = (self.system.plan(), &self.model);
        for booking in plan.bookings().filter(|booking| booking.standing == Standing::Held) {
            assert_shape(plan, booking);
        }
        for old in before.bookings() {
            let past = plan.booking(old.id).into_iter().flat_map(|new| new.blocks_before(self.now));
            assert!(past.eq(old.blocks_before(self.now)), "the past of {old:?} changed");
        }
        let all = parts(plan);
        assert!(model.obeys_limits(&all, &model.excess(&parts(before))), "a limit was passed");
        let from = (self.now - hour(0)).as_hours().ceil() as i64;
        assert!(model.holds(&all, from), "the nodes are overbooked");
    }
}

fn decisions(cluster: &Cluster, requests: &[Definition], agent: Agent) -> Vec<String> {
    let request = |(definition, index): (&Definition, i64)| input::Request {
        definition: definition.clone(),
        submitted: Some(hour(0) + Duration::minutes(10 * index)),
    };
    let replay =
        Replay::new(cluster, requests.iter().zip(0..).map(request).collect(), agent, hour(0));
    let replay = replay.unwrap().finish().unwrap();
    replay.entries().iter().map(|entry| format!("{:?}", entry.rejection)).collect()
}

proptest! {
    #![proptest_config(super::seeded(128))]

    #[test]
    fn no_promise_is_broken(cluster in cluster(), agent in agent(), actions in vec(action(), 1..40)) {
        let system = ReservationSystem::new(InMemoryPlan::new(&cluster).unwrap(), agent);
        let mut world = World { system, model: Model::new(&cluster), now: hour(0) };
        actions.into_iter().for_each(|action| world.act(action));
    }

    #[test]
    fn a_prefix_gets_the_same_decisions(
        mut cluster in cluster(),
        agent in agent(),
        requests in vec(request(), 2..20),
        cut in any::<Index>(),
    ) {
        cluster.outages.iter_mut().for_each(|outage| outage.announced = Some(hour(1)));
        let prefix = decisions(&cluster, &requests[..cut.index(requests.len())], agent);
        prop_assert_eq!(&prefix[..], &decisions(&cluster, &requests, agent)[..prefix.len()]);
    }
}

proptest! {
    #![proptest_config(super::seeded(32))]

    #[test]
    fn a_crowded_cluster_evicts_only_what_it_must(
        mut cluster in cluster(),
        requests in vec(request_for(vec(gang(), 1)), 25..40),
        outages in vec((vec(any::<Index>(), 1..3), 2..8_i64, 2..8_i64), 2),
    ) {
        cluster.queues = vec![Queue::unlimited("q")];
        let mut system = ReservationSystem::new(InMemoryPlan::new(&cluster).unwrap(), Agent::Greedy);
        for request in requests {
            system.submit(Definition { queue: None, ..request }, hour(0)).unwrap();
        }
        let mut world = World { system, model: Model::new(&cluster), now: hour(0) };
        outages.into_iter().for_each(|(nodes, from, length)| world.lose(&nodes, from, length));
    }
}
