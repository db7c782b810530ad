//! `storage: Shared`: manifests that the hub stores once, and what happens when they cannot be had.

use pennant_testbed::{
    AuditMark, Fleet, InTurns, condition, consistently, eventually, holds, registration, simulated::Simulation,
};
use serde_json::{Value, json};

use crate::scene::*;

const CONTENT: &str = "pennant-content";

struct Site {
    fleet: Fleet,
    simulated: Simulation,
}

static SITE: InTurns<Site> = InTurns::new(|| {
    let fleet = Fleet::with().hub_member_with(registration("home", &[("real", "yes")])).kubelet().start();
    Site { simulated: Simulation::start(&fleet.hub), fleet }
});

impl Site {
    /// Places these manifests on `home`, in a new namespace that is named like the placement.
    fn place<'a>(&'a self, name: &'a str, manifests: Vec<Value>, mut spec: Value) -> Placed<'a> {
        self.fleet.hub.create_namespace(name);
        spec["clusterSelector"] = labelled("real", "yes");
        spec["manifests"] = manifests.into();
        spec.as_object_mut().unwrap().entry("storage").or_insert(json!("Shared"));
        let placed = Placed::on(&self.fleet.hub, name, spec);
        placed.ready();
        placed
    }

    fn writes_in(&self, namespace: &str, mark: AuditMark) -> Vec<String> {
        let writes = self.fleet.hub.pennant_writes_since(mark).into_iter().filter(|write| write.namespace == namespace);
        writes.map(|write| format!("{} {}", write.verb, write.name)).collect()
    }

    fn wait_stored(&self, secrets: &[String]) {
        secrets.iter().for_each(|secret| drop(self.fleet.hub.wait_exists("secret", CONTENT, secret)));
    }
}

fn maps(namespace: &str, count: usize, bytes: usize) -> Vec<Value> {
    (0..count).map(|number| config_map(namespace, &format!("map-{number}"), &"x".repeat(bytes))).collect()
}

fn secrets(works: &[Value]) -> Vec<String> {
    let of_work = |work: &Value| work["spec"]["workload"]["shared"]["archive"]["secrets"].as_array().cloned();
    works.iter().filter_map(of_work).flatten().map(|name| name.as_str().unwrap().to_owned()).collect()
}

fn cluster_label() -> Value {
    json!([{"patch": [{"op": "add", "path": "/metadata/labels", "value": {"cluster": "$(cluster.name)"}}]}])
}

#[test]
fn a_hundred_kilobytes_are_stored_once_and_each_work_stays_small() {
    let site = SITE.take();
    let hub = &site.fleet.hub;
    let placed = site.place("small", maps("small", 50, 2000), json!({"overrides": cluster_label()}));
    site.simulated.join_many("small", 2, &[("small", "yes")]);
    relabel(hub, "home", "small", "yes");
    placed.change(json!({"clusterSelector": {"matchLabels": {"real": null, "small": "yes"}}}));
    placed.wait(|placement| placement["status"]["clusters"]["available"] == 3);

    let stored = secrets(&placed.works());
    assert_eq!(stored, [&*stored[0]; 3]);
    let work = placed.work("home");
    assert!(work.to_string().len() < 5000, "{work}");
    assert_eq!(
        (&work["status"]["manifestConditions"], &work["status"]["manifestConditionsOmitted"]),
        (&Value::Null, &json!(50))
    );
    let map = hub.get("cm", "small", "map-49");
    assert_eq!((&map["metadata"]["labels"]["cluster"], &map["data"]["k"]), (&json!("home"), &json!("x".repeat(2000))));

    let mut manifests = maps("small", 50, 2000);
    manifests[7]["data"]["k"] = json!(7);
    placed.change(json!({"manifests": manifests, "rollout": {"maxUnavailable": "100%"}}));
    let status = hub.wait_for("work", "pennant-member-home", "small", |work| condition(work, "Stalled")["status"] == "True")["status"].take();
    let listed: Vec<_> =
        status["manifestConditions"].as_array().unwrap().iter().map(|entry| &entry["identifier"]["name"]).collect();
    assert_eq!((listed, &status["manifestConditionsOmitted"]), (vec![&json!("map-7")], &json!(49)));

    placed.change(json!({"manifests": maps("small", 49, 2000)}));
    hub.wait_gone("cm", "small", "map-49");
    placed.delete();
    hub.wait_gone("cm", "small", "map-0");
    hub.wait_gone("crp", "", "small");
}

