//! Makes load, and follows its effects by watch, since polling would take the processor from what is measured.

use std::{collections::HashSet, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, stream::BoxStream};
use pennant_testbed::{Api, Member, block_on};
use serde_json::{Value, json};

/// As many requests as an agent has under way.
const CONCURRENCY: usize = 32;
const PATIENCE: Duration = Duration::from_secs(120);

pub fn config_maps(namespace: &str, prefix: &str, count: usize) -> Vec<Value> {
    let metadata = |number| json!({"name": format!("{prefix}-{number}"), "namespace": namespace});
    (0..count)
        .map(|n| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(n), "data": {"key": "value"}}))
        .collect()
}

pub fn work(member: &Member, name: &str, manifests: &[Value]) -> Value {
    json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
        "metadata": {"name": name, "namespace": member.namespace},
        "spec": {"workload": {"manifests": manifests}},
    })
}

/// Server-side applies objects of one namespace.
pub async fn send(cluster: &Api, resource: &str, objects: &[Value]) {
    let apply = async |object: &Value| {
        let [version, namespace, name] = ["/apiVersion", "/metadata/namespace", "/metadata/name"]
            .map(|field| object.pointer(field).and_then(Value::as_str).expect("an identity"));
        let root = if version.contains('/') { "apis" } else { "api" };
        let path = format!("/{root}/{version}/namespaces/{namespace}/{resource}/{name}?fieldManager=bench&force=true");
        cluster.request_async("PATCH", &path, Some(("application/apply-patch+yaml", object))).await.expect("an apply");
    };
    futures::stream::iter(objects).for_each_concurrent(CONCURRENCY, apply).await;
}

/// The changes to a collection from now on.
pub struct Changes(BoxStream<'static, Value>);

impl Changes {
    pub fn of(cluster: &Api, resource: &str, namespace: &str) -> Self {
        let path = cluster.path(resource, namespace, "");
        let list = cluster.request("GET", &format!("{path}?limit=1"), None).expect("a list");
        let mut version = list["metadata"]["resourceVersion"].as_str().expect("a version").to_owned();
        let client = cluster.client();
        let (sender, receiver) = futures::channel::mpsc::unbounded();
        pennant_testbed::runtime().spawn(async move {
            // A busy API server ends the watches that fall behind.
            while !sender.is_closed() {
                let request = http::Request::get(format!("{path}?watch=true&resourceVersion={version}"));
                let Ok(body) = client.request_stream(request.body(Vec::new()).expect("a request")).await else {
                    return;
                };
                let mut lines = std::pin::pin!(body.lines());
                while let Some(Ok(line)) = lines.next().await {
                    let object = serde_json::from_str::<Value>(&line).expect("JSON")["object"].take();
                    version =
                        object["metadata"]["resourceVersion"].as_str().expect("a change, not an error").to_owned();
                    if sender.unbounded_send(object).is_err() {
                        return;
                    }
                }
            }
        });
        Self(receiver.boxed())
    }

    pub fn until(&mut self, mut test: impl FnMut(&Value) -> bool) {
        loop {
            let change = block_on(async { tokio::time::timeout(PATIENCE, self.0.next()).await });
            if test(&change.expect("a change in time").expect("an open watch")) {
                return;
            }
        }
    }

    /// Waits until this many different objects have passed the test.
    pub fn count(&mut self, count: usize, test: impl Fn(&Value) -> bool) {
        let mut passed = HashSet::new();
        self.until(|object| {
            if test(object) {
                passed.insert(object["metadata"]["name"].to_string());
            }
            passed.len() == count
        });
    }
}
