//! The live values that an apply keeps, because the member's own components assign, inject or grow them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    edit::{items, items_mut},
    export::is_generated_pull_secret,
    identity::group_and_kind,
    pointer::Pointer,
};

/// Writes them into a manifest that has an identity and no nulls. `ours` is the set of the applier's fields.
pub fn keep(live: &Value, ours: &Value, manifest: &mut Value) {
    match group_and_kind(live) {
        ("", "PersistentVolumeClaim") => {
            keep_assigned(live, manifest, &["volumeName", "storageClassName"]);
            keep_grown_claim(live, manifest);
        }
        ("", "PersistentVolume") => {
            keep_assigned(live, manifest, &["claimRef"]);
            if live["status"]["phase"] == "Bound" {
                keep_larger(live, manifest, "/spec/capacity/storage");
            }
        }
        ("", "Pod") => keep_assigned(live, manifest, &["nodeName"]),
        ("", "ServiceAccount") => keep_generated_pull_secrets(live, manifest),
        ("batch", "Job") => keep_assigned(live, manifest, &["selector"]),
        ("apiregistration.k8s.io", "APIService") => keep_injected(live, manifest, "/spec/caBundle"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            keep_injected(live, manifest, "/spec/conversion/webhook/clientConfig/caBundle");
        }
        ("admissionregistration.k8s.io", _) => {
            for webhook in items_mut(manifest, "/webhooks") {
                let name = webhook["name"].clone();
                let Some(live) = items(&live["webhooks"]).find(|live| name.is_string() && live["name"] == name) else {
                    continue;
                };
                keep_injected(live, webhook, "/clientConfig/caBundle");
                keep_enforced_exclusions(live, &ours["f:webhooks"][format!("k:{}", json!({"name": name}))], webhook);
            }
        }
        _ => {}
    }
}

/// The cluster would not put these back, as it does a Service's addresses and ports.
fn keep_assigned(live: &Value, manifest: &mut Value, fields: &[&str]) {
    for &field in fields {
        let stated = &manifest["spec"][field];
        // The empty name of a class means that the claim has none.
        if stated.is_null() || (stated == "" && field != "storageClassName") {
            Pointer::of(&["spec", field]).copy(live, manifest);
        }
    }
}

/// A claim cannot shrink. Its request can only be lowered to above its capacity, to get out of an expansion that fails.
fn keep_grown_claim(live: &Value, manifest: &mut Value) {
    const REQUEST: &str = "/spec/resources/requests/storage";
    let capacity = bytes(live, "/status/capacity/storage");
    if !bytes(manifest, REQUEST).zip(capacity).is_some_and(|(wanted, capacity)| wanted > capacity) {
        keep_larger(live, manifest, REQUEST);
    }
}

fn keep_larger(live: &Value, manifest: &mut Value, path: &str) {
    if bytes(live, path).zip(bytes(manifest, path)).is_some_and(|(live, wanted)| live > wanted)
        && let (Some(live), Some(wanted)) = (live.pointer(path), manifest.pointer_mut(path))
    {
        *wanted = live.clone();
    }
}

fn bytes(object: &Value, path: &str) -> Option<f64> {
    let size = object.pointer(path)?;
    let Some(text) = size.as_str() else { return size.as_f64() };
    let scaled = |(power, suffix): (i32, &str), base: f64| {
        Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * base.powi(power))
    };
    let binary = || (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).find_map(|unit| scaled(unit, 1024.0));
    let decimal = || (-1..).zip(["m", "", "k", "M", "G", "T", "P", "E"]).find_map(|unit| scaled(unit, 1000.0));
    binary().or_else(decimal)
}

/// A `caBundle` without a certificate only marks the place for one. A manifest's null has been dropped by now.
fn keep_injected(live: &Value, manifest: &mut Value, path: &str) {
    if let Some(injected) = live.pointer(path).filter(|bundle| !is_blank(bundle))
        && let Some(placeholder) = manifest.pointer_mut(path).filter(|bundle| !has_certificate(bundle))
    {
        *placeholder = injected.clone();
    }
}

