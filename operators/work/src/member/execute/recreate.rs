//! Deletes an object that is to be created anew.

use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};
use pennant_runtime::{Cluster, Result};
use serde_json::{Value, json};

use crate::member::model::{desired::DesiredObject, recreation::keeps_its_pods};

/// How long the garbage collector is given to orphan the pods. After that, a later pass creates the object.
const ORPHANING: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(200);

/// Deletes just the version that was judged.
pub async fn delete(member: &Cluster, desired: &DesiredObject, live: &Value) -> Result<()> {
    let text = |field: &str| live["metadata"][field].as_str().map(str::to_owned);
    let orphans = keeps_its_pods(&desired.identity);
    let options = DeleteOptions {
        preconditions: Some(Preconditions { uid: text("uid"), resource_version: text("resourceVersion") }),
        propagation_policy: Some(if orphans { "Orphan" } else { "Background" }.into()),
        ..DeleteOptions::default()
    };
    member.delete_with(&desired.path(), &json!(options)).await?;
    // Only this pass knows the ignored fields' live values, such as the replicas that an autoscaler has set.
    let deadline = Instant::now() + ORPHANING;
    while orphans && Instant::now() < deadline && is_being_orphaned(member, desired).await {
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

async fn is_being_orphaned(member: &Cluster, desired: &DesiredObject) -> bool {
    let Ok(Some(item)) = member.get(&desired.path()).await else { return false };
    let object = item.typed(&desired.kind).unwrap_or_default();
    object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| finalizers.contains(&json!("orphan")))
}
