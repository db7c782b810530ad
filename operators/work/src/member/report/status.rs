//! Sums up the result of a pass as a status that always fits beside the Work's spec.

use std::{collections::HashMap, sync::Arc};

use chrono::{DateTime, Utc};
use pennant_api::{
    Condition, Reason,
    work::{
        APPLIED, AVAILABLE, DeletionRequest, MAX_DETAIL_BYTES, MAX_WEIGHT, ManifestCondition, RENDERED,
        SHORT_MESSAGE_BYTES, WorkStatus, stored_size, weight,
    },
};
use pennant_runtime::{Conditions, Outcome, Verdict, text};
use serde_json::json;

use crate::member::model::{
    applied_work::identity,
    hidden::Hidden,
    manifest_status::{ManifestStatus, PassResult, worst},
    spec::Spec,
    work::Work,
};

/// Each status is written whole, so a large chart must not fill it.
const MOST_RENDERED: usize = 250;

pub struct Report {
    uid: String,
    generation: i64,
    hidden: Arc<Hidden>,
    applied: Outcome,
    /// Unknown while the manifests are not looked at.
    available: Option<Outcome>,
    rendered: Option<Outcome>,
    manifests: Vec<ManifestStatus>,
    /// How many objects are not among them.
    omitted: usize,
    held: Option<Outcome>,
    deletion_request: Option<DeletionRequest>,
}

/// The part of a report whose change is published at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Headline {
    generation: i64,
    applied: Reason,
    available: Option<Reason>,
    is_rendered: bool,
    is_held: bool,
    asked_at: Option<DateTime<Utc>>,
}

impl Report {
    pub fn new(work: &Work, result: PassResult) -> Self {
        let PassResult { applied, manifests, held, deletion_request, rendered, unavailable } = result;
        let available = manifests.as_deref().map(|manifests| {
            worst(manifests, |manifest| &manifest.available)
                .or(unavailable)
                .unwrap_or_else(|| Outcome::ready(Reason::Available, "every object is rolled out and healthy"))
        });
        let mut manifests = manifests.unwrap_or_default();
        let count = manifests.len();
        drop_what_does_not_fit(&mut manifests, &work.spec);
        if work.spec.is_shared() {
            manifests.retain(|it| !it.applied.is_ready() || !it.applied.diff.is_empty() || !it.available.is_ready());
        }
        let omitted = count - manifests.len();
        Self {
            uid: work.uid.clone(),
            generation: work.generation,
            hidden: work.spec.hidden.clone(),
            applied,
            available,
            rendered,
            manifests,
            omitted,
            held,
            deletion_request,
        }
    }

    pub fn headline(&self) -> Headline {
        let available = self.available.as_ref().map(|available| available.reason);
        let asked_at = self.deletion_request.as_ref().map(|request| request.asked_at);
        let is_held = self.held.is_some();
        let is_rendered = self.rendered.as_ref().is_some_and(Outcome::is_ready);
        Headline {
            generation: self.generation,
            applied: self.applied.reason,
            available,
            is_rendered,
            is_held,
            asked_at,
        }
    }

    pub fn is_about(&self, work: &Work) -> bool {
        work.has_reached(&self.uid, self.generation)
    }

    /// The status to store, unless `before` says it all.
    pub fn changed_status(&self, before: &WorkStatus, now: DateTime<Utc>) -> Option<WorkStatus> {
        let mut after = WorkStatus {
            observed_generation: self.generation,
            conditions: self.conditions(before, now),
            manifest_conditions: self.manifest_conditions(before, now),
            manifest_conditions_omitted: u32::try_from(self.omitted).ok().filter(|omitted| *omitted > 0),
            deletion_request: self.deletion_request.clone(),
        };
        self.hidden.mask_status(&mut after);
        // Another project's CRD drops observedGeneration, so the conditions' own must tell.
        let is_stored = after.conditions == before.conditions
            && after.manifest_conditions == before.manifest_conditions
            && after.manifest_conditions_omitted == before.manifest_conditions_omitted
            && after.deletion_request == before.deletion_request
            && [0, after.observed_generation].contains(&before.observed_generation);
        if is_stored { None } else { Some(after) }
    }

    fn conditions(&self, before: &WorkStatus, now: DateTime<Utc>) -> Vec<Condition> {
        let mut conditions = Conditions::new(&before.conditions, self.generation, now);
        conditions.record(APPLIED, &self.applied);
        if let Some(rendered) = &self.rendered {
            conditions.record(RENDERED, rendered);
        }
        match &self.available {
            Some(available) => conditions.record(AVAILABLE, available),
            None => conditions.unknown(AVAILABLE, self.applied.reason, "the objects are not being judged"),
        };
        match (&self.held, &self.available) {
            (Some(held), _) => conditions.summarize(held),
            (None, Some(available)) if self.applied.is_ready() => conditions.summarize(available),
            _ => conditions.summarize(&self.applied),
        }
    }

