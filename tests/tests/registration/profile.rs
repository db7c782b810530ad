//! ClusterProfiles, under a CRD with the shape of the upstream one.

use pennant_testbed::{condition, read};
use serde_json::json;

use crate::{SHARED, puppet::Puppet};

#[test]
fn each_member_has_a_cluster_profile_once_that_crd_is_installed() {
    let hub = &SHARED.hub;
    let member = Puppet::joined(hub, "profiled", json!({}));
    hub.apply_yaml(&read("tests/fixtures/cluster-profile-crd.yaml"));
    hub.wait_for_crds();
    hub.patch(
        "creg",
        "",
        "profiled",
        &json!({"metadata": {"labels": {"env": "prod", "argocd.argoproj.io/instance": "fleet"}}}),
    );
    member.beat(json!({"kubernetesVersion": "v1.31.2"}));

    let profile = hub.wait_for("clusterprofile", "pennant-system", "profiled", |profile| {
        profile["status"]["version"]["kubernetes"] == "v1.31.2" && profile["metadata"]["labels"]["env"] == "prod"
    });
    assert_eq!(profile["metadata"]["labels"], json!({"env": "prod", "x-k8s.io/cluster-manager": "pennant"}));
    assert_eq!(profile["spec"], json!({"displayName": "profiled", "clusterManager": {"name": "pennant"}}));
    assert_eq!(profile["status"]["properties"], json!([{"name": "cluster.clusterset.k8s.io", "value": "id-profiled"}]));
    assert_eq!(condition(&profile, "ControlPlaneHealthy")["status"], "True");

    hub.delete("creg", "", "profiled");
    hub.wait_gone("clusterprofile", "pennant-system", "profiled");
}
