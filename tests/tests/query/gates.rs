//! Queries as pipeline gates: `expect`, `maxMissing`, `Once`, `runID` and `deleteAfter`.

use pennant_testbed::{eventually, holds};
use serde_json::json;

use crate::scene::*;

#[test]
fn a_gate_is_ready_only_while_it_holds_on_sound_data_from_enough_clusters() {
    let shop = namespace("gates-live");
    let gate = |fields| json!({"resources": [config_maps(fields)]});
    let query = ask(shop, "gate", gate(json!({"expect": "total == 0 && clusters == 2"})));
    assert_eq!(query.reason("Answered").is("Satisfied"), "True");

    us().create(&config_map(shop, "bad", json!({})));
    let answer = query.reason("NotSatisfied");
    assert_eq!((answer.is("Ready"), answer.is("Satisfied"), answer.is("Complete")), ("False", "False", "True"));
    assert_eq!(answer.message("Ready"), "configmaps: expected total == 0 && clusters == 2, total is 1, clusters is 2");

    eventually("an Event tells of it", || {
        let events = listed(&json!(FLEET.hub.list("events", shop)), &["/involvedObject/name", "/type", "/reason"]);
        holds(events.contains(&"gate Warning NotSatisfied".into()), json!(events))
    });

    // The typo makes the total 0, and must not open the gate.
    let answer =
        query.change(gate(json!({"where": "object.dta.bad", "expect": "total == 0"}))).reason("ExpressionFailed");
    assert_eq!((answer.result()["total"].as_u64(), answer.is("Satisfied")), (Some(0), "Unknown"));

    let mut with_dark = gate(json!({"expect": "total == 1"}));
    with_dark["clusterSelector"] = json!(null);
    assert_eq!(query.change(with_dark).reason("ClustersMissing").is("Satisfied"), "Unknown");
    assert_eq!(query.change(json!({"maxMissing": "33%"})).reason("ClustersMissing").is("Satisfied"), "Unknown");
    let answer = query.change(json!({"maxMissing": 1})).reason("PartlyAnswered");
    assert_eq!((answer.is("Ready"), answer.is("Satisfied"), answer.is("Complete")), ("True", "True", "False"));
}

#[test]
fn once_is_answered_again_only_for_a_new_run() {
    let shop = namespace("gates-once");
    let resources = [config_maps(json!({}))];
    let once = ask(shop, "once", json!({"mode": "Once", "runID": "a", "resources": resources}));
    let live = ask(shop, "live", json!({"resources": resources}));
    let first = once.complete();
    for (count, name) in [(1, "a"), (2, "b")] {
        eu().create(&config_map(shop, name, json!({})));
        live.until(|answer| answer.result()["total"] == count);
    }
    assert_eq!(*once.now(), *first);

    let second = once.change(json!({"runID": 2})).complete();
    assert_eq!(second.names(), ["eu a", "eu b"]);
    assert_ne!(second["answeredAt"], first["answeredAt"]);
}

#[test]
fn a_query_is_deleted_when_its_time_is_up() {
    let shop = namespace("gates-expiry");
    let query = ask(shop, "brief", json!({"mode": "Once", "deleteAfter": "1h", "resources": [{"resource": "pods"}]}));
    query.complete();
    query.change(json!({"deleteAfter": "5s"}));
    FLEET.hub.wait_gone("mcq", shop, "brief");
    FLEET.hub.wait_gone("memberquery", "pennant-member-us", &query.uid);
}
