//! The three charts' values. The test binary `nodes` installs them on real nodes.

use std::fs;

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::FLEET;

const ROLES: [Role; 3] = [Role::Hub, Role::Agent, Role::Dns];

fn helm(verb: &str, role: Role, values: &Value) -> Cmd {
    let chart = format!("helm/{}", role.name());
    Cmd::new(tool("helm")).args([verb, &chart, "--kube-version=1.30.0", "-f", "-"]).stdin(values.to_string())
}

pub fn render(role: Role, values: &Value) -> Vec<Value> {
    documents(&helm("template", role, values).ok())
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

#[test]
fn the_charts_pass_lint_and_have_the_version_of_the_binary() {
    for role in ROLES {
        helm("lint", role, &json!({})).args(["--strict"]).ok();
        let chart = yaml(&read(&format!("helm/{}/Chart.yaml", role.name())));
        assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    }
}

#[test]
fn every_crd_is_current_and_in_exactly_one_chart_which_keeps_it() {
    let by_name = |mut crds: Vec<Value>| {
        crds.sort_by_key(|crd| crd["metadata"]["name"].to_string());
        crds
    };
    let mut wanted = by_name(pennant_api::crds::all());
    let files =
        fs::read_dir(repo("crds")).unwrap().map(|file| yaml(&fs::read_to_string(file.unwrap().path()).unwrap()));
    assert!(by_name(files.collect()) == wanted, "crds/ is stale: run hack/generate");

    wanted.iter_mut().for_each(|crd| crd["metadata"]["annotations"]["helm.sh/resource-policy"] = json!("keep"));
    let crds = |values: Value| {
        let objects = ROLES.into_iter().flat_map(|role| render(role, &values));
        by_name(objects.filter(|object| object["kind"] == "CustomResourceDefinition").collect())
    };
    assert!(crds(json!({})) == wanted, "the charts are stale: run hack/generate");
    assert!(crds(json!({"crds": {"install": false}})).is_empty());
}

#[test]
fn a_wrong_value_fails_with_its_name() {
    for (role, values, name) in [
        (Role::Hub, json!({"replicaCount": 2}), "replicaCount"),
        (Role::Hub, json!({"heartbeat": 10}), "heartbeat: use whole seconds"),
        (Role::Hub, json!({"heartbeat": "6m"}), "heartbeat: use whole seconds"),
        (Role::Hub, json!({"publicUrl": "hub:6443"}), "publicUrl"),
        (Role::Hub, json!({"publicURL": "http://hub:6443"}), "publicURL"),
        (Role::Hub, json!({"publicURL": "https://https/hub:6443"}), "publicURL"),
        (Role::Hub, json!({"publicURL": "https://https://hub"}), "publicURL"),
        (Role::Hub, json!({"fleetNamespaces": ["Fleet"]}), "fleetNamespaces"),
        (Role::Hub, json!({"placement": {"readRules": [{"resources": ["pods"]}]}}), "readRules"),
        (Role::Hub, json!({"grafanaDashboard": {"labels": {"grafana_dashboard": 1}}}), "grafana_dashboard"),
        (Role::Agent, json!({"access": "readonly"}), "access"),
        (Role::Agent, json!({"join": {"kubeconfig": "join.kubeconfig"}}), "join.kubeconfig"),
        (Role::Agent, json!({"image": {"repository": "example.com/pennant:1"}}), "repository"),
        (Role::Dns, json!({"replicas": "two"}), "replicas"),
        (Role::Dns, json!({"image": {"pullPolicy": "always"}}), "pullPolicy"),
        (Role::Dns, json!({"resources": {"limits": {"memory": "64MB"}}}), "memory"),
        (Role::Dns, json!({"imagePullSecrets": ["registry"]}), "imagePullSecrets"),
    ] {
        let refusal = helm("template", role, &values).fails();
        assert!(refusal.contains(name), "{values}: {refusal}");
    }
}

#[test]
fn every_spelling_of_the_public_url_reaches_the_hub() {
    for url in ["hub:6443", " HTTPS://hub.example.com/ ", "[::1]:6443", "https://gateway/k8s/clusters/c-1"] {
        let objects = render(Role::Hub, &json!({"publicURL": url, "crds": {"install": false}}));
        let args = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["args"];
        assert!(args.as_array().unwrap().contains(&json!(format!("--public-url={}", url.trim()))), "{args}");
    }
}

#[test]
fn the_usual_values_reach_a_pod_that_the_restricted_level_admits() {
    let scheduling = json!({
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"pool": "no"},
        "tolerations": [{"key": "infra", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}],
        "priorityClassName": "system-cluster-critical",
    });
    let digest = format!("sha256:{}", "0".repeat(64));
    let mut values = json!({
        "image": {"repository": "localhost:5000/pennant", "tag": "1.10", "digest": digest, "pullPolicy": "Always"},
        "replicas": 3,
        "resources": {"limits": {"memory": "1Gi"}},
        "podLabels": {"team": "123"},
        "podAnnotations": {"note": "a: b\n{{ c }}"},
        "extraArgs": ["--log-level=debug"],
        "env": [{"name": "NO_PROXY", "value": "*"}],
        "serviceMonitor": {"enabled": true, "labels": {"release": "yes"}},
    });
    values.as_object_mut().unwrap().extend(scheduling.as_object().unwrap().clone());
    let hub = &FLEET.hub;
    hub.create_namespace("restricted");
    hub.patch(
        "ns",
        "",
        "restricted",
        &json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );

    for role in ROLES {
        let objects = render(role, &values);
        let deployment = &of_kind(&objects, "Deployment")[0]["spec"];
        assert_eq!(deployment["replicas"], 3);
        let mut pod = deployment["template"].clone();
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        (pod["metadata"]["name"], pod["spec"]["serviceAccountName"]) = (json!(role.name()), json!("default"));
        let path = "/api/v1/namespaces/restricted/pods?dryRun=All&fieldValidation=Strict";
        hub.request("POST", path, Some(("application/json", &pod))).unwrap();

        for (field, value) in scheduling.as_object().unwrap() {
            assert_eq!(&pod["spec"][field], value);
        }
        assert_eq!(pod["metadata"]["labels"]["team"], "123");
        assert_eq!(pod["metadata"]["annotations"]["note"], values["podAnnotations"]["note"]);
        let container = &pod["spec"]["containers"][0];
        assert_eq!(container["image"], format!("localhost:5000/pennant:1.10@{digest}"));
        assert_eq!(container["imagePullPolicy"], "Always");
        assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
        assert_eq!(container["env"].as_array().unwrap().last(), Some(&values["env"][0]));
        assert_eq!(container["args"].as_array().unwrap().last(), Some(&values["extraArgs"][0]));

        let selector = &deployment["selector"];
        let [budget, service, monitor] =
            ["PodDisruptionBudget", "Service", "ServiceMonitor"].map(|kind| of_kind(&objects, kind)[0]);
        assert_eq!(&budget["spec"]["selector"], selector);
        assert_eq!(service["spec"]["selector"], selector["matchLabels"]);
        assert_eq!(service["metadata"]["labels"], monitor["spec"]["selector"]["matchLabels"]);
        assert_eq!(monitor["metadata"]["labels"]["release"], "yes");
    }
}

