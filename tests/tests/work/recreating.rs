//! `pennant.dev/recreate`: objects that are deleted and created anew when an immutable field changes.

use pennant_testbed::{eventually, holds};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

fn lasting_job(image: &str) -> Value {
    let mut manifest = job("migrate", image);
    manifest["spec"]["ttlSecondsAfterFinished"].take();
    manifest
}

#[test]
fn a_job_is_recreated_only_if_it_asks_and_a_preview_says_so() {
    let scene = Scene::new("recreate-job");
    scene.deliver(&[lasting_job("job:1")], json!({}));
    scene.wait("Ready");
    let first = scene.uids("job");
    scene.send(&[lasting_job("job:2")], json!({}));
    assert_says(applied(&scene.wait_reason("Immutable"), "message")[0], "pennant.dev/recreate");
    scene.send(&[recreating(lasting_job("job:2"))], json!({"preview": true}));
    assert_says(applied(&scene.wait_reason("Preview"), "message")[0], "it would be recreated");
    assert_eq!(scene.uids("job"), first);

    scene.send(&[recreating(lasting_job("job:2"))], json!({}));
    assert_eq!(origins(&scene.wait("Ready")), ["Created"]);
    let second = scene.uids("job");
    assert_ne!(second, first);
    eventually("an Event says so", || {
        let mut events = scene.hub.list("events", &scene.member.namespace);
        events.retain(|event| event["reason"] == "Recreated");
        holds(json!(events).to_string().contains("Job recreate-job/migrate was deleted"), json!(events))
    });

    let mut labelled = recreating(lasting_job("job:2"));
    labelled["metadata"]["labels"] = json!({"can": "change"});
    scene.deliver(&[labelled], json!({}));
    assert_eq!(scene.uids("job"), second);
}

#[test]
fn nothing_is_deleted_that_is_kept_holds_data_or_would_have_no_successor() {
    let scene = Scene::new("recreate-refused");
    let claim = |mode: &str| {
        recreating(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
            "spec": {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}}))
    };
    scene.deliver(
        &[frozen("kept", "1"), frozen("invalid", "1"), frozen("shared", "1"), claim("ReadWriteOnce")],
        json!({}),
    );
    scene.sibling("other").deliver(&[frozen("shared", "1")], json!({}));
    scene.kubectl("annotate cm kept helm.sh/resource-policy=keep");
    let before = [scene.uids("cm"), scene.uids("pvc")];
    let mut invalid = frozen("invalid", "2");
    invalid["data"]["bad key"] = json!("1");
    scene.send(&[frozen("kept", "2"), invalid, frozen("shared", "2"), claim("ReadWriteMany")], json!({}));

    let work =
        scene.wait_for(|work| applied(work, "reason") == ["Immutable", "InvalidManifest", "Conflict", "Immutable"]);
    let messages = applied(&work, "message");
    assert_says(messages[0], "not recreated, since it is marked with helm.sh/resource-policy");
    assert_says(messages[1], "not recreated, since the new object would be refused");
    assert_says(messages[3], "not recreated, since what a PersistentVolumeClaim holds would be lost");
    assert_eq!([scene.uids("cm"), scene.uids("pvc")], before);

    scene.kubectl("annotate cm kept helm.sh/resource-policy-");
    scene.member.wait_for("cm", &scene.namespace, "kept", |kept| kept["data"]["key"] == "2");
}

#[test]
fn the_origin_outlasts_a_slow_deletion_and_every_owner_stays() {
    let scene = Scene::new("recreate-origin");
    let other = scene.sibling("other");
    let all = |value| ["created", "adopted", "slow-created", "slow-adopted", "shared"].map(|name| frozen(name, value));
    scene.preinstall(&[frozen("adopted", "0"), frozen("slow-adopted", "1")]);
    let expected = ["Created", "Adopted", "Created", "Adopted", "Created"];
    assert_eq!(origins(&scene.deliver(&all("1"), json!({}))), expected);
    other.deliver(&[frozen("shared", "1")], json!({}));
    let set_finalizers = |finalizers: Value| {
        for name in ["slow-created", "slow-adopted"] {
            scene.patch_as("guard", "cm", name, json!({"metadata": {"finalizers": finalizers}}));
        }
    };
    set_finalizers(json!(["example.com/guard"]));
    other.send(&[frozen("shared", "2")], json!({}));
    scene.send(&all("2"), json!({}));
    scene.wait_for(|work| applied(work, "reason") == ["Applied", "Applied", "Terminating", "Terminating", "Applied"]);
    set_finalizers(json!([]));

    assert_eq!(origins(&scene.wait("Ready")), expected);
    assert_eq!(origins(&other.wait("Ready")), ["Created"]);
    assert_eq!(scene.get("cm", "slow-adopted")["data"]["key"], "2");
    assert_eq!(owners(&scene.get("cm", "shared")).len(), 2);
}

