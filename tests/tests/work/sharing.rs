//! Objects that several Works list, at once or in turn.

use serde_json::json;

use crate::{objects::*, scene::Scene};

#[test]
fn equal_manifests_share_an_object_and_the_most_careful_policy_wins() {
    let first = Scene::new("shared");
    let second = first.sibling("second");
    let rival = first.sibling("rival");
    first.deliver(&[config_map("a", "1")], json!({"deletion": "None"}));
    assert_eq!(origins(&second.deliver(&[config_map("a", "1")], json!({"takeover": "Never"}))), ["Created"]);
    assert_eq!(owners(&first.get("cm", "a")), ["shared", "shared-second"]);
    rival.send(&[config_map("a", "other")], json!({}));
    assert_says(applied(&rival.wait_reason("Conflict"), "message")[0], "Work shared,");
    rival.delete();

    first.send(&[config_map("a", "2")], json!({"deletion": "None"}));
    first.wait_reason("Conflict");
    assert_eq!(first.get("cm", "a")["data"]["key"], "1");
    second.deliver(&[config_map("a", "2")], json!({}));
    first.wait("Ready");

    first.delete();
    assert_eq!(owners(&first.get("cm", "a")), ["shared-second"]);
    second.delete();
    assert_eq!(first.get("cm", "a")["metadata"].get("labels"), None);
}

#[test]
fn a_manifest_moves_between_works_in_either_order_with_its_origin() {
    let from = Scene::new("moving");
    let to = from.sibling("to");
    from.preinstall(&[config_map("adopted", "1")]);
    from.deliver(&["adopted", "early", "late"].map(|name| config_map(name, "1")), json!({}));
    let before = from.uids("cm");

    to.send(&["adopted", "early"].map(|name| config_map(name, "2")), json!({}));
    to.wait_reason("Conflict");
    // The agent sees the removal first, and the addition right after it however busy the machine is.
    from.member.agent.pause();
    from.send(&[], json!({}));
    to.send(&["adopted", "early", "late"].map(|name| config_map(name, "2")), json!({}));
    from.member.agent.resume();
    assert_eq!(origins(&to.wait("Applied")), ["Adopted", "Created", "Created"]);
    from.wait("Applied");
    assert_eq!((from.uids("cm"), owners(&from.get("cm", "late"))), (before, vec!["moving-to"]));
    to.delete();
    assert_eq!(from.names("cm"), ["adopted"]);
}

#[test]
fn a_preview_notices_that_the_owner_has_let_go() {
    let owner = Scene::new("let-go");
    let manifests = [config_map("a", "1")];
    let next = owner.sibling("next");
    owner.deliver(&manifests, json!({}));
    next.send(&manifests, json!({"preview": true, "takeover": "Never"}));
    next.wait_reason("Preview");
    owner.delete();
    next.wait_reason("AlreadyExists");
}
