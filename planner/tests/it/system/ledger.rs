//! The store against the model: any sequence of add, update and delete, with no agent between.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use resplan_store::{
    Block, Booking, BookingId, Edit, InMemoryPlan, Interval, ReservationId, Timeline,
};

use super::generate::{
    EXPRESSIONS, RESOURCES, USERS, cluster, gang, hour, hours, labels, request_for,
};
use super::model::{Model, Part, amounts, parts, parts_of, share};

fn assert_queries_agree(plan: &InMemoryPlan, model: &Model, wanted: &str, range: Interval) {
    let (wanted, parts) = (labels(wanted), parts(plan));
    let matches = |part: &Part| wanted.matches(&part.kind.labels);
    let holding = |range: Interval| {
        let is_inside = |part: &Part| part.hours.clone().any(|at| hours(at, 1).overlaps(range));
        let holds = |booking: &&Arc<Booking>| {
            parts_of(plan, booking).iter().any(|part| matches(part) && is_inside(part))
        };
        Vec::from_iter(plan.bookings().filter(holds))
    };
    assert_eq!(plan.overlapping(&wanted, range), holding(range));
    assert_eq!(plan.active_at(&wanted, range.start), holding(Interval::at(range.start)));

    let (capacity, committed) = (plan.capacity(&wanted, range), plan.committed(&wanted, range));
    let (available, used) =
        (plan.available(&wanted, range), plan.used_by(USERS[0], &wanted, range));
    let held = plan.held_by(plan.bookings().map(|booking| &**booking), &wanted, range);
    for (at, resource) in (0..24).flat_map(|at| [(at, 0), (at, 1)]) {
        let read = |timeline: &Timeline| timeline.amount(RESOURCES[resource], hour(at));
        let inside = i64::from(range.contains(hour(at)));
        let kinds = model.kinds.iter().filter(|kind| wanted.matches(&kind.labels));
        let whole: i64 =
            kinds.map(|kind| model.up(kind, at) * amounts(&kind.resources)[resource]).sum();
        let taken = |users: &[&str]| -> i64 {
            let now = parts.iter().filter(|part| matches(part) && part.hours.contains(&at));
            let theirs = now.filter(|part| users.contains(&part.user.as_str()));
            theirs.map(|part| part.size[resource] * part.containers).sum()
        };
        let expected =
            [whole, taken(&USERS), whole - taken(&USERS), taken(&USERS[..1]), taken(&USERS)];
        let found = [&capacity, &committed, &available, &used, &held].map(read);
        assert_eq!(found, expected.map(|amount| amount * inside), "in hour {at}");
    }
}

proptest! {
    #![proptest_config(super::seeded(96))]

    #[test]
    fn commits_and_queries_agree_with_the_model(
        cluster in cluster(),
        edits in vec((0..12_u64, prop::option::weighted(0.85, request_for(vec(gang(), 1))), any::<Index>()), 1..30),
    ) {
        let (mut plan, model) = (InMemoryPlan::new(&cluster).unwrap(), Model::new(&cluster));
        for (id, definition, choice) in edits {
            let (id, before) = (BookingId::once(ReservationId(id)), plan.clone());
            let Some(mut definition) = definition else {
                plan.commit(&[Edit::Unbook(id)], hour(0)).unwrap();
                prop_assert!(plan.booking(id).is_none());
                continue;
            };
            definition.stages[0].labels = None;
            let request = plan.prepare(definition).unwrap();
            let (stage, kind) = (&request.stages[0], choice.get(&model.kinds));
            let span = Interval::lasting(request.arrival.unwrap(), stage.duration);
            let pool = plan.layout().pool_id(kind).unwrap();
            let block = Block { stage: 0, span, pool, containers: stage.containers };
            let booking = Booking::new(id, Arc::clone(&request), span, &[block]);

            let others = plan.bookings().filter(|other| other.id != id);
            let others = Vec::from_iter(others.flat_map(|other| parts_of(&plan, other)));
            let (added, none) = (parts_of(&plan, &booking), model.excess(&[]));
            let queue = cluster.queues.iter().find(|queue| queue.name == request.queue_name());
            let is_open = share(queue.unwrap(), &kind.labels) > 0;
            match plan.commit(&[Edit::Book(Arc::new(booking))], hour(0)) {
                Ok(()) => {
                    let all = [others, added].concat();
                    prop_assert!(is_open && model.obeys_limits(&all, &none));
                    prop_assert!(model.holds(&all, 0));
                }
                Err(violation) => {
                    prop_assert!(!model.has_room(&others, &added, &none), "{violation}");
                    prop_assert!(plan.bookings().eq(before.bookings()));
                }
            }
            let range = hours(choice.index(8) as i64, 1 + choice.index(1000) as i64 % 15);
            assert_queries_agree(&plan, &model, EXPRESSIONS[choice.index(999) % 7], range);
            prop_assert_eq!(plan.shortages(hour(0)), []);
        }
    }
}
