//! Generated edits, made through a Work in one namespace and with `kubectl apply` in another.

mod manifests;

use std::{collections::BTreeSet, env};

use fastrand::Rng;
use pennant_testbed::{eventually, holds};
use serde_json::{Map, Value, json};

use self::manifests::{GROUP, Manifest, Scope};
use crate::{objects::*, scene::Scene};

const STEPS: usize = 8;
/// A diff cuts longer values.
const LONGEST_VALUE: usize = 190;

#[test]
fn generated_edits_end_as_with_kubectl_and_as_previewed() {
    let seed = env::var("PENNANT_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    let mut random = Rng::with_seed(seed);
    let (pennant, kubectl) = (Scene::new("by-pennant"), Scene::new("by-kubectl"));
    pennant.member.apply(&manifests::crd());
    pennant.member.wait_condition("crd", "", &format!("widgets.{GROUP}"), "Established");
    let mut manifests = manifests::all(&mut random);
    kubectl.preinstall(&bodies(&manifests));

    // Half of the objects are created, and the others are taken over with the first edit.
    let (created, adopted): (Vec<_>, Vec<_>) =
        manifests.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).unzip();
    pennant.deliver(&bodies(&created), json!({}));
    pennant.preinstall(&bodies(&adopted));

    for step in 0..STEPS {
        // A takeover leaves the labels that the manifest omits, where kubectl knows them for its own.
        let scope = if step == 0 { Scope::Content } else { Scope::All };
        manifests.iter_mut().for_each(|manifest| manifest.edit(&mut random, scope));
        let before = contents(&pennant, &manifests);
        pennant.send(&bodies(&manifests), json!({"preview": true}));
        let preview = pennant.wait_reason("Preview");
        pennant.deliver(&bodies(&manifests), json!({}));
        kubectl.preinstall(&bodies(&manifests));

        let (after, expected) = (contents(&pennant, &manifests), contents(&kubectl, &manifests));
        for (at, manifest) in manifests.iter().enumerate() {
            let context = format!("seed {seed}, step {step}: {}\nover {}", manifest.body, before[at]);
            assert_eq!(differences(&after[at], &expected[at]), [""; 0], "{context}\ngave {}", after[at]);
            assert_predicts(line(&preview, at), &before[at], &after[at], &context);
        }
    }
    assert_drift_is_undone(&pennant, &manifests, &mut random);
    assert_settled(&pennant, &manifests);
}

fn bodies(manifests: &[Manifest]) -> Vec<Value> {
    manifests.iter().map(|manifest| manifest.body.clone()).collect()
}

/// The live objects, without what differs between any two namespaces or tools.
fn contents(scene: &Scene, manifests: &[Manifest]) -> Vec<Value> {
    let content = |manifest: &Manifest| {
        let mut object = scene.member.request("GET", &manifest.path(&scene.namespace), None).unwrap();
        let own = |place: &str| {
            let marks = object["metadata"][place].as_object().into_iter().flatten();
            Value::from_iter(
                marks.filter(|(key, _)| !key.contains(['/', '.'])).map(|(key, value)| (key.clone(), value.clone())),
            )
        };
        object["metadata"] = json!({"labels": own("labels"), "annotations": own("annotations")});
        object["status"] = Value::Null;
        object
    };
    manifests.iter().map(content).collect()
}

/// The JSON Pointers at which two values differ, but for what a cluster allocates.
fn differences(one: &Value, other: &Value) -> Vec<String> {
    let keys: BTreeSet<String> = match (one, other) {
        _ if one == other => return Vec::new(),
        (Value::Array(one), Value::Array(other)) => (0..one.len().max(other.len())).map(|at| at.to_string()).collect(),
        (Value::Object(_), Value::Object(_)) => {
            [one, other].into_iter().filter_map(Value::as_object).flat_map(Map::keys).cloned().collect()
        }
        _ => return vec![String::new()],
    };
    let within = |key: &String| {
        let path = format!("/{key}");
        let inner = differences(field(one, &path), field(other, &path));
        inner.into_iter().map(move |rest| format!("{path}{rest}"))
    };
    keys.iter().filter(|key| !is_allocated(key)).flat_map(within).collect()
}

