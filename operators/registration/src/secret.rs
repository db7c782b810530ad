//! Builds and reads Secrets that hold text.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::Value;

use crate::object;

pub(crate) fn new(namespace: &str, name: &str, texts: impl IntoIterator<Item = (&'static str, String)>) -> Secret {
    let data = texts.into_iter().map(|(key, text)| (key.into(), ByteString(text.into_bytes()))).collect();
    Secret { metadata: object::namespaced(namespace, name), data: Some(data), ..Secret::default() }
}

pub fn text(secret: &Value, key: &str) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?;
    String::from_utf8(bytes).ok()
}
