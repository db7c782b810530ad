//! `pennant pack`: prints manifests from files as a placement or a Work.

mod input;
pub mod output;

use std::{collections::HashMap, path::PathBuf, process::ExitCode};

use anyhow::{bail, ensure};
use pennant_api::LabelSelector;
use pennant_manifest::Identity;
use serde_json::Value;

use self::input::Located;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true))]
#[command(
    after_help = "Example:\n  helm template web ./chart | pennant pack web -f - -n shop --clusters env=prod > web.yaml"
)]
pub struct Args {
    /// The name of the placement or Work
    #[arg(value_parser = output::name)]
    name: String,
    /// A file or folder of manifests, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE|DIR|-", required = true)]
    files: Vec<PathBuf>,
    /// Read the folders within a folder too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// Print a placement for the clusters with these labels; '' is every cluster
    #[arg(long, value_name = "SELECTOR", group = "destination")]
    clusters: Option<LabelSelector>,
    /// Print a Work for this cluster instead
    #[arg(long, value_name = "NAME", group = "destination", value_parser = output::label)]
    cluster: Option<String>,
    /// The namespace of the manifests that name none
    #[arg(short, long, value_parser = output::label)]
    namespace: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let manifests = sift(input::read(&args.files, args.recursive)?, args.namespace.as_deref().unwrap_or("default"))?;
    ensure!(!manifests.is_empty(), "found no manifests to pack");
    let mut object = match &args.cluster {
        Some(cluster) => output::work(&args.name, cluster, manifests)?,
        None => output::placement(&args.name, &args.clusters.unwrap_or_default(), manifests)?,
    };
    if let Some(namespace) = args.namespace {
        let place = if args.cluster.is_some() { &mut object["spec"]["workload"] } else { &mut object["spec"] };
        place["defaultNamespace"] = namespace.into();
    }
    output::print(&object)
}

/// Leaves out Helm's hooks and exact repetitions, and refuses two versions of one object.
fn sift(found: Vec<Located>, default_namespace: &str) -> anyhow::Result<Vec<Value>> {
    let mut kept = Vec::<Located>::new();
    let mut positions = HashMap::<Identity, usize>::new();
    for Located { place, manifest } in found {
        let object = Identity::of(&manifest)?;
        if let Some(hook) = manifest["metadata"]["annotations"]["helm.sh/hook"].as_str() {
            eprintln!(
                "warning: {place}: left out {object}, a Helm hook ({hook}) that only Helm can run at the right time"
            );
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
