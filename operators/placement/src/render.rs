//! Step 4: makes one cluster's objects of the content, and spreads them over Works.

mod split;

use std::{collections::BTreeMap, sync::Arc};

use pennant_api::{Reason, placement::Override};
use pennant_manifest::Identity;
use pennant_runtime::{Digest, Outcome, fleet::Member};
pub use split::{Parts, fits_one_work, split};

use crate::{
    object::Object,
    overrides::{self, substitute::Facts},
    revision::Content,
    work::ROOM,
};

/// What is kept of a cluster's render between passes: the digest of its objects, or why there are none.
pub type Rendered = Result<Digest, Box<Outcome>>;

/// An override, and its position in the spec.
struct Patch<'a> {
    index: usize,
    change: &'a Override,
}

pub fn digest(content: &Content, member: &Member, hub_id: &str) -> Rendered {
    let objects = objects(content, member, hub_id)?;
    Ok(content.digest(&objects))
}

/// The objects of one cluster. The hub never gets its own objects back: a Work would own what it is made from.
pub fn objects(content: &Content, member: &Member, hub_id: &str) -> Result<Vec<Arc<Object>>, Outcome> {
    let is_hub = member.id.as_deref() == Some(hub_id);
    let patches = patches_by_object(content, member);
    let mut objects = Vec::new();
    for (position, object) in content.objects.iter().enumerate() {
        if is_hub && object.from_hub {
            continue;
        }
        let object = match patches.get(&position) {
            Some(patches) => Arc::new(patched(object, patches, member)?),
            None => object.clone(),
        };
        check_size(&object)?;
        objects.push(object);
    }
    Ok(objects)
}

/// The objects that the content means for a cluster, as far as can be told, with the fallback namespace filled in. A
/// name or namespace that a failing override would set is empty.
pub fn names(content: &Content, member: &Member, hub_id: &str) -> Vec<Identity> {
    let is_hub = member.id.as_deref() == Some(hub_id);
    let patches = patches_by_object(content, member);
    let facts = Facts { name: &member.name, labels: &member.labels, values: &member.values };
    let name = |(position, object): (usize, &Arc<Object>)| {
        let changes = patches.get(&position).into_iter().flatten().map(|patch| patch.change);
        overrides::rename(object, changes, facts, content.fallback_namespace())
    };
    content.objects.iter().enumerate().filter(|(_, object)| !(is_hub && object.from_hub)).map(name).collect()
}

fn patches_by_object<'a>(content: &'a Content, member: &Member) -> BTreeMap<usize, Vec<Patch<'a>>> {
    let mut patches = BTreeMap::<_, Vec<_>>::new();
    for (index, aimed) in content.overrides.iter().enumerate() {
        if aimed.change.cluster_selector.as_ref().is_none_or(|selector| selector.matches(&member.labels)) {
            for &position in &aimed.objects {
                patches.entry(position).or_default().push(Patch { index, change: &aimed.change });
            }
        }
    }
    patches
}

fn patched(object: &Object, patches: &[Patch], member: &Member) -> Result<Object, Outcome> {
    let failed = |cause: String| {
        let message = format!("{}: {cause}; the cluster keeps what it has", object.identity);
        Outcome::stalled(Reason::OverrideFailed, message)
    };
    let facts = Facts { name: &member.name, labels: &member.labels, values: &member.values };
    let mut manifest = object.value().map_err(failed)?;
    for Patch { index, change } in patches {
        overrides::apply(change, &mut manifest, facts)
            .map_err(|cause| failed(format!("overrides[{index}].{cause}")))?;
    }
    Object::new(&manifest, object.from_hub).map_err(|flaw| failed(format!("after the overrides, {flaw}")))
}

fn check_size(object: &Object) -> Result<(), Outcome> {
    let Object { identity, weight, .. } = object;
    if *weight > ROOM {
        let message = format!("{identity} takes {weight} bytes and a Work has room for {ROOM}; make it smaller");
        return Err(Outcome::stalled(Reason::TooLarge, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        fixtures::{member, object, spec},
        source::{Origin, Source},
    };

    fn content(overrides: Value, objects: &[Arc<Object>]) -> Content {
        let spec = spec(json!({"overrides": overrides}));
        Content::new(&spec.fields, &[Source { origin: Origin::Manifests, objects: objects.into() }]).unwrap()
    }

    #[track_caller]
    fn assert_patch_fails(patch: Value, cause: &str) {
        let content = content(json!([{"patch": patch}]), &[object("a", json!({"k": "x".repeat(9999)}), false)]);
        let outcome = objects(&content, &Member::default(), "hub").unwrap_err();
        assert!(outcome.reason == Reason::OverrideFailed && outcome.message.contains(cause), "{outcome:?}");
    }

    #[test]
    fn the_hub_gets_only_what_it_did_not_supply() {
        let content = content(json!([]), &[object("a", json!({}), true), object("b", json!({}), false)]);
        let count =
            |id: &str| objects(&content, &Member { id: Some(id.into()), ..Member::default() }, "hub").unwrap().len();
        assert_eq!((count("hub"), count("other")), (1, 2));
    }

    #[test]
    fn an_override_changes_only_the_clusters_that_it_selects() {
        let patch = json!([{"op": "add", "path": "/data/k", "value": "$(cluster.name)"}]);
        let overrides = json!([{"clusterSelector": {"matchLabels": {"name": "eu"}}, "patch": patch}]);
        let content = content(overrides, &[object("a", json!({}), false)]);
        let data = |name| objects(&content, &member(name), "hub").unwrap()[0].value().unwrap()["data"].clone();
        assert_eq!(["eu", "us"].map(data), [json!({"k": "eu"}), json!({})]);
    }

    #[test]
    fn a_failing_override_leaves_only_the_part_of_a_name_open_that_it_would_set() {
        let name_after = |path: &str| {
            let set = |path: &str, value: &str| json!({"op": "add", "path": path, "value": value});
            let patch = json!([set("/metadata/name", "b"), set(path, "$(cluster.values.site)")]);
            let content = content(json!([{"patch": patch}]), &[object("a", json!({}), false)]);
            names(&content, &member("eu"), "hub")[0].to_string()
        };
        let names = ["/data/site", "/metadata/name", "/metadata/namespace"].map(name_after);
        assert_eq!(names, ["ConfigMap default/b", "ConfigMap default/", "ConfigMap b"]);
    }

    #[test]
    fn a_patch_that_fails_is_named() {
        let patch = json!([{"op": "replace", "path": "/spec/x", "value": 1}]);
        assert_patch_fails(patch, "overrides[0].patch[0] at /spec/x: the object has no");
    }

    #[test]
    fn a_patch_that_leaves_no_manifest_is_named() {
        let patch = json!([{"op": "remove", "path": "/metadata"}]);
        assert_patch_fails(patch, "after the overrides, the manifest has no metadata.name");
    }

    #[test]
    fn a_patch_that_runs_away_is_stopped() {
        let copy = |number: usize| json!({"op": "copy", "from": "/data", "path": format!("/data/{number}")});
        assert_patch_fails((0..99).map(copy).collect(), "grows larger than a Work");
    }

    #[test]
    fn an_object_that_fits_no_work_is_refused() {
        let content = content(json!([]), &[object("a", json!({"k": "x".repeat(ROOM)}), false)]);
        assert_eq!(digest(&content, &member("eu"), "hub").unwrap_err().reason, Reason::TooLarge);
    }
}
