//! The reference of fields: a page for each kind, from its CRD.

use serde_json::Value;

use super::markdown::{code_list, table};

/// The name and the text of each page.
pub fn pages() -> Vec<(String, String)> {
    pennant_api::crds::all().iter().map(|crd| (text(&crd["spec"]["names"]["singular"]).to_owned(), page(crd))).collect()
}

fn page(crd: &Value) -> String {
    let names = &crd["spec"]["names"];
    let version = &crd["spec"]["versions"][0];
    let schema = &version["schema"]["openAPIV3Schema"];
    let facts = [
        format!("`{}/{}`", text(&crd["spec"]["group"]), text(&version["name"])),
        text(&crd["spec"]["scope"]).into(),
        code_list(items(&names["shortNames"]).map(text)),
    ];
    let mut page = format!("# {}\n\n{}\n\n", text(&names["kind"]), text(&schema["description"]));
    page += &table(["API version", "Scope", "Short names"], [facts]);
    for (part, inner) in properties(schema).filter(|(part, _)| *part != "metadata") {
        let mut rows = Vec::new();
        add_rows(&mut rows, "", inner);
        page += &format!("\n## {part}\n\n{}\n\n", text(&inner["description"]));
        page += &table(["Field", "Type", "Default", "Meaning"], rows);
    }
    page
}

/// A row for each field within `schema`, each followed by its own.
fn add_rows(rows: &mut Vec<[String; 4]>, prefix: &str, schema: &Value) {
    for (name, field) in properties(schema) {
        let path = format!("{prefix}{name}");
        let is_required = items(&schema["required"]).any(|required| required == name);
        let default = match &field["default"] {
            Value::Null if is_required => "required".into(),
            // The defaults of an object's fields are in their own rows.
            Value::Null | Value::Object(_) => String::new(),
            // A new object's is the -1 of the default for the whole status.
            _ if name == "observedGeneration" => String::new(),
            Value::String(default) if !default.is_empty() => format!("`{default}`"),
            default => format!("`{default}`"),
        };
        rows.push([format!("`{path}`"), type_of(field), default, text(&field["description"]).into()]);
        if !is_standard(field) {
            add_rows(rows, &format!("{path}."), field);
            add_rows(rows, &format!("{path}[]."), &field["items"]);
        }
    }
}

/// Whether Kubernetes' own documentation has its fields.
fn is_standard(schema: &Value) -> bool {
    standard_name(schema).or_else(|| standard_name(&schema["items"])).is_some()
}

fn standard_name(schema: &Value) -> Option<&'static str> {
    let known = [("matchExpressions", "label selector"), ("lastTransitionTime", "condition")];
    known.into_iter().find(|(field, _)| schema["properties"].get(field).is_some()).map(|(_, name)| name)
}

fn type_of(schema: &Value) -> String {
    if let Some(name) = standard_name(schema) {
        return name.into();
    }
    if schema["enum"].is_array() {
        return code_list(items(&schema["enum"]).map(text).map(|word| if word.is_empty() { "\"\"" } else { word }));
    }
    if schema["x-kubernetes-int-or-string"] == true {
        return "integer or string".into();
    }
    match text(&schema["type"]) {
        "array" => format!("list of {}", type_of(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        "string" if schema["format"] == "date-time" => "time".into(),
        "" => "any".into(),
        other => other.into(),
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
