//! Reads what vcluster puts on the host. Tenants write most of it, so nothing here is trusted beyond their own Services.

use pennant_runtime::{Item, Metadata, cache::decoded};
use serde::Deserialize;

/// The label on everything that a vcluster syncs. Its value is the vcluster's name.
pub const MANAGED_BY: &str = "vcluster.loft.sh/managed-by";
const NAMESPACE_LABEL: &str = "vcluster.loft.sh/namespace";
const STATEFUL_POD_LABEL: &str = "statefulset.kubernetes.io/pod-name";
const NAME_ANNOTATION: &str = "vcluster.loft.sh/object-name";
const NAMESPACE_ANNOTATION: &str = "vcluster.loft.sh/object-namespace";
const OWNER_KIND_ANNOTATION: &str = "vcluster.loft.sh/owner-set-kind";
const HOSTS_CONTAINER: &str = "vcluster-rewrite-hosts";

/// A namespace inside a vcluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tenant {
    pub vcluster: String,
    pub namespace: String,
}

/// A synced headless Service.
#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub host_name: String,
    pub uid: String,
    pub tenant: Tenant,
    pub virtual_name: String,
}

/// A synced pod that has a DNS name inside its vcluster and none on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub host_name: String,
    pub uid: String,
    pub tenant: Tenant,
    pub hostname: String,
    /// Unknown for a StatefulSet's pod when vcluster does not rewrite `/etc/hosts`.
    pub subdomain: Option<String>,
}

impl Pod {
    /// Whether the pod has a name under a Service that selects it.
    pub fn is_named_under(&self, service: &Service) -> bool {
        self.tenant == service.tenant
            && self.subdomain.as_ref().is_none_or(|subdomain| *subdomain == service.virtual_name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
}

/// The fields of a pod's spec and of a Service's that matter.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "clusterIP")]
    cluster_ip: String,
    hostname: Option<String>,
    subdomain: String,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    args: Vec<String>,
}

fn annotation<'a>(metadata: &'a Metadata, key: &str) -> &'a str {
    metadata.annotations.get(key).map_or("", String::as_str)
}

fn tenant(metadata: &Metadata) -> Tenant {
    // The label comes first because selectors use it, so vcluster never lets a tenant set it.
    let namespace = match metadata.labels.get(NAMESPACE_LABEL) {
        Some(namespace) => namespace,
        None => annotation(metadata, NAMESPACE_ANNOTATION),
    };
    Tenant { vcluster: metadata.labels.get(MANAGED_BY).cloned().unwrap_or_default(), namespace: namespace.into() }
}

pub fn service(item: &Item) -> Option<Service> {
    let Object { metadata, spec } = decoded(item)?;
    if spec.cluster_ip != "None" {
        return None;
    }
    Some(Service {
        host_name: item.key.name.clone(),
        uid: item.uid.clone(),
        tenant: tenant(&metadata),
        virtual_name: annotation(&metadata, NAME_ANNOTATION).into(),
    })
}

pub fn pod(item: &Item) -> Option<Pod> {
    let Object { metadata, spec } = decoded(item)?;
    let hosts = spec.init_containers.iter().filter(|container| container.name == HOSTS_CONTAINER);
    let subdomain = hosts.flat_map(|container| &container.args).find_map(|script| subdomain_in(script));
    let is_stateful = annotation(&metadata, OWNER_KIND_ANNOTATION) == "StatefulSet"
        || metadata.labels.contains_key(STATEFUL_POD_LABEL);
    let has_name_on_host = !spec.subdomain.is_empty();
    let has_name_in_vcluster = subdomain.is_some() || is_stateful;
    if has_name_on_host || !has_name_in_vcluster {
        return None;
    }
    Some(Pod {
        host_name: item.key.name.clone(),
        uid: item.uid.clone(),
        tenant: tenant(&metadata),
        hostname: spec.hostname.unwrap_or_else(|| annotation(&metadata, NAME_ANNOTATION).into()),
        subdomain: subdomain.map(str::to_owned),
    })
}

/// Finds `HOSTNAME.SUBDOMAIN.NAMESPACE.svc.DOMAIN` in the script that rewrites `/etc/hosts`, whatever surrounds it.
fn subdomain_in(script: &str) -> Option<&str> {
    script.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.').find_map(|word| {
        match word.splitn(5, '.').collect::<Vec<_>>()[..] {
            [_hostname, subdomain, _namespace, "svc", ..] => Some(subdomain),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subdomain_is_the_second_label_of_the_full_name() {
        let script = |name: &str| {
            format!(r"sed -E -e 's/^(\d+.\d+.\d+.\d+\s+)web-0$/\1 {name} web-0/' /etc/hosts > /hosts/hosts")
        };
        assert_eq!(subdomain_in(&script("web-0.web.shop.svc.cluster.local")), Some("web"));
        assert_eq!(subdomain_in(&script("svc.svc.svc.svc.corp.example")), Some("svc"));
        assert_eq!(subdomain_in(&script("web-0.web.shop")), None);
        assert_eq!(subdomain_in("é...."), None);
    }
}
