//! Manifests of the common kinds, and the values that their fields are edited between.
//!
//! Left out is what kubectl gets wrong: it cannot remove a `serviceAccountName` or a key of `stringData`.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::objects::*;

pub const GROUP: &str = "differential.test";
/// Of each kind. It is even, so that every second one can be taken over.
const COPIES: usize = 4;
/// As a value, it takes the field out of the manifest.
const OMITTED: &str = "(omitted)";

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Without the object's own labels and annotations.
    Content,
}

#[derive(Clone)]
pub struct Manifest {
    pub body: Value,
    plural: &'static str,
    /// JSON Pointers, each with its values.
    fields: Vec<(String, Value)>,
}

impl Manifest {
    pub fn path(&self, namespace: &str) -> String {
        let api_version = self.body["apiVersion"].as_str().unwrap();
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!(
            "/{root}/{api_version}/namespaces/{namespace}/{}/{}",
            self.plural,
            self.body["metadata"]["name"].as_str().unwrap()
        )
    }

    pub fn edit(&mut self, random: &mut Rng, scope: Scope) {
        for (path, values) in &self.fields {
            if random.u8(..3) > 0 || (scope == Scope::Content && path.starts_with("/metadata")) {
                continue;
            }
            let (parent, name) = path.rsplit_once('/').unwrap();
            let parent = self.body.pointer_mut(parent).unwrap().as_object_mut().unwrap();
            match random.choice(values.as_array().unwrap()).unwrap() {
                value if value == OMITTED => parent.remove(name),
                value => parent.insert(name.into(), value.clone()),
            };
        }
    }
}

pub fn all(random: &mut Rng) -> Vec<Manifest> {
    let mut all = Vec::new();
    for plural in [
        "deployments",
        "statefulsets",
        "daemonsets",
        "cronjobs",
        "services",
        "configmaps",
        "ingresses",
        "poddisruptionbudgets",
        "widgets",
    ] {
        for copy in 0..COPIES {
            let (body, mut fields) = of_kind(plural, &format!("{plural}-{copy}"));
            fields.extend(under("/metadata", json!({"labels": marks(), "annotations": marks()})));
            let mut manifest = Manifest { body, plural, fields };
            manifest.edit(random, Scope::All);
            all.push(manifest);
        }
    }
    all
}

