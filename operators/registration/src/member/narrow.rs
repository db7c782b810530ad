//! Takes from Works the rights that the registration no longer gives them.

use pennant_api::Reason;
use pennant_runtime::{Result, kinds};
use serde_json::json;

use super::installation::{Installation, WorkBinding};
use crate::{bundle::rights, rbac};

/// `wanted` is the only ClusterRole that Works may keep.
pub async fn run(installation: &Installation, bindings: &[WorkBinding], wanted: Option<&str>) -> Result<()> {
    let is_wanted = |binding: &WorkBinding| Some(binding.role.as_str()) == wanted;
    let surplus: Vec<_> = bindings.iter().filter(|binding| !is_wanted(binding) && !binding.managed).collect();
    if surplus.is_empty() {
        return Ok(());
    }
    // Without the new binding, a role that the new one includes stays: that is a widening, which waits for agent.yaml.
    let mut unbound_rules = None;
    if let Some(role) = wanted
        && !bindings.iter().any(is_wanted)
    {
        let rules = installation.rules_of(role).await?;
        if !grant(installation, &surplus, role).await? {
            unbound_rules = Some(rules);
        }
    }
    for binding in surplus {
        if let Some(unbound_rules) = &unbound_rules
            && rbac::covers(unbound_rules, &installation.rules_of(&binding.role).await?)
        {
            continue;
        }
        installation.member.delete(&kinds::CLUSTER_ROLE_BINDING.named("", &binding.name), &binding.uid).await?;
        let message = format!("Works no longer have the ClusterRole {}", binding.role);
        installation.normal_event(Reason::RightsNarrowed, &message);
        let revoker = kinds::CLUSTER_ROLE.named("", &rights::revoker_name(&binding.role));
        installation.member.delete_with(&revoker, &json!({})).await?;
    }
    Ok(())
}

/// Binds the new role with the rights of the old ones, which Kubernetes allows only if that gains nothing. Returns
/// whether it did.
async fn grant(installation: &Installation, held: &[&WorkBinding], role: &str) -> Result<bool> {
    let mut rules = Vec::new();
    for binding in held {
        rules.extend(installation.rules_of(&binding.role).await?);
    }
    // Asking first keeps a refusal out of the member's audit log at every heartbeat.
    let needed = rbac::rule(rbac::GROUP, &["clusterroles", "clusterrolebindings"], &["create", "patch"]);
    if !rbac::covers(&rules, &[needed]) {
        return Ok(false);
    }
    for (kind, object) in [&kinds::CLUSTER_ROLE, &kinds::CLUSTER_ROLE_BINDING].into_iter().zip(rights::granting(role)) {
        let path = kind.named("", object["metadata"]["name"].as_str().unwrap_or_default());
        match installation.as_work.apply(&path, &object).await {
            Err(error) if error.is_forbidden() || error.is_not_found() => return Ok(false),
            other => other?,
        };
    }
    Ok(true)
}
