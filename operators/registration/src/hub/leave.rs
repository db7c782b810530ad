//! A member's departure: its Works are settled, then its credentials and its namespace go.

mod trace;

use std::time::{Duration, Instant};

use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use pennant_api::{
    Reason,
    condition::{READY, RECONCILING, STALLED},
    registration::{
        CONNECTED, ClusterRegistrationStatus, OnLeave, lease,
        names::{HEARTBEAT_LEASE, LEAVE_FINALIZER},
    },
    work::{CLEANUP_FINALIZER, RELEASE_ANNOTATION},
};
use pennant_runtime::{Cluster, Conditions, Item, KeyedState, Metadata, Next, Outcome, Rendering, Result, kinds, text};
use serde_json::json;

use super::{
    context::Context, liveness::HeartbeatState, membership::MemberNamespace, registration::Registration, write,
};

/// How long a connected member may finish no Work. With the namespace's deletion this stays under two minutes.
const PROGRESS_DEADLINE: Duration = Duration::from_secs(90);
const RECHECK: Duration = Duration::from_secs(1);
/// The cache of namespaces leaves out their conditions.
const NAMESPACE_RECHECK: Duration = Duration::from_secs(10);
const CONCURRENCY: usize = 8;

/// The progress of each member that is leaving.
#[derive(Default)]
pub struct Departures(KeyedState<String, Departure>);

#[derive(Clone, Copy)]
struct Departure {
    began: Instant,
    works_left: usize,
    /// When the number of Works last fell.
    progressed: Instant,
}

impl Departures {
    pub fn forget(&self, member: &str) {
        self.0.remove(member);
    }

    fn record_progress(&self, member: &str, works_left: usize) -> Departure {
        let now = Instant::now();
        let mut departure = self.0.get(member).unwrap_or(Departure { began: now, works_left, progressed: now });
        if works_left < departure.works_left {
            departure.works_left = works_left;
            departure.progressed = now;
        }
        self.0.insert(member.to_owned(), departure);
        departure
    }

    /// For a registration that is being deleted, and still has the finalizer.
    pub async fn reconcile(&self, context: &Context, registration: &Registration) -> Result<Next> {
        let observed = context.observe(registration);
        // A namespace without a record was never the hub's.
        let (Some(namespace), Some(_)) = (&observed.namespace, &observed.record) else {
            self.forget(registration.name());
            context.liveness.forget(registration.name());
            let mut finalizers = registration.finalizers.clone();
            finalizers.retain(|finalizer| finalizer != LEAVE_FINALIZER);
            write::finalizers(context, registration, &finalizers).await?;
            return Ok(Next::AwaitChange);
        };
        if self.0.get(registration.name()).is_none() {
            trace::name_delivered_objects(&context.cluster, registration).await?;
        }
        let works =
            match context.cluster.list(&kinds::WORK.within(&registration.namespace()), Rendering::Metadata).await {
                Err(error) if error.is_not_found() => Vec::new(),
                listed => listed?,
            };
        let departure = self.record_progress(registration.name(), works.len());
        let can_settle = observed.connected && !namespace.terminating;
        if can_settle && !works.is_empty() && departure.progressed.elapsed() < PROGRESS_DEADLINE {
            settle_works(context, registration, &works, departure.began).await
        } else {
            remove_namespace(context, registration, namespace, &works).await
        }
    }
}

/// Deletes the Works, and waits for the member to finish with them.
async fn settle_works(context: &Context, registration: &Registration, works: &[Item], began: Instant) -> Result<Next> {
    let release = registration.spec.on_leave == OnLeave::Release;
    // A member that is out of reach must not find deletions waiting on its connections when it comes back.
    let was_heard_since = matches!(context.heartbeat_state(registration), HeartbeatState::HeardAt(at) if at > began);
    if release || was_heard_since {
        for_each_work(works, |work| withdraw(&context.cluster, work, release)).await?;
    }
    let left = text::list(works.iter().map(|work| &work.key.name), 5);
    let message = format!("waiting for the member to finish with its Works: {left}");
    write::status(context, registration, &leaving_status(registration, None, &message)).await?;
    Ok(Next::After(RECHECK))
}

