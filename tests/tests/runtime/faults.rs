//! Watches and calls when the API server hangs or goes back in time, or their connections are lost.

use std::time::Duration;

use pennant_runtime::{error::Cause, kinds::CONFIG_MAP};
use pennant_testbed::*;

use crate::{
    CLUSTER,
    balancer::{Balancer, PATIENT},
    config_map, config_maps, numbers, wait_holds,
};

fn private_cluster(name: &str) -> Cluster {
    let cluster = Cluster::with(name).without_controllers().start();
    cluster.apply(&config_map("default", "a", "1"));
    cluster
}

#[test]
fn after_a_restore_both_ways_of_watching_list_again() {
    let cluster = private_cluster("restored");
    let snapshot = cluster.snapshot();
    let watch = config_maps(&simulated::connect(&cluster), "default");
    let caches = [numbers(watch.clone()), numbers(watch.page_bytes(1000))];
    // Far enough ahead that the restored cluster does not reach the version by itself.
    (2..=300).for_each(|number| drop(cluster.apply(&config_map("default", "b", &number.to_string()))));
    caches.iter().for_each(|cache| wait_holds(cache, &[("a", 1), ("b", 300)]));

    cluster.restore(&snapshot);
    cluster.apply(&config_map("default", "a", "2"));
    caches.iter().for_each(|cache| wait_holds(cache, &[("a", 2)]));
}

#[test]
fn a_call_that_hangs_ends_at_its_deadline_and_the_watches_go_on() {
    let cluster = private_cluster("paused");
    let client = simulated::connect(&cluster);
    let cache = numbers(config_maps(&client, "default"));
    wait_holds(&cache, &[("a", 1)]);

    cluster.api_server().pause();
    let answer = block_on(client.with_deadline(Duration::from_secs(1)).get(&CONFIG_MAP.named("default", "a")));
    cluster.api_server().resume();
    assert!(matches!(answer.unwrap_err().cause, Cause::TimedOut(_)));

    cluster.apply(&config_map("default", "a", "2"));
    wait_holds(&cache, &[("a", 2)]);
}

#[test]
fn a_watch_whose_connections_were_replaced_lists_again() {
    let cluster = private_cluster("swallowed");
    let snapshot = cluster.snapshot();
    let balancer = Balancer::start(&cluster, PATIENT);
    let watch = config_maps(&balancer.client, "default");
    let caches = [numbers(watch.clone()), numbers(watch.page_bytes(1000))];
    cluster.apply(&config_map("default", "b", "1"));
    caches.iter().for_each(|cache| wait_holds(cache, &[("a", 1), ("b", 1)]));
    eventually("both watch", || holds(balancer.requests("watch=true").len() >= 2, "they do not"));
    // This leaves an idle connection for the next call.
    let path = CONFIG_MAP.named("default", "a");
    block_on(balancer.client.get(&path)).unwrap();

    balancer.black_hole();
    cluster.restore(&snapshot);
    let answer = block_on(balancer.client.with_deadline(Duration::from_secs(1)).get(&path));
    assert!(matches!(answer.unwrap_err().cause, Cause::TimedOut(_)));
    caches.iter().for_each(|cache| wait_holds(cache, &[("a", 1)]));
}

#[test]
fn a_balancer_that_drops_idle_connections_costs_one_list() {
    CLUSTER.create_namespace("idle");
    let balancer = Balancer::start(&CLUSTER, Duration::from_secs(35));
    let cache = numbers(config_maps(&balancer.client, "idle"));
    // The first watch is dropped, and a probe follows. Then comes one that must end in time, and its successor.
    eventually_within(Duration::from_secs(300), "a watch is renewed", || {
        holds(balancer.requests("watch=true").len() >= 4, "none is")
    });
    CLUSTER.apply(&config_map("idle", "a", "1"));
    wait_holds(&cache, &[("a", 1)]);
    assert_eq!(balancer.requests("limit=").len(), 2);
}
