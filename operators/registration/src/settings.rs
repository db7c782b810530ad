//! Compares `spec.agent` with what a member runs, by digests that both sides take from the same objects.

use std::collections::BTreeMap;

use pennant_runtime::Digest;
use serde_json::{Value, json};

use crate::bundle::deployment::CONTAINER;

/// The one setting that is not in the Deployment.
pub const QUERY_RULES: &str = "queryRules";

/// The agent's container in its Deployment; null if there is none.
pub fn container(deployment: &Value) -> &Value {
    let mut containers = deployment["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    containers.find(|container| container["name"] == CONTAINER).unwrap_or(&Value::Null)
}

/// A digest for each field of `spec.agent` but the image and the rights of Works.
pub fn digests(deployment: &Value, query_role: &Value) -> BTreeMap<String, String> {
    let pod = &deployment["spec"]["template"]["spec"];
    let resources = &container(deployment)["resources"];
    // Its values count as their JSON, since an empty one does matter here.
    let node_selector =
        pod["nodeSelector"].as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.to_string()));
    let fields = [
        ("replicas", deployment["spec"]["replicas"].clone()),
        ("resources", json!({"requests": amounts(&resources["requests"]), "limits": amounts(&resources["limits"])})),
        ("nodeSelector", node_selector.collect()),
        ("tolerations", pod["tolerations"].clone()),
        ("imagePullSecrets", pod["imagePullSecrets"].clone()),
        (QUERY_RULES, query_role["rules"].clone()),
    ];
    fields.map(|(field, value)| (field.to_owned(), Digest::of_json(&without_empties(value)).to_string())).into()
}

/// The API server drops empty strings, lists and maps.
fn without_empties(value: Value) -> Value {
    let is_empty = |value: &Value| value.is_null() || value == "" || *value == json!([]) || *value == json!({});
    let value = match value {
        Value::Array(items) => items.into_iter().map(without_empties).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, without_empties(value)));
            fields.filter(|(_, value)| !value.is_null()).collect()
        }
        other => other,
    };
    if is_empty(&value) { Value::Null } else { value }
}

/// The API server rewrites quantities, 0.5 as 500m and 1024Mi as 1Gi, so they are compared as thousandths.
fn amounts(quantities: &Value) -> Value {
    quantities.as_object().into_iter().flatten().map(|(name, quantity)| (name.clone(), thousandths(quantity))).collect()
}

/// The rounding is part of the digests, which hubs and agents of different releases compare.
fn thousandths(quantity: &Value) -> String {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(unit, n)| (unit, 1024f64.powi(n)));
    // "-" keeps the place of the power zero, which has no suffix.
    let decimal = ["n", "u", "m", "-", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = binary.chain(decimal.map(|(unit, n)| (unit, 1000f64.powi(n))));
    let (number, scale) =
        units.find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale))).unwrap_or((&text, 1.0));
    match number.parse::<f64>() {
        Ok(number) => format!("{:.0}", number * scale * 1000.0),
        Err(_) => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(pod: Value) -> BTreeMap<String, String> {
        digests(&json!({"spec": {"template": {"spec": pod}}}), &Value::Null)
    }

    fn limited(cpu: Value, memory: &str) -> BTreeMap<String, String> {
        of(json!({"containers": [{"name": CONTAINER, "resources": {"limits": {"cpu": cpu, "memory": memory}}}]}))
    }

    #[test]
    fn what_the_api_server_rewrites_is_no_difference() {
        assert_eq!(limited(json!("0.5"), "1024Mi"), limited(json!("500m"), "1Gi"));
        assert_eq!(limited(json!(2), "1e3"), limited(json!("2"), "1k"));
        assert_eq!(
            of(json!({"nodeSelector": {}, "tolerations": [{"key": "", "operator": "Exists"}]})),
            of(json!({"tolerations": [{"operator": "Exists"}]}))
        );
    }

    /// Hubs and agents of different releases compare these.
    #[test]
    fn the_digests_are_as_released() {
        use crate::bundle::{deployment::deployment, rights, tests::customized_agent};
        let agent = customized_agent();
        let digests = digests(&deployment(&agent, "pennant:1"), &rights::query_rules(&agent));
        assert_eq!(
            Vec::from_iter(digests.into_values()).join(" "),
            "3ee5905cbe2b6f22 fa2a499fc0408056 9e4d0f76a1f6270f d4735e3a265e16ee dbc8402c444f986b 541b10e3e8901e4a"
        );
    }

    #[test]
    fn a_change_shows_in_its_own_field_only() {
        let (before, after) = (limited(json!(1), "1G"), limited(json!(1), "1Gi"));
        let changed: Vec<_> = before.keys().filter(|field| before[*field] != after[*field]).collect();
        assert_eq!(changed, ["resources"]);
        assert_ne!(of(json!({"nodeSelector": {"control-plane": ""}})), of(json!({})));
    }
}
