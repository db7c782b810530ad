//! What an upgrade must leave as it is.

use std::collections::{BTreeMap, BTreeSet};

use pennant_testbed::{AuditMark, Cluster, Fleet, holds};
use serde_json::{Value, json};

use crate::{
    contents::{BRIDGED_NAMESPACE, NAMESPACES},
    probe::PROBE,
};

const HUB_RESOURCES: [&str; 7] = ["creg", "work", "crp", "mcq", "memberquery", "querypage", "dnsbridge"];
const DELIVERED_RESOURCES: [&str; 5] = ["configmap", "secret", "service", "deployment", "pod"];

pub struct Snapshot {
    /// By cluster, kind, namespace and name.
    objects: BTreeMap<String, Value>,
    mark: AuditMark,
}

impl Snapshot {
    pub fn take(fleet: &Fleet) -> Self {
        let mark = fleet.hub.audit_mark();
        let objects = read(fleet);
        let kinds: BTreeSet<_> = objects.values().filter_map(|facts| facts["kind"].as_str()).collect();
        // The clusters have the release's CRDs so far, and no others.
        for crd in fleet.hub.list("crd", "") {
            let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
            assert!(kinds.contains(kind), "no {kind} is stored");
        }
        Self { objects, mark }
    }

    /// `Err` says what has changed since.
    pub fn compare(&self, fleet: &Fleet) -> Result<(), String> {
        let now = read(fleet);
        let mut changes = Vec::new();
        for (name, before) in &self.objects {
            match now.get(name) {
                Some(after) if after == before => {}
                Some(after) => changes.push(format!("{name} was\n  {before}\nand is\n  {after}")),
                None => changes.push(format!("{name} is gone")),
            }
        }
        // A write that changes nothing leaves no trace in the object.
        for write in fleet.hub.pennant_writes_since(self.mark) {
            if write.resource == "works" && write.subresource.is_empty() && !may_be_written(&write.name) {
                changes.push(format!("a Work was written: {write:?}"));
            }
        }
        holds(changes.is_empty(), changes.join("\n"))
    }
}

/// A new hub moves the agents to its own image with the Work of their settings.
fn may_be_written(work: &str) -> bool {
    work.starts_with(PROBE) || work == pennant_api::registration::names::SETTINGS_WORK
}

fn read(fleet: &Fleet) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    let mut add = |cluster: &Cluster, objects: Vec<Value>| {
        for object in objects {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let kind = text("/kind");
            let name = text("/metadata/name");
            let is_delivery = ["ClusterResourcePlacement", "Work", "AppliedWork"].contains(&kind);
            if !(is_delivery && may_be_written(name)) {
                let key = format!("{kind} {}/{name} on {}", text("/metadata/namespace"), cluster.name());
                found.insert(key, facts(&object));
            }
        }
    };
    for resource in HUB_RESOURCES {
        add(&fleet.hub, fleet.hub.list(resource, ""));
    }
    add(&fleet.hub, fleet.hub.list("endpointslice", BRIDGED_NAMESPACE));
    for member in &fleet.members {
        add(member, member.list("appliedwork", ""));
        add(member, in_namespaces(member.list("namespace", ""), "name"));
        for resource in DELIVERED_RESOURCES {
            add(member, in_namespaces(member.list(resource, ""), "namespace"));
        }
        add(member, vec![member.get("secret", "pennant-agent", "hub-credential")]);
    }
    found
}

/// Those whose `field` of the metadata names a namespace of the stored objects.
fn in_namespaces(mut objects: Vec<Value>, field: &str) -> Vec<Value> {
    objects.retain(|object| NAMESPACES.iter().any(|namespace| object["metadata"][field] == *namespace));
    objects
}

/// The part of an object that must not change.
fn facts(object: &Value) -> Value {
    let mut facts = json!({"kind": object["kind"]});
    for field in ["uid", "generation", "labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp"] {
        facts[field] = object["metadata"][field].clone();
    }
    match object["kind"].as_str().unwrap_or_default() {
        // These have no generation.
        "ConfigMap" | "Secret" | "Service" => facts["resourceVersion"] = object["metadata"]["resourceVersion"].clone(),
        "ClusterResourcePlacement" => facts["revision"] = object["status"]["revision"].clone(),
        "MemberQuery" => facts["revision"] = object["spec"]["revision"].clone(),
        "AppliedWork" => facts["inventory"] = object["status"]["appliedResources"].clone(),
        _ => {}
    }
    facts
}
