//! Which StorageClasses bind a claim only once a pod uses it.

use std::collections::BTreeSet;

use pennant_runtime::Kind;
use serde_json::Value;

use crate::member::agent::Agent;

static STORAGE_CLASS: Kind = Kind::cluster_scoped("storage.k8s.io", "v1", "StorageClass", "storageclasses");

/// A class that cannot be read is left out.
pub async fn late_binding(agent: &Agent, classes: BTreeSet<String>) -> BTreeSet<String> {
    let mut late_binding = BTreeSet::new();
    for name in classes {
        let Ok(Some(item)) = agent.as_work.get(&STORAGE_CLASS.named("", &name)).await else { continue };
        if item.decode::<Value>().is_ok_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer") {
            late_binding.insert(name);
        }
    }
    late_binding
}
