//! Stages that wait for a person, and what that person can do.

use pennant_testbed::{Api, condition, eventually, holds, read, simulated::BROKEN, yaml};
use serde_json::{Value, json};

use super::{stage, states};
use crate::scene::*;

fn manual() -> Value {
    json!({"approval": "Manual"})
}

fn approval(placement: &str, by: &str, digest: &Value) -> Value {
    let mut approval = yaml(&read("config/samples/approval.yaml"));
    approval["metadata"]["name"] = format!("{placement}-by-hand").into();
    approval["spec"] = json!({"placement": placement, "stage": "prod", "by": by, "digest": digest});
    approval
}

#[track_caller]
fn wait_for_approvals(placement: &str, count: usize) {
    eventually(&format!("{placement} has {count} Approvals"), || {
        let mut all = hub().list("approvals", "pennant-fleet");
        all.retain(|approval| approval["spec"]["placement"] == placement);
        holds(all.len() == count, json!(all))
    });
}

fn approver(user: &str) -> Api {
    hub().kubectl(["create", "clusterrolebinding", user, "--clusterrole=pennant:approver", "--user", user]).ok();
    let approver = hub().as_user(user, &[]);
    eventually("the role is in force", || approver.try_list("approvals", "pennant-fleet", ""));
    approver
}

#[test]
fn each_manual_stage_waits_for_an_approval_of_this_very_revision() {
    group("signed", 3);
    let stages = [stage("first", "signed-0", manual()), stage("prod", "signed-1", manual())];
    let placed = place("signed", for_group("signed", "1", json!({"stages": stages, "progressDeadline": "1ms"})));
    let waiting = placed.says("AwaitingApproval", "pennant approve signed first");
    assert_eq!(states(&waiting), ["AwaitingApproval", "Pending", "Pending"]);
    assert_eq!(condition(&waiting, "Stalled")["status"], "False");
    assert!(placed.works().is_empty());

    placed.change(json!({"rollout": {"progressDeadline": "10m"}}));
    placed.approve("first");
    let halfway = placed.says("AwaitingApproval", "pennant approve signed prod");
    let counts =
        json!({"name": "first", "state": "Complete", "selected": 1, "updated": 1, "applied": 1, "available": 1});
    assert_eq!(halfway["status"]["stages"][0], counts);
    assert!(halfway["status"]["rollout"]["settledThrough"].is_null());
    placed.approve("prod");
    let first = placed.ready();
    assert_eq!(states(&first), ["Complete"; 3]);
    assert!(hub().pennant(["approve", "signed", "prod"]).ok().contains("already approved"));

    // An approval may come early, and the next revision needs its own.
    let second = placed.release("2");
    wait_for_approvals("signed", 0);
    let reviewed = first["status"]["digest"].as_str().unwrap();
    assert!(hub().pennant(["approve", "signed", "prod", "--digest", reviewed]).fails().contains("has changed"));
    placed.approve("prod");
    placed.says("AwaitingApproval", "pennant approve signed first");
    placed.keeps_from("signed-1", &second);
    placed.approve("first");
    placed.ready();

    assert!(hub().pennant(["approve", "signed", "prd"]).fails().contains("those to approve are: first, prod"));
    assert!(hub().pennant(["approve", "signd", "prod"]).fails().contains("did you mean signed?"));
    placed.delete();
    wait_for_approvals("signed", 0);
}

#[test]
fn a_broken_cluster_waits_for_its_approval_and_holds_up_no_earlier_stage() {
    group("mended", 2);
    let stages = [stage("canary", "mended-0", json!({})), stage("prod", "mended-1", manual())];
    let mut spec = for_group("mended", "1", json!({"stages": stages, "maxUnavailable": 1}));
    let patch = json!([{"op": "add", "path": "/data/more", "value": BROKEN}]);
    let only_prod = labelled("pennant.dev/cluster", "mended-1");
    spec["overrides"] = json!([{"clusterSelector": only_prod, "target": {"kind": "ConfigMap"}, "patch": patch}]);
    let placed = place("mended", spec);
    placed.approve("prod");
    placed.has_problems(&[("mended-1", "Unavailable")]);

    placed.change(json!({"overrides": null, "manifests": [config_map("default", "mended", "2")]}));
    let fix = revision(&placed.says("AwaitingApproval", "pennant approve mended prod"));
    assert_eq!(placed.revisions_on("mended-0"), [fix.as_str()]);
    placed.keeps_from("mended-1", &fix);
    placed.approve("prod");
    placed.ready();
}