fn is_allocated(path: &str) -> bool {
    path.contains("clusterIP") || path.contains("nodePort")
}

fn field<'a>(object: &'a Value, path: &str) -> &'a Value {
    object.pointer(path).unwrap_or(&Value::Null)
}

/// Each line of the diff comes true, and nothing else changes.
#[track_caller]
fn assert_predicts(status: &Value, before: &Value, after: &Value, context: &str) {
    let diff: Vec<_> = status["diff"].as_array().into_iter().flatten().collect();
    let path = |line: &Value| line["path"].as_str().unwrap().to_owned();
    for line in diff.iter().filter(|line| !is_allocated(&format!("{line}"))) {
        for (side, object) in [("live", before), ("wanted", after)] {
            let text = match field(object, &path(line)) {
                value @ (Value::Null | Value::String(_)) => value.clone(),
                other => json!(other.to_string()),
            };
            let is_cut = text.as_str().is_some_and(|text| text.len() > LONGEST_VALUE);
            assert!(is_cut || line[side] == text, "{context}\nthe preview said {line}, and {side} is {text}");
        }
    }
    if status["diffOmitted"].is_null() {
        let is_shown = |changed: &String| diff.iter().any(|line| path(line).starts_with(changed.as_str()));
        // A diff lists the values in a map, so one without any has no line.
        let is_hollow = |changed: &String| [before, after].iter().all(|object| !has_values(field(object, changed)));
        let unforeseen: Vec<_> = differences(before, after)
            .into_iter()
            .filter(|changed| !is_shown(changed) && !is_hollow(changed))
            .collect();
        assert_eq!(unforeseen, [""; 0], "{context}\nthe preview said {diff:?}");
    }
}

fn has_values(value: &Value) -> bool {
    value.as_object().map_or(!value.is_null(), |fields| fields.values().any(has_values))
}

fn assert_drift_is_undone(scene: &Scene, manifests: &[Manifest], random: &mut Rng) {
    let expected = contents(scene, manifests);
    for manifest in manifests {
        let mut drifted = manifest.clone();
        drifted.edit(random, Scope::Content);
        let path = manifest.path(&scene.namespace);
        // Again, if a controller has written the status meanwhile.
        eventually("it is replaced by hand", || {
            drifted.body["metadata"] = scene.member.request("GET", &path, None)?["metadata"].take();
            scene.member.request(
                "PUT",
                &format!("{path}?fieldManager=kubectl-edit"),
                Some(("application/json", &drifted.body)),
            )
        });
    }
    eventually("the drift is undone", || {
        let live = contents(scene, manifests);
        let left = (0..live.len()).find(|at| !differences(&live[*at], &expected[*at]).is_empty());
        left.map_or(Ok(()), |at| Err(format!("{}\nis {}\nand was {}", manifests[at].body, live[at], expected[at])))
    });
}

/// The agent is made to read and judge each object, and finds nothing to write.
fn assert_settled(scene: &Scene, manifests: &[Manifest]) {
    let look_at_all = |round: &str| {
        let mark = scene.hub.audit_mark();
        let patch = json!({"metadata": {"annotations": {"example.com/round": round}}});
        for manifest in manifests {
            scene
                .member
                .request("PATCH", &manifest.path(&scene.namespace), Some(("application/merge-patch+json", &patch)))
                .unwrap();
        }
        eventually("each object is read", || {
            let requests = scene.hub.requests_since(mark).into_iter();
            let reads = requests.filter(|request| {
                request.is_by_pennant() && request.verb == "get" && request.namespace == scene.namespace
            });
            let names: BTreeSet<_> = reads.map(|request| request.name).collect();
            holds(names.len() == manifests.len(), names.len())
        });
    };
    // Passes follow one another, so each round ends the writes of the one before.
    look_at_all("1");
    look_at_all("2");
    let mark = scene.hub.audit_mark();
    look_at_all("3");
    look_at_all("4");
    let mut writes = scene.hub.pennant_writes_since(mark);
    writes.retain(|write| write.namespace == scene.namespace);
    assert!(writes.is_empty(), "{writes:#?}");
}
