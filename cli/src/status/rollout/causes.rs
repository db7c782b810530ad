//! Puts the problems with equal causes together.

use pennant_api::placement::Problem;
use pennant_query::table::harmless;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub clusters: Vec<String>,
}

/// In the hub's order, which has first what holds the rollout up.
pub fn group<'a>(problems: impl Iterator<Item = &'a Problem>) -> Vec<Cause> {
    let mut groups = Vec::<(String, Cause)>::new();
    for Problem { cluster, reason, message } in problems {
        let [cluster, reason, message] = [cluster, reason, message].map(|text| harmless(text));
        // The command that a message advises ends in the cluster's name.
        let general = message.replace(&format!(" {cluster}`"), " NAME`");
        match groups.iter_mut().find(|(known, cause)| *known == general && cause.reason == reason) {
            Some((_, cause)) => {
                cause.message = general;
                cause.clusters.push(cluster);
            }
            None => groups.push((general, Cause { reason, message, clusters: vec![cluster] })),
        }
    }
    groups.into_iter().map(|(_, cause)| cause).collect()
}
