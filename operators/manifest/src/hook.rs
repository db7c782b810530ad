//! Manifests that are written for Helm to run at a certain moment, such as before an uninstall.

use serde_json::Value;

/// The moments as its annotation lists them, or `None` if it is no hook.
pub fn events(manifest: &Value) -> Option<&str> {
    manifest["metadata"]["annotations"]["helm.sh/hook"].as_str()
}

pub fn is_hook(manifest: &Value) -> bool {
    events(manifest).is_some()
}
