//! Puts the clusters together that have the same cause, so that a hundred of one kind do not hide one of another.

use std::{collections::HashMap, hash::Hash};

/// Groups in the order of their first items. An item without a key is a group by itself.
pub fn by_key<T, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> Option<K>) -> Vec<Vec<T>> {
    let mut groups = Vec::<Vec<T>>::new();
    let mut positions = HashMap::new();
    for item in items {
        let position = key(&item).map_or(groups.len(), |key| *positions.entry(key).or_insert(groups.len()));
        match groups.get_mut(position) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The first `room` items, except that each group with a key keeps a place for its first one.
pub fn sample<T>(groups: Vec<Vec<T>>, room: usize, has_key: impl Fn(&T) -> bool) -> Vec<T> {
    let has_place = |group: &Vec<T>| group.first().is_some_and(&has_key);
    let mut spare = room.saturating_sub(groups.iter().filter(|group| has_place(group)).count());
    let mut sample = Vec::new();
    for group in groups {
        let reserved = usize::from(has_place(&group));
        let more = spare.min(group.len() - reserved);
        spare -= more;
        sample.extend(group.into_iter().take(reserved + more));
    }
    sample.truncate(room);
    sample
}
