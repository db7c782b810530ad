//! Watches the agent's own objects on the member, and describes them to the hub.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::rbac::v1::PolicyRule;
use parking_lot::Mutex;
use pennant_api::{
    Reason,
    names::AGENT_NAMESPACE,
    registration::{
        lease::{Install, Reach},
        names::AGENT,
    },
};
use pennant_runtime::{
    Cache, Cluster, Item, Key, Path, Result, Watch,
    cluster::{Call, JSON},
    kinds,
    status::Subject,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::{
    bundle::{
        deployment::IMAGE_VARIABLE,
        rights::{QUERY_RULES_ROLE, WORK_BINDING_LABEL},
    },
    install::is_managed,
    rbac, settings,
};

const LOOKUP_LIFE: Duration = Duration::from_secs(120);
/// A slow member must not hold up its heartbeat.
const DEADLINE: Duration = Duration::from_secs(3);

/// A ClusterRoleBinding that gives Works their rights.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkBinding {
    pub name: String,
    pub uid: String,
    pub role: String,
    /// Helm or a GitOps tool made it.
    pub managed: bool,
}

#[derive(PartialEq)]
struct Deployed {
    uid: String,
    /// As much of the Deployment as its settings need.
    object: Value,
    managed: bool,
    rolled_out: bool,
}

/// What has no watch of its own, and is read again from time to time.
#[derive(Clone, Default)]
struct Lookup {
    kubernetes_version: Option<String>,
    reach: Reach,
    roles_are_empty: bool,
    read_at: Option<Instant>,
    /// The bindings that it was read for.
    bindings: Vec<WorkBinding>,
}

/// What a heartbeat says about the member.
pub struct Description {
    pub kubernetes_version: Option<String>,
    /// `None` if the agent has no Deployment.
    pub install: Option<Install>,
}

pub struct Installation {
    pub member: Cluster,
    pub as_work: Cluster,
    deployment: Cache<Deployed>,
    query_role: Cache<Value>,
    bindings: Cache<WorkBinding>,
    changed: Arc<Notify>,
    lookup: Mutex<Lookup>,
}

impl Installation {
    pub fn watch(member: &Cluster, as_work: Cluster) -> Self {
        let changed = Arc::default();
        Self {
            deployment: follow(member, kinds::DEPLOYMENT.within(AGENT_NAMESPACE).only(AGENT), deployed, &changed),
            query_role: follow(member, kinds::CLUSTER_ROLE.all().only(QUERY_RULES_ROLE), only_rules, &changed),
            bindings: follow(
                member,
                kinds::CLUSTER_ROLE_BINDING.all().labelled(WORK_BINDING_LABEL),
                work_binding,
                &changed,
            ),
            member: member.clone(),
            as_work,
            changed,
            lookup: Mutex::default(),
        }
    }

    pub async fn current(&self) {
        tokio::join!(self.deployment.current(), self.query_role.current(), self.bindings.current());
    }

    /// Notified when there is something to tell the hub or to hear from it.
    pub fn changed(&self) -> Arc<Notify> {
        self.changed.clone()
    }

    pub fn work_bindings(&self) -> Vec<WorkBinding> {
        self.bindings.values().into_iter().map(Arc::unwrap_or_clone).collect()
    }

    /// Publishes an Event about the agent's Deployment.
    pub fn normal_event(&self, reason: Reason, message: &str) {
        self.with_subject(|deployment| deployment.normal(&self.member, reason, message));
    }

    pub fn warning_event(&self, reason: Reason, message: &str) {
        self.with_subject(|deployment| deployment.warning(&self.member, reason, message));
    }

    fn with_subject(&self, publish: impl FnOnce(Subject)) {
        let uid = self.deployment.values().pop().map(|deployed| deployed.uid.clone()).unwrap_or_default();
        publish(Subject { kind: &kinds::DEPLOYMENT, key: &Key::new(AGENT_NAMESPACE, AGENT), uid: &uid });
    }

