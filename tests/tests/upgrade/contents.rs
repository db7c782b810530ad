//! One object of every kind, stored by the release, and what must still become of them after the upgrade.

use pennant_testbed::{
    Fleet, condition, documents, eventually, holds, kubelet,
    vcluster::{Tenant, bridge},
};
use serde_json::{Value, json};

pub const QUERY_NAMESPACE: &str = "pennant-fleet";
pub const BRIDGED_NAMESPACE: &str = "bridged";
/// The namespaces that hold what was delivered, or what it was made from.
pub const NAMESPACES: [&str; 5] = ["shop", "rollout", "overridden", "copied", "split"];

const STORED: &str = include_str!("stored.yaml");
const SETTLED_PLACEMENTS: [&str; 3] = ["overridden", "copied", "split"];
/// The stand-in kubelet does not let a pod of this image become ready.
const NEXT_IMAGE: &str = "web:2-unready";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// Returns when everything has come to rest, with the placement `rollout` on one of its two clusters.
pub fn store(fleet: &Fleet) {
    let hub = &fleet.hub;
    let (queries, others): (Vec<_>, Vec<_>) =
        documents(STORED).into_iter().partition(|object| object["kind"] == "MultiClusterQuery");
    run_before_it_is_adopted(fleet, &others[0]);
    for object in &others {
        hub.apply(object);
    }
    store_split_placement(fleet);
    store_bridge(fleet);
    for placement in SETTLED_PLACEMENTS {
        hub.wait_condition("crp", "", placement, "Ready");
    }
    begin_the_rollout(fleet);
    for query in &queries {
        hub.apply(query);
    }
    assert_settled(fleet);
}

fn run_before_it_is_adopted(fleet: &Fleet, work: &Value) {
    let member = fleet.member("us-1");
    let deployment = &work["spec"]["workload"]["manifests"][2];
    member.create_namespace("shop");
    member.kubectl(["-n", "shop", "apply", "-f", "-"]).stdin(deployment.to_string()).ok();
}

/// Three manifests, of which two fill a Work.
fn store_split_placement(fleet: &Fleet) {
    let config_map = |name: &str, value: String| {
        let metadata = json!({"name": name, "namespace": "split"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}})
    };
    fleet.hub.create_namespace("split");
    let mut sources = Vec::new();
    for name in ["a", "b", "c"] {
        let manifest = config_map(name, "x".repeat(450_000));
        fleet.hub.create(&config_map(name, manifest.to_string()));
        sources.push(json!({"kind": "ConfigMap", "namespace": "split", "name": name}));
    }
    fleet.hub.create(&json!({
        "apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": "split"},
        "spec": {
            "clusterSelector": {"matchLabels": {"region": "us"}},
            "manifests": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "split"}}],
            "manifestsFrom": sources,
        },
    }));
}

fn store_bridge(fleet: &Fleet) {
    let tenant = Tenant::of(BRIDGED_NAMESPACE);
    fleet.hub.create_namespace(BRIDGED_NAMESPACE);
    fleet.hub.create(&bridge(BRIDGED_NAMESPACE, "pods", ""));
    fleet.hub.create(&tenant.service("web", "web"));
    fleet.hub.create(&tenant.replica("web", 0, Some("web")));
    wait_published(fleet, 1);
}

/// Shows that `pennant dns` is at work. The pod has a Service of its own, so the first one's records must not change.
pub fn add_bridged_pod(fleet: &Fleet) {
    let tenant = Tenant::of(BRIDGED_NAMESPACE);
    fleet.hub.create(&tenant.service("db", "db"));
    fleet.hub.create(&tenant.replica("db", 0, Some("db")));
    wait_published(fleet, 2);
}

fn wait_published(fleet: &Fleet, pods: usize) {
    fleet.hub.wait_for("dnsbridge", BRIDGED_NAMESPACE, "pods", |bridge| bridge["status"]["published"] == pods);
}

