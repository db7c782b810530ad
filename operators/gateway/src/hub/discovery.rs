//! What the hub's API server asks of any aggregated API.

use pennant_api::gateway::{GROUP, VERSION};
use serde_json::{Value, json};

/// `None` for `/apis`, upon which the API server asks for the group's version instead.
pub fn document(path: &[&str]) -> Option<Value> {
    let group_version = format!("{GROUP}/{VERSION}");
    match path {
        ["apis", GROUP] => {
            let version = json!({"groupVersion": group_version, "version": VERSION});
            Some(json!({
                "apiVersion": "v1",
                "kind": "APIGroup",
                "name": GROUP,
                "versions": [version],
                "preferredVersion": version,
            }))
        }
        // Without `watch` and `delete`, garbage collection, backups and GitOps tools leave members alone.
        ["apis", GROUP, VERSION] => Some(json!({
            "apiVersion": "v1",
            "kind": "APIResourceList",
            "groupVersion": group_version,
            "resources": [
                resource("members", "member", &["get", "list"]),
                resource("members/proxy", "", &["get", "create", "patch", "delete"]),
            ],
        })),
        ["openapi", "v2"] => Some(json!({"swagger": "2.0", "info": {"title": GROUP, "version": VERSION}, "paths": {}})),
        ["openapi", "v3"] => Some(json!({"paths": {}})),
        _ => None,
    }
}

fn resource(name: &str, singular: &str, verbs: &[&str]) -> Value {
    json!({"name": name, "singularName": singular, "namespaced": true, "kind": "Member", "verbs": verbs})
}