pub fn crd() -> Value {
    let text = json!({"type": "string"});
    let part = json!({"type": "object", "required": ["name"], "properties": {"name": text, "colour": text}});
    let properties = json!({
        "size": {"type": "integer"},
        "enabled": {"type": "boolean"},
        "mode": {"type": "string", "default": "slow"},
        "options": {"type": "object", "additionalProperties": text},
        "limits": {"type": "object", "properties": {"cpu": {"type": "integer", "default": 1}, "disk": text}},
        "tags": {"type": "array", "items": text},
        "parts": {"type": "array", "items": part, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    });
    widgets_with(GROUP, properties)
}

fn under(parent: &str, fields: Value) -> Vec<(String, Value)> {
    fields.as_object().unwrap().iter().map(|(name, values)| (format!("{parent}/{name}"), values.clone())).collect()
}

fn marks() -> Value {
    json!([OMITTED, {"a": "1"}, {"a": "2", "b": ""}, {"b": "1"}])
}

fn of_kind(plural: &str, name: &str) -> (Value, Vec<(String, Value)>) {
    let object = |api_version, kind, spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let workload = |kind, pod, fields| (idle_workload(kind, name), [under("/spec", fields), pod_fields(pod)].concat());
    let on_delete = json!({"type": "OnDelete", "rollingUpdate": null});
    match plural {
        "deployments" => {
            let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}});
            let strategies =
                json!([OMITTED, {"type": "Recreate"}, {"type": "Recreate", "rollingUpdate": null}, rolling]);
            workload(
                "Deployment",
                "/spec/template/spec",
                json!({"strategy": strategies, "minReadySeconds": [OMITTED, null, 0, 5]}),
            )
        }
        "statefulsets" => {
            let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 2}});
            workload("StatefulSet", "/spec/template/spec", json!({"updateStrategy": [OMITTED, on_delete, rolling]}))
        }
        "daemonsets" => {
            let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 2}});
            workload("DaemonSet", "/spec/template/spec", json!({"updateStrategy": [OMITTED, on_delete, rolling]}))
        }
        "cronjobs" => workload(
            "CronJob",
            "/spec/jobTemplate/spec/template/spec",
            json!({"concurrencyPolicy": [OMITTED, "Forbid"]}),
        ),
        "services" => {
            let (http, dns) = (
                json!({"name": "http", "port": 80, "targetPort": "web"}),
                json!({"name": "dns", "port": 53, "protocol": "UDP"}),
            );
            let fields = json!({
                "type": [OMITTED, "ClusterIP", "NodePort"],
                "ports": [[{"port": 80}], [http], [http, dns], [dns, {"name": "http", "port": 8080}]],
                "selector": marks(),
                "sessionAffinity": [OMITTED, "None", "ClientIP"],
                "publishNotReadyAddresses": [OMITTED, false, true],
            });
            (service(name), under("/spec", fields))
        }
        "configmaps" => {
            let fields = json!({"data": [OMITTED, null, {}, {"a": "1"}, {"a": "", "b": "2"}], "binaryData": [OMITTED, {"c": "AA=="}]});
            (config_map(name, "1"), under("", fields))
        }
        "ingresses" => {
            let backends = json!([
                {"service": {"name": "a", "port": {"number": 80}}},
                {"service": {"name": "a", "port": {"name": "http"}}},
                {"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "a"}},
            ]);
            let ingress = object("networking.k8s.io/v1", "Ingress", json!({"defaultBackend": backends[0]}));
            let fields = json!({"defaultBackend": backends, "rules": [OMITTED, [], [{"host": "a.example.com"}]], "ingressClassName": [OMITTED, "a"]});
            (ingress, under("/spec", fields))
        }
        "poddisruptionbudgets" => {
            let selector = json!({"matchLabels": {"a": "1"}});
            let specs = json!([{"minAvailable": 1, "selector": selector}, {"maxUnavailable": "10%", "selector": selector}, {"minAvailable": 0, "selector": {}}]);
            (object("policy/v1", "PodDisruptionBudget", specs[0].clone()), under("", json!({"spec": specs})))
        }
        _ => {
            let fields = json!({
                "enabled": [OMITTED, null, false, true],
                "mode": [OMITTED, null, "", "fast"],
                "options": [OMITTED, null, {}, {"a": "1"}, {"a": null, "b": "2"}],
                "limits": [OMITTED, {}, {"cpu": 2}, {"disk": "a"}],
                "tags": [OMITTED, [], ["a"], ["b", "a"]],
                "parts": [[], [{"name": "a"}], [{"name": "b"}, {"name": "a", "colour": "red"}]],
                "values": [OMITTED, {}, {"a": {}}, {"a": {"b": 1}}, {"a": [1]}, {"a": "text", "c": 0}],
            });
            (widget(&format!("{GROUP}/v1"), name), under("/spec", fields))
        }
    }
}

fn pod_fields(pod: &str) -> Vec<(String, Value)> {
    let volume = |source: &str, value: Value| json!([{"name": "files", source: value}]);
    let of_pod = json!({
        "hostPID": [OMITTED, false, true],
        "tolerations": [OMITTED, null, [], [{"key": "a", "operator": "Exists"}]],
        "securityContext": [OMITTED, {}, {"runAsUser": 1}, {"seccompProfile": {"type": "Localhost", "localhostProfile": "a"}}, {"seccompProfile": {"type": "RuntimeDefault"}}],
        "initContainers": [OMITTED, [], [{"name": "a", "image": "a:1"}], [{"name": "b", "image": "b:1"}, {"name": "a", "image": "a:2"}]],
        "volumes": [OMITTED, [{"name": "files"}], volume("emptyDir", json!({"medium": "Memory"})), volume("configMap", json!({"name": "a"})), volume("secret", json!({"secretName": "a"}))],
    });
    let from_field = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let of_container = json!({
        "image": ["web:1", "web:2"],
        "args": [OMITTED, [], ["a"], ["b", "a"]],
        "env": [OMITTED, [], [{"name": "A", "value": "1"}], [{"name": "B", "value": "2"}, {"name": "A", "value": ""}], [from_field]],
        "ports": [OMITTED, [{"containerPort": 80}], [{"name": "web", "containerPort": 80}], [{"name": "web", "containerPort": 81}]],
        "resources": [OMITTED, {}, {"requests": {"cpu": 0.5}}, {"requests": {}, "limits": {"memory": "1024Mi"}}],
        "livenessProbe": [OMITTED, null, {"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 5}],
        "securityContext": [OMITTED, {}, {"privileged": false}, {"capabilities": {"drop": ["ALL"]}}],
    });
    [under(pod, of_pod), under(&format!("{pod}/containers/0"), of_container)].concat()
}