#[test]
fn changing_storage_either_way_touches_no_object_and_runs_no_hook() {
    let site = SITE.take();
    let hub = &site.fleet.hub;
    let mut hook = config_map("switched", "hook", "1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install,pre-upgrade"});
    let mut manifests = maps("switched", 2, 600_000);
    manifests[1]["metadata"]["annotations"] = json!({"pennant.dev/wave": "1"});
    let from = |(number, manifest): (usize, &Value)| {
        hub.apply(&config_map("default", &format!("switched-{number}"), &manifest.to_string()));
        json!({"kind": "ConfigMap", "namespace": "default", "name": format!("switched-{number}")})
    };
    let spec = json!({
        "storage": "PerCluster", "hooks": true, "overrides": cluster_label(), "policy": {"prune": "All"},
        "manifestsFrom": manifests.iter().enumerate().map(from).collect::<Vec<_>>(),
        "rollout": {"onFailure": "RollBack", "undoIfCutOff": "5m"},
    });
    let placed = site.place("switched", vec![hook], spec);
    let before = placed.ready()["status"].take();

    let mark = hub.audit_mark();
    for (storage, archives) in [("Shared", 2), ("PerCluster", 0), ("Shared", 2)] {
        placed.change(json!({"storage": storage}));
        eventually("the Works are stored so", || holds(secrets(&placed.works()).len() == archives, "not yet"));
        let after = placed.ready()["status"].take();
        assert_eq!(placed.works().len(), 2);
        assert_eq!((&after["revision"], &after["history"]), (&before["revision"], &before["history"]));
    }
    site.fleet.member("home").agent.restart();
    consistently(A_WHILE, "nothing is written", || {
        let writes = site.writes_in("switched", mark);
        holds(writes.is_empty(), writes.join(", "))
    });

    // The later wave is in the other Work, whose status lists nothing.
    manifests.iter_mut().for_each(|manifest| manifest["data"]["more"] = json!("2"));
    manifests.iter().enumerate().for_each(|file| drop(from(file)));
    hub.wait_for("cm", "switched", "map-1", |map| map["data"]["more"] == "2");
    placed.ready();
    let writes = site.writes_in("switched", mark);
    assert!(writes.iter().any(|write| write.ends_with(" hook")), "{writes:?}");
}

#[test]
fn a_change_of_storage_waits_for_a_rollout_to_end() {
    let site = SITE.take();
    let clusters = site.simulated.join_many("soaking", 2, &[("group", "soaking")]);
    let canary =
        json!({"name": "canary", "clusterSelector": labelled("pennant.dev/cluster", &clusters[0]), "soak": "1h"});
    let placed = Placed::on(&site.fleet.hub, "soaking", for_group("soaking", "1", json!({"stages": [canary]})));
    placed.says("Soaking", "");
    placed.change(json!({"storage": "Shared"}));
    placed.says("Soaking", "");
    assert_eq!(placed.work(&clusters[0])["metadata"]["generation"], 1);

    placed.change(json!({"rollout": {"stages": null}}));
    eventually("both Works are shared", || holds(secrets(&placed.works()).len() == 2, "not yet"));
    placed.ready();
}

#[test]
fn a_part_whose_manifests_are_missing_holds_the_others_and_their_delete_hooks_up() {
    let site = SITE.take();
    let Fleet { hub, operator, .. } = &site.fleet;
    let agent = &site.fleet.member("home").agent;
    let mut hook = config_map("halved", "backup", "1");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-delete"});
    let from = |(number, manifest): (usize, &Value)| {
        hub.apply(&config_map("default", &format!("halved-{number}"), &manifest.to_string()));
        json!({"kind": "ConfigMap", "namespace": "default", "name": format!("halved-{number}")})
    };
    let sources: Vec<_> = maps("halved", 2, 600_000).iter().enumerate().map(from).collect();
    let placed = site.place("halved", vec![hook], json!({"hooks": true, "manifestsFrom": sources}));
    let with_hook = secrets(&[placed.work("home")]).remove(0);
    let mut secret = hub.get("secret", CONTENT, &with_hook);
    secret["metadata"] = json!({"namespace": CONTENT, "name": with_hook});

    agent.kill();
    placed.delete();
    placed.wait_for_works(0);
    operator.kill();
    hub.delete("secret", CONTENT, &with_hook);
    operator.restart();
    agent.restart();
    let other = hub.wait_reason("work", "pennant-member-home", "halved.part-2", "Applied", "Fetching");
    assert!(condition(&other, "Applied")["message"].as_str().unwrap().contains("manifests of Work halved: "));
    hub.get("cm", "halved", "map-1");

    let mark = hub.audit_mark();
    hub.create(&secret);
    hub.wait_gone("crp", "", "halved");
    let writes = site.writes_in("halved", mark);
    assert!(writes[0].ends_with(" backup") && writes.contains(&"delete map-1".to_owned()), "{writes:?}");
}

