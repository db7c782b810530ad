//! The object that takes the place of one whose immutable field has changed, and how it is tried beforehand.

use std::net::IpAddr;

use pennant_manifest::{Identity, diff};
use pennant_runtime::Error;
use serde_json::Value;

use super::desired::DesiredObject;

/// The quotas of which any object of the kind takes exactly one.
const COUNTED: [&str; 6] = ["configmaps", "pods", "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// Deleting a StatefulSet would stop all its pods at once, and may delete their claims.
pub fn keeps_its_pods(object: &Identity) -> bool {
    object.is("apps", "StatefulSet")
}

/// Ignored fields keep their live value, so that a workload under an autoscaler keeps its size.
pub fn successor(desired: &DesiredObject, live: &Value) -> Value {
    let mut body = desired.body(None);
    let content = diff::content(live);
    for path in &desired.ignored {
        path.copy(&content, &mut body);
    }
    body
}

/// The successor as it is created in a dry run, without the node ports that the live object still holds.
pub fn trial(desired: &DesiredObject, live: &Value) -> Value {
    let mut body = successor(desired, live);
    if !desired.identity.is("", "Service") {
        return body;
    }
    let ports = live["spec"]["ports"].as_array().into_iter().flatten();
    let held: Vec<_> = ports.map(|port| &port["nodePort"]).chain([&live["spec"]["healthCheckNodePort"]]).collect();
    let leave_out = |fields: &mut Value, field: &str| {
        if let Value::Object(fields) = fields {
            fields.retain(|name, port| name != field || !held.contains(&&*port));
        }
    };
    let Some(spec) = body.get_mut("spec") else { return body };
    // On any other type they are a mistake, which the dry run must see.
    if spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local" {
        leave_out(spec, "healthCheckNodePort");
    }
    if spec["type"] == "LoadBalancer" || spec["type"] == "NodePort" {
        for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            leave_out(port, "nodePort");
        }
    }
    body
}

/// The address that the successor of a Service asks for, unless the live one has it.
pub fn new_cluster_ip(desired: &DesiredObject, live: &Value) -> Option<String> {
    if !desired.identity.is("", "Service") {
        return None;
    }
    let spec = successor(desired, live)["spec"].take();
    let address = spec["clusterIP"].as_str().or(spec["clusterIPs"][0].as_str())?;
    let is_new = address.parse::<IpAddr>().is_ok() && live["spec"]["clusterIP"] != address;
    is_new.then(|| address.into())
}

/// Whether the trial failed only because the live object is still there. The API server looks at the name last, after
/// validation and admission, and at quotas just before that.
pub fn is_only_in_the_way(error: &Error) -> bool {
    let is_name_taken = error.status().is_some_and(|status| status.code == 409 && status.reason == "AlreadyExists");
    is_name_taken || (error.is_forbidden() && fills_a_count(&error.cause.to_string()) == Some(true))
}

/// Reads `exceeded quota: NAME, requested: pods=1, used: pods=3, limited: pods=3`.
fn fills_a_count(words: &str) -> Option<bool> {
    let (_, figures) = words.split_once("exceeded quota: ")?.1.split_once(", requested: ")?;
    let (requested, figures) = figures.split_once(", used: ")?;
    let (used, limited) = figures.split_once(", limited: ")?;
    let is_count = |figure: &str| {
        figure.strip_suffix("=1").is_some_and(|name| name.starts_with("count/") || COUNTED.contains(&name))
    };
    Some(used == limited && requested.split(',').all(is_count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_that_is_just_full_has_room_for_the_successor() {
        let fits = |name: &str, used: u32| {
            fills_a_count(&format!("exceeded quota: q, requested: {name}=1, used: {name}={used}, limited: {name}=2"))
        };
        assert_eq!([fits("count/jobs.batch", 2), fits("pods", 2)], [Some(true); 2]);
        assert_eq!([fits("pods", 3), fits("requests.cpu", 2), fits("services.nodeports", 2)], [Some(false); 3]);
    }
}
