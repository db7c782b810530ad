//! `resourceSelectors`: copying objects that live on the hub.

use pennant_testbed::{Fleet, condition, consistently, eventually, holds, read, simulated::Simulation};
use serde_json::{Value, json};

use crate::scene::*;

/// What a reader of the status sees, less what differs between any two placements.
fn outline(placement: &Value) -> Value {
    let conditions = placement["status"]["conditions"].as_array().unwrap().iter();
    let conditions: Vec<_> =
        conditions.map(|entry| json!([entry["type"], entry["status"], entry["reason"], entry["message"]])).collect();
    json!([placement["status"]["clusters"], placement["status"]["problems"], conditions])
}

#[test]
fn what_already_runs_is_taken_over_in_place_and_reads_like_a_fresh_delivery() {
    let member = member();
    open_shop(member, "running");
    let before =
        (uids(member, &["deploy", "svc", "pod"], "running"), member.get("svc", "running", "web")["spec"].take());

    let [adopted, fresh] = ["running", "fresh"].map(|name| {
        hub().kubectl(["apply", "-f", "-"]).stdin(shop(name)).ok();
        place(name, json!({"clusterSelector": only_member(), "resourceSelectors": namespace_selector(name)}))
    });

    assert_eq!(outline(&adopted.ready()), outline(&fresh.ready()));
    assert_eq!(
        adopted.ready()["status"]["clusters"],
        json!({"selected": 1, "updated": 1, "applied": 1, "available": 1})
    );
    assert_eq!(
        (uids(member, &["deploy", "svc", "pod"], "running"), member.get("svc", "running", "web")["spec"].take()),
        before
    );
    assert_eq!(member.get("deploy", "running", "web")["metadata"]["ownerReferences"][0]["kind"], "AppliedWork");
    for (placed, origin) in [(adopted, "Adopted"), (fresh, "Created")] {
        let work = placed.work("eu-1");
        assert_eq!(contents(&work), ["Deployment/web", &format!("Namespace/{}", placed.name), "Service/web"]);
        assert!(work["status"]["manifestConditions"].as_array().unwrap().iter().all(|entry| entry["origin"] == origin));
        assert_eq!(work["metadata"]["ownerReferences"], Value::Null);
    }
}

const WORKED_ON: &str = "
{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: worked},
 spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: worked},
 spec: {storageClassName: worked, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: headless, namespace: worked}, spec: {clusterIP: None, selector: {app: web}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: worked,
 labels: {app.kubernetes.io/managed-by: Helm, kustomize.toolkit.fluxcd.io/name: apps, team: a},
 annotations: {meta.helm.sh/release-name: r, argocd.argoproj.io/tracking-id: x}}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
 metadata: {name: robot-token, namespace: worked, annotations: {kubernetes.io/service-account.name: robot}}}
---
{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {name: sh.helm.release.v1.r.v1, namespace: worked}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader, namespace: worked}}
";

#[test]
fn objects_that_the_hubs_controllers_have_worked_on_arrive_healthy() {
    let member = member();
    for (cluster, name) in [(hub(), "worked-hub"), (member, "worked-member")] {
        cluster.create(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
            "storageClassName": "worked", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"},
        }}));
    }
    open_shop(hub(), "worked");
    hub().apply_yaml(WORKED_ON);
    hub().wait_condition("job", "worked", "once", "Complete");
    hub().wait_for("pvc", "worked", "data", |claim| claim["status"]["phase"] == "Bound");
    hub().wait_exists("endpoints", "worked", "web");
    // The member has given the hub's address and port to something else.
    let mut squatter = hub().get("svc", "worked", "web");
    squatter["metadata"] = json!({"name": "squatter", "namespace": "default"});
    member.try_create(&squatter).ok();

    let placed =
        place("worked", json!({"clusterSelector": only_member(), "resourceSelectors": namespace_selector("worked")}));
    placed.ready();

    let expected = ["Deployment/web", "Job/once", "Namespace/worked", "PersistentVolumeClaim/data"];
    assert_eq!(
        contents(&placed.work("eu-1")),
        [&expected[..], &["Service/headless", "Service/web", "ServiceAccount/robot"]].concat()
    );
    assert_eq!(member.get("pvc", "worked", "data")["spec"]["volumeName"], "worked-member");
    assert_eq!(member.get("svc", "worked", "headless")["spec"]["clusterIP"], "None");
    assert_eq!(condition(&member.get("job", "worked", "once"), "Complete")["status"], "True");
    let account = member.get("sa", "worked", "robot")["metadata"].take();
    assert_eq!(
        (&account["labels"], &account["annotations"]),
        (&json!({"team": "a", "pennant.dev/managed": "true"}), &Value::Null)
    );

    // What only changes the hub's copy's status is no new revision.
    let mark = hub().audit_mark();
    let pod = hub().list_labelled("pod", "worked", "app=web").remove(0);
    hub().delete("pod", "worked", pod["metadata"]["name"].as_str().unwrap());
    consistently(A_WHILE, "the Work is not written", || {
        let writes = hub().pennant_writes_since(mark);
        holds(
            !writes.iter().any(|request| {
                request.name == "worked" && request.resource == "works" && request.subresource.is_empty()
            }),
            format!("{writes:?}"),
        )
    });
}

