//! What is done to a hub that these tests use in turns: restarts, failing writes, lost rights, lost CRDs.

use pennant_testbed::{
    Fleet, InTurns, consistently, eventually, free_port, holds, registration,
    simulated::{BROKEN, Simulation, State},
};
use serde_json::{Value, json};

use crate::scene::*;

const READ_ROLE: &str = "pennant:hub";

struct DisruptedHub {
    fleet: Fleet,
    members: Simulation,
}

static DISRUPTED: InTurns<DisruptedHub> = InTurns::new(|| {
    let fleet = Fleet::with().hub_member_with(registration("home", &[("real", "yes")])).start();
    let members = Simulation::start(&fleet.hub);
    DisruptedHub { fleet, members }
});

impl DisruptedHub {
    /// Joins `NAME-0` to `NAME-5`, and returns once a placement with a budget of two is ready on them.
    fn place_on_six<'a>(&'a self, name: &'a str) -> Placed<'a> {
        self.members.join_many(name, 6, &[("group", name)]);
        let placed = Placed::on(&self.fleet.hub, name, for_group(name, "1", json!({"maxUnavailable": 2})));
        placed.ready();
        placed
    }
}

#[test]
fn a_restart_in_mid_rollout_changes_nothing() {
    let turn = DISRUPTED.take();
    let DisruptedHub { fleet, members } = &*turn;
    let edge = turn.place_on_six("edge");
    members.set("edge-2", State::Mute);
    members.set("edge-3", State::Mute);
    let halfway = edge.release("2");
    let counts = json!({"selected": 6, "updated": 4, "applied": 2, "available": 4});
    let before = edge.wait(|placement| placement["status"]["clusters"] == counts)["status"].take();

    let mark = fleet.hub.audit_mark();
    fleet.operator.restart();
    // This shows that the new process is at work.
    Placed::on(&fleet.hub, "probe", for_group("none", "1", json!({}))).says("NoClusters", "");
    consistently(A_WHILE, "nothing is written for the placement", || {
        let writes = fleet.hub.pennant_writes_since(mark);
        holds(writes.iter().all(|write| write.name != "edge"), format!("{writes:?}"))
    });
    assert_eq!(fleet.hub.get("crp", "", "edge")["status"], before);

    members.set("edge-2", State::Healthy);
    members.set("edge-3", State::Healthy);
    assert_eq!(revision(&edge.ready()), halfway);
    assert_eq!(members.history("edge").most_unavailable(), 2);
}

/// A webhook that nothing serves makes the API server answer 500, which leaves open whether a write happened.
#[test]
fn writes_that_fail_keep_their_slots() {
    let turn = DISRUPTED.take();
    let DisruptedHub { fleet, members } = &*turn;
    let placed = turn.place_on_six("failing");
    let victims =
        json!([{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["pennant-member-failing-0"]}]);
    fleet.hub.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "down"},
        "webhooks": [{
            "name": "down.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": format!("https://127.0.0.1:{}", free_port())},
            "namespaceSelector": {"matchExpressions": victims},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["works"], "operations": ["UPDATE"]}],
        }],
    }));
    let touch = || fleet.hub.try_patch("work", "pennant-member-failing-0", "failing", &json!({}));
    eventually("the webhook is in force", || holds(touch().is_err_and(|error| error.code == 500), "it is not"));

    let bad = placed.release(BROKEN);
    placed.has_problems(&[("failing-0", "WriteFailed"), ("failing-1", "Unavailable")]);
    assert_eq!(members.history("failing").reached(&bad), ["failing-1"]);
    fleet.hub.delete("validatingwebhookconfiguration", "", "down");
    placed.has_problems(&[("failing-0", "Unavailable"), ("failing-1", "Unavailable")]);
    placed.release("3");
    placed.ready();
    assert_eq!(members.history("failing").most_unavailable(), 2);
}

