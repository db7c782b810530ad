//! The mark on an object that a Work created, and has released for another Work to pick up.
//!
//! It is a value of the label `pennant.dev/managed`, so the next apply replaces it. With the UID in it, a copy of the
//! object is not marked.

use pennant_api::names::MANAGED_LABEL;
use serde_json::Value;

pub fn mark(object: &Value) -> String {
    format!("created-{}", object["metadata"]["uid"].as_str().unwrap_or_default())
}

pub fn is_marked(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_LABEL] == mark(object)
}
