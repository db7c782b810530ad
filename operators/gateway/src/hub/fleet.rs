//! What the gateway keeps of registrations, of members' present credentials, and of the hub's namespaces.

use std::sync::Arc;

use http::StatusCode;
use pennant_api::{
    Condition, Labels, condition,
    gateway::{DEBUG_CLUSTERS_ANNOTATION, Level},
    names::{CLUSTER_LABEL, account_user, member_namespace, member_of},
    query::CLUSTERS_ANNOTATION,
    registration::{GATEWAY, names::AGENT_BINDING},
};
use pennant_runtime::{Cache, Cluster, Item, Key, Metadata, Watch, cache, fleet, kinds, watch::SHORT_LIFE};
use serde::Deserialize;
use serde_json::Value;

use super::access::AllowedClusters;
use crate::answer::Refusal;

#[derive(Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub uid: String,
    /// With `pennant.dev/cluster`.
    pub labels: Labels,
    /// The registration's `spec.agent.gateway`.
    pub asked: Option<Level>,
    /// Its condition `Gateway`.
    pub tunnel: Option<Condition>,
}

impl Member {
    /// `None` for a member that is leaving.
    fn read(item: &Item) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Registration {
            metadata: Metadata,
            spec: Value,
            status: Value,
        }
        let Registration { mut metadata, spec, status } = cache::decoded(item)?;
        if metadata.is_terminating() {
            return None;
        }
        metadata.labels.insert(CLUSTER_LABEL.into(), item.key.name.clone());
        let conditions = Vec::<Condition>::deserialize(&status["conditions"]).unwrap_or_default();
        Some(Self {
            name: item.key.name.clone(),
            uid: item.uid.clone(),
            labels: metadata.labels,
            asked: spec["agent"]["gateway"].as_str().and_then(Level::parse),
            tunnel: condition::find(&conditions, GATEWAY).cloned(),
        })
    }

    /// What is left of the level that its agent serves. If the registration names none, the agent's chart decides.
    pub fn capped(&self, served: Level) -> Level {
        self.asked.map_or(served, |asked| asked.min(served))
    }
}

pub struct Fleet {
    members: Cache<Member>,
    /// The user that each member's present credential stands for.
    agents: Cache<String>,
    namespaces: Cache<AllowedClusters>,
}

impl Fleet {
    /// `changed` gets the name of a member whose registration or credential has.
    pub fn watch(hub: &Cluster, changed: impl Fn(&str) + Clone + Send + 'static) -> Self {
        let bindings = Watch::new(hub, kinds::ROLE_BINDING.all().only(AGENT_BINDING)).renewed_within(SHORT_LIFE);
        let on_binding = changed.clone();
        Self {
            members: Cache::start(fleet::registrations(hub), Member::read, move |key, _, _| changed(&key.name)),
            agents: Cache::start(bindings, agent_user, move |key, _, _| {
                on_binding(member_of(&key.namespace).unwrap_or_default());
            }),
            namespaces: Cache::start(fleet::namespaces(hub), allowed_clusters, |_, _, _| {}),
        }
    }

    pub async fn current(&self) {
        tokio::join!(self.members.current(), self.agents.current(), self.namespaces.current());
    }

    pub fn member(&self, name: &str) -> Result<Arc<Member>, Refusal> {
        self.members.get(&Key::new("", name)).ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                format!("the hub has no member {name}; `pennant kubeconfig` writes a context for each that it has"),
            )
        })
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        self.members.values()
    }

    /// Raising `spec.reissue` moves the member's rights to another account, which ends this.
    pub fn is_agent_of(&self, member: &str, user: &str) -> bool {
        self.agents.get(&Key::new(member_namespace(member), AGENT_BINDING)).is_some_and(|agent| *agent == user)
    }

    /// One that is not in the cache may be new, and have annotations that are not known yet.
    pub fn allowed_clusters(&self, namespace: &str) -> Result<Arc<AllowedClusters>, Refusal> {
        self.namespaces.get(&Key::new("", namespace)).ok_or_else(|| {
            Refusal::forbidden(format!(
                "the hub has no namespace {namespace}; create it there, and bind your role in it"
            ))
        })
    }
}

fn agent_user(item: &Item) -> Option<String> {
    member_of(&item.key.namespace)?;
    let binding: Value = cache::decoded(item)?;
    Some(account_user(&item.key.namespace, binding["subjects"][0]["name"].as_str()?))
}

fn allowed_clusters(item: &Item) -> Option<AllowedClusters> {
    let mut annotations = Metadata::of(item).ok()?.annotations;
    Some(AllowedClusters {
        namespace: item.key.name.clone(),
        read: annotations.remove(CLUSTERS_ANNOTATION),
        debug: annotations.remove(DEBUG_CLUSTERS_ANNOTATION),
    })
}
