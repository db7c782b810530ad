//! `--policy KEY=VALUE`: the fields of `spec.policy`, checked against their type.

use pennant_api::work::Policy;
use serde_json::{Value, json};

const KEYS: [&str; 8] = ["takeover", "takeoverFrom", "drift", "prune", "deletion", "preview", "ignore", "health"];

#[derive(clap::Args)]
#[group(id = "policy-flags")]
pub struct Args {
    /// A field of spec.policy, such as drift=Report, prune=None or takeoverFrom=ArgoCD; may be repeated
    #[arg(long = "policy", value_name = "KEY=VALUE", value_parser = Setting::parse)]
    settings: Vec<Setting>,
}

impl Args {
    /// A value takes the place of an earlier one, and a list is added to it.
    pub fn apply_to(self, spec: &mut Value) {
        for Setting { key, value } in self.settings {
            match (&mut spec["policy"][key], value) {
                (Value::Array(list), Value::Array(more)) => list.extend(more),
                (field, value) => *field = value,
            }
        }
    }
}

#[derive(Clone, Debug)]
struct Setting {
    key: String,
    value: Value,
}

impl Setting {
    fn parse(text: &str) -> Result<Self, String> {
        let Some((key, text)) = text.split_once('=').filter(|(key, _)| KEYS.contains(key)) else {
            return Err(format!("write KEY=VALUE, where KEY is one of {}", KEYS.join(", ")));
        };
        let value = match key {
            "preview" => json!(text.parse::<bool>().map_err(|_| "preview is true or false")?),
            "takeoverFrom" => text.split(',').collect(),
            "ignore" => rule(text, "{kind: Deployment, paths: [/spec/replicas]}")?,
            "health" => rule(text, "{group: example.com, kind: Database, healthy: object.status.ready}")?,
            _ => json!(text),
        };
        let mut unknown = None;
        let policy: Result<Policy, _> =
            serde_ignored::deserialize(json!({key: value}), |field| unknown = Some(field.to_string()));
        if let Some(field) = unknown {
            let field = field.rsplit('.').next().unwrap_or_default();
            return Err(format!("{key} has no field {field}; see `kubectl explain crp.spec.policy.{key}`"));
        }
        policy.map_err(|error| error.to_string().replace("unknown variant", &format!("{key} cannot be")))?;
        Ok(Self { key: key.into(), value })
    }
}

/// A list with the one rule that `text` has as YAML.
fn rule(text: &str, example: &str) -> Result<Value, String> {
    match serde_saphyr::from_str(text) {
        Ok(rule @ Value::Object(_)) => Ok(json!([rule])),
        _ => Err(format!("write one rule as YAML, such as {example}")),
    }
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use pennant_api::placement::ClusterResourcePlacement;

    use super::*;

    #[test]
    fn every_field_of_the_policy_is_a_key() {
        let crd = json!(ClusterResourcePlacement::crd());
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let mut keys = KEYS;
        keys.sort_unstable();
        assert_eq!(schema["properties"]["policy"]["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), keys);
    }
}
