//! An object as the API server sent it, not yet decoded, so that one bad object cannot fail a list.

use std::fmt;

use bytes::Bytes;
use serde::Deserialize;

use crate::error::{Cause, Error, Result};

/// An object's namespace, empty if it has none, and its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() { f.write_str(&self.name) } else { write!(f, "{}/{}", self.namespace, self.name) }
    }
}

/// An object, or a Table's row with its `cells` and `object`.
///
/// It shares the buffer of the page that it came in, so keep what you decode rather than the item. Items of a list of a
/// built-in kind have no `apiVersion` and `kind`.
#[derive(Clone)]
pub struct Item {
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
    pub json: Bytes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
}

impl Item {
    pub(crate) fn object(json: Bytes) -> Result<Self, Cause> {
        let head = serde_json::from_slice(&json).map_err(Cause::malformed)?;
        Ok(Self::with_head(head, json))
    }

    pub(crate) fn row(json: Bytes) -> Result<Self, Cause> {
        #[derive(Deserialize)]
        struct Row {
            object: Option<Head>,
        }
        let row: Row = serde_json::from_slice(&json).map_err(Cause::malformed)?;
        Ok(Self::with_head(row.object.unwrap_or_default(), json))
    }

    fn with_head(Head { metadata }: Head, json: Bytes) -> Self {
        let Identity { namespace, name, uid, resource_version } = metadata;
        Self { key: Key { namespace, name }, uid, resource_version, json }
    }

    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_slice(&self.json).map_err(|error| self.unreadable(error))
    }

    /// The whole object, with the `apiVersion` and `kind` that a list may leave out.
    pub fn typed(&self, kind: &crate::Kind) -> Result<serde_json::Value> {
        let mut object = serde_json::Value::Object(self.decode()?);
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.kind.as_ref().into();
        Ok(object)
    }

    /// Decodes the item, and names the fields of its `spec` that `T` does not know.
    pub fn decode_noting_unknown<'a, T: Deserialize<'a>>(&'a self) -> Result<(T, Vec<String>)> {
        let mut unknown = Vec::new();
        let mut json = serde_json::Deserializer::from_slice(&self.json);
        let decoded = serde_ignored::deserialize(&mut json, |path| {
            let path = path.to_string().replace(".?", "");
            if path.starts_with("spec.") {
                unknown.push(path);
            }
        });
        Ok((decoded.map_err(|error| self.unreadable(error))?, unknown))
    }

    fn unreadable(&self, error: serde_json::Error) -> Error {
        Error::new(format!("read {}", self.key), Cause::malformed(error))
    }
}

/// Leaves the content out, since it may be a Secret's.
impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.key, self.resource_version)
    }
}
