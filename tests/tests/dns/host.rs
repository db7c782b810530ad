//! The host cluster that all tests share, each in a namespace of its own.

use std::sync::LazyLock;

use pennant_testbed::{
    Cluster, Operator, Role, eventually, holds,
    vcluster::{Tenant, bridge, running, start_host},
};
use serde_json::Value;
use simple_dns::TYPE;

use crate::resolver::Resolver;

pub const OURS: &str = "endpointslice.kubernetes.io/managed-by=dns.pennant.dev";

pub struct Host {
    pub cluster: Cluster,
    pub resolver: Resolver,
    _operator: Operator,
}

static HOST: LazyLock<Host> = LazyLock::new(|| {
    let cluster = start_host();
    Host { _operator: cluster.run(Role::Dns, &[]), resolver: Resolver::start(&cluster), cluster }
});

/// The host, with a new namespace.
pub fn with_namespace(namespace: &str) -> &'static Host {
    HOST.cluster.create_namespace(namespace);
    &HOST
}

/// The host, with a new namespace that has the bridge `pods` and the Service `web`.
pub fn bridged(namespace: &str) -> (&'static Host, Tenant<'_>) {
    let host = with_namespace(namespace);
    let tenant = Tenant::of(namespace);
    host.cluster.create(&bridge(namespace, "pods", ""));
    host.cluster.create(&tenant.service("web", "web"));
    (host, tenant)
}

impl Host {
    pub fn run_pod(&self, pod: &Value, address: &str) {
        self.cluster.create(pod);
        self.report(pod, &[address], true);
    }

    pub fn report(&self, pod: &Value, addresses: &[&str], ready: bool) {
        let field = |name: &str| pod["metadata"][name].as_str().unwrap();
        self.cluster.patch("pod", field("namespace"), &format!("{}/status", field("name")), &running(addresses, ready));
    }

    #[track_caller]
    pub fn wait_answer(&self, name: &str, type_: TYPE, expected: &[&str]) {
        eventually(&format!("{name} to be {expected:?}"), || {
            let answer = self.resolver.ask(name, type_).map_err(|error| error.to_string())?;
            holds(answer == expected, format!("{answer:?}"))
        });
    }

    /// Waits until `LABEL.SERVICE` has exactly these IPv4 addresses.
    #[track_caller]
    pub fn wait_name(&self, tenant: Tenant, label: &str, service: &str, expected: &[&str]) {
        self.wait_answer(&format!("{label}.{}", tenant.domain(service)), TYPE::A, expected);
    }

    /// Waits until both names of a pod whose hostname is its name have exactly these IPv4 addresses.
    #[track_caller]
    pub fn wait_pod(&self, tenant: Tenant, pod: &str, service: &str, expected: &[&str]) {
        self.wait_name(tenant, pod, service, expected);
        self.wait_name(tenant, &tenant.host_name(pod), service, expected);
    }

    /// Waits until the bridge `pods` has published this many pods, and returns its status.
    #[track_caller]
    pub fn wait_published(&self, namespace: &str, pods: usize) -> Value {
        self.cluster.wait_for("dnsbridge", namespace, "pods", |bridge| bridge["status"]["published"] == pods)["status"]
            .take()
    }
}
