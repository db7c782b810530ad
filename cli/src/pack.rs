//! `pennant pack`: prints manifests from files, or a chart, as a placement or a Work.

mod chart;
pub mod input;
pub mod output;
pub mod policy;

use std::{collections::HashMap, path::PathBuf, process::ExitCode};

use anyhow::{anyhow, bail, ensure};
use pennant_api::LabelSelector;
use pennant_manifest::{Identity, hook};
use pennant_runtime::kinds;
use serde_json::{Value, json};

use self::input::Located;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true))]
#[command(
    after_help = "Examples:\n  pennant pack web --chart ./chart --set replicas=3 -n shop --clusters env=prod > web.yaml\n  \
                  kustomize build prod | pennant pack web -f - -n shop --clusters env=prod > web.yaml"
)]
pub struct Args {
    /// The name of the placement or Work
    #[arg(value_parser = output::name)]
    name: String,
    /// A file or folder of manifests, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|-", required_unless_present = "chart")]
    files: Vec<PathBuf>,
    /// Read the folders within a folder too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Keep the Helm hooks among the manifests, and have them run
    #[arg(long)]
    hooks: bool,
    #[command(flatten)]
    chart: chart::Args,
    /// Print a placement for the clusters with these labels; '' is every cluster
    #[arg(long, value_name = "SELECTOR", group = "destination")]
    clusters: Option<LabelSelector>,
    /// Print a Work for this cluster instead
    #[arg(long, value_name = "NAME", group = "destination", value_parser = output::label)]
    cluster: Option<String>,
    /// The namespace of the manifests that name none, and of the chart's release
    #[arg(short, long, value_parser = output::label)]
    namespace: Option<String>,
    /// Add that namespace to the manifests. A chart's is created without this
    #[arg(long)]
    create_namespace: bool,
    /// Print a team's ResourcePlacement, in the namespace of -n
    #[arg(long, conflicts_with_all = ["cluster", "create_namespace", "hub_namespace"])]
    namespaced: bool,
    #[command(flatten)]
    policy: policy::Args,
}

/// `earlier_namespace` is that of a `-n` before the subcommand.
pub fn run(args: Args, earlier_namespace: Option<String>) -> anyhow::Result<ExitCode> {
    if let (Some(_), Some(cluster)) = (&args.chart.chart, &args.cluster) {
        bail!("only a placement can deliver a chart; use --clusters pennant.dev/cluster={cluster}");
    }
    let namespace = args.namespace.as_deref().or(earlier_namespace.as_deref());
    namespace.map(output::label).transpose().map_err(|cause| anyhow!("--namespace: {cause}"))?;
    ensure!(namespace.is_some() || !args.create_namespace, "--create-namespace needs -n, to name the namespace");
    ensure!(namespace.is_some() || !args.namespaced, "--namespaced needs -n, to name the team's namespace");
    let team = namespace.filter(|_| args.namespaced);
    let chart = chart::pack(&args.chart, &args.name, namespace, team)?;
    let mut manifests = sift(input::read(&args.files, args.recursive)?, namespace.unwrap_or("default"), args.hooks)?;
    ensure!(!manifests.is_empty() || args.files.is_empty(), "found no manifests to pack");
    if let Some(namespace) = namespace.filter(|_| args.create_namespace && !manifests.is_empty()) {
        add_namespace(&mut manifests, namespace);
    }
    let mut object = match &args.cluster {
        Some(cluster) => output::work(&args.name, cluster, manifests)?,
        None => output::placement(&args.name, &args.clusters.unwrap_or_default(), manifests)?,
    };
    if let Some(team) = team {
        object["kind"] = json!(kinds::RESOURCE_PLACEMENT.kind);
        object["metadata"]["namespace"] = team.into();
    }
    let content = if args.cluster.is_some() { &mut object["spec"]["workload"] } else { &mut object["spec"] };
    if let Some(namespace) = namespace.filter(|_| team.is_none()) {
        content["defaultNamespace"] = namespace.into();
    }
    if args.hooks {
        content["hooks"] = true.into();
    }
    args.policy.apply_to(&mut object["spec"]);
    let Some(chart) = chart else { return output::print(&object) };
    output::print_all(&[&chart.holder, &output::with_chart(object, chart.entry)?])
}

/// Puts a Namespace first, unless the manifests have their own of that name.
fn add_namespace(manifests: &mut Vec<Value>, name: &str) {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let identity = |manifest: &Value| Some(Identity::of(manifest).ok()?.scoped(false, ""));
    if !manifests.iter().any(|manifest| identity(manifest) == identity(&namespace)) {
        manifests.insert(0, namespace);
    }
}

/// Leaves out exact repetitions and unwanted hooks, and refuses two versions of one object.
fn sift(found: Vec<Located>, default_namespace: &str, keeps_hooks: bool) -> anyhow::Result<Vec<Value>> {
    let mut kept = Vec::<Located>::new();
    let mut positions = HashMap::<Identity, usize>::new();
    for Located { place, manifest } in found {
        let object = Identity::of(&manifest)?;
        if let Some(hook) = hook::events(&manifest).filter(|_| !keeps_hooks) {
            eprintln!("warning: {place}: left out {object}, a Helm hook ({hook}); pass --hooks to have it run");
            continue;
        }
        let key = object.clone().scoped(true, default_namespace);
        match positions.get(&key).map(|position| &kept[*position]) {
            Some(first) if first.manifest == manifest => {
                eprintln!("warning: {place}: left out {object}, which repeats {}", first.place);
            }
            Some(first) => bail!("{place}: {object} is also at {}, and differs; keep one of them", first.place),
            None => {
                positions.insert(key, kept.len());
                kept.push(Located { place, manifest });
            }
        }
    }
    Ok(kept.into_iter().map(|located| located.manifest).collect())
}
