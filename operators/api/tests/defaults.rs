//! Keeps new fields out of the specs that agents read, unless a user asks for them.
//!
//! An agent refuses a Work or MemberQuery with a field that it does not know, and the hub is upgraded before the agents.
//! A new field that appears by itself would therefore stop every member until its agent is upgraded. That happens when
//! the API server fills in a schema `default`, or when the hub serialises the field although it is unused. So declare a
//! new field with `#[serde(default, skip_serializing_if = "…")]`.

// So that clippy lets the functions beside the tests panic too.
#![cfg(test)]

use std::{fs, path::Path};

use pennant_api::{query::MemberQuerySpec, work::WorkSpec};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
const NONE: [&str; 0] = [];

/// The schema of a kind's spec in the first release, whose agents must work with every later hub.
fn released_schema(plural: &str) -> Value {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/oldest_agent/{plural}.yaml"));
    let crd: Value = serde_saphyr::from_str(&fs::read_to_string(file).expect("a released CRD")).expect("YAML");
    crd.pointer(SPEC).expect("a spec").clone()
}

fn current_schema(kind: &str) -> Value {
    let crd = pennant_api::crds::of_kind(kind).expect("a CRD");
    crd.pointer(SPEC).expect("a spec").clone()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The fields that the API server would now add to a spec that was valid in the release.
///
/// A default inside a new field is harmless, since it only applies to those who use that field.
fn new_defaults(path: &str, released: &Value, current: &Value) -> Vec<String> {
    let mut found = Vec::new();
    if current.get("default").is_some() && released.get("default").is_none() {
        found.push(path.to_owned());
    }
    if released.is_null() {
        return found;
    }
    for (name, field) in fields(&current["properties"]) {
        found.extend(new_defaults(&format!("{path}.{name}"), &released["properties"][name], field));
    }
    for keyword in ["items", "additionalProperties"] {
        if current[keyword].is_object() {
            found.extend(new_defaults(&format!("{path}[]"), &released[keyword], &current[keyword]));
        }
    }
    found
}

/// Which of the optional fields a sample has.
#[derive(Clone, Copy)]
enum Optional {
    Omitted,
    /// Those that hold fields in turn, so that the sample has one of each nested type.
    Nested,
}

/// A value that fits the schema.
fn sample(schema: &Value, optional: Optional) -> Value {
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    match schema["type"].as_str() {
        Some("object") => sample_object(schema, optional),
        Some("array") => json!([sample(&schema["items"], optional)]),
        Some("boolean") => json!(true),
        Some("integer" | "number") => json!(1),
        // It also does for a duration.
        _ => json!("1s"),
    }
}

fn sample_object(schema: &Value, optional: Optional) -> Value {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let mut object = Map::new();
    for (name, field) in fields(&schema["properties"]) {
        let is_nested = field["properties"].is_object() || field["items"]["properties"].is_object();
        if required.contains(&json!(name)) || (is_nested && matches!(optional, Optional::Nested)) {
            object.insert(name.clone(), sample(field, optional));
        }
    }
    Value::Object(object)
}

/// The fields of `written` that were not in `given`, and that the release did not fill in either.
fn added_fields(path: &str, released: &Value, given: &Value, written: &Value) -> Vec<String> {
    if let Some(first) = written.get(0) {
        return added_fields(&format!("{path}[]"), &released["items"], &given[0], first);
    }
    let mut found = Vec::new();
    for (name, value) in fields(written) {
        let path = format!("{path}.{name}");
        let schema = &released["properties"][name];
        if given.get(name).is_none() && schema.get("default").is_none() {
            found.push(path);
        } else {
            found.extend(added_fields(&path, schema, &given[name], value));
        }
    }
    found
}

/// The fields that today's type adds when it reads a spec of the release and writes it again.
fn serialised_when_unused<Spec: Serialize + DeserializeOwned>(released: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for optional in [Optional::Omitted, Optional::Nested] {
        let given = sample(released, optional);
        let spec: Spec = serde_json::from_value(given.clone()).expect("a released spec still decodes");
        found.extend(added_fields("spec", released, &given, &json!(spec)));
    }
    found.sort();
    found.dedup();
    found
}

#[test]
fn the_schema_of_work_has_no_new_default() {
    assert_eq!(new_defaults("spec", &released_schema("works"), &current_schema("Work")), NONE);
}

#[test]
fn the_schema_of_member_query_has_no_new_default() {
    assert_eq!(new_defaults("spec", &released_schema("memberqueries"), &current_schema("MemberQuery")), NONE);
}

#[test]
fn a_work_is_written_without_unused_new_fields() {
    assert_eq!(serialised_when_unused::<WorkSpec>(&released_schema("works")), NONE);
}

#[test]
fn a_member_query_is_written_without_unused_new_fields() {
    assert_eq!(serialised_when_unused::<MemberQuerySpec>(&released_schema("memberqueries")), NONE);
}

#[test]
fn a_new_default_is_caught_at_any_depth_and_a_new_optional_field_is_not() {
    let released = released_schema("works");
    let mut next = released.clone();
    let policy = &mut next["properties"]["policy"]["properties"];
    policy["wait"] = json!({"type": "boolean", "default": false});
    policy["ignore"]["items"]["properties"]["version"] = json!({"type": "string", "default": "*"});
    policy["hooks"] = json!({"type": "object", "properties": {"timeout": {"type": "string", "default": "5m"}}});
    let mut found = new_defaults("spec", &released, &next);
    found.sort();
    assert_eq!(found, ["spec.policy.ignore[].version", "spec.policy.wait"]);
}

#[test]
fn a_field_that_is_serialised_when_unused_is_caught_and_a_skipped_one_is_not() {
    #[derive(Serialize, Deserialize)]
    struct NextSpec {
        resources: Vec<NextResource>,
        timeout: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tenant: Option<String>,
    }
    #[derive(Serialize, Deserialize)]
    struct NextResource {
        #[serde(default)]
        distinct: bool,
    }
    let found = serialised_when_unused::<NextSpec>(&released_schema("memberqueries"));
    assert_eq!(found, ["spec.resources[].distinct", "spec.timeout"]);
}
