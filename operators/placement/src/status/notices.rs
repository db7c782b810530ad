//! The Events for what a new status shows although `Ready` stays as it is.

use pennant_api::{
    Reason,
    placement::{PlacementStatus, Problem},
    team::PLACE_CLUSTERS_ANNOTATION,
};
use pennant_runtime::text;

/// The problems that do not pass by themselves, while `Ready` says `RollingOut` until the deadline.
const REFUSALS: [Reason; 8] = [
    Reason::Forbidden,
    Reason::InvalidManifest,
    Reason::UnknownKind,
    Reason::ApplyFailed,
    Reason::Conflict,
    Reason::RenderFailed,
    Reason::HookFailed,
    Reason::Failed,
];

#[derive(Debug, PartialEq)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: Reason,
    pub message: String,
}

/// A team also gets what an administrator would find in the Events of the Works.
pub fn between(before: &PlacementStatus, after: &PlacementStatus, is_teams: bool) -> Vec<Notice> {
    let mut notices = Vec::from_iter(removal(before, after));
    if is_teams {
        notices.extend(release(before, after));
        notices.extend(REFUSALS.into_iter().filter_map(|reason| refusal(before, after, reason)));
    }
    notices
}

fn selected(status: &PlacementStatus) -> usize {
    status.clusters.map_or(0, |clusters| clusters.selected as usize)
}

fn removal(before: &PlacementStatus, after: &PlacementStatus) -> Option<Notice> {
    let new = after.removal.recent.iter().filter(|removal| !before.removal.recent.contains(removal));
    let clusters: Vec<_> = new.map(|removal| &removal.cluster).collect();
    (!clusters.is_empty()).then(|| Notice {
        is_warning: clusters.len() > selected(after),
        reason: Reason::Deleting,
        message: format!(
            "removing the Works of the clusters that are no longer selected: {}",
            text::list(clusters, 20)
        ),
    })
}

fn release(before: &PlacementStatus, after: &PlacementStatus) -> Option<Notice> {
    let lost = selected(before).saturating_sub(selected(after));
    (lost > 0 && before.allowed_clusters != after.allowed_clusters).then(|| Notice {
        is_warning: true,
        reason: Reason::Released,
        message: format!(
            "the namespace's {PLACE_CLUSTERS_ANNOTATION} has changed, and leaves out {}. The objects there keep running. \
             If they are allowed again they count as adopted, and only policy.deletion: All deletes them",
            text::count(lost, "more cluster"),
        ),
    })
}

/// Only for the first cluster with that reason, so that a fleet's worth of refusals makes one Event.
fn refusal(before: &PlacementStatus, after: &PlacementStatus, reason: Reason) -> Option<Notice> {
    let has_reason = |problem: &&Problem| problem.reason == reason.as_str();
    let Problem { cluster, message, .. } = after.problems.iter().find(has_reason)?;
    let is_new = before.problems.iter().find(has_reason).is_none();
    is_new.then(|| Notice { is_warning: true, reason, message: format!("{cluster}: {message}") })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn said(before: Value, after: Value, is_teams: bool) -> Vec<(Reason, bool)> {
        let [before, after] = [before, after].map(|status| serde_json::from_value(status).unwrap());
        between(&before, &after, is_teams).into_iter().map(|notice| (notice.reason, notice.is_warning)).collect()
    }

    fn selecting(selected: u32) -> Value {
        json!({"clusters": {"selected": selected, "updated": 0, "applied": 0, "available": 0}})
    }

    #[test]
    fn a_removal_is_told_once_and_warns_if_most_clusters_go() {
        let removing = |selected| {
            let mut status = selecting(selected);
            let removal = |cluster| json!({"cluster": cluster, "time": "2026-01-01T00:00:00Z"});
            status["removal"] = json!({"recent": [removal("a"), removal("b")]});
            status
        };
        assert_eq!(said(selecting(1), removing(1), false), [(Reason::Deleting, true)]);
        assert_eq!(said(selecting(2), removing(2), false), [(Reason::Deleting, false)]);
        assert_eq!(said(removing(1), removing(1), false), []);
    }

    #[test]
    fn a_refusal_is_told_to_a_team_for_its_first_cluster() {
        let refused = |clusters: &[&str]| {
            let problem = |cluster| json!({"cluster": cluster, "reason": "Forbidden", "message": "no"});
            json!({"problems": clusters.iter().map(problem).collect::<Vec<_>>()})
        };
        assert_eq!(said(refused(&[]), refused(&["b"]), true), [(Reason::Forbidden, true)]);
        assert_eq!(said(refused(&["b"]), refused(&["a", "b"]), true), []);
        assert_eq!(said(refused(&[]), refused(&["b"]), false), []);
    }
}
