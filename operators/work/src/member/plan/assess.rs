//! Works out how each manifest stands once the writes are done, and whether that holds up pruning.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use pennant_api::{
    Reason,
    work::{AppliedResource, Identifier},
};
use pennant_manifest::Identity;
use pennant_runtime::{Key, Outcome};

use super::{
    deletion::{Hold, PruneCandidate},
    memory::Check,
    pass::Pass,
    prune,
    step::{Look, Plan, Then},
};
use crate::member::{
    health::{self, JobEnding},
    model::{
        apply_result::ApplyResult,
        desired::DesiredObject,
        manifest::{Manifest, is_job},
        manifest_status::ManifestStatus,
    },
};

/// The object that a manifest means, or why it means none.
pub type Resolution = Result<Arc<DesiredObject>, ApplyResult>;

pub fn start(pass: &mut Pass, resolutions: Vec<Resolution>) -> Plan {
    let classes: BTreeSet<_> =
        resolutions.iter().flatten().filter_map(|desired| storage_class(pass, desired)).collect();
    if classes.is_empty() {
        return assess(pass, &resolutions, &classes);
    }
    let asked = classes.len();
    let then = Then::new(move |pass, late_binding: BTreeSet<String>| {
        // A class may yet appear.
        pass.requeue.with_backoff |= late_binding.len() < asked;
        assess(pass, &resolutions, &late_binding)
    });
    Plan::Observe(Look::LateBindingClasses(classes, then))
}

/// The class that decides whether an applied claim is available.
fn storage_class(pass: &Pass, desired: &DesiredObject) -> Option<String> {
    let class = health::storage_class(&pass.memory.check(desired)?.summary.as_ref()?.health)?;
    let entry = pass.inventory.get(&desired.identity)?;
    if desired.is_applied_in(entry) { Some(class.clone()) } else { None }
}

fn assess(pass: &mut Pass, resolutions: &[Resolution], late_binding: &BTreeSet<String>) -> Plan {
    let mut manifests = Vec::with_capacity(resolutions.len());
    for (ordinal, resolution) in resolutions.iter().enumerate() {
        match resolution {
            Ok(desired) => {
                let Some(check) = pass.memory.check(desired) else { continue };
                if let Some(entry) = pass.inventory.get_mut(&desired.identity) {
                    refresh(entry, desired, check);
                }
                manifests.push(status(desired, check, pass.inventory.get(&desired.identity), late_binding));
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
    let candidates = PruneCandidate::all(&pass.work, &pass.inventory);
    let hold = hold(pass, resolutions, &candidates);
    prune::after_delivery(pass, manifests, candidates, hold)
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
    if applied.is_ready()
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

/// A typo can make an object look unwanted, so a delivery with signs of one prunes nothing.
fn hold(pass: &Pass, resolutions: &[Resolution], candidates: &[PruneCandidate]) -> Option<Hold> {
    if candidates.is_empty() {
        return None;
    }
    if resolutions.iter().any(Result::is_err) {
        return Some(Hold::UnresolvedManifest);
    }
    let in_any_namespace = |object: &Identity| object.clone().scoped(false, "");
    let leaving: HashSet<_> = candidates.iter().map(|candidate| in_any_namespace(&candidate.identity)).collect();
    let was_not_created = |check: &Check| check.summary.is_none() && !check.result.is_ready();
    let mut missing =
        resolutions.iter().flatten().filter(|desired| pass.memory.check(desired).is_some_and(was_not_created));
    let moved = missing.find(|desired| leaving.contains(&in_any_namespace(&desired.identity)))?;
    Some(Hold::UnfinishedMove(moved.identity.clone()))
}
