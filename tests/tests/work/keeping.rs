//! The marks that spare an object, and the trace that each removal leaves.

use pennant_testbed::{eventually, holds};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

const ARGO_CD: &str = "argocd.argoproj.io/sync-options";

fn marked() -> Vec<Value> {
    let marks = [
        ("argo-delete", "annotations", ARGO_CD, "Delete=false"),
        ("argo-prune", "annotations", ARGO_CD, "Validate=false,Prune=false"),
        ("flux", "annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("flux-label", "labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("helm", "annotations", "helm.sh/resource-policy", "keep"),
        ("live", "labels", "marked", "later"),
        ("pennant", "labels", "pennant.dev/keep", "true"),
        ("plain", "labels", "marked", "never"),
    ];
    let mark = |(name, place, key, value): (&str, &str, &str, &str)| {
        let mut object = config_map(name, "1");
        object["metadata"][place] = json!({key: value});
        object
    };
    marks.map(mark).into()
}

fn deliver_marked(name: &str) -> Scene<'static> {
    let scene = Scene::new(name);
    scene.deliver(&marked(), json!({"prune": "All", "deletion": "All"}));
    scene.kubectl("annotate cm live helm.sh/resource-policy=keep");
    scene
}

/// Each Event on the Work, as `TYPE REASON MESSAGE`.
fn events(scene: &Scene) -> Vec<String> {
    let all = scene.hub.list("events", &scene.member.namespace);
    let own = all.iter().filter(|event| event["involvedObject"]["name"] == *scene.name);
    own.map(|event| ["type", "reason", "message"].map(|field| event[field].as_str().unwrap_or_default()).join(" "))
        .collect()
}

#[test]
fn marked_objects_are_released_instead_of_pruned() {
    let scene = deliver_marked("marks-prune");
    scene.deliver(&[], json!({"prune": "All"}));
    assert_eq!(scene.names("cm"), ["argo-prune", "flux", "flux-label", "helm", "live", "pennant"]);
    assert!(is_released(&scene.get("cm", "helm")));
    assert_eq!(scene.get("cm", "pennant")["metadata"]["labels"], json!({"pennant.dev/keep": "true"}));
}

#[test]
fn marked_objects_are_released_instead_of_deleted() {
    let scene = deliver_marked("marks-delete");
    scene.delete();
    assert_eq!(scene.names("cm"), ["argo-delete", "flux", "flux-label", "helm", "live", "pennant"]);
    let why = "Normal Released released ConfigMap marks-delete/argo-delete, since the Work was deleted and they are marked with argocd";
    eventually("an Event says why", || {
        holds(events(&scene).iter().any(|event| event.starts_with(why)), json!(events(&scene)))
    });
}

#[test]
fn events_name_every_deleted_object_and_none_is_a_warning() {
    let scene = Scene::new("trace");
    let names: Vec<_> = (0..60).map(|number| format!("map-{number:02}")).collect();
    scene.deliver(&names.iter().map(|name| config_map(name, "1")).collect::<Vec<_>>(), json!({}));
    scene.delete();
    let all = eventually("the Events are written", || {
        let all = events(&scene);
        let is_named =
            |name: &String| all.iter().any(|event| event.starts_with("Normal Deleted") && event.contains(name));
        holds(names.iter().all(is_named) && all.iter().any(|event| event.contains(" Removed ")), json!(all))
            .map(|()| all)
    });
    assert_eq!(all.iter().find(|event| event.starts_with("Warning")), None);
}
