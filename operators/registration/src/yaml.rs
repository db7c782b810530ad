//! Writes YAML for people and for kubectl.

use serde_json::Value;

pub fn document(value: &Value) -> String {
    // Each value stays on its key's line, where grep finds it.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    // Any JSON value can be written, and JSON itself is YAML.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value}\n"))
}

pub fn documents<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(|value| format!("---\n{}", document(value))).collect()
}
