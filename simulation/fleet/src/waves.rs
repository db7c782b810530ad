//! The referee's promise about waves: an object is created or changed only when the earlier waves of its Work are
//! available.

use pennant_api::work::WAVE_ANNOTATION;
use pennant_store::is_terminating;
use serde_json::Value;

use crate::{
    content::{config_map, has_bad_image},
    fleet::Fleet,
    objects::{manifests, matches, name},
};

/// Judges an agent's pass over the Works that the hub has now, from the member's objects `before` it. Returns how many
/// objects had an earlier wave to wait for.
pub fn check(before: &[Value], fleet: &Fleet, member: &str) -> Result<usize, String> {
    let earlier = |wanted: &str| before.iter().find(|object| name(object) == wanted);
    // A Deployment that changes in a pass has no pods until the next.
    let is_available = |manifest: &Value| match manifest["kind"].as_str() {
        Some("Deployment") => {
            !has_bad_image(manifest) && earlier(name(manifest)).is_some_and(|live| matches(live, manifest))
        }
        _ => *manifest == config_map(name(manifest)) && fleet.members[member].object(name(manifest)).is_some(),
    };
    let mut count = 0;
    // No manifest of a ConfigMap ever changes, so a change to one is a repair, which does not wait.
    let is_written = |object: &&Value| earlier(name(object)).is_none_or(|had| had["spec"] != object["spec"]);
    for object in fleet.members[member].objects().filter(is_written) {
        let works = fleet.works(member).filter(|work| !is_terminating(work));
        let awaited: Vec<_> = works.filter_map(|work| earlier_waves(work, object)).collect();
        if !awaited.iter().any(|manifests| manifests.iter().copied().all(is_available)) {
            return Err(format!("{member} got {} ahead of an earlier wave", name(object)));
        }
        count += usize::from(awaited.iter().all(|manifests| !manifests.is_empty()));
    }
    Ok(count)
}

/// `None` if the Work does not ask for the object as it is.
fn earlier_waves<'a>(work: &'a Value, object: &Value) -> Option<Vec<&'a Value>> {
    let own = manifests(work).iter().find(|manifest| name(manifest) == name(object) && matches(object, manifest))?;
    Some(manifests(work).iter().filter(|manifest| wave(manifest) < wave(own)).collect())
}

fn wave(manifest: &Value) -> i8 {
    manifest["metadata"]["annotations"][WAVE_ANNOTATION].as_str().map_or(0, |wave| wave.parse().unwrap())
}
