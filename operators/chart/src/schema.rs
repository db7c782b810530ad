//! Rewrites a values.schema.json so that checking values against it loads no other file or address.
//!
//! Helm follows `file://` and `http://` references. The result has no identifiers, and each reference in it is a JSON
//! Pointer to a schema in the same file, so its safety does not rest on resolving addresses just as Helm does.

use std::collections::{HashMap, HashSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value};

use crate::reference::resolve;

/// Where Helm says the file is.
const ADDRESS: &str = "file:///values.schema.json";
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
const ANCHORS: [&str; 2] = ["$anchor", "$dynamicAnchor"];
/// The keywords whose keys are names that the author chose.
const NAMED_SCHEMAS: [&str; 6] =
    ["properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas"];
/// The keywords that hold values to compare with, which must stay as they are.
const DATA: [&str; 2] = ["const", "enum"];
/// The dialects that Helm has built in. It would fetch any other.
const DRAFTS: [&str; 6] =
    ["draft-04/schema", "draft-06/schema", "draft-07/schema", "draft/2019-09/schema", "draft/2020-12/schema", "schema"];
const IN_FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~').remove(b'$').remove(b'.').remove(b'-');
/// Each schema's pointer and address are held at once. Without a bound, long keys would multiply a file's size.
const MAX_INDEX_BYTES: usize = 32 << 20;

/// Whatever another file would have checked is accepted, and everything else is checked as before.
pub(crate) fn confine(file: &[u8]) -> Result<Vec<u8>, String> {
    let mut root: Value = serde_json::from_slice(file).map_err(|error| format!("it is not valid JSON: {error}"))?;
    let mut index = Index { draft: draft(&root["$schema"]), ..Index::default() };
    index.resources.insert(ADDRESS.into(), String::new());
    index.add(&root, "", ADDRESS)?;

    let mut unknown = Vec::new();
    let mut targets = HashSet::new();
    for Reference { at, keyword, address, fragment } in &index.references {
        let target = index.find(address, fragment);
        let Some(schema) = root.pointer_mut(at).and_then(Value::as_object_mut) else { continue };
        if let Some(target) = target {
            schema.insert((*keyword).into(), format!("#{}", utf8_percent_encode(&target, IN_FRAGMENT)).into());
            targets.insert(target);
        } else {
            schema.remove(*keyword);
            unknown.push(at.as_str());
        }
    }
    for at in &index.schemas {
        let Some(schema) = root.pointer_mut(at).and_then(Value::as_object_mut) else { continue };
        schema.retain(|keyword, value| match keyword.as_str() {
            "$schema" => at.is_empty() && index.draft.is_some(),
            "$id" | "id" | "$anchor" | "$dynamicAnchor" => !value.is_string(),
            _ => true,
        });
    }
    loosen(&mut root, &unknown, &targets);
    Ok(root.to_string().into_bytes())
}

fn draft(address: &Value) -> Option<&'static str> {
    let address = address.as_str()?;
    let address = address.strip_suffix('#').unwrap_or(address);
    let name = address.strip_prefix("http://json-schema.org/").or(address.strip_prefix("https://json-schema.org/"))?;
    DRAFTS.into_iter().find(|draft| *draft == name)
}

/// Every schema in the file, by its JSON Pointer.
#[derive(Default)]
struct Index {
    draft: Option<&'static str>,
    schemas: HashSet<String>,
    /// By address.
    resources: HashMap<String, String>,
    /// By address and name.
    anchors: HashMap<(String, String), String>,
    references: Vec<Reference>,
    bytes: usize,
}

struct Reference {
    at: String,
    keyword: &'static str,
    address: String,
    fragment: String,
}

