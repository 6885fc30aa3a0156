//! The follower of a leader that has been replaced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use resplan::input::ClusterFile;
use resplan::server::{Engine, Settings, present};
use resplan_bridge::{
    Action, Entitlements, FollowerThread, Leaf, Reported, Room, Scheduler, SchedulerError,
};
use resplan_store::journal::{Candidate, Database, Election, Journal, PostgresJournal};
use resplan_store::{Duration, InMemoryPlan, Layout, Time};

use super::{CLUSTER, Scratch};
use crate::harness::eventually;

#[derive(Clone, Default, PartialEq)]
struct Share(u8);

impl Room for Share {
    fn common(&self, other: &Self) -> Self {
        Self(self.0.min(other.0))
    }
}

/// Counts writes and keeps none, so that every round has something to write.
struct Forgetful(Arc<AtomicUsize>);

impl Scheduler for Forgetful {
    type Room = Share;

    fn report(
        &mut self,
        _: &InMemoryPlan,
        _: Time,
    ) -> Result<BTreeMap<Leaf, Reported<Share>>, SchedulerError> {
        Ok(BTreeMap::new())
    }

    fn translate(&self, _: &Entitlements, _: &Layout) -> BTreeMap<Leaf, Share> {
        [(Leaf { queue: "default".into(), reservation: None }, Share(1))].into()
    }

    fn apply(&mut self, _: &[Action<Share>]) -> Result<(), SchedulerError> {
        self.0.fetch_add(1, SeqCst);
        Ok(())
    }
}

fn lead(store: &Scratch) -> PostgresJournal {
    let database = Database::new(&store.url(), None).unwrap();
    let candidate = Candidate::new(database, "", std::time::Duration::from_secs(600)).unwrap();
    let Election::Won(journal) = candidate.stand().unwrap() else { panic!("another leads") };
    *journal
}

#[test]
#[ignore = "run by tests/postgres/run"]
fn it_writes_nothing_to_the_scheduler() {
    let (store, day) = (Scratch::default(), Duration::minutes(24 * 60));
    let settings = Settings {
        agent: Default::default(),
        retention: day,
        node_grace: day,
        evict_lead: day,
        check_node_labels: true,
        force: false,
    };
    let (file, old) =
        (ClusterFile::parse("cluster", CLUSTER, present()).unwrap(), Arc::new(lead(&store)));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let engine = Engine::start(file, old.clone(), settings, Arc::default()).unwrap();
    let writes_of_a_round = || {
        let writes = Arc::default();
        let follower =
            FollowerThread::start(Forgetful(Arc::clone(&writes)), engine.clone()).unwrap();
        eventually("the follower has made a round", || follower.status().rounds > 0);
        writes.load(SeqCst)
    };
    assert!(writes_of_a_round() > 0);

    store.execute("UPDATE resplan.lease SET expires = now()");
    let _new = lead(&store);
    old.commit(&[]).unwrap_err();
    assert_eq!(writes_of_a_round(), 0);
}
