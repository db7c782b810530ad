//! Checks the patch with which `kubectl debug` adds a container, which gets no privilege beyond the runtime's defaults.

use bytes::Bytes;
use serde_json::{Map, Value, json};

use crate::answer::Refusal;

/// Not among them: `envFrom`, which reads any Secret, and `volumeMounts`, which can make a read-only host path writable.
const HARMLESS_FIELDS: &str = "args command image imagePullPolicy name resources stdin stdinOnce targetContainerName \
    terminationMessagePath terminationMessagePolicy tty workingDir";
const HARMLESS_SECURITY: &str = "allowPrivilegeEscalation readOnlyRootFilesystem runAsGroup runAsNonRoot runAsUser";

/// Returns the patch written anew, so that the member reads exactly what was checked.
pub fn checked(patch: &[u8]) -> Result<Bytes, Refusal> {
    let patch: Value = serde_json::from_slice(patch)
        .map_err(|error| Refusal::bad_request(format!("the patch is not JSON: {error}")))?;
    check_patch(&patch).map_err(|field| {
        Refusal::forbidden(format!(
            "the gateway adds no container with {field}, since that could reach more than the pod does; \
             use kubectl debug --profile=baseline"
        ))
    })?;
    Ok(patch.to_string().into())
}

/// The error is the first field that is not allowed.
type Checked<T = ()> = Result<T, String>;

fn fields<'a>(object: &'a Value, name: &str) -> Checked<&'a Map<String, Value>> {
    object.as_object().ok_or_else(|| format!("{name} in this form"))
}

fn items<'a>(list: &'a Value, name: &str) -> Checked<&'a Vec<Value>> {
    list.as_array().ok_or_else(|| format!("{name} in this form"))
}

fn only(object: &Value, name: &str, allowed: &[&str]) -> Checked {
    match fields(object, name)?.keys().find(|key| !allowed.contains(&key.as_str())) {
        Some(other) => Err(format!("{name}.{other}")),
        None => Ok(()),
    }
}

fn check_patch(patch: &Value) -> Checked {
    only(patch, "patch", &["spec"])?;
    only(&patch["spec"], "spec", &["ephemeralContainers", "$setElementOrder/ephemeralContainers"])?;
    items(&patch["spec"]["ephemeralContainers"], "ephemeralContainers")?.iter().try_for_each(check_container)
}

fn check_container(container: &Value) -> Checked {
    for (field, value) in fields(container, "a container")? {
        match field.as_str() {
            "env" => items(value, field)?.iter().try_for_each(|variable| only(variable, field, &["name", "value"]))?,
            "securityContext" => check_security(value)?,
            _ if HARMLESS_FIELDS.split(' ').any(|harmless| harmless == field) => {}
            _ => return Err(field.clone()),
        }
    }
    Ok(())
}

fn check_security(context: &Value) -> Checked {
    for (field, value) in fields(context, "securityContext")? {
        match field.as_str() {
            "capabilities" => only(value, "securityContext.capabilities", &["drop"])?,
            "privileged" if value == false => {}
            "seccompProfile" if *value == json!({"type": "RuntimeDefault"}) => {}
            _ if HARMLESS_SECURITY.split(' ').any(|harmless| harmless == field) => {}
            _ => return Err(format!("securityContext.{field}")),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(container: Value) -> Checked {
        check_patch(&json!({"spec": {"ephemeralContainers": [{"name": "first"}, container]}}))
    }

    #[test]
    fn the_profiles_baseline_and_restricted_pass() {
        assert_eq!(with(json!({"image": "a", "stdin": true, "resources": {}, "env": [{"name": "A"}]})), Ok(()));
        let restricted = json!({
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": true,
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        assert_eq!(with(json!({"securityContext": restricted})), Ok(()));
    }

    #[test]
    fn what_reaches_beyond_the_pod_is_named() {
        for (container, field) in [
            (json!({"securityContext": {"privileged": true}}), "securityContext.privileged"),
            (json!({"securityContext": {"capabilities": {"add": ["SYS_PTRACE"]}}}), "securityContext.capabilities.add"),
            (json!({"securityContext": {"seccompProfile": {"type": "Unconfined"}}}), "securityContext.seccompProfile"),
            (json!({"securityContext": {"procMount": "Unmasked"}}), "securityContext.procMount"),
            (json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {}}}]}), "env.valueFrom"),
            (json!({"envFrom": []}), "envFrom"),
            (json!({"volumeMounts": []}), "volumeMounts"),
            (json!({"$patch": "replace"}), "$patch"),
        ] {
            assert_eq!(with(container), Err(field.into()));
        }
        assert!(checked(br#"[{"op": "add", "path": "/spec/ephemeralContainers/-", "value": {}}]"#).is_err());
    }

    #[test]
    fn a_key_that_is_given_twice_is_passed_on_once() {
        let twice =
            br#"{"spec": {"ephemeralContainers": [{"securityContext": {"privileged": true}, "securityContext": {}}]}}"#;
        assert_eq!(checked(twice).unwrap(), r#"{"spec":{"ephemeralContainers":[{"securityContext":{}}]}}"#);
    }
}
