//! `pennant kubeconfig`: a context for each member, which leads through the hub with the user's own login there.

use std::{io::Write, process::ExitCode};

use anyhow::Context;
use kube::config::Kubeconfig;
use serde_json::{Value, json};

use crate::{
    connection::Connection,
    pack::output,
    reach::{Clusters, Reach},
};

/// Begins the names of the entries, so that they replace none when the file is merged with others.
const PREFIX: &str = "pennant";

#[derive(clap::Args)]
#[command(after_help = "\
The file repeats your login for the hub, so keep it as private as your own kubeconfig.

Examples:
  pennant kubeconfig > fleet.kubeconfig
  pennant kubeconfig -n shop --clusters env=dev > shop.kubeconfig
  kubectl --kubeconfig fleet.kubeconfig --context eu-1 -n shop describe pod web-0")]
pub struct Args {
    /// Reach only this namespace, with a role that is bound in the hub's namespace of that name [default: all]
    #[arg(short, long, value_parser = output::label)]
    namespace: Option<String>,
    #[command(flatten)]
    clusters: Clusters,
    /// yaml or json
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
}

pub async fn run(connection: &Connection, args: Args, earlier_namespace: Option<String>) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?;
    let own = connection.read_kubeconfig()?.context("found no kubeconfig to take the hub's login from")?;
    let reach = Reach { hub: hub.cluster, namespace: args.namespace.or(earlier_namespace) };
    let members = reach.members(&args.clusters).await?;
    let context = connection.context.as_ref().or(own.current_context.as_ref());
    let fleet = context.and_then(|context| for_members(&own, context, &reach, &members));
    let fleet = fleet.context("the kubeconfig's context for the hub is incomplete")?;
    let text = if args.output == "json" { format!("{fleet:#}\n") } else { serde_saphyr::to_string(&fleet)? };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// Among several members none is current, so that no command goes to one by accident.
fn for_members(own: &Kubeconfig, hub_context: &str, reach: &Reach, members: &[String]) -> Option<Value> {
    let context = own.contexts.iter().find(|named| named.name == hub_context)?.context.as_ref()?;
    let hub = own.clusters.iter().find(|named| named.name == context.cluster)?.cluster.as_ref()?;
    let login = own.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
    let login = login.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    let server = hub.server.as_deref()?.trim_end_matches('/');

    let user = format!("{PREFIX}:{hub_context}");
    let mut clusters = Vec::new();
    let mut contexts = Vec::new();
    for member in members {
        let name = format!("{user}:{member}");
        let mut cluster = json!(hub);
        cluster["server"] = format!("{server}{}", reach.root_of(member)).into();
        clusters.push(json!({"name": name, "cluster": cluster}));
        let mut context = json!({"cluster": name, "user": user});
        if let Some(namespace) = &reach.namespace {
            context["namespace"] = namespace.as_str().into();
        }
        contexts.push(json!({"name": member, "context": context}));
    }
    Some(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": clusters,
        "contexts": contexts,
        "current-context": if let [only] = members { only } else { "" },
        "users": [{"name": user, "user": login}],
    }))
}
