//! One chart installed, upgraded and removed by Helm on one cluster and through Pennant on another.

use std::{collections::BTreeMap, thread};

use pennant_testbed::{Cluster, eventually, holds};
use serde_json::{Value, json};

use crate::{
    parts::*,
    scene::{
        Chart,
        calm::{self, hub, member},
    },
};

const NAME: &str = "same";
const GROUP: &str = "same.example";

const FACTS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: facts, labels: {chart: "{{ .Chart.Name }}-{{ .Chart.Version }}"}}
data:
  release: {{ printf "%s %s %s" .Release.Namespace .Release.Name .Release.Service }}
  isUpgrade: {{ .Release.IsUpgrade | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  hasOwnCrd: {{ .Capabilities.APIVersions.Has "same.example/v1/Widget" | quote }}
  hasNoSuchApi: {{ .Capabilities.APIVersions.Has "nothing.example/v1" | quote }}
  lookedUp: {{ (lookup "v1" "ConfigMap" "default" "same-site").data.k }}
  values: {{ pick .Values "tag" "sizes" "removed" "global" | toJson | quote }}
  file: |
{{ .Files.Get "motd.txt" | indent 4 }}
"#;

const RANDOM: &str = r#"
{{- $earlier := lookup "v1" "Secret" .Release.Namespace "random" }}
apiVersion: v1
kind: Secret
metadata: {name: random}
data:
  kept: {{ dig "data" "kept" (randAlphaNum 24 | b64enc) $earlier }}
  fresh: {{ randAlphaNum 12 | b64enc }}
"#;

fn chart(version: &str) -> Chart {
    let subchart = |chart: Chart, name: &str| {
        let folder = format!("charts/{name}");
        chart
            .file(&format!("{folder}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"))
            .file(&format!("{folder}/values.yaml"), "size: 1")
            .file(&format!("{folder}/crds/widgets.yaml"), crd(&format!("{name}.{GROUP}")))
            .file(
                &format!("{folder}/templates/a.yaml"),
                config_map(name, "{{ .Values.size }} {{ .Values.global.site }}"),
            )
    };
    let dependencies = "[{name: db, version: 1.0.0}, {name: cache, version: 1.0.0, condition: cache.enabled}]";
    let kept = json!({"helm.sh/resource-policy": "keep"});
    let mut chart = subchart(subchart(Chart::new(NAME, version), "db"), "cache")
        .file("Chart.yaml", format!("{{apiVersion: v2, name: same, version: {version}, kubeVersion: '>=1.30.0-0', dependencies: {dependencies}}}"))
        .file("values.yaml", "{tag: 0, removed: here, sizes: {a: 1, b: 2}, cache: {enabled: false}, global: {site: none}}")
        .file("values.schema.json", json!({"properties": {"tag": {"$ref": "#/$defs/tag"}}, "$defs": {"tag": {"type": "integer"}}}))
        .file("motd.txt", "Grüße\n--- no: document\n")
        .file("crds/widgets.yaml", crd(GROUP))
        .template("facts", FACTS)
        .template("random", RANDOM)
        .template("widget", widget(GROUP))
        .template("web", deployment("web", "web:{{ .Values.tag }}"))
        .template("by-version", config_map(&format!("only-in-{version}"), "a"))
        .template("kept", json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "kept", "annotations": kept}}));
    for event in ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete"] {
        chart =
            chart.template(event, hook(job(&format!("hook-{event}"), "task"), &format!("{event} 1 hook-succeeded")));
    }
    let every_time = "pre-install,post-upgrade,pre-delete";
    chart
        .template("first", hook(config_map("hook-z-first", "{{ .Values.tag }}"), &format!("{every_time} -5")))
        .template(
            "same-weight",
            hook(config_map("hook-a", "a"), &format!("{every_time} 1 before-hook-creation,hook-succeeded")),
        )
        .template("rollback", hook(config_map("hook-never", "a"), "pre-rollback,post-rollback"))
        .template("test", hook(job("hook-test", "task"), "test"))
}