#[test]
fn an_unreadable_kind_is_named_and_never_removed() {
    let turn = DISRUPTED.take();
    let DisruptedHub { fleet, members } = &*turn;
    members.join_many("reader", 1, &[]);
    let hub = &fleet.hub;
    hub.kubectl(["apply", "-f", "-"]).stdin(shop("shop")).ok();
    let spec = json!({"clusterSelector": labelled("pennant.dev/cluster", "reader-0"), "resourceSelectors": namespace_selector("shop")});
    let placed = Placed::on(hub, "shop", spec);
    placed.ready();
    let is_named = |placement: &Value, name: &str| {
        placement["status"]["unreadableKinds"].as_array().is_some_and(|all| all.contains(&name.into()))
    };

    // A broken API group that has nothing in the Works delays nothing.
    hub.add_broken_api("down.example.com");
    placed.wait(|placement| is_named(placement, "down.example.com/v1"));
    hub.create(&config_map("shop", "late", "1"));
    let work = hub.wait_for("work", "pennant-member-reader-0", "shop", |work| contents(work).len() == 4);
    hub.delete("apiservice", "", "v1.down.example.com");

    let all_rules = hub.get("clusterrole", "", READ_ROLE)["rules"].take();
    let readable = |groups: Value| {
        let mut role = hub.get("clusterrole", "", READ_ROLE);
        let rules = role["rules"].as_array_mut().unwrap();
        rules.iter_mut().rfind(|rule| rule["resources"] == json!(["*"])).unwrap()["apiGroups"] = groups;
        hub.patch("clusterrole", "", READ_ROLE, &json!({"rules": rules}));
        fleet.operator.restart();
    };
    readable(json!([""]));
    let held = placed.says("SourceUnreadable", "cannot read deployments.apps: it is forbidden");
    assert!(is_named(&held, "jobs.batch") && message(&held).contains("would lose Deployment shop/web"), "{held}");
    assert_eq!(placed.work("reader-0")["spec"], work["spec"]);

    readable(json!(["", "apps"]));
    assert!(is_named(&placed.says("Available", "not copied, since unreadable"), "jobs.batch"));
    assert_eq!(placed.work("reader-0")["spec"], work["spec"]);

    hub.patch("clusterrole", "", READ_ROLE, &json!({"rules": all_rules}));
    fleet.operator.restart();
}

