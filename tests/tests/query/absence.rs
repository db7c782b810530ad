//! One small fleet, taken through restarts and a member's absence. No answer may pass for more than it is.

use std::time::Duration;

use pennant_testbed::{
    Fleet, consistently, holds,
    simulated::{ROWS, Simulation},
};
use serde_json::{Value, json};

use crate::scene::*;

#[test]
fn answers_stay_truthful_through_restarts_and_an_absence() {
    let fleet = Fleet::with().hub_member("eu").start();
    let hub = &fleet.hub;
    let agent = &fleet.member("eu").agent;
    let simulation = Simulation::start(hub);
    simulation.join_many("other", 1, &[]);
    hub.create_namespace("shop");
    hub.create(&config_map("shop", "before", json!({})));
    let query = |name: &str, mut spec: Value, fields: Value| {
        spec["resources"] = json!([config_maps(fields)]);
        Query::create(hub, &manifest("shop", name, spec))
    };
    let live = query("live", json!({}), json!({}));
    let once = query("once", json!({"mode": "Once"}), json!({}));
    // It holds only with the row of eu.
    let gate = query("gate", json!({"maxMissing": 1}), json!({"expect": format!("total > {ROWS}")}));
    let strict = query("strict", json!({}), json!({"expect": "total > 0"}));
    let before = [&live, &once, &gate, &strict].map(Query::complete);
    assert!(before.iter().all(|answer| answer.is("Ready") == "True"));

    // Restarts change nothing, and so write nothing. The answer to a later query shows that both are at work again.
    let mark = hub.audit_mark();
    fleet.operator.restart();
    agent.restart();
    let later = query("later", json!({}), json!({}));
    later.complete();
    consistently(Duration::from_secs(3), "the earlier queries are not written", || {
        let mut writes = hub.pennant_writes_since(mark);
        writes.retain(|write| {
            write.resource.ends_with("queries") && !["", "later", &later.uid].contains(&write.name.as_str())
        });
        holds(writes.is_empty(), format!("{writes:?}"))
    });

    agent.kill();
    hub.create(&config_map("shop", "meanwhile", json!({})));
    let silent = fleet.pennant(["get", "cm", "-n", "shop", "--clusters=pennant.dev/cluster=eu", "--timeout=25s"]).run();
    assert!(silent.code == 3 && silent.stderr.contains("cluster eu did not answer"), "{silent}");

    let answer = live.with_problems(&["eu Disconnected"]);
    assert_eq!((answer.is("Ready"), answer.is("Complete")), ("True", "False"));
    assert_eq!(answer.rows(0, &["/cluster", "/stale"])[..2], ["eu true", "other-0 null"]);
    assert_eq!(gate.with_problems(&["eu Disconnected"]).is("Satisfied"), "False");
    assert_eq!(strict.with_problems(&["eu Disconnected"]).is("Satisfied"), "Unknown");
    assert_eq!(*once.now(), *before[1]);
    let rerun = once.change(json!({"runID": 2})).with_problems(&["eu Disconnected"]);
    assert_eq!(rerun.result()["total"], ROWS);

    // Its heartbeat is back before its answer, and what it said before it left must not count in between.
    let beat = json!({"spec": {"renewTime": in_minutes(0).replace('Z', ".000000Z")}});
    hub.patch("lease", "pennant-member-eu", pennant_api::registration::names::HEARTBEAT_LEASE, &beat);
    assert_eq!(live.with_problems(&["eu Pending"]).rows(0, &["/name", "/stale"])[0], "before true");
    agent.restart();
    assert_eq!(live.complete().rows(0, &["/name", "/stale"])[..2], ["before null", "meanwhile null"]);
    assert_eq!(once.complete().result()["total"], ROWS + 2);

    // What is deleted while the hub is down is cleared away when it is back.
    fleet.operator.kill();
    let uid = live.uid.clone();
    drop(live);
    let unserved = fleet.pennant(["get", "cm", "--timeout=1s"]).fails();
    assert!(unserved.contains("check that `pennant hub` is running"), "{unserved}");
    fleet.operator.restart();
    hub.wait_gone("memberquery", "pennant-member-eu", &uid);
}
