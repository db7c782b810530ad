//! The size of a status, and how often it is written.

use std::time::Instant;

use serde_json::json;

use crate::scene::*;

#[test]
fn a_status_stays_small_and_says_what_was_cut() {
    let shop = namespace("bounds-size");
    for (seed, cluster) in [eu(), us()].into_iter().enumerate() {
        cluster.create(&config_map(shop, "wide", json!({"text": noise(seed as u64, 600)})));
        (0..6).for_each(|number| drop(cluster.create(&config_map(shop, &format!("many-{number}"), json!({})))));
    }
    let wide = json!([{"name": "text", "expression": "object.data.text"}, {"name": "n", "expression": "item"}]);
    let distinct = json!([{"name": "key", "expression": "[object.metadata.name, item]"}]);
    let resources = [
        config_maps(
            json!({"name": "wide", "where": "has(object.data)", "forEach": "lists.range(900)", "columns": wide,
                           "orderBy": [{"column": "n"}], "limit": 1000}),
        ),
        config_maps(json!({"name": "groups", "forEach": "lists.range(1500)", "columns": distinct, "groupBy": ["key"],
                           "limit": 1, "expect": "total > 0"})),
    ];
    let answer = ask(shop, "large", json!({"mode": "Once", "resources": resources})).complete();
    assert!(answer.to_string().len() < 512 << 10);
    assert_eq!(
        listed(&answer["results"], &["/total", "/truncated", "/inexact"]),
        ["1800 true null", "21000 true true"]
    );
    let rows = answer.rows(0, &["/cells/n", "/cluster"]);
    let first: Vec<_> = (0..900).flat_map(|n| [format!("{n} eu"), format!("{n} us")]).take(rows.len()).collect();
    assert!((300..1000).contains(&rows.len()) && rows == first, "{rows:?}");
    assert_eq!((answer.is("Satisfied"), answer.condition("Ready")["reason"].as_str()), ("Unknown", Some("Inexact")));
}

#[test]
fn ceaseless_change_is_written_at_most_every_two_seconds() {
    let shop = namespace("bounds-rate");
    eu().create(&config_map(shop, "busy", json!({"n": "0"})));
    let resources = [config_maps(json!({"columns": [{"name": "n", "expression": "object.data.n"}]}))];
    let query = ask(shop, "busy", json!({"resources": resources}));
    query.complete();

    let started = Instant::now();
    let mark = FLEET.hub.audit_mark();
    for n in 1..=60 {
        eu().patch("configmap", shop, "busy", &json!({"data": {"n": n.to_string()}}));
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    query.until(|answer| answer.rows(0, &["/cells/n"]) == ["60"]);
    let writes = FLEET.hub.pennant_writes_since(mark);
    // A slow machine only raises the bound. The first answer's own write may be logged after the mark.
    let most = started.elapsed().as_secs() as usize / 2 + 2;
    for (namespace, name) in [(shop, "busy"), ("pennant-member-eu", &query.uid)] {
        let count = writes.iter().filter(|write| write.namespace == namespace && write.name == name).count();
        assert!((1..=most).contains(&count), "{count} writes of {name}, and at most {most} are allowed");
    }
}
