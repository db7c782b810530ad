//! A chart's values: reading a file of them, and merging several, as Helm does.

mod assignment;

pub use assignment::{put, set};
use pennant_manifest::read::{self, Unreadable};
use serde_json::{Map, Value};

/// Lays `over` on `base`, like a later `-f` file. A null stays, so that Helm deletes the chart's default for it.
///
/// A null in place of all of `over` is an empty file.
pub fn merge(base: &mut Value, over: Value) {
    if !over.is_null() {
        lay_over(base, over);
    }
}

fn lay_over(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                lay_over(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// The values in a file for `helm -f`. Its documents are merged in order.
pub fn parse(file: &[u8]) -> Result<Value, Unreadable> {
    let mut values = Value::Object(Map::new());
    for document in read::documents(file)? {
        if !document.manifest.is_object() && !document.manifest.is_null() {
            return Err(Unreadable {
                line: document.line,
                cause: "expected keys with values, as in `key: value`".into(),
            });
        }
        merge(&mut values, document.manifest);
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_are_merged_and_all_else_is_replaced() {
        let mut values = json!({"a": {"b": 1, "c": [1, 2], "d": {"e": 1}}, "f": 1, "g": null});
        merge(&mut values, json!({"a": {"c": [3], "d": null}, "f": {"h": null}, "g": {"i": 1}}));
        merge(&mut values, Value::Null);
        assert_eq!(values, json!({"a": {"b": 1, "c": [3], "d": null}, "f": {"h": null}, "g": {"i": 1}}));
    }

    #[test]
    fn a_file_is_read_as_helm_reads_it() {
        let file = "\u{FEFF}a: {b: yes}\r\n---\r\n# nothing\r\n---\r\na: {c: 010, d: ~}\r\n";
        assert_eq!(parse(file.as_bytes()), Ok(json!({"a": {"b": true, "c": 8, "d": null}})));
        assert_eq!(parse(b""), Ok(json!({})));
        assert_eq!(parse(b"a: 1\n---\n- b").unwrap_err().line, 3);
    }
}
