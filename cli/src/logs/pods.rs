//! Which pods the arguments mean, and which of their containers have a log.

use std::str::FromStr;

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
    batch::v1::Job,
    core::v1::{Pod, Service},
};
use pennant_api::{LabelSelector, Labels};
use pennant_runtime::{Item, Kind, kinds};
use serde::Deserialize;
use serde_json::Value;

/// With their short names.
static OWNERS: [(Kind, &str); 7] = [
    (kinds::namespaced::<Pod>(), "po"),
    (kinds::namespaced::<Deployment>(), "deploy"),
    (kinds::namespaced::<StatefulSet>(), "sts"),
    (kinds::namespaced::<DaemonSet>(), "ds"),
    (kinds::namespaced::<ReplicaSet>(), "rs"),
    (kinds::namespaced::<Job>(), "job"),
    (kinds::namespaced::<Service>(), "svc"),
];

/// A pod, or something that selects pods.
#[derive(Clone)]
pub struct Owner {
    pub kind: Kind,
    pub name: String,
}

impl FromStr for Owner {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (resource, name) = text.split_once('/').unwrap_or(("pod", text));
        let resource = resource.split('.').next().unwrap_or_default().to_lowercase();
        let found = OWNERS.iter().find(|(kind, short)| {
            resource == *short || resource == kind.plural || kind.kind.eq_ignore_ascii_case(&resource)
        });
        let (kind, _) = found.ok_or(
            "write a pod's name, or deploy/, sts/, ds/, rs/, job/ or svc/ and a name; a cluster goes with --cluster",
        )?;
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.');
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err("a name has only lower-case letters, digits, '-' and '.'; to choose pods by label, use -l");
        }
        Ok(Self { kind: kind.clone(), name: name.into() })
    }
}

/// The pods of a workload or a Service, as a selector. `None` if it has none, which must not become all pods.
pub fn selector_of(kind: &Kind, owner: &Item) -> Option<String> {
    let selector = &owner.decode::<Value>().ok()?["spec"]["selector"];
    let selector = if *kind == kinds::SERVICE {
        LabelSelector { match_labels: Some(Labels::deserialize(selector).ok()?), match_expressions: None }
    } else {
        LabelSelector::deserialize(selector).ok()?
    };
    Some(selector.to_string()).filter(|text| !text.is_empty())
}

#[derive(Clone, PartialEq)]
pub struct Container {
    pub name: String,
    /// Changes with each start.
    pub id: String,
    pub is_running: bool,
    pub has_log: bool,
    pub has_previous_log: bool,
}

/// `only` is the name of the one that is wanted.
pub fn containers(pod: &Item, only: Option<&str>) -> Vec<Container> {
    let pod: Value = pod.decode().unwrap_or_default();
    let mut containers = Vec::new();
    for (specs, statuses) in [
        ("initContainers", "initContainerStatuses"),
        ("containers", "containerStatuses"),
        ("ephemeralContainers", "ephemeralContainerStatuses"),
    ] {
        let names = pod["spec"][specs].as_array().into_iter().flatten().filter_map(|spec| spec["name"].as_str());
        for name in names.filter(|name| only.is_none_or(|only| only == *name)) {
            let mut statuses = pod["status"][statuses].as_array().into_iter().flatten();
            let status = statuses.find(|status| status["name"] == name).unwrap_or(&Value::Null);
            let is_running = status["state"]["running"].is_object();
            let has_previous_log = status["lastState"]["terminated"].is_object();
            containers.push(Container {
                name: name.into(),
                id: status["containerID"].as_str().unwrap_or_default().into(),
                is_running,
                has_log: is_running || has_previous_log || status["state"]["terminated"].is_object(),
                has_previous_log,
            });
        }
    }
    containers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_spelled_as_for_kubectl() {
        let plural = |text: &str| text.parse::<Owner>().map(|owner| owner.kind.plural.to_string());
        assert_eq!(plural("web-0").unwrap(), "pods");
        for text in ["deploy/web", "Deployment/web", "deployments.apps/web"] {
            assert_eq!(plural(text).unwrap(), "deployments");
        }
        for text in ["eu-1/web-0", "deploy/", "app=web", "pod/a,b"] {
            assert!(plural(text).is_err(), "{text}");
        }
    }
}
