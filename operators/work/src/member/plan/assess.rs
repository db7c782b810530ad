//! Works out how each manifest stands once the writes are done, and records what later pruning must know.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use pennant_api::{
    Reason,
    work::{AppliedResource, Identifier, Refusal},
};
use pennant_manifest::Identity;
use pennant_runtime::{Key, Outcome, Verdict};

use super::{
    deletion::refusal_digest,
    memory::Check,
    pass::Pass,
    step::{Look, Plan, Then},
};
use crate::member::{
    health::{self, JobEnding},
    model::{
        apply_result::ApplyResult,
        configuration::MOST_USES,
        desired::DesiredObject,
        manifest::{Manifest, is_job},
        manifest_status::ManifestStatus,
        workload::Workload,
    },
    pod_cause,
};

/// The object that a manifest means, or why it means none.
pub type Resolution = Result<Arc<DesiredObject>, ApplyResult>;

type Assessed = Then<Vec<ManifestStatus>>;

pub fn start(pass: &mut Pass, resolutions: Vec<Resolution>, assessed: Assessed) -> Plan {
    let classes: BTreeSet<_> =
        resolutions.iter().flatten().filter_map(|desired| storage_class(pass, desired)).collect();
    if classes.is_empty() {
        return check_rights(pass, resolutions, classes, assessed);
    }
    let asked = classes.len();
    let then = Then::new(move |pass, late_binding: BTreeSet<String>| {
        // A class may yet appear.
        pass.requeue.with_backoff |= late_binding.len() < asked;
        check_rights(pass, resolutions, late_binding, assessed)
    });
    Plan::Observe(Look::LateBindingClasses(classes, then))
}

/// The class that decides whether an applied claim is available.
fn storage_class(pass: &Pass, desired: &DesiredObject) -> Option<String> {
    let class = health::storage_class(&pass.memory.check(desired)?.summary.as_ref()?.health)?;
    let entry = pass.inventory.get(&desired.identity)?;
    if desired.is_applied_in(entry) { Some(class.clone()) } else { None }
}

fn check_rights(
    pass: &mut Pass,
    resolutions: Vec<Resolution>,
    late_binding: BTreeSet<String>,
    assessed: Assessed,
) -> Plan {
    let is_applied =
        |desired: &&Arc<DesiredObject>| pass.memory.check(desired).is_some_and(|check| check.result.is_ready());
    let applied = resolutions.iter().flatten().filter(is_applied).cloned().collect();
    let then = Then::new(move |pass, unwritable: HashSet<usize>| {
        pass.requeue.with_backoff |= !unwritable.is_empty();
        let manifests = assess(pass, &resolutions, &late_binding, &unwritable);
        assessed.plan(pass, manifests)
    });
    Plan::Observe(Look::Unwritable(applied, then))
}

fn assess(
    pass: &mut Pass,
    resolutions: &[Resolution],
    late_binding: &BTreeSet<String>,
    unwritable: &HashSet<usize>,
) -> Vec<ManifestStatus> {
    let mut manifests = Vec::with_capacity(resolutions.len());
    pass.unavailable.clear();
    for (ordinal, resolution) in resolutions.iter().enumerate() {
        match resolution {
            Ok(desired) => {
                let Some(check) = pass.memory.check(desired) else { continue };
                if let Some(entry) = pass.inventory.get_mut(&desired.identity) {
                    refresh(entry, desired, check);
                }
                let mut status = status(desired, check, pass.inventory.get(&desired.identity), late_binding);
                if let Some(entry) = pass.inventory.get_mut(&desired.identity) {
                    let has_outdated_pods = check.summary.as_ref().is_some_and(|summary| summary.has_outdated_pods);
                    note_uses(entry, &desired.manifest, status.available.is_ready() && !has_outdated_pods);
                }
                if let Some(workload) = unavailable_workload(desired, check, &status) {
                    explain(&mut status.available, desired, pass.pod_causes.get(&workload.uid));
                    pass.unavailable.push(workload);
                }
                if unwritable.contains(&ordinal) {
                    status.applied = ApplyResult::of_failure(Some(403), "Works cannot patch this resource any more");
                }
                manifests.push(status);
                if let Some(retry_at) = check.retry_at {
                    pass.requeue_at(retry_at);
                }
            }
            Err(result) => {
                pass.requeue.with_backoff |= result.needs_polling;
                manifests.push(unresolved_status(ordinal, &pass.work.spec.manifests[ordinal], result.clone()));
            }
        }
    }
    if !pass.policy().preview {
        note_refusals(pass, resolutions);
    }
    manifests
}

fn unavailable_workload(desired: &DesiredObject, check: &Check, status: &ManifestStatus) -> Option<Workload> {
    let is_judged_unavailable = [Reason::Progressing, Reason::Failed].contains(&status.available.reason);
    let summary =
        check.summary.as_ref().filter(|_| is_judged_unavailable && Workload::may_have_pods(&desired.identity))?;
    Some(Workload { identity: desired.identity.clone(), uid: summary.uid.clone() })
}