    fn manifest_conditions(&self, before: &WorkStatus, now: DateTime<Utc>) -> Vec<ManifestCondition> {
        let earlier: HashMap<_, _> =
            before.manifest_conditions.iter().map(|entry| (identity(&entry.identifier), entry)).collect();
        // Failures get the room for details first.
        let mut by_urgency: Vec<_> = self.manifests.iter().collect();
        by_urgency.sort_by_key(|manifest| manifest.applied.is_ready());
        let mut room = Room(MAX_DETAIL_BYTES);
        let entry = |ManifestStatus { identifier, origin, applied, available }: &ManifestStatus| {
            let earlier = earlier.get(&identity(identifier)).map_or(&[][..], |entry| &entry.conditions);
            let conditions = Conditions::new(earlier, self.generation, now)
                .record(APPLIED, &room.fit(&applied.outcome))
                .record(AVAILABLE, &room.fit(available))
                .finish();
            let fitting = applied.diff.iter().take_while(|difference| room.take(stored_size(&json!(difference)) + 1));
            let diff: Vec<_> = fitting.cloned().collect();
            let omitted = applied.diff_omitted + applied.diff.len() - diff.len();
            let diff_omitted = u32::try_from(omitted).ok().filter(|omitted| *omitted > 0);
            ManifestCondition { identifier: identifier.clone(), origin: *origin, conditions, diff, diff_omitted }
        };
        let mut entries: Vec<_> = by_urgency.into_iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.identifier.ordinal);
        entries
    }
}

/// The spec leaves room for the entries of what it lists. Of the charts' objects, those with problems stay first.
fn drop_what_does_not_fit(manifests: &mut Vec<ManifestStatus>, spec: &Spec) {
    let mut rendered = manifests.split_off(spec.listed.min(manifests.len()));
    rendered.sort_by_key(|status| {
        let is_unchanged = status.applied.outcome.reason == Reason::Preview && status.applied.diff.is_empty();
        let is_waiting = status.applied.outcome.verdict == Verdict::Reconciling;
        (status.applied.is_ready() || is_unchanged, is_waiting, status.available.is_ready())
    });
    let mut room = Room(MAX_WEIGHT.saturating_sub(spec.weight));
    let fits = |status: &&ManifestStatus| room.take(weight(&json!(status.identifier)));
    let kept = rendered.iter().take(MOST_RENDERED).take_while(fits).count();
    manifests.extend(rendered.into_iter().take(kept));
}

/// The bytes left for diffs and long messages.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> bool {
        let Some(left) = self.0.checked_sub(bytes) else { return false };
        self.0 = left;
        true
    }

    /// The outcome, with its message cut short if there is no room for all of it.
    fn fit(&mut self, outcome: &Outcome) -> Outcome {
        let size = |text: &str| stored_size(&json!(text)) - 2;
        let message = &outcome.message;
        if message.is_empty() || self.take(size(message).saturating_sub(SHORT_MESSAGE_BYTES)) {
            return outcome.clone();
        }
        let mut short = text::bounded(message, SHORT_MESSAGE_BYTES);
        if size(&short) > SHORT_MESSAGE_BYTES {
            // A character takes up to six bytes once it is escaped.
            short = text::bounded(message, SHORT_MESSAGE_BYTES / 6);
        }
        Outcome::new(outcome.verdict, outcome.reason, short)
    }
}

#[cfg(test)]
mod tests {
    use pennant_api::work::{Difference, Identifier, MAX_WEIGHT, Origin, weight};

    use super::*;
    use crate::member::model::apply_result::ApplyResult;

    fn report(applied: Outcome, manifests: Vec<ManifestStatus>) -> Report {
        let uid = String::new();
        Report {
            uid,
            generation: 99_999,
            hidden: Arc::default(),
            applied,
            available: None,
            rendered: None,
            omitted: 0,
            manifests,
            held: None,
            deletion_request: None,
        }
    }

    #[test]
    fn the_worst_status_fits_beside_the_largest_spec() {
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
        let count = MAX_WEIGHT / weight(&manifest);
        let diff = vec![Difference { path: "<".repeat(300), live: Some("<".repeat(300)), wanted: None }; 30];
        let status_of = |ordinal| {
            let identifier = Identifier {
                ordinal,
                group: String::new(),
                version: "v1".into(),
                kind: "ConfigMap".into(),
                resource: "configmaps".into(),
                namespace: "n".repeat(63),
                name: "a".into(),
            };
            let failure = Outcome::stalled(Reason::ManagedElsewhere, if ordinal < 9 { "<" } else { "x" }.repeat(900));
            let applied = ApplyResult::new(failure.clone()).with_diff(&diff);
            ManifestStatus { identifier, origin: Some(Origin::Adopted), available: failure, applied }
        };
        let manifests: Vec<_> = (0..count as u32).map(status_of).collect();
        let applied = worst(&manifests, |manifest| &manifest.applied.outcome).unwrap();
        let status = report(applied, manifests).changed_status(&WorkStatus::default(), Utc::now()).unwrap();
        assert_eq!(status.manifest_conditions[count - 1].diff_omitted, Some(30));
        let annotations = 256 * 1024;
        assert!(stored_size(&json!(status)) + count * (stored_size(&manifest) + 1) + annotations < 1536 * 1024);
    }

    #[test]
    fn a_stored_status_is_not_written_again_even_if_the_crd_drops_its_generation() {
        let report = report(Outcome::stalled(Reason::InvalidSpec, "…"), Vec::new());
        let stored = report.changed_status(&WorkStatus::default(), Utc::now()).unwrap();
        assert_eq!(report.changed_status(&stored, Utc::now()), None);
        assert_eq!(report.changed_status(&WorkStatus { observed_generation: 0, ..stored }, Utc::now()), None);
    }
}
