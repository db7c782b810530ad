use pennant_api::work::{AppliedResource, KEEP_LABEL, Origin, Policy, Removal};
use serde_json::{Value, json};

use super::{
    candidate::{Cause, deletes, rule},
    *,
};
use crate::{
    member::model::{
        fixtures::{config_map, owner, work},
        observed::LiveObject,
    },
    work_deletion::WorkDeletion,
};

fn object(kind: &str) -> Identity {
    Identity { kind: kind.into(), ..Identity::default() }
}

#[test]
fn each_rule_deletes_what_it_says() {
    let verdicts = |rule| {
        [("ConfigMap", Origin::Created), ("ConfigMap", Origin::Adopted), ("Namespace", Origin::Created)]
            .map(|(kind, origin)| deletes(rule, &object(kind), origin))
    };
    assert_eq!(
        [Removal::Created, Removal::All, Removal::None].map(verdicts),
        [[true, false, false], [true; 3], [false; 3]]
    );
}

#[test]
fn only_a_confirmed_deletion_of_the_same_work_deletes() {
    use WorkDeletion::{Confirmed, Release, Unconfirmed};
    let policy = Policy { prune: Removal::All, deletion: Removal::All, ..Policy::default() };
    let of = |deletion, is_inherited| rule(&policy, Cause { deletion: Some(deletion), is_listed: true, is_inherited });
    assert_eq!(of(Confirmed, false), Removal::All);
    assert_eq!([of(Confirmed, true), of(Release, false), of(Unconfirmed, false)], [Removal::None; 3]);
}

fn passed() -> Guards {
    Guards { hold: None, may_delete: true, spec_age: 2 * GRACE, in_sync_with_hub: Some(true) }
}

fn deletable() -> Facts {
    Facts { policy_deletes: true, ..Facts::default() }
}

fn under(guards: Guards) -> Decision {
    decide(&guards, &Evidence::Read(deletable()))
}

fn given(facts: Facts) -> Decision {
    decide(&passed(), &Evidence::Read(facts))
}

#[test]
fn an_object_that_nothing_speaks_for_is_deleted() {
    assert_eq!(given(deletable()), Decision::Delete);
}

#[test]
fn nothing_is_deleted_unread() {
    assert_eq!(decide(&passed(), &Evidence::Unread), Decision::Wait(WaitReason::ObjectUnread));
}

#[test]
fn a_hold_stops_even_a_release() {
    let guards = Guards { hold: Some(Hold::UnresolvedManifest), ..Guards::default() };
    let decision = decide(&guards, &Evidence::Read(Facts::default()));
    assert_eq!(decision, Decision::Wait(WaitReason::Held(Hold::UnresolvedManifest)));
}

#[test]
fn a_deletion_waits_out_the_grace_period() {
    let guards = Guards { spec_age: GRACE / 2, ..passed() };
    assert_eq!(under(guards), Decision::Wait(WaitReason::GracePeriod { left: GRACE / 2 }));
}

#[test]
fn a_deletion_waits_for_the_hub_sync_check() {
    assert_eq!(under(Guards { in_sync_with_hub: None, ..passed() }), Decision::Wait(WaitReason::HubSyncUnchecked));
}

#[test]
fn an_agent_that_is_behind_the_hub_deletes_nothing() {
    assert_eq!(under(Guards { in_sync_with_hub: Some(false), ..passed() }), Decision::Wait(WaitReason::HubOutOfSync));
}

#[test]
fn releases_alone_need_neither_grace_nor_hub() {
    assert_eq!(decide(&Guards::default(), &Evidence::Read(Facts::default())), Decision::Release(Release::Wholly));
}

#[test]
fn a_shared_object_is_left_to_its_other_owners() {
    let facts = Facts { has_co_owners: true, co_owner_may_delete: true, ..deletable() };
    assert_eq!(given(facts), Decision::Release(Release::ToOtherOwners { keep: false }));
}

#[test]
fn a_shared_object_that_the_policy_spares_is_marked_to_be_kept() {
    let facts = Facts { has_co_owners: true, co_owner_may_delete: true, ..Facts::default() };
    assert_eq!(given(facts), Decision::Release(Release::ToOtherOwners { keep: true }));
}

/// The decision for the object `a`, which Work `w` made, while another Work has these manifests.
fn leaving(kind: &str, metadata: Value, other_work: &[Value], spec_age: Duration) -> Option<Decision> {
    let namespace = if kind == "Namespace" { "" } else { "default" }.into();
    let identity = Identity { group: String::new(), kind: kind.into(), namespace, name: "a".into() };
    let entry = AppliedResource { uid: Some("1".into()), origin: Some(Origin::Created), ..Default::default() };
    let candidate = PruneCandidate { identity, entry, rule: Removal::All };
    let mut object = json!({"metadata": {"uid": "1", "ownerReferences": [owner("w").reference()]}});
    json_patch::merge(&mut object["metadata"], &metadata);
    let works = [work("other", other_work, json!({}))];
    Facts::gather(&candidate, &LiveObject::new(object, |_| None), &owner("w"), &works, spec_age).map(given)
}

const RELEASED: Option<Decision> = Some(Decision::Release(Release::Wholly));

#[test]
fn an_object_waits_for_the_work_that_it_moves_to() {
    let decision = leaving("ConfigMap", json!({}), &[config_map("a")], GRACE);
    assert_eq!(decision, Some(Decision::Wait(WaitReason::Handover)));
}

#[test]
fn an_object_that_the_next_work_never_takes_is_released() {
    assert_eq!(leaving("ConfigMap", json!({}), &[config_map("a")], Duration::from_secs(30)), RELEASED);
}

#[test]
fn a_namespace_in_which_another_work_has_objects_is_released() {
    let mut inside = config_map("b");
    inside["metadata"]["namespace"] = json!("a");
    assert_eq!(leaving("Namespace", json!({}), &[inside], GRACE), RELEASED);
}

#[test]
fn an_object_with_the_keep_label_is_released() {
    assert_eq!(leaving("ConfigMap", json!({"labels": {KEEP_LABEL: "true"}}), &[], GRACE), RELEASED);
}

#[test]
fn an_object_that_was_released_already_is_not_deleted() {
    assert_eq!(leaving("ConfigMap", json!({"ownerReferences": null}), &[], GRACE), RELEASED);
}

#[test]
fn somebody_elses_object_of_the_same_name_is_not_touched() {
    assert_eq!(leaving("ConfigMap", json!({"uid": "2", "ownerReferences": null}), &[], GRACE), None);
}
