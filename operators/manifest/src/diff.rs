//! The differences between two states of an object.

use std::collections::BTreeSet;

use pennant_api::work::Difference;
use serde_json::{Map, Value};

use crate::{identity::group_and_kind, pointer::escape, strip::strip};

const HIDDEN: &str = "(hidden)";

/// An object without its status and what else the server or Pennant keeps on it.
pub fn content(object: &Value) -> Value {
    let mut content = without(object, &["status", "metadata"]);
    if let Some(metadata) = object.get("metadata") {
        content["metadata"] = without(metadata, &["managedFields", "ownerReferences"]);
    }
    strip(&mut content);
    content
}

/// A copy that leaves out large fields, rather than make them only to drop them.
fn without(value: &Value, left_out: &[&str]) -> Value {
    let Some(fields) = value.as_object() else { return value.clone() };
    let kept = fields.iter().filter(|(key, _)| !left_out.contains(&key.as_str()));
    kept.map(|(key, field)| (key.as_str(), field.clone())).collect()
}

/// The fields in which the content of two objects differs. A Secret's values are hidden.
pub fn between(live: &Value, wanted: &Value) -> Vec<Difference> {
    let mut differences = Vec::new();
    compare("", &content(live), &content(wanted), &mut differences);
    if group_and_kind(live) == ("", "Secret") {
        for difference in &mut differences {
            for value in [&mut difference.live, &mut difference.wanted].into_iter().flatten() {
                *value = HIDDEN.into();
            }
        }
    }
    differences
}

fn compare(path: &str, live: &Value, wanted: &Value, found: &mut Vec<Difference>) {
    if live == wanted {
        return;
    }
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if is_map(live) && is_map(wanted) {
        let keys: BTreeSet<_> = [live, wanted].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
        for key in keys {
            compare(&format!("{path}/{}", escape(key)), &live[key], &wanted[key], found);
        }
    } else if let (Some(old), Some(new)) = (live.as_array(), wanted.as_array()) {
        for index in 0..old.len().max(new.len()) {
            let path = format!("{path}/{index}");
            match (old.get(index), new.get(index)) {
                (Some(old), Some(new)) => compare(&path, old, new, found),
                _ => found.push(Difference { path, live: text(&live[index]), wanted: text(&wanted[index]) }),
            }
        }
    } else {
        found.push(Difference { path: path.into(), live: text(live), wanted: text(wanted) });
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn changed_added_and_removed_fields_are_named_but_not_a_secrets_values() {
        let object = |kind, data| json!({"apiVersion": "v1", "kind": kind, "data": data});
        let diff = |kind| {
            json!(between(&object(kind, json!({"a/b": 1, "c": [1]})), &object(kind, json!({"a/b": "x", "c": [1, 2]}))))
        };
        assert_eq!(
            diff("A"),
            json!([{"path": "/data/a~1b", "live": "1", "wanted": "x"}, {"path": "/data/c/1", "wanted": "2"}])
        );
        assert_eq!(diff("Secret")[0], json!({"path": "/data/a~1b", "live": HIDDEN, "wanted": HIDDEN}));
    }
}
