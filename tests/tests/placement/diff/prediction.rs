//! What a diff predicts is what applying then does, for seeded edits of placements on a real member.

use std::{collections::BTreeMap, thread};

use fastrand::Rng;
use pennant_manifest::diff::between;
use serde_json::{Value, json};

use super::*;

const PLACEMENTS: u64 = 8;
const OBJECTS: usize = 12;
const RESOURCES: [&str; 4] = ["configmaps", "secrets", "services", "deployments"];

/// An action, and the fields that it changes, by `KIND/NAME`.
type Fates = BTreeMap<String, (String, Value)>;

#[test]
fn what_a_diff_predicts_is_what_applying_does() {
    let first = std::env::var("PENNANT_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() * PLACEMENTS);
    let actions = thread::scope(|scope| {
        let runs: Vec<_> = (first..first + PLACEMENTS).map(|seed| scope.spawn(move || play(seed))).collect();
        runs.into_iter().flat_map(|run| run.join().unwrap()).collect::<Vec<_>>()
    });
    for action in ["Create", "TakeOver", "Update", "Recreate", "Delete", "Release"] {
        assert!(first != 0 || actions.iter().any(|seen| seen == action), "no seed has a {action}");
    }
}

/// A placement comes to a namespace that has some of its objects already, and is then edited. Returns what happened.
fn play(seed: u64) -> Vec<String> {
    let here = format!("diff-seed-{seed}");
    let mut random = Rng::with_seed(seed);
    member().create_namespace(&here);
    let mut objects: Vec<_> = (0..OBJECTS).map(|number| manifest(&mut random, &here, number)).collect();
    for (number, object) in objects.iter().enumerate() {
        if random.u8(..4) == 0 {
            let theirs = if random.bool() { object.clone() } else { manifest(&mut random, &here, number) };
            member().kubectl(["apply", "-f", "-"]).stdin(theirs.to_string()).ok();
        }
    }
    let mut actions = Vec::new();
    for round in 0..2 {
        let manifests: Vec<_> = objects.iter().filter(|_| random.u8(..4) > 0).cloned().collect();
        let proposed = on_member(&here, spec(&mut random, manifests));
        let before = snapshot(&here);
        let predicted = predicted(&diff_as(
            if seed.is_multiple_of(2) || round == 0 { hub() } else { &CI },
            std::slice::from_ref(&proposed),
        ));
        hub().apply(&proposed);
        hub().wait_condition("crp", "", &here, "Ready");
        let mut happened = happened(&before, &snapshot(&here));
        for (object, (_, fields)) in predicted.iter().filter(|(_, (_, fields))| fields == "not compared") {
            happened.entry(object.clone()).and_modify(|fate| fate.1 = fields.clone());
        }
        for object in predicted.keys().chain(happened.keys()) {
            assert_eq!(predicted.get(object), happened.get(object), "{object}, seed {seed}, round {round}: {proposed}");
        }
        diff(&[proposed]).is(0, &[]);
        actions.extend(happened.into_values().map(|(action, _)| action));
        for (number, object) in objects.iter_mut().enumerate() {
            if random.bool() {
                *object = manifest(&mut random, &here, number);
            }
        }
    }
    actions
}

fn spec(random: &mut Rng, manifests: Vec<Value>) -> Value {
    let prune = ["Created", "Created", "All", "None"][random.usize(..4)];
    let mut spec = json!({"manifests": manifests, "policy": {"prune": prune}});
    if random.bool() {
        spec["policy"]["ignore"] = json!([{"kind": "Deployment", "paths": ["/spec/minReadySeconds"]}]);
    }
    if random.bool() {
        let patch = json!([{"op": "add", "path": "/metadata/labels/cluster", "value": "$(cluster.name)"}]);
        spec["overrides"] = json!([{"target": {"kind": (["Secret", "Service"][random.usize(..2)])}, "patch": patch}]);
    }
    spec
}

fn manifest(random: &mut Rng, namespace: &str, number: usize) -> Value {
    let mut texts = || -> BTreeMap<_, _> {
        ["a", "b", "c"].into_iter().filter_map(|key| Some((key, ["1", "2"].get(random.usize(..3))?))).collect()
    };
    let (mut labels, data) = (json!(texts()), texts());
    labels["app"] = json!("shop");
    // With the name of one in another seed's namespace, it would pass for a misspelling of that.
    let name = format!("{namespace}-{number}");
    let mut metadata = json!({"name": name, "namespace": namespace, "labels": labels});
    if random.u8(..8) == 0 {
        metadata["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    }
    match number % 5 {
        0 => json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
        1 => json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
        2 => {
            let ports: Vec<_> = (0..random.u16(1..3))
                .map(|at| json!({"name": format!("p{at}"), "port": 80 + at, "targetPort": random.u16(8000..8002)}))
                .collect();
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": data, "ports": ports}})
        }
        3 => {
            let env: Vec<_> = data.iter().map(|(key, value)| json!({"name": key, "value": value})).collect();
            let container = json!({"name": "web", "image": format!("web:{}", random.u8(1..3)), "env": env});
            let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
            let spec = json!({"replicas": 0, "minReadySeconds": random.u8(1..3), "selector": {"matchLabels": {"app": name}}, "template": template});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
        }
        _ => {
            metadata["annotations"] = json!({"pennant.dev/recreate": "true"});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "immutable": true, "data": data})
        }
    }
}

fn snapshot(namespace: &str) -> BTreeMap<String, Value> {
    let objects = RESOURCES.iter().flat_map(|resource| member().list_labelled(resource, namespace, "app=shop"));
    objects.map(|object| (key(&object["kind"], &object["metadata"]["name"]), object)).collect()
}

fn key(kind: &Value, name: &Value) -> String {
    format!("{}/{}", kind.as_str().unwrap(), name.as_str().unwrap())
}

fn predicted(diff: &Diff) -> Fates {
    assert!(diff.code <= 1, "{}", diff.text);
    let fate = |change: &Value| {
        let fields = match change["message"].as_str() {
            Some(message) if message.starts_with("not compared") => json!("not compared"),
            _ if change["action"] == "Recreate" => json!([]),
            _ => change.get("fields").cloned().unwrap_or(json!([])),
        };
        (key(&change["kind"], &change["name"]), (change["action"].as_str().unwrap().to_owned(), fields))
    };
    diff.changes().map(fate).collect()
}

/// From the objects alone, as someone who watches the member would tell it.
fn happened(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) -> Fates {
    let is_owned = |object: &Value| object["metadata"]["ownerReferences"][0]["kind"] == "AppliedWork";
    let fate = |object: &String| {
        let (action, fields) = match (before.get(object), after.get(object)) {
            (None, _) => ("Create", Vec::new()),
            (_, None) => ("Delete", Vec::new()),
            (Some(old), Some(new)) if old["metadata"]["uid"] != new["metadata"]["uid"] => ("Recreate", Vec::new()),
            (Some(old), Some(new)) => match (is_owned(old), is_owned(new), between(old, new)) {
                (false, true, fields) => ("TakeOver", fields),
                (true, false, fields) => ("Release", fields),
                (_, _, fields) if fields.is_empty() => return None,
                (_, _, fields) => ("Update", fields),
            },
        };
        Some((object.clone(), (action.to_owned(), json!(fields))))
    };
    before.keys().chain(after.keys()).filter_map(fate).collect()
}
