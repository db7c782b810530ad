//! Cuts objects into the batches in which they are applied or removed, one batch after the other.

use std::{cmp::Reverse, collections::VecDeque};

use pennant_manifest::{
    Identity,
    order::{Stage, stage},
};

/// How many objects are in memory at a time. Each batch with a takeover costs a write of the AppliedWork.
const BATCH: usize = 48;
/// How often an object that changes under a write is read again, before that counts as a failure.
pub const ATTEMPTS: u32 = 5;

pub fn for_applying<T>(items: Vec<T>, identity: impl Fn(&T) -> &Identity) -> VecDeque<Vec<T>> {
    batches(items, |item| stage_of(identity(item)))
}

pub fn for_removing<T>(items: Vec<T>, identity: impl Fn(&T) -> &Identity) -> VecDeque<Vec<T>> {
    batches(items, |item| RemovalStep::of(identity(item)))
}

/// The objects of one step are gone before those of the next are touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemovalStep {
    stage: Reverse<Stage>,
    /// Within their stage these go last, since they may be the operator that has to finalize the others.
    serves_pods: bool,
}

impl RemovalStep {
    pub fn of(object: &Identity) -> Self {
        let serves_pods = matches!(
            (object.group.as_str(), object.kind.as_str()),
            ("apps" | "batch", _) | ("", "Pod" | "ReplicationController") | ("networking.k8s.io", "NetworkPolicy")
        );
        Self { stage: Reverse(stage_of(object)), serves_pods }
    }
}

fn stage_of(object: &Identity) -> Stage {
    stage(&object.group, &object.kind)
}

/// No batch has objects of two ranks. Those of one rank keep their order.
fn batches<T, R: Ord>(mut items: Vec<T>, rank: impl Fn(&T) -> R) -> VecDeque<Vec<T>> {
    items.sort_by_key(&rank);
    let mut batches = VecDeque::<Vec<T>>::new();
    for item in items {
        match batches.back_mut() {
            Some(batch) if batch.len() < BATCH && rank(&batch[0]) == rank(&item) => batch.push(item),
            _ => batches.push_back(vec![item]),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objects(kinds: &[&str]) -> Vec<Identity> {
        kinds.iter().map(|kind| Identity { kind: kind.to_string(), ..Identity::default() }).collect()
    }

    fn first_kinds(batches: &VecDeque<Vec<Identity>>) -> Vec<&str> {
        batches.iter().map(|batch| batch[0].kind.as_str()).collect()
    }

    #[test]
    fn removal_goes_in_the_reverse_order_of_applying() {
        let mixed = objects(&["ConfigMap", "Pod", "Namespace"]);
        assert_eq!(first_kinds(&for_applying(mixed.clone(), |object| object)), ["Namespace", "ConfigMap", "Pod"]);
        assert_eq!(first_kinds(&for_removing(mixed, |object| object)), ["Pod", "ConfigMap", "Namespace"]);
    }

    #[test]
    fn a_custom_resource_is_removed_before_any_pod() {
        assert_eq!(first_kinds(&for_removing(objects(&["Pod", "Widget"]), |object| object)), ["Widget", "Pod"]);
    }

    #[test]
    fn a_large_stage_is_cut_into_batches() {
        let batches = for_applying(objects(&["ConfigMap"; 100]), |object| object);
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [48, 48, 4]);
    }
}
