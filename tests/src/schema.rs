//! Changes what an API server serves: CRDs, their schemas, or an aggregated API.

use futures::io;
use serde_json::json;

use crate::{Api, block_on, condition};

impl Api {
    /// Runs `kubectl apply --server-side -k BASE`, and waits until the cluster's CRDs are served.
    #[track_caller]
    pub fn install(&self, base: &str) {
        self.kubectl(["apply", "--server-side", "-k", base]).ok();
        self.wait_for_crds();
    }

    #[track_caller]
    pub fn wait_for_crds(&self) {
        for crd in self.list("crd", "") {
            let name = crd["metadata"]["name"].as_str().expect("a name");
            if condition(&crd, "Established")["status"] != "True" {
                self.wait_condition("crd", "", name, "Established");
            }
            if name.ends_with(".pennant.dev") || name.ends_with(".multicluster.x-k8s.io") {
                // Discovery follows the condition a moment later.
                self.path(name, "", "");
            }
        }
    }

    /// Registers version `v1` of this group with nothing behind it, as the APIService `v1.GROUP`.
    #[track_caller]
    pub fn add_broken_api(&self, group: &str) {
        let service = json!({"namespace": "default", "name": "absent"});
        self.create(&json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{group}")},
            "spec": {"group": group, "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1},
        }));
    }

    /// Adds a field of this type, such as `spec.policy.future`, and returns once every watch would show it.
    ///
    /// Writes take the field at once. Watches that were open drop it until the API server ends them, a second later.
    #[track_caller]
    pub fn add_field(&self, crd: &str, field: &str, type_: &str) {
        let resource = crd.split('.').next().expect("a plural");
        let request = http::Request::get(self.path(resource, "", "") + "?watch=true&timeoutSeconds=120");
        let client = self.client();
        let watch = block_on(client.request_stream(request.body(Vec::new()).expect("a request"))).expect("a watch");
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{}", field.replace('.', "/properties/"));
        self.patch("crd", "", crd, &json!([{"op": "add", "path": path, "value": {"type": type_}}]));
        block_on(io::copy(watch, &mut io::sink())).expect("the end of the watch");
    }
}
