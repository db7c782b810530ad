//! The live fields that a manifest does not name, and that must go all the same for it to take effect.
//!
//! A server-side apply removes only what the applier owns. It would keep the defaulted `emptyDir` beside a volume's
//! new source, which the server refuses, and `serviceAccount`, from which the server refills `serviceAccountName`.

use serde_json::{Value, json};

use crate::{edit::items, field_paths::FieldPath, identity::group_and_kind};

const LISTS_BY_NAME: [&str; 5] = ["containers", "initContainers", "env", "volumes", "resourceClaims"];
const ALIASES: [(&str, &str); 2] = [("serviceAccountName", "serviceAccount"), ("serviceAccount", "serviceAccountName")];

/// `ours` is the set of the applier's fields.
pub fn displaced(live: &Value, wanted: &Value, ours: &Value) -> Vec<FieldPath> {
    match group_and_kind(wanted).0 {
        "" | "apps" | "batch" | "policy" | "networking.k8s.io" => within("", live, wanted, ours),
        _ => Vec::new(),
    }
}

/// `name` is that of the map, or of the list that it is an item of.
fn within(name: &str, live: &Value, wanted: &Value, ours: &Value) -> Vec<FieldPath> {
    let (Some(present), Some(stated)) = (live.as_object(), wanted.as_object()) else { return Vec::new() };
    let unstated = present.keys().filter(|field| !stated.contains_key(*field));
    let going = unstated.filter(|field| is_excluded(name, field, live, wanted) || is_stale(field, live, wanted, ours));
    let mut found: Vec<_> = going.map(|field| vec![format!("f:{field}")]).collect();
    for (field, value) in stated {
        let member = format!("f:{field}");
        let mut inner = within(field, &live[field], value, &ours[&member]);
        if LISTS_BY_NAME.contains(&field.as_str()) {
            inner.extend(within_items(field, &live[field], value, &ours[&member]));
        }
        if field == "ports" {
            inner.extend(renumbered_ports(&live[field], value));
        }
        found.extend(inner.into_iter().map(|rest| [vec![member.clone()], rest].concat()));
    }
    found
}

/// A port's key is its number, so one with a changed number is another item, and the server refuses two of one name.
fn renumbered_ports(live: &Value, wanted: &Value) -> Vec<FieldPath> {
    let stated = || items(wanted);
    let key = |port: &Value| {
        let number = if port["containerPort"].is_null() { "port" } else { "containerPort" };
        json!({number: port[number], "protocol": port["protocol"].as_str().unwrap_or("TCP")})
    };
    // A container may have many ports without a name, and a Service only one.
    let clashes = |port: &Value| {
        (port["name"].is_string() || port["containerPort"].is_null()) && stated().any(|own| own["name"] == port["name"])
    };
    let unstated = items(live).filter(|port| stated().all(|own| key(own) != key(port)));
    unstated.filter(|port| clashes(port)).map(|port| vec![format!("k:{}", key(port))]).collect()
}

fn within_items(name: &str, live: &Value, wanted: &Value, ours: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for item in items(wanted) {
        if let Some(counterpart) = items(live).find(|other| other["name"] == item["name"]) {
            let member = format!("k:{}", json!({"name": item["name"]}));
            let inner = within(name, counterpart, item, &ours[&member]);
            found.extend(inner.into_iter().map(|rest| [vec![member.clone()], rest].concat()));
        }
    }
    found
}

/// Whether the manifest has chosen another member of the union that `field` is in.
fn is_excluded(name: &str, field: &str, live: &Value, wanted: &Value) -> bool {
    let states = |field: &str| !wanted[field].is_null();
    let one_of = |members: &[&str]| members.contains(&field) && members.iter().any(|member| states(member));
    match (name, field) {
        ("volumes" | "resourceClaims", _) => wanted.as_object().is_some_and(|fields| fields.len() > 1),
        ("env", _) => one_of(&["value", "valueFrom"]),
        ("livenessProbe" | "readinessProbe" | "startupProbe" | "postStart" | "preStop", _) => {
            one_of(&["exec", "grpc", "httpGet", "sleep", "tcpSocket"])
        }
        ("spec", _) => one_of(&["minAvailable", "maxUnavailable"]),
        ("defaultBackend", _) => one_of(&["service", "resource"]),
        ("strategy" | "updateStrategy", "rollingUpdate") => states("type") && wanted["type"] != "RollingUpdate",
        ("strategy" | "updateStrategy", "type") => states("rollingUpdate") && live["type"] != "RollingUpdate",
        ("seccompProfile" | "appArmorProfile", "localhostProfile") => states("type") && wanted["type"] != "Localhost",
        _ => false,
    }
}

/// Whether `field` is another name for one that the applier changes or removes.
fn is_stale(field: &str, live: &Value, wanted: &Value, ours: &Value) -> bool {
    ALIASES.iter().any(|&(alias, original)| {
        alias == field
            && (!wanted[original].is_null() || !ours[format!("f:{original}")].is_null())
            && wanted[original] != live[alias]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last member of each path, for a Pod with these specs.
    fn going(live: Value, wanted: Value, ours: Value) -> Vec<String> {
        let pod = |spec| json!({"apiVersion": "v1", "kind": "Pod", "spec": spec});
        let paths = displaced(&pod(live), &pod(wanted), &json!({"f:spec": ours}));
        paths.into_iter().filter_map(|mut path| path.pop()).collect()
    }

    #[test]
    fn a_default_goes_only_for_another_member_of_its_union() {
        let live = json!({"volumes": [{"name": "a", "emptyDir": {}}]});
        assert_eq!(going(live.clone(), json!({"volumes": [{"name": "a", "secret": {}}]}), json!({})), ["f:emptyDir"]);
        assert_eq!(going(live, json!({"volumes": [{"name": "a"}]}), json!({})), [""; 0]);
    }

    #[test]
    fn a_probe_loses_its_other_handler_and_keeps_its_settings() {
        let probed = |probe| json!({"containers": [{"name": "a", "livenessProbe": probe}]});
        let live = probed(json!({"exec": {}, "periodSeconds": 1}));
        assert_eq!(going(live, probed(json!({"grpc": {}})), json!({})), ["f:exec"]);
    }

    #[test]
    fn an_alias_goes_only_with_a_field_that_the_applier_changes() {
        let live = || json!({"serviceAccount": "a", "serviceAccountName": "a"});
        let ours = || json!({"f:serviceAccountName": {}});
        assert_eq!(going(live(), json!({}), ours()), ["f:serviceAccount"]);
        assert_eq!(going(live(), json!({"serviceAccount": "b"}), json!({})), ["f:serviceAccountName"]);
        assert_eq!(going(live(), json!({"serviceAccountName": "a"}), ours()), [""; 0]);
        assert_eq!(going(live(), json!({}), json!({})), [""; 0]);
    }
}
