//! Gives each member's agent a Role that names the Secrets of its own Works and diffs, and no others.

use std::{collections::BTreeSet, sync::Arc};

use pennant_api::names::{CONTENT_NAMESPACE, member_namespace, member_of};
use pennant_runtime::{Cache, Cluster, Controller, Item, Key, Kind, Next, Queue, Result, Watch, kinds};
use serde_json::{Value, json};

use super::{
    namespace,
    uses::{self, Uses},
};

const ACCESS: Controller = Controller { name: "chart-access", kind: &kinds::REGISTRATION, concurrency: 8 };
/// The RoleBinding in a member's namespace. It names the agent's account, which changes when credentials are reissued.
const AGENT_BINDING: &str = "agent";

struct Access {
    hub: Cluster,
    uses: Uses,
    /// Not waited for: a member asks again until it may read.
    diffs: Uses,
    agents: Cache<Grant>,
    roles: Cache<Grant>,
    bindings: Cache<Grant>,
}

struct Grant {
    uid: String,
    /// The rules of a Role, or the subjects of a RoleBinding.
    content: Value,
}

/// A member's Role and RoleBinding are named like its namespace.
pub async fn run(hub: Cluster, members: Queue<String>, uses: Uses) {
    let watch = |collection, field: &'static str| {
        let members = members.clone();
        let reduce = move |item: &Item| {
            let mut object: Value = item.decode().ok()?;
            Some(Grant { uid: item.uid.clone(), content: object.get_mut(field).map(Value::take).unwrap_or_default() })
        };
        Cache::start(Watch::new(&hub, collection), reduce, move |key, _, _| {
            if let Some(member) = member_of(&key.namespace).or(member_of(&key.name)) {
                members.add(member.into());
            }
        })
    };
    let access = Arc::new(Access {
        agents: watch(kinds::ROLE_BINDING.all().only(AGENT_BINDING), "subjects"),
        roles: watch(kinds::ROLE.within(CONTENT_NAMESPACE), "rules"),
        bindings: watch(kinds::ROLE_BINDING.within(CONTENT_NAMESPACE), "subjects"),
        diffs: uses::watch_diffs(&hub, members.clone()),
        hub,
        uses,
    });
    members.reconcile(ACCESS, |member| access.clone().reconcile(member)).await;
}

impl Access {
    async fn reconcile(self: Arc<Self>, member: String) -> Result<Next> {
        let caches = [&self.agents, &self.roles, &self.bindings];
        while !self.uses.is_current() || !caches.iter().all(|cache| cache.is_current()) {
            tokio::join!(self.uses.current(), self.agents.current(), self.roles.current(), self.bindings.current());
        }
        let name = member_namespace(&member);
        let uses = [self.uses.within(&name), self.diffs.within(&name)].concat();
        let secrets: BTreeSet<_> = uses.iter().flat_map(|(_, secrets)| secrets.iter()).collect();
        let agent = self.agents.get(&Key::new(&name, AGENT_BINDING));
        let subjects = agent.iter().filter_map(|agent| agent.content.as_array()).flatten();
        let accounts: Vec<_> = subjects.filter(|subject| subject["namespace"] == name).collect();

        // A rule without names would allow every Secret.
        if secrets.is_empty() || accounts.is_empty() {
            self.remove(&kinds::ROLE_BINDING, &self.bindings, &name).await?;
            self.remove(&kinds::ROLE, &self.roles, &name).await?;
            return Ok(Next::AwaitChange);
        }
        let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "resourceNames": secrets, "verbs": ["get"]}]);
        self.ensure(&kinds::ROLE, &self.roles, &name, "rules", json!({"rules": rules})).await?;
        let role = json!({"apiGroup": kinds::ROLE.group, "kind": kinds::ROLE.kind, "name": name});
        let binding = json!({"roleRef": role, "subjects": accounts});
        self.ensure(&kinds::ROLE_BINDING, &self.bindings, &name, "subjects", binding).await?;
        Ok(Next::AwaitChange)
    }

    async fn ensure(
        &self,
        kind: &Kind,
        cache: &Cache<Grant>,
        name: &str,
        field: &str,
        mut object: Value,
    ) -> Result<()> {
        if cache.get(&Key::new(CONTENT_NAMESPACE, name)).is_some_and(|grant| grant.content == object[field]) {
            return Ok(());
        }
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = json!(kind.kind);
        object["metadata"] = json!({"namespace": CONTENT_NAMESPACE, "name": name});
        let applied = self.hub.apply(&kind.named(CONTENT_NAMESPACE, name), &object).await;
        if applied.as_ref().is_err_and(namespace::may_be_lost) {
            namespace::restore(&self.hub).await?;
        }
        cache.remember(&applied?);
        Ok(())
    }

    async fn remove(&self, kind: &Kind, cache: &Cache<Grant>, name: &str) -> Result<()> {
        let Some(grant) = cache.get(&Key::new(CONTENT_NAMESPACE, name)) else { return Ok(()) };
        self.hub.delete(&kind.named(CONTENT_NAMESPACE, name), &grant.uid).await
    }
}
