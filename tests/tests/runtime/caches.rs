//! What a cache holds, and what it says of itself.

use futures::StreamExt;
use pennant_runtime::{
    Key, Link, Rendering, Watch,
    cache::State,
    kinds::{CONFIG_MAP, WORK},
    watch::Event,
};
use pennant_testbed::*;

use crate::{
    CLUSTER,
    balancer::{Balancer, PATIENT},
    config_map, config_maps, numbers, wait_holds,
};

#[test]
fn an_object_that_does_not_decode_spoils_no_list() {
    CLUSTER.create_namespace("undecodable");
    for (name, number) in [("a", "1"), ("b", "no number"), ("c", "3")] {
        CLUSTER.apply(&config_map("undecodable", name, number));
    }
    let cache = numbers(config_maps(&simulated::connect(&CLUSTER), "undecodable").page_size(2));
    wait_holds(&cache, &[("a", 1), ("c", 3)]);
    CLUSTER.delete("configmap", "undecodable", "a");
    CLUSTER.apply(&config_map("undecodable", "b", "2"));
    wait_holds(&cache, &[("b", 2), ("c", 3)]);
}

#[test]
fn a_cache_shows_a_write_that_its_watch_has_not() {
    CLUSTER.create_namespace("written");
    let cluster = simulated::connect(&CLUSTER);
    let cache = numbers(Watch::new(&cluster, CONFIG_MAP.within("written").labelled("never=seen")));
    wait_holds(&cache, &[]);
    let written = block_on(cluster.create(&CONFIG_MAP.within("written"), &config_map("written", "a", "1")));
    cache.remember(&written.unwrap());
    assert_eq!(cache.get(&Key::new("written", "a")).as_deref(), Some(&1));
}

#[test]
fn a_late_answer_to_a_write_brings_back_nothing_that_the_list_lacked() {
    CLUSTER.create_namespace("late");
    let cluster = simulated::connect(&CLUSTER);
    let written = block_on(cluster.create(&CONFIG_MAP.within("late"), &config_map("late", "a", "1")));
    CLUSTER.delete("configmap", "late", "a");
    let cache = numbers(config_maps(&cluster, "late"));
    wait_holds(&cache, &[]);
    cache.remember(&written.unwrap());
    assert_eq!(cache.get(&Key::new("late", "a")), None);
}

#[test]
fn a_cache_that_cannot_be_filled_says_why() {
    let cache = numbers(Watch::new(&simulated::connect(&CLUSTER), WORK.all()));
    eventually("it has failed", || {
        let state = cache.state();
        holds(matches!(&state, State::Failed(error) if error.is_not_found()), format!("{state:?}"))
    });
}

#[test]
fn a_watch_follows_the_table_rendering() {
    CLUSTER.create_namespace("table");
    let mut events = config_maps(&simulated::connect(&CLUSTER), "table").rendered(Rendering::Table).events();
    let mut next = || block_on(events.next()).unwrap();
    assert!(matches!(next(), Event::Restarted { .. }));
    assert!(matches!(next(), Event::Columns(columns) if String::from_utf8_lossy(&columns).contains("\"Data\"")));
    assert!(matches!(next(), Event::Synced));

    CLUSTER.apply(&config_map("table", "a", "1"));
    let row = std::iter::repeat_with(next).find(|event| !matches!(event, Event::Columns(_)));
    let Some(Event::Applied(row)) = row else { panic!("{row:?}") };
    assert_eq!(row.decode::<serde_json::Value>().unwrap()["cells"][0], "a");
}

#[test]
fn a_cache_outlives_a_swap_of_the_client_under_it() {
    CLUSTER.create_namespace("swapped");
    CLUSTER.apply(&config_map("swapped", "a", "1"));
    let link = Link::default();
    let cache = numbers(config_maps(&link.hub(), "swapped"));
    eventually("it fails without a client", || holds(matches!(cache.state(), State::Failed(_)), "it does not"));

    link.swap(&simulated::connect(&CLUSTER));
    wait_holds(&cache, &[("a", 1)]);
    link.swap(&simulated::connect(&CLUSTER));
    CLUSTER.apply(&config_map("swapped", "a", "2"));
    wait_holds(&cache, &[("a", 2)]);
}

#[test]
fn a_list_asks_for_long_pages_of_small_objects_and_short_ones_of_large() {
    CLUSTER.create_namespace("uneven");
    for number in 0..160 {
        let mut map = config_map("uneven", &format!("map-{number:03}"), "1");
        map["data"]["padding"] = "x".repeat(if number < 100 { 0 } else { 20_000 }).into();
        CLUSTER.apply(&map);
    }
    let balancer = Balancer::start(&CLUSTER, PATIENT);
    let cache = numbers(config_maps(&balancer.client, "uneven").page_bytes(100_000));
    block_on(cache.current());
    assert_eq!(cache.all().len(), 160);

    // After 25 small ones, a long page would weigh over a megabyte, so it is asked for again.
    let asked = |limit: usize| balancer.requests(&format!("limit={limit}")).len();
    assert!(asked(25) >= 2 && asked(4) >= 2, "{} and {}", asked(25), asked(4));
}
