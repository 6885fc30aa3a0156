//! What the search is guaranteed to find, against trying every start and every spread.

use proptest::collection::vec;
use proptest::prelude::*;
use resplan::system::ReservationSystem;
use resplan_agents::Agent;
use resplan_store::{
    BookingId, Cluster, Definition, InMemoryPlan, Interpreter, Interval, NodeKind, Stage, Time,
};

use super::generate::{cluster, gang, hour, request, request_for};
use super::model::{Model, Part, parts};

/// Every way to put `containers` on `kinds` kinds of node.
fn spreads(containers: i64, kinds: usize) -> Vec<Vec<i64>> {
    if kinds == 0 {
        return Vec::from_iter((containers == 0).then(Vec::new));
    }
    let starting_with = |first| {
        let rest = spreads(containers - first, kinds - 1).into_iter();
        rest.map(move |rest| [vec![first], rest].concat())
    };
    (0..=containers).flat_map(starting_with).collect()
}

fn gang_fits(model: &Model, others: &[Part], of: &Definition, stage: &Stage, start: Time) -> bool {
    let wanted = |kind: &&NodeKind| stage.labels.as_ref().unwrap().matches(&kind.labels);
    let (kinds, none) = (Vec::from_iter(model.kinds.iter().filter(wanted)), model.excess(&[]));
    spreads(stage.containers.into(), kinds.len()).into_iter().any(|spread| {
        let span = Interval::lasting(start, stage.duration);
        let used = kinds.iter().zip(spread).filter(|(_, count)| *count > 0);
        let added =
            Vec::from_iter(used.map(|(kind, count)| Part::new(of, stage, kind, count, span)));
        let is_together = added.iter().all(|part| part.kind.labels == added[0].kind.labels);
        (is_together || !stage.same_partition) && model.has_room(others, &added, &none)
    })
}

/// Checks that every agent accepts `chain` if it fits anywhere, and greedy at its first such start.
fn assert_found(cluster: &Cluster, background: Vec<Definition>, chain: &Definition) {
    let mut system = ReservationSystem::new(InMemoryPlan::new(cluster).unwrap(), Agent::Aligned);
    background.into_iter().for_each(|other| _ = system.submit(other, hour(0)).unwrap());
    let (model, others) = (Model::new(cluster), parts(system.plan()));
    let fits_from = |&start: &Time| {
        let end = chain.stages.iter().try_fold(start, |start, stage| {
            let end = start + stage.duration;
            (end <= chain.deadline && gang_fits(&model, &others, chain, stage, start))
                .then_some(end)
        });
        end.is_some()
    };
    let mut starts = (0..24).map(hour).filter(|&start| Some(start) >= chain.arrival);
    let Some(earliest) = starts.find(fits_from) else { return };
    for agent in Agent::EACH {
        let mut system = ReservationSystem::resume(system.plan().clone(), agent, system.next_id());
        let decision = system.submit(chain.clone(), hour(0)).unwrap();
        assert!(decision.rejection.is_none(), "{agent:?} missed {earliest}: {decision:?}");
        let start =
            system.plan().booking(BookingId::once(decision.id)).unwrap().span().unwrap().start;
        assert!(agent != Agent::Greedy || start <= earliest, "{start} is later than {earliest}");
        assert!(system.take_log().edits.len() == 1, "{agent:?} moved others without need");
    }
}

proptest! {
    #![proptest_config(super::seeded(256))]

    #[test]
    fn a_gang_that_fits_is_found(
        cluster in cluster(),
        background in vec(request(), 0..14),
        gang in request_for(vec(gang(), 1)),
    ) {
        assert_found(&cluster, background, &gang);
    }

    #[test]
    fn a_chain_of_gangs_that_fits_without_gaps_is_found(
        mut cluster in cluster(),
        background in vec(request(), 0..10),
        chain in request_for(vec(gang(), 2..=3)),
    ) {
        // Under an average, where one stage goes decides what is left for the next.
        cluster.queues.iter_mut().for_each(|queue| queue.user_average.clear());
        assert_found(&cluster, background, &Definition { interpreter: Interpreter::OrderNoGap, ..chain });
    }
}
