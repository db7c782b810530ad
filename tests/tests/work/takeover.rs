//! Taking over objects that already run.

use pennant_testbed::condition;
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

#[test]
fn a_running_workload_is_taken_over_in_place_and_released_again() {
    let scene = Scene::new("in-place");
    let manifests = [deployment("web", 1), service("web")];
    scene.preinstall(&manifests);
    scene.kubectl("label deploy web team=shop");
    let before = scene.until("deploy", "web", |web| web["status"]["availableReplicas"] == 1);
    let pods = scene.uids("pods");
    let address = scene.get("svc", "web")["spec"]["clusterIP"].clone();

    scene.deliver(&manifests, json!({"takeover": "IfNoDiff"}));
    assert_eq!(origins(&scene.wait("Ready")), ["Adopted", "Adopted"]);
    let after = scene.get("deploy", "web");
    assert_eq!((uid(&after), &after["metadata"]["generation"]), (uid(&before), &before["metadata"]["generation"]));
    assert_eq!(after["metadata"]["labels"], json!({"team": "shop", "pennant.dev/managed": "true"}));
    assert_eq!(
        (owners(&after), &after["metadata"]["ownerReferences"][0]["blockOwnerDeletion"]),
        (vec!["in-place"], &json!(false))
    );
    let entry = scene.member.get("appliedwork", "", "in-place")["status"]["appliedResources"][0].take();
    assert_eq!((&entry["uid"], &entry["resource"]), (uid(&before), &json!("deployments")));
    assert_eq!(entry["previousManager"], json!({"name": "kubectl-client-side-apply", "operation": "Update"}));

    scene.delete();
    scene.member.wait_gone("appliedwork", "", "in-place");
    assert!(is_released(&scene.get("deploy", "web")));
    assert_eq!((scene.uids("pods"), scene.get("svc", "web")["spec"]["clusterIP"].clone()), (pods, address));
    scene.preinstall(&[deployment("web", 0)]);
}

#[test]
fn what_a_plain_forced_apply_gets_wrong_is_migrated() {
    let scene = Scene::new("migration");
    let mut old = deployment("web", 0);
    let env = json!([{"name": "DROPPED", "value": "1"}, {"name": "SOURCE", "value": "text"}]);
    old["spec"]["template"]["spec"]["containers"] = json!([
        {"name": "web", "image": "web:1", "env": env, "livenessProbe": {"httpGet": {"port": 80}}},
        {"name": "old-name", "image": "side:1"},
    ]);
    let mut new = deployment("web", 0);
    let env = json!([{"name": "SOURCE", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}]);
    new["spec"]["strategy"] = json!({"type": "Recreate"});
    new["spec"]["template"]["spec"]["containers"] = json!([
        {"name": "web", "image": "web:1", "env": env, "livenessProbe": {"tcpSocket": {"port": 80}}},
        {"name": "new-name", "image": "side:1"},
    ]);
    scene.preinstall(&[old]);
    let before = scene.get("deploy", "web");

    scene.send(&[new.clone()], json!({"preview": true}));
    let diff = line(&scene.wait_reason("Preview"), 0)["diff"].clone();
    let renamed = json!({"path": "/spec/template/spec/containers/1/name", "live": "old-name", "wanted": "new-name"});
    assert!(diff.as_array().unwrap().contains(&renamed), "{diff}");
    assert_says(&diff, "livenessProbe/httpGet/port");
    assert!(is_released(&scene.get("deploy", "web")) && scene.member.find("appliedwork", "", "migration").is_none());

    scene.deliver(&[new], json!({}));
    let mut after = scene.get("deploy", "web");
    assert_eq!((uid(&after), &after["spec"]["strategy"]), (uid(&before), &json!({"type": "Recreate"})));
    assert_eq!(
        (&container(&mut after)["env"].clone(), &container(&mut after)["livenessProbe"]["httpGet"]),
        (&env, &Value::Null)
    );
    let containers = after["spec"]["template"]["spec"]["containers"].as_array().unwrap();
    assert_eq!(containers.iter().map(|container| &container["name"]).collect::<Vec<_>>(), ["web", "new-name"]);
}

#[test]
fn refused_objects_are_untouched_and_the_rest_goes_ahead() {
    let scene = Scene::new("refusals");
    let names = ["owned", "argo", "flux", "plain", "new"];
    let mut existing = names.map(|name| config_map(name, "old"));
    let parent = uid(&scene.member.get("namespace", "", "refusals")).clone();
    existing[0]["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "Namespace", "name": "refusals", "uid": parent}]);
    existing[1]["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": "app:/ConfigMap:refusals/argo"});
    existing[2]["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": "apps"});
    existing[3]["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "says-nothing"});
    scene.preinstall(&existing[..4]);
    let read = || names[..4].iter().map(|name| scene.get("cm", name)).collect::<Vec<_>>();
    let before = read();
    let manifests = names.map(|name| config_map(name, "new"));

    scene.send(&manifests, json!({"takeover": "Never"}));
    let work = scene.wait("Stalled");
    assert_eq!(
        applied(&work, "reason"),
        ["OwnedElsewhere", "ManagedElsewhere", "ManagedElsewhere", "AlreadyExists", "Applied"]
    );
    scene.send(&manifests, json!({"takeover": "IfNoDiff"}));
    let work = scene.wait("Stalled");
    assert_eq!(applied(&work, "reason")[3], "Differs");
    assert_eq!(line(&work, 3)["diff"], json!([{"path": "/data/key", "live": "old", "wanted": "new"}]));
    assert_eq!(read(), before);

    scene.send(&manifests, json!({"takeoverFrom": ["Flux"]}));
    assert_eq!(origins(&scene.wait("Stalled")), ["", "", "Adopted", "Adopted", "Created"]);
    assert_eq!(read()[..2], before[..2]);
}

