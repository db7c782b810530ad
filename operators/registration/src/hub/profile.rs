//! Keeps a ClusterProfile for each member while that CRD is installed, for other SIG Multicluster tools.

use std::sync::Arc;

use parking_lot::Mutex;
use pennant_api::{
    condition,
    names::{HUB_NAMESPACE, WORK_GROUP},
    registration::{CONNECTED, JOINED},
};
use pennant_runtime::{Cache, Cluster, Controller, Digest, Item, Key, Kind, Next, Queue, Result, Watch, kinds};
use serde_json::{Value, json};

use super::registration::Registration;

const PROFILES: Controller = Controller { name: "profile", kind: &kinds::REGISTRATION, concurrency: 4 };

static PROFILE: Kind = Kind::namespaced(WORK_GROUP, "v1alpha1", "ClusterProfile", "clusterprofiles");
const MANAGER_LABEL: &str = "x-k8s.io/cluster-manager";
const MANAGER: &str = "pennant";

/// A profile's UID, and digests of its two separately written parts.
struct Published {
    uid: String,
    body: Digest,
    status: Digest,
}

pub async fn run(hub: &Cluster, registrations: &Cache<Registration>, queue: Queue<String>) {
    // There is a cache only while the CRD is served.
    let profiles: Arc<Mutex<Option<Cache<Published>>>> = Arc::default();
    let _crd = Cache::start(Watch::new(hub, kinds::CRD.all().only(&PROFILE.resource())), uid_if_served, {
        let hub = hub.clone();
        let registrations = registrations.clone();
        let queue = queue.clone();
        let profiles = profiles.clone();
        move |_, old, new| {
            if old != new {
                *profiles.lock() = if new.is_some() { Some(watch(&hub, queue.clone())) } else { None };
                for (key, _) in registrations.all() {
                    queue.add(key.name);
                }
            }
        }
    });
    let reconcile = |name: String| {
        let registration = registrations.get(&Key::new("", &name)).filter(|registration| !registration.leaving);
        reconcile(hub.clone(), profiles.lock().clone(), name, registration)
    };
    queue.reconcile(PROFILES, reconcile).await;
}

fn uid_if_served(item: &Item) -> Option<String> {
    let crd: Value = item.decode().ok()?;
    let mut conditions = crd["status"]["conditions"].as_array()?.iter();
    let established = conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True");
    if established && crd["metadata"]["deletionTimestamp"].is_null() { Some(item.uid.clone()) } else { None }
}

fn watch(hub: &Cluster, queue: Queue<String>) -> Cache<Published> {
    let ours = PROFILE.within(HUB_NAMESPACE).labelled(format!("{MANAGER_LABEL}={MANAGER}"));
    let reduce = |item: &Item| {
        let profile: Value = item.decode().ok()?;
        Some(Published {
            uid: item.uid.clone(),
            body: body_digest(&profile),
            status: Digest::of_json(&profile["status"]),
        })
    };
    Cache::start(Watch::new(hub, ours), reduce, move |key, _, _| queue.add(key.name.clone()))
}

async fn reconcile(
    hub: Cluster,
    profiles: Option<Cache<Published>>,
    name: String,
    registration: Option<Arc<Registration>>,
) -> Result<Next> {
    let Some(profiles) = profiles else { return Ok(Next::AwaitChange) };
    if !profiles.is_current() {
        return Ok(Next::Retry);
    }
    let path = PROFILE.named(HUB_NAMESPACE, &name);
    let published = profiles.get(&Key::new(HUB_NAMESPACE, &name));
    match (registration, published) {
        (None, None) => {}
        (None, Some(published)) => hub.delete(&path, &published.uid).await?,
        (Some(registration), published) => {
            let mut wanted = profile(&registration);
            if published.as_ref().is_none_or(|published| published.body != body_digest(&wanted)) {
                profiles.remember(&hub.apply(&path, &wanted).await?);
            }
            wanted["status"] = status(&registration);
            if published.is_none_or(|published| published.status != Digest::of_json(&wanted["status"])) {
                profiles.remember(&hub.apply(&path.join("status"), &wanted).await?);
            }
        }
    }
    Ok(Next::AwaitChange)
}

fn body_digest(profile: &Value) -> Digest {
    Digest::of_json(&[&profile["metadata"]["labels"], &profile["spec"]])
}

fn profile(registration: &Registration) -> Value {
    let mut labels = registration.labels.clone();
    // A GitOps tool would take a profile with the registration's tracking labels for its own, and prune it.
    labels.retain(|key, _| {
        !key.contains("fluxcd.io/") && !key.contains("argoproj.io/") && !key.starts_with("app.kubernetes.io/")
    });
    labels.insert(MANAGER_LABEL.into(), MANAGER.into());
    json!({
        "apiVersion": PROFILE.api_version(),
        "kind": PROFILE.kind,
        "metadata": {"name": registration.name(), "namespace": HUB_NAMESPACE, "labels": labels},
        "spec": {"displayName": registration.name(), "clusterManager": {"name": MANAGER}},
    })
}

fn status(registration: &Registration) -> Value {
    let conditions =
        [(JOINED, "Joined"), (CONNECTED, "ControlPlaneHealthy")].into_iter().filter_map(|(ours, theirs)| {
            let found = condition::find(&registration.status.conditions, ours)?;
            Some(json!({
                "type": theirs,
                "status": found.status,
                "reason": found.reason,
                "message": found.message,
                "lastTransitionTime": found.last_transition_time,
            }))
        });
    let mut status = json!({"conditions": conditions.collect::<Vec<_>>()});
    if let Some(member) = &registration.status.member {
        status["properties"] = json!([{"name": "cluster.clusterset.k8s.io", "value": member.id}]);
        if let Some(version) = &member.kubernetes_version {
            status["version"] = json!({"kubernetes": version});
        }
    }
    status
}
