//! Work that is done once for each key, however many threads ask.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock};

use crate::sync::lock;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Only threads that ask for the same key wait for each other.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        cell.get_or_init(compute).clone()
    }

    pub fn has(&self, key: &K) -> bool {
        lock(&self.0).get(key).is_some_and(|cell| cell.get().is_some())
    }

    pub fn forget(&self, key: &K) {
        lock(&self.0).remove(key);
    }
}
