//! What goes to the member, and what stays as the member has it.

use pennant_testbed::{read, yaml};
use serde_json::{Value, json};

use crate::{
    objects::*,
    scene::{FLEET, Scene},
};

#[test]
fn the_sample_becomes_ready() {
    let (hub, member) = (&FLEET.hub, FLEET.member("eu-1"));
    hub.apply_yaml(&read("config/samples/work.yaml"));
    assert_eq!(origins(&hub.wait_condition("work", &member.namespace, "hello", "Ready")), ["Created"; 3]);
    assert_eq!(member.get("deploy", "hello", "web")["status"]["availableReplicas"], 2);
    assert_says(&hub.kubectl(["get", "work", "hello", "-n", &member.namespace]).ok(), "Available");
    assert_says(&member.agent.http("/metrics").unwrap().1, "pennant_work_delivery_seconds_count");
}

#[test]
fn a_work_written_for_the_work_api_is_told_where_it_belongs_and_runs_there() {
    let hub = &FLEET.hub;
    let member = FLEET.member("eu-1");
    let mut work = yaml(&read("tests/fixtures/work-api-work.yaml"));
    hub.apply(&work);
    assert_says(&hub.wait_condition("work", "default", "test-work", "Stalled"), "pennant-member-NAME");
    work["metadata"]["namespace"] = json!(member.namespace);
    hub.apply(&work);
    hub.wait_condition("work", &member.namespace, "test-work", "Ready");
}

#[test]
fn exported_objects_apply_elsewhere_and_text_stays_text() {
    let scene = Scene::new("exported");
    let text = "\u{7f}\u{85}\u{2028}\u{fffe} 🎉 no";
    scene.preinstall(&[deployment("web", 0)]);
    scene.kubectl("create job once --image=job");
    let export = |resource, name| {
        let mut object = scene.get(resource, name);
        object["metadata"]["namespace"] = json!("exported-copy");
        object
    };
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "exported", "namespace": "none"},
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"no": "match"}}]},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
    });
    let manifests =
        [export("deploy", "web"), export("job", "once"), role, config_map("text", text), namespace("exported-copy")];
    scene.hub.create(&scene.work(&manifests, json!({})));
    assert_eq!(line(&scene.wait("Ready"), 2)["identifier"].get("namespace"), None);
    let copy = scene.member.get("deploy", "exported-copy", "web");
    assert_eq!(copy["metadata"]["annotations"].get("kubectl.kubernetes.io/last-applied-configuration"), None);
    assert_eq!(scene.member.get("clusterrole", "", "exported")["rules"], Value::Null);
    assert_eq!(scene.get("cm", "text")["data"]["key"], text);
}

#[test]
fn assigned_values_stay_and_removed_ones_go() {
    let scene = Scene::new("assigned");
    let secret = |keys| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": keys});
    let (mut exposed, mut recreated) = (service("web"), deployment("web", 0));
    exposed["spec"]["type"] = json!("NodePort");
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let (mut pinned, mut bound) = (exposed.clone(), claim.clone());
    (pinned["spec"]["ports"][0]["nodePort"], bound["spec"]["volumeName"]) = (json!(30007), json!("disk"));
    scene.preinstall(&[pinned, bound]);
    let before = scene.get("svc", "web")["spec"].take();

    scene.deliver(&[exposed.clone(), claim.clone(), secret(json!({"a": "1", "b": "2"})), recreated.clone()], json!({}));
    recreated["spec"]["strategy"] = json!({"type": "Recreate"});
    scene.deliver(&[exposed, claim, secret(json!({"a": "1"})), recreated], json!({}));
    assert_eq!(
        (&scene.get("svc", "web")["spec"], &scene.get("pvc", "data")["spec"]["volumeName"]),
        (&before, &json!("disk"))
    );
    assert_eq!(scene.get("secret", "s")["data"], json!({"a": "MQ=="}));
}

#[test]
fn autoscaled_and_ignored_fields_keep_their_live_values() {
    let scene = Scene::new("kept");
    let policy =
        json!({"ignore": [{"kind": "Deployment", "name": "b", "paths": ["/spec/template/spec/containers/*/image"]}]});
    let mut manifests = [deployment("a", 1), deployment("b", 0)];
    let scaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "a"},
        "spec": {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}}});
    scene.preinstall(&[scaler]);
    scene.deliver(&manifests, policy.clone());
    scene.kubectl("scale deploy a --replicas=2");
    scene.kubectl("set image deploy/b web=web:live");
    manifests.iter_mut().for_each(|manifest| manifest["spec"]["revisionHistoryLimit"] = json!(3));
    scene.deliver(&manifests, policy);
    assert_eq!(scene.get("deploy", "a")["spec"]["replicas"], 2);
    assert_eq!(container(&mut scene.get("deploy", "b"))["image"], "web:live");

    scene.kubectl("delete hpa a");
    scene.until("deploy", "a", |a| a["spec"]["replicas"] == 1);
}

#[test]
fn fresh_objects_cost_one_request_each_and_four_writes_for_the_work() {
    let scene = Scene::new("thrift");
    let mark = scene.hub.audit_mark();
    scene.deliver(&(0..20).map(|n| config_map(&format!("c{n}"), "1")).collect::<Vec<_>>(), json!({}));
    let requests = scene.hub.requests_since(mark).into_iter().filter(|request| request.is_by_pennant());
    let (objects, others): (Vec<_>, Vec<_>) = requests.partition(|request| request.namespace == "thrift");
    assert!(objects.len() == 20 && objects.iter().all(|it| it.acting_as.ends_with(":pennant-work")), "{objects:#?}");
    let writes: Vec<_> = others.iter().filter(|it| it.is_write() && it.name == "thrift").collect();
    assert!(writes.len() <= 4, "{writes:#?}");
}
