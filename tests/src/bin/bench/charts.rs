//! A chart on real members against `helm install`, what the hub stores of it, and what Helm adds to agent and image.

use std::{fs, thread, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_api::{names::CONTENT_NAMESPACE, work::ARCHIVE_KEY};
use pennant_testbed::{
    figures::{Figure, Samples, Scale},
    simulated::Simulation,
    *,
};
use serde_json::{Value, json};

const VALUES: &str = "parts: 10\nimage: web:1\n";

/// No pod runs, so that neither side waits for a kubelet.
const PARTS: &str = r#"{{- range $number := until (int .Values.parts) }}
{{- $name := printf "%s-%d" $.Release.Name $number }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) (lookup "v1" "Secret" $.Release.Namespace $name) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data:
  kubernetes: {{ $.Capabilities.KubeVersion.Version }}
  settings: {{ $.Files.Get "settings.txt" | trunc 10000 | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec: {serviceAccountName: {{ $name }}, containers: [{name: web, image: "{{ $.Values.image }}"}]}
{{- end }}
"#;

pub fn run(scale: Scale) {
    // Random, so that the archive has the size of a real chart's.
    let mut random = fastrand::Rng::with_seed(1);
    let settings: String = (0..130_000).map(|_| random.alphanumeric()).collect();
    let files = [("values.yaml", VALUES), ("settings.txt", &settings), ("templates/parts.yaml", PARTS)];
    let chart = PackedChart::new("add-on", &files);
    install(scale, &chart);
    store(scale, &chart);

    let archive = scratch_file("image.tar", "");
    Cmd::new(repo("hack/image")).args(["--binary", &pennant_binary().to_string_lossy(), "--output", &archive]).ok();
    let bytes = fs::metadata(&archive).expect("the image").len();
    Figure::new("image, compressed", bytes as f64 / 1e6, "MB").at_most(35.0).print();
}

fn placement(name: &str, source: &Value) -> Value {
    let chart = json!({"name": name, "namespace": name, "createNamespace": true, "source": source});
    let spec =
        json!({"clusterSelector": {"matchLabels": {}}, "charts": [chart], "rollout": {"maxUnavailable": "100%"}});
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": name}, "spec": spec})
}

fn install(scale: Scale, chart: &PackedChart) {
    let own = |name: &str| Cluster::with(name).without_audit();
    let names = ["a", "b", "c"].into_iter().take(scale.pick(3, 1));
    let fleet = names
        .fold(Fleet::with().hub(own("hub")), |fleet, name| fleet.member_with(registration(name, &[]), own(name)))
        .start();
    let source = chart.store(&fleet.hub);
    let [mut helm, mut placed] = <[Samples; 2]>::default();
    for round in 0..scale.pick(5, 1) {
        helm.time(|| helm_on_all(&fleet, &format!("helm-{round}"), chart));
        let name = format!("placed-{round}");
        placed.time(|| {
            fleet.hub.create(&placement(&name, &source));
            wait_until_ready(&fleet.hub, &name);
        });
    }
    let title = format!("a chart is Ready on {}", pennant_runtime::text::count(fleet.members.len(), "member"));
    Figure::time(&title, placed.median()).against("helm install on each", helm.median()).print();
    let beyond = (placed.median().as_secs_f64() - helm.median().as_secs_f64()) * 1e3;
    Figure::new("beyond helm install", beyond, "ms").at_most(1000.0).print();
    let largest = fleet.members.iter().map(|member| member.agent.rss()).max().expect("a member");
    Figure::mebibytes("agent after its renders", largest).at_most(32.0).print();
}

fn helm_on_all(fleet: &Fleet, name: &str, chart: &PackedChart) {
    thread::scope(|scope| {
        for member in &fleet.members {
            scope.spawn(|| member.helm(["install", name, &chart.path, "-n", name, "--create-namespace"]).ok());
        }
    });
}

/// Looks far more often than `eventually`, whose pauses would show in the figure.
fn wait_until_ready(hub: &Api, name: &str) {
    let is_ready = || condition(&hub.get("crp", "", name), "Ready")["status"] == "True";
    for _ in 0..1000 {
        if is_ready() {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
    hub.wait_condition("crp", "", name, "Ready");
}

fn store(scale: Scale, chart: &PackedChart) {
    let fleet = Fleet::with().hub(Cluster::with("hub").without_audit().without_controllers()).start();
    let hub = &fleet.hub;
    let members = Simulation::start(hub);
    let count = members.join_many("member", scale.pick(100, 5), &[]).len();
    hub.create(&placement("stored", &chart.store(hub)));
    eventually("every member has its Work", || {
        let available = members.history("stored").available();
        holds(available == count, available)
    });
    let size = |secret: &Value| {
        BASE64_STANDARD.decode(secret["data"][ARCHIVE_KEY].as_str().unwrap_or_default()).unwrap().len()
    };
    let stored: usize = hub.list("secrets", CONTENT_NAMESPACE).iter().map(size).sum();
    let archive = fs::metadata(&chart.path).expect("the archive").len() as f64 / 1e3;
    Figure::new(&format!("stored of the chart for {count} simulated members"), stored as f64 / 1e3, "kB")
        .against_value("its archive", archive)
        .at_most(1.0)
        .print();
    let work = hub.list("work", "")[0]["spec"].to_string();
    Figure::new("the spec of each member's Work", work.len() as f64 / 1e3, "kB").print();
}
