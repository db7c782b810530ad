//! One watch for several readers.

use std::collections::BTreeMap;

use pennant_testbed::*;

use crate::{CLUSTER, config_map, config_maps, numbers, wait_holds};

#[test]
fn a_reader_that_comes_late_gets_everything_and_outlives_the_first() {
    CLUSTER.create_namespace("shared");
    CLUSTER.apply(&config_map("shared", "a", "1"));
    let watch = config_maps(&simulated::connect(&CLUSTER), "shared").shared();
    let first = numbers(watch.clone());
    wait_holds(&first, &[("a", 1)]);

    let late = numbers(watch);
    CLUSTER.apply(&config_map("shared", "b", "2"));
    wait_holds(&first, &[("a", 1), ("b", 2)]);
    wait_holds(&late, &[("a", 1), ("b", 2)]);

    drop(first);
    CLUSTER.delete("configmap", "shared", "a");
    wait_holds(&late, &[("b", 2)]);
}

#[test]
fn the_hub_watches_each_collection_once() {
    let fleet = Fleet::with().hub_member("eu-1").start();
    fleet.hub.apply_yaml(&read("config/samples/work.yaml"));
    fleet.hub.wait_condition("work", "pennant-member-eu-1", "hello", "Applied");

    let mut requests = fleet.hub.requests_since(AuditMark::default());
    requests.retain(|request| request.verb == "watch" && request.user.ends_with(":pennant-hub"));
    requests.retain(|request| !request.uri.contains("fieldSelector=metadata.name"));
    let mut opened = BTreeMap::<_, Vec<_>>::new();
    for request in &requests {
        opened.entry(request.resource.as_str()).or_default().push(request);
    }
    for resource in ["clusterregistrations", "works", "namespaces"] {
        let watches = &opened[resource];
        for pair in watches.windows(2) {
            assert!(pair[1].time >= pair[0].time + life(pair[0]), "{resource} is watched twice at once: {watches:#?}");
        }
    }
}

/// How long the server was asked to keep a watch open.
fn life(watch: &Request) -> chrono::TimeDelta {
    let seconds = watch.uri.split(['?', '&']).find_map(|param| param.strip_prefix("timeoutSeconds="));
    chrono::TimeDelta::seconds(seconds.unwrap().parse().unwrap())
}
