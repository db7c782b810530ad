//! Writes kubeconfigs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// A kubeconfig whose one context, cluster and user are all called `name`.
pub(crate) fn kubeconfig(name: &str, server: &str, ca: &str, user: Value) -> Value {
    let cluster = json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    })
}
