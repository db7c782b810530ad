//! A Work as the agent keeps it.

use std::{sync::Arc, time::Instant};

use pennant_api::{
    Condition, Reason, condition,
    work::{APPLIED, RENDERED, WorkStatus},
};
use pennant_manifest::Identity;
use pennant_runtime::{Digest, Item, Metadata, placements};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{applied_work::AppliedWork, delivery::Delivery, manifest::Manifest, spec::Spec};
use crate::work_deletion::WorkDeletion;

#[derive(Clone)]
pub struct Work {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub deletion: Option<WorkDeletion>,
    pub delivery: Delivery,
    pub spec: Arc<Spec>,
    pub status: Option<Arc<RawValue>>,
    /// It has charts whose objects will be known in a moment.
    pub awaits_render: bool,
}

impl Work {
    /// Most changes are to the status, so an `earlier` spec is used again where it still holds.
    pub fn read(item: &Item, earlier: Option<Arc<Spec>>, now: Instant) -> Option<Self> {
        #[derive(Deserialize)]
        struct Stored<'a> {
            metadata: Metadata,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            status: Option<Arc<RawValue>>,
        }
        let Stored { metadata, spec, status } = item.decode().ok()?;
        let delivery = Delivery::of(&item.key.name, &metadata);
        // The label alone makes a Work a team's, so that no edit of its spec lifts the bounds.
        let labelled_team = delivery.placement.as_ref().and_then(placements::team);
        let digest = Digest::of_json(&(&metadata.uid, metadata.generation, spec, labelled_team, delivery.is_shared));
        let spec = match earlier {
            Some(earlier) if earlier.digest == digest => earlier,
            _ => Arc::new(Spec::read(item, &delivery, digest, now).with_shared_of(earlier.as_deref())),
        };
        let deletion = WorkDeletion::of(&metadata);

        let Metadata { uid, generation, .. } = metadata;
        let awaits_render = !spec.charts.is_empty();
        Some(Self { name: item.key.name.clone(), uid, generation, deletion, delivery, spec, status, awaits_render })
    }

    /// The manifest of an object, unless the Work is on its way out.
    pub fn wants(&self, object: &Identity) -> Option<&Manifest> {
        if self.stays() { self.spec.manifest_of(object) } else { None }
    }

    pub fn stays(&self) -> bool {
        matches!(self.deletion, None | Some(WorkDeletion::Unconfirmed))
    }

    /// Whether it is deleted, and all its objects stay whatever its manifests say.
    pub fn is_released(&self) -> bool {
        matches!(self.deletion, Some(WorkDeletion::Release | WorkDeletion::Handover))
    }

    /// Whether it may want objects that it does not list yet.
    pub fn awaits_manifests(&self) -> bool {
        !self.spec.is_whole() && self.stays()
    }

    /// Whether nothing can be done for it without manifests that it has yet to fetch.
    pub fn needs_manifests(&self, applied_work: Option<&AppliedWork>) -> bool {
        let goes_untried = self.deletion.is_some() && applied_work.is_none();
        !self.spec.is_whole() && !self.is_released() && !goes_untried
    }

    /// Whether what the other Work lists counts for this one. No team holds up anyone but itself.
    pub fn heeds(&self, other: &Self) -> bool {
        placements::heeds(self.spec.tenant.as_deref(), other.spec.tenant.as_deref())
    }

    /// Whether this is the Work with that UID, at that generation or a later one.
    pub fn has_reached(&self, uid: &str, generation: i64) -> bool {
        self.uid == uid && self.generation >= generation
    }

    /// Whether it is another Work of the same placement.
    pub fn is_other_part_of(&self, other: &Self) -> bool {
        self.name != other.name && self.delivery.has_same_placement(&other.delivery)
    }

    /// Whether these other parts are all that its delivery has, and have that delivery too.
    pub fn has_all_parts(&self, others: &[&Self]) -> bool {
        let has_arrived = |other: &Self| other.delivery.number == self.delivery.number && other.spec.is_whole();
        others.iter().filter(|other| other.stays() && has_arrived(other)).count() + 1 >= self.delivery.parts
    }

    /// Whether it may be about to want any object, once a chart is rendered or its manifests are fetched.
    pub fn is_rendering(&self) -> bool {
        (self.awaits_render || !self.spec.is_whole()) && self.deletion.is_none() && self.spec.flaw.is_none()
    }

    /// What the agent has reported about this generation.
    pub fn current_status(&self) -> Option<WorkStatus> {
        let status: WorkStatus = serde_json::from_str(self.status.as_ref()?.get()).ok()?;
        Some(status).filter(|status| status.observed_generation == self.generation)
    }

    /// By what the agent has reported.
    pub fn has_unfinished_charts(&self) -> bool {
        if self.spec.charts.is_empty() {
            return false;
        }
        let conditions = self.current_status().unwrap_or_default().conditions;
        let reasons = [Reason::Rendering, Reason::HookRunning, Reason::HookFailed];
        let is_at_work = |applied: &Condition| reasons.into_iter().any(|reason| applied.has_reason(reason));
        !condition::is_true(&conditions, RENDERED) || condition::find(&conditions, APPLIED).is_none_or(is_at_work)
    }

    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.spec, &other.spec) && self.deletion == other.deletion && self.delivery == other.delivery
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn flaw(spec: Value) -> Option<Reason> {
        let item = pennant_store::item(&json!({"metadata": {"name": "a"}, "spec": spec}));
        Work::read(&item, None, Instant::now()).unwrap().spec.flaw.as_ref().map(|flaw| flaw.reason)
    }

    #[test]
    fn an_empty_policy_is_sound() {
        assert_eq!(flaw(json!({"policy": {}})), None);
    }

    #[test]
    fn a_spec_without_a_policy_is_invalid() {
        assert_eq!(flaw(json!({})), Some(Reason::InvalidSpec));
    }

    #[test]
    fn an_ignored_path_must_be_a_pointer() {
        assert_eq!(flaw(json!({"policy": {"ignore": [{"paths": ["/a~2"]}]}})), Some(Reason::InvalidSpec));
    }

    #[test]
    fn an_unknown_field_means_that_the_agent_is_too_old() {
        assert_eq!(flaw(json!({"policy": {"future": 1}})), Some(Reason::AgentTooOld));
    }

    #[test]
    fn an_unknown_value_means_that_the_agent_is_too_old() {
        assert_eq!(flaw(json!({"policy": {"drift": "Future"}})), Some(Reason::AgentTooOld));
    }

    #[test]
    fn size_is_counted_as_it_is_stored() {
        let spec = json!({"policy": {}, "workload": {"manifests": [{"a": "<".repeat(200_000)}]}});
        assert_eq!(flaw(spec), Some(Reason::TooLarge));
    }
}
