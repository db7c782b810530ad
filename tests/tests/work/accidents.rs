//! Mishaps on the hub and on the member, none of which may lose an object.

use pennant_testbed::{Fleet, InTurns, condition, eventually, holds, registration};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

const WORKS: &str = "works.multicluster.x-k8s.io";
const APPLIED_WORKS: &str = "appliedworks.multicluster.x-k8s.io";

fn maps(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| config_map(name, "1")).collect()
}

/// The policy under which a mistake would cost most.
fn reckless() -> Value {
    json!({"prune": "All", "deletion": "All"})
}

fn wait_unowned(scene: &Scene) {
    eventually("no object has an owner", || {
        let all = scene.member.list("cm", &scene.namespace);
        holds(all.iter().all(|object| owners(object).is_empty()), json!(all))
    });
}

#[test]
fn an_applied_work_can_only_be_deleted_with_cascade_orphan() {
    let scene = Scene::new("guarded");
    let member = scene.member;
    scene.deliver(&maps(&["a"]), reckless());
    let before = scene.uids("cm");
    for cascade in ["--cascade=background", "--cascade=foreground"] {
        assert_says(&member.kubectl(["delete", "appliedwork", "guarded", cascade]).fails(), "--cascade=orphan");
    }
    assert_says(
        &member
            .try_patch("appliedwork", "", "guarded", &json!({"metadata": {"finalizers": null}}))
            .unwrap_err()
            .message,
        "orphan",
    );
    member.prove_collector("appliedworks");
    assert_eq!(scene.uids("cm"), before);
}

#[test]
fn mishaps_on_the_member_lose_nothing() {
    let fleet = Fleet::with().hub_member("m").start();
    let member = fleet.member("m");
    let agent = &fleet.member("m").agent;
    let scene = Scene::on(&fleet, member, "app");
    let manifests = maps(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]);
    scene.deliver(&manifests, reckless());
    let before = scene.uids("cm");
    let bundle = member.get("cm", &member.namespace, "agent")["data"]["agent.yaml"].as_str().unwrap().to_owned();
    let is_picked_up = || {
        eventually("every object has the new owner", || {
            let record = member.try_get("appliedwork", "", "app").map_err(|error| error.message)?;
            let has_it = |object: &&Value| object["metadata"]["ownerReferences"][0]["uid"] == *uid(&record);
            holds(
                record["metadata"]["deletionTimestamp"].is_null()
                    && member.list("cm", "app").iter().filter(has_it).count() == 10,
                &record,
            )
        });
        assert_eq!(scene.uids("cm"), before);
    };
    member.prove_collector("appliedworks");

    for _ in 0..3 {
        member.kubectl(["delete", "appliedwork", "app", "--cascade=orphan", "--wait=false"]).ok();
        is_picked_up();
    }
    assert_eq!(origins(&scene.wait("Ready")), ["Created"; 10]);
    agent.stop();
    member.kubectl(["delete", "appliedwork", "app", "--cascade=orphan"]).ok();
    agent.start();
    is_picked_up();

    for is_running in [true, false] {
        if !is_running {
            agent.stop();
        }
        member.kubectl(["delete", "crd", APPLIED_WORKS]).ok();
        wait_unowned(&scene);
        assert_eq!(scene.uids("cm"), before);
        if is_running {
            assert_says(&condition(&scene.wait("Stalled"), "Ready")["message"], "agent.yaml");
        }
        member.kubectl(["apply", "-f", "-"]).stdin(&bundle).ok();
        member.wait_for_crds();
        member.restart_controllers();
        agent.restart();
        is_picked_up();
    }

    member.prove_collector("appliedworks");
    agent.may_lose_its_lease();
    member.kubectl(["delete", "--wait=false", "-f", "-"]).stdin(&bundle).ok();
    member.wait_gone("crd", "", APPLIED_WORKS);
    wait_unowned(&scene);
    assert_eq!(scene.uids("cm"), before);
}

