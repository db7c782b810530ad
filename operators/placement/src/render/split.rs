//! Spreads a cluster's objects over as many Works as they need.
//!
//! An object stays in its Work while it fits there, and otherwise moves only to one with a higher number. Writing the
//! Works from the highest down therefore never leaves it unlisted, which is when a member would prune it.

use std::{collections::BTreeMap, sync::Arc};

use pennant_manifest::order;

use crate::{
    object::{Object, ObjectMap},
    work::ROOM,
};

/// The objects by the number of their Work. Number 0 is always there.
pub type Parts = BTreeMap<u32, Vec<Arc<Object>>>;

pub fn fits_one_work(objects: &[Arc<Object>]) -> bool {
    objects.iter().map(|object| object.weight).sum::<usize>() <= ROOM
}

/// `homes` gives the highest Work that lists each object now.
pub fn split(objects: &[Arc<Object>], homes: &ObjectMap<u32>) -> Parts {
    // Only Work 0 gains objects in this case, and the others are deleted after it is written.
    if fits_one_work(objects) {
        return Parts::from([(0, objects.to_vec())]);
    }
    let mut objects: Vec<_> = objects.iter().map(|object| (object, homes.get(&object.identity).copied())).collect();
    objects.sort_by_key(|(object, _)| order::stage(&object.identity.group, &object.identity.kind));
    let mut parts = Parts::from([(0, Vec::new())]);
    let mut loads = BTreeMap::<u32, usize>::new();
    let mut put = |object: &Arc<Object>, part: u32| {
        let load = loads.entry(part).or_default();
        let fits = *load == 0 || *load + object.weight <= ROOM;
        if fits {
            *load += object.weight;
            parts.entry(part).or_default().push(object.clone());
        }
        fits
    };
    let mut unplaced = Vec::new();
    for (object, home) in objects {
        let stays = home.is_some_and(|home| put(object, home));
        if !stays {
            unplaced.push((object, home));
        }
    }
    for (object, home) in unplaced {
        let mut part = home.unwrap_or(0);
        while !put(object, part) {
            part += 1;
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn object((name, tenths): (u8, usize)) -> Arc<Object> {
        let manifest = json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": name.to_string()}});
        Arc::new(Object { weight: ROOM / 10 * tenths, ..Object::new(&manifest, false).unwrap() })
    }

    fn lists(parts: &Parts, object: &Object) -> usize {
        parts.values().flatten().filter(|listed| listed.identity == object.identity).count()
    }

    fn homes(parts: &Parts) -> ObjectMap<u32> {
        parts
            .iter()
            .flat_map(|(&part, objects)| objects.iter().map(move |object| (object.identity.clone(), part)))
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn an_object_is_never_unlisted_even_if_the_writing_stops_halfway(
            revisions in prop::collection::vec((prop::collection::btree_map(0..12u8, 1..8usize, 0..12), 0..9usize), 1..8),
        ) {
            let mut stored = Parts::new();
            for (sizes, writes) in revisions {
                let objects: Vec<_> = sizes.into_iter().map(object).collect();
                let kept: Vec<_> = objects.iter().filter(|object| lists(&stored, object) > 0).collect();
                let parts = split(&objects, &homes(&stored));
                prop_assert!(parts.values().all(|part| fits_one_work(part)));
                prop_assert!(objects.iter().all(|object| lists(&parts, object) == 1));
                for (&number, part) in parts.iter().rev().take(writes) {
                    stored.insert(number, part.clone());
                    prop_assert!(kept.iter().all(|object| lists(&stored, object) > 0));
                }
                if writes >= parts.len() {
                    stored = parts;
                    let before = homes(&stored);
                    let again = homes(&split(&objects, &before));
                    for object in &objects {
                        prop_assert_eq!(before.get(&object.identity), again.get(&object.identity));
                    }
                }
            }
        }
    }
}
