//! What an operator keeps for each of its keys between reconciles.

use std::{
    borrow::Borrow,
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

/// A map that concurrent reconciles can share. No lock outlives a call, so none is held across an `await`.
pub struct KeyedState<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for KeyedState<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> KeyedState<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        V: Clone,
    {
        self.0.lock().get(key).cloned()
    }

    /// Returns the value that it replaces.
    pub fn insert(&self, key: K, value: V) -> Option<V> {
        self.0.lock().insert(key, value)
    }

    /// A queue runs a key once at a time, so a reconcile can remove its state, own it meanwhile, and insert it again.
    pub fn remove<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.0.lock().remove(key)
    }

    /// Changes a value, which starts as the default.
    pub fn update<R>(&self, key: K, change: impl FnOnce(&mut V) -> R) -> R
    where
        V: Default,
    {
        change(self.0.lock().entry(key).or_default())
    }

    /// For a step that must see or change several entries at once.
    pub fn with<R>(&self, step: impl FnOnce(&mut HashMap<K, V>) -> R) -> R {
        step(&mut self.0.lock())
    }
}

/// One value for each key, which lives for as long as anyone holds it: typically a watch of one kind.
pub struct SharedByKey<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for SharedByKey<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq + Clone, V> SharedByKey<K, V> {
    pub fn get_or_start(&self, key: &K, start: impl FnOnce() -> V) -> Arc<V> {
        let mut values = self.0.lock();
        if let Some(value) = values.get(key).and_then(Weak::upgrade) {
            return value;
        }
        let value = Arc::new(start());
        values.retain(|_, other| other.strong_count() > 0);
        values.insert(key.clone(), Arc::downgrade(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_value_is_started_again_only_after_its_last_holder_is_gone() {
        let shared = SharedByKey::default();
        let first = shared.get_or_start(&"pods", || 1);
        assert_eq!(*shared.get_or_start(&"pods", || 2), 1);
        drop(first);
        assert_eq!(*shared.get_or_start(&"pods", || 3), 3);
    }
}
