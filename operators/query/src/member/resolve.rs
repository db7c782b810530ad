//! Finds the resource that a query names, and decides whether the query may read it.

use pennant_api::query::ResourceQuery;
use pennant_runtime::{Catalog, Cluster, Error, Kind, catalog::Resource, kinds, text};
use serde::Deserialize;

use super::format::DateColumn;
use crate::{
    answer::{Cause, Failure},
    json_path::JsonPath,
};

/// `None` for an optional resource that is certainly not served.
pub fn resolve<'a>(
    catalog: &'a Catalog,
    query: &ResourceQuery,
    cluster_scoped: bool,
) -> Result<Option<&'a Resource>, Failure> {
    let Some(resource) = catalog.resolve(&query.resource) else {
        check_absence(catalog, query)?;
        return Ok(None);
    };
    let kind = &resource.kind;
    let name = kind.resource();
    if name == kinds::SECRET.resource() {
        return Err(Failure::new(Cause::Refused, "no query may read Secrets, whatever RBAC says"));
    }
    if !kind.namespaced && !cluster_scoped {
        let message = format!("{name} are cluster-scoped, and only a query in a fleet namespace may read those");
        return Err(Failure::new(Cause::Refused, message));
    }
    if catalog.broken.contains(&kind.api_version()) {
        return Err(Failure::new(Cause::Error, broken(&kind.api_version())));
    }
    if !resource.supports("list") {
        return Err(Failure::new(Cause::NotServed, format!("{name} cannot be listed")));
    }
    Ok(Some(resource))
}

/// Succeeds if a resource that discovery lacks is optional, and certainly not there.
fn check_absence(catalog: &Catalog, query: &ResourceQuery) -> Result<(), Failure> {
    let spelling = query.resource.to_lowercase();
    // It may belong to an API group that is down. Then its absence proves nothing.
    let qualifier = spelling.split_once('.').map(|(_, qualifier)| qualifier);
    let broken_api = catalog.broken.iter().find(|api_version| {
        let (group, version) = api_version.split_once('/').unwrap_or_default();
        qualifier.is_none_or(|qualifier| group.starts_with(qualifier) || qualifier == format!("{version}.{group}"))
    });
    if let Some(api_version) = broken_api {
        if qualifier.is_some() {
            return Err(Failure::new(Cause::Error, broken(api_version)));
        }
        if query.optional {
            let advice = "write the resource with its group, as NAME.GROUP";
            let message = format!("it may belong to {api_version}, which does not answer; {advice}");
            return Err(Failure::new(Cause::Error, message));
        }
    }
    if let Some(served) = at_another_version(catalog, &spelling) {
        let name = served.kind.resource();
        let version = &served.kind.version;
        let message = format!("the cluster serves {name} at {version}, and not at that version; write {name}");
        return Err(Failure::new(Cause::NotServed, message));
    }
    if query.optional {
        return Ok(());
    }
    let advice = match catalog.nearest(&spelling) {
        Some(nearest) => format!("did you mean {nearest}?"),
        None => "install its CRD, or set optional: true".into(),
    };
    let message = format!("the cluster serves no resource {:?}; {advice}", text::bounded(&query.resource, 200));
    Err(Failure::new(Cause::NotServed, message))
}

/// Its objects exist whatever their version, so `optional` does not cover this.
fn at_another_version<'a>(catalog: &'a Catalog, spelling: &str) -> Option<&'a Resource> {
    let (name, place) = spelling.split_once('.')?;
    let (version, group) = place.split_once('.')?;
    let is_version = version.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    catalog.resolve(&format!("{name}.{group}")).filter(|served| is_version && served.kind.group == group)
}

fn broken(api_version: &str) -> String {
    format!("the API {api_version} does not answer; see `kubectl get apiservices` on the member")
}

/// What a failed list or watch of `kind` means to the query's author.
pub fn explain(error: &Error, kind: &Kind) -> Failure {
    if !error.is_forbidden() || error.cause.to_string().contains("cannot impersonate") {
        return Failure::new(Cause::Error, format!("cannot read {}: {}", kind.resource(), error.cause));
    }
    let Kind { group, plural, .. } = kind;
    let message = format!(
        "pennant-query may not list and watch {}; add {{apiGroups: [{group:?}], resources: [{plural:?}]}} to \
         spec.agent.queryRules of the ClusterRegistration, or, with the verbs list and watch, to a ClusterRole on the \
         member that is labelled pennant.dev/aggregate-to-query=true",
        kind.resource(),
    );
    Failure::new(Cause::Forbidden, message)
}

/// The date columns of a custom resource. None for any other kind, or without the right to read its CRD.
pub async fn date_columns(member: &Cluster, kind: &Kind) -> Result<Option<Vec<DateColumn>>, Error> {
    // Much less than k8s-openapi's type, which would decode the whole schema.
    #[derive(Deserialize)]
    struct Crd {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    struct Version {
        name: String,
        #[serde(default, rename = "additionalPrinterColumns")]
        columns: Vec<Column>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Column {
        name: String,
        r#type: String,
        json_path: String,
    }
    if !kind.group.contains('.') {
        return Ok(None);
    }
    let crd = match member.get(&kinds::CRD.named("", &kind.resource())).await {
        Ok(Some(crd)) => crd.decode::<Crd>()?,
        Err(error) if !error.is_forbidden() => return Err(error),
        _ => return Ok(None),
    };
    let versions = crd.spec.versions.into_iter().filter(|version| version.name == kind.version);
    let mut date_columns = Vec::new();
    for column in versions.flat_map(|version| version.columns) {
        if column.r#type == "date"
            && let Ok(path) = JsonPath::parse(&column.json_path)
        {
            date_columns.push(DateColumn { name: column.name, path });
        }
    }
    Ok(Some(date_columns))
}
