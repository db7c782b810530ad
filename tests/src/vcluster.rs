//! Services and pods in the shape in which vcluster syncs them to its host.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{Cluster, control_plane::SERVICE_RANGE, kubelet::NODE};

/// A dual-stack cluster with `config/dns` installed, and the Node without which its pods would get no endpoints.
///
/// IPv6 has no loopback range, so nothing here may make the API server dial a Service: no webhook and no APIService.
pub fn start_host() -> Cluster {
    let ranges = format!("--service-cluster-ip-range={SERVICE_RANGE},fd00:96::/112");
    let host = Cluster::with("host").api_flag(&ranges).start();
    host.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}}));
    host.install("config/dns");
    host
}

/// A namespace inside a vcluster.
#[derive(Clone, Copy)]
pub struct Tenant<'a> {
    pub host_namespace: &'a str,
    pub vcluster: &'a str,
    pub namespace: &'a str,
    /// Sync as older releases do, which hash the key of every label of a tenant's.
    pub hashed_labels: bool,
}

fn short_hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))[..10].to_owned()
}

fn shortened(name: String) -> String {
    if name.len() <= 63 { name } else { format!("{}-{}", &name[..52], short_hash(&name)).replace(".-", "-") }
}

impl<'a> Tenant<'a> {
    /// Namespace `default` of the vcluster `vc`.
    pub fn of(host_namespace: &'a str) -> Self {
        Self { host_namespace, vcluster: "vc", namespace: "default", hashed_labels: false }
    }

    pub fn host_name(&self, name: &str) -> String {
        shortened(format!("{name}-x-{}-x-{}", self.namespace, self.vcluster))
    }

    /// The Service's full name on the host.
    pub fn domain(&self, service: &str) -> String {
        format!("{}.{}.svc.cluster.local", self.host_name(service), self.host_namespace)
    }

    /// The tenant's labels as they arrive, with the two that keep tenants apart. Selectors are translated alike.
    fn labels(&self, own: &[(&str, &str)]) -> Value {
        let key = |key: &str| match self.hashed_labels {
            true => shortened(format!("vcluster.loft.sh/label-{}-x-{}", self.vcluster, short_hash(key))),
            false => key.to_owned(),
        };
        let mut labels: Map<_, _> = own.iter().map(|(name, value)| (key(name), json!(value))).collect();
        labels.insert("vcluster.loft.sh/managed-by".into(), json!(self.vcluster));
        labels.insert("vcluster.loft.sh/namespace".into(), json!(self.namespace));
        labels.into()
    }

    fn metadata(&self, name: &str, labels: &[(&str, &str)]) -> Value {
        json!({
            "name": self.host_name(name),
            "namespace": self.host_namespace,
            "labels": self.labels(labels),
            "annotations": {"vcluster.loft.sh/object-name": name, "vcluster.loft.sh/object-namespace": self.namespace},
        })
    }

    /// A headless Service that selects the label `app`.
    pub fn service(&self, name: &str, app: &str) -> Value {
        let spec = json!({"clusterIP": "None", "selector": self.labels(&[("app", app)]), "ports": [{"name": "http", "port": 80}]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": self.metadata(name, &[]), "spec": spec})
    }

    /// A pod without an owner. `subdomain` is `None` if it has none, or if the rewriting of `/etc/hosts` is off.
    pub fn pod(&self, name: &str, app: &str, hostname: &str, subdomain: Option<&str>) -> Value {
        let mut spec = json!({
            "hostname": hostname,
            "nodeName": NODE,
            // No kubelet is there to finish a deletion.
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "containers": [{"name": "app", "image": "app"}],
        });
        let mut metadata = self.metadata(name, &[("app", app)]);
        metadata["annotations"]["vcluster.loft.sh/name"] = json!(name);
        metadata["annotations"]["vcluster.loft.sh/namespace"] = json!(self.namespace);
        if let Some(subdomain) = subdomain {
            let full = format!("{hostname}.{subdomain}.{}.svc.cluster.local", self.namespace);
            let script = format!(
                r"sed -E -e 's/^(\d+.\d+.\d+.\d+\s+){hostname}$/\1 {full} {hostname}/' /etc/hosts > /hosts/hosts"
            );
            spec["initContainers"] = json!([{"name": "vcluster-rewrite-hosts", "image": "alpine", "command": ["sh"], "args": ["-c", script]}]);
            metadata["annotations"]["vcluster.loft.sh/hosts-rewritten"] = json!("true");
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    /// A pod of the StatefulSet `set`, whose label `app` is `set` too.
    pub fn replica(&self, set: &str, ordinal: usize, subdomain: Option<&str>) -> Value {
        let name = format!("{set}-{ordinal}");
        let mut pod = self.pod(&name, set, &name, subdomain);
        pod["metadata"]["labels"] = self.labels(&[("app", set), ("statefulset.kubernetes.io/pod-name", &name)]);
        pod["metadata"]["annotations"]["vcluster.loft.sh/owner-set-kind"] = json!("StatefulSet");
        pod
    }
}

/// The patch with which a kubelet reports a running pod.
pub fn running(addresses: &[&str], ready: bool) -> Value {
    let ips: Vec<_> = addresses.iter().map(|ip| json!({"ip": ip})).collect();
    let conditions = json!([{"type": "Ready", "status": if ready { "True" } else { "False" }}]);
    json!({"status": {"phase": "Running", "podIP": addresses[0], "podIPs": ips, "conditions": conditions}})
}

pub fn bridge(namespace: &str, name: &str, virtual_cluster: &str) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    let spec = json!({"virtualCluster": virtual_cluster});
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "DNSBridge", "metadata": metadata, "spec": spec})
}
