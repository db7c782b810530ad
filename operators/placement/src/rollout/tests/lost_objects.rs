//! When the copies of objects that are gone from the hub may go too.

use pennant_api::{Reason, work::Removal};
use pennant_manifest::Identity;
use pennant_runtime::{Digest, kinds};
use serde_json::json;

use crate::{
    fixtures::catalog,
    revision::loss::Loss,
    rollout::{
        deletion::{Answers, Candidate, Decision, LostObjects, Wait, decide},
        scene::Scene,
    },
    source::{Gap, Presence},
};

const OLD: Presence = Presence::Present { created: 0 };

fn in_shop(group: &str, kind: &str) -> Identity {
    Identity { group: group.into(), kind: kind.into(), namespace: "shop".into(), name: "a".into() }
}

/// The reason of the hold, if there is one.
fn losing(object: Identity, namespace: Presence, gaps: &[Gap], confirmation: Option<String>) -> Option<Reason> {
    let mut scene = Scene::new(json!({}));
    scene.placement.confirmation = confirmation;
    let mut answers = Answers::default();
    answers.add_presence(kinds::CRD.clone(), "configmaps".into(), Presence::Absent);
    answers.add_served(kinds::CONFIG_MAP.clone());
    answers.add_presence(kinds::NAMESPACE.clone(), "shop".into(), namespace);
    let catalog = catalog();
    let lost = LostObjects::new(scene.input().placement, [object].into(), None, 5, &catalog, gaps);
    match decide(Candidate::LostObjects { spec: &scene.spec, lost: &lost }, &scene.input(), &answers).unwrap() {
        Decision::Wait(Wait::SourceLost(cause)) => Some(cause.reason),
        decision => {
            assert_eq!(decision, Decision::Delete(Removal::Created));
            None
        }
    }
}

fn losing_a_config_map(namespace: Presence) -> Option<Reason> {
    losing(in_shop("", "ConfigMap"), namespace, &[], None)
}

#[test]
fn an_object_that_was_deleted_by_itself_is_pruned() {
    assert_eq!(losing_a_config_map(OLD), None);
}

#[test]
fn an_object_whose_namespace_is_being_deleted_is_kept() {
    assert_eq!(losing_a_config_map(Presence::Terminating), Some(Reason::SourceTerminating));
}

#[test]
fn an_object_whose_namespace_is_gone_is_kept() {
    assert_eq!(losing_a_config_map(Presence::Absent), Some(Reason::SourceMissing));
}

#[test]
fn an_object_whose_namespace_was_made_anew_is_kept() {
    assert_eq!(losing_a_config_map(Presence::Present { created: 6 }), Some(Reason::SourceMissing));
}

#[test]
fn an_object_whose_kind_is_no_longer_served_is_kept() {
    assert_eq!(losing(in_shop("db.io", "Database"), OLD, &[], None), Some(Reason::SourceMissing));
}

#[test]
fn an_object_that_cannot_be_seen_is_kept() {
    let gaps = [Gap::of_group_version("db.io/v1")];
    assert_eq!(losing(in_shop("db.io", "Database"), OLD, &gaps, None), Some(Reason::SourceUnreadable));
}

#[test]
fn a_loss_is_confirmed_with_the_same_token_as_in_every_release() {
    let token = Digest::of(r#"shop-uid {Identity { group: "", kind: "ConfigMap", namespace: "shop", name: "a" }}"#);
    assert_eq!(losing(in_shop("", "ConfigMap"), Presence::Absent, &[], Some(token.short())), None);
}

#[test]
fn an_object_that_is_no_longer_selected_is_not_lost() {
    let selecting = |name: &str| {
        let selector = serde_json::from_value(json!({"kind": "Namespace", "name": name})).unwrap();
        LostObjects::among(vec![in_shop("", "ConfigMap")], &Loss::default(), &[selector]).len()
    };
    assert_eq!(["shop", "other"].map(selecting), [1, 0]);
}
