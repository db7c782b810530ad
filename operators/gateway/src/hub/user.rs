//! A user of the hub, and the level that the hub's RBAC gives them.

use std::collections::BTreeMap;

use pennant_api::gateway::{GROUP, Level, VERSION};
use pennant_runtime::{Cluster, Path, Result};
use serde_json::{Value, json};

use crate::answer::Refusal;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct User {
    pub name: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// The API server has checked only the HTTP method, which anyone who may `get` everything would pass. Each level
    /// has a verb of its own for that reason. An empty `member` stands for all.
    pub async fn level(&self, hub: &Cluster, namespace: Option<&str>, member: &str) -> Result<Level, Refusal> {
        let may = |verb| self.may(hub, verb, namespace, member);
        match tokio::try_join!(may("read"), may("debug")) {
            Ok((_, true)) => Ok(Level::Debug),
            Ok((true, false)) => Ok(Level::Read),
            Ok((false, false)) => Ok(Level::None),
            Err(error) => Err(Refusal::unavailable(format!("the gateway cannot check your rights: {error}"))),
        }
    }

    async fn may(&self, hub: &Cluster, verb: &str, namespace: Option<&str>, member: &str) -> Result<bool> {
        let review = json!({"spec": {
            "user": self.name,
            "uid": self.uid,
            "groups": self.groups,
            "extra": self.extra,
            "resourceAttributes": {
                "verb": verb,
                "group": GROUP,
                "version": VERSION,
                "resource": "members",
                "subresource": "proxy",
                "namespace": namespace,
                "name": member,
            },
        }});
        let reviews = Path::group_version("authorization.k8s.io", "v1").join("subjectaccessreviews");
        Ok(hub.create(&reviews, &review).await?.decode::<Value>()?["status"]["allowed"] == true)
    }
}
