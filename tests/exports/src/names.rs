//! The path by which a user names an item. Rustdoc only says where it is defined, which is often a private module.

use std::collections::HashMap;

use crate::library::Library;

/// The public module for what is defined under a path, where that is not the root of its crate. The first match wins.
/// If the generated code names something that does not exist, add it here.
const PUBLIC_MODULES: [(&str, &str); 13] = [
    ("futures_core::future::", "futures::future"),
    ("futures_core::stream::", "futures::stream"),
    ("k8s_openapi::v1_", "k8s_openapi::apimachinery::pkg::apis::meta::v1"),
    ("kube_client::", "kube"),
    ("kube_core::object::", "kube::core::object"),
    ("kube_core::", "kube::core"),
    ("prometheus_client::metrics::family::", "prometheus_client::metrics::family"),
    ("prometheus_client::registry::", "prometheus_client::registry"),
    ("serde_core::de::", "serde::de"),
    ("serde_core::", "serde"),
    ("serde_json::raw::", "serde_json::value"),
    ("tokio::net::", "tokio::net"),
    ("tokio::sync::watch::", "tokio::sync::watch"),
];

/// What of the standard library needs no path.
const PRELUDE: [&str; 22] = [
    "AsRef",
    "Box",
    "Clone",
    "Copy",
    "Default",
    "Eq",
    "Fn",
    "FnMut",
    "From",
    "Future",
    "Into",
    "IntoIterator",
    "Iterator",
    "Option",
    "Ord",
    "PartialEq",
    "PartialOrd",
    "Send",
    "String",
    "Sync",
    "Unpin",
    "Vec",
];

/// The shortest public path of each of Pennant's items, by where it is defined.
pub struct Names(HashMap<String, String>);

impl Names {
    pub fn of(libraries: &[Library]) -> Self {
        let mut names = HashMap::<String, String>::new();
        for library in libraries {
            for (path, id) in &library.exports {
                let known = names.entry(library.definition(id)).or_insert_with(|| path.clone());
                if path.len() < known.len() {
                    known.clone_from(path);
                }
            }
        }
        Self(names)
    }

    pub fn public(&self, definition: &str) -> String {
        if let Some(path) = self.0.get(definition) {
            return path.clone();
        }
        let name = definition.rsplit("::").next().unwrap_or_default();
        if let Some((_, module)) = PUBLIC_MODULES.iter().find(|(prefix, _)| definition.starts_with(prefix)) {
            return format!("{module}::{name}");
        }
        let mut segments = definition.split("::");
        match segments.next().unwrap_or_default() {
            "std" | "core" | "alloc" if PRELUDE.contains(&name) => name.to_owned(),
            "std" | "core" | "alloc" => format!("std::{}::{name}", segments.next().unwrap_or_default()),
            // It is in a signature, but not exported, so users cannot name it either.
            root if root.starts_with("pennant_") => "_".to_owned(),
            root => format!("{root}::{name}"),
        }
    }
}
