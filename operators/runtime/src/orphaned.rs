//! Remembers which objects were deleted with `--cascade=orphan`. The only sign of it is a finalizer, which the
//! garbage collector soon removes unless the hub's admission policy keeps it.

use std::sync::Arc;

use pennant_api::names::ORPHAN_FINALIZER;

use crate::{Key, KeyedState, Metadata};

/// The UID of each such object that still exists. Clones share their contents.
#[derive(Clone, Default)]
pub struct Orphaned(Arc<KeyedState<Key, String>>);

impl Orphaned {
    /// Call this for every version of an object that a watch shows.
    pub fn observe(&self, key: &Key, metadata: &Metadata) {
        if metadata.is_terminating() && metadata.has_finalizer(ORPHAN_FINALIZER) {
            self.0.insert(key.clone(), metadata.uid.clone());
        }
    }

    /// Call this once the object is gone.
    pub fn forget(&self, key: &Key) {
        self.0.remove(key);
    }

    pub fn contains(&self, key: &Key, uid: &str) -> bool {
        self.0.get(key).is_some_and(|orphaned| orphaned == uid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_outlasts_the_finalizer_but_not_the_object() {
        let orphaned = Orphaned::default();
        let key = Key::new("", "shop");
        let mut metadata =
            Metadata { uid: "1".into(), finalizers: vec![ORPHAN_FINALIZER.into()], ..Default::default() };
        orphaned.observe(&key, &metadata);
        assert!(!orphaned.contains(&key, "1"), "it is not being deleted yet");

        metadata.deletion_timestamp = Some(Default::default());
        orphaned.observe(&key, &metadata);
        metadata.finalizers.clear();
        orphaned.observe(&key, &metadata);
        assert!(orphaned.contains(&key, "1"));
        assert!(!orphaned.contains(&key, "2"), "a successor of the same name");

        orphaned.forget(&key);
        assert!(!orphaned.contains(&key, "1"));
    }
}
