//! What `join`, `leave` and `status` share: the hub's registrations, the member's context, and waiting.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use pennant_api::{
    Condition,
    condition::{self, READY},
    registration::{ClusterRegistration, LONGEST_NAME},
};
use pennant_runtime::{Cluster, Rendering, kinds};

use crate::connection::Connection;

pub const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(next_help_heading = "Member")]
pub struct MemberArgs {
    /// The member's kubeconfig context
    #[arg(long, value_name = "NAME")]
    member_context: Option<String>,
    /// The member's kubeconfig file [default: the hub's]
    #[arg(long, value_name = "FILE")]
    member_kubeconfig: Option<PathBuf>,
}

impl MemberArgs {
    /// `None` if neither flag was given.
    pub async fn connect(&self, hub: &Connection) -> anyhow::Result<Option<Cluster>> {
        if self.member_context.is_none() && self.member_kubeconfig.is_none() {
            return Ok(None);
        }
        let kubeconfig = self.member_kubeconfig.clone().or_else(|| hub.kubeconfig.clone());
        let connection = Connection { kubeconfig, context: self.member_context.clone() };
        Ok(Some(connection.connect().await.context("the member")?.cluster))
    }
}

pub fn member_name(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = text.chars().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-');
    if !is_label || !(1..=LONGEST_NAME).contains(&text.len()) {
        return Err(format!("use up to {LONGEST_NAME} lower-case letters, digits and inner dashes"));
    }
    Ok(text.to_owned())
}

/// Every registration, or `None` if the cluster is no hub.
pub async fn registrations(cluster: &Cluster) -> pennant_runtime::Result<Option<Vec<ClusterRegistration>>> {
    match cluster.list(&kinds::REGISTRATION.all(), Rendering::Objects).await {
        Err(error) if error.is_not_found() => Ok(None),
        listed => listed?.iter().map(|item| item.decode()).collect::<Result<_, _>>().map(Some),
    }
}

pub const NO_HUB: &str = "this cluster is no Pennant hub: it has no ClusterRegistration CRD; \
                          choose the hub with --context, \
                          or install it with `kubectl apply --server-side -k config/hub`";

pub async fn registration(hub: &Cluster, name: &str) -> anyhow::Result<Option<ClusterRegistration>> {
    Ok(hub.get(&kinds::REGISTRATION.named("", name)).await?.map(|item| item.decode()).transpose()?)
}

pub fn name_of(registration: &ClusterRegistration) -> &str {
    registration.metadata.name.as_deref().unwrap_or_default()
}

pub fn cluster_id_of(registration: &ClusterRegistration) -> Option<&str> {
    Some(&registration.status.as_ref()?.member.as_ref()?.id)
}

/// A condition, if it is about the present spec.
pub fn current_condition<'a>(registration: &'a ClusterRegistration, type_: &str) -> Option<&'a Condition> {
    let found = condition::find(&registration.status.as_ref()?.conditions, type_)?;
    if found.observed_generation == registration.metadata.generation { Some(found) } else { None }
}

/// Why a registration is ready or not, for an error message.
pub fn describe_readiness(registration: &ClusterRegistration) -> String {
    match current_condition(registration, READY) {
        Some(ready) => format!("{}: {}", ready.reason, printable(&ready.message)),
        None => "the hub has not looked at the registration; check the pods in its namespace pennant-system".into(),
    }
}

/// Text from a cluster, which must not steer the terminal or break a table.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
