//! A release that real Helm installed: taken over, changed, released and upgraded again.

use std::fs;

use pennant_testbed::{documents, scratch};
use serde_json::json;

use crate::{objects::*, scene::Scene};

#[test]
fn a_helm_release_can_be_taken_over_and_handed_back() {
    let scene = Scene::new("helm");
    let chart = scratch("chart");
    let mut template = deployment("web", 1);
    container(&mut template)["image"] = json!("web:{{ .Values.tag }}");
    fs::create_dir(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}").unwrap();
    fs::write(chart.join("templates/web.yaml"), template.to_string()).unwrap();
    let helm = |verb, tag| scene.member.helm([verb, "shop", chart.to_str().unwrap(), "-n", "helm", "--set", tag]).ok();
    helm("install", "tag=1");
    scene.until("deploy", "web", |web| web["status"]["availableReplicas"] == 1);
    let pods = scene.uids("pods");
    let mut manifests = documents(&helm("template", "tag=1"));

    let work = scene.deliver(&manifests, json!({"takeover": "IfNoDiff"}));
    assert_says(applied(&work, "message")[0], "`helm uninstall shop` would still delete it");
    assert_eq!(scene.get("deploy", "web")["metadata"]["annotations"]["meta.helm.sh/release-name"], "shop");
    scene.wait("Ready");
    assert_eq!(scene.uids("pods"), pods);

    container(&mut manifests[0])["image"] = json!("web:2");
    scene.deliver(&manifests, json!({"ignore": [{"paths": ["/spec/replicas"]}]}));
    scene.kubectl("scale deploy web --replicas=0");
    scene.delete();
    helm("upgrade", "tag=3");
    let mut web = scene.get("deploy", "web");
    assert!(is_released(&web));
    assert_eq!((web["spec"]["replicas"].clone(), &container(&mut web)["image"]), (json!(1), &json!("web:3")));
}
