//! An agent that is killed, restarted or given fewer rights, on a fleet that these tests use in turns.

use std::{thread, time::Duration};

use pennant_api::registration::names::SETTINGS_WORK;
use pennant_testbed::{Fleet, InTurns, Member, condition, eventually, holds};
use serde_json::{Value, json};

use crate::{
    objects::*,
    scene::Scene,
    waves::{in_wave, wait_applied},
};

const EACH: usize = 12;

/// Each test deletes its Works, whose statuses would else change while another has taken the rights away.
static FLEET: InTurns<Fleet> = InTurns::new(|| Fleet::with().hub_member("m").start());

fn scene<'a>(fleet: &'a Fleet, name: &str) -> Scene<'a> {
    Scene::on(fleet, fleet.member("m"), name)
}

#[test]
fn kills_leak_nothing_and_change_no_origin() {
    let fleet = FLEET.take();
    for seed in 1..=2 {
        deliver_prune_and_delete_under_kills(&scene(&fleet, &format!("seed-{seed}")), seed);
    }
}

/// Kills the agent a few times, each after a seeded number of its writes to objects or their record.
fn harass(scene: &Scene, random: &mut fastrand::Rng, begin: impl FnOnce(), is_done: impl Fn() -> bool) {
    let member = scene.member;
    let mut mark = scene.member.audit_mark();
    begin();
    for _ in 0..3 {
        let wanted = random.usize(1..EACH);
        let writes = || {
            member
                .pennant_writes_since(mark)
                .iter()
                .filter(|request| request.namespace == scene.namespace || request.resource == "appliedworks")
                .count()
        };
        let is_due = (0..60_000).any(|turn| {
            thread::sleep(Duration::from_millis(2));
            writes() >= wanted || (turn % 50 == 0 && is_done())
        });
        assert!(is_due, "the agent does nothing");
        member.agent.kill();
        mark = member.audit_mark();
        revive(member);
    }
}

/// Spares the new process the wait for the dead one's Lease.
fn revive(member: &Member) {
    let _ = member.try_delete("lease", "pennant-agent", "pennant-agent");
    member.agent.start();
}

fn deliver_prune_and_delete_under_kills(scene: &Scene, seed: u64) {
    let random = &mut fastrand::Rng::with_seed(seed);
    let set =
        |prefix: &str, value| (0..EACH).map(|n| config_map(&format!("{prefix}-{n:02}"), value)).collect::<Vec<_>>();
    let work = || scene.hub.find("work", &scene.member.namespace, &scene.name);
    let is_applied = || {
        work().is_some_and(|object| {
            condition(&object, "Ready")["status"] == "True"
                && object["status"]["observedGeneration"] == object["metadata"]["generation"]
        })
    };
    scene.preinstall(&[set("adopted", "old"), set("adopted-pruned", "old")].concat());
    let adopted = scene.uids("cm");
    let all =
        [set("created", "1"), set("adopted", "1"), set("created-pruned", "1"), set("adopted-pruned", "1")].concat();

    harass(scene, random, || scene.send(&all, json!({})), is_applied);
    let expected = ["Created", "Adopted", "Created", "Adopted"].map(|origin| [origin; EACH]).concat();
    assert_eq!(origins(&scene.wait("Ready")), expected);
    harass(scene, random, || scene.send(&all[..2 * EACH], json!({})), is_applied);
    assert_eq!(origins(&scene.wait("Ready")), expected[..2 * EACH]);
    assert_eq!(scene.uids("cm").len(), 3 * EACH);
    harass(scene, random, || scene.hub.delete("work", &scene.member.namespace, &scene.name), || work().is_none());
    scene.wait_gone();

    scene.member.wait_gone("appliedwork", "", &scene.name);
    assert_eq!(scene.uids("cm"), adopted);
    for object in adopted.iter().map(|(name, _)| scene.get("cm", name)) {
        let managers = object["metadata"]["managedFields"].as_array().unwrap();
        assert!(
            is_released(&object) && managers.iter().all(|entry| entry["manager"] == "kubectl-client-side-apply"),
            "{object}"
        );
    }
}

