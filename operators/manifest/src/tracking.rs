//! The marks by which Argo CD, Flux and Helm know their objects.

use pennant_api::work::GitOpsTool;
use serde_json::Value;

use crate::{edit::remove, field_paths::FieldPath};

const GITOPS_MARKS: [(&str, GitOpsTool); 4] = [
    ("argocd.argoproj.io/tracking-id", GitOpsTool::ArgoCD),
    ("argocd.argoproj.io/instance", GitOpsTool::ArgoCD),
    ("kustomize.toolkit.fluxcd.io/name", GitOpsTool::Flux),
    ("helm.toolkit.fluxcd.io/name", GitOpsTool::Flux),
];
/// Argo CD's mark by default before its version 3. Most charts set it too, so it counts only if Argo CD wrote it.
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
const ARGO_CD_MANAGERS: [&str; 2] = ["argocd-controller", "argocd-application-controller"];
const HELM_NAME: &str = "meta.helm.sh/release-name";
const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const COMPANION_MARKS: [&str; 3] =
    ["argocd.argoproj.io/installation-id", "kustomize.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/namespace"];

/// The GitOps tools that track an object, each with the label or annotation that says so.
pub fn trackers(object: &Value) -> impl Iterator<Item = (&'static str, GitOpsTool)> {
    let by_instance = has_argo_cds_instance(object).then_some((INSTANCE_LABEL, GitOpsTool::ArgoCD));
    GITOPS_MARKS.into_iter().filter(|(key, _)| mark(object, key).is_some()).chain(by_instance)
}

fn has_argo_cds_instance(object: &Value) -> bool {
    let metadata = &object["metadata"];
    metadata["labels"][INSTANCE_LABEL].is_string()
        && metadata["managedFields"].as_array().into_iter().flatten().any(|entry| {
            ARGO_CD_MANAGERS.iter().any(|manager| entry["manager"] == *manager)
                && entry["fieldsV1"]["f:metadata"]["f:labels"][format!("f:{INSTANCE_LABEL}")].is_object()
        })
}

/// The labels and annotations for which Argo CD or Flux would prune an object.
pub fn gitops_marks(object: &Value) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    for key in trackers(object).map(|(key, _)| key).chain(COMPANION_MARKS) {
        for place in ["labels", "annotations"].into_iter().filter(|place| object["metadata"][place][key].is_string()) {
            paths.push(["metadata", place, key].map(|name| format!("f:{name}")).into());
        }
    }
    paths
}

/// The namespace and name of the Helm release that an object came from.
pub fn helm_release(object: &Value) -> Option<(&str, &str)> {
    Some((mark(object, HELM_NAMESPACE)?, mark(object, HELM_NAME)?))
}

/// Removes all three tools' marks, so that none of them takes a copy of the object for its own.
pub fn remove_marks(object: &mut Value) {
    // Beside a mark of its own, Argo CD has only passed the label on from a chart.
    if trackers(object).find(|(_, tool)| *tool == GitOpsTool::ArgoCD).is_some_and(|(key, _)| key == INSTANCE_LABEL) {
        remove(object, "/metadata/labels", &[INSTANCE_LABEL]);
    }
    for place in ["/metadata/labels", "/metadata/annotations"] {
        if let Some(Value::Object(marks)) = object.pointer_mut(place) {
            marks.retain(|key, value| {
                !(GITOPS_MARKS.iter().any(|(mark, _)| mark == key)
                    || COMPANION_MARKS.contains(&key.as_str())
                    || [HELM_NAME, HELM_NAMESPACE].contains(&key.as_str())
                    || (key == "app.kubernetes.io/managed-by" && value == "Helm"))
            });
        }
    }
}

fn mark<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    ["labels", "annotations"].iter().find_map(|place| object["metadata"][place][key].as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_tools_own_marks_count_and_are_removed() {
        let mut object = json!({"metadata": {
            "labels": {"app.kubernetes.io/instance": "a", "helm.toolkit.fluxcd.io/name": "a"},
            "annotations": {HELM_NAME: "web", HELM_NAMESPACE: "shop"},
        }});
        assert_eq!(trackers(&object).map(|(_, tool)| tool).collect::<Vec<_>>(), [GitOpsTool::Flux]);
        assert_eq!(helm_release(&object), Some(("shop", "web")));
        remove_marks(&mut object);
        assert_eq!(object["metadata"], json!({"labels": {"app.kubernetes.io/instance": "a"}, "annotations": {}}));
    }

    #[test]
    fn a_copy_loses_the_instance_label_only_if_that_is_argo_cds_mark() {
        let copied_label = |manager: &str, annotations: Value| {
            let set = json!({"f:metadata": {"f:labels": {"f:app.kubernetes.io/instance": {}}}});
            let mut object = json!({"metadata": {"labels": {INSTANCE_LABEL: "a"}, "annotations": annotations,
                "managedFields": [{"manager": manager, "fieldsV1": set}]}});
            remove_marks(&mut object);
            object["metadata"]["labels"][INSTANCE_LABEL].take()
        };
        assert_eq!(copied_label("argocd-controller", json!({})), Value::Null);
        assert_eq!(copied_label("argocd-controller", json!({"argocd.argoproj.io/tracking-id": "a"})), "a");
        assert_eq!(copied_label("helm", json!({})), "a");
    }
}
