//! Every gate in turn on a real member, with every kind of content, on a hub that restarts and lacks a CRD.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::{
    Cmd, Fleet, read, scratch,
    simulated::{ROWS, Simulation},
    tool,
};
use serde_json::{Value, json};

use super::{set, stage, window_in};
use crate::{scene::*, splitting::crd};

/// The ConfigMap `default/chart`, with a chart of this one template.
fn chart_holder(template: &str) -> Value {
    let folder = scratch("chart");
    fs::create_dir(folder.join("templates")).unwrap();
    fs::write(folder.join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}").unwrap();
    fs::write(folder.join("templates/map.yaml"), template).unwrap();
    let path = folder.to_str().unwrap();
    Cmd::new(tool("helm")).args(["package", path, "--destination", path]).ok();
    let archive = json!({"web.tgz": BASE64_STANDARD.encode(fs::read(folder.join("web-1.0.0.tgz")).unwrap())});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "chart"}, "binaryData": archive})
}

#[test]
fn every_gate_holds_all_content_back_across_restarts() {
    let fleet = Fleet::with().member("site").start();
    let (hub, site) = (&fleet.hub, fleet.member("site"));
    let members = Simulation::start(hub);
    members.join_many("canary", 1, &[]);
    hub.create_namespace("copied");
    let publish = |value: &str| {
        hub.apply(&config_map("copied", "from-hub", value));
        for number in 0..2 {
            let mut large = crd("site.example.com", &format!("Thing{number}"), 700_000);
            large["metadata"]["labels"] = json!({"value": value});
            hub.apply(&config_map("default", &format!("large-{number}"), &large.to_string()));
        }
    };
    let content = |value: &str| {
        let source = json!({"from": {"kind": "ConfigMap", "namespace": "default", "name": "chart"}});
        let chart = json!({"name": "web", "source": source, "values": {"k": value}});
        json!({"manifests": [config_map("default", "inline", value)], "charts": [chart]})
    };
    let rollout = |soak: &str| {
        let verify = json!({"resources": [{"resource": "pods", "expect": format!("total == {ROWS}")}]});
        let canary = stage("canary", "canary-0", json!({"soak": soak, "verify": verify}));
        json!({"stages": [canary, stage("prod", "site", json!({"approval": "Manual"}))]})
    };
    let on_site = || -> [Value; 4] {
        let value = |namespace, name| site.get("cm", namespace, name)["data"]["k"].take();
        let split = site.get("crd", "", "thing1s.site.example.com")["metadata"]["labels"]["value"].take();
        [value("default", "inline"), value("copied", "from-hub"), value("default", "rendered"), split]
    };
    let template = config_map("default", "rendered", "{{ .Values.k }}").to_string();
    hub.apply(&chart_holder(&template));
    publish("1");

    // Without the CRD only the gate stays closed.
    hub.delete("crd", "", "approvals.pennant.dev");
    hub.wait_gone("crd", "", "approvals.pennant.dev");
    fleet.operator.restart();
    let mut spec = content("1");
    spec["clusterSelector"] = json!({"matchLabels": {}});
    spec["resourceSelectors"] = namespace_selector("copied");
    spec["manifestsFrom"] =
        json!([0, 1].map(|n| json!({"kind": "ConfigMap", "namespace": "default", "name": format!("large-{n}")})));
    spec["rollout"] = rollout("0s");
    let placed = Placed::on(hub, "all", spec);
    placed.says("AwaitingApproval", "cannot read the Approvals");
    hub.apply_yaml(&read("crds/approvals.yaml"));
    placed.says("AwaitingApproval", "pennant approve all prod");
    placed.approve("prod");
    placed.ready();
    assert_eq!((on_site(), placed.revisions_on("site").len()), (["1"; 4].map(Value::from), 2));

    set(hub, "site", json!({"maintenanceWindows": window_in(3)}));
    placed.change(json!({"suspend": true, "rollout": rollout("1h")}));
    placed.says("Available", "");
    publish("2");
    placed.change(content("2"));
    fleet.operator.restart();
    placed.change(json!({"suspend": false}));
    let soaking = placed.says("Verifying", "passes if it stays satisfied")["status"].take();
    placed.approve("prod");
    fleet.operator.restart();
    placed.change(json!({"rollout": {"maxUnavailable": 1}}));
    let restarted = placed.says("Verifying", "")["status"].take();
    assert_eq!(restarted["rollout"]["verification"], soaking["rollout"]["verification"]);
    assert_eq!(restarted["digest"], soaking["digest"]);
    placed.change(json!({"rollout": rollout("1s")}));
    placed.says("AwaitingWindow", "site waits");

    // Drift is repaired outside a window, and only reported in a freeze, even while the spec is invalid.
    let drift = || site.patch("cm", "default", "inline", &json!({"data": {"k": "by hand"}}));
    drift();
    site.wait_for("cm", "default", "inline", |object| object["data"]["k"] == "1");
    placed.change(json!({"policy": {"health": [{"kind": "ConfigMap", "healthy": "1 +"}]}}));
    placed.says("InvalidSpec", "");
    fleet.operator.restart();
    hub.pennant(["freeze", "site"]).ok();
    hub.wait_for("work", &site.namespace, "all", |work| {
        work["spec"]["policy"]["drift"] == "Report"
            && work["status"]["observedGeneration"] == work["metadata"]["generation"]
    });
    placed.change(json!({"policy": {"health": null}}));
    set(hub, "site", json!({"maintenanceWindows": null}));
    placed.says("StageUnavailable", "stage prod");
    drift();
    placed.wait(|placement| placement["status"]["problems"][0]["message"].to_string().contains("Also Drifted"));
    assert_eq!(on_site(), ["by hand", "1", "1", "1"]);

    hub.pennant(["unfreeze", "site"]).ok();
    placed.ready();
    assert_eq!(on_site(), ["2"; 4]);

    // An offline member would act on a deletion whenever it returns, so an open window is not enough.
    set(hub, "site", json!({"maintenanceWindows": window_in(-1)}));
    site.agent.stop();
    hub.wait_reason("creg", "", "site", "Ready", "Disconnected");
    placed.change(json!({"clusterSelector": labelled("pennant.dev/cluster", "canary-0")}));
    placed.has_problems(&[("site", "AwaitingWindow")]);
    assert_eq!(placed.revisions_on("site").len(), 2);
    site.agent.start();
    site.wait_gone("cm", "default", "inline");
}
