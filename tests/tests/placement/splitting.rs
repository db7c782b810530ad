//! Content that is too large for one Work.

use pennant_testbed::{eventually, holds};
use serde_json::{Value, json};

use crate::scene::*;

const GROUP: &str = "large.example.com";
const KINDS: usize = 16;
const SIZE: usize = 250_000;

/// A CRD with a description of this many bytes.
pub fn crd(group: &str, kind: &str, bytes: usize) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema =
        json!({"type": "object", "description": "x".repeat(bytes), "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]},
    })
}

fn kind(number: usize) -> String {
    format!("Thing{number}")
}

/// Stores a CRD and one custom resource on the hub, and returns the source that names them.
fn publish(number: usize, bytes: usize) -> Value {
    let thing = json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind(number), "metadata": {"name": "one"}});
    let name = format!("large-{number}");
    hub().apply(&config_map("default", &name, &format!("{thing}\n{}", crd(GROUP, &kind(number), bytes))));
    json!({"kind": "ConfigMap", "namespace": "default", "name": name})
}

fn identities(numbers: impl Iterator<Item = usize>) -> Vec<Value> {
    let of = |number| member().get(&format!("thing{number}s.{GROUP}"), "default", "one")["metadata"]["uid"].take();
    numbers.map(of).collect()
}

#[test]
fn four_megabytes_of_crds_and_their_resources_are_split_and_move_between_works_undisturbed() {
    let sources: Vec<_> = (0..KINDS).map(|number| publish(number, SIZE)).collect();
    // Under these policies, an object that went unlisted for a moment would be deleted.
    let policy = json!({"prune": "All", "deletion": "All"});
    let placed = place("large", json!({"clusterSelector": only_member(), "manifestsFrom": sources, "policy": policy}));
    let first = revision(&placed.ready());
    let names: Vec<_> = placed.works().iter().map(|work| work["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["large", "large.part-2", "large.part-3", "large.part-4"]);
    let before = identities(0..KINDS);
    let listed = contents(&placed.work("eu-1"));
    let untouched = || hub().get("work", &member().namespace, "large.part-3")["metadata"]["generation"].take();

    // One CRD grows, and pushes others out of the first Work.
    publish(0, 3 * SIZE);
    placed.wait(|placement| placement["status"]["revision"] != *first);
    placed.ready();
    assert!(contents(&placed.work("eu-1")).len() < listed.len());
    assert_eq!((identities(0..KINDS), placed.works().len()), (before.clone(), 5));
    assert_eq!(untouched(), 1);

    // What is left of the last Works fits into the first. What left the content is pruned, not deleted.
    placed.change(json!({"manifestsFrom": sources[KINDS - 2..], "policy": {"prune": "None"}}));
    placed.ready();
    eventually("the other Works are gone", || {
        let left = hub().list_labelled("work", "", "pennant.dev/placement=large").len();
        holds(left == 1, left)
    });
    assert_eq!(contents(&placed.work("eu-1")).len(), 4);
    assert_eq!(identities(0..KINDS), before);
}

#[test]
fn an_object_that_fits_no_work_is_named() {
    group("huge", 1);
    place("huge", for_group("huge", &"<".repeat(200_000), json!({}))).says("TooLarge", "ConfigMap default/huge takes");
}

#[test]
fn waves_hold_across_the_works_of_a_placement() {
    const NAME: &str = "split-waves";
    member().create_namespace(NAME);
    let in_wave = |wave: &str, mut manifest: Value| {
        manifest["metadata"]["annotations"] = json!({"pennant.dev/wave": wave});
        manifest
    };
    // Each of these fills most of a Work.
    let publish = |name: &str, wave| {
        let manifest = in_wave(wave, config_map(NAME, name, &"x".repeat(3 * SIZE)));
        hub().apply(&config_map("default", &format!("{NAME}-{name}"), &manifest.to_string()));
        json!({"kind": "ConfigMap", "namespace": "default", "name": format!("{NAME}-{name}")})
    };
    let sources = [publish("a", "2"), publish("b", "0"), publish("c", "3")];
    let pod = |image: &str| {
        let spec = json!({"containers": [{"name": "main", "image": image}]});
        let metadata = json!({"name": "gate", "namespace": NAME});
        in_wave("1", json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    };
    let spec = json!({"clusterSelector": only_member(), "manifestsFrom": sources, "manifests": [pod("unready")]});
    let placed = place(NAME, spec);

    // The Pod is in the first Work with `a`. It waits for the second Work, and the third waits for it.
    member().wait_exists("pod", NAME, "gate");
    hub().wait_for("work", &member().namespace, "split-waves.part-3", |work| {
        work["status"]["conditions"].to_string().contains("wave 3 waits until wave 1 of Work split-waves is")
    });
    placed.has_problems(&[("eu-1", "AwaitingWave")]);
    assert_eq!(["a", "b", "c"].map(|name| member().find("cm", NAME, name).is_some()), [false, true, false]);

    placed.change(json!({"manifests": [pod("ready")]}));
    placed.ready();
    let created = |name| member().get("cm", NAME, name)["metadata"]["creationTimestamp"].to_string();
    assert!(["b", "a", "c"].map(created).is_sorted());
}
