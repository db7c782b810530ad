//! `--clusters` and `--unhealthy`.

use pennant_api::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::object;

#[derive(Default, clap::Args)]
pub struct Filter {
    /// Only the clusters with these labels, such as env=prod or pennant.dev/cluster=eu-1
    #[arg(long, value_name = "SELECTOR")]
    pub clusters: Option<LabelSelector>,
    /// Only what is not ready, has a problem or is frozen
    #[arg(long)]
    pub unhealthy: bool,
}

impl Filter {
    pub fn matches(&self, cluster: &Value) -> bool {
        self.clusters.as_ref().is_none_or(|selector| selector.matches(&object::labels(cluster)))
    }

    /// A misspelt selector must not pass for a healthy fleet.
    pub fn check(&self, clusters: &[Value]) -> anyhow::Result<()> {
        let Some(selector) = &self.clusters else { return Ok(()) };
        let is_any = clusters.iter().any(|cluster| self.matches(cluster));
        anyhow::ensure!(is_any, "no cluster matches {selector}; see `kubectl get creg --show-labels`");
        Ok(())
    }

    /// The clusters that match, and the placements that select any of them, with their problems there.
    pub fn narrow(&self, clusters: &[Value], placements: &[Value]) -> (Vec<Value>, Vec<Value>) {
        let clusters: Vec<_> = clusters.iter().filter(|cluster| self.matches(cluster)).cloned().collect();
        let mut placements = placements.to_vec();
        if self.clusters.is_some() {
            let labels: Vec<_> = clusters.iter().map(object::labels).collect();
            placements.retain_mut(|placement| {
                if let Some(Value::Array(problems)) = placement.pointer_mut("/status/problems") {
                    problems
                        .retain(|problem| clusters.iter().any(|cluster| problem["cluster"] == object::name(cluster)));
                }
                let selector = LabelSelector::deserialize(&placement["spec"]["clusterSelector"]).unwrap_or_default();
                labels.iter().any(|labels| selector.matches(labels)) || object::problems(placement).next().is_some()
            });
        }
        (clusters, placements)
    }
}
