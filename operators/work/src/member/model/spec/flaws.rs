//! Why nothing of a spec may be applied.

use std::collections::HashSet;

use pennant_api::{
    Reason,
    work::{MAX_WEIGHT, WorkSpec, Workload},
};
use pennant_runtime::Outcome;

use crate::member::model::delivery::Delivery;

pub fn too_old(cause: &str) -> Outcome {
    Outcome::stalled(Reason::AgentTooOld, format!("{cause}; upgrade the member's agent"))
}

pub fn of_spec(spec: &WorkSpec, size: usize) -> Option<Outcome> {
    if spec.policy.is_none() {
        let message = "the hub's Work CRD is another project's, and drops spec.policy; install Pennant's CRDs over it";
        return Some(Outcome::stalled(Reason::InvalidSpec, message));
    }
    let mut releases = HashSet::new();
    if let Some(chart) = spec.workload.charts.iter().find(|chart| !releases.insert((&chart.namespace, &chart.name))) {
        let message = format!("release {}/{} is in charts twice; remove one", chart.namespace, chart.name);
        return Some(Outcome::stalled(Reason::InvalidSpec, message));
    }
    of_size(size)
}

pub fn of_storage(workload: &Workload, delivery: &Delivery) -> Option<Outcome> {
    let message = match &workload.shared {
        Some(_) if !workload.manifests.is_empty() => "workload has both manifests and shared; remove one",
        // Taken at its word, it would prune everything.
        None if delivery.is_shared => {
            "its placement wrote workload.shared, which is gone; install the CRDs of the hub's version"
        }
        _ => return None,
    };
    Some(Outcome::stalled(Reason::InvalidSpec, message))
}

pub fn of_size(size: usize) -> Option<Outcome> {
    if size > MAX_WEIGHT {
        let message = format!(
            "the manifests and their status take {size} bytes, and a Work holds {MAX_WEIGHT}; split them over several \
             Works, or use a ClusterResourcePlacement, which does that"
        );
        return Some(Outcome::stalled(Reason::TooLarge, message));
    }
    None
}