fn decoded(bundle: &Value) -> String {
    let encoded = bundle.as_str().unwrap_or_default().replace(['\r', '\n'], "");
    String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into()
}

fn is_blank(bundle: &Value) -> bool {
    decoded(bundle).trim().is_empty()
}

fn has_certificate(bundle: &Value) -> bool {
    decoded(bundle).contains("-----BEGIN")
}

/// AKS keeps every webhook away from its own namespaces. A selector has one owner as a whole, so its additions are
/// known by what they say.
fn keep_enforced_exclusions(live: &Value, ours: &Value, webhook: &mut Value) {
    let not_in = |key, value| json!({"key": key, "operator": "NotIn", "values": [value]});
    let enforced = [
        not_in("kubernetes.azure.com/managedby", "aks"),
        not_in("control-plane", "true"),
        json!({"key": "control-plane", "operator": "DoesNotExist"}),
    ];
    let expressions = &live["namespaceSelector"]["matchExpressions"];
    let is_unmanaged = webhook["namespaceSelector"].is_null() && ours["f:namespaceSelector"].is_null();
    if is_unmanaged || !items(expressions).any(|expression| *expression == enforced[0]) {
        return;
    }
    let Some(fields) = webhook.as_object_mut() else { return };
    if let Value::Object(selector) = fields.entry("namespaceSelector").or_insert(json!({})) {
        let stated = selector.entry("matchExpressions").or_insert(json!([]));
        add_missing(stated, items(expressions).filter(|expression| enforced.contains(expression)));
    }
}

/// OpenShift adds a pull secret to every account, and the list has one owner as a whole.
fn keep_generated_pull_secrets(live: &Value, manifest: &mut Value) {
    if let Some(stated) = manifest.get_mut("imagePullSecrets") {
        add_missing(stated, items(&live["imagePullSecrets"]).filter(|secret| is_generated_pull_secret(live, secret)));
    }
}

fn add_missing<'a>(list: &mut Value, additions: impl Iterator<Item = &'a Value>) {
    let Value::Array(list) = list else { return };
    for addition in additions {
        if !list.contains(addition) {
            list.push(addition.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(live: &Value, mut manifest: Value) -> Value {
        keep(live, &json!({}), &mut manifest);
        manifest
    }

    fn claim(request: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"resources": {"requests": {"storage": request}}}})
    }

    #[test]
    fn a_claim_grows_and_shrinks_only_to_above_its_capacity() {
        let mut live = claim("10Gi");
        live["status"] = json!({"capacity": {"storage": "2Gi"}});
        for (wanted, sent) in [("1Gi", "10Gi"), ("2048Mi", "10Gi"), ("2e9", "10Gi"), ("3G", "3G"), ("1Ti", "1Ti")] {
            assert_eq!(kept(&live, claim(wanted)), claim(sent));
        }
    }

    #[test]
    fn only_a_bundle_without_a_certificate_gives_way() {
        let service = |bundle: &str| {
            let spec = json!({"caBundle": BASE64_STANDARD.encode(bundle)});
            json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "spec": spec})
        };
        let live = service("-----BEGIN CERTIFICATE-----\ninjected");
        for placeholder in ["", "\n", "placeholder"] {
            assert_eq!(kept(&live, service(placeholder)), live);
        }
        let real = service("-----BEGIN CERTIFICATE-----\nstated");
        assert_eq!(kept(&live, real.clone()), real);
    }

    #[test]
    fn an_account_keeps_the_pull_secret_that_openshift_made() {
        let account = |names: &[&str]| {
            let secrets: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}, "imagePullSecrets": secrets})
        };
        let live = account(&["old", "a-dockercfg-x7k2p"]);
        assert_eq!(kept(&live, account(&["new"])), account(&["new", "a-dockercfg-x7k2p"]));
    }
}
