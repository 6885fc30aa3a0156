//! Keeping one party from taking all of something that is shared.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

/// A number of places for each key.
pub(super) struct Quota<K> {
    each: usize,
    taken: Arc<Mutex<HashMap<K, usize>>>,
}

/// One of them, until it is dropped.
pub(super) struct Place<K: Hash + Eq> {
    key: K,
    taken: Arc<Mutex<HashMap<K, usize>>>,
}

impl<K: Hash + Eq + Clone> Quota<K> {
    pub fn new(each: usize) -> Self {
        Self { each, taken: Arc::default() }
    }

    /// A place for `key`, unless it has all of its own.
    pub fn take(&self, key: K) -> Option<Place<K>> {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let count = taken.entry(key.clone()).or_default();
        (*count < self.each).then(|| {
            *count += 1;
            Place { key, taken: Arc::clone(&self.taken) }
        })
    }
}

impl<K: Hash + Eq> Drop for Place<K> {
    fn drop(&mut self) {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        match taken.get_mut(&self.key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = taken.remove(&self.key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Quota;

    #[test]
    fn each_key_has_its_own_places_and_gets_them_back() {
        let quota = Quota::new(2);
        let mut held = vec![quota.take("ana").unwrap(), quota.take("ana").unwrap()];
        assert!(quota.take("ana").is_none() && quota.take("bo").is_some());
        held.pop();
        held.extend(quota.take("ana"));
        assert!(held.len() == 2 && quota.take("ana").is_none());
    }
}
