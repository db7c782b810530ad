//! The priority that the API server gives to Lease renewals.

use pennant_testbed::*;
use serde_json::json;

use crate::{DNS, FLEET, MEMBER, charts::render};

/// The priority level of a patch that changes nothing, as the API server names it in its answer.
fn level_of_patch(identity: &Api, resource: &str, namespace: &str, name: &str) -> String {
    let path = FLEET.hub.path(resource, namespace, name) + "?dryRun=All";
    let request = http::Request::patch(path).header("content-type", "application/merge-patch+json");
    let response = block_on(identity.client().send(request.body(b"{}".to_vec().into()).unwrap())).unwrap();
    let uid = response.headers()["x-kubernetes-pf-prioritylevel-uid"].to_str().unwrap();
    let levels = FLEET.hub.list("prioritylevelconfigurations", "");
    let level = levels.iter().find(|level| level["metadata"]["uid"] == uid).unwrap();
    level["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn leases_are_not_throttled_with_all_else() {
    let hub = &FLEET.hub;
    DNS.assert_running();
    for role in [Role::Hub, Role::Dns] {
        let operator = hub.as_account(role.namespace(), &role.name());
        eventually("a leader has priority", || {
            let level = level_of_patch(&operator, "lease", role.namespace(), &role.name());
            holds(level == "leader-election", level)
        });
    }
    let namespace = &FLEET.member(MEMBER).namespace;
    let agent = hub.with_kubeconfig(&secret_text(&hub.get("secret", namespace, "pennant-credential"), "kubeconfig"));
    assert_eq!(level_of_patch(&agent, "lease", namespace, "pennant-heartbeat"), "pennant-heartbeats");
    assert_eq!(level_of_patch(&agent, "work", namespace, "any/status"), "workload-low");
}

#[test]
fn flow_control_can_be_left_out() {
    let count = |enabled: bool| {
        let objects = render(Role::Hub, &json!({"flowSchema": {"enabled": enabled}, "crds": {"install": false}}));
        objects.iter().filter(|object| object["apiVersion"] == "flowcontrol.apiserver.k8s.io/v1").count()
    };
    assert_eq!([count(true), count(false)], [3, 0]);
}
