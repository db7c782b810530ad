//! Acting on a cluster as someone other than its administrator.

use serde_json::{Value, json};

use crate::{Api, Cluster, client::must, kubeconfig::kubeconfig};

impl Cluster {
    /// A new token of an existing ServiceAccount, good for a day.
    #[track_caller]
    pub fn token(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let granted = must(self.request("POST", &path, Some(("application/json", &request))));
        granted["status"]["token"].as_str().expect("a token").to_owned()
    }

    /// A kubeconfig for this token, to change before use: `scratch_file("kubeconfig", value.to_string())`.
    pub fn kubeconfig_for(&self, token: &str) -> Value {
        kubeconfig(self.name(), &self.server(), &self.ca(), json!({"token": token}))
    }

    pub fn as_token(&self, token: &str) -> Api {
        self.with_kubeconfig(&self.kubeconfig_for(token).to_string())
    }

    /// With no credential of its own, for a proxy that passes on its clients'.
    pub fn anonymous(&self) -> Api {
        let mut nobody = self.kubeconfig_for("");
        nobody["users"][0]["user"] = json!({});
        self.with_kubeconfig(&nobody.to_string())
    }

    #[track_caller]
    pub fn as_account(&self, namespace: &str, account: &str) -> Api {
        self.as_token(&self.token(namespace, account))
    }

    /// Any user, by impersonation. It has the rights that RBAC gives to that name and those groups.
    pub fn as_user(&self, user: &str, groups: &[&str]) -> Api {
        let user = json!({"token": self.layout().admin_token, "as": user, "as-groups": groups});
        self.with_kubeconfig(&kubeconfig(self.name(), &self.server(), &self.ca(), user).to_string())
    }

    /// The administrator's kubeconfig under another context name.
    pub(crate) fn admin_context(&self, name: &str) -> Value {
        kubeconfig(name, &self.server(), &(self.ca() + &self.next_ca()), json!({"token": self.layout().admin_token}))
    }
}
