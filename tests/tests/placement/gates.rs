//! Approvals, verification, maintenance windows and freezes.

mod approvals;
mod maintenance;
mod site;
mod verify;

use chrono::{TimeDelta, Utc};
use pennant_testbed::{Api, consistently, holds};
use serde_json::{Value, json};

use crate::scene::*;

/// A stage of one cluster, with these further fields.
fn stage(name: &str, cluster: &str, mut fields: Value) -> Value {
    fields["name"] = name.into();
    fields["clusterSelector"] = labelled("pennant.dev/cluster", cluster);
    fields
}

fn states(placement: &Value) -> Vec<&str> {
    let stages = placement["status"]["stages"].as_array().into_iter().flatten();
    stages.map(|stage| stage["state"].as_str().unwrap()).collect()
}

/// A daily window of two hours that opens so many hours from now.
fn window_in(hours: i64) -> Value {
    let time = |hours| (Utc::now() + TimeDelta::hours(hours)).format("%H:%M").to_string();
    json!([{"from": time(hours), "to": time(hours + 2)}])
}

fn set(hub: &Api, cluster: &str, spec: Value) {
    hub.patch("creg", "", cluster, &json!({"spec": spec}));
}

impl Placed<'_> {
    /// The revisions of a cluster's Works.
    fn revisions_on(self, cluster: &str) -> Vec<String> {
        let works = self.works();
        let own = works.iter().filter(|work| work["metadata"]["namespace"] == format!("pennant-member-{cluster}"));
        own.map(|work| work["metadata"]["annotations"]["pennant.dev/revision"].as_str().unwrap().into()).collect()
    }

    /// A pass writes Works before its status, so a short look after that status is enough.
    #[track_caller]
    fn keeps_from(self, cluster: &str, revision: &str) {
        consistently(A_WHILE / 6, "the revision is kept back", || {
            holds(self.revisions_on(cluster).iter().all(|had| had != revision), format!("{cluster} has it"))
        });
    }

    #[track_caller]
    fn approve(self, stage: &str) {
        self.hub.pennant(["approve", self.name, stage]).ok();
    }
}
