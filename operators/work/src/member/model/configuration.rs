//! The ConfigMaps and Secrets that a manifest's pods use.

use std::collections::BTreeSet;

use pennant_manifest::Identity;
use serde_json::Value;

/// Keeps an AppliedWork small, whatever a manifest holds.
pub const MOST_USES: usize = 64;
const LONGEST_NAME: usize = 253;

/// Each as `KIND/NAME`. Custom workloads spell references as pods do, so the whole spec is searched.
pub fn used_by(manifest: &Value) -> Box<[String]> {
    let mut found = BTreeSet::new();
    collect(&manifest["spec"], &mut found);
    found.into_iter().take(MOST_USES).collect()
}

/// How [`used_by`] spells this object, if it is a ConfigMap or a Secret.
pub fn reference_to(object: &Identity) -> Option<String> {
    if object.is("", "ConfigMap") || object.is("", "Secret") {
        Some(format!("{}/{}", object.kind, object.name))
    } else {
        None
    }
}

fn collect(value: &Value, found: &mut BTreeSet<String>) {
    for item in value.as_array().into_iter().flatten() {
        collect(item, found);
    }
    for (field, inner) in value.as_object().into_iter().flatten() {
        let kind = match field.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => "ConfigMap",
            "secret" | "secretRef" | "secretKeyRef" | "imagePullSecrets" => "Secret",
            _ => {
                collect(inner, found);
                continue;
            }
        };
        let references = inner.as_array().map_or(std::slice::from_ref(inner), Vec::as_slice);
        let names = references.iter().filter_map(|to| to["name"].as_str().or(to["secretName"].as_str()));
        found.extend(names.filter(|name| name.len() <= LONGEST_NAME).map(|name| format!("{kind}/{name}")));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_in_which_a_pod_names_configuration_is_found() {
        let pod = json!({
            "imagePullSecrets": [{"name": "pull"}],
            "volumes": [{"secret": {"secretName": "tls"}}, {"projected": {"sources": [{"configMap": {"name": "files"}}]}}],
            "containers": [{
                "envFrom": [{"configMapRef": {"name": "env"}}],
                "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "key", "key": "a"}}}],
            }],
        });
        let cron_job = json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": pod}}}}});
        assert_eq!(
            *used_by(&cron_job),
            ["ConfigMap/env", "ConfigMap/files", "Secret/key", "Secret/pull", "Secret/tls"]
        );
    }
}