#[test]
fn a_member_may_read_only_its_own_and_no_secret_that_an_override_replaces() {
    let site = SITE.take();
    let hub = &site.fleet.hub;
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "private", "name": "db"},
                        "stringData": {"password": "production", "padding": "x".repeat(500)}});
    let overrides = json!([{"patch": [{"op": "replace", "path": "/stringData/password", "value": "test"}]}]);
    let own = site.place("private", vec![secret], json!({"overrides": overrides}));
    site.simulated.join_many("foreign", 1, &[("group", "foreign")]);
    let mut spec = for_group("foreign", "1", json!({}));
    spec["storage"] = json!("Shared");
    let foreign = Placed::on(hub, "foreign", spec);
    foreign.ready();

    let credential = pennant_testbed::secret_text(&hub.get("secret", "pennant-agent", "hub-credential"), "kubeconfig");
    let agent = hub.with_kubeconfig(&credential);
    assert_eq!(agent.try_get("secret", CONTENT, &secrets(&foreign.works())[0]).unwrap_err().code, 403);
    let packed = agent.get("secret", CONTENT, &secrets(&own.works())[0])["data"]["data"].take();
    let shared = pennant_runtime::packed::Packed::from_text(packed.as_str().unwrap()).unwrap().unpack(1000).unwrap();
    assert_eq!(shared, b"[null]");
    assert_eq!(pennant_testbed::secret_text(&hub.get("secret", "private", "db"), "password"), "test");
}

#[test]
fn deleted_manifests_come_back_and_nothing_is_deleted_without_them() {
    let site = SITE.take();
    let Fleet { hub, operator, .. } = &site.fleet;
    let placed = site.place("lost", maps("lost", 3, 10), json!({"policy": {"prune": "All"}}));
    let other = site.place("lost-other", maps("lost-other", 3, 10), json!({"storage": "PerCluster"}));
    let stored = secrets(&placed.works());

    // No placement can make these again, since the content has moved on.
    placed.change(json!({"suspend": true, "manifests": maps("lost", 3, 11)}));
    placed.says("Suspended", "");
    hub.delete("secret", CONTENT, &stored[0]);
    site.wait_stored(&stored);
    placed.change(json!({"suspend": false, "manifests": maps("lost", 3, 10)}));
    placed.ready();

    operator.kill();
    hub.delete("secret", CONTENT, &stored[0]);
    let mark = hub.audit_mark();
    site.fleet.member("home").agent.restart();
    let waiting = hub.wait_reason("work", "pennant-member-home", "lost", "Applied", "Fetching");
    assert!(condition(&waiting, "Applied")["message"].as_str().unwrap().contains(&format!("{} is missing", stored[0])));
    hub.delete("cm", "lost-other", "map-0");
    hub.wait_exists("cm", "lost-other", "map-0");

    operator.restart();
    site.wait_stored(&stored);
    hub.wait_condition("work", "pennant-member-home", "lost", "Ready");
    other.ready();
    assert_eq!(site.writes_in("lost", mark), [""; 0]);
}

#[test]
fn an_agent_gets_by_without_the_hubs_secret_if_it_has_kept_the_manifests_or_there_are_none() {
    let site = SITE.take();
    let Fleet { hub, operator, .. } = &site.fleet;
    let keep = |keeps: bool| hub.patch("creg", "", "home", &json!({"spec": {"agent": {"keepManifests": keeps}}}));
    let copies = || hub.list_labelled("secrets", "pennant-agent-state", "pennant.dev/state=kept").len();
    let placed = site.place("thrifty", maps("thrifty", 1, 10), json!({}));
    keep(true);
    let works = hub.list("works", "pennant-member-home").len();
    eventually("every Work is kept", || holds(copies() == works, copies()));

    operator.kill();
    site.fleet.member("home").agent.kill();
    hub.delete("secret", CONTENT, &secrets(&placed.works())[0]);
    hub.delete("cm", "thrifty", "map-0");
    site.fleet.member("home").agent.restart();
    hub.wait_exists("cm", "thrifty", "map-0");

    let archive = json!({"digest": pennant_manifest::digest::of_bytes(b"[]"), "secrets": ["manifests-nowhere"]});
    hub.create(&json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
        "metadata": {"namespace": "pennant-member-home", "name": "empty"}, "spec": {"workload": {"shared": {"archive": archive}}},
    }));
    hub.wait_condition("work", "pennant-member-home", "empty", "Ready");

    operator.restart();
    site.wait_stored(&secrets(&placed.works()));
    keep(false);
    eventually("no Work is kept", || holds(copies() == 0, copies()));
}

