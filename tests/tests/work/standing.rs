//! What a Work says, and what becomes of its objects, when its member or the hub is away or is removed.

use pennant_testbed::{Fleet, InTurns, Member, condition, eventually, holds, http_flag, registration};
use serde_json::json;

use crate::{objects::*, scene::Scene};

static ONE_CLUSTER: InTurns<Fleet> = InTurns::new(|| Fleet::with().hub_member("m").agent_flag(&http_flag()).start());

#[test]
fn a_work_is_not_ready_while_its_member_is_offline() {
    let fleet = ONE_CLUSTER.take();
    let scene = Scene::on(&fleet, fleet.member("m"), "offline");
    scene.deliver(&[config_map("a", "1")], json!({}));
    scene.wait("Ready");
    scene.member.agent.stop();
    assert_eq!(condition(&scene.wait_reason("Disconnected"), "Ready")["status"], "False");
    scene.member.agent.start();
    scene.wait("Ready");
}

#[test]
fn a_work_is_not_ready_while_its_member_may_not_write() {
    let fleet = ONE_CLUSTER.take();
    let scene = Scene::on(&fleet, fleet.member("m"), "read-only");
    scene.deliver(&[config_map("a", "1")], json!({}));
    scene.wait("Ready");
    let bindings = scene.member.list_labelled("clusterrolebinding", "", "pennant.dev/work-binding");
    let set_access = |access| fleet.hub.patch("creg", "", "m", &json!({"spec": {"agent": {"access": access}}}));
    set_access("ReadOnly");
    scene.wait_reason("Forbidden");

    set_access("ReadWrite");
    eventually("the binding is back for good", || {
        for mut binding in bindings.clone() {
            binding["metadata"] = json!({"name": binding["metadata"]["name"], "labels": binding["metadata"]["labels"]});
            scene.member.apply(&binding);
        }
        let work = fleet.hub.get("work", &scene.member.namespace, "read-only");
        holds(condition(&work, "Ready")["status"] == "True", &work["status"])
    });
}

#[test]
fn calls_that_keep_failing_count_as_errors_of_the_work_controller() {
    let fleet = ONE_CLUSTER.take();
    let scene = Scene::on(&fleet, fleet.member("m"), "errors");
    let mut homeless = config_map("a", "1");
    homeless["metadata"]["namespace"] = json!("nowhere");
    scene.send(&[homeless], json!({"deletion": "None"}));
    scene.wait_reason("ApplyFailed");
    eventually("the errors are counted", || {
        let metrics = scene.member.agent.http("/metrics")?.1;
        let count =
            metrics.lines().find_map(|line| line.strip_prefix(r#"pennant_reconcile_errors_total{controller="work"} "#));
        holds(count.is_some_and(|count| count != "0"), &metrics)
    });
}

#[test]
fn while_the_hub_is_down_status_says_so_and_orphaning_holds() {
    let fleet = ONE_CLUSTER.take();
    let hub = &fleet.hub;
    let orphaned = Scene::on(&fleet, fleet.member("m"), "hub-down");
    let deleted = orphaned.sibling("deleted");
    orphaned.deliver(&[config_map("orphaned", "1")], json!({}));
    deleted.deliver(&[config_map("deleted", "1")], json!({}));
    let spec = json!({"clusterSelector": {"matchLabels": {}}, "defaultNamespace": "hub-down", "manifests": [config_map("placed", "1")]});
    hub.create(&json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": "placed"}, "spec": spec}));
    hub.wait_condition("crp", "", "placed", "Ready");
    hub.prove_collector("works");
    assert!(!hub.pennant(["status"]).ok().contains("not running"));

    fleet.operator.kill();
    let namespace = &orphaned.member.namespace;
    for object in ["work/hub-down", "crp/placed"] {
        hub.kubectl(["-n", namespace, "delete", object, "--cascade=orphan", "--wait=false"]).ok();
    }
    hub.delete("work", namespace, &deleted.name);
    let unorphan = r#"{"metadata": {"finalizers": ["multicluster.x-k8s.io/work-cleanup"]}}"#;
    let refusal = hub.kubectl(["-n", namespace, "patch", "work/hub-down", "--type=merge", "-p", unorphan]).fails();
    assert!(refusal.contains("the orphan finalizer stays"), "{refusal}");
    eventually("the first line says so", || {
        let screen = hub.pennant(["status"]).ok();
        holds(screen.starts_with("The hub operator is not running"), screen)
    });

    fleet.operator.start();
    orphaned.wait_gone();
    deleted.wait_gone();
    hub.wait_gone("crp", "", "placed");
    assert_eq!(orphaned.names("cm"), ["orphaned", "placed"]);
    assert!(hub.get("work", namespace, "placed")["metadata"]["deletionTimestamp"].is_null());
}

fn leave_after_the_works(member: &Member, fleet: &Fleet) -> Vec<String> {
    let first = Scene::on(fleet, member, "leaving");
    let works: Vec<_> = (0..25).map(|number| first.sibling(&number.to_string())).collect();
    works.iter().for_each(|work| work.send(&[config_map(&work.name, "1")], json!({})));
    for work in &works {
        work.wait_for(|work| {
            work["metadata"]["finalizers"].is_array() && condition(work, "Applied")["status"] == "True"
        });
    }
    fleet.hub.kubectl(["delete", "works", "--all", "-A", "--wait=false"]).ok();
    // The time that a folder of other objects takes.
    std::thread::sleep(std::time::Duration::from_secs(4));
    fleet.hub.delete("creg", "", &member.name);
    fleet.hub.wait_gone("creg", "", &member.name);
    first.names("cm")
}

#[test]
fn a_registration_that_is_deleted_after_its_works_still_decides_and_names_their_objects() {
    let fleet = Fleet::with().hub_member_with(registration("m", &[])).start();
    let member = fleet.member("m");
    let staying = Scene::on(&fleet, member, "named");
    staying.deliver(&[config_map("left-behind", "1")], json!({}));
    assert_eq!(leave_after_the_works(member, &fleet).len(), 25);
    eventually("an Event names what stays", || {
        let events = json!(fleet.hub.list("events", "default")).to_string();
        holds(events.contains("Work named lets go of ConfigMap left-behind, which keep running"), "none does")
    });
}
