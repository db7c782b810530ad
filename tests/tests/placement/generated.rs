//! What a cluster's controllers and platform generate in a namespace, which neither a selector nor `adopt` copies.

use pennant_testbed::{Cluster, yaml};
use serde_json::{Value, json};

use crate::scene::*;

const OBJECTS: &str = "---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
 spec: {selector: {matchLabels: {app: db}},
   volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
   template: {metadata: {labels: {app: db}}, spec: {containers: [{name: a, image: 'a:1'}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-backup, labels: {app: db}},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/dockercfg, stringData: {.dockercfg: '{}'},
 metadata: {name: builder-dockercfg-x7k2p, annotations: {openshift.io/internal-registry-auth-token.service-account: builder}}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/dockercfg, stringData: {.dockercfg: '{}'},
 metadata: {name: deployer-dockercfg-9wq4z, annotations: {kubernetes.io/service-account.name: deployer}}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/dockercfg, stringData: {.dockercfg: '{}'}, metadata: {name: quay}}
---
{apiVersion: v1, kind: ServiceAccount,
 metadata: {name: builder, annotations: {openshift.io/internal-registry-pull-secret-ref: builder-dockercfg-x7k2p}},
 secrets: [{name: builder-dockercfg-x7k2p}], imagePullSecrets: [{name: builder-dockercfg-x7k2p}, {name: quay}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer},
 secrets: [{name: deployer-dockercfg-9wq4z}], imagePullSecrets: [{name: deployer-dockercfg-9wq4z}]}
";

fn fill(cluster: &Cluster, name: &str) {
    cluster.create_namespace(name);
    let annotations = json!({
        "openshift.io/sa.scc.uid-range": "1000/100",
        "openshift.io/sa.scc.supplemental-groups": "1000/100",
        "openshift.io/sa.scc.mcs": "s0:c1,c0",
        "openshift.io/description": "ours",
    });
    cluster.patch("ns", "", name, &json!({"metadata": {"annotations": annotations}}));
    cluster.kubectl(["-n", name, "apply", "-f", "-"]).stdin(OBJECTS).ok();
    cluster.wait_exists("pvc", name, "data-db-0");
    let pod = cluster.wait_exists("pod", name, "db-0");
    let mut endpoint = config_map(name, "of-a-pod", "1");
    endpoint["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "Pod", "name": "db-0", "uid": pod["metadata"]["uid"]}]);
    cluster.create(&endpoint);
}

#[track_caller]
fn assert_only_the_users_own(manifests: &Value) {
    let manifests = manifests.as_array().unwrap();
    let name = |manifest: &Value| manifest["metadata"]["name"].as_str().unwrap().to_owned();
    let mut names: Vec<_> = manifests.iter().filter(|manifest| manifest["kind"] != "Namespace").map(name).collect();
    names.sort();
    assert_eq!(names, ["builder", "data-db-backup", "db", "deployer", "quay"]);

    let home = manifests.iter().find(|manifest| manifest["kind"] == "Namespace").unwrap();
    assert_eq!(home["metadata"]["annotations"], json!({"openshift.io/description": "ours"}));
    let account = |wanted| manifests.iter().find(|manifest| name(manifest) == wanted).unwrap();
    assert_eq!(account("builder")["imagePullSecrets"], json!([{"name": "quay"}]));
    assert!(!json!(manifests).to_string().contains("-dockercfg-"), "{manifests:?}");
}

#[test]
fn a_selected_namespace_leaves_it_on_the_hub() {
    let cluster = &group("generated", 1)[0];
    fill(hub(), "generated");
    let spec = json!({"clusterSelector": labelled("group", "generated"), "resourceSelectors": namespace_selector("generated")});
    let placed = place("generated", spec);
    placed.wait_for_works(1);
    assert_only_the_users_own(&placed.work(cluster)["spec"]["workload"]["manifests"]);
}

#[test]
fn adopt_leaves_it_out() {
    fill(member(), "platform");
    let adopt = FLEET.pennant(["adopt", "platform", "--member-context", "eu-1", "--clusters", "", "--include-secrets"]);
    assert_only_the_users_own(&yaml(&adopt.ok())["spec"]["manifests"]);
}
