//! The annotation that gives a namespace its clusters.

use pennant_testbed::*;
use serde_json::json;

use crate::scene::*;

#[test]
fn a_team_reaches_only_the_clusters_of_its_annotation() {
    let team = Team::without_clusters(hub(), "waiting");
    team.place("web", manifests([config_map("", "web")]));
    team.is_told("web", "Forbidden", "kubectl annotate namespace waiting pennant.dev/place-clusters=");
    grant(hub(), team.name, Some("env in (prod, staging)"));
    team.is_told("web", "Forbidden", "leaves out");
    assert_eq!(member().find("namespace", "", team.name), None);
    grant(hub(), team.name, Some("env in (dev, staging)"));
    team.ready("web");
}

#[test]
fn narrowing_the_annotation_releases_and_a_slip_in_it_changes_nothing() {
    let team = Team::new("narrowed");
    let spec = json!({"manifests": [config_map("", "web")], "policy": {"deletion": "All"}});
    team.place("web", spec.clone());
    team.ready("web");
    let uid = member().get("configmap", team.name, "web")["metadata"]["uid"].take();

    grant(hub(), team.name, Some("env in (dev"));
    team.is_told("web", "Forbidden", "not a label selector");
    assert!(hub().get("work", &member().namespace, "narrowed.web.rp")["metadata"]["deletionTimestamp"].is_null());

    // A team cannot keep its hold by stopping its placement.
    team.patch("rp", team.name, "web", &json!({"spec": {"suspend": true}}));
    for narrower in [Some("env=prod"), None] {
        grant(hub(), team.name, narrower);
        hub().wait_gone("work", &member().namespace, "narrowed.web.rp");
        member().wait_gone("rolebinding", team.name, "pennant-tenant");
        let metadata = member().get("configmap", team.name, "web")["metadata"].take();
        assert!(metadata["uid"] == uid && metadata["ownerReferences"].is_null(), "{metadata}");
        hub().wait_event(team.name, "Released", "leaves out 1 more cluster. The objects there keep running");

        team.patch("rp", team.name, "web", &json!({"spec": {"suspend": false}}));
        grant(hub(), team.name, Some("env=dev"));
        team.ready("web");
    }
}

#[test]
fn neither_a_failing_hook_nor_a_running_query_keeps_a_lost_cluster() {
    let team = Team::new("clinging");
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "broken"}]});
    let metadata = json!({"name": "goodbye", "annotations": {"helm.sh/hook": "pre-delete"}});
    let hook = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod});
    team.place("hooked", json!({"hooks": true, "manifests": [config_map("", "hooked"), hook]}));
    let verify = json!({"resources": [{"resource": "configmaps", "expect": "total > 0"}]});
    let stage = json!({"name": "all", "clusterSelector": {"matchLabels": {}}, "soak": "1h", "verify": verify});
    team.place("soaking", json!({"manifests": [config_map("", "soaking")], "rollout": {"stages": [stage]}}));
    team.ready("hooked");
    team.delete("rp", team.name, "hooked");

    team.is_told("hooked", "HookFailed", "goodbye");
    team.wait_exists("mcq", team.name, "verify.soaking");

    grant(hub(), team.name, None);
    team.wait_gone("mcq", team.name, "verify.soaking");
    team.wait_gone("rp", team.name, "hooked");
    member().wait_gone("rolebinding", team.name, "pennant-tenant");
    member().get("configmap", team.name, "hooked");
}

#[test]
fn deleting_the_hub_namespace_releases() {
    let team = Team::new("dissolved");
    team.place("web", manifests([config_map("", "web")]));
    team.ready("web");
    hub().delete("namespace", "", team.name);
    hub().wait_gone("namespace", "", team.name);
    hub().wait_gone("work", &member().namespace, "dissolved.web.rp");
    assert!(member().get("configmap", team.name, "web")["metadata"]["ownerReferences"].is_null());
}

#[test]
fn no_team_has_a_namespace_of_kubernetes_or_pennant() {
    for name in ["kube-extras", "pennant-extras"] {
        let team = Team::new(name);
        team.place("web", manifests([config_map("", "web")]));
        team.is_told("web", "Forbidden", "no team may have");
        consistently(A_WHILE, "it is not delivered", || holds(member().find("namespace", "", name).is_none(), name));
    }
}
