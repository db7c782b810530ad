//! EndpointSlices: the ones that Kubernetes keeps for a Service, and their companions.

use k8s_openapi::{
    api::discovery::v1 as discovery,
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use pennant_api::Labels;
use pennant_runtime::{Item, Metadata, cache::decoded, kinds::DNS_BRIDGE};
use serde::{Deserialize, de::IgnoredAny};

const SERVICE_LABEL: &str = "kubernetes.io/service-name";
const MANAGER_LABEL: &str = "endpointslice.kubernetes.io/managed-by";
/// Keeps kube-proxy from watching the slice.
const HEADLESS_LABEL: &str = "service.kubernetes.io/headless";
const NATIVE_MANAGER: &str = "endpointslice-controller.k8s.io";
const OUR_MANAGER: &str = "dns.pennant.dev";
/// A companion is known by its name, the one thing that no edit can change. No name that vcluster makes ends like this.
const SUFFIX: &str = ".pennant-dns";

#[derive(Debug, PartialEq)]
pub enum Slice {
    Native(Native),
    /// `intact` is `None` when the slice was edited into something that is no companion.
    Companion {
        uid: String,
        address_type: String,
        intact: Option<Companion>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Native {
    pub name: String,
    pub service_uid: String,
    pub address_type: String,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Companion {
    pub service: String,
    pub owner: Reference,
    pub address_type: String,
    pub endpoints: Vec<Endpoint>,
}

/// The fields of an endpoint that matter to DNS. The cache holds one for each pod, and k8s-openapi's is much larger.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    pub addresses: Vec<String>,
    pub conditions: EndpointConditions,
    pub hostname: Option<String>,
    /// Never set on a companion, where it would make Prometheus and the like find each pod three times.
    pub target_ref: Option<Reference>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct EndpointConditions {
    pub ready: Option<bool>,
    pub serving: Option<bool>,
    pub terminating: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub name: String,
    pub uid: String,
}

impl Endpoint {
    /// DNS servers answer with an endpoint unless it is known not to be ready.
    pub fn resolves(&self) -> bool {
        self.conditions.ready != Some(false)
    }

    fn manifest(&self) -> discovery::Endpoint {
        let EndpointConditions { ready, serving, terminating } = self.conditions;
        discovery::Endpoint {
            addresses: self.addresses.clone(),
            conditions: Some(discovery::EndpointConditions { ready, serving, terminating }),
            hostname: self.hostname.clone(),
            ..discovery::Endpoint::default()
        }
    }
}

/// The name of a native slice's companion. `part` counts from 0, for a slice that needs several.
pub fn companion_name(native: &str, part: usize) -> String {
    if part == 0 { format!("{native}{SUFFIX}") } else { format!("{native}.{part}{SUFFIX}") }
}

fn companion_labels(service: &str) -> Labels {
    [(SERVICE_LABEL, service), (MANAGER_LABEL, OUR_MANAGER), (HEADLESS_LABEL, "")]
        .map(|(key, value)| (key.into(), value.into()))
        .into()
}

impl Companion {
    /// The object to create, which also serves as a merge patch.
    pub fn manifest(&self, name: &str) -> discovery::EndpointSlice {
        let owner = OwnerReference {
            api_version: DNS_BRIDGE.api_version(),
            kind: DNS_BRIDGE.kind.to_string(),
            name: self.owner.name.clone(),
            uid: self.owner.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        discovery::EndpointSlice {
            metadata: ObjectMeta {
                name: Some(name.into()),
                labels: Some(companion_labels(&self.service)),
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            },
            address_type: self.address_type.clone(),
            endpoints: self.endpoints.iter().map(Endpoint::manifest).collect(),
            // With ports, each SRV answer of the Service would come once more for every name.
            ports: Some(Vec::new()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    metadata: Metadata,
    address_type: String,
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<IgnoredAny>>,
}

pub fn read(item: &Item) -> Option<Slice> {
    let Object { metadata, address_type, endpoints, ports } = decoded(item)?;
    let labels = &metadata.labels;
    let endpoints = endpoints.unwrap_or_default();
    let only_owner = match metadata.owner_references.as_slice() {
        [owner] => Some(Reference { name: owner.name.clone(), uid: owner.uid.clone() }),
        _ => None,
    };
    if item.key.name.ends_with(SUFFIX) {
        let service = labels.get(SERVICE_LABEL).cloned().unwrap_or_default();
        let has_labels = companion_labels(&service).iter().all(|(key, value)| labels.get(key) == Some(value));
        let has_ports = ports.is_some_and(|ports| !ports.is_empty());
        let intact = match only_owner {
            Some(owner) if has_labels && !has_ports => {
                Some(Companion { service, owner, address_type: address_type.clone(), endpoints })
            }
            _ => None,
        };
        return Some(Slice::Companion { uid: item.uid.clone(), address_type, intact });
    }
    if labels.get(MANAGER_LABEL).is_none_or(|manager| manager != NATIVE_MANAGER) {
        return None;
    }
    // A tenant can get a slice with any labels synced to the host, but not one that a Service owns.
    let service_uid = only_owner?.uid;
    Some(Slice::Native(Native { name: item.key.name.clone(), service_uid, address_type, endpoints }))
}
