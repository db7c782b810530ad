//! `pennant adopt`.

use pennant_testbed::yaml;
use serde_json::json;

use crate::scene::*;

const MORE: &str = "---
{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: legacy}, stringData: {k: hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: legacy}, data: {'on': 'no', mode: '0644'}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: legacy},
 spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: legacy},
 spec: {schedule: '0 0 1 1 *', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: legacy},
 spec: {replicas: 0, selector: {matchLabels: {app: db}},
   volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
   template: {metadata: {labels: {app: db}}, spec: {containers: [{name: a, image: 'a:1'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: legacy}, spec: {containers: [{name: a, image: 'a:1'}]}}
";

#[test]
fn a_live_namespace_gives_a_placement_that_takes_it_over_with_no_diff() {
    let member = member();
    open_shop(member, "legacy");
    member.kubectl(["apply", "-f", "-"]).stdin(MORE).ok();
    member.kubectl(["-n", "legacy", "rollout", "restart", "sts/db"]).ok();
    member.wait_condition("job", "legacy", "migrate", "Complete");
    member.wait_condition("pod", "legacy", "bare", "Ready");
    let state = || {
        let objects = ["deploy", "svc", "pod", "cm", "secret", "job", "cronjob", "sts"]
            .map(|resource| member.list(resource, "legacy"))
            .concat();
        objects
            .iter()
            .map(|object| {
                json!([object["metadata"]["uid"], object["metadata"]["generation"], object["spec"], object["data"]])
            })
            .collect::<Vec<_>>()
    };
    let before = state();
    let adopt =
        FLEET.pennant(["adopt", "legacy", "--member-context", "eu-1", "--clusters", "pennant.dev/cluster=eu-1"]);

    let careful = adopt.run();
    assert!(careful.code == 0 && careful.stderr.contains("Secret legacy/password: left out"), "{careful}");
    assert!(!careful.stdout.contains("kind: Secret"));
    let printed = adopt.args(["--include-secrets"]).ok();
    assert_eq!(yaml(&printed)["spec"]["policy"], json!({"takeover": "IfNoDiff"}));

    assert!(!printed.contains("restartedAt"), "{printed}");

    hub().kubectl(["apply", "-f", "-"]).stdin(printed).ok();
    let placed = Placed { hub: hub(), name: "legacy" };
    placed.ready();
    let entries = placed.work("eu-1")["status"]["manifestConditions"].take();
    assert_eq!(entries.as_array().unwrap().iter().map(|entry| &entry["origin"]).collect::<Vec<_>>(), ["Adopted"; 9]);
    assert_eq!(state(), before);
}

#[test]
fn a_wrong_namespace_or_context_is_named() {
    let error =
        |namespace, context| FLEET.pennant(["adopt", namespace, "--member-context", context, "--clusters", ""]).fails();
    assert!(error("absent", "eu-1").contains("context eu-1 has no namespace absent"));
    assert!(error("default", "eu-2").contains("no context \"eu-2\""));
    assert!(error("pennant-agent", "eu-1").contains("Pennant's own"));
}

#[test]
fn a_kubeconfig_of_the_member_needs_no_context() {
    member().create_namespace("current");
    member().create(&config_map("current", "found", "1"));
    let adopt = FLEET.pennant(["adopt", "current", "--clusters", ""]);
    assert!(adopt.clone().args(["--member-kubeconfig", member().kubeconfig()]).ok().contains("name: found"));
    let printed = adopt.clone().args(["--member-context", "eu-1", "--policy", "drift=Report"]).ok();
    assert_eq!(yaml(&printed)["spec"]["policy"], json!({"takeover": "IfNoDiff", "drift": "Report"}));
    assert!(adopt.fails().contains("--member-context"));
}
