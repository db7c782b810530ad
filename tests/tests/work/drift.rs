//! Changes made on the member.

use pennant_testbed::{condition, eventually, holds};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

#[test]
fn changed_added_and_removed_fields_and_deleted_objects_are_repaired() {
    let scene = Scene::new("drift");
    scene.deliver(&[deployment("web", 0), config_map("a", "1")], json!({}));
    scene.kubectl("label deploy web mine=yes");
    scene.kubectl("rollout restart deploy web");
    let added = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "drift"},
        "spec": {"minReadySeconds": 7}});
    scene.member.try_apply_as("some-controller", &added).unwrap();
    let spec = scene.get("deploy", "web")["spec"].take();
    for change in ["set image deploy/web web=other", "set env deploy/web ADDED=1", "scale deploy web --replicas=1"] {
        scene.kubectl(change);
        scene.until("deploy", "web", |web| web["spec"] == spec && web["metadata"]["labels"]["mine"] == "yes");
    }

    let is_whole =
        |a: &Value| a["data"] == json!({"key": "1"}) && owners(a) == ["drift"] && a["metadata"]["labels"].is_object();
    for patch in
        [json!({"data": null}), json!({"metadata": {"labels": null}}), json!({"metadata": {"ownerReferences": null}})]
    {
        scene.member.patch("cm", "drift", "a", &patch);
        scene.until("cm", "a", is_whole);
    }
    scene.member.delete("cm", "drift", "a");
    scene.until("cm", "a", is_whole);
    assert_eq!(origins(&scene.wait("Ready")), ["Created"; 2]);
    let metrics = scene.member.agent.http("/metrics").unwrap().1;
    assert!(metrics.contains("pennant_work_drift_repairs_total") && !metrics.contains("drift_repairs_total 0"));
}

