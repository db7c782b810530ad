//! One identity's access to one cluster, with JSON in and out.
//!
//! An object is addressed as with kubectl: resource, namespace, name. The namespace is `""` for a cluster-scoped object
//! and for a list over all namespaces. A name may go on with a subresource: `"web/status"`.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    Cmd,
    client::{ApiError, block_on, connect, must, send},
    documents,
    failure::WatchedOperators,
    pennant,
    programs::go_program,
    resources::Resources,
    scratch_file, status_rules,
};

/// The field manager of everything that an [`Api`] writes.
const MANAGER: &str = "testbed";

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    kubeconfig: String,
    pub(crate) resources: Arc<Resources>,
    pub(crate) operators: WatchedOperators,
}

impl Api {
    pub(crate) fn new(kubeconfig: &str) -> Self {
        let client = connect(kubeconfig);
        let resources = Arc::new(Resources::new(client.clone()));
        Self {
            client,
            kubeconfig: scratch_file("kubeconfig", kubeconfig),
            resources,
            operators: WatchedOperators::default(),
        }
    }

    /// The same cluster through another kubeconfig, given as text.
    pub fn with_kubeconfig(&self, kubeconfig: &str) -> Self {
        Self { client: connect(kubeconfig), kubeconfig: scratch_file("kubeconfig", kubeconfig), ..self.clone() }
    }

    /// The path of a kubeconfig for this identity.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// For watches and load. Drive it with [`block_on`] or [`runtime`].
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    pub fn kubectl(&self, args: impl IntoIterator<Item: AsRef<str>>) -> Cmd {
        self.aim(go_program("kubectl").args(args))
    }

    pub fn helm(&self, args: impl IntoIterator<Item: AsRef<str>>) -> Cmd {
        self.aim(go_program("helm").args(args))
    }

    pub fn pennant(&self, args: impl IntoIterator<Item: AsRef<str>>) -> Cmd {
        self.aim(pennant(args))
    }

    /// Points any command at this cluster.
    pub fn aim(&self, command: Cmd) -> Cmd {
        self.operators.watch();
        command.env("KUBECONFIG", &self.kubeconfig)
    }

    /// The URL path of an object, or of its collection when `name` is empty.
    #[track_caller]
    pub fn path(&self, resource: &str, namespace: &str, name: &str) -> String {
        must(self.resources.named(resource)).path(namespace, name)
    }

    /// Any request, with no status rule checked. An answer that is not JSON comes back as a string.
    pub fn request(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Value, ApiError> {
        self.operators.watch();
        block_on(self.request_async(method, path, body))
    }

    /// [`Self::request`] for concurrent load. `body` is a content type and the content.
    pub async fn request_async(
        &self,
        method: &str,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value, ApiError> {
        let request = http::Request::builder().method(method).uri(path).header("User-Agent", MANAGER);
        match body {
            Some((type_, body)) => send(&self.client, request.header("Content-Type", type_), encode(body)).await,
            None => send(&self.client, request, Vec::new()).await,
        }
    }

    #[track_caller]
    pub fn try_get(&self, resource: &str, namespace: &str, name: &str) -> Result<Value, ApiError> {
        let object = self.request("GET", &self.resources.named(resource)?.path(namespace, name), None)?;
        status_rules::check(&object);
        Ok(object)
    }

    #[track_caller]
    pub fn get(&self, resource: &str, namespace: &str, name: &str) -> Value {
        must(self.try_get(resource, namespace, name))
    }

    /// The object, or `None` when the cluster says that there is none.
    #[track_caller]
    pub fn find(&self, resource: &str, namespace: &str, name: &str) -> Option<Value> {
        match self.try_get(resource, namespace, name) {
            Err(error) if error.code == 404 => None,
            result => Some(must(result)),
        }
    }

    /// `selector` is a label selector as kubectl takes it, or empty.
    #[track_caller]
    pub fn try_list(&self, resource: &str, namespace: &str, selector: &str) -> Result<Vec<Value>, ApiError> {
        let resource = self.resources.named(resource)?;
        let selector: String = selector.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let mut list =
            self.request("GET", &format!("{}?labelSelector={selector}", resource.path(namespace, "")), None)?;
        let mut items = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
        for item in &mut items {
            item["apiVersion"] = json!(resource.api_version);
            item["kind"] = json!(resource.kind);
            status_rules::check(item);
        }
        Ok(items)
    }

    #[track_caller]
    pub fn list(&self, resource: &str, namespace: &str) -> Vec<Value> {
        must(self.try_list(resource, namespace, ""))
    }

    #[track_caller]
    pub fn list_labelled(&self, resource: &str, namespace: &str, selector: &str) -> Vec<Value> {
        must(self.try_list(resource, namespace, selector))
    }

    pub fn try_create(&self, object: &Value) -> Result<Value, ApiError> {
        let path = self.resources.of(object)?.path(namespace_of(object), "");
        self.request("POST", &format!("{path}?fieldValidation=Strict"), Some(("application/json", object)))
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        must(self.try_create(object))
    }

    /// A forced server-side apply as the given field manager.
    pub fn try_apply_as(&self, manager: &str, object: &Value) -> Result<Value, ApiError> {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let path = self.resources.of(object)?.path(namespace_of(object), name);
        let path = format!("{path}?fieldManager={manager}&force=true");
        self.request("PATCH", &path, Some(("application/apply-patch+yaml", object)))
    }

    pub fn try_apply(&self, object: &Value) -> Result<Value, ApiError> {
        self.try_apply_as(MANAGER, object)
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        must(self.try_apply(object))
    }

    /// Applies every document in turn.
    #[track_caller]
    pub fn apply_yaml(&self, text: &str) -> Vec<Value> {
        must(documents(text).iter().map(|object| self.try_apply(object)).collect())
    }

    /// A JSON merge patch, or a JSON Patch if `patch` is an array.
    pub fn try_patch(&self, resource: &str, namespace: &str, name: &str, patch: &Value) -> Result<Value, ApiError> {
        let type_ = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let path = self.resources.named(resource)?.path(namespace, name);
        self.request("PATCH", &format!("{path}?fieldValidation=Strict"), Some((type_, patch)))
    }

    #[track_caller]
    pub fn patch(&self, resource: &str, namespace: &str, name: &str, patch: &Value) -> Value {
        must(self.try_patch(resource, namespace, name, patch))
    }

    /// Asks for deletion with kubectl's default propagation, and does not wait.
    pub fn try_delete(&self, resource: &str, namespace: &str, name: &str) -> Result<Value, ApiError> {
        let options = json!({"propagationPolicy": "Background"});
        let path = self.resources.named(resource)?.path(namespace, name);
        self.request("DELETE", &path, Some(("application/json", &options)))
    }

    #[track_caller]
    pub fn delete(&self, resource: &str, namespace: &str, name: &str) {
        must(self.try_delete(resource, namespace, name));
    }

    /// Makes sure of a namespace in which pods can be created at once.
    #[track_caller]
    pub fn create_namespace(&self, name: &str) {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        let metadata = json!({"name": "default", "namespace": name});
        match self.try_create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})) {
            Err(error) if error.code == 409 => {}
            result => drop(must(result)),
        }
    }
}

/// JSON that also reads the same as YAML, which is how the API server parses an apply.
fn encode(body: &Value) -> Vec<u8> {
    let mut text = String::new();
    for character in body.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", character as u32);
            }
            _ => text.push(character),
        }
    }
    text.into_bytes()
}

fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or("default")
}
