//! `pennant kubeconfig` and `pennant logs`.

use std::{fs, sync::LazyLock};

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::scene::*;

const BOTH: &str = "--clusters=env in (prod,dev)";

/// The pod `web` with a log, on both members.
fn logging(namespace: &str) {
    LazyLock::force(&LOG_SERVERS);
    for member in &FLEET.members {
        member.create_namespace(namespace);
        member.create(&LogServer::pod(namespace, "web"));
        member.wait_condition("pod", namespace, "web", "Ready");
    }
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    lines
}

#[test]
fn the_kubeconfig_has_a_context_for_each_member_and_works_from_any_folder() {
    let folder = scratch("home");
    fs::write(folder.join("ca.crt"), FLEET.hub.ca()).unwrap();
    let mut own = yaml(&fs::read_to_string(FLEET.hub.kubeconfig()).unwrap());
    own["clusters"][0]["cluster"] = json!({"server": FLEET.hub.server() + "/", "certificate-authority": "ca.crt"});
    fs::write(folder.join("config"), own.to_string()).unwrap();
    // As a path from where the command runs.
    let relative = format!("{}{}/config", "../".repeat(repo("").components().count()), folder.display());
    let file = scratch_file("fleet.kubeconfig", FLEET.pennant(["kubeconfig", BOTH, "--kubeconfig", &relative]).ok());

    let kubectl = |line: &str| FLEET.kubectl(["--kubeconfig", &file]).args(line.split(' '));
    assert_eq!(kubectl("config get-contexts -o name").ok(), "eu-1\nhome\n");
    assert_says(&kubectl("config current-context").fails(), "not set");
    for member in &FLEET.members {
        let uid =
            kubectl(&format!("--context {} get namespace kube-system -o jsonpath={{.metadata.uid}}", member.name));
        assert_eq!(uid.ok(), member.get("namespace", "", "kube-system")["metadata"]["uid"]);
    }
    assert_says(&FLEET.pennant(["kubeconfig", "--context=eu-1"]).fails(), "this cluster has no gateway");
    assert_says(
        &FLEET.pennant(["kubeconfig", "--cluster=eu-2"]).fails(),
        "the hub has no member eu-2; did you mean eu-1?",
    );
    assert_says(&FLEET.pennant(["kubeconfig", "--clusters=env=prd"]).fails(), "no member whose labels match env=prd");

    let on_member = |args: &[&str]| FLEET.pennant(args).args(["--kubeconfig", &file]);
    assert_says(&on_member(&["logs", "web", "--context=eu-1"]).fails(), "leads through the gateway to a member");
    shop(FLEET.member("eu-1"), "adopted");
    FLEET.member("eu-1").kubectl(["-n", "adopted", "create", "configmap", "settings"]).ok();
    let adopted = on_member(&["adopt", "adopted", "--member-context=eu-1", "--clusters="]).run();
    assert!(adopted.stdout.contains("settings") && adopted.stderr.contains("secrets"), "{adopted}");
}

#[test]
fn logs_come_from_every_cluster_with_kubectls_flags() {
    logging("logged");
    let logs = |flags: &[&str]| FLEET.pennant(["logs", "-n", "logged"]).args(flags);
    let expected = ["eu-1/web/main asked for timestamps=true", "home/web/main asked for timestamps=true"];
    assert_eq!(sorted(&logs(&["-l", "app=web", BOTH]).ok()), expected);
    assert_eq!(
        logs(&["pod/web", "--cluster=home", "-c", "main", "--since=5m", "--tail=7", "--timestamps"]).ok(),
        "home/web/main 2030-01-02T03:04:05.000000006Z asked for sinceSeconds=300&tailLines=7&timestamps=true\n"
    );
    let line: Value = serde_json::from_str(&logs(&["web", "--cluster=home", "-o", "json"]).ok()).unwrap();
    assert_eq!((&line["cluster"], &line["message"]), (&json!("home"), &json!("asked for timestamps=true")));

    let member = FLEET.member("eu-1");
    let mut template = LogServer::pod("logged", "");
    template["metadata"] = json!({"labels": {"app": "crasher"}, "annotations": {kubelet::STATE: "broken"}});
    let spec = json!({"selector": {"matchLabels": {"app": "crasher"}}, "template": {"metadata": template["metadata"], "spec": template["spec"]}});
    member.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "crasher", "namespace": "logged"}, "spec": spec}));
    eventually("only the Deployment's pod has a previous log", || {
        let output = logs(&["deploy/crasher", "--previous", BOTH]).run();
        let is_its = |line: &str| line.starts_with("eu-1/crasher-") && line.contains("previous=true");
        holds(output.code == 0 && output.stdout.lines().map(is_its).eq([true]), output)
    });

    member.create(&LogServer::pod("logged", "gone"));
    member.wait_condition("pod", "logged", "gone", "Ready");
    let gone = logs(&["gone", BOTH]).run();
    assert!(gone.code == 3 && gone.stdout.is_empty() && gone.stderr.contains("no longer has this log"), "{gone}");
    assert_says(&logs(&["deploy/wbe", BOTH]).fails(), "no cluster that answered has a pod for deployment/wbe");
    assert_says(&logs(&["web", "-c", "mian", BOTH]).fails(), "none of these pods has a container mian");
    assert_says(&logs(&[BOTH]).fails(), "<POD|--selector <SELECTOR>>");
}

#[test]
fn logs_name_the_clusters_that_they_miss_and_exit_with_3() {
    logging("partial");
    FLEET.hub.apply(&registration("closed", &[]));
    let output = eventually("the gateway knows the member", || {
        let output = FLEET.pennant(["logs", "-n", "partial", "web", "--cluster=eu-1,closed"]).run();
        holds(output.code == 3, &output).map(|()| output)
    });
    assert_says(&output.stdout, "eu-1/web/main ");
    assert_says(&output.stderr, "warning: cluster closed: the member closed has the gateway's level None");
}

#[test]
fn a_team_follows_its_namespace_and_gets_new_pods_once() {
    logging("followed");
    FLEET.hub.kubectl(["annotate", "namespace", "followed", "pennant.dev/query-clusters=env=prod"]).ok();
    let follower = user(&FLEET.hub, "follower", "pennant:gateway-reader", "followed");
    assert_says(&follower.pennant(["logs", "-n", "default", "web"]).fails(), "pennant:gateway-reader");
    let logs = follower.pennant(["-n", "followed", "logs", "-l", "app=web", "-f", "--tail=5"]).spawn("logs");
    logs.wait_log("eu-1/web/main asked for follow=true&tailLines=5&timestamps=true");

    // This kubelet ends each stream at once, and repeats its line in the next.
    let member = FLEET.member("eu-1");
    let mark = member.audit_mark();
    member.create(&LogServer::pod("followed", "later"));
    logs.wait_log("eu-1/later/main asked for follow=true&timestamps=true");
    eventually("the streams are opened again", || {
        let resumed = member.requests_since(mark).into_iter().filter(|request| request.uri.contains("sinceTime=2030"));
        holds(resumed.count() >= 4, "too few")
    });
    assert_eq!(logs.logs().lines().count(), 2, "{}", logs.logs());
}
