//! Keeps objects until what replaces them works, in all parts of a delivery.

mod in_use;

use std::{collections::HashMap, fmt};

use pennant_manifest::Identity;
use pennant_runtime::{Digest, claims::is_misspelling};

use super::candidate::PruneCandidate;
use crate::member::model::{inventory::Inventory, manifest::Manifest, observed::Peer, work::Work};

/// Why an object is not pruned yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    /// A manifest of the delivery has made no object.
    Absent(Identity),
    /// A manifest of the delivery has not reached its object.
    Unapplied(Identity),
    /// This Work has yet to get its part of the delivery.
    PartBehind(String),
    /// This workload may still have pods that use the object.
    RollingOut(Identity),
    /// The object seems to have been renamed everywhere but in this workload.
    StillNamed(Identity),
    /// A chart renders far fewer objects than before, as this says.
    LargeLoss(String),
}

/// What ends the hold.
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent(object) if object.kind.is_empty() || object.name.is_empty() => {
                f.write_str("every manifest names an object")
            }
            Self::Absent(object) => write!(f, "{object} exists"),
            Self::Unapplied(object) => write!(f, "{object} is applied"),
            Self::PartBehind(work) => write!(f, "Work {work} has this delivery"),
            Self::RollingOut(workload) => write!(f, "{workload} has rolled out"),
            Self::StillNamed(workload) => write!(f, "{workload} no longer uses it"),
            Self::LargeLoss(loss) => write!(f, "this is confirmed: {loss}"),
        }
    }
}

/// One Work of a delivery, and how far it has got.
pub struct Part<'a> {
    pub work: &'a Work,
    pub inventory: &'a Inventory,
}

/// All that a delivery holds back.
#[derive(Default)]
pub struct Holds {
    all: Option<Hold>,
    in_use: HashMap<Identity, Hold>,
}

impl Holds {
    /// `parts` are the delivery's Works that stay, and `strangers` the member's other Works. The candidates have waited
    /// `since` that delivery.
    pub fn new(parts: &[Part], strangers: &[Peer], candidates: &[PruneCandidate], since: i64) -> Self {
        let may_delete = candidates.iter().any(PruneCandidate::may_be_deleted);
        let is_slip_for_one = |manifest: &Manifest| candidates.iter().any(|old| may_mean(manifest, &old.identity));
        let unapplied = parts.iter().flat_map(Part::unapplied).find(|Unapplied { manifest, refused_since, .. }| {
            let is_new = refused_since.is_none_or(|refused| refused >= since);
            (is_new && may_delete) || is_slip_for_one(manifest)
        });
        let newest = parts.iter().map(|part| part.work.delivery.number).max();
        let behind = parts.iter().find(|part| may_delete && Some(part.work.delivery.number) < newest);
        let all = match (unapplied, behind) {
            (Some(unapplied), _) => Some(unapplied.hold()),
            (None, Some(part)) => Some(Hold::PartBehind(part.work.name.clone())),
            (None, None) => None,
        };
        Self { all, in_use: in_use::holds(parts, strangers, candidates) }
    }

    pub fn on_all(hold: Hold) -> Self {
        Self { all: Some(hold), ..Self::default() }
    }

    pub fn on(&self, candidate: &PruneCandidate) -> Option<Hold> {
        if self.all.is_some() || !candidate.may_be_deleted() {
            return self.all.clone();
        }
        self.in_use.get(&candidate.identity).cloned()
    }
}

/// The same name under a misspelt kind, or the same kind and name in any other namespace.
fn may_mean(manifest: &Manifest, object: &Identity) -> bool {
    let named = &manifest.identity;
    is_misspelling(named, object) || (named.name == object.name && named.is(&object.group, &object.kind))
}

struct Unapplied<'a> {
    manifest: &'a Manifest,
    /// Of its object, if the Work has one.
    object: Option<Identity>,
    /// `None` if it has not been tried yet.
    refused_since: Option<i64>,
}

impl Unapplied<'_> {
    fn hold(self) -> Hold {
        self.object.map_or_else(|| Hold::Absent(self.manifest.identity.clone()), Hold::Unapplied)
    }
}

impl<'a> Part<'a> {
    fn unapplied(&self) -> impl Iterator<Item = Unapplied<'a>> + use<'a> {
        let Self { work, inventory } = *self;
        let refusals = inventory.header.refusals.iter();
        let refusals: HashMap<_, _> = refusals.map(|refusal| (refusal.manifest.as_str(), refusal.since)).collect();
        work.spec.manifests.iter().filter_map(move |manifest| {
            let identities = [manifest.identity.clone(), manifest.identity.clone().scoped(false, "")];
            let found = identities.into_iter().find_map(|identity| Some((inventory.get(&identity)?, identity)));
            let refused_since = refusals.get(refusal_digest(manifest).as_str()).copied();
            let applied = found.as_ref().and_then(|(entry, _)| entry.manifest_digest.as_ref());
            let is_applied = applied == Some(&manifest.digest) && refused_since.is_none();
            let object = found.filter(|(entry, _)| entry.uid.is_some()).map(|(_, identity)| identity);
            if is_applied || object.as_ref().is_some_and(|object| work.spec.never_changes(object)) {
                return None;
            }
            Some(Unapplied { manifest, object, refused_since })
        })
    }
}

/// What a refusal is recorded under. A manifest that has changed is refused anew.
pub fn refusal_digest(manifest: &Manifest) -> String {
    Digest::of_json(&(&manifest.digest, &manifest.identity.namespace)).to_string()
}
