//! Lets a rollout go past a cluster on which it only waits for another placement to bring the same change.
//!
//! A shared object changes once all its Works agree. Two placements with different first clusters would each wait there
//! for the other.

use pennant_manifest::Identity;
use pennant_runtime::Digest;

use super::{
    deletion::{Neighbours, has_reached},
    input::PassInput,
};
use crate::{member::Member, object::ObjectMap, render, revision::Content, work::ClusterWorks};

/// Whether each object that the `works` are in conflict over is on its way to the cluster, with the same manifest, in
/// another placement.
pub fn will_be_agreed(works: &ClusterWorks, member: &Member, input: &PassInput, neighbours: &Neighbours) -> bool {
    let Some(own) = input.content.and_then(|content| manifests(content, member, input.hub_id)) else { return false };
    let mut coming = Vec::new();
    for other in neighbours.placements.iter().filter(|other| other.placement.key != input.placement.key) {
        let Some(intent) = other.intent() else { continue };
        let its_works = neighbours.works_of(&other.placement.key);
        let is_selected = intent.selector.as_ref().is_some_and(|selector| selector.matches(&member.labels));
        if is_selected && !its_works.is_empty() && !has_reached(intent, member, &its_works, input.hub_id) {
            coming.extend(intent.content.as_ref().and_then(|content| manifests(content, member, input.hub_id)));
        }
    }
    let is_coming =
        |object: &Identity| own.contains(object) && coming.iter().any(|other| other.get(object) == own.get(object));
    works.iter().flat_map(|work| &work.only_conflicts).all(is_coming)
}

fn manifests(content: &Content, member: &Member, hub_id: &str) -> Option<ObjectMap<Digest>> {
    let objects = render::workload(content, member, hub_id).ok()?.objects;
    Some(objects.iter().map(|object| (object.identity.clone(), Digest::of(object.json.get()))).collect())
}