    pub async fn describe(&self) -> Description {
        let bindings = self.work_bindings();
        let lookup = self.look_up(&bindings).await;
        let install = self.deployment.values().pop().map(|deployed| Install {
            image: settings::container(&deployed.object)["image"].as_str().unwrap_or_default().to_owned(),
            settings: settings::digests(&deployed.object, &self.query_role.values().pop().unwrap_or_default()),
            work_roles: bindings.into_iter().map(|binding| binding.role).collect(),
            work_roles_are_empty: lookup.roles_are_empty,
            reach: if deployed.managed { Reach::Managed } else { lookup.reach },
            rolled_out: deployed.rolled_out,
        });
        Description { kubernetes_version: lookup.kubernetes_version, install }
    }

    /// The rules of a ClusterRole; none if it does not exist.
    pub async fn rules_of(&self, role: &str) -> Result<Vec<PolicyRule>> {
        #[derive(Deserialize)]
        struct ClusterRole {
            rules: Option<Vec<PolicyRule>>,
        }
        let path = kinds::CLUSTER_ROLE.named("", role);
        let Some(role) = self.member.with_deadline(DEADLINE).get(&path).await? else { return Ok(Vec::new()) };
        Ok(role.decode::<ClusterRole>()?.rules.unwrap_or_default())
    }

    async fn look_up(&self, bindings: &[WorkBinding]) -> Lookup {
        let last = self.lookup.lock().clone();
        let is_fresh = last.read_at.is_some_and(|at| at.elapsed() < LOOKUP_LIFE) && last.bindings == bindings;
        if is_fresh && !last.roles_are_empty {
            return last;
        }
        let Ok(lookup) = self.read_lookup(bindings).await else { return last };
        *self.lookup.lock() = lookup.clone();
        lookup
    }

    async fn read_lookup(&self, bindings: &[WorkBinding]) -> Result<Lookup> {
        let version = self.member.with_deadline(DEADLINE).call(&Call::get(&Path::fixed("/version"), JSON)).await?;
        let version: Value = serde_json::from_slice(&version).unwrap_or_default();
        let mut rules = Vec::new();
        for binding in bindings {
            rules.extend(self.rules_of(&binding.role).await?);
        }
        let reach = if rbac::covers(&rules, &[rbac::rule("*", &["*"], &["*"])]) {
            Reach::Everything
        } else if rbac::covers(&rules, &[rbac::rule("apps", &["deployments"], &["get", "list", "watch", "patch"])]) {
            Reach::Deployment
        } else {
            Reach::Nothing
        };
        Ok(Lookup {
            kubernetes_version: version["gitVersion"].as_str().map(str::to_owned),
            reach,
            roles_are_empty: rules.is_empty() && !bindings.is_empty(),
            read_at: Some(Instant::now()),
            bindings: bindings.to_vec(),
        })
    }
}

pub fn follow<T: PartialEq + Send + Sync + 'static>(
    member: &Cluster,
    collection: Path,
    read: fn(&Item, Value) -> T,
    changed: &Arc<Notify>,
) -> Cache<T> {
    let changed = changed.clone();
    let reduce = move |item: &Item| Some(read(item, item.decode().ok()?));
    Cache::start(Watch::new(member, collection).shared(), reduce, move |_, old, new| {
        if old != new {
            changed.notify_one();
        }
    })
}

fn only_rules(_: &Item, role: Value) -> Value {
    json!({"rules": role["rules"]})
}

fn work_binding(item: &Item, binding: Value) -> WorkBinding {
    let role = binding["roleRef"]["name"].as_str().unwrap_or_default().to_owned();
    WorkBinding { name: item.key.name.clone(), uid: item.uid.clone(), role, managed: is_managed(&binding) }
}

fn deployed(item: &Item, deployment: Value) -> Deployed {
    let spec = &deployment["spec"];
    let status = &deployment["status"];
    let is_settled = status["observedGeneration"].as_i64() >= deployment["metadata"]["generation"].as_i64()
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == spec["replicas"]);
    let mut variables = settings::container(&deployment)["env"].as_array().into_iter().flatten();
    let wanted = variables.find(|variable| variable["name"] == IMAGE_VARIABLE).map(|variable| &variable["value"]);
    let is_this_pod = match (wanted, std::env::var(IMAGE_VARIABLE)) {
        (Some(wanted), Ok(running)) => *wanted == running,
        _ => true,
    };
    Deployed {
        uid: item.uid.clone(),
        object: json!({"spec": spec}),
        managed: is_managed(&deployment),
        rolled_out: is_settled && is_this_pod,
    }
}
