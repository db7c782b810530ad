//! Charts, rendered by the Helm in the agent's own pod.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::{images::BUSYBOX, shop::NAMESPACE, whole::WholeCluster};

const NAME: &str = "add-on";

/// With `greedy`, it keeps 4 GB of text.
const SETTINGS: &str = r#"{{- if .Values.greedy }}
{{- $kept := dict }}
{{- range $number := until 400 }}{{ $_ := set $kept (toString $number) (repeat 10000000 "x") }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  greeting: {{ .Values.greeting }}
  cluster: {{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}
"#;

const HOOK: &str = r#"apiVersion: batch/v1
kind: Job
metadata:
  name: greet
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: greet
          image: {{ .Values.image }}
          command: [sh, -c, "echo $greeting"]
          envFrom: [{configMapRef: {name: settings}}]
"#;

fn place(hub: &Api, source: &Value, greeting: &str, greedy: bool) {
    let values = json!({"image": BUSYBOX, "greeting": greeting, "greedy": greedy});
    let chart = json!({"name": NAME, "namespace": NAME, "createNamespace": true, "source": source, "values": values});
    hub.apply(&json!({
        "apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": NAME},
        "spec": {"clusterSelector": {"matchLabels": {}}, "charts": [chart], "policy": {"deletion": "None"}},
    }));
}

/// The agent's container, with its id and its count of restarts.
fn agent(member: &WholeCluster) -> Value {
    let pod = member.pods(Role::Agent).remove(0);
    assert_eq!(pod["spec"]["containers"][0]["resources"]["limits"]["memory"], "512Mi");
    pod["status"]["containerStatuses"][0].clone()
}

pub fn render_run_a_hook_and_survive_a_greedy_template(hub: &WholeCluster, member: &WholeCluster) {
    let before = agent(member);
    let source =
        PackedChart::new(NAME, &[("templates/settings.yaml", SETTINGS), ("templates/hook.yaml", HOOK)]).store(hub);
    let settings = || member.get("configmap", NAME, "settings")["data"].take();
    place(hub, &source, "hello", false);
    hub.wait_condition("crp", "", NAME, "Ready");
    assert_eq!(settings()["cluster"], member.get("namespace", "", "kube-system")["metadata"]["uid"]);
    assert_eq!(member.kubectl(["-n", NAME, "logs", "job/greet"]).ok(), "hello\n");

    place(hub, &source, "never", true);
    let work = hub.wait_reason("work", NAMESPACE, NAME, "Ready", "RenderFailed");
    let message = &condition(&work, "Ready")["message"];
    // Three quarters of the container's limit, which shows that the agent has found that.
    assert!(message.to_string().contains("more than 384 MiB of memory"), "{message}");
    assert_eq!(settings()["greeting"], "hello");

    place(hub, &source, "again", false);
    hub.wait_condition("crp", "", NAME, "Ready");
    assert_eq!(settings()["greeting"], "again");
    assert_eq!(agent(member), before);
    hub.delete("crp", "", NAME);
}
