//! A hub with small budgets, members that are broken or lie, and answers that the hub cannot read.

use std::{io::Write, ops::Deref};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use pennant_testbed::{
    Fleet, InTurns, eventually, holds,
    simulated::{Simulation, State},
};
use serde_json::{Value, json};

use crate::scene::*;

/// `eu` is a real member. The tests speak for `liar-0`, which only renews its Lease.
struct SmallFleet {
    fleet: Fleet,
    _simulation: Simulation,
}

static SMALL_FLEET: InTurns<SmallFleet> = InTurns::new(|| {
    let fleet = Fleet::with()
        .hub_member("eu")
        .hub_flag("--query-max-pairs=5")
        .hub_flag("--query-max-pairs-per-namespace=4")
        .hub_flag("--query-write-budget=16384")
        .hub_flag("--fleet-namespaces=ops,shop")
        .start();
    fleet.hub.create_namespace("shop");
    fleet.hub.create(&config_map("shop", "honest", json!({"n": "0"})));
    let simulation = Simulation::start(&fleet.hub);
    simulation.join_many("liar", 1, &[]);
    simulation.set("liar-0", State::Mute);
    SmallFleet { fleet, _simulation: simulation }
});

/// Returns once the queries of the test before no longer count against the budgets.
fn take_turn() -> impl Deref<Target = SmallFleet> {
    let turn = SMALL_FLEET.take();
    eventually("the earlier queries are gone", || {
        holds(turn.fleet.hub.list("memberqueries", "").is_empty(), "some are left")
    });
    turn
}

fn query(fleet: &Fleet, namespace: &str, name: &str, resource: Value) -> Query {
    Query::create(&fleet.hub, &manifest(namespace, name, json!({"resources": [resource]})))
}

fn query_on_eu(fleet: &Fleet, name: &str, resource: Value) -> Query {
    let spec = json!({"clusterSelector": {"matchLabels": {"pennant.dev/cluster": "eu"}}, "resources": [resource]});
    Query::create(&fleet.hub, &manifest("shop", name, spec))
}

#[test]
fn an_answer_that_the_budget_holds_back_says_so() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    let columns = json!([{"name": "n", "expression": "object.data.n"}]);
    let busy = query_on_eu(fleet, "busy", config_maps(json!({"columns": columns, "expect": "total == 1"})));
    busy.complete();
    let mut changes = 0;
    let answer = eventually("the member runs out of budget", || {
        changes += 1;
        fleet.hub.patch("configmap", "shop", "honest", &json!({"data": {"n": noise(changes, 4000)}}));
        let answer = busy.now();
        holds(answer.problems() == ["eu Pending"], &*answer).map(|()| answer)
    });
    assert!(answer["problems"][0]["message"].as_str().unwrap().contains("--query-write-budget"));
    assert_eq!(
        (answer.is("Complete"), answer.is("Satisfied"), answer.rows(0, &["/stale"])),
        ("False", "Unknown", vec!["true".into()])
    );
}

#[test]
fn a_broken_api_is_named() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    fleet.hub.add_broken_api("broken.example");
    let things = query_on_eu(fleet, "things", json!({"resource": "things.broken.example", "optional": true}));
    let answer = things.with_problems(&["eu Error"]);
    assert!(answer["problems"][0]["message"].as_str().unwrap().contains("broken.example/v1 does not answer"));
    assert_eq!(things.change(json!({"resources": [config_maps(json!({}))]})).complete().names(), ["eu honest"]);
    fleet.hub.delete("apiservice", "", "v1.broken.example");
}

#[test]
fn an_unknown_field_is_named() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    let things = query_on_eu(fleet, "novel", config_maps(json!({})));
    things.complete();

    // As a newer hub would ask.
    fleet.hub.add_field("memberqueries.pennant.dev", "spec.novelty", "string");
    fleet.hub.patch("memberquery", "pennant-member-eu", &things.uid, &json!({"spec": {"novelty": "yes"}}));
    let answer = things.with_problems(&["eu AgentTooOld"]);
    assert!(answer["problems"][0]["message"].as_str().unwrap().contains("spec.novelty"));
}

fn packed(answer: &str) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(answer.as_bytes()).unwrap();
    BASE64_STANDARD.encode(encoder.finish().unwrap())
}