#[test]
fn a_kill_between_deleting_and_recreating_changes_no_origin() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "recreate-killed");
    let names = ["created", "adopted"];
    scene.preinstall(&[frozen("adopted", "1")]);
    scene.deliver(&names.map(|name| frozen(name, "1")), json!({}));
    let set_finalizers = |finalizers: Value| {
        names.map(|name| scene.patch_as("guard", "cm", name, json!({"metadata": {"finalizers": finalizers}})))
    };
    set_finalizers(json!(["example.com/guard"]));
    scene.send(&names.map(|name| frozen(name, "2")), json!({}));
    for name in names {
        scene.until("cm", name, |map| map["metadata"]["deletionTimestamp"].is_string());
    }
    scene.member.agent.kill();
    set_finalizers(json!([]));
    revive(scene.member);

    assert_eq!(origins(&scene.wait("Ready")), ["Created", "Adopted"]);
    assert_eq!(names.map(|name| scene.get("cm", name)["data"]["key"].take()), ["2", "2"]);
    scene.deliver(&names.map(|name| frozen(name, "2")), json!({"deletion": "None"}));
    scene.delete();
}

#[test]
fn a_restart_writes_nothing() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "restart");
    let mut tracked = config_map("tracked", "1");
    tracked["metadata"]["labels"] = json!({"argocd.argoproj.io/instance": "a"});
    scene.preinstall(&[config_map("adopted", "1"), tracked]);
    let manifests = [config_map("adopted", "1"), config_map("tracked", "1"), deployment("web", 0), service("web")];
    scene.send(&manifests, json!({"ignore": [{"kind": "Deployment", "paths": ["/spec/replicas"]}]}));
    scene.wait_for(|work| {
        line(work, 2)["conditions"][1]["status"] == "True" && work["metadata"]["finalizers"].is_array()
    });
    scene.member.agent.stop();
    let mark = scene.member.audit_mark();
    scene.member.agent.start();
    eventually("the agent has looked again", || {
        holds(
            scene.member.requests_since(mark).iter().any(|request| request.is_by_pennant() && request.name == "web"),
            "not yet",
        )
    });
    let later = Scene { name: "later".into(), ..scene.clone() };
    later.deliver(&[config_map("later", "1")], json!({}));
    let writes = scene.member.pennant_writes_since(mark);
    let writes: Vec<_> = writes
        .iter()
        .filter(|request| !request.name.starts_with("later") && request.resource != "clusterregistrations")
        .collect();
    assert!(writes.iter().all(|request| request.resource == "events"), "{writes:#?}");
    later.delete();
    scene.delete();
}

#[test]
fn the_record_alone_never_deletes_an_object() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "replaced");
    scene.deliver(&["replaced", "unmarked", "released"].map(|name| config_map(name, "1")), json!({}));
    scene.member.agent.stop();
    // As if the agent had died between releasing the object and recording that.
    scene.member.patch(
        "cm",
        &scene.namespace,
        "released",
        &json!({"metadata": {"labels": null, "ownerReferences": null}}),
    );
    scene.member.delete("cm", &scene.namespace, "replaced");
    scene.preinstall(&[config_map("replaced", "mine")]);
    let path = scene.member.path("appliedwork", "", &scene.name) + "/status";
    let patch: Value = json!([{"op": "remove", "path": "/status/appliedResources/1/origin"}]);
    scene.member.request("PATCH", &path, Some(("application/json-patch+json", &patch))).unwrap();
    scene.hub.delete("work", &scene.member.namespace, &scene.name);
    scene
        .hub
        .wait_for("work", &scene.member.namespace, &scene.name, |work| work["metadata"]["annotations"].is_object());
    scene.member.agent.start();
    scene.wait_gone();
    assert_eq!(scene.names("cm"), ["released", "replaced", "unmarked"]);
}

#[test]
fn a_job_that_ended_unseen_is_not_run_again() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "unseen");
    scene.deliver(&[job("once", "job")], json!({}));
    scene.member.agent.stop();
    scene.member.delete("job", &scene.namespace, "once");
    scene.member.agent.start();
    scene.wait_reason("OutcomeUnknown");
    assert!(scene.names("job").is_empty());
    scene.delete();
}

#[test]
fn a_field_from_a_later_release_changes_nothing() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "future");
    scene.deliver(&[config_map("a", "1")], json!({}));
    scene.hub.add_field("works.multicluster.x-k8s.io", "spec.policy.future", "boolean");
    scene.send(&[], json!({"future": true}));
    assert_says(&condition(&scene.wait_reason("AgentTooOld"), "Ready")["message"], "spec.policy.future");
    assert_eq!(scene.names("cm"), ["a"]);
    scene.deliver(&[], json!({}));
    scene.delete();
}

