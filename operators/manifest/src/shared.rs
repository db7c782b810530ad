//! Takes a cluster's manifests apart into what it shares with other clusters and its overrides, and puts them together.

use json_patch::PatchOperation;
use pennant_api::work::{SharedManifests, SharedOverride};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::digest;

/// A Work's own manifests weigh less than a third of this.
pub const MAX_BYTES: usize = 4 << 20;

/// One manifest of a cluster.
pub struct Variant<'a> {
    pub own: &'a RawValue,
    /// What it was before this cluster's overrides, if it has any.
    pub original: Option<&'a RawValue>,
}

pub struct Separated {
    /// What goes in the archive.
    pub json: Vec<u8>,
    pub overrides: Vec<SharedOverride>,
}

pub fn separate<'a>(manifests: impl IntoIterator<Item = Variant<'a>>) -> serde_json::Result<Separated> {
    let mut shared = Vec::new();
    let mut overrides = Vec::<SharedOverride>::new();
    for (Variant { own, original }, ordinal) in manifests.into_iter().zip(0..) {
        let Some(original) = original.filter(|original| original.get() != own.get()) else {
            shared.push(Some(own));
            continue;
        };
        let (kept, patch) = match difference(original, own)? {
            Some(patch) => (Some(original), patch),
            None => (None, vec![json!({"op": "replace", "path": "", "value": own})]),
        };
        shared.push(kept);
        match overrides.iter_mut().find(|known| known.patch == patch) {
            Some(known) => known.ordinals.push(ordinal),
            None => overrides.push(SharedOverride { ordinals: vec![ordinal], patch }),
        }
    }
    Ok(Separated { json: serde_json::to_vec(&shared)?, overrides })
}

/// `None` if the cluster is better given its own manifest whole, or must not see the original.
fn difference(original: &RawValue, own: &RawValue) -> serde_json::Result<Option<Vec<Value>>> {
    let before: Value = serde_json::from_str(original.get())?;
    let patch = json_patch::diff(&before, &serde_json::from_str(own.get())?);
    let changes_only_metadata = patch.iter().all(|step| step.path().as_str().starts_with("/metadata/"));
    let hides_a_secret = before["kind"] == "Secret" && !changes_only_metadata;
    let room = own.get().len();
    if hides_a_secret || patch.to_string().len() > room || original.get().len() > 2 * room {
        return Ok(None);
    }
    serde_json::from_value(json!(patch)).map(Some)
}

/// `json` is what the archive holds.
pub fn combine(json: &[u8], shared: &SharedManifests) -> Result<Vec<Value>, String> {
    if digest::of_bytes(json) != shared.archive.digest {
        return Err(format!("they do not have the digest {}", shared.archive.digest));
    }
    let mut manifests: Vec<Value> = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let mut overridden = vec![false; manifests.len()];
    for (index, SharedOverride { ordinals, patch }) in shared.overrides.iter().enumerate() {
        let failed = |cause: String| format!("overrides[{index}]: {cause}");
        let steps = patch.iter().map(PatchOperation::deserialize).collect::<Result<Vec<_>, _>>();
        let steps = steps.map_err(|error| failed(error.to_string()))?;
        // Each copy could double a manifest.
        if steps.iter().any(|step| matches!(step, PatchOperation::Copy(_))) {
            return Err(failed("copy is not allowed".into()));
        }
        for ordinal in ordinals.iter().map(|&ordinal| ordinal as usize) {
            if overridden.get_mut(ordinal).is_none_or(|is_overridden| std::mem::replace(is_overridden, true)) {
                return Err(failed(format!("manifest {ordinal} does not exist, or has another override")));
            }
            json_patch::patch(&mut manifests[ordinal], &steps).map_err(|error| failed(error.to_string()))?;
        }
    }
    Ok(manifests)
}

#[cfg(test)]
mod tests {
    use pennant_api::work::Archive;
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::value::to_raw_value;

    use super::*;

    /// Each pair is an original and the cluster's own.
    fn separated(pairs: &[(Value, Value)]) -> (Vec<u8>, SharedManifests) {
        let texts: Vec<_> = pairs.iter().map(|(a, b)| (to_raw_value(a).unwrap(), to_raw_value(b).unwrap())).collect();
        let variants = texts.iter().map(|(original, own)| Variant { own, original: Some(original) });
        let Separated { json, overrides } = separate(variants).unwrap();
        let archive = Archive { digest: digest::of_bytes(&json), secrets: Vec::new() };
        (json, SharedManifests { archive, overrides })
    }

    fn object(kind: &str, name: &str, region: &str, value: &str) -> Value {
        let data = json!({"value": value, "padding": "x".repeat(200)});
        json!({"kind": kind, "metadata": {"name": name, "labels": {"region": region}}, "data": data})
    }

    #[test]
    fn one_change_to_many_manifests_is_one_override() {
        let pair = |name| (object("ConfigMap", name, "any", "1"), object("ConfigMap", name, "eu", "1"));
        let (_, shared) = separated(&["a", "b", "c"].map(pair));
        let patch = json!([{"op": "replace", "path": "/metadata/labels/region", "value": "eu"}]);
        assert_eq!(json!(shared.overrides), json!([{"ordinals": [0, 1, 2], "patch": patch}]));
    }

    #[test]
    fn a_value_that_an_override_takes_from_a_secret_is_not_shared() {
        let shares_original = |own: Value| {
            let (json, shared) = separated(&[(object("Secret", "db", "any", "production"), own.clone())]);
            assert_eq!(combine(&json, &shared), Ok(vec![own]));
            String::from_utf8(json).unwrap().contains("production")
        };
        assert!(!shares_original(object("Secret", "db", "any", "test")));
        assert!(shares_original(object("Secret", "db", "eu", "production")));
    }

    #[test]
    fn other_content_and_overrides_that_fit_nothing_are_refused() {
        let (json, shared) = separated(&[(json!({"a": 1}), json!({"a": 1}))]);
        assert!(combine(b"[{}]", &shared).unwrap_err().contains("digest"));
        let refusal = |ordinals: &[u32], step: Value| {
            let overrides = vec![SharedOverride { ordinals: ordinals.into(), patch: vec![step] }];
            combine(&json, &SharedManifests { overrides, ..shared.clone() }).unwrap_err()
        };
        let add = json!({"op": "add", "path": "/b", "value": 2});
        assert!(refusal(&[1], add.clone()).contains("manifest 1 does not exist"));
        assert!(refusal(&[0, 0], add).contains("has another override"));
        assert!(refusal(&[0], json!({"op": "copy", "from": "/a", "path": "/b"})).contains("copy"));
        assert!(refusal(&[0], json!({"op": "remove", "path": "/b"})).starts_with("overrides[0]: "));
    }

    fn any_manifest() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(Value::Null), (0..3).prop_map(Value::from), "[ab]?".prop_map(Value::from)];
        let spec = leaf.prop_recursive(3, 12, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map("[a~/0]{0,2}", inner, 0..4).prop_map(|fields| json!(fields)),
            ]
        });
        spec.prop_map(|spec| json!({"padding": "x".repeat(400), "spec": spec}))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(18), ..ProptestConfig::default() })]

        #[test]
        fn a_cluster_gets_back_exactly_its_own(pairs in prop::collection::vec((any_manifest(), any_manifest()), 0..5)) {
            let (json, shared) = separated(&pairs);
            let own: Vec<_> = pairs.into_iter().map(|(_, own)| own).collect();
            prop_assert_eq!(combine(&json, &shared), Ok(own));
        }
    }
}
