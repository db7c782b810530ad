//! Turns the arguments into the spec of a query.

use pennant_api::{
    Duration, LabelSelector,
    names::{CLUSTER_LABEL, FLEET_NAMESPACE},
    query::{ALL_NAMESPACES, Mode, MultiClusterQuerySpec, Pages, ResourceQuery, default_refresh},
};
use serde_json::json;

use super::{args::Args, format::Format, wanted::Wanted};

/// The hub deletes the query this long after the last sign of this process, which may have been killed.
pub const LEASE: std::time::Duration = std::time::Duration::from_secs(20);
/// What a query's schema allows.
pub const MOST_RESOURCES: usize = 16;
/// As many conditions of this length fit into one query.
const LONGEST_NAME_CONDITION: usize = 1500;

#[derive(Clone)]
pub struct Request {
    /// The namespace on the members, unless all are asked for.
    pub namespace: String,
    /// The hub namespaces to try for the query, in turn.
    pub query_namespaces: Vec<String>,
    /// Its JSONPaths are those of the custom columns or the labels, and then that to sort by.
    pub spec: MultiClusterQuerySpec,
}

impl Request {
    /// It asks for no resource yet.
    pub fn new(args: &Args, context_namespace: &str) -> anyhow::Result<Self> {
        let mut json_paths = match &args.output {
            Format::Columns(columns) => columns.iter().map(|column| column.path.clone()).collect(),
            Format::Table { .. } if args.show_labels || !args.label_columns.is_empty() => {
                vec![".metadata.labels".into()]
            }
            _ => Vec::new(),
        };
        json_paths.extend(args.sort_by.clone());
        let pages = Pages {
            cells: matches!(args.output, Format::Table { .. }),
            objects: matches!(args.output, Format::Json | Format::Yaml | Format::Template { .. }),
            json_paths,
        };
        anyhow::ensure!(
            pages.cells || !args.show_labels,
            "--show-labels adds a column, so it goes with no -o but wide"
        );

        let namespace =
            args.namespace.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| context_namespace.into());
        let mut query_namespaces = match &args.query_namespace {
            Some(chosen) => vec![chosen.clone()],
            None => vec![FLEET_NAMESPACE.into(), namespace.clone()],
        };
        query_namespaces.dedup();
        let spec = MultiClusterQuerySpec {
            cluster_selector: cluster_selector(args)?,
            namespaces: vec![if args.all_namespaces { ALL_NAMESPACES.into() } else { namespace.clone() }],
            mode: if args.watch { Mode::Live } else { Mode::Once },
            run_id: None,
            max_missing: None,
            delete_after: Some(Duration::from_secs(LEASE.as_secs())),
            refresh: default_refresh(),
            resources: Vec::new(),
            pages: Some(pages),
        };
        Ok(Self { namespace, query_namespaces, spec })
    }

    pub fn for_resources(&self, args: &Args, wanted: &[Wanted]) -> Self {
        let query = |wanted: &Wanted| ResourceQuery {
            resource: wanted.resource.clone(),
            optional: wanted.optional,
            label_selector: args.selector.as_ref().map(ToString::to_string),
            field_selector: field_selector(args.field_selector.as_deref(), &wanted.names),
            where_: args.where_.clone().or_else(|| name_condition(&wanted.names)),
            ..ResourceQuery::default()
        };
        let mut request = self.clone();
        request.spec.resources = wanted.iter().map(query).collect();
        request
    }
}

fn cluster_selector(args: &Args) -> anyhow::Result<Option<LabelSelector>> {
    if args.cluster.is_empty() {
        return Ok(args.clusters.clone());
    }
    Ok(Some(format!("{CLUSTER_LABEL} in ({})", args.cluster.join(",")).parse()?))
}

/// A field selector can pick one name only.
fn field_selector(given: Option<&str>, names: &[String]) -> Option<String> {
    let [name] = names else { return given.map(String::from) };
    let escaped = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
    match given {
        Some(given) => Some(format!("{given},metadata.name={escaped}")),
        None => Some(format!("metadata.name={escaped}")),
    }
}

/// Spares the members from sending objects of other names, which would be dropped here.
fn name_condition(names: &[String]) -> Option<String> {
    let condition = format!("object.metadata.name in {}", json!(names));
    (names.len() > 1 && condition.len() <= LONGEST_NAME_CONDITION).then_some(condition)
}
