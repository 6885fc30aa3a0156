//! When nodes were last heard from. A heartbeat that changes nothing touches only this.

use std::sync::{Mutex, MutexGuard, PoisonError};

use resplan_store::{Name, Time};
use rustc_hash::FxHashMap;

/// The latest heartbeat of each node since the server started.
#[derive(Debug, Default)]
pub struct Liveness(Mutex<FxHashMap<Name, Heard>>);

/// When, and why its labels were ignored if they were.
type Heard = (Time, Option<String>);

impl Liveness {
    /// Notes a heartbeat, and why its labels were ignored. Says whether that reason is new.
    pub fn hear(&self, node: &Name, at: Time, labels_refused: Option<String>) -> bool {
        let earlier = self.lock().insert(node.clone(), (at, labels_refused.clone()));
        earlier.and_then(|(_, refused)| refused) != labels_refused
    }

    /// The latest heartbeat of `node`, and why its labels were ignored.
    pub fn last(&self, node: &str) -> Option<Heard> {
        self.lock().get(node).cloned()
    }

    /// Those of `nodes` that have not been heard from since then.
    pub(super) fn unheard<'a>(
        &self,
        nodes: impl Iterator<Item = &'a Name>,
        since: Time,
    ) -> Vec<Name> {
        let heard = self.lock();
        nodes.filter(|node| heard.get(*node).is_none_or(|(at, _)| *at < since)).cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<Name, Heard>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
