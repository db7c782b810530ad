//! What a rollback means for one cluster: whether it goes back, and what its agent must know for that.

use pennant_api::work::Removal;

use super::input::PassInput;
use crate::{features::Features, member::Member, revision::Content, work::ClusterWorks};

const FEATURE: &str = "workload.rollback";

/// Whether the cluster has had a later revision than the one it is to get. One that is behind, or new, upgrades to it.
pub fn returns(content: &Content, works: &ClusterWorks) -> bool {
    let Some(restored) = &content.restored else { return false };
    works.iter().filter(|work| !work.preview).any(|work| {
        let delivered_at = work.stamp.map_or(0, |stamp| stamp.at);
        if *work.revision == *content.revision {
            // The mark of an earlier rollback stays until the next delivery.
            work.helm.rollback && delivered_at >= restored.newest_started_at
        } else {
            delivered_at >= restored.started_at
        }
    })
}

impl PassInput<'_> {
    pub fn returns(&self, works: &ClusterWorks) -> bool {
        self.content.is_some_and(|content| returns(content, works))
    }
}

/// An older agent can return without being told so, unless it would then delete a Namespace or downgrade a CRD.
pub fn features(input: &PassInput, works: &ClusterWorks) -> Features {
    let prunes_all = input.spec.is_some_and(|spec| spec.fields.policy.prune == Removal::All);
    let mut objects = input.content.iter().flat_map(|content| &content.objects);
    let is_needed = input.returns(works)
        && (prunes_all || objects.any(|object| object.identity.is("apiextensions.k8s.io", "CustomResourceDefinition")));
    Features::matching(|name| is_needed && name == FEATURE)
}

/// What the cluster's Works should have as `workload.rollback`.
pub fn is_marked(input: &PassInput, member: &Member, works: &ClusterWorks) -> bool {
    let stays_back =
        input.rolls_back() && works.iter().any(|work| work.helm.rollback && *work.revision == *input.revision());
    (input.returns(works) || stays_back) && member.features.has(FEATURE)
}

/// The cluster never had the failed revision, and would only lose a Secret that the hub no longer has.
pub fn spares(input: &PassInput, works: &ClusterWorks) -> bool {
    let restored = input.content.and_then(|content| content.restored.as_ref());
    restored.is_some_and(|restored| !restored.lost_secrets.is_empty()) && !input.returns(works)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::{
        revision::Restored,
        rollout::{GateInput, plan, scene::Scene},
        work::{Stamp, WorkSummary},
    };

    /// The restored revision began at 100, and the one that is undone at 200.
    fn rolling_back() -> Scene {
        let mut scene = Scene::new(json!({}));
        let restored = Restored { started_at: 100, newest_started_at: 200, lost_secrets: Vec::new() };
        scene.content = Some(Arc::new(Content { restored: Some(restored), ..Content::inline(&scene.spec) }));
        scene
    }

    fn delivered(at: i64, work: WorkSummary) -> WorkSummary {
        WorkSummary { stamp: work.stamp.map(|stamp| Stamp { at, ..stamp }), ..work }
    }

    #[test]
    fn only_a_cluster_that_has_really_had_a_later_revision_returns() {
        let scene = rolling_back();
        let returns = |at, work| scene.target("a", [delivered(at, work)]).state.returns;
        let mut marked = scene.current_work();
        marked.helm.rollback = true;
        assert!(returns(250, scene.outdated_work()) && returns(250, marked.clone()));
        assert!(!returns(50, scene.outdated_work()) && !returns(150, marked));
        assert!(!returns(250, WorkSummary { preview: true, ..scene.outdated_work() }));
    }

    #[test]
    fn a_delivery_that_the_rollback_cannot_reach_stays_unproved() {
        let mut scene = rolling_back();
        scene.add("back", [delivered(300, scene.current_work())]);
        let mut offline = scene.target("offline", [delivered(250, scene.outdated_work())]);
        offline.state.connected = false;
        scene.targets.insert(offline);
        assert_eq!(plan(&scene.input(), &scene.targets, GateInput::default()).record.settled_through, None);
    }
}
