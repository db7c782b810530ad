//! `pennant leave`: deletes a registration and, given the member's context, its agent.

use std::{io::Write, process::ExitCode, time::Instant};

use anyhow::{Context, bail, ensure};
use pennant_api::{Duration, registration::ClusterRegistration};
use pennant_registration::{install, namespace};
use pennant_runtime::{Cluster, kinds, text};
use serde_json::{Value, json};

use crate::{
    connection::Connection,
    membership::{self, MemberArgs, NO_HUB, POLL, cluster_id_of, describe_readiness, name_of},
};

#[derive(clap::Args)]
#[command(
    after_help = "What Works delivered keeps running, unless the registration's spec.onLeave says otherwise.\n\n\
                        Example:\n  pennant --context hub leave eu-1 --member-context eu-1"
)]
pub struct Args {
    /// The member's name on the hub
    #[arg(value_parser = membership::member_name)]
    name: String,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Duration,
    #[command(flatten)]
    member: MemberArgs,
}

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?.cluster;
    let name = &args.name;
    let member = args.member.connect(connection).await?;
    let registered = membership::registrations(&hub).await.context("cannot read the hub")?.context(NO_HUB)?;
    let registration = registered.iter().find(|registration| name_of(registration) == name);
    let is_its_agent = match &member {
        Some(member) => check_member(member, name, registration).await?,
        None => false,
    };
    let deadline = Instant::now() + args.timeout.get();
    match registration {
        Some(registration) => unregister(&hub, registration, deadline).await?,
        None if is_its_agent => eprintln!("the hub has no member {name} any more"),
        None => match text::nearest(name, registered.iter().map(name_of)) {
            Some(meant) => bail!("the hub has no member {name}; did you mean {meant}?"),
            None => bail!("the hub has no member {name}"),
        },
    }
    let is_identified = registration.and_then(cluster_id_of).is_some();
    match member {
        // Nothing ties the cluster to this name, and an AppliedWork CRD there may be another tool's.
        Some(member) if !is_identified && !install::is_present(&member).await? => {
            eprintln!("that cluster has no agent, so nothing was removed there");
        }
        Some(member) if install::is_managed_elsewhere(&member).await? => {
            eprintln!("warning: Helm or a GitOps tool installed the agent; remove it with that tool");
        }
        Some(member) => remove_agent(&member, deadline).await.context("cannot remove the agent")?,
        None if !is_identified => {}
        None => eprintln!("the agent stays on the member; to remove it, run this again with --member-context"),
    }
    writeln!(std::io::stdout(), "{name} left")?;
    Ok(ExitCode::SUCCESS)
}

/// Refuses another member's cluster. Returns whether this one has an agent by that name.
async fn check_member(
    member: &Cluster,
    name: &str,
    registration: Option<&ClusterRegistration>,
) -> anyhow::Result<bool> {
    let id = install::cluster_id(member).await.context("cannot read the member")?;
    if let Some(held) = registration.and_then(cluster_id_of) {
        ensure!(
            held == id,
            "{name} is cluster {held}, but the member's context leads to cluster {id}; nothing was changed"
        );
    }
    match install::member_name(member).await? {
        Some(other) if other != name => {
            bail!("the agent on that cluster is the member {other}, not {name}; nothing was changed")
        }
        found => Ok(found.is_some()),
    }
}

async fn unregister(hub: &Cluster, registration: &ClusterRegistration, deadline: Instant) -> anyhow::Result<()> {
    let name = name_of(registration);
    let uid = &registration.metadata.uid;
    hub.delete(&kinds::REGISTRATION.named("", name), uid.as_deref().unwrap_or_default()).await?;
    eprintln!("deleted the registration; waiting for the hub to let {name} go");
    while let Some(left) = membership::registration(hub, name).await?.filter(|left| left.metadata.uid == *uid) {
        ensure!(Instant::now() < deadline, "timed out waiting for {name} to leave: {}", describe_readiness(&left));
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

async fn remove_agent(member: &Cluster, deadline: Instant) -> anyhow::Result<()> {
    eprintln!("removing the agent");
    let options = json!({"propagationPolicy": "Background"});
    for stage in install::removal_stages(member).await? {
        for path in &stage {
            member.delete_with(path, &options).await?;
        }
        for path in &stage {
            while let Some(left) = member.get(path).await? {
                let left: Value = left.decode()?;
                let obstacle = || namespace::obstacle(&left).map(|cause| format!(": {cause}")).unwrap_or_default();
                ensure!(Instant::now() < deadline, "timed out waiting for {path} to go{}; run this again", obstacle());
                // A controller's write that was under way may have created it again.
                if left["metadata"]["deletionTimestamp"].is_null() {
                    member.delete_with(path, &options).await?;
                }
                tokio::time::sleep(POLL).await;
            }
        }
    }
    Ok(())
}
