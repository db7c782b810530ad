//! What Helm, Argo CD and Flux need of Pennant: a status that they can wait on, and no difference from Git.

use std::fs;

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::{FLEET, MEMBER, argocd_health::assert_health};

/// The sample placement under another name, in a namespace of that name.
pub fn web_placement(name: &str, image: &str) -> Value {
    yaml(&read("config/gitops/fleet/shop.yaml").replace("shop", name).replace("nginx:1.28", image))
}

pub fn unsatisfied_query(name: &str) -> Value {
    json!({
        "apiVersion": "pennant.dev/v1alpha1",
        "kind": "MultiClusterQuery",
        "metadata": {"name": name, "namespace": "pennant-fleet"},
        "spec": {"clusterSelector": {"matchLabels": {"env": "prod"}}, "resources": [{"resource": "nodes", "expect": "total == 0"}]},
    })
}

fn helm_install(name: &str, object: &Value) -> Cmd {
    let chart = scratch("chart");
    fs::create_dir(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")).unwrap();
    fs::write(chart.join("templates/object.yaml"), serde_saphyr::to_string(object).unwrap()).unwrap();
    FLEET.hub.helm(["install", name, &chart.to_string_lossy(), "--wait"])
}

/// Helm 3 does not look at custom resources.
fn helm_waits() -> bool {
    let old = Cmd::new(tool("helm")).args(["version", "--short"]).ok().starts_with("v3.");
    if old {
        skip("waiting for custom resources needs Helm 4");
    }
    !old
}

/// The places where the live object lacks what Git has, which is what Argo CD shows as a difference.
fn differences(git: &Value, live: &Value, path: &str) -> Vec<String> {
    match (git, live) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().flat_map(|(key, value)| differences(value, &live[key], &format!("{path}/{key}"))).collect()
        }
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => {
            wanted.iter().zip(found).flat_map(|(wanted, found)| differences(wanted, found, path)).collect()
        }
        // The one empty list that Argo CD knows the API server to drop.
        (Value::Array(rules), Value::Null) if rules.is_empty() && path.ends_with("/rules") => Vec::new(),
        _ if git == live => Vec::new(),
        _ => vec![format!("{path}: {git} in Git, {live} live")],
    }
}

#[track_caller]
fn live_without_differences(git: &Value) -> Value {
    let text = |pointer| git.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let live = FLEET.hub.get(text("/kind"), text("/metadata/namespace"), text("/metadata/name"));
    assert_eq!(differences(git, &live, text("/metadata/name")), [""; 0]);
    live
}

#[test]
fn the_sample_fleet_becomes_healthy_and_never_differs_from_git() {
    let hub = &FLEET.hub;
    let sync =
        |verb: &str| hub.kubectl([verb, "--server-side", "--field-manager=gitops", "-k", "config/gitops/fleet"]).ok();
    sync("apply");
    hub.wait_condition("crp", "", "shop", "Ready");
    hub.wait_condition("mcq", "pennant-fleet", "shop-is-up", "Ready");

    assert_eq!(sync("diff"), "");
    for git in documents(&hub.kubectl(["kustomize", "config/gitops/fleet"]).ok()) {
        let live = live_without_differences(&git);
        assert_health(&live, "Healthy", "");
        // Flux would take a label, an annotation or a field of the spec away again.
        let entries = live["metadata"]["managedFields"].as_array().unwrap().iter();
        for entry in entries.filter(|entry| entry["manager"] == "pennant" && entry["subresource"] != "status") {
            let finalizers = &entry["fieldsV1"]["f:metadata"]["f:finalizers"];
            assert_eq!(entry["fieldsV1"], json!({"f:metadata": {"f:finalizers": finalizers}}));
        }
    }
}

#[test]
fn an_installed_hub_and_agent_do_not_differ_from_their_manifests() {
    let agent = FLEET.hub.get("configmap", &FLEET.member(MEMBER).namespace, "agent");
    for manifests in
        [&*FLEET.hub.kubectl(["kustomize", "config/hub"]).ok(), agent["data"]["agent.yaml"].as_str().unwrap()]
    {
        for git in documents(manifests) {
            live_without_differences(&git);
        }
    }
}

#[test]
fn the_argo_cd_and_flux_samples_install_the_same_things() {
    let argo = documents(&read("config/gitops/argocd.yaml"));
    let flux = documents(&read("config/gitops/flux.yaml"));
    let source = &argo[0]["spec"]["source"];
    let release = &flux[1]["spec"];
    assert_eq!(source["path"], release["chart"]["spec"]["chart"]);
    assert_eq!(source["helm"]["valuesObject"], release["values"]);
    assert_eq!(argo[0]["spec"]["destination"]["namespace"], release["targetNamespace"]);
    assert_eq!([&argo[1]["spec"]["source"]["path"], &flux[2]["spec"]["path"]], ["config/gitops/fleet"; 2]);

    let [chart, namespace] = [&source["path"], &release["targetNamespace"]].map(|text| text.as_str().unwrap());
    let rendered =
        FLEET.hub.helm(["template", chart, "-n", namespace, "-f", "-"]).stdin(release["values"].to_string()).ok();
    assert!(rendered.contains("--public-url=https://hub.example.com:6443"));
    FLEET.hub.kubectl("apply --server-side --force-conflicts --dry-run=server -f -".split(' ')).stdin(rendered).ok();
}

#[test]
fn helm_waits_for_a_placement_to_roll_out() {
    if !helm_waits() {
        return;
    }
    let hub = &FLEET.hub;
    let helm = helm_install("waited", &web_placement("waited", "web:unready")).spawn("helm");
    hub.wait_condition("crp", "", "waited", "Applied");
    let pods = eventually("both pods are there", || {
        let pods = hub.list("pods", "waited");
        holds(pods.len() == 2, pods.len()).map(|()| pods)
    });
    consistently(std::time::Duration::from_secs(3), "helm waits", || holds(helm.is_running(), helm.logs()));
    for pod in pods {
        let ready = json!({"metadata": {"annotations": {kubelet::STATE: "running"}}});
        hub.patch("pod", "waited", pod["metadata"]["name"].as_str().unwrap(), &ready);
    }
    assert!(helm.wait_exit().success(), "{}", helm.logs());
}

#[test]
fn helm_fails_on_a_query_that_is_not_satisfied() {
    if !helm_waits() {
        return;
    }
    // It is answered before the wait that counts begins, so the failure is not for want of time.
    let query = unsatisfied_query("unsatisfied");
    FLEET.hub.apply(&query);
    FLEET.hub.wait_condition("mcq", "pennant-fleet", "unsatisfied", "Satisfied=False");
    let failure = helm_install("unsatisfied", &query).args(["--take-ownership", "--timeout=15s"]).fails();
    assert!(failure.contains("resource not ready") || failure.contains("MultiClusterQuery"), "{failure}");
    assert!(failure.contains("unsatisfied"), "{failure}");
}
