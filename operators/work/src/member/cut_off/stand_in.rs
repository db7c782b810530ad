//! Makes the Works that undo a change: they have the names of the hub's, and the manifests from before.

use std::{sync::Arc, time::Instant};

use pennant_api::work::Policy;
use pennant_runtime::Key;

use super::{record::Record, snapshot::Snapshot};
use crate::member::model::{
    applied_work::{AppliedWork, identity},
    delivery::Delivery,
    manifest::Manifest,
    observed::Peer,
    spec::Spec,
    undo::Undo,
    work::Work,
};

/// No object moves between the `parts`, and the first one gets those that none of them has any more.
pub fn all(record: &Record, before: Snapshot, parts: &[Peer], now: Instant) -> Vec<Work> {
    let Some(began) = record.trial.as_ref().and_then(|trial| trial.began) else { return Vec::new() };
    let undo = Arc::new(Undo { began, unknown: before.unknown().collect() });
    let mut shares: Vec<_> = parts.iter().map(|_| Vec::new()).collect();
    for kept in before.objects {
        let object = identity(&kept.identifier);
        let has_it = |part: &Peer| part.applied_work.as_ref().is_some_and(|stored| stored.entry(&object).is_some());
        let share = shares.get_mut(parts.iter().position(has_it).unwrap_or(0));
        if let Some((share, mut body)) = share.zip(kept.manifest.and_then(|json| serde_json::from_str(&json).ok())) {
            share.push(Manifest::new(&mut body, &object.namespace));
        }
    }
    let stand_in = |(Peer { work, .. }, manifests): (&Peer, _)| {
        let mut spec = Spec::undoing(undo.clone(), manifests, &record.policy, now);
        spec.hidden = work.spec.hidden.clone();
        Work { spec: Arc::new(spec), status: None, ..Work::clone(work) }
    };
    parts.iter().zip(shares).map(stand_in).collect()
}

/// A Work as far as the member knows it without the hub. It lists nothing.
pub fn recalled(record: &Record, stored: &AppliedWork, now: Instant) -> Option<Work> {
    let undo = Arc::new(Undo { began: record.trial.as_ref()?.began?, unknown: Default::default() });
    let mut delivery = Delivery::default();
    delivery.placement = record.placement.as_ref().map(|name| Key::new("", name));
    Some(Work {
        name: stored.owner.name.clone(),
        uid: record.works.get(&stored.owner.name)?.clone(),
        generation: stored.status.rewound_to.or(stored.status.work_generation).unwrap_or_default(),
        deletion: None,
        delivery,
        spec: Arc::new(Spec::undoing(undo, Vec::new(), &Policy::default(), now)),
        status: None,
        awaits_render: false,
    })
}
