//! A member played by hand with the real tokens, for what needs no cluster behind it.

use chrono::{SecondsFormat, Utc};
use pennant_api::registration::{
    lease::{CLAIM_PREFIX, REPORT},
    names::{CREDENTIAL_SECRET, HEARTBEAT_LEASE, JOIN_LEASE},
};
use pennant_testbed::{Api, eventually, secret_text};
use serde_json::{Value, json};

use crate::{join_kubeconfig, namespace, with_spec};

pub struct Puppet {
    pub name: String,
    pub namespace: String,
    /// The hub, as the agent sees it.
    pub agent: Api,
}

impl Puppet {
    /// Registers, and joins as far as holding a credential.
    pub fn accepted(hub: &Api, name: &str, spec: Value) -> (Self, Api) {
        hub.apply(&with_spec(name, spec));
        let joining = hub.with_kubeconfig(&join_kubeconfig(hub, name));
        let namespace = namespace(name);
        let claim = json!({"metadata": {"annotations": {format!("{CLAIM_PREFIX}id-{name}"): ""}}});
        eventually("the join token may claim", || joining.try_patch("lease", &namespace, JOIN_LEASE, &claim));
        let credential = joining.wait_exists("secret", &namespace, CREDENTIAL_SECRET);
        let agent = hub.with_kubeconfig(&secret_text(&credential, "kubeconfig"));
        (Self { name: name.to_owned(), namespace, agent }, joining)
    }

    pub fn joined(hub: &Api, name: &str, spec: Value) -> Self {
        let (puppet, _) = Self::accepted(hub, name, spec);
        puppet.beat(json!({}));
        hub.wait_condition("creg", "", name, "Ready");
        puppet
    }

    /// Renews the Lease once, with a new report.
    pub fn beat(&self, mut report: Value) {
        report["id"] = json!(format!("id-{}", self.name));
        self.write_lease(json!({REPORT: report.to_string()}));
    }

    pub fn renew(&self) {
        self.write_lease(json!({}));
    }

    fn write_lease(&self, annotations: Value) {
        let spec = json!({"renewTime": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true)});
        let renewal = json!({"metadata": {"annotations": annotations}, "spec": spec});
        eventually("the agent's token may renew", || {
            self.agent.try_patch("lease", &self.namespace, HEARTBEAT_LEASE, &renewal)
        });
    }
}