#[test]
fn a_stateful_sets_pods_stay_and_so_does_its_ignored_size() {
    let scene = Scene::new("recreate-set");
    let set = |service: &str| {
        let mut set = recreating(deployment("db", 1));
        set["kind"] = json!("StatefulSet");
        set["spec"]["serviceName"] = json!(service);
        set
    };
    let policy = json!({"ignore": [{"paths": ["/spec/replicas"]}]});
    scene.deliver(&[set("old")], policy.clone());
    scene.kubectl("scale statefulset db --replicas=2");
    let old = scene.until("statefulset", "db", |set| set["status"]["readyReplicas"] == 2);
    let pods = scene.uids("pod");

    scene.send(&[set("new")], policy);
    scene.wait("Ready");
    let new = scene.get("statefulset", "db");
    assert_ne!(uid(&new), uid(&old));
    assert_eq!(new["spec"]["replicas"], 2);
    assert_eq!(scene.uids("pod"), pods);
}

#[test]
fn the_node_port_and_the_quota_that_the_old_object_holds_are_not_in_the_way() {
    let scene = Scene::new("recreate-port");
    let exposed = |address: &str, node_port: u32| {
        let mut manifest = recreating(service("web"));
        manifest["spec"] =
            json!({"type": "NodePort", "clusterIP": address, "ports": [{"port": 80, "nodePort": node_port}]});
        manifest
    };
    let mut neighbour = exposed("127.96.0.71", 30072);
    neighbour["metadata"]["name"] = json!("neighbour");
    scene.preinstall(&[neighbour]);
    scene.deliver(&[exposed("127.96.0.72", 30071)], json!({}));
    scene.kubectl("create quota full --hard=services=2");
    // The fleet has no controller that counts.
    let count = |used: &str| {
        let status = json!({"status": {"hard": {"services": "2"}, "used": {"services": used}}});
        let path = scene.member.path("resourcequota", &scene.namespace, "full") + "/status";
        scene.member.request("PATCH", &path, Some(("application/merge-patch+json", &status))).unwrap();
    };
    count("2");
    eventually("the quota is full", || {
        let refusal = scene
            .member
            .kubectl("-n recreate-port create service clusterip third --tcp=80 --dry-run=server".split(' '))
            .run()
            .stderr;
        holds(refusal.contains("exceeded quota"), refusal)
    });
    let before = scene.uids("service");

    scene.send(&[exposed("127.96.0.73", 30072)], json!({}));
    assert_says(applied(&scene.wait_reason("Rejected"), "message")[0], "already allocated");
    scene.send(&[exposed("127.96.0.71", 30071)], json!({}));
    assert_says(applied(&scene.wait_reason("ApplyFailed"), "message")[0], "recreate-port/neighbour has the cluster IP");
    assert_eq!(scene.uids("service"), before);
    scene.send(&[exposed("127.96.0.73", 30071)], json!({}));
    assert_says(applied(&scene.wait_reason("ApplyFailed"), "message")[0], "exceeded quota");
    assert_eq!(scene.names("service"), ["neighbour"]);
    count("1");
    assert_eq!(origins(&scene.wait("Ready")), ["Created"]);
    assert_eq!(scene.get("service", "web")["spec"]["clusterIP"], "127.96.0.73");
}

#[test]
fn drift_recreates_nothing() {
    let scene = Scene::new("recreate-drift");
    scene.deliver(&[recreating(config_map("a", "1"))], json!({}));
    let before = scene.uids("cm");
    scene.patch_as("rival", "cm", "a", json!({"immutable": true, "data": {"key": "2"}}));
    scene.wait_reason("Immutable");
    assert_eq!(scene.uids("cm"), before);
}
