//! `status.digest`, which an Approval names. Unlike the revision's hash, it is too long to forge.

use std::sync::{Arc, Weak};

use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::content::Content;

/// The last `status.digest` that was worked out, which takes a pass over all the content.
#[derive(Default)]
pub struct KnownDigest {
    content: Weak<Content>,
    history_number: u32,
    digest: String,
}

impl KnownDigest {
    pub fn of(&mut self, placement_uid: &str, history_number: u32, content: &Arc<Content>) -> String {
        if self.content.as_ptr() != Arc::as_ptr(content) || self.history_number != history_number {
            let digest = digest(placement_uid, history_number, content);
            *self = Self { content: Arc::downgrade(content), history_number, digest };
        }
        self.digest.clone()
    }
}

/// It covers all that `status.revision` does, and like that it does not depend on the order of the objects.
fn digest(placement_uid: &str, history_number: u32, content: &Content) -> String {
    let mut objects: Vec<_> = content.objects.iter().map(|object| sha256(&(&object.json, object.from_hub))).collect();
    objects.sort();
    let charts: Vec<_> =
        content.charts.iter().map(|chart| (&chart.entry, &chart.archive.digest, &chart.values_from)).collect();
    let overrides: Vec<_> = content.overrides.iter().map(|aimed| &aimed.change).collect();
    let value_sources: Vec<_> = content.cluster_values.iter().map(|values| &values.entry).collect();
    let settings = (&content.default_namespace, content.runs_hooks, content.substitutes, value_sources);
    sha256(&(placement_uid, history_number, objects, charts, overrides, settings))
}

fn sha256(value: &impl Serialize) -> String {
    let mut hasher = Sha256::new();
    // A hasher accepts every write, and these values always serialise.
    let _ = serde_json::to_writer(&mut hasher, value);
    format!("{:x}", hasher.finalize())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{self, chart, config_map};

    fn of(uid: &str, number: u32, spec: Value) -> String {
        digest(uid, number, &Content::inline(&fixtures::spec(spec)))
    }

    #[test]
    fn whatever_an_approver_consents_to_changes_the_digest() {
        let patch = json!([{"op": "add", "path": "/data", "value": {}}]);
        let specs = [
            json!({}),
            json!({"manifests": [config_map("a")]}),
            json!({"manifests": [config_map("b")]}),
            json!({"manifests": [config_map("a")], "defaultNamespace": "shop"}),
            json!({"manifests": [config_map("a")], "hooks": true}),
            json!({"manifests": [config_map("a")], "substitute": true}),
            json!({"manifests": [config_map("a")], "overrides": [{"target": {"kind": "ConfigMap"}, "patch": patch}]}),
            json!({"charts": [chart("a")]}),
            json!({"charts": [chart("b")]}),
        ];
        let mut digests: BTreeSet<_> = specs.iter().map(|spec| of("uid", 1, spec.clone())).collect();
        digests.extend([of("other", 1, json!({})), of("uid", 2, json!({}))]);
        assert_eq!(digests.len(), specs.len() + 2);
        assert!(digests.iter().all(|digest| digest.len() == 64));
    }

    #[test]
    fn the_pace_and_the_order_of_the_objects_do_not() {
        let one = json!({"manifests": [config_map("a"), config_map("b")]});
        let other = json!({"manifests": [config_map("b"), config_map("a")], "rollout": {"maxUnavailable": 3}});
        assert_eq!(of("uid", 1, one), of("uid", 1, other));
    }
}