#[test]
fn changes_on_the_hub_are_followed_but_its_namespace_going_down_deletes_nothing() {
    let member = member();
    hub().apply_yaml(&read("config/samples/placement-namespace.yaml"));
    let placed = Placed { hub: hub(), name: "team-settings" };
    member.wait_exists("cm", "team-settings", "contacts");
    for value in ["1", "2"] {
        hub().apply(&config_map("team-settings", "late", value));
        member.wait_for("cm", "team-settings", "late", |copy| copy["data"]["k"] == value);
    }
    hub().delete("cm", "team-settings", "contacts");
    member.wait_gone("cm", "team-settings", "contacts");
    let before = revision(&placed.ready());

    let blocker =
        |finalizers: Value| hub().patch("ns", "", "team-settings", &json!({"metadata": {"finalizers": finalizers}}));
    blocker(json!(["example.com/wait"]));
    hub().delete("ns", "", "team-settings");
    hub().wait_gone("cm", "team-settings", "late");
    placed.says("SourceTerminating", "Namespace team-settings is being deleted");
    blocker(Value::Null);
    assert_eq!(revision(&placed.says("SourceMissing", "Namespace team-settings does not exist")), before);
    assert_eq!(contents(&placed.work("eu-1")), ["ConfigMap/late", "Namespace/team-settings"]);

    // Making it anew is no way of saying that its objects should go. Once they are back, it is trusted again.
    hub().create(&namespace("team-settings"));
    placed.says("SourceMissing", "made anew on the hub, without all of its objects. The clusters would lose ConfigMap");
    assert_eq!(uids(member, &["cm"], "team-settings").len(), 1);
    hub().apply(&config_map("team-settings", "late", "2"));
    placed.ready();
    hub().delete("cm", "team-settings", "late");
    member.wait_gone("cm", "team-settings", "late");
}

#[test]
fn objects_that_went_down_with_their_namespace_or_crd_stay_until_that_is_confirmed() {
    let cluster = &group("vanish", 1)[0];
    let mut marked = namespace("vanish");
    marked["metadata"]["labels"] = json!({"vanish": "yes"});
    hub().create(&marked);
    hub().create(&config_map("vanish", "settings", "1"));
    let selectors = json!([{"kind": "Namespace", "labelSelector": labelled("vanish", "yes")}]);
    let placed =
        place("vanish", json!({"clusterSelector": labelled("group", "vanish"), "resourceSelectors": selectors}));
    let wait_for = |expected: &[&str]| {
        eventually("the Work follows", || holds(contents(&placed.work(cluster)) == expected, placed.work(cluster)))
    };
    placed.ready();

    // A kind that the hub learns later is followed too.
    hub().create(&crate::splitting::crd("vanish.example.com", "Gadget", 0));
    hub().wait_condition("crd", "", "gadgets.vanish.example.com", "Established");
    hub().create(&json!({"apiVersion": "vanish.example.com/v1", "kind": "Gadget", "metadata": {"name": "g", "namespace": "vanish"}}));
    wait_for(&["ConfigMap/settings", "Gadget/g", "Namespace/vanish"]);

    hub().delete("crd", "", "gadgets.vanish.example.com");
    let held = placed
        .says("SourceMissing", "no longer serves Gadget.vanish.example.com. The clusters would lose Gadget vanish/g.");
    assert_eq!(contents(&placed.work(cluster)).len(), 3);
    placed.confirm(&held);
    wait_for(&["ConfigMap/settings", "Namespace/vanish"]);

    hub().delete("ns", "", "vanish");
    let held = placed.says("SourceMissing", "Namespace vanish no longer exists");
    assert_eq!(contents(&placed.work(cluster)).len(), 2);
    placed.confirm(&held);
    wait_for(&[]);
}

#[test]
fn what_the_hubs_api_server_keeps_for_itself_is_not_copied() {
    // The shared hub's namespace `default` holds whatever the other tests have put there.
    let fleet = Fleet::with().start();
    let members = Simulation::start(&fleet.hub);
    let cluster = &members.join_many("built-in", 1, &[("group", "built-in")])[0];
    fleet.hub.create(&config_map("kube-system", "ours", "1"));
    let selectors = ["default", "kube-system"].map(|name| json!({"kind": "Namespace", "name": name}));
    let spec = json!({"clusterSelector": labelled("group", "built-in"), "resourceSelectors": selectors});
    let placed = Placed::on(&fleet.hub, "built-in", spec);
    placed.wait_for_works(1);
    let copied = contents(&placed.work(cluster));
    assert!(
        ["Namespace/default", "ConfigMap/ours"].iter().all(|name| copied.contains(&name.to_string())),
        "{copied:?}"
    );
    let is_built_in = |name: &&String| ["/kubernetes", "apiserver", "/system:"].iter().any(|word| name.contains(word));
    assert_eq!(copied.iter().find(is_built_in), None);
}

#[test]
fn the_hub_as_a_member_gets_the_manifests_but_not_its_own_objects() {
    hub().create(&config_map("default", "original", "1"));
    let placed = place(
        "both",
        json!({
            "clusterSelector": labelled("real", "yes"),
            "resourceSelectors": [{"kind": "ConfigMap", "namespace": "default", "name": "original"}],
            "manifests": [config_map("default", "inline", "1")],
        }),
    );
    assert_eq!(placed.ready()["status"]["clusters"]["available"], 2);
    assert_eq!(contents(&placed.work("eu-1")), ["ConfigMap/inline", "ConfigMap/original"]);
    assert_eq!(contents(&placed.work("home")), ["ConfigMap/inline"]);
    assert_eq!(hub().get("cm", "default", "original")["metadata"]["ownerReferences"], Value::Null);
}
