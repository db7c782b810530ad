//! Cuts objects into the batches in which they are applied or removed, one batch after the other.

use std::{cmp::Reverse, collections::VecDeque};

use pennant_manifest::{
    Identity,
    order::{Stage, stage},
};

use crate::member::model::{manifest::Manifest, spec::Spec};

/// How many objects are in memory at a time. Each batch with a takeover costs a write of the AppliedWork.
const BATCH: usize = 48;
/// How often an object that changes under a write is read again, before that counts as a failure.
pub const ATTEMPTS: u32 = 5;

pub fn for_applying<T>(items: Vec<T>, manifest: impl Fn(&T) -> &Manifest) -> VecDeque<Vec<T>> {
    batches(items, |item| {
        let Manifest { identity, wave, precedes_waves, .. } = manifest(item);
        (!precedes_waves, *wave, stage_of(identity))
    })
}

pub fn for_removing<T>(items: Vec<T>, step: impl Fn(&T) -> RemovalStep) -> VecDeque<Vec<T>> {
    batches(items, step)
}

/// The objects of one step are gone before those of the next are touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemovalStep {
    /// `None` for what precedes all waves.
    wave: Reverse<Option<i32>>,
    stage: Reverse<Stage>,
    /// Within their stage these go last, since they may be the operator that has to finalize the others.
    serves_pods: bool,
}

impl RemovalStep {
    /// An object whose manifest has left the `spec` counts as one without a wave.
    pub fn of(object: &Identity, spec: &Spec) -> Self {
        let wave = match spec.manifest_of(object) {
            Some(manifest) => Some(manifest.wave).filter(|_| !manifest.precedes_waves),
            None => Some(0).filter(|_| stage_of(object) != Stage::Definitions),
        };
        let serves_pods = matches!(
            (object.group.as_str(), object.kind.as_str()),
            ("apps" | "batch", _) | ("", "Pod" | "ReplicationController") | ("networking.k8s.io", "NetworkPolicy")
        );
        Self { wave: Reverse(wave), stage: Reverse(stage_of(object)), serves_pods }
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
    use serde_json::{Value, json};

    use super::*;
    use crate::member::model::fixtures;

    /// Each is a kind, perhaps with a wave after a colon. Returns the names of the first objects of the batches.
    fn orders(objects: &[&str]) -> [Vec<String>; 2] {
        let manifest = |object: &&str| -> Value {
            let (kind, wave) = object.split_once(':').map_or((*object, None), |(kind, wave)| (kind, Some(wave)));
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": object, "annotations": {"pennant.dev/wave": wave}}})
        };
        let work = fixtures::work("a", &objects.iter().map(manifest).collect::<Vec<_>>(), json!({}));
        let applying = for_applying(work.spec.manifests.clone(), |manifest| manifest);
        let removing = for_removing(work.spec.manifests.clone(), |it| RemovalStep::of(&it.identity, &work.spec));
        [applying, removing].map(|batches| batches.iter().map(|batch| batch[0].identity.name.clone()).collect())
    }

    #[test]
    fn removal_goes_in_the_reverse_order_of_applying() {
        let expected = [["Namespace", "ConfigMap", "Pod"], ["Pod", "ConfigMap", "Namespace"]];
        assert_eq!(orders(&["ConfigMap", "Pod", "Namespace"]), expected);
    }

    #[test]
    fn waves_outrank_kinds_but_a_namespace_without_one_comes_first() {
        let expected = [["Namespace", "Pod:-1", "Pod", "ConfigMap:1"], ["ConfigMap:1", "Pod", "Pod:-1", "Namespace"]];
        assert_eq!(orders(&["ConfigMap:1", "Pod", "Pod:-1", "Namespace"]), expected);
    }

    #[test]
    fn a_custom_resource_is_removed_before_any_pod() {
        assert_eq!(orders(&["Pod", "Widget"])[1], ["Widget", "Pod"]);
    }

    #[test]
    fn a_large_stage_is_cut_into_batches() {
        assert_eq!(batches(vec![(); 100], |()| 0).iter().map(Vec::len).collect::<Vec<_>>(), [48, 48, 4]);
    }
}
