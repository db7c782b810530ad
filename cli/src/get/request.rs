//! Turns the arguments into the spec of a query.

use anyhow::{bail, ensure};
use pennant_api::{
    Duration,
    names::FLEET_NAMESPACE,
    query::{ALL_NAMESPACES, Mode, MultiClusterQuerySpec, Pages, ResourceQuery, default_refresh},
};

use super::{args::Args, format::Format};

/// The hub deletes the query this long after the last sign of this process, which may have been killed.
pub const LEASE: std::time::Duration = std::time::Duration::from_secs(20);

/// What `kubectl get all` covers among the built-in kinds.
const ALL: &str = "pods,replicationcontrollers,services,daemonsets.apps,deployments.apps,replicasets.apps,\
                   statefulsets.apps,horizontalpodautoscalers.autoscaling,cronjobs.batch,jobs.batch";

pub struct Request {
    pub resources: Vec<String>,
    pub name: Option<String>,
    /// The namespace on the members, unless all are asked for.
    pub namespace: String,
    /// The hub namespaces to try for the query, in turn.
    pub query_namespaces: Vec<String>,
    /// Its JSONPaths are those of the custom columns, and then that to sort by.
    pub spec: MultiClusterQuerySpec,
}

impl Request {
    pub fn new(args: &Args, context_namespace: &str) -> anyhow::Result<Self> {
        let (listed, name) = match (args.resources.split_once('/'), &args.name) {
            (Some(_), Some(_)) => bail!("give either RESOURCE/NAME or RESOURCE NAME, and one name only"),
            (Some((resources, name)), None) => (resources, Some(name.to_owned())),
            (None, name) => (args.resources.as_str(), name.clone()),
        };
        let resources = resources(listed)?;
        ensure!(name.as_deref() != Some(""), "the name is empty");

        let field_selector = field_selector(args.field_selector.as_deref(), name.as_deref());
        let query = |resource: &String| ResourceQuery {
            resource: resource.clone(),
            label_selector: args.selector.as_ref().map(ToString::to_string),
            field_selector: field_selector.clone(),
            where_: args.where_.clone(),
            ..ResourceQuery::default()
        };
        let columns = if let Format::Columns(columns) = &args.output { columns.as_slice() } else { &[] };
        let pages = Pages {
            cells: matches!(args.output, Format::Table { .. }),
            objects: matches!(args.output, Format::Json | Format::Yaml),
            json_paths: columns.iter().map(|column| &column.path).chain(&args.sort_by).cloned().collect(),
        };

        let namespace =
            args.namespace.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| context_namespace.into());
        let mut query_namespaces = match &args.query_namespace {
            Some(chosen) => vec![chosen.clone()],
            None => vec![FLEET_NAMESPACE.into(), namespace.clone()],
        };
        query_namespaces.dedup();
        let spec = MultiClusterQuerySpec {
            cluster_selector: args.clusters.clone(),
            namespaces: vec![if args.all_namespaces { ALL_NAMESPACES.into() } else { namespace.clone() }],
            mode: if args.watch { Mode::Live } else { Mode::Once },
            run_id: None,
            max_missing: None,
            delete_after: Some(Duration::from_secs(LEASE.as_secs())),
            refresh: default_refresh(),
            resources: resources.iter().map(query).collect(),
            pages: Some(pages),
        };
        Ok(Self { resources, name, namespace, query_namespaces, spec })
    }
}

/// Each resource of a list with commas once, and `all` written out.
fn resources(listed: &str) -> anyhow::Result<Vec<String>> {
    let mut resources = Vec::<String>::new();
    for entry in listed.split(',') {
        let expanded = if entry == "all" { ALL } else { entry };
        for resource in expanded.split(',') {
            ensure!(!resource.is_empty(), "{listed:?} has an empty resource; write them as pods,services");
            if !resources.iter().any(|known| known == resource) {
                resources.push(resource.into());
            }
        }
    }
    Ok(resources)
}

fn field_selector(given: Option<&str>, name: Option<&str>) -> Option<String> {
    let Some(name) = name else { return given.map(String::from) };
    let escaped = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    match given {
        Some(given) => Some(format!("{given},metadata.name={escaped}")),
        None => Some(format!("metadata.name={escaped}")),
    }
}
