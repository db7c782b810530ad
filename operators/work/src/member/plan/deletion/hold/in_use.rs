//! Keeps a ConfigMap or Secret for the workloads that are not done with it.

use std::collections::HashMap;

use pennant_api::work::AppliedResource;
use pennant_manifest::Identity;

use super::{Hold, Part, PruneCandidate};
use crate::member::model::{applied_work::identity, configuration::reference_to, observed::Peer, work::Work};

/// The workloads of a member that name a ConfigMap or Secret, by its namespace and the reference to it.
#[derive(Default)]
struct Users<'a> {
    /// In their present manifests.
    present: HashMap<(&'a str, &'a str), Identity>,
    /// Only in earlier ones, from which they may still have pods.
    earlier: HashMap<(&'a str, &'a str), Identity>,
}

pub fn holds(parts: &[Part], strangers: &[Peer], candidates: &[PruneCandidate]) -> HashMap<Identity, Hold> {
    let objects = candidates.iter().map(|candidate| &candidate.identity);
    let mut configuration: Vec<_> = objects.filter(|object| reference_to(object).is_some()).collect();
    let staying = || strangers.iter().filter(|other| other.work.stays());
    // One that moves to another Work stays on the member.
    configuration.retain(|object| staying().all(|other| other.work.wants(object).is_none()));
    if configuration.is_empty() {
        return HashMap::new();
    }

    let mut users = Users::default();
    for Part { work, inventory } in parts {
        inventory.entries().for_each(|(_, entry)| users.add(work, entry));
    }
    for Peer { work, applied_work } in staying() {
        let entries = applied_work.iter().flat_map(|stored| &stored.status.applied_resources);
        entries.for_each(|entry| users.add(work, entry));
    }
    configuration.into_iter().filter_map(|object| Some((object.clone(), users.hold(object, parts)?))).collect()
}

impl<'a> Users<'a> {
    fn add(&mut self, work: &Work, entry: &'a AppliedResource) {
        for reference in &entry.uses {
            let workload = identity(&entry.identifier);
            let Some(manifest) = work.wants(&workload) else { return };
            let users = if manifest.uses.contains(reference) { &mut self.present } else { &mut self.earlier };
            users.insert((&entry.identifier.namespace, reference), workload);
        }
    }

    /// Taking out what a workload still names is the user's choice, unless the delivery has one like it that nothing
    /// names: that is a rename which was left half done.
    fn hold(&self, object: &Identity, parts: &[Part]) -> Option<Hold> {
        if let Some(workload) = user(&self.earlier, object) {
            return Some(Hold::RollingOut(workload));
        }
        let workload = user(&self.present, object)?;
        let may_replace_it = |other: &Identity| {
            let is_alike = other.is(&object.group, &object.kind) && other.namespace == object.namespace;
            is_alike && user(&self.present, other).is_none()
        };
        let has_replacement = |part: &Part| {
            part.inventory.entries().any(|(other, _)| may_replace_it(other) && part.work.wants(other).is_some())
        };
        parts.iter().any(has_replacement).then_some(Hold::StillNamed(workload))
    }
}

fn user(users: &HashMap<(&str, &str), Identity>, object: &Identity) -> Option<Identity> {
    users.get(&(object.namespace.as_str(), reference_to(object)?.as_str())).cloned()
}