impl Index {
    fn add(&mut self, value: &Value, at: &str, base: &str) -> Result<(), String> {
        self.bytes += at.len() + base.len();
        if self.bytes > MAX_INDEX_BYTES {
            return Err("it is too large to check".into());
        }
        match value {
            Value::Array(items) => {
                items.iter().enumerate().try_for_each(|(index, item)| self.add(item, &format!("{at}/{index}"), base))
            }
            Value::Object(schema) => self.add_schema(schema, at, base),
            Value::Bool(_) => {
                self.schemas.insert(at.into());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_schema(&mut self, schema: &Map<String, Value>, at: &str, base: &str) -> Result<(), String> {
        self.schemas.insert(at.into());
        let text = |keyword: &str| schema.get(keyword).and_then(Value::as_str);
        let id = text(if self.draft == Some(DRAFTS[0]) { "id" } else { "$id" }).unwrap_or_default();
        let base = resolve(base, id);
        self.resources.entry(base.clone()).or_insert_with(|| at.into());
        for anchor in ANCHORS.into_iter().filter_map(text).map(str::to_owned).chain([fragment(id)]) {
            if !anchor.is_empty() {
                self.anchors.insert((base.clone(), anchor), at.into());
            }
        }
        for keyword in REFERENCES {
            let Some(reference) = text(keyword) else { continue };
            let address = resolve(&base, reference);
            self.references.push(Reference { at: at.into(), keyword, address, fragment: fragment(reference) });
        }
        for (keyword, value) in schema.iter().filter(|(keyword, _)| !DATA.contains(&keyword.as_str())) {
            let at = child(at, keyword);
            match value.as_object().filter(|_| NAMED_SCHEMAS.contains(&keyword.as_str())) {
                Some(named) => named.iter().try_for_each(|(name, value)| self.add(value, &child(&at, name), &base))?,
                None => self.add(value, &at, &base)?,
            }
        }
        Ok(())
    }

    /// Only what was indexed as a schema is found, since nothing else has had its references rewritten.
    fn find(&self, address: &str, fragment: &str) -> Option<String> {
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.anchors.get(&(address.to_owned(), fragment.to_owned())).cloned();
        }
        self.schemas.get(&format!("{}{fragment}", self.resources.get(address)?)).cloned()
    }
}

fn child(at: &str, key: &str) -> String {
    format!("{at}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn fragment(reference: &str) -> String {
    let fragment = reference.split_once('#').map_or("", |(_, fragment)| fragment);
    percent_decode_str(fragment).decode_utf8_lossy().into_owned()
}

/// A schema that accepts anything would make `not`, `if` and `oneOf` refuse good values, so those around it give way.
fn loosen(root: &mut Value, unknown: &[&str], targets: &HashSet<String>) {
    let targeted: HashSet<&str> = targets.iter().flat_map(|target| ancestors(target)).collect();
    for at in unknown.iter().flat_map(|at| ancestors(at)).filter(|at| !targeted.contains(at)) {
        let Some((parent, keyword @ ("not" | "if" | "oneOf"))) = at.rsplit_once('/') else { continue };
        let is_name = parent.rsplit_once('/').is_some_and(|(_, keyword)| NAMED_SCHEMAS.contains(&keyword));
        let Some(schema) = root.pointer_mut(parent).and_then(Value::as_object_mut).filter(|_| !is_name) else {
            continue;
        };
        if let (Some(choices), "oneOf") = (schema.remove(keyword), keyword) {
            schema.entry("anyOf").or_insert(choices);
        }
    }
}

/// The pointer and those that lead to it, the longest first.
fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| pointer.rsplit_once('/').map(|(parent, _)| parent))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn confined(schema: Value) -> Value {
        serde_json::from_slice(&confine(schema.to_string().as_bytes()).unwrap()).unwrap()
    }

    #[test]
    fn a_reference_out_of_the_file_is_dropped() {
        for keyword in REFERENCES {
            for address in ["file:///a.json", "http://localhost/a#/b", "a.json", "//localhost/a", "../a#b", "?a"] {
                let schema = json!({"properties": {"const": {keyword: address, "type": "object"}}});
                assert_eq!(confined(schema), json!({"properties": {"const": {"type": "object"}}}));
            }
        }
    }

    #[test]
    fn a_reference_within_the_file_becomes_a_pointer() {
        let schema = confined(json!({
            "$id": "https://localhost/chart/root.json",
            "allOf": [
                {"$ref": "#/$defs/a%20b"}, {"$ref": "root.json#/$defs/a b"}, {"$ref": "#named"},
                {"$ref": "https://localhost/chart/inner.json"}, {"$ref": "inner.json#/$defs/leaf"},
            ],
            "$defs": {
                "a b": {"$anchor": "named"},
                "inner": {"$id": "inner.json", "$ref": "#/$defs/leaf", "$defs": {"leaf": false}},
            },
        }));
        let spaced = json!({"$ref": "#/$defs/a%20b"});
        let leaf = "#/$defs/inner/$defs/leaf";
        let expected = json!({
            "allOf": [spaced, spaced, spaced, {"$ref": "#/$defs/inner"}, {"$ref": leaf}],
            "$defs": {"a b": {}, "inner": {"$ref": leaf, "$defs": {"leaf": false}}},
        });
        assert_eq!(schema, expected);
    }

    #[test]
    fn only_a_built_in_dialect_stays() {
        let known = json!({"$schema": "http://json-schema.org/draft-07/schema#"});
        assert_eq!(confined(known.clone()), known);
        let other = json!({"$schema": "http://json-schema.org/other", "items": {"$id": "a", "$schema": "file:///a"}});
        assert_eq!(confined(other), json!({"items": {}}));
    }

    #[test]
    fn data_stays_and_cannot_be_made_a_schema() {
        let data = json!({"$ref": "file:///a", "id": "a"});
        let properties = json!({"properties": {"const": data}, "$ref": {"type": "string"}});
        let schema = json!({"enum": [data], "properties": properties,
            "allOf": [{"$ref": "#/enum/0"}, {"$ref": "#/properties"}]});
        assert_eq!(confined(schema), json!({"enum": [data], "properties": properties, "allOf": [{}, {}]}));
    }

    #[test]
    fn what_is_unknown_refuses_nothing() {
        let outside = json!({"$ref": "a.json"});
        let schema = json!({"oneOf": [outside, outside], "not": outside, "properties": {"not": outside}});
        assert_eq!(confined(schema), json!({"anyOf": [{}, {}], "properties": {"not": {}}}));
    }
}