async fn remove_namespace(
    context: &Context,
    registration: &Registration,
    namespace: &MemberNamespace,
    works: &[Item],
) -> Result<Next> {
    let name = registration.namespace();
    let path = kinds::NAMESPACE.named("", &name);
    if !namespace.terminating {
        // This only improves what the agent says afterwards, so a failure must not hold up the revocation.
        let farewell = json!({"metadata": {"annotations": {lease::LEFT: "true"}}});
        let _ = context.cluster.merge_patch(&kinds::LEASE.named(&name, HEARTBEAT_LEASE), &farewell).await;
    }
    // The credentials go first. A member that returns then sees no deletion, and keeps its workloads.
    context
        .owned_objects
        .remove(&name, |kind, _, _| [&kinds::ROLE_BINDING, &kinds::SERVICE_ACCOUNT].contains(&kind))
        .await?;
    if !namespace.terminating {
        context.cluster.delete(&path, &namespace.uid).await?;
    }
    for_each_work(works, |work| abandon(&context.cluster, work)).await?;

    let mut message = format!("the credentials are revoked; waiting for Kubernetes to delete the namespace {name}");
    if let Some(left) = context.cluster.get(&path).await?
        && let Some(obstacle) = crate::namespace::obstacle(&left.decode()?)
    {
        message += &format!(", which fails: {obstacle}");
    }
    let connected = Outcome::reconciling(Reason::Leaving, "the credentials are revoked");
    write::status(context, registration, &leaving_status(registration, Some(&connected), &message)).await?;
    Ok(Next::After(if works.is_empty() { NAMESPACE_RECHECK } else { RECHECK }))
}

/// A Work that is gone already is no error.
async fn for_each_work<'a, F>(works: &'a [Item], act: impl Fn(&'a Item) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let actions: Vec<_> = works.iter().map(act).collect();
    let results = stream::iter(actions).buffer_unordered(CONCURRENCY).map(|result| match result {
        Err(error) if error.is_not_found() => Ok(()),
        result => result,
    });
    results.try_collect().await
}

async fn withdraw(hub: &Cluster, work: &Item, release: bool) -> Result<()> {
    let path = kinds::WORK.named(&work.key.namespace, &work.key.name);
    let metadata = Metadata::of(work)?;
    if release && !metadata.annotations.contains_key(RELEASE_ANNOTATION) {
        let patch = json!({"metadata": {"annotations": {RELEASE_ANNOTATION: "the member is leaving"}}});
        hub.merge_patch(&path, &patch).await?;
    }
    if !metadata.is_terminating() {
        hub.delete(&path, &work.uid).await?;
    }
    Ok(())
}

/// Lets a Work go without its member's word.
async fn abandon(hub: &Cluster, work: &Item) -> Result<()> {
    let mut metadata = Metadata::of(work)?;
    if !metadata.has_finalizer(CLEANUP_FINALIZER) {
        return Ok(());
    }
    metadata.finalizers.retain(|finalizer| finalizer != CLEANUP_FINALIZER);
    // A watch that the agent opened earlier still runs, so the Work must not look like a deletion to carry out.
    let patch = json!({"metadata": {
        "resourceVersion": work.resource_version,
        "finalizers": metadata.finalizers,
        "annotations": {RELEASE_ANNOTATION: "the member has left"},
    }});
    match hub.merge_patch(&kinds::WORK.named(&work.key.namespace, &work.key.name), &patch).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

/// The stored status with a new summary, and with a new condition `Connected` if one is given.
fn leaving_status(
    registration: &Registration,
    connected: Option<&Outcome>,
    message: &str,
) -> ClusterRegistrationStatus {
    let previous = &registration.status;
    let mut conditions = Conditions::new(&previous.conditions, registration.generation, Utc::now());
    for kept in &previous.conditions {
        if ![READY, RECONCILING, STALLED].contains(&kept.type_.as_str()) {
            conditions.set(&kept.type_, kept.status, &kept.reason, &kept.message);
        }
    }
    if let Some(connected) = connected {
        conditions.record(CONNECTED, connected);
    }
    ClusterRegistrationStatus {
        observed_generation: Some(registration.generation),
        conditions: conditions.summarize(&Outcome::reconciling(Reason::Leaving, message)),
        ..previous.clone()
    }
}
