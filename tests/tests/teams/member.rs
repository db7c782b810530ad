//! The member holds a team to its bounds by itself, whatever the hub sends.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::scene::*;

fn write_work(name: &str, workload: Value) {
    let metadata = json!({"namespace": member().namespace, "name": name});
    let api_version = "multicluster.x-k8s.io/v1alpha1";
    hub().apply(
        &json!({"apiVersion": api_version, "kind": "Work", "metadata": metadata, "spec": {"workload": workload}}),
    );
}

#[track_caller]
fn wait_refused(name: &str, words: &str) {
    let work = hub().wait_reason("work", &member().namespace, name, "Applied", "Forbidden");
    assert_says(&work["status"].to_string(), words);
}

#[test]
fn a_work_written_by_hand_is_held_to_its_tenant() {
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "by-hand"}});
    let objects = json!([config_map("", "inside"), config_map(OTHER, "by-hand"), role]);
    write_work("by-hand", json!({"tenant": "by-hand", "manifests": objects}));
    write_work("system", json!({"tenant": "kube-system", "manifests": [config_map("", "by-hand")]}));

    wait_refused("by-hand", "only in by-hand");
    wait_refused("system", "no team may write in the namespace kube-system");
    member().get("configmap", "by-hand", "inside");
    for (resource, namespace) in [("configmap", OTHER), ("configmap", "kube-system"), ("clusterrole", "")] {
        assert_eq!(member().find(resource, namespace, "by-hand"), None);
    }
    assert_eq!(member().find("rolebinding", "kube-system", "pennant-tenant"), None);
}

#[test]
fn the_namespace_is_created_guarded_and_outlives_the_teams_account() {
    let team = Team::new("passing");
    team.place("web", manifests([config_map("", "web")]));
    team.ready("web");
    assert_eq!(member().get("rolebinding", team.name, "pennant-tenant")["roleRef"]["name"], "admin");
    assert_forbidden(member().as_account(team.name, "pennant-tenant").try_get("secret", OTHER, "private"));

    team.kubectl(["-n", team.name, "delete", "rp", "web"]).ok();
    member().wait_gone("rolebinding", team.name, "pennant-tenant");
    assert_eq!(member().find("configmap", team.name, "web"), None);
    let namespace = member().get("namespace", "", team.name);
    assert_eq!(namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"], "baseline");
    assert_eq!(namespace["status"]["phase"], "Active");
}

#[test]
fn a_namespace_without_pod_security_is_refused_unless_it_is_privileged() {
    let (open, privileged) = (Team::new("open"), Team::new("privileged"));
    for team in [&open, &privileged] {
        member().create_namespace(team.name);
        team.place("web", manifests([config_map("", "web")]));
    }
    privileged.ready("web");
    open.is_told("web", "Forbidden", "pod-security.kubernetes.io/enforce=baseline");
    hub().wait_event(open.name, "Forbidden", "eu-1: ");
    assert_eq!(member().find("configmap", open.name, "web"), None);

    let enforce = |level: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        member().patch("namespace", "", open.name, &json!({"metadata": {"labels": labels}}));
    };
    enforce("restricted");
    open.ready("web");
    enforce("privileged");
    open.is_told("web", "Forbidden", "tenants.privilegedNamespaces");
    member().wait_gone("rolebinding", open.name, "pennant-tenant");
    member().get("configmap", open.name, "web");
}

#[test]
fn a_team_has_the_hubs_role_and_never_more_than_the_work_role() {
    let fleet = Fleet::with().hub_member("home").hub_flag("--tenant-role=edit").start();
    let hub = &fleet.hub;
    let team = Team::without_clusters(hub, "shop");
    create_guarded_namespace(hub, team.name);
    grant(hub, team.name, Some("pennant.dev/cluster=home"));
    team.place("web", manifests([config_map("", "web")]));
    team.ready("web");
    assert_eq!(hub.get("rolebinding", team.name, "pennant-tenant")["roleRef"]["name"], "edit");

    hub.patch("creg", "", "home", &json!({"spec": {"agent": {"workRole": "view"}}}));
    hub.wait_gone("rolebinding", team.name, "pennant-tenant");
    team.is_told("web", "Forbidden", "workRole");
    hub.get("configmap", team.name, "web");
}
