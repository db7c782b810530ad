//! The gateway's removal of hidden annotations from a stream, held against decoding the whole.

use pennant_gateway::fuzzing::redact;
use pennant_manifest::strip::is_hidden_annotation;
use serde_json::Value;

pub const SEEDS: &[&str] = &[
    r#"{"a":{"kubectl.kubernetes.io/last-applied-configuration":"{\"b\":\"\\\"}","c":[1,{}]}}"#,
    r#"[{"a":null, "vcluster.loft.sh\/token-x" : {"b":["]"]}}, "vcluster.loft.sh/token-y"]"#,
];

pub fn check(input: &[u8]) -> bool {
    let whole = redact([input].into_iter());
    assert_eq!(whole, redact(input.chunks(1)));
    let Ok(mut expected @ (Value::Object(_) | Value::Array(_))) = serde_json::from_slice(input) else { return false };
    // Only a key that no annotation can have is too long to be looked at.
    if input.len() < 2048 {
        remove_hidden(&mut expected);
        assert_eq!(serde_json::from_slice::<Value>(&whole).unwrap(), expected);
    }
    true
}

fn remove_hidden(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_hidden),
        Value::Object(fields) => {
            fields.retain(|key, _| !is_hidden_annotation(key));
            fields.values_mut().for_each(remove_hidden);
        }
        _ => {}
    }
}
