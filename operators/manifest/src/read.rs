//! Reads a file of manifests with the result that kubectl gets from it.

mod document;
mod encoding;
mod json;
mod limits;
mod lines;
mod scalar;
mod yaml;

pub use document::{Document, Unreadable};
pub use limits::MAX_FILE_BYTES;
use serde_json::Value;

use crate::{Identity, identity::group_and_version};

/// No kind is longer.
const MAX_KIND_BYTES: usize = 253;

/// The objects in a file of YAML documents or JSON values, with Lists flattened. Each has an [`Identity`].
pub fn read(file: &[u8]) -> Result<Vec<Document>, Unreadable> {
    let mut objects = Vec::new();
    for Document { line, manifest } in documents(file)?.into_iter().filter(|document| !document.manifest.is_null()) {
        let manifests = flatten(manifest).map_err(|cause| Unreadable::at(line, cause))?;
        objects.extend(manifests.into_iter().map(|manifest| Document { line, manifest }));
    }
    Ok(objects)
}

/// The YAML documents or JSON values of a file, whatever they hold.
pub fn documents(file: &[u8]) -> Result<Vec<Document>, Unreadable> {
    if file.len() > MAX_FILE_BYTES {
        return Err(Unreadable::at(1, format!("the file is larger than {} MiB; split it", MAX_FILE_BYTES >> 20)));
    }
    let text = encoding::decode(file)?;
    if text.trim_start().starts_with('{') { json_or_yaml_documents(&text) } else { yaml::documents(&text) }
}

/// The manifest itself, or a List's items, or why one of them is no Kubernetes object.
pub fn flatten(mut manifest: Value) -> Result<Vec<Value>, String> {
    if !manifest.is_object() {
        return Err("this is not a Kubernetes object; it needs the keys apiVersion, kind and metadata".into());
    }
    let kind = manifest["kind"].as_str().unwrap_or_default().to_owned();
    let Some(item_kind) = kind.strip_suffix("List").filter(|of| of.is_empty() || manifest.get("items").is_some())
    else {
        return check(&manifest).map(|()| vec![manifest]);
    };
    let items = match manifest["items"].take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => return Err(format!("the items of a {kind} must be a list")),
    };
    // Each item may get a copy of these two, so one that cannot be valid is not handed on.
    let item_kind = if item_kind.len() <= MAX_KIND_BYTES { item_kind } else { "" };
    let api_version = group_and_version(&manifest).map_or(&Value::Null, |_| &manifest["apiVersion"]);
    let mut objects = Vec::new();
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server leaves these out of the items of a PodList and its like.
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            item["kind"] = item_kind.into();
            item["apiVersion"] = api_version.clone();
        }
        objects.extend(flatten(item).map_err(|cause| format!("items[{index}]: {cause}"))?);
    }
    Ok(objects)
}

fn check(manifest: &Value) -> Result<(), String> {
    let identity = Identity::of(manifest).map_err(|flaw| flaw.to_string())?;
    for place in ["labels", "annotations"] {
        let mut entries = manifest["metadata"][place].as_object().into_iter().flatten();
        if let Some((key, _)) = entries.find(|(_, value)| !value.is_string() && !value.is_null()) {
            return Err(format!("{identity}: the value of {key:?} in metadata.{place} is not text; put it in quotes"));
        }
    }
    Ok(())
}

/// YAML may begin with a brace too. If both fail, the reading that gets further is the one that the author meant.
fn json_or_yaml_documents(text: &str) -> Result<Vec<Document>, Unreadable> {
    json::documents(text).or_else(|as_json| {
        yaml::documents(text).map_err(|as_yaml| if as_yaml.line > as_json.line { as_yaml } else { as_json })
    })
}

#[cfg(test)]
mod tests;
