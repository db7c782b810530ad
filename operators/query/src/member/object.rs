//! An object as expressions and pages see it: decoded only as far as needed, and with its secrets removed.

use pennant_manifest::strip::is_hidden_annotation;
use pennant_runtime::Item;
use serde::Deserialize;
use serde_json::{Value, json};

use super::format::ListFormat;

#[derive(Debug, Default, Deserialize)]
pub struct DecodedObject<Object = Value> {
    /// The row of the API server's table, if there is one.
    #[serde(default)]
    pub cells: Vec<Value>,
    /// The whole object if the list has it, and otherwise only its creation time.
    pub object: Object,
}

#[derive(Deserialize)]
struct Head {
    metadata: Created,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    creation_timestamp: Option<String>,
}

impl DecodedObject {
    pub fn decode(item: &Item, format: &ListFormat) -> Result<Self, String> {
        let decoded = if format.headings.is_empty() {
            item.decode().map(|object| Self { cells: Vec::new(), object })
        } else if format.has_whole_objects {
            item.decode()
        } else {
            item.decode().map(|DecodedObject { cells, object: Head { metadata } }| Self {
                cells,
                object: json!({"metadata": {"creationTimestamp": metadata.creation_timestamp}}),
            })
        };
        let mut decoded = decoded.map_err(|error| format!("it cannot be decoded: {}", error.cause))?;
        if format.has_whole_objects
            && let Some(fields) = decoded.object.as_object_mut()
        {
            // The items of a built-in list lack these, and those of its watch have them.
            fields.entry("apiVersion").or_insert_with(|| format.kind.api_version().into());
            fields.entry("kind").or_insert_with(|| format.kind.kind.as_ref().into());
        }
        redact(&mut decoded.object);
        Ok(decoded)
    }
}

fn redact(object: &mut Value) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.remove("managedFields");
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !is_hidden_annotation(key));
    }
}
