//! What goes to the member, and what stays as the member has it.

use pennant_testbed::{read, yaml};
use serde_json::{Value, json};

use crate::{
    objects::*,
    scene::{FLEET, Scene},
};

#[test]
fn the_sample_becomes_ready() {
    let hub = &FLEET.hub;
    let member = FLEET.member("eu-1");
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
fn exported_objects_apply_elsewhere() {
    let scene = Scene::new("exported");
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
    let manifests = [export("deploy", "web"), export("job", "once"), role, namespace("exported-copy")];
    scene.hub.create(&scene.work(&manifests, json!({})));
    assert_eq!(line(&scene.wait("Ready"), 2)["identifier"].get("namespace"), None);
    let copy = scene.member.get("deploy", "exported-copy", "web");
    assert_eq!(copy["metadata"]["annotations"].get("kubectl.kubernetes.io/last-applied-configuration"), None);
    assert_eq!(scene.member.get("clusterrole", "", "exported")["rules"], Value::Null);
}

#[test]
fn text_that_yaml_would_misread_stays_as_it_is() {
    let scene = Scene::new("text");
    let text = "\u{7f}\u{85}\u{2028}\u{fffe} 🎉 no";
    scene.hub.create(&scene.work(&[config_map("text", text)], json!({})));
    scene.wait("Ready");
    assert_eq!(scene.get("cm", "text")["data"]["key"], text);
}

#[test]
fn assigned_values_stay() {
    let scene = Scene::new("assigned");
    let mut exposed = service("web");
    exposed["spec"]["type"] = json!("NodePort");
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let mut pinned = exposed.clone();
    pinned["spec"]["ports"][0]["nodePort"] = json!(30007);
    let mut bound = claim.clone();
    bound["spec"]["volumeName"] = json!("disk");
    scene.preinstall(&[pinned, bound]);
    let before = scene.get("svc", "web")["spec"].take();

    // The first delivery takes them over, and the second updates the Work.
    for value in ["1", "2"] {
        scene.deliver(&[exposed.clone(), claim.clone(), config_map("other", value)], json!({}));
    }
    assert_eq!(scene.get("svc", "web")["spec"], before);
    assert_eq!(scene.get("pvc", "data")["spec"]["volumeName"], "disk");
}

#[test]
fn removed_values_go() {
    let scene = Scene::new("removed");
    let secret = |keys| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": keys});
    let mut web = deployment("web", 0);
    scene.deliver(&[secret(json!({"a": "1", "b": "2"})), web.clone()], json!({}));
    // The API server refuses this while the defaults of a rolling update are there.
    web["spec"]["strategy"] = json!({"type": "Recreate"});
    scene.deliver(&[secret(json!({"a": "1"})), web], json!({}));
    assert_eq!(scene.get("secret", "s")["data"], json!({"a": "MQ=="}));
}

#[test]
fn replicas_keep_their_live_value_while_an_autoscaler_has_them() {
    let scene = Scene::new("autoscaled");
    let mut web = deployment("web", 1);
    let scaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
        "spec": {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}});
    scene.preinstall(&[scaler]);
    scene.deliver(&[web.clone()], json!({}));
    scene.kubectl("scale deploy web --replicas=2");
    web["spec"]["revisionHistoryLimit"] = json!(3);
    scene.deliver(&[web], json!({}));
    assert_eq!(scene.get("deploy", "web")["spec"]["replicas"], 2);

    scene.kubectl("delete hpa web");
    scene.until("deploy", "web", |web| web["spec"]["replicas"] == 1);
}

#[test]
fn ignored_fields_keep_their_live_values() {
    let scene = Scene::new("ignored");
    let policy =
        json!({"ignore": [{"kind": "Deployment", "name": "web", "paths": ["/spec/template/spec/containers/*/image"]}]});
    let mut web = deployment("web", 0);
    scene.deliver(&[web.clone()], policy.clone());
    scene.kubectl("set image deploy/web web=web:live");
    web["spec"]["revisionHistoryLimit"] = json!(3);
    scene.deliver(&[web], policy);
    assert_eq!(container(&mut scene.get("deploy", "web"))["image"], "web:live");
}

#[test]
fn fresh_objects_cost_one_request_each_and_four_writes_for_the_work() {
    let scene = Scene::new("thrift");
    let mark = scene.hub.audit_mark();
    scene.deliver(&(0..20).map(|n| config_map(&format!("c{n}"), "1")).collect::<Vec<_>>(), json!({}));
    let requests = scene.hub.requests_since(mark).into_iter().filter(|request| request.is_by_pennant());
    let (objects, others): (Vec<_>, Vec<_>) = requests.partition(|request| request.namespace == "thrift");
    assert!(
        objects.len() == 20 && objects.iter().all(|request| request.acting_as.ends_with(":pennant-work")),
        "{objects:#?}"
    );
    let writes: Vec<_> = others.iter().filter(|request| request.is_write() && request.name == "thrift").collect();
    assert!(writes.len() <= 4, "{writes:#?}");
}
