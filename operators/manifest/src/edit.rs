//! Edits an object at a JSON Pointer. A path that is not there is left alone.

use serde_json::Value;

/// Removes keys from the map at `path`.
pub fn remove(object: &mut Value, path: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = object.pointer_mut(path) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Anything but a list has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The items of the list at `path`.
pub fn items_mut<'a>(object: &'a mut Value, path: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(path).and_then(Value::as_array_mut).into_iter().flatten()
}
