//! Rewrites what `kubectl apply` takes and a server-side apply refuses: nulls, and list items that repeat a key.

use serde_json::Value;

use crate::{edit::items_mut, identity::group_and_kind};

pub fn normalize(manifest: &mut Value) {
    drop_nulls(manifest);
    if let Some(pod) = pod_spec(manifest).and_then(|path| manifest.pointer_mut(path)) {
        drop_repeats(pod, "imagePullSecrets");
        join_host_aliases(pod);
        for list in ["/containers", "/initContainers"] {
            for container in items_mut(pod, list) {
                drop_repeats(container, "ports");
                drop_overridden_variables(container);
            }
        }
    }
}

/// Whether the API server may store nothing for this value.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Whether this value or any within it [is empty](is_empty).
pub fn has_empty_values(value: &Value) -> bool {
    is_empty(value)
        || value.as_array().is_some_and(|items| items.iter().any(has_empty_values))
        || value.as_object().is_some_and(|fields| fields.values().any(has_empty_values))
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn pod_spec(manifest: &Value) -> Option<&'static str> {
    match group_and_kind(manifest) {
        ("", "Pod") => Some("/spec"),
        ("", "PodTemplate") => Some("/template/spec"),
        ("", "ReplicationController") | ("apps", _) | ("batch", "Job") => Some("/spec/template/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}

fn drop_repeats(parent: &mut Value, list: &str) {
    let Some(Value::Array(items)) = parent.get_mut(list) else { return };
    for item in std::mem::take(items) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}

fn join_host_aliases(pod: &mut Value) {
    let Some(Value::Array(aliases)) = pod.get_mut("hostAliases") else { return };
    for alias in std::mem::take(aliases) {
        let earlier = aliases.iter_mut().find(|earlier| earlier["ip"] == alias["ip"]);
        match (earlier.and_then(|earlier| earlier.get_mut("hostnames")), &alias["hostnames"]) {
            (Some(Value::Array(names)), Value::Array(more)) => names.extend(more.iter().cloned()),
            _ => aliases.push(alias),
        }
    }
}

/// The last value of a variable is in force. An earlier one stays if `$(NAME)` reads it, and the server then refuses
/// the manifest, since dropping it would change what the container sees.
fn drop_overridden_variables(container: &mut Value) {
    let Some(Value::Array(variables)) = container.get_mut("env") else { return };
    let is_overridden = |at: usize| {
        let Some(name) = variables[at]["name"].as_str() else { return false };
        let later = &variables[at + 1..];
        later.iter().position(|variable| variable["name"] == name).is_some_and(|next| {
            let reference = format!("$({name})");
            !later[..=next]
                .iter()
                .filter_map(|variable| variable["value"].as_str())
                .any(|text| text.contains(&reference))
        })
    };
    let kept = (0..variables.len()).filter(|at| !is_overridden(*at)).map(|at| variables[at].clone()).collect();
    *variables = kept;
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn normalized(spec: Value) -> Value {
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec});
        normalize(&mut pod);
        pod["spec"].take()
    }

    fn with_env(variables: &[(&str, &str)]) -> Value {
        let env: Vec<_> = variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        json!({"containers": [{"env": env}]})
    }

    #[test]
    fn nulls_go_from_maps_at_any_depth() {
        assert_eq!(normalized(json!({"a": null, "b": [{"c": null}, null]})), json!({"b": [{}, null]}));
    }

    #[test]
    fn the_last_value_of_a_variable_counts() {
        let repeated = with_env(&[("A", "1"), ("B", "2"), ("A", "3"), ("C", "$(A)")]);
        assert_eq!(normalized(repeated), with_env(&[("B", "2"), ("A", "3"), ("C", "$(A)")]));
    }

    #[test]
    fn an_earlier_value_that_is_read_stays() {
        let extended = with_env(&[("PATH", "/a"), ("PATH", "$(PATH):/b")]);
        assert_eq!(normalized(extended.clone()), extended);
    }

    #[test]
    fn the_names_of_one_address_are_joined() {
        let aliases = json!([{"ip": "a", "hostnames": ["x"]}, {"ip": "a", "hostnames": ["y"]}]);
        let joined = json!([{"ip": "a", "hostnames": ["x", "y"]}]);
        assert_eq!(normalized(json!({"hostAliases": aliases}))["hostAliases"], joined);
    }

    #[test]
    fn lists_of_any_shape_are_left_for_the_server_to_refuse() {
        let odd = json!({"containers": [7, {"env": [1, 2], "ports": "a"}], "hostAliases": [1, 2]});
        assert_eq!(normalized(odd.clone()), odd);
    }
}
