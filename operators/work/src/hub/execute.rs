//! Makes the change to a Work that the hub's plan orders. It decides nothing.

use pennant_api::{
    Reason,
    work::{CLEANUP_FINALIZER, CLEARANCE_ANNOTATION, CONFIRMED_ANNOTATION, RELEASE_ANNOTATION},
};
use pennant_runtime::{Cache, Cluster, Key, Result, StatusWriter, Subject, kinds::WORK, status::Transition};
use serde_json::{Value, json};

use super::plan::{Action, WorkSummary};

pub async fn execute(cluster: &Cluster, works: &Cache<WorkSummary>, key: &Key, action: Action) -> Result<()> {
    let path = WORK.named(&key.namespace, &key.name);
    let set_metadata = async |resource_version: String, field: &str, value: Value| {
        let patch = json!({"metadata": {"resourceVersion": resource_version, field: value}});
        cluster.merge_patch(&path, &patch).await.map(drop)
    };
    match action {
        Action::AddFinalizer { is_first } => {
            works.remember(&cluster.json_patch(&path, &finalizer_patch(is_first)).await?);
            Ok(())
        }
        Action::ConfirmDeletion { uid, resource_version } => {
            set_metadata(resource_version, "annotations", json!({CONFIRMED_ANNOTATION: uid})).await
        }
        Action::OrderRelease { uid, resource_version, cause } => {
            let message = format!("{cause}, so the Work's objects are released and keep running");
            Subject { kind: &WORK, key, uid: &uid }.normal(cluster, Reason::Releasing, &message);
            set_metadata(resource_version, "annotations", json!({RELEASE_ANNOTATION: cause})).await
        }
        Action::Answer { uid, clearance } => {
            let annotations = json!({CLEARANCE_ANNOTATION: json!(clearance).to_string()});
            let patch = json!({"metadata": {"uid": uid, "annotations": annotations}});
            works.remember(&cluster.merge_patch(&path, &patch).await?);
            Ok(())
        }
        Action::SetConditions { resource_version, conditions } => {
            let patch =
                json!({"metadata": {"resourceVersion": resource_version}, "status": {"conditions": conditions}});
            works.remember(&cluster.merge_patch(&path.clone().join("status"), &patch).await?);
            Ok(())
        }
        Action::RemoveFinalizer { resource_version, remaining } => {
            set_metadata(resource_version, "finalizers", json!(remaining)).await
        }
        Action::Delete { uid } => cluster.delete(&path, &uid).await,
        Action::WriteStatus { uid, before, after } => {
            let writer = StatusWriter { cluster, cache: works, subject: Subject { kind: &WORK, key, uid: &uid } };
            writer.write(&after, Transition { before: &before.conditions, after: &after.conditions }).await.map(drop)
        }
    }
}

/// A JSON Patch, since a `resourceVersion` would often conflict with the agent's first status.
fn finalizer_patch(is_first: bool) -> Value {
    if is_first {
        json!([
            {"op": "test", "path": "/metadata/finalizers", "value": null},
            {"op": "add", "path": "/metadata/finalizers", "value": [CLEANUP_FINALIZER]},
        ])
    } else {
        json!([{"op": "add", "path": "/metadata/finalizers/-", "value": CLEANUP_FINALIZER}])
    }
}