#[test]
fn a_chart_creates_its_namespace_unless_the_release_lives_there() {
    for role in ROLES {
        let creates_it = |release_namespace: &str| {
            let objects = documents(&helm("template", role, &json!({})).args(["-n", release_namespace]).ok());
            assert_eq!(of_kind(&objects, "Deployment")[0]["metadata"]["namespace"], role.namespace());
            of_kind(&objects, "Namespace").iter().any(|namespace| namespace["metadata"]["name"] == role.namespace())
        };
        assert!(creates_it("default") && !creates_it(role.namespace()));
    }
}

#[test]
fn the_overlay_in_the_manual_changes_the_image_of_the_hub_and_of_its_agents() {
    let manual = read("docs/install.md");
    let (_, overlay) = manual.split_once("# kustomization.yaml\n").unwrap();
    let folder = scratch("overlay");
    fs::write(folder.join("kustomization.yaml"), overlay.split("```").next().unwrap()).unwrap();
    std::os::unix::fs::symlink(repo(""), folder.join("pennant")).unwrap();
    let objects = documents(&Cmd::new(tool("kubectl")).args(["kustomize", &folder.to_string_lossy()]).ok());
    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"];
    let image = concat!("registry.example.com/pennant:", env!("CARGO_PKG_VERSION"));
    assert_eq!(
        [&pod["spec"]["containers"][0]["image"], &pod["metadata"]["annotations"]["pennant.dev/agent-image"]],
        [image; 2]
    );
}

#[test]
fn the_gateway_is_off_by_default_and_has_its_own_defaults_without_the_hubs_affinity() {
    assert!(of_kind(&render(Role::Hub, &json!({})), "APIService").is_empty());
    let gateway = |own: Value| {
        let affinity = json!({"podAntiAffinity": {}});
        let values = json!({"gateway": own, "affinity": affinity, "nodeSelector": {"a": "b"}, "serviceMonitor": {"enabled": true}});
        let objects = render(Role::Hub, &values);
        let mut deployments = of_kind(&objects, "Deployment").into_iter();
        deployments.find(|deployment| deployment["metadata"]["name"] == "pennant-gateway").unwrap()["spec"].clone()
    };
    let spec = gateway(json!({"enabled": true}));
    let pod = &spec["template"]["spec"];
    assert_eq!(json!([spec["replicas"], pod["affinity"], pod["nodeSelector"]]), json!([2, null, {"a": "b"}]));
    // As after `helm upgrade --reuse-values` from a release without the gateway.
    assert_eq!(gateway(json!({"enabled": true, "replicas": null, "resources": null, "extraArgs": null})), spec);
}
