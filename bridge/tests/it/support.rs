//! Small plans, in minutes from noon and in cores.

use std::sync::Arc;

use resplan_store::*;

pub fn minute(count: i64) -> Time {
    Time::from_millis(1_893_499_200_000 + count * 60_000).unwrap()
}

pub fn cores(count: i64) -> Resources {
    Resources::new([("vcores", count)]).unwrap()
}

/// Groups of `(name, count, labels, cores)`.
pub fn cluster(groups: &[(&str, u32, &[&str], i64)]) -> Cluster {
    let group = |&(name, count, labels, size): &(&str, u32, &[&str], i64)| NodeGroup {
        name: name.into(),
        count: Some(count),
        kind: NodeKind { labels: LabelSet::new(labels.to_vec()).unwrap(), resources: cores(size) },
    };
    Cluster { nodes: groups.iter().map(group).collect(), ..Cluster::default() }
}

/// Books a stage for each `(from, until, containers, cores)` in the first pool and queue.
pub fn book(plan: &mut InMemoryPlan, id: u64, stages: &[(i64, i64, u32, i64)]) {
    let pool = plan.layout().pools()[0].id;
    let (mut asked, mut blocks) = (Vec::new(), Vec::new());
    for (stage, &(from, until, containers, size)) in stages.iter().enumerate() {
        let span = Interval::new(minute(from), minute(until));
        asked.push(Stage::gang(containers, cores(size), span.length()));
        blocks.push(Block { stage, span, pool, containers });
    }
    let window = Interval::new(minute(-1_000), minute(10_000));
    let queue = Some(plan.layout().queues()[0].name.clone());
    let definition = Definition { queue, ..Definition::new("job", window.end, asked) };
    let request = plan.prepare(definition).unwrap();
    let booking = Booking::new(BookingId::once(ReservationId(id)), request, window, &blocks);
    plan.commit(&[Edit::Book(Arc::new(booking))], window.start).unwrap();
}
