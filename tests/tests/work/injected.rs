//! Values that the member's own components put into a Work's objects, and that must stay.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::Authority;
use serde_json::{Value, json};

use crate::{
    objects::*,
    scene::{BROKEN_APIS, Scene},
};

const PLACEHOLDER: &str = "Cg==";
/// Nothing is sent there, since the webhooks have no rules and the CRD has one version.
const NOWHERE: &str = "https://127.0.0.1:1";

fn bundle(name: &str) -> String {
    BASE64_STANDARD.encode(Authority::new(name).pem())
}

fn webhooks(kind: &str, name: &str, bundle: Value) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": [{
        "name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": NOWHERE, "caBundle": bundle},
    }]})
}

fn resource_and_name(manifest: &Value) -> (String, &str) {
    (manifest["kind"].as_str().unwrap().to_lowercase(), manifest["metadata"]["name"].as_str().unwrap())
}

fn live(scene: &Scene, manifest: &Value) -> Value {
    let (resource, name) = resource_and_name(manifest);
    scene.get(&resource, name)
}

/// Delivers the manifests again with another label, so that each is applied after whatever came before.
fn revise(scene: &Scene, manifests: &[Value], revision: &str) {
    let mut revised = manifests.to_vec();
    revised.iter_mut().for_each(|manifest| manifest["metadata"]["labels"] = json!({"revision": revision}));
    scene.deliver(&revised, json!({}));
}

/// Each manifest comes with the path of its `caBundle`.
fn assert_injected_bundles_stay(scene: &Scene, targets: &[(Value, &str)]) {
    let manifests: Vec<_> = targets.iter().map(|(manifest, _)| manifest.clone()).collect();
    scene.deliver(&manifests, json!({}));
    for revision in ["issued", "rotated"] {
        let injected = bundle(revision);
        for (manifest, path) in targets {
            let (resource, name) = resource_and_name(manifest);
            scene.patch_as("injector", &resource, name, json!([{"op": "add", "path": path, "value": injected}]));
        }
        revise(scene, &manifests, revision);
        for (manifest, path) in targets {
            assert_eq!(live(scene, manifest).pointer(path), Some(&json!(injected)), "{manifest}");
        }
    }
}

#[test]
fn a_bundle_that_is_injected_into_webhooks_or_a_crd_stays() {
    let scene = Scene::new("injected");
    let mut crd = widgets("injected.test", &[("v1", true)]);
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"], "clientConfig": {"url": NOWHERE, "caBundle": PLACEHOLDER},
    }});
    let in_webhook = "/webhooks/0/clientConfig/caBundle";
    let targets = [
        (webhooks("ValidatingWebhookConfiguration", "injected", json!(PLACEHOLDER)), in_webhook),
        (webhooks("MutatingWebhookConfiguration", "injected-empty", json!("")), in_webhook),
        (webhooks("MutatingWebhookConfiguration", "injected-null", Value::Null), in_webhook),
        (crd, "/spec/conversion/webhook/clientConfig/caBundle"),
    ];
    assert_injected_bundles_stay(&scene, &targets);
    scene.wait("Ready");
}

#[test]
fn a_bundle_that_is_injected_into_an_api_service_stays() {
    let scene = Scene::on(&BROKEN_APIS, &BROKEN_APIS.members[0], "injected-api");
    let mut service = api_service("injected.test");
    service["spec"]["caBundle"] = json!(PLACEHOLDER);
    assert_injected_bundles_stay(&scene, &[(service, "/spec/caBundle")]);
}

#[test]
fn a_real_bundle_in_a_manifest_is_repaired() {
    let scene = Scene::new("real-bundle");
    let stated = bundle("stated");
    scene.deliver(&[webhooks("ValidatingWebhookConfiguration", "real-bundle", json!(stated))], json!({}));
    let patch = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle("other")}]);
    scene.patch_as("injector", "validatingwebhookconfiguration", "real-bundle", patch);
    scene.until("validatingwebhookconfiguration", "real-bundle", |live| {
        live["webhooks"][0]["clientConfig"]["caBundle"] == stated
    });
}

#[test]
fn what_aks_adds_to_a_selector_stays_and_the_rest_is_repaired() {
    let scene = Scene::new("enforcer");
    let not_in = |key, value| json!({"key": key, "operator": "NotIn", "values": [value]});
    let (ours, enforced) = (not_in("team", "a"), not_in("kubernetes.azure.com/managedby", "aks"));
    let mut manifest = webhooks("MutatingWebhookConfiguration", "enforcer", json!(""));
    manifest["webhooks"][0]["namespaceSelector"] = json!({"matchExpressions": [ours]});
    let set_expressions = |manager, expressions: Value| {
        let patch =
            json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions", "value": expressions}]);
        scene.patch_as(manager, "mutatingwebhookconfiguration", "enforcer", patch);
    };
    let expressions = |live: &Value| live["webhooks"][0]["namespaceSelector"]["matchExpressions"].clone();
    scene.deliver(&[manifest.clone()], json!({}));

    set_expressions("admissionsenforcer", json!([ours, enforced]));
    revise(&scene, &[manifest.clone()], "2");
    assert_eq!(expressions(&live(&scene, &manifest)), json!([ours, enforced]));

    set_expressions("dashboard", json!([not_in("team", "b"), enforced]));
    scene.until("mutatingwebhookconfiguration", "enforcer", |live| expressions(live) == json!([ours, enforced]));

    manifest["webhooks"][0].as_object_mut().unwrap().remove("namespaceSelector");
    scene.deliver(&[manifest.clone()], json!({}));
    assert_eq!(expressions(&live(&scene, &manifest)), json!([enforced]));
}

#[test]
fn a_grown_claim_and_its_volume_keep_their_size() {
    let scene = Scene::new("grown");
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "grown"},
        "provisioner": "example.com/disks", "allowVolumeExpansion": true});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "grown"}, "spec": {
        "storageClassName": "grown", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "csi": {"driver": "example.com", "volumeHandle": "grown"}}});
    let request = |size| json!({"requests": {"storage": size}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"storageClassName": "grown", "accessModes": ["ReadWriteOnce"], "resources": request("1Gi")}});
    let mut manifests = [claim, volume, class];
    scene.deliver(&manifests, json!({}));
    scene.wait("Ready");

    scene.patch_as("kubectl-patch", "pvc", "data", json!({"spec": {"resources": request("2Gi")}}));
    scene.patch_as("csi-resizer", "pv", "grown", json!({"spec": {"capacity": {"storage": "2Gi"}}}));
    revise(&scene, &manifests, "2");
    assert_eq!(scene.get("pvc", "data")["spec"]["resources"], request("2Gi"));
    assert_eq!(scene.get("pv", "grown")["spec"]["capacity"]["storage"], "2Gi");

    manifests[0]["spec"]["resources"] = request("3Gi");
    scene.deliver(&manifests, json!({}));
    assert_eq!(scene.get("pvc", "data")["spec"]["resources"], request("3Gi"));
}
