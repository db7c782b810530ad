//! A placement's spec, checked for what its schema cannot tell.

use std::sync::Arc;

use pennant_api::{
    LabelSelector,
    placement::{PlacementSpec, ResourceSelector},
    work::{Policy, Removal, stored_size},
};
use pennant_manifest::{export, read};
use pennant_runtime::Digest;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::{object::Object, overrides, work::POLICY_BYTES};

pub struct Spec {
    /// Without the manifests, which are in `inline`.
    pub fields: PlacementSpec,
    pub inline: Arc<[Arc<Object>]>,
    pub policy_digest: Digest,
}

impl Spec {
    pub fn read(json: &RawValue) -> Result<Self, String> {
        let mut fields: PlacementSpec = serde_json::from_str(json.get()).map_err(|error| format!("spec: {error}"))?;
        let mut inline = Vec::new();
        for (index, manifest) in std::mem::take(&mut fields.manifests).into_iter().enumerate() {
            let located = |cause| format!("spec.manifests[{index}]: {cause}");
            for manifest in read::flatten(manifest).map_err(located)? {
                inline.push(Arc::new(Object::new(&manifest, false).map_err(located)?));
            }
        }
        check(&fields)?;
        Ok(Self { policy_digest: Digest::of_json(&fields.policy), fields, inline: inline.into() })
    }

    /// As much as can be made out of a spec that is invalid.
    pub fn salvage(json: &RawValue) -> Option<Self> {
        let mut fields: PlacementSpec = serde_json::from_str(json.get()).ok()?;
        let manifests = std::mem::take(&mut fields.manifests).into_iter().flat_map(read::flatten).flatten();
        let inline = manifests.flat_map(|manifest| Object::new(&manifest, false)).map(Arc::new).collect();
        Some(Self { policy_digest: Digest::of_json(&fields.policy), fields, inline })
    }

    pub fn removes_clusters(&self) -> bool {
        !self.fields.suspend && !self.fields.policy.preview
    }
}

/// What becomes of the objects when the placement is deleted. It holds even if the rest of the spec is invalid.
pub fn deletion_policy(json: &RawValue) -> Removal {
    #[derive(Deserialize)]
    struct Fields {
        #[serde(default)]
        policy: Policy,
    }
    match serde_json::from_str(json.get()) {
        Ok(Fields { policy }) if !policy.preview => policy.deletion,
        _ => Removal::None,
    }
}

fn check(spec: &PlacementSpec) -> Result<(), String> {
    check_selector("clusterSelector", Some(&spec.cluster_selector))?;
    for (index, stage) in spec.rollout.stages.iter().enumerate() {
        check_selector(&format!("rollout.stages[{index}].clusterSelector"), Some(&stage.cluster_selector))?;
    }
    for (index, change) in spec.overrides.iter().enumerate() {
        check_selector(&format!("overrides[{index}].clusterSelector"), change.cluster_selector.as_ref())?;
        overrides::check(change).map_err(|cause| format!("spec.overrides[{index}].{cause}"))?;
    }
    for (index, selector) in spec.resource_selectors.iter().enumerate() {
        check_selector(&format!("resourceSelectors[{index}].labelSelector"), selector.label_selector.as_ref())?;
        if !may_be_copied(selector) {
            return Err(format!(
                "spec.resourceSelectors[{index}]: Events, Leases, and Pennant's own kinds and namespaces are never \
                 copied; remove the selector"
            ));
        }
    }
    pennant_expression::health::compile(&spec.policy.health).map_err(|cause| format!("spec.{cause}"))?;
    if stored_size(&json!(spec.policy)) > POLICY_BYTES {
        return Err(format!(
            "spec.policy takes more than {POLICY_BYTES} bytes; shorten health, or ignore, where \"*\" matches all"
        ));
    }
    Ok(())
}

fn check_selector(field: &str, selector: Option<&LabelSelector>) -> Result<(), String> {
    selector.map_or(Ok(()), LabelSelector::validate).map_err(|cause| format!("spec.{field}: {cause}"))
}

fn may_be_copied(selector: &ResourceSelector) -> bool {
    let namespace = if selector.kind == "Namespace" { &selector.name } else { &selector.namespace };
    export::kind_travels(&selector.group, &selector.kind) && namespace.as_deref().is_none_or(export::namespace_travels)
}

#[cfg(test)]
mod tests {
    use serde_json::value::to_raw_value;

    use super::*;

    #[test]
    fn a_flawed_manifest_is_named_by_its_position() {
        let spec = to_raw_value(&json!({"clusterSelector": {}, "manifests": [{"kind": "ConfigMap"}]})).unwrap();
        assert!(Spec::read(&spec).err().unwrap().starts_with("spec.manifests[0]: "));
    }

    #[test]
    fn the_deletion_policy_holds_in_a_spec_that_is_otherwise_invalid() {
        let spec = to_raw_value(&json!({"clusterSelector": 1, "policy": {"deletion": "All"}})).unwrap();
        assert_eq!(deletion_policy(&spec), Removal::All);
    }

    #[test]
    fn a_placement_in_preview_deletes_no_object() {
        let spec = to_raw_value(&json!({"policy": {"deletion": "All", "preview": true}})).unwrap();
        assert_eq!(deletion_policy(&spec), Removal::None);
    }
}