/// The cause takes the place of a count of replicas, which differs from cluster to cluster.
fn explain(available: &mut Outcome, desired: &DesiredObject, from_pods: Option<&String>) {
    let refusal = available.message.strip_prefix("ReplicaFailure is True: ").map(pod_cause::of_refusal);
    let Some(cause) = refusal.or_else(|| from_pods.cloned()) else { return };
    available.message = if desired.health_rule.is_some() {
        format!("{}; {cause}", available.message)
    } else if available.verdict == Verdict::Stalled && is_job(&desired.identity) {
        format!("{cause}; {}", available.message)
    } else {
        cause
    };
}

/// Until a workload has rolled out, its old pods may use what its earlier manifests named.
fn note_uses(entry: &mut AppliedResource, manifest: &Manifest, has_rolled_out: bool) {
    if entry.uses == *manifest.uses {
        return;
    }
    let mut uses = manifest.uses.to_vec();
    if !has_rolled_out {
        uses.extend(entry.uses.iter().filter(|earlier| !manifest.uses.contains(earlier)).take(MOST_USES).cloned());
    }
    entry.uses = uses;
}

/// Records the manifests that are not applied, each with the delivery in which it first was not.
fn note_refusals(pass: &mut Pass, resolutions: &[Resolution]) {
    let earlier = std::mem::take(&mut pass.inventory.header.refusals);
    let earlier: HashMap<_, _> = earlier.into_iter().map(|refusal| (refusal.manifest, refusal.since)).collect();
    let is_applied = |desired: &Arc<DesiredObject>| {
        pass.inventory.get(&desired.identity).is_some_and(|entry| desired.is_applied_in(entry))
    };
    let mut refusals = Vec::new();
    for (manifest, resolution) in pass.work.spec.manifests.iter().zip(resolutions) {
        // One that waits for its turn has not been refused, and must hold pruning up in later deliveries too.
        let is_waiting =
            |desired: &Arc<DesiredObject>| pass.memory.check(desired).is_some_and(|check| check.is_waiting);
        if !resolution.as_ref().is_ok_and(|desired| is_applied(desired) || is_waiting(desired)) {
            let manifest = refusal_digest(manifest);
            let since = earlier.get(&manifest).copied().unwrap_or(pass.work.delivery.number);
            refusals.push(Refusal { manifest, since });
        }
    }
    pass.inventory.header.refusals = refusals;
}

/// Brings an entry up to date with its position, its version and how a Job has ended.
fn refresh(entry: &mut AppliedResource, desired: &DesiredObject, check: &Check) {
    entry.identifier = desired.identifier();
    if is_job(&desired.identity)
        && let Some(job) = &check.summary
        && entry.uid.as_ref() == Some(&job.uid)
    {
        entry.finished = JobEnding::of(&job.health).map(|ending| ending.as_str().into());
    }
}

fn status(
    desired: &DesiredObject,
    check: &Check,
    entry: Option<&AppliedResource>,
    late_binding: &BTreeSet<String>,
) -> ManifestStatus {
    let mut applied = check.result.clone();
    let available = match (entry.filter(|entry| desired.is_applied_in(entry)), &check.summary) {
        (None, _) => not_applied(),
        (Some(_), Some(summary)) => health::availability(&summary.health, late_binding),
        (Some(entry), None) if applied.is_ready() => JobEnding::from_stored(entry.finished.as_deref()).availability(),
        (Some(_), None) => Outcome::reconciling(Reason::NotFound, "it is not on the member"),
    };
    let helm_release = check.summary.as_ref().and_then(|summary| summary.helm_release.as_deref());
    // Every object of a chart has Helm's marks, so there the Work says once whether Helm still has a record.
    if applied.is_ready()
        && !desired.is_rendered
        && let Some(Key { namespace, name }) = helm_release
    {
        applied.outcome.message = format!(
            "`helm uninstall {name}` would still delete it; retire the release instead with \
             `kubectl -n {namespace} delete secret -l owner=helm,name={name}`"
        );
    }
    let ever_applied = entry.filter(|entry| entry.manifest_digest.is_some());
    let origin = ever_applied.map(|entry| entry.origin.unwrap_or_default());
    ManifestStatus { identifier: desired.identifier(), origin, applied, available }
}

fn unresolved_status(ordinal: usize, manifest: &Manifest, applied: ApplyResult) -> ManifestStatus {
    let Identity { group, kind, namespace, name } = manifest.identity.clone();
    let version = manifest.api_version.rsplit('/').next().unwrap_or_default().into();
    let identifier =
        Identifier { ordinal: ordinal as u32, group, version, kind, resource: String::new(), namespace, name };
    ManifestStatus { identifier, origin: None, applied, available: not_applied() }
}

fn not_applied() -> Outcome {
    Outcome::reconciling(Reason::NotApplied, "its manifest is not applied")
}
