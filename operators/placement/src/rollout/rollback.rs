//! What a rollback means for one cluster: whether it goes back, and what its agent must know for that.

use pennant_api::work::Removal;

use super::input::PassInput;
use crate::{features::Features, member::Member, revision::Content, work::ClusterWorks};

const FEATURE: &str = "workload.rollback";

/// Whether the cluster has had a later revision than the one it is to get. One that is behind, or new, upgrades to it.
pub fn returns(content: &Content, works: &ClusterWorks) -> bool {
    let Some(restored) = &content.restored else { return false };
    works.iter().any(|work| {
        if *work.revision == *content.revision {
            work.helm.rollback
        } else {
            work.stamp.is_some_and(|stamp| stamp.at >= restored.started_at)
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
    input.returns(works) && member.features.has(FEATURE)
}

/// The cluster never had the failed revision, and would only lose a Secret that the hub no longer has.
pub fn spares(input: &PassInput, works: &ClusterWorks) -> bool {
    let restored = input.content.and_then(|content| content.restored.as_ref());
    restored.is_some_and(|restored| !restored.lost_secrets.is_empty()) && !input.returns(works)
}