fn begin_the_rollout(fleet: &Fleet) {
    fleet.hub.wait_condition("crp", "", "rollout", "Ready");
    let patch = json!([{"op": "replace", "path": format!("/spec/manifests/1{IMAGE}"), "value": NEXT_IMAGE}]);
    fleet.hub.patch("crp", "", "rollout", &patch);
    eventually("the first cluster has an old pod and a new one", || {
        let pods = fleet.member("eu-1").list("pods", "rollout");
        holds(pods.len() == 2, json!(pods))
    });
}

/// Waits until every status says what the stored objects were meant to show.
pub fn assert_settled(fleet: &Fleet) {
    let hub = &fleet.hub;
    for member in &fleet.members {
        hub.wait_condition("creg", "", &member.name, "Ready");
    }
    for placement in SETTLED_PLACEMENTS {
        hub.wait_condition("crp", "", placement, "Ready");
    }
    assert_eq!(hub.list_labelled("work", "", "pennant.dev/placement=split").len(), 2);
    let halfway = json!({"selected": 2, "updated": 1, "applied": 1, "available": 1});
    hub.wait_for("crp", "", "rollout", |placement| placement["status"]["clusters"] == halfway);

    let work = hub.wait_condition("work", &fleet.member("us-1").namespace, "shop", "Ready");
    let manifests = work["status"]["manifestConditions"].as_array().unwrap();
    let origins: Vec<_> = manifests.iter().map(|manifest| &manifest["origin"]).collect();
    assert_eq!(origins, ["Created", "Created", "Adopted"]);

    for name in ["live", "once"] {
        let query = hub.wait_condition("mcq", QUERY_NAMESPACE, name, "Complete");
        assert_eq!(query["status"]["results"][0]["total"], 2, "{query}");
    }
    eventually("each member's last page is on the hub", || {
        let mut pages = hub.list("querypages", QUERY_NAMESPACE);
        pages.retain(|page| page["spec"]["query"] == "paged" && page["spec"]["page"]["complete"] == true);
        holds(pages.len() == 2, json!(pages))
    });
    hub.wait_condition("dnsbridge", BRIDGED_NAMESPACE, "pods", "Ready");
}

/// Lets the new pods become ready, one cluster after the other. The placement itself is not touched.
pub fn finish_the_rollout(fleet: &Fleet) {
    let revision = fleet.hub.get("crp", "", "rollout")["status"]["revision"].take();
    for member in &fleet.members {
        let pod = eventually(&format!("{} has a pod of the new revision", member.name), || {
            let mut pods = member.list("pods", "rollout").into_iter();
            pods.find(|pod| pod["spec"]["containers"][0]["image"] == NEXT_IMAGE).ok_or("it has none")
        });
        let name = pod["metadata"]["name"].as_str().unwrap();
        member.patch("pod", "rollout", name, &json!({"metadata": {"annotations": {kubelet::STATE: "running"}}}));
    }
    let finished = fleet.hub.wait_for("crp", "", "rollout", |placement| {
        condition(placement, "Ready")["status"] == "True" && placement["status"]["clusters"]["updated"] == 2
    });
    assert_eq!(finished["status"]["revision"], revision);
}

/// The new agent knows from the release's AppliedWork which objects it may delete.
pub fn delete_the_adopting_work(fleet: &Fleet) {
    let member = fleet.member("us-1");
    let before = member.get("deploy", "shop", "adopted");
    fleet.hub.delete("work", &member.namespace, "shop");
    fleet.hub.wait_gone("work", &member.namespace, "shop");
    member.wait_gone("appliedwork", "", "shop");
    member.prove_collector("appliedworks");

    assert_eq!(member.find("configmap", "shop", "created"), None);
    let metadata = member.get("deploy", "shop", "adopted")["metadata"].take();
    assert_eq!(metadata["uid"], before["metadata"]["uid"]);
    assert_eq!(metadata["ownerReferences"], Value::Null);
    assert_eq!(metadata["labels"]["pennant.dev/managed"], Value::Null);
    assert_eq!(metadata["deletionTimestamp"], Value::Null);
}
