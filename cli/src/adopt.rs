//! `pennant adopt`: prints a placement that takes over what runs in one namespace of a cluster.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use futures::StreamExt;
use pennant_api::LabelSelector;
use pennant_manifest::{Identity, export, order, tracking};
use pennant_runtime::{Catalog, Cluster, Kind, Rendering, kinds, text};
use serde_json::{Value, json};

use crate::{
    connection::Connection,
    pack::{output, policy},
};

const CONCURRENCY: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pennant adopt shop --member-context eu-1 --clusters env=prod > shop.yaml")]
pub struct Args {
    /// The namespace to read
    #[arg(value_parser = output::label)]
    namespace: String,
    /// The kubeconfig context of the cluster where it runs [default: the current one of --member-kubeconfig]
    #[arg(long, value_name = "NAME", required_unless_present = "member_kubeconfig")]
    member_context: Option<String>,
    /// The kubeconfig file of that cluster [default: as for --kubeconfig]
    #[arg(long, value_name = "FILE")]
    member_kubeconfig: Option<PathBuf>,
    /// The labels of the clusters that the placement is for; '' is every cluster
    #[arg(long, value_name = "SELECTOR")]
    clusters: LabelSelector,
    /// The name of the placement [default: the namespace's]
    #[arg(long, value_parser = output::name)]
    name: Option<String>,
    /// Print Secrets too, with their values
    #[arg(long)]
    include_secrets: bool,
    #[command(flatten)]
    policy: policy::Args,
}

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let Args { namespace, member_context, member_kubeconfig, clusters, name, include_secrets, policy } = args;
    ensure!(export::namespace_travels(&namespace), "{namespace} is one of Pennant's own namespaces");
    let kubeconfig = member_kubeconfig.or_else(|| connection.kubeconfig.clone());
    let place = member_context.as_ref().map_or("the member's current context".into(), |name| format!("context {name}"));
    let member = Connection { kubeconfig, context: member_context }.connect_for_reading().await?.cluster;

    let home = member.get(&kinds::NAMESPACE.named("", &namespace)).await?;
    let home = home.with_context(|| format!("{place} has no namespace {namespace}"))?;
    let mut objects = vec![home.decode::<Value>()?];
    ensure!(objects.iter().all(is_staying), "namespace {namespace} is being deleted");
    objects.extend(contents(&member, &namespace).await?);

    let is_secret = |object: &Value| object["apiVersion"] == "v1" && object["kind"] == "Secret";
    let secrets = leave_out(&mut objects, |object| !include_secrets && is_secret(object));
    warn(&secrets, "left out, as Secrets are without --include-secrets");
    let owned = leave_out(&mut objects, |object| owners(object).any(|kind| kind != "AppliedWork"));
    warn(&owned, "left out, since objects with an owner are not taken over");
    let tracked = identities(&objects, |object| tracking::trackers(object).next().is_some());
    warn(&tracked, "tracked by Argo CD or Flux; stop it from syncing, and name it in --policy takeoverFrom");
    let delivered = identities(&objects, |object| owners(object).next().is_some());
    warn(&delivered, "delivered by a Work already, which must let go first");

    for object in &mut objects {
        export::forget_restart(object);
        export::clean(object);
    }
    objects.sort_by_cached_key(|object| {
        let identity = Identity::of(object).ok()?;
        Some((order::stage(&identity.group, &identity.kind), identity))
    });
    let mut placement = output::placement(name.as_ref().unwrap_or(&namespace), &clusters, objects)?;
    placement["spec"]["policy"] = json!({"takeover": "IfNoDiff"});
    policy.apply_to(&mut placement["spec"]);
    output::print(&placement)
}

/// What someone put in the namespace. A kind that the user may not read is named; any other failure ends the command.
async fn contents(member: &Cluster, namespace: &str) -> anyhow::Result<Vec<Value>> {
    let catalog = Catalog::read(member).await?;
    warn(&catalog.broken, "left out, since the API does not answer");
    let answers = |kind: &&Kind| !catalog.broken.contains(&kind.api_version());
    let kinds = catalog.namespace_contents().filter(|kind| export::kind_travels(&kind.group, &kind.kind));
    let list = |kind| async move { (kind, member.list(&Kind::within(kind, namespace), Rendering::Objects).await) };
    let mut lists = futures::stream::iter(kinds.filter(answers).map(list)).buffered(CONCURRENCY);
    let mut objects = Vec::new();
    let mut forbidden = Vec::new();
    while let Some((kind, listed)) = lists.next().await {
        match listed {
            Err(error) if error.is_forbidden() => forbidden.push(kind.resource()),
            listed => objects.extend(listed?.iter().map(|item| item.typed(kind)).collect::<Result<Vec<_>, _>>()?),
        }
    }
    warn(&forbidden, "left out, since you may not list them");
    objects.retain(|object| export::travels(object) && is_staying(object));
    Ok(objects)
}

fn is_staying(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_null()
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten().map(|owner| &owner["kind"])
}

fn identities(objects: &[Value], test: impl Fn(&Value) -> bool) -> Vec<Identity> {
    objects.iter().filter(|object| test(object)).flat_map(Identity::of).collect()
}

fn leave_out(objects: &mut Vec<Value>, test: impl Fn(&Value) -> bool) -> Vec<Identity> {
    objects.extract_if(.., |object| test(object)).flat_map(|object| Identity::of(&object)).collect()
}

fn warn(names: &[impl std::fmt::Display], what: &str) {
    if !names.is_empty() {
        eprintln!("warning: {}: {what}", text::list(names, 20));
    }
}