#[test]
fn manifests_that_were_damaged_while_the_hub_was_down_are_stored_anew() {
    let site = SITE.take();
    let Fleet { hub, operator, .. } = &site.fleet;
    let placed = site.place("damaged", maps("damaged", 3, 10), json!({"policy": {"prune": "All"}}));
    let name = secrets(&placed.works()).remove(0);
    let sound = hub.get("secret", CONTENT, &name)["data"].take();

    operator.kill();
    hub.delete("secret", CONTENT, &name);
    let data = json!({"data": pennant_runtime::packed::pack(b"[]")});
    hub.create(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": CONTENT, "name": name}, "data": data}),
    );
    let mark = hub.audit_mark();
    site.fleet.member("home").agent.restart();
    hub.wait_reason("work", "pennant-member-home", "damaged", "Applied", "Fetching");

    operator.restart();
    hub.wait_for("secret", CONTENT, &name, |secret| secret["data"] == sound);
    hub.wait_condition("work", "pennant-member-home", "damaged", "Ready");
    assert_eq!(site.writes_in("damaged", mark), [""; 0]);
}

#[test]
fn no_work_prunes_while_anothers_manifests_are_unknown() {
    let site = SITE.take();
    let hub = &site.fleet.hub;
    let placed = site.place("blind", maps("blind", 3, 10), json!({}));
    let archive = json!({"digest": format!("sha256:{}", "0".repeat(64)), "secrets": ["manifests-nowhere"]});
    hub.create(&json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
        "metadata": {"namespace": "pennant-member-home", "name": "unknown"}, "spec": {"workload": {"shared": {"archive": archive}}},
    }));
    placed.change(json!({"manifests": maps("blind", 2, 10)}));
    hub.wait_reason("work", "pennant-member-home", "unknown", "Applied", "Fetching");
    hub.wait_for("work", "pennant-member-home", "blind", |work| {
        work["status"].to_string().contains("whether Work unknown wants")
    });
    hub.get("cm", "blind", "map-2");

    hub.delete("work", "pennant-member-home", "unknown");
    hub.wait_gone("work", "pennant-member-home", "unknown");
    hub.wait_gone("cm", "blind", "map-2");
}

#[test]
fn a_work_crd_from_before_shared_storage_loses_nothing() {
    const CRD: &str = "works.multicluster.x-k8s.io";
    const FIELD: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/workload/properties/shared";
    let site = SITE.take();
    let hub = &site.fleet.hub;
    let placed = site.place("downgraded", maps("downgraded", 3, 10), json!({"policy": {"prune": "All"}}));
    let mark = hub.audit_mark();
    let change_crd = |step: Value| {
        hub.request("PATCH", &hub.path("crd", "", CRD), Some(("application/json-patch+json", &json!([step])))).unwrap();
    };
    let schema = hub.get("crd", "", CRD).pointer(FIELD).cloned();

    change_crd(json!({"op": "remove", "path": FIELD}));
    eventually("the field is dropped", || holds(secrets(&placed.works()).is_empty(), "not yet"));
    site.fleet.member("home").agent.restart();
    hub.wait_reason("work", "pennant-member-home", "downgraded", "Applied", "InvalidSpec");
    site.fleet.operator.wait_log("the hub's Work CRD is too old for it");

    change_crd(json!({"op": "add", "path": FIELD, "value": schema}));
    eventually("the field is back", || holds(!secrets(&placed.works()).is_empty(), "not yet"));
    // A watch may go on showing the Works as the earlier CRD had them.
    site.fleet.member("home").agent.restart();
    for work in hub.list("works", "pennant-member-home") {
        hub.wait_condition("work", "pennant-member-home", work["metadata"]["name"].as_str().unwrap(), "Ready");
    }
    placed.ready();
    assert_eq!(site.writes_in("downgraded", mark), [""; 0]);
}