#[test]
fn missing_rights_are_reported() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "rights");
    take_the_rights_away(&scene);
    scene.send(&[config_map("a", "1")], json!({}));
    assert_says(&condition(&scene.wait_reason("Forbidden"), "Stalled")["message"], "ReadOnly");
    scene.wait_for(|work| work["metadata"]["finalizers"].is_array());

    scene.kubectl("create clusterrole maps --verb=* --resource=configmaps");
    scene.kubectl("create clusterrolebinding maps --clusterrole=maps --serviceaccount=pennant-agent:pennant-work");
    scene.send(&[config_map("a", "1"), service("web")], json!({}));
    let work = scene.wait_for(|work| applied(work, "reason") == ["Applied", "Forbidden"]);
    assert_says(applied(&work, "message")[1], "workRole");

    // It may not read the pods or Events that would have a cause.
    scene.kubectl("create clusterrole workloads --verb=* --resource=deployments");
    scene.kubectl(
        "create clusterrolebinding workloads --clusterrole=workloads --serviceaccount=pennant-agent:pennant-work",
    );
    scene.send(&[config_map("a", "1"), deployment("web", 1)], json!({}));
    scene.wait_for(|work| condition(work, "Ready")["message"].to_string().contains("is 0 of 1"));
    scene.delete();
    assert!(scene.names("cm").is_empty());
    scene.kubectl("delete clusterrolebinding maps workloads");
    give_the_rights_back(&scene);
}

#[test]
fn drift_is_found_without_the_right_to_watch() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "blind");
    take_the_rights_away(&scene);
    scene.kubectl("create clusterrole accounts --verb=get,create,update,patch,delete --resource=serviceaccounts");
    scene.kubectl(
        "create clusterrolebinding accounts --clusterrole=accounts --serviceaccount=pennant-agent:pennant-work",
    );
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "web"}, "automountServiceAccountToken": false});
    scene.deliver(&[account], json!({}));
    scene.member.patch("sa", &scene.namespace, "web", &json!({"automountServiceAccountToken": true}));
    scene.until("sa", "web", |account| account["automountServiceAccountToken"] == false);
    scene.delete();
    scene.kubectl("delete clusterrolebinding accounts");
    give_the_rights_back(&scene);
}

fn may_create_config_maps(member: &Member) -> bool {
    let ask = ["auth", "can-i", "create", "configmaps", "--as=system:serviceaccount:pennant-agent:pennant-work"];
    member.kubectl(ask).run().code == 0
}

fn take_the_rights_away(scene: &Scene) {
    scene.hub.patch("creg", "", "m", &json!({"spec": {"agent": {"access": "ReadOnly"}}}));
    eventually("the rights are gone", || holds(!may_create_config_maps(scene.member), "they are not"));
}

/// Rights widen only by hand.
fn give_the_rights_back(scene: &Scene) {
    scene.hub.patch("creg", "", "m", &json!({"spec": {"agent": {"access": "ReadWrite"}}}));
    scene.hub.wait_reason("creg", "", "m", "AgentCurrent", "ApplyAgentYAML");
    let config_map = scene.hub.get("configmap", &scene.member.namespace, "agent");
    scene.member.kubectl(["apply", "-f", "-"]).stdin(config_map["data"]["agent.yaml"].as_str().unwrap()).ok();
    eventually("the rights are back", || holds(may_create_config_maps(scene.member), "they are not"));
    scene.hub.wait_reason("creg", "", "m", "AgentCurrent", "Current");
    scene.hub.wait_gone("work", &scene.member.namespace, SETTINGS_WORK);
}

#[test]
fn a_wave_goes_on_waiting_after_a_kill_and_drift_is_still_repaired() {
    let fleet = FLEET.take();
    let scene = scene(&fleet, "waves");
    // No pod runs on this member, so a Deployment is available only without replicas.
    let manifests = |replicas, value| {
        [in_wave("-1", deployment("db", replicas)), config_map("same", "1"), config_map("changed", value)]
    };
    scene.deliver(&manifests(0, "1"), json!({}));
    scene.send(&manifests(1, "2"), json!({}));
    wait_applied(&scene, &["Applied", "Applied", "AwaitingWave"]);

    scene.member.agent.kill();
    scene.kubectl("delete cm same");
    revive(scene.member);
    scene.until("cm", "same", |_| true);
    // The answer to this shows that the pass which made the repair is over.
    scene.send(&manifests(2, "2"), json!({}));
    wait_applied(&scene, &["Applied", "Applied", "AwaitingWave"]);
    assert_eq!(scene.get("cm", "changed")["data"]["key"], "1");

    scene.deliver(&manifests(0, "2"), json!({"deletion": "None"}));
    assert_eq!(scene.get("cm", "changed")["data"]["key"], "2");
    scene.delete();
}
