//! What names an object: group, kind, namespace and name, never its version or position.

use std::fmt;

use pennant_api::work::Identifier;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty if the manifest names none, or the object is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

/// Why a manifest names no object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unidentified {
    #[error("the manifest has no kind; add one, such as kind: ConfigMap")]
    NoKind,
    #[error("the manifest has no valid apiVersion; write VERSION or GROUP/VERSION, such as v1 or apps/v1")]
    NoApiVersion,
    #[error("the manifest is a List; put each of its items in a manifest of its own")]
    List,
    #[error("the manifest has no metadata.name; add one (generateName cannot be used)")]
    NoName,
    #[error("metadata.{0} is not text; put it in quotes")]
    NotText(&'static str),
    #[error("metadata.{0} is not a valid name; use at most 253 characters, without / or %, and neither . nor ..")]
    BadName(&'static str),
}

impl From<&Identifier> for Identity {
    fn from(Identifier { group, kind, namespace, name, .. }: &Identifier) -> Self {
        Self { group: group.clone(), kind: kind.clone(), namespace: namespace.clone(), name: name.clone() }
    }
}

impl Identity {
    /// The identity as the manifest spells it. Only the cluster knows whether the kind has namespaces: see [`Self::scoped`].
    pub fn of(manifest: &Value) -> Result<Self, Unidentified> {
        let kind = manifest["kind"].as_str().filter(|kind| is_word(kind)).ok_or(Unidentified::NoKind)?;
        if kind == "List" || (kind.ends_with("List") && manifest["items"].is_array()) {
            return Err(Unidentified::List);
        }
        let (group, _) = group_and_version(manifest).ok_or(Unidentified::NoApiVersion)?;
        let name = name_in(manifest, "name")?;
        if name.is_empty() {
            return Err(Unidentified::NoName);
        }
        let namespace = name_in(manifest, "namespace")?;
        Ok(Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() })
    }

    /// The identity in a cluster: a namespaced object gets the default namespace, and a cluster-scoped one loses its own.
    pub fn scoped(mut self, namespaced: bool, default_namespace: &str) -> Self {
        if !namespaced {
            self.namespace.clear();
        } else if self.namespace.is_empty() {
            self.namespace = default_namespace.into();
        }
        self
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// The two parts of an object's `apiVersion`, if it is well formed.
pub fn group_and_version(object: &Value) -> Option<(&str, &str)> {
    let api_version = object["apiVersion"].as_str()?;
    match api_version.split_once('/') {
        Some((group, version)) if is_word(group) && is_word(version) => Some((group, version)),
        None if is_word(api_version) => Some(("", api_version)),
        _ => None,
    }
}

/// An object's group and kind, empty where it has none.
pub fn group_and_kind(object: &Value) -> (&str, &str) {
    (group_and_version(object).unwrap_or_default().0, object["kind"].as_str().unwrap_or_default())
}

/// Whether the API server itself defines the kinds of a group, so that their schemas change only with its version.
pub fn is_built_in_group(group: &str) -> bool {
    const GROUPS: [&str; 14] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| GROUPS.contains(&name))
}

fn is_word(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
}

/// Names become part of a URL, so one that could lead to another path is refused.
fn name_in<'a>(manifest: &'a Value, field: &'static str) -> Result<&'a str, Unidentified> {
    match &manifest["metadata"][field] {
        Value::Null => Ok(""),
        Value::String(name) if name.len() > 253 || name.contains(['/', '%']) || name == "." || name == ".." => {
            Err(Unidentified::BadName(field))
        }
        Value::String(name) => Ok(name),
        _ => Err(Unidentified::NotText(field)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_version_is_no_part_of_an_identity() {
        let of = |version| Identity::of(&json!({"apiVersion": version, "kind": "A", "metadata": {"name": "b"}}));
        assert_eq!(of("x.io/v1"), of("x.io/v2"));
        assert_ne!(of("x.io/v1"), of("v1"));
        assert_eq!(of("v1").unwrap().scoped(true, "shop").to_string(), "A shop/b");
        assert_eq!(of("v1").unwrap().scoped(true, "shop").scoped(false, "shop").to_string(), "A b");
    }

    #[test]
    fn each_flaw_is_named() {
        let named = |name| json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": name}});
        for (manifest, flaw) in [
            (json!(7), Unidentified::NoKind),
            (json!({"kind": "A", "apiVersion": "a/b/c"}), Unidentified::NoApiVersion),
            (json!({"kind": "A", "apiVersion": "../v1"}), Unidentified::NoApiVersion),
            (json!({"kind": "PodList", "items": []}), Unidentified::List),
            (json!({"kind": "A", "apiVersion": "v1", "metadata": []}), Unidentified::NoName),
            (named(json!(123)), Unidentified::NotText("name")),
            (named(json!("a/status")), Unidentified::BadName("name")),
        ] {
            assert_eq!(Identity::of(&manifest), Err(flaw));
        }
    }
}