#[test]
fn a_leaving_cluster_and_a_deleted_crd_leave_everything_running() {
    let turn = DISRUPTED.take();
    let hub = &turn.fleet.hub;
    let leaving = turn.place_on_six("leaving");
    let maps: Vec<_> = (0..5).map(|number| config_map("default", &format!("map-{number}"), "1")).collect();
    let spec = json!({"clusterSelector": labelled("real", "yes"), "manifests": maps, "policy": {"deletion": "All"}});
    let real = Placed::on(hub, "real", spec.clone());
    real.ready();
    let before = uids(hub, &["cm"], "default");
    assert_eq!(before.len(), 5);

    // Members that leave are no accident that a placement would hold, however many.
    (0..4).for_each(|number| hub.delete("creg", "", &format!("leaving-{number}")));
    leaving.says("Available", "available on 2 clusters");
    leaving.wait_for_works(2);

    let crd = hub.get("crd", "", "clusterresourceplacements.pennant.dev");
    hub.delete("crd", "", "clusterresourceplacements.pennant.dev");
    hub.wait_gone("crd", "", "clusterresourceplacements.pennant.dev");
    assert_eq!((real.works().len(), leaving.works().len(), uids(hub, &["cm"], "default")), (1, 2, before.clone()));

    // A placement of the same name picks its Works up as they are.
    let work = real.work("home")["metadata"].take();
    hub.create(&json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": {"name": crd["metadata"]["name"]}, "spec": crd["spec"]}));
    eventually("the CRD is served again", || hub.try_create(&placement("real", spec.clone())));
    real.ready();
    assert_eq!(real.work("home")["metadata"]["generation"], work["generation"]);

    // The placement is deleted too while its cluster leaves, and still the registration's policy decides.
    hub.delete("creg", "", "home");
    real.delete();
    hub.wait_gone("creg", "", "home");
    hub.wait_gone("crp", "", "real");
    assert_eq!(uids(hub, &["cm"], "default"), before);
}

#[test]
fn a_placement_whose_passes_fail_early_says_why_and_holds_up_no_other() {
    let turn = DISRUPTED.take();
    let hub = &turn.fleet.hub;
    let validation = json!({"expression": "!request.name.startsWith('refused')", "message": "not this one"});
    let rule = json!({"apiGroups": ["pennant.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["clusterresourceplacements"]});
    let policy = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "refused"}, "spec": spec});
    hub.create(&policy(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
    ));
    hub.create(&policy(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "refused", "validationActions": ["Deny"]}),
    ));
    Placed::on(hub, "refused-probe", for_group("nobody", "1", json!({})));
    let touch = || hub.try_patch("crp", "", "refused-probe", &json!({"metadata": {"labels": {"probe": "yes"}}}));
    eventually("the policy is in force", || holds(touch().is_err(), "it is not"));
    // The hub cannot add its finalizer.
    let refused = Placed::on(hub, "refused", for_group("nobody", "1", json!({})));
    refused.says("ReadFailed", "not this one");

    turn.place_on_six("unhindered").delete();
    hub.wait_gone("crp", "", "unhindered");
    hub.delete("validatingadmissionpolicybinding", "", "refused");
    for name in ["refused", "refused-probe"] {
        hub.delete("crp", "", name);
        hub.wait_gone("crp", "", name);
    }
}

#[test]
fn a_rollback_goes_on_across_restarts_and_mends_a_lost_store_beforehand() {
    let turn = DISRUPTED.take();
    let DisruptedHub { fleet, members } = &*turn;
    let placed = turn.place_on_six("back");
    placed.has_outcomes(&["Complete"]);
    fleet.hub.kubectl(["delete", "secrets", "-n", "pennant-content", "--all"]).ok();
    placed.release("2");
    placed.has_outcomes(&["Complete"; 2]);

    fleet.operator.kill();
    members.set("back-2", State::Mute);
    members.set("back-3", State::Mute);
    fleet.hub.pennant(["rollback", "back"]).ok();
    fleet.operator.start();
    placed.has_values(&["1", "1", "1", "1", "2", "2"]);
    placed.says("RolledBack", "available on 2 of 6");

    // The status carries it on.
    fleet.hub.kubectl(["annotate", "crp", "back", "pennant.dev/rollback-"]).ok();
    fleet.operator.restart();
    members.set("back-2", State::Healthy);
    members.set("back-3", State::Healthy);
    placed.is_rolled_back(2, 1);
    assert_eq!((placed.values(), members.history("back").most_unavailable()), (vec![json!("1"); 6], 2));
}

#[test]
fn a_diff_is_answered_across_a_restart() {
    let turn = DISRUPTED.take();
    let DisruptedHub { fleet, members } = &*turn;
    let cluster = members.join_many("asked", 1, &[("group", "asked")]).remove(0);
    members.set(&cluster, State::Mute);
    let proposed = [placement("asked", for_group("asked", "1", json!({})))];
    let questions = || fleet.hub.list("memberdiff", &format!("pennant-member-{cluster}")).len();
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| crate::diff::run_as(&fleet.hub, &proposed, &[]));
        eventually("the member is asked", || holds(questions() == 1, questions()));
        assert!(fleet.operator.stop().success());
        members.set(&cluster, State::Healthy);
        fleet.operator.start();
        assert_eq!(asking.join().unwrap().code, 1);
    });
    eventually("no question is left", || holds(questions() == 0, questions()));
}
