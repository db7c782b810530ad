//! `pennant gateway` on loopback, as an aggregated API of a hub that was started with `front_proxy`.

use std::fs;

use serde_json::{Value, json};

use crate::{Api, Cluster, Operator, Relay, Role, eventually, free_port, http_flag};

pub const GATEWAY_API: &str = "/apis/gateway.pennant.dev/v1alpha1";
pub const API_SERVICE: &str = "v1alpha1.gateway.pennant.dev";

pub struct Gateway {
    pub replicas: Vec<Operator>,
    /// Each replica's.
    pub ports: Vec<u16>,
    /// The one that the API server dials.
    pub port: u16,
    /// Stands in for the Service, if there are several replicas.
    pub balancer: Option<Relay>,
}

impl Gateway {
    /// Installs `config/gateway`, and returns when the API server reaches it.
    pub fn start(hub: &Cluster, replicas: usize) -> Self {
        hub.kubectl(["apply", "--server-side", "-k", "config/gateway"]).ok();
        let ports: Vec<_> = (0..replicas).map(|_| free_port()).collect();
        let run = |port| hub.run(Role::Gateway, &[&format!("--listen=127.0.0.1:{port}"), &http_flag()]);
        let balancer = (replicas > 1).then(|| Relay::balance(&ports));
        let port = balancer.as_ref().map_or(ports[0], |balancer| balancer.port);
        let gateway = Self { replicas: ports.iter().map(run).collect(), ports, port, balancer };
        gateway.wait_ready();
        hub.delete("service", "pennant-system", "pennant-gateway");
        hub.create(&json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": "pennant-gateway", "namespace": "pennant-system"},
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        }));
        Self::direct(hub, port);
        eventually("the gateway answers", || hub.request("GET", &format!("{GATEWAY_API}/members"), None));
        gateway
    }

    /// Has the API server dial this port on loopback for the gateway.
    pub fn direct(hub: &Cluster, port: u16) {
        hub.patch("apiservice", "", API_SERVICE, &json!({"spec": {"service": {"port": port}}}));
    }

    pub fn wait_ready(&self) {
        for replica in &self.replicas {
            eventually("the gateway is ready", || match replica.http("/readyz")? {
                (200, _) => Ok(()),
                (_, why) => Err(why),
            });
        }
    }

    /// The value of a metric without labels, on each replica.
    pub fn metric(&self, name: &str) -> Vec<u64> {
        let of = |replica: &Operator| {
            let (_, metrics) = replica.http("/metrics").ok()?;
            metrics.lines().find_map(|line| line.strip_prefix(&format!("pennant_{name} "))?.parse().ok())
        };
        self.replicas.iter().map(|replica| of(replica).unwrap_or_default()).collect()
    }
}

impl Api {
    /// The same user on a member, through the gateway's path for all namespaces.
    pub fn through(&self, member: &str) -> Api {
        self.below(&format!("{GATEWAY_API}/members/{member}/proxy"))
    }

    pub fn through_namespace(&self, namespace: &str, member: &str) -> Api {
        self.below(&format!("{GATEWAY_API}/namespaces/{namespace}/members/{member}/proxy"))
    }

    fn below(&self, path: &str) -> Api {
        let mut kubeconfig: Value = crate::yaml(&fs::read_to_string(self.kubeconfig()).expect("a kubeconfig"));
        let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
        *server = format!("{}{path}", server.as_str().expect("a server")).into();
        self.with_kubeconfig(&kubeconfig.to_string())
    }
}
