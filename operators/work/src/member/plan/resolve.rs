//! Finds the object that each manifest means, from the kinds that the member serves and its autoscalers.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use pennant_api::Reason;
use pennant_manifest::{Identity, pointer::Pointer};
use pennant_runtime::{Kind, Outcome, Result};

use super::{
    apply,
    assess::Resolution,
    pass::Pass,
    step::{Look, Plan, Then},
};
use crate::member::model::{
    apply_result::ApplyResult,
    desired::DesiredObject,
    manifest::{Manifest, is_crd},
    observed::KindName,
    spec::Spec,
    tenant,
};

/// The kind of one manifest, or why it has none.
type ServedKind = Result<Arc<Kind>, ApplyResult>;

pub fn kind_names(spec: &Spec) -> Vec<KindName> {
    let mut names = Vec::new();
    for manifest in spec.manifests.iter().filter(|manifest| manifest.flaw.is_none()) {
        if !names.iter().any(|name| is_of_kind(manifest, name)) {
            names.push(KindName { api_version: manifest.api_version.clone(), kind: manifest.identity.kind.clone() });
        }
    }
    names
}

pub fn start(pass: &mut Pass) -> Plan {
    let names = kind_names(&pass.work.spec);
    let asked = names.clone();
    let then = Then::new(move |pass, answers| {
        let kinds = served_kinds(&pass.work.spec, &names, answers);
        look_for_autoscalers(pass, kinds)
    });
    Plan::Observe(Look::Kinds(asked, then))
}

/// The namespaces in which an autoscaler would matter.
pub fn scalable_namespaces(spec: &Spec, kinds: &[ServedKind]) -> BTreeSet<String> {
    let mut namespaces = BTreeSet::new();
    for (manifest, kind) in spec.manifests.iter().zip(kinds) {
        if kind.is_ok() && may_scale(&manifest.identity) {
            namespaces.insert(manifest.identity.namespace.clone());
        }
    }
    namespaces
}

fn look_for_autoscalers(pass: &mut Pass, kinds: Vec<ServedKind>) -> Plan {
    let namespaces = scalable_namespaces(&pass.work.spec, &kinds);
    let is_needed = !namespaces.is_empty();
    let then = Then::new(move |pass, autoscaled: Option<HashSet<_>>| {
        let resolutions = resolve(&pass.work.spec, kinds, autoscaled.as_ref());
        apply::start(pass, resolutions)
    });
    if is_needed { Plan::Observe(Look::Autoscaled(namespaces, then)) } else { then.plan(pass, None) }
}

fn is_of_kind(manifest: &Manifest, name: &KindName) -> bool {
    manifest.identity.kind == name.kind && manifest.api_version == name.api_version
}

/// Most built-in kinds have no replicas, and need no watch on autoscalers.
fn may_scale(object: &Identity) -> bool {
    object.is("", "ReplicationController") || !(object.group.is_empty() || object.group.ends_with(".k8s.io"))
}

/// One for each manifest, from discovery's answer for each of the `names`.
pub fn served_kinds(spec: &Spec, names: &[KindName], answers: Vec<Result<Option<Kind>>>) -> Vec<ServedKind> {
    let answers: Vec<_> = names.iter().zip(answers).map(|(name, answer)| served_kind(spec, name, answer)).collect();
    let kind_of = |manifest: &Arc<Manifest>| {
        let position = names.iter().position(|name| is_of_kind(manifest, name));
        match (&manifest.flaw, position) {
            (None, Some(position)) => answers[position].clone(),
            (flaw, _) => {
                Err(ApplyResult::new(Outcome::stalled(Reason::InvalidManifest, flaw.clone().unwrap_or_default())))
            }
        }
    };
    spec.manifests.iter().map(kind_of).collect()
}

fn served_kind(spec: &Spec, name: &KindName, answer: Result<Option<Kind>>) -> ServedKind {
    match answer {
        Ok(Some(kind)) => Ok(Arc::new(kind)),
        Ok(None) => Err(unknown_kind(spec, name)),
        Err(error) => {
            let message = format!("cannot look up {}: {}", name.api_version, error.cause);
            Err(ApplyResult::polled(Outcome::reconciling(Reason::ApplyFailed, message)))
        }
    }
}

fn unknown_kind(spec: &Spec, KindName { api_version, kind }: &KindName) -> ApplyResult {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let defines_group =
        |object: &Identity| is_crd(object) && object.name.split_once('.').is_some_and(|(_, defined)| defined == group);
    if !spec.lists_any(defines_group) {
        let message =
            format!("the member serves no kind {kind} in {api_version}; correct kind or apiVersion, or add its CRD");
        ApplyResult::polled(Outcome::stalled(Reason::UnknownKind, message))
    } else if spec.policy.preview {
        ApplyResult::new(Outcome::waiting(Reason::Preview, "it would be created, once its CRD is"))
    } else {
        let message = format!("waiting for the Work's CRD to serve {kind} in {api_version}");
        ApplyResult::polled(Outcome::reconciling(Reason::UnknownKind, message))
    }
}

/// One for each manifest. Without `autoscaled` no workload is applied, since overlooking an autoscaler would scale its
/// workload down.
pub fn resolve(spec: &Spec, kinds: Vec<ServedKind>, autoscaled: Option<&HashSet<Arc<Identity>>>) -> Vec<Resolution> {
    let mut first_ordinals = HashMap::new();
    let resolve_one = |(ordinal, kind): (usize, ServedKind)| {
        let kind = kind?;
        let manifest = spec.manifests[ordinal].clone();
        let identity = manifest.identity.clone().scoped(kind.namespaced, "");
        spec.tenant.iter().try_for_each(|own| tenant::check(own, &kind, &identity)).map_err(ApplyResult::new)?;
        let first = *first_ordinals.entry(identity.clone()).or_insert(ordinal);
        if first != ordinal {
            let message = format!("manifest {first} is the same object; remove one of them");
            return Err(ApplyResult::new(Outcome::stalled(Reason::Duplicate, message)));
        }
        let has_autoscaler = match autoscaled {
            _ if !may_scale(&identity) => false,
            Some(autoscaled) => autoscaled.contains(&identity),
            None => {
                let message = "waiting for the list of HorizontalPodAutoscalers";
                return Err(ApplyResult::polled(Outcome::reconciling(Reason::ApplyFailed, message)));
            }
        };
        let mut ignored = spec.ignored_fields(&identity, &kind.plural);
        if has_autoscaler || spec.autoscaled.contains(&identity) {
            ignored.push(Pointer::of(&["spec", "replicas"]));
        }
        let health_rule = spec.health_rules.iter().find(|rule| rule.is_for(&identity.group, &identity.kind)).cloned();
        let is_rendered = ordinal >= spec.listed;
        let is_only_created = spec.never_changes(&identity);
        Ok(Arc::new(DesiredObject {
            ordinal,
            manifest,
            is_rendered,
            is_only_created,
            identity,
            kind,
            ignored,
            health_rule,
            tenant: spec.tenant.clone(),
        }))
    };
    kinds.into_iter().enumerate().map(resolve_one).collect()
}

#[cfg(test)]
mod tests;