#[test]
fn reported_drift_is_left_alone_until_it_is_undone_or_the_policy_changes() {
    let scene = Scene::new("report");
    let manifests = [config_map("a", "1"), config_map("b", "1")];
    scene.deliver(&manifests, json!({"drift": "Report"}));
    scene.kubectl(r#"patch cm a -p {"data":{"key":"2","added":"3"}}"#);
    let diff = json!([{"path": "/data/added", "live": "3"}, {"path": "/data/key", "live": "2", "wanted": "1"}]);
    assert_eq!(line(&scene.wait_reason("Drifted"), 0)["diff"], diff);
    scene.member.patch("cm", "report", "a", &json!({"data": {"key": "1", "added": null}}));
    scene.wait("Ready");

    scene.member.delete("cm", "report", "b");
    assert_eq!(applied(&scene.wait_reason("Drifted"), "status"), ["True", "False"]);
    assert_eq!(scene.names("cm"), ["a"]);
    scene.kubectl("create cm b --from-literal key=by-hand");
    scene.wait_for(|work| line(work, 1)["diff"][0]["live"] == "by-hand");
    scene.member.delete("cm", "report", "a");
    scene.wait_for(|work| applied(work, "reason") == ["Drifted"; 2]);
    assert_eq!(scene.get("cm", "b")["data"]["key"], "by-hand");
    scene.deliver(&manifests, json!({}));
    assert_eq!(["a", "b"].map(|name| scene.get("cm", name)["data"]["key"].take()), ["1"; 2]);
}

#[test]
fn a_fight_backs_off_and_names_the_other_manager() {
    let scene = Scene::new("fight");
    scene.deliver(&[config_map("a", "ours")], json!({}));
    let mut theirs = config_map("a", "theirs");
    theirs["metadata"]["namespace"] = json!("fight");
    eventually("the Work names its rival", || {
        scene.member.try_apply_as("rival-operator", &theirs).unwrap();
        let work = scene.hub.get("work", &scene.member.namespace, "fight");
        let message = &condition(&work, "Applied")["message"];
        holds(message.to_string().contains("rival-operator"), message)
    });
    scene.wait("Ready");
    scene.until("cm", "a", |a| a["data"]["key"] == "ours");
}

#[test]
fn empty_values_are_repaired_whoever_fills_them() {
    let scene = Scene::new("zero-values");
    let mut web = deployment("web", 0);
    web["spec"]["minReadySeconds"] = json!(0);
    let pod = pod_spec(&mut web);
    (pod["hostNetwork"], pod["tolerations"], pod["nodeSelector"]) = (json!(false), json!([]), json!({}));
    (pod["serviceAccountName"], pod["hostPID"]) = (json!(""), Value::Null);
    container(&mut web)["env"] = json!([{"name": "DEBUG", "value": ""}]);
    scene.deliver(&[web], json!({}));
    scene.patch_as("some-controller", "deploy", "web", json!({"spec": {"template": {"spec": {"hostIPC": true}}}}));
    let spec = scene.get("deploy", "web")["spec"].take();
    assert_eq!(spec["template"]["spec"]["hostIPC"], true);

    for (path, value) in [
        ("minReadySeconds", json!(5)),
        ("template/spec/hostNetwork", json!(true)),
        ("template/spec/hostPID", json!(true)),
        ("template/spec/serviceAccountName", json!("powerful")),
        ("template/spec/tolerations", json!([{"operator": "Exists"}])),
        ("template/spec/nodeSelector", json!({"a": "b"})),
        ("template/spec/containers/0/env/0/value", json!("1")),
        ("template/spec/containers/0/env/0/valueFrom", json!({"fieldRef": {"fieldPath": "metadata.name"}})),
    ] {
        scene.patch_as(
            "dashboard",
            "deploy",
            "web",
            json!([{"op": "add", "path": format!("/spec/{path}"), "value": value}]),
        );
        scene.until("deploy", "web", |web| web["spec"] == spec);
    }
}

#[test]
fn an_empty_value_that_was_filled_is_reported_by_every_generation() {
    let scene = Scene::new("zero-report");
    let mut web = deployment("web", 0);
    pod_spec(&mut web)["hostPID"] = json!(false);
    scene.deliver(&[web.clone()], json!({"drift": "Report"}));
    scene.patch_as("dashboard", "deploy", "web", json!({"spec": {"template": {"spec": {"hostPID": true}}}}));
    scene.wait_reason("Drifted");
    // As after a restart, the agent has only the digests to go by.
    scene.send(&[web, config_map("more", "1")], json!({"drift": "Report"}));
    let diff = json!([{"path": "/spec/template/spec/hostPID", "live": "true"}]);
    assert_eq!(line(&scene.wait_reason("Drifted"), 0)["diff"], diff);
}

#[test]
fn a_change_that_excludes_the_manifests_value_is_repaired() {
    let scene = Scene::new("excluded");
    let mut web = deployment("web", 0);
    container(&mut web)["livenessProbe"] = json!({"tcpSocket": {"port": 80}});
    container(&mut web)["ports"] = json!([{"name": "http", "containerPort": 80}]);
    scene.deliver(&[web, service("web")], json!({}));
    for (resource, path, value) in [
        ("deploy", "/spec/template/spec/containers/0/livenessProbe", json!({"exec": {"command": ["true"]}})),
        ("deploy", "/spec/template/spec/containers/0/ports/0/containerPort", json!(8080)),
        ("svc", "/spec/ports/0/port", json!(8080)),
    ] {
        let spec = scene.get(resource, "web")["spec"].take();
        scene.patch_as("dashboard", resource, "web", json!([{"op": "replace", "path": path, "value": value}]));
        scene.until(resource, "web", |web| web["spec"] == spec);
    }
}

#[test]
fn a_change_that_cannot_be_undone_is_not_blamed_on_the_manifest() {
    let scene = Scene::new("one-way");
    let rule = json!([{"rule": "self >= oldSelf", "message": "it can only grow"}]);
    let crd = widgets_with("one-way.test", json!({"size": {"type": "integer", "x-kubernetes-validations": rule}}));
    scene.deliver(&[widget("one-way.test/v1", "w"), crd], json!({}));
    let path = "/apis/one-way.test/v1/namespaces/one-way/widgets/w";
    scene.member.request("PATCH", path, Some(("application/merge-patch+json", &json!({"spec": {"size": 2}})))).unwrap();
    assert_says(applied(&scene.wait_reason("Immutable"), "message")[0], "changed on the member");
}

#[test]
fn an_ignore_rule_works_as_its_author_would_spell_it() {
    let scene = Scene::new("spellings");
    let policy = json!({"ignore": [
        {"kind": "Secret", "paths": ["/stringData/mine"]},
        {"group": "core", "kind": "ConfigMap", "paths": ["/data/mine", "/metadata/annotations/example.com/mine"]},
        {"group": "apps/v1", "kind": "deployments", "paths": ["/spec/template/spec/containers/web/image"]},
    ]});
    let data = json!({"mine": "1", "key": "1"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": data});
    let metadata = json!({"name": "a", "annotations": {"example.com/mine": "1"}});
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    scene.deliver(&[secret, settings, deployment("a", 0)], policy);

    // Each patch also changes a field that is repaired, which shows that the agent has acted on it.
    scene.patch_as("dashboard", "secret", "a", json!({"stringData": {"mine": "2", "key": "2"}}));
    assert_eq!(scene.until("secret", "a", |a| a["data"]["key"] == "MQ==")["data"]["mine"], "Mg==");
    let annotations = json!({"example.com/mine": "2"});
    scene.patch_as(
        "dashboard",
        "cm",
        "a",
        json!({"metadata": {"annotations": annotations}, "data": {"mine": "2", "key": "2"}}),
    );
    let settings = scene.until("cm", "a", |a| a["data"]["key"] == "1");
    assert_eq!((&settings["data"]["mine"], &settings["metadata"]["annotations"]), (&json!("2"), &annotations));
    let image = json!({"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "web:2"});
    scene.patch_as("dashboard", "deploy", "a", json!([image, {"op": "replace", "path": "/spec/replicas", "value": 1}]));
    assert_eq!(container(&mut scene.until("deploy", "a", |a| a["spec"]["replicas"] == 0))["image"], "web:2");
}

#[test]
fn an_object_that_is_made_anew_with_its_owner_keeps_its_origin() {
    let scene = Scene::new("made-anew");
    let names = ["created", "adopted"];
    scene.preinstall(&[service("adopted")]);
    // Under Report the agent does not race to create them itself.
    scene.deliver(&names.map(service), json!({"drift": "Report"}));
    let made = names.map(|name| {
        let old = scene.get("svc", name);
        let mut copy = service(name);
        for field in ["labels", "ownerReferences"] {
            copy["metadata"][field] = old["metadata"][field].clone();
        }
        scene.member.delete("svc", &scene.namespace, name);
        scene.create_as("vcluster", "svc", &copy)
    });
    let record = scene.member.wait_for("appliedwork", "", &scene.name, |record| {
        (0..2).all(|at| record["status"]["appliedResources"][at]["uid"] == *uid(&made[at]))
    });
    assert_eq!([0, 1].map(|at| &record["status"]["appliedResources"][at]["origin"]), ["Created", "Adopted"]);
    scene.delete();
    assert_eq!(scene.names("svc"), ["adopted"]);
}