#[test]
fn a_diff_has_what_would_be_removed_but_no_defaults_spellings_or_secret_values() {
    let scene = Scene::new("diffs");
    let sized = |name, cpu| {
        let mut sized = deployment(name, 0);
        container(&mut sized)["resources"] = json!({"requests": {"cpu": cpu}});
        sized
    };
    let secret = |text| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"password": text}});
    let mut with_env = sized("b", "1");
    container(&mut with_env)["env"] = json!([{"name": "A", "value": "1"}]);
    scene.preinstall(&[sized("a", "500m"), with_env, secret("old-password")]);

    scene.send(&[sized("a", "0.5"), sized("b", "1"), secret("new-password")], json!({"takeover": "IfNoDiff"}));
    let work = scene.wait_reason("Differs");
    assert_eq!(applied(&work, "reason"), ["Applied", "Differs", "Differs"]);
    assert_eq!(
        line(&work, 1)["diff"],
        json!([{"path": "/spec/template/spec/containers/0/env", "live": r#"[{"name":"A","value":"1"}]"#}])
    );
    assert_eq!(line(&work, 2)["diff"], json!([{"path": "/data/password", "live": "(hidden)", "wanted": "(hidden)"}]));
}

#[test]
fn a_takeover_that_the_server_refuses_leaves_the_old_tool_in_charge() {
    let scene = Scene::new("immutable");
    let frozen = |value| {
        let mut frozen = config_map("a", value);
        frozen["immutable"] = json!(true);
        frozen
    };
    scene.preinstall(&[frozen("old")]);
    let before = scene.get("cm", "a");
    scene.send(&[frozen("new")], json!({"deletion": "All"}));
    assert_says(&condition(&scene.wait_reason("Immutable"), "Stalled")["message"], "field is immutable");
    scene.until("cm", "a", |now| now["metadata"]["managedFields"] == before["metadata"]["managedFields"]);
    scene.wait_for(|work| work["metadata"]["finalizers"].is_array());
    scene.delete();
    assert_eq!(uid(&scene.get("cm", "a")), uid(&before));
}

fn marked(name: &str, labels: Value, annotations: Value) -> Value {
    let mut object = config_map(name, "1");
    (object["metadata"]["labels"], object["metadata"]["annotations"]) = (labels, annotations);
    object
}

#[test]
fn the_instance_label_stops_a_takeover_only_if_argo_cd_wrote_it() {
    let scene = Scene::new("instance-label");
    let managers = ["argocd-controller", "argocd-application-controller", "helm"];
    for manager in managers {
        scene.create_as(manager, "cm", &marked(manager, json!({"app.kubernetes.io/instance": "shop"}), json!({})));
    }
    let manifests = managers.map(|name| config_map(name, "1"));
    scene.send(&manifests, json!({}));
    assert_eq!(applied(&scene.wait("Stalled"), "reason"), ["ManagedElsewhere", "ManagedElsewhere", "Applied"]);

    scene.deliver(&manifests, json!({"takeoverFrom": ["ArgoCD"]}));
    let label = |name| scene.get("cm", name)["metadata"]["labels"]["app.kubernetes.io/instance"].take();
    assert_eq!(managers.map(label), [Value::Null, Value::Null, json!("shop")]);
}

#[test]
fn a_takeover_removes_the_marks_for_which_a_gitops_tool_would_prune() {
    let scene = Scene::new("gitops-marks");
    let flux = |tool| json!({format!("{tool}.toolkit.fluxcd.io/name"): "a", format!("{tool}.toolkit.fluxcd.io/namespace"): "b", "team": "a"});
    let argo = json!({"argocd.argoproj.io/tracking-id": "a", "argocd.argoproj.io/installation-id": "b"});
    let mut applied_by_flux = marked("kustomize", flux("kustomize"), json!({}));
    applied_by_flux["metadata"]["namespace"] = json!(scene.namespace);
    scene.member.try_apply_as("kustomize-controller", &applied_by_flux).unwrap();
    scene.create_as("helm-controller", "cm", &marked("helm", flux("helm"), json!({})));
    scene.create_as("some-restore", "cm", &marked("argo", json!({"team": "a"}), argo));

    let names = ["kustomize", "helm", "argo"];
    let policy = json!({"takeover": "IfNoDiff", "takeoverFrom": ["Flux", "ArgoCD"]});
    scene.deliver(&names.map(|name| config_map(name, "1")), policy);
    for name in names {
        let metadata = scene.get("cm", name)["metadata"].take();
        assert_eq!(metadata["labels"], json!({"team": "a", "pennant.dev/managed": "true"}));
        assert_eq!(metadata.get("annotations"), None);
    }
}