/// Without what one cluster or one tool adds, and with the length of a random value in its place.
fn objects(cluster: &Cluster) -> BTreeMap<String, Value> {
    let resources = ["configmaps", "secrets", "serviceaccounts", "deployments", "jobs", "widgets.same.example"];
    let mut all: Vec<_> = resources.iter().flat_map(|resource| cluster.list(resource, NAME)).collect();
    all.extend(
        cluster.list("crd", "").into_iter().filter(|crd| crd["spec"]["group"].as_str().unwrap().ends_with(GROUP)),
    );
    all.push(cluster.get("namespace", "", NAME));
    all.retain(|object| object["type"] != "helm.sh/release.v1" && object["metadata"]["name"] != "kube-root-ca.crt");
    let plain = |mut object: Value| {
        let uid = object["metadata"]["uid"].as_str().unwrap().to_owned();
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| ["name", "labels", "annotations"].contains(&field.as_str()));
        for marks in metadata.values_mut().filter_map(Value::as_object_mut) {
            marks.remove("pennant.dev/managed");
        }
        metadata.retain(|_, value| *value != json!({}));
        object["status"] = Value::Null;
        if object["metadata"]["name"] == "random" {
            object["data"].as_object_mut().unwrap().values_mut().for_each(|it| *it = json!(it.as_str().unwrap().len()));
        }
        let name = format!("{} {}", object["kind"], object["metadata"]["name"]);
        (name, serde_json::from_str(&object.to_string().replace(&uid, "UID")).unwrap())
    };
    all.into_iter().map(plain).collect()
}

/// Does a step both ways, and compares the objects, and the order of the hooks around the Deployment's write.
#[track_caller]
fn compare(by_helm: &[&[&str]], through_pennant: impl FnOnce()) -> Vec<String> {
    let (helms, ours): (&Cluster, &Cluster) = (hub(), member());
    let marks = [helms.audit_mark(), ours.audit_mark()];
    thread::scope(|scope| {
        scope.spawn(|| by_helm.iter().for_each(|line| drop(helms.helm(line.iter().chain(&["-n", NAME])).ok())));
        through_pennant();
    });
    let order = |cluster, mark| {
        let mut writes = writes(cluster, mark, NAME, |name| name.starts_with("hook-") || name == "web");
        writes.dedup();
        writes
    };
    eventually("both clusters have the same objects, and have run the same hooks", || {
        let (theirs, own) = (objects(helms), objects(ours));
        let differing = theirs.keys().chain(own.keys()).find(|name| theirs.get(*name) != own.get(*name));
        let both =
            differing.map(|name| format!("{name}\nHelm:    {:?}\nPennant: {:?}", theirs.get(name), own.get(name)));
        holds(both.is_none(), both.unwrap_or_default())?;
        let (theirs, own) = (order(helms, marks[0]), order(ours, marks[1]));
        holds(theirs == own, format!("\nHelm:    {theirs:?}\nPennant: {own:?}")).map(|()| own)
    })
}

#[test]
fn installing_upgrading_and_removing_give_what_helm_gives() {
    let placed = calm::placed(NAME);
    for cluster in [hub(), member()] {
        let mut site = config_map("same-site", "by the sea");
        site["metadata"]["namespace"] = json!("default");
        cluster.apply(&site);
    }
    // Helm may read discovery before that shows a CRD which it has just made, so there it finds this one ready.
    hub().apply(&crd(GROUP));
    eventually("the kind is served", || {
        holds(hub().kubectl(["api-resources"]).run().stdout.contains(GROUP), "it is not")
    });
    let step = |version: &str, values: Value| {
        let chart = chart(version).file("test-values.json", &values);
        let file = format!("{}/test-values.json", chart.path());
        let upgrade = ["upgrade", "--install", "--create-namespace", NAME, chart.path(), "-f", &file];
        compare(&[&upgrade, &["test", NAME]], || {
            placed.apply(json!({"charts": [placed.entry(&chart, json!({"values": values, "test": true}))]}));
            placed.wait(|placement| placement["status"]["charts"][0]["version"] == version);
            placed.ready();
        })
    };

    let order = step(
        "1.0.0",
        json!({"tag": 1, "removed": null, "sizes": {"b": 3}, "db": {"size": 5}, "global": {"site": "eu"}}),
    );
    let expected = "+hook-z-first +hook-a +hook-pre-install -hook-pre-install -hook-a +web +hook-post-install -hook-post-install +hook-test";
    assert_eq!(order.join(" "), expected);
    let facts = placed.get("configmap", "facts");
    assert_eq!((&facts["data"]["lookedUp"], &facts["data"]["hasOwnCrd"]), (&json!("by the sea"), &json!("true")));
    let before = placed.get("secret", "random");

    let order = step("2.0.0", json!({"tag": 2}));
    assert!(order.contains(&"+hook-pre-upgrade".into()) && order.contains(&"+hook-post-upgrade".into()), "{order:?}");
    let after = placed.get("secret", "random");
    assert!(after["data"]["kept"] == before["data"]["kept"] && after["data"]["fresh"] != before["data"]["fresh"]);

    let order = compare(&[&["uninstall", NAME]], || placed.delete());
    assert!(order.join(" ").ends_with("-hook-a -web +hook-post-delete -hook-post-delete"), "{order:?}");
    assert!(placed.has("serviceaccount", "kept"));
    let state = member().list_labelled("secrets", "pennant-agent-state", &format!("pennant.dev/release={NAME}"));
    assert_eq!(state, [Value::Null; 0]);
}