#[test]
fn a_bad_answer_spoils_only_its_own_part() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    let query = query(fleet, "shop", "mixed", config_maps(json!({"groupBy": ["cluster"]})));
    let revision =
        fleet.hub.wait_exists("memberquery", "pennant-member-liar-0", &query.uid)["spec"]["revision"].clone();
    let say = |answer: String| {
        let status = json!({"status": {"revision": revision, "answer": answer}});
        fleet.hub.try_patch("memberquery", "pennant-member-liar-0", &format!("{}/status", query.uid), &status)
    };
    assert_eq!(say("A".repeat(400_000)).unwrap_err().code, 422);
    for (answer, cause) in [
        ("not an answer".into(), "not base64"),
        (packed(&" ".repeat(3 << 20)), "unpacks to more than"),
        (packed(r#"{"results": [{"found": {"total": -1}}]}"#), "invalid value"),
    ] {
        say(answer).unwrap();
        let answer = query
            .until(|answer| answer.problems() == ["liar-0 Error"] && answer["problems"].to_string().contains(cause));
        assert_eq!((answer.is("Ready"), answer.rows(0, &["/cluster", "/count"])), ("True", vec!["eu 1".into()]));
    }
    say(packed(r#"{"results": [{"found": {"total": 7, "groups": [{"key": ["eu"], "count": 7}]}}]}"#)).unwrap();
    assert_eq!(query.complete().rows(0, &["/cells/cluster", "/count"]), ["liar-0 7", "eu 1"]);
}

#[test]
fn get_shows_progress_and_leaves_out_a_member_with_a_bad_page() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    let arguments = ["get", "cm", "-n", "shop", "-l", "test", "-o", "name", "--timeout=2m", "--query-namespace=shop"];
    let get = fleet.pennant(arguments).spawn("get-bad-page");
    let home = "pennant-member-liar-0";
    let asked = eventually("the member is asked", || fleet.hub.list("memberqueries", home).pop().ok_or("not yet"));
    let say = |mut status: Value| {
        status["revision"] = asked["spec"]["revision"].clone();
        let name = format!("{}/status", asked["metadata"]["name"].as_str().unwrap());
        fleet.hub.patch("memberquery", home, &name, &json!({"status": status}));
    };
    let page =
        |index: u32, data: &str| json!({"number": {"attempt": 0, "index": index}, "complete": false, "data": data});

    let listing = json!({"group": "", "kind": "ConfigMap", "namespaced": true, "headings": []});
    let begin = json!({"begin": {"resource": 0, "listing": listing}});
    let row = json!({"object": {"resource": 0, "namespace": "shop", "name": "invented"}});
    say(json!({"page": page(0, &packed(&format!("{begin}\n{}", format!("{row}\n").repeat(20_000))))}));
    get.wait_log("rows so far");
    say(json!({"page": page(1, "not a page"), "answer": "not an answer"}));

    assert_eq!(get.wait_exit().code(), Some(3));
    let printed = get.logs();
    assert!(printed.contains("eu/configmap/honest") && !printed.contains("invented"), "{printed}");
    assert!(printed.contains("cluster liar-0 did not answer"), "{printed}");
}

#[test]
fn the_newest_queries_are_over_budget() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    let pods = |namespace, name| query(fleet, namespace, name, json!({"resource": "pods"}));
    let admitted = |query: &Query| drop(query.with_problems(&["liar-0 Pending"]));
    let first = pods("shop", "first");
    admitted(&first);
    let second = pods("shop", "second");
    admitted(&second);
    let third = pods("shop", "third");
    assert!(third.reason("OverBudget").message("Stalled").ends_with("--query-max-pairs-per-namespace"));
    drop(first);
    admitted(&third);
    let elsewhere = pods("default", "elsewhere");
    assert!(elsewhere.reason("OverBudget").message("Stalled").ends_with("--query-max-pairs"));
    assert_eq!(fleet.hub.find("memberquery", "pennant-member-eu", &elsewhere.uid), None::<Value>);
}

#[test]
fn a_hub_that_cannot_follow_the_answers_stops_vouching_for_them() {
    let turn = take_turn();
    let fleet = &turn.fleet;
    // Only the flag --fleet-namespaces lets this namespace read nodes.
    let gate = query_on_eu(fleet, "gate", json!({"resource": "nodes", "expect": "total == 0"}));
    gate.reason("Answered");

    let rules = fleet.hub.get("clusterrole", "", "pennant:hub")["rules"].take();
    let mut fewer = rules.as_array().unwrap().clone();
    fewer.retain(|rule| !listed(&rule["resources"], &[""]).iter().any(|name| name == "*" || name == "memberqueries"));
    fleet.hub.patch("clusterrole", "", "pennant:hub", &json!({"rules": fewer}));
    let answer = gate.reason("Behind");
    assert_eq!((answer.is("Complete"), answer.is("Satisfied")), ("False", "Unknown"));
    fleet.hub.patch("clusterrole", "", "pennant:hub", &json!({"rules": rules}));
    assert_eq!(gate.complete().is("Satisfied"), "True");
}