#[test]
fn an_approver_approves_under_their_own_name_and_can_do_nothing_else() {
    group("four-eyes", 1);
    let rollout = json!({"stages": [stage("prod", "four-eyes-0", manual())]});
    let placed = place("four-eyes", for_group("four-eyes", "1", rollout));
    let waiting = placed.says("AwaitingApproval", "");
    let digest = &waiting["status"]["digest"];
    let ada = approver("ada@example.com");

    let refused = |object: &Value| ada.try_create(object).unwrap_err().to_string();
    assert!(refused(&approval("four-eyes", "bob", digest)).contains("your own user name, ada@example.com"));
    assert!(refused(&approval("four-eyes", "ada@example.com", &json!("1a2b3c4d"))).contains("status.digest"));
    let mut elsewhere = approval("four-eyes", "ada@example.com", digest);
    elsewhere["metadata"]["namespace"] = "default".into();
    assert!(refused(&elsewhere).contains("only in the namespace pennant-fleet"));

    let wrong = ada.create(&approval("four-eyes", "ada@example.com", &json!("0".repeat(64))));
    let name = wrong["metadata"]["name"].as_str().unwrap();
    placed.keeps_from("four-eyes-0", &revision(&waiting));
    let correction = json!({"spec": {"digest": digest}});
    assert!(
        hub().try_patch("approvals", "pennant-fleet", name, &correction).unwrap_err().to_string().contains("immutable")
    );

    let member = "pennant-member-four-eyes-0";
    let unchanged = json!({"metadata": {"labels": {"a": "b"}}});
    let status = format!("{}/status", hub().path("crp", "", "four-eyes"));
    let query = yaml(&read("config/samples/query-nodes-not-ready.yaml"));
    let as_hub = hub().as_account("pennant-system", "pennant-hub");
    let by_hub = approval("other", "system:serviceaccount:pennant-system:pennant-hub", digest);
    for (what, refusal) in [
        ("read a Secret", ada.try_get("secrets", member, "pennant-credential").err()),
        ("list Secrets", ada.try_list("secrets", "", "").err()),
        ("read stored content", ada.try_list("secrets", "pennant-content", "").err()),
        ("read ConfigMaps", ada.try_list("configmaps", "default", "").err()),
        ("read Works", ada.try_list("works", member, "").err()),
        ("create a placement", ada.try_create(&placement("mine", for_group("none", "1", json!({})))).err()),
        ("edit a placement", ada.try_patch("crp", "", "four-eyes", &unchanged).err()),
        ("write its status", ada.request("PATCH", &status, Some(("application/merge-patch+json", &json!({})))).err()),
        ("delete a placement", ada.try_delete("crp", "", "four-eyes").err()),
        ("change a registration", ada.try_patch("creg", "", "four-eyes-0", &unchanged).err()),
        ("query the members", ada.try_create(&query).err()),
        ("edit an Approval", ada.try_patch("approvals", "pennant-fleet", name, &unchanged).err()),
        ("delete an Approval", ada.try_delete("approvals", "pennant-fleet", name).err()),
        ("approve as the hub", as_hub.try_create(&by_hub).err()),
    ] {
        assert_eq!(refusal.map(|error| error.code), Some(403), "{what}");
    }

    let printed: Value =
        serde_json::from_str(&ada.pennant(["approve", "four-eyes", "prod", "-o", "json"]).ok()).unwrap();
    assert_eq!(printed["spec"], approval("four-eyes", "ada@example.com", digest)["spec"]);
    placed.ready();
}

#[test]
fn the_samples_are_accepted() {
    hub().kubectl(["create", "--dry-run=server", "-f", "-"]).stdin(read("config/samples/placement-gates.yaml")).ok();
    hub()
        .kubectl(["create", "--dry-run=server", "-f", "-"])
        .stdin(read("config/samples/registration-windows.yaml"))
        .ok();
    approver("ann@example.com").create(&yaml(&read("config/samples/approval.yaml")));
}