#[test]
fn mishaps_on_the_hub_lose_nothing() {
    let fleet = Fleet::start(&["m"]);
    let hub = &fleet.hub;
    let member = fleet.member("m");
    let scene = Scene::on(&fleet, member, "app");
    scene.deliver(&maps(&["a"]), reckless());
    let backup = hub.snapshot();
    scene.deliver(&maps(&["a", "b"]), reckless());
    scene.deliver(&maps(&["a", "b", "c"]), reckless());
    let before = scene.uids("cm");

    // Repair goes on without the hub, which then comes back rewound.
    fleet.operator.kill();
    hub.stop();
    member.patch("cm", "app", "c", &json!({"data": {"key": "drift"}}));
    scene.until("cm", "c", |c| c["data"]["key"] == "1");
    let mark = hub.audit_mark();
    hub.restore(&backup);
    fleet.operator.start();
    scene.wait_reason("HubRewound");
    // The agent lists only once the hub takes watches again.
    let mut asked = hub.requests_since(mark);
    asked.retain(|request| request.resource == "works" && request.user.contains(&member.namespace));
    let list = asked.iter().position(|request| request.verb == "list").expect("a list");
    assert!(asked[..list].iter().any(|request| request.verb == "watch" && request.code != 429), "{asked:?}");
    member.agent.restart();
    assert_eq!(owners(&scene.get("cm", "c")), ["app"]);
    scene.deliver(&maps(&["a", "b"]), reckless());
    assert!(is_released(&scene.get("cm", "c")));

    // A finalizer is stripped. The next Work of that name releases what it does not list.
    fleet.operator.stop();
    hub.delete("work", &member.namespace, "app");
    assert_says(&scene.wait_reason("Deleting")["status"], "confirm");
    hub.patch("work", &member.namespace, "app", &json!({"metadata": {"finalizers": null}}));
    scene.wait_gone();
    fleet.operator.start();
    assert_eq!(origins(&scene.deliver(&maps(&["a"]), reckless())), ["Created"]);
    assert!(is_released(&scene.get("cm", "b")));

    // The hub is rebuilt from Git.
    fleet.operator.kill();
    hub.wipe();
    hub.install("config/hub");
    let rebuilt = Fleet::on(hub.clone(), &[]);
    hub.apply(&registration("m", &[]));
    member.kubectl(["apply", "-f", "-"]).stdin(rebuilt.agent_yaml("m")).ok();
    assert_eq!(origins(&scene.deliver(&maps(&["a"]), reckless())), ["Created"]);
    assert_eq!(scene.uids("cm"), before);
}

/// For the tests that take away what holds the Works.
static ONE_CLUSTER: InTurns<Fleet> = InTurns::new(|| Fleet::with().hub_member("m").start());

#[test]
fn deleting_the_work_crd_loses_nothing() {
    let fleet = ONE_CLUSTER.take();
    let scene = Scene::on(&fleet, fleet.member("m"), "crd-deleted");
    delete_with_and_without_the_agent(&scene, "crd", WORKS, || {
        fleet.hub.install("config/hub");
        fleet.operator.restart();
    });
}

#[test]
fn deleting_the_members_namespace_loses_nothing() {
    let fleet = ONE_CLUSTER.take();
    let member = fleet.member("m");
    let scene = Scene::on(&fleet, member, "namespace-deleted");
    delete_with_and_without_the_agent(&scene, "ns", &member.namespace, || {
        member.kubectl(["apply", "-f", "-"]).stdin(fleet.agent_yaml("m")).ok();
    });
}

/// Deletes an object of the hub that takes the Work with it: once while the agent runs, and once while it does not.
fn delete_with_and_without_the_agent(scene: &Scene, resource: &str, name: &str, repair: impl Fn()) {
    let hub = scene.hub;
    let agent = &scene.member.agent;
    scene.deliver(&maps(&["a", "b"]), reckless());
    let before = scene.uids("cm");
    for is_running in [true, false] {
        if !is_running {
            agent.stop();
        }
        let old = hub.get(resource, "", name);
        // On a busy machine, the namespace controller could take the agent's rights before it has acted.
        hub.controllers().pause();
        hub.delete(resource, "", name);
        if is_running {
            scene.until("cm", "a", is_released);
        }
        hub.controllers().resume();
        eventually("it is gone", || holds(hub.find(resource, "", name).is_none_or(|now| uid(&now) != uid(&old)), name));
        assert_eq!(scene.uids("cm"), before);
        repair();
        agent.restart();
        scene.deliver(&maps(&["a", "b"]), reckless());
        assert_eq!(scene.uids("cm"), before);
    }
}

/// The work-api's own CRD has the same name, and lacks these fields.
#[test]
fn a_crd_without_policy_stalls_works_and_deletes_nothing() {
    let fleet = ONE_CLUSTER.take();
    let scene = Scene::on(&fleet, fleet.member("m"), "no-policy");
    scene.deliver(&maps(&["a", "b"]), reckless());
    let before = scene.uids("cm");
    let fields = ["spec/properties/policy", "spec/default", "status/default", "status/properties/observedGeneration"];
    let remove =
        |field| json!({"op": "remove", "path": format!("/spec/versions/0/schema/openAPIV3Schema/properties/{field}")});
    scene.hub.patch("crd", "", WORKS, &json!(fields.map(remove)));
    let work = scene.wait_for(|work| condition(work, "Stalled")["status"] == "True");
    assert_says(&condition(&work, "Stalled")["message"], "install Pennant's CRDs");
    scene.delete();
    assert_eq!(scene.uids("cm"), before);

    // A CRD that is made anew has every field from its first watch on.
    fleet.hub.kubectl(["delete", "crd", WORKS]).ok();
    fleet.hub.install("config/hub");
    fleet.operator.restart();
    scene.member.agent.restart();
}
