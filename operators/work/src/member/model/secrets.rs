//! Keeps a Secret's values out of messages. The API server quotes the values that it refuses.

use base64::{
    Engine,
    engine::{GeneralPurpose, general_purpose::PAD},
};
use pennant_manifest::identity::group_and_kind;
use serde_json::Value;

/// Anything shorter would match all over a message.
const SHORTEST_HIDDEN: usize = 4;

/// What the API server would refuse in a Secret's data, said without the value.
pub fn flaw(manifest: &Value) -> Option<String> {
    if group_and_kind(manifest) != ("", "Secret") {
        return None;
    }
    ["data", "stringData"].into_iter().find_map(|field| match &manifest[field] {
        Value::Null => None,
        Value::Object(values) => values.iter().find_map(|(key, value)| match value {
            Value::String(text) if field == "data" && decode(text).is_none() => {
                Some(format!("data.{key} is not base64; encode it, or move it to stringData"))
            }
            Value::String(_) | Value::Null => None,
            _ => Some(format!("{field}.{key} is not text; put it in quotes")),
        }),
        _ => Some(format!("{field} must be a map from keys to text")),
    })
}

pub fn redact(mut message: String, object: &Value) -> String {
    if group_and_kind(object) == ("", "Secret") {
        for text in object["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            let plain = String::from_utf8(decode(text).unwrap_or_default()).unwrap_or_default();
            for value in [text, &plain].into_iter().filter(|value| value.len() >= SHORTEST_HIDDEN) {
                message = message.replace(value, "(hidden)");
            }
        }
    }
    message
}

fn decode(text: &str) -> Option<Vec<u8>> {
    // As lenient as the API server.
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}
