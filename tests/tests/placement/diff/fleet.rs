//! A diff over many clusters: grouping, clusters gained and lost, and those that do not answer. And one from CI.

use pennant_testbed::{
    Cmd, eventually, holds, pennant_binary, read, registration, scratch, simulated::State, tool, yaml,
};
use serde_json::json;

use super::*;

#[test]
fn the_job_in_the_gitops_page_posts_the_diff() {
    let page = read("docs/gitops.md");
    let workflow =
        yaml(page.split_once("```yaml\n# .github").unwrap().1.split_once('\n').unwrap().1.split_once("```").unwrap().0);
    let folder = scratch("job");
    std::fs::create_dir(folder.join("fleet")).unwrap();
    let proposed = on_member("diff-job", json!({"manifests": [config_map("default", "diff-job", "1")]}));
    std::fs::write(folder.join("fleet/shop.yaml"), proposed.to_string()).unwrap();
    std::fs::write(folder.join("fleet/kustomization.yaml"), "resources: [shop.yaml]").unwrap();
    let programs =
        r#"cd "$RUNNER_TEMP"; pennant() { "$PENNANT" "$@"; }; kubectl() { "$KUBECTL" "$@"; }; gh() { cat "$5"; }"#;
    let script = format!("{programs}\n{}", workflow["jobs"]["diff"]["steps"][1]["run"].as_str().unwrap());
    let job = Cmd::new("bash").args(["-ec", &script]).env("RUNNER_TEMP", &folder).env("PULL_REQUEST", "1");
    let job = job.env("PENNANT", pennant_binary()).env("KUBECTL", tool("kubectl"));
    let posted = job.env("HUB_KUBECONFIG", std::fs::read_to_string(CI.kubeconfig()).unwrap()).ok();
    assert!(posted.contains("+ ConfigMap default/diff-job   created"), "{posted}");
}

#[test]
fn equal_clusters_are_grouped_and_a_missing_one_is_named() {
    let here = "diff-many";
    let clusters = group(here, 6);
    let live = placement(here, for_group(here, "1", json!({"maxUnavailable": "100%"})));
    deliver(&live);
    let only = |cluster: &str| labelled("pennant.dev/cluster", cluster);
    let patch = |path: &str| json!([{"op": "replace", "path": path, "value": "own"}]);
    let overrides = json!([{"clusterSelector": only(&clusters[4]), "patch": patch("/data/k")}]);
    let proposed = edited(&live, json!({"manifests": [config_map("default", here, "2")], "overrides": overrides}));
    let text = run_as(hub(), std::slice::from_ref(&proposed), &[]);
    let expected = "\
5 clusters (diff-many-0, diff-many-1, diff-many-2, diff-many-3, diff-many-5)
  ~ ConfigMap default/diff-many   /data/k   1 → 2
1 cluster (diff-many-4)
  ~ ConfigMap default/diff-many   /data/k   1 → own
diff-many: of 6 clusters, 6 would change
";
    assert_eq!((text.code, text.stdout.as_str()), (1, expected));
    let failing =
        edited(&live, json!({"overrides": [{"clusterSelector": only(&clusters[4]), "patch": patch("/absent")}]}));
    diff(&[failing]).is(2, &[]).says("OverrideFailed");
    let idle = edited(&live, json!({"overrides": [{"target": {"name": "misspelt"}, "patch": patch("/data/k")}]}));
    diff(&[idle]).is(0, &[]).says("the target of overrides[0] matches no object");
    let one = edited(&live, json!({"clusterSelector": only(&clusters[0])}));
    diff(&[one]).is(1, &["Delete ConfigMap/diff-many"]).says("5 of 6 clusters stop matching");

    hub().patch("creg", "", &clusters[2], &json!({"spec": {"frozen": true}}));
    eventually("a frozen cluster is named", || {
        let text = diff(std::slice::from_ref(&proposed)).text;
        holds(text.contains("while they are frozen: diff-many-2"), text)
    });

    SIMULATED.set(&clusters[0], State::Mute);
    hub().apply(&registration("diff-many-new", &[("group", here)]));
    let report = json!({"id": format!("simulated-{}", clusters[1]), "features": ["workload.charts"]});
    let old = json!({"metadata": {"annotations": {"pennant.dev/report": report.to_string()}}});
    hub().patch("lease", &format!("pennant-member-{}", clusters[1]), "pennant-heartbeat", &old);
    hub().wait_for("creg", "", &clusters[1], |member| member["status"]["member"]["features"] == report["features"]);
    eventually("each missing cluster is named with its reason", || {
        let seen = run_as(hub(), std::slice::from_ref(&proposed), &["--timeout", "2s"]);
        let lines =
            ["diff-many-0 (NoReport", "diff-many-1 (AgentTooOld", "diff-many-new (NotJoined), and would be gained"];
        let names_all = lines.iter().all(|line| seen.stdout.contains(&format!("1 cluster did not answer: {line}")));
        holds(seen.code == 3 && names_all && seen.stdout.contains("4 would change, 3 missing"), seen)
    });
    SIMULATED.set(&clusters[0], State::Healthy);
    hub().delete("creg", "", "diff-many-new");
}
