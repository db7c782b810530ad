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
