//! Step 3: decides which clusters a placement is for, and the stage of each.

use std::sync::Arc;

use crate::{member::Member, spec::Spec};

/// The place of one target in a placement.
#[derive(Clone)]
pub struct Assignment {
    pub member: Arc<Member>,
    /// If not, the cluster is a target only because it still has Works.
    pub selected: bool,
    /// The first stage that matches. Clusters that none matches come after the last.
    pub stage: usize,
}

/// `None` if the member is no target. A deleted placement has no spec, and selects nothing.
pub fn assign(member: Arc<Member>, spec: Option<&Spec>, has_works: bool) -> Option<Assignment> {
    // What becomes of a leaving member's Works is its registration's business.
    if member.leaving {
        return None;
    }
    let selected = spec.is_some_and(|spec| spec.fields.cluster_selector.matches(&member.labels));
    if !selected && !has_works {
        return None;
    }
    let stage = spec.map_or(0, |spec| stage_of(&member, spec));
    Some(Assignment { member, selected, stage })
}

pub fn stage_of(member: &Member, spec: &Spec) -> usize {
    let stages = &spec.fields.rollout.stages;
    stages.iter().position(|stage| stage.cluster_selector.matches(&member.labels)).unwrap_or(stages.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{member, spec};

    fn only_eu() -> Spec {
        spec(json!({"clusterSelector": {"matchLabels": {"name": "eu"}}}))
    }

    #[test]
    fn a_cluster_that_matches_is_selected() {
        assert!(assign(member("eu"), Some(&only_eu()), false).unwrap().selected);
    }

    #[test]
    fn a_cluster_that_does_not_match_is_a_target_only_while_it_has_works() {
        assert!(!assign(member("us"), Some(&only_eu()), true).unwrap().selected);
        assert!(assign(member("us"), Some(&only_eu()), false).is_none());
    }

    #[test]
    fn a_deleted_placement_selects_nothing() {
        assert!(!assign(member("eu"), None, true).unwrap().selected);
    }

    #[test]
    fn a_member_that_leaves_the_fleet_is_no_target() {
        let mut leaving = member("eu");
        Arc::make_mut(&mut leaving).registration.leaving = true;
        assert!(assign(leaving, Some(&only_eu()), true).is_none());
    }

    #[test]
    fn a_cluster_is_in_the_first_stage_that_matches_or_else_goes_last() {
        let stage = json!({"name": "canary", "clusterSelector": {"matchLabels": {"name": "eu"}}});
        let spec = spec(json!({"rollout": {"stages": [stage, stage]}}));
        assert_eq!(["eu", "us"].map(|name| assign(member(name), Some(&spec), false).unwrap().stage), [0, 2]);
    }
}
