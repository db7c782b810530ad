//! `pennant get -w`, and that the command leaves nothing on the hub however it ends.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use pennant_testbed::{Signal, eventually, holds};
use serde_json::json;

use crate::{get::get, scene::*};

/// Asks in the test's own namespace, so that what is left there is its own.
fn watch(namespace: &str) -> pennant_testbed::Cmd {
    get(&["cm", "-l", "test", "-w", "-n", namespace, "--query-namespace", namespace])
}

fn wait_until_nothing_is_left(namespace: &str) {
    eventually("the hub has nothing left of the command", || {
        let mut left = [
            FLEET.hub.list("mcq", namespace),
            FLEET.hub.list("querypages", namespace),
            FLEET.hub.list("events", namespace),
        ]
        .concat();
        let asked = FLEET.hub.list("memberqueries", "").into_iter();
        left.extend(asked.filter(|asked| asked["spec"]["namespaces"] == json!([namespace])));
        holds(left.is_empty(), json!(left))
    });
}

#[test]
fn a_watch_prints_changes_outlives_its_first_lease_and_is_cleared_away_after_a_kill() {
    let shop = namespace("get-watch");
    eu().create(&config_map(shop, "before", json!({})));
    let process = watch(shop).spawn("get-watch");
    process.wait_log("eu        before");
    us().create(&config_map(shop, "later", json!({"a": "", "b": ""})));
    process.wait_log("us        later    2");

    eventually("the lease has been renewed past its first end", || {
        let age =
            listed(&json!(FLEET.hub.list("mcq", shop)), &["/metadata/annotations/pennant.dev~1extended-by"]).concat();
        holds(age.ends_with('m') || age.trim_end_matches('s').parse::<u32>().is_ok_and(|age| age > 20), age)
    });
    eu().patch("configmap", shop, "before", &json!({"data": {"a": ""}}));
    process.wait_log("eu        before   1");
    assert_eq!(process.logs().matches("CLUSTER").count(), 1);

    process.kill();
    wait_until_nothing_is_left(shop);
}

#[test]
fn a_normal_end_deletes_the_query_at_once() {
    let shop = namespace("get-ends");
    eu().create(&config_map(shop, "first", json!({})));
    get(&["cm", "-n", shop, "--query-namespace", shop]).ok();
    assert_eq!(FLEET.hub.list("mcq", shop).len(), 0);
    wait_until_nothing_is_left(shop);
}

#[test]
fn an_interrupt_deletes_the_query_at_once() {
    let shop = namespace("get-interrupted");
    eu().create(&config_map(shop, "first", json!({})));
    let process = watch(shop).spawn("get-interrupted");
    process.wait_log("first");
    process.signal(Signal::INT);
    assert_eq!((process.wait_exit().code(), FLEET.hub.list("mcq", shop).len()), (Some(130), 0));
    wait_until_nothing_is_left(shop);
}

#[test]
fn a_closed_pipe_deletes_the_query_at_once() {
    let shop = namespace("get-piped");
    eu().create(&config_map(shop, "first", json!({})));
    let mut child = watch(shop).command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().starts_with("CLUSTER"));
    us().create(&config_map(shop, "second", json!({})));
    let status = eventually("it has ended", || child.try_wait().unwrap().ok_or("it runs"));
    assert_eq!((status.code(), FLEET.hub.list("mcq", shop).len()), (Some(0), 0));
    wait_until_nothing_is_left(shop);
}
