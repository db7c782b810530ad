//! Writes a registration's finalizers and status.

use pennant_api::{
    Condition, Reason, Truth, condition,
    registration::{AGENT_CURRENT, ClusterRegistrationStatus},
};
use pennant_runtime::{Result, StatusWriter, kinds, status::Transition};
use serde_json::json;

use super::{context::Context, registration::Registration, report};

pub async fn finalizers(context: &Context, registration: &Registration, finalizers: &[String]) -> Result<()> {
    let patch = json!({"metadata": {"resourceVersion": registration.resource_version, "finalizers": finalizers}});
    match context.cluster.merge_patch(&kinds::REGISTRATION.named("", registration.name()), &patch).await {
        Ok(written) => context.registrations.remember(&written),
        // The watch is about to show what changed.
        Err(error) if error.is_conflict() || error.is_not_found() => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Does nothing if the status is unchanged.
pub async fn status(context: &Context, registration: &Registration, new: &ClusterRegistrationStatus) -> Result<()> {
    if *new == registration.status {
        return Ok(());
    }
    let subject = registration.subject();
    let writer = StatusWriter { cluster: &context.cluster, cache: &context.registrations, subject };
    let transition = Transition { before: &registration.status.conditions, after: &new.conditions };
    if writer.write(new, transition).await?.is_none() {
        return Ok(());
    }
    if let Some(granted) = &new.granted_credential_ttl
        && new.granted_credential_ttl != registration.status.granted_credential_ttl
    {
        subject.warning(&context.cluster, Reason::CredentialShortened, &report::explain_shortened(granted));
    }
    // `AgentCurrent` has no part in `Ready`, so its changes need Events of their own.
    if let Some(differs) = newly_differs(transition)
        && let Some(reason) = Reason::parse(&differs.reason)
    {
        match reason {
            // These pass by themselves.
            Reason::Updating | Reason::AwaitingTurn => subject.normal(&context.cluster, reason, &differs.message),
            _ => subject.warning(&context.cluster, reason, &differs.message),
        }
    }
    Ok(())
}

/// The condition `AgentCurrent`, if it is false for a new reason.
fn newly_differs(transition: Transition<'_>) -> Option<&Condition> {
    let after = condition::find(transition.after, AGENT_CURRENT)?;
    let is_new = condition::find(transition.before, AGENT_CURRENT).is_none_or(|before| before.reason != after.reason);
    if after.status == Truth::False && is_new { Some(after) } else { None }
}
