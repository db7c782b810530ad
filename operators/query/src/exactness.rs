//! Property tests of the whole path from objects to a result: however the objects are split over members, the hub's
//! merge gives the answer of one cluster that holds them all.

use std::sync::Arc;

use chrono::Utc;
use pennant_api::query::{MemberQuerySpec, QueryResult};
use pennant_runtime::{Item, Key, kinds};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, from_value, json};

use crate::{
    answer::{Answer, ResourceAnswer},
    compile::{self, tests::compiled},
    member::{Change, CompiledQuery, ListFormat, Rows},
    merge::{MemberAnswer, merge},
    packed::pack,
    received::ReceivedAnswer,
};

const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];

/// An object, and the member that holds it.
type Placed = (usize, Value);

fn question(mut resource: Value) -> Arc<CompiledQuery> {
    resource["resource"] = json!("pods");
    resource["columns"] =
        json!(["x", "y", "n"].map(|name| json!({"name": name, "expression": format!("object.{name}")})));
    let spec: MemberQuerySpec = from_value(json!({
        "query": "", "revision": "", "cluster": {"name": ""}, "namespaces": [], "mode": "Live", "refresh": "1m",
        "resources": [resource], "maxBytes": 0, "bytesPerSecond": 1,
    }))
    .unwrap();
    let resources = compile::compile(&spec.resources, None).unwrap();
    CompiledQuery::new(spec, resources)
}

/// Names begin with the member's, so that one big cluster breaks ties as the fleet does.
fn answer(
    question: &Arc<CompiledQuery>,
    objects: &[Placed],
    holds: impl Fn(usize) -> bool,
    max_bytes: usize,
) -> ReceivedAnswer {
    let reading =
        ListFormat { kind: kinds::POD.clone(), headings: Vec::new(), date_columns: None, has_whole_objects: true };
    let mut rows = Rows::new(question, 0, Arc::new(reading), Utc::now());
    for (index, (member, object)) in objects.iter().enumerate().filter(|(_, (member, _))| holds(*member)) {
        let (key, json) = (Key::new("shop", format!("{member}-{index:02}")), object.to_string().into());
        let item = Item { key, uid: String::new(), resource_version: String::new(), json };
        rows.apply(Change { item, deleted: false }).unwrap();
    }
    ReceivedAnswer::new(
        &Answer { results: vec![ResourceAnswer { found: Some(rows.found()), failure: None }] }.pack(max_bytes),
    )
}

/// Without what tells a fleet from one cluster.
fn merged(question: &CompiledQuery, replies: &[ReceivedAnswer]) -> QueryResult {
    let parts = replies.iter().zip(CLUSTERS).map(|(reply, cluster)| MemberAnswer {
        cluster,
        answer: reply,
        summaries: reply.summaries(cluster, &question.resources).unwrap(),
        current: true,
    });
    let mut result = merge(&question.resources, 0, &parts.collect::<Vec<_>>()).result;
    result.first_error = result.first_error.map(|error| error[3..].into());
    result.rows.iter_mut().for_each(|row| (row.cluster, row.clusters) = (None, None));
    result
}

fn whole_and_split(resource: Value, objects: &[Placed], max_bytes: usize) -> (QueryResult, QueryResult) {
    let question = question(resource);
    let split: Vec<_> = (0..CLUSTERS.len()).map(|one| answer(&question, objects, |m| m == one, max_bytes)).collect();
    (merged(&question, &[answer(&question, objects, |_| true, usize::MAX)]), merged(&question, &split))
}

fn objects() -> impl Strategy<Value = Vec<Placed>> {
    let cells = || {
        let times = ["2026-01-01T01:00:00+02:00", "2026-01-01T00:00:00Z"];
        let all = json!([null, true, 1, 1.0, 9, "10", 0.1, "100m", "1Ki", "1024", "", "web", times[0], times[1], [1]]);
        select(all.as_array().unwrap().clone())
    };
    let object = (cells(), cells(), cells(), 0..10_usize).prop_map(|(x, y, n, chance)| match chance {
        0 => json!({"x": x, "list": [1]}),
        _ => json!({"x": x, "y": y, "n": n, "list": vec![0; chance % 3]}),
    });
    prop::collection::vec((0..CLUSTERS.len(), object), 0..40)
}

fn order(columns: &'static [&'static str]) -> impl Strategy<Value = Vec<Value>> {
    let step =
        (select(columns), any::<bool>()).prop_map(|(column, down)| json!({"column": column, "descending": down}));
    prop::collection::vec(step, 0..3)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn any_split_gives_the_same_rows(objects in objects(), order in order(&["x", "y", "name"]), limit in 0..12, each: bool) {
        let for_each = each.then_some("object.list");
        let resource = json!({"orderBy": order, "limit": limit, "forEach": for_each, "where": "object.x != 'web'"});
        let (whole, split) = whole_and_split(resource, &objects, usize::MAX);
        let kept = objects.iter().filter(|(_, object)| object["x"] != "web");
        let total: usize = kept.map(|(_, object)| if each { object["list"].as_array().unwrap().len() } else { 1 }).sum();
        prop_assert_eq!((whole.total, whole.rows.len()), (total as u64, total.min(limit as usize)));
        prop_assert_eq!(split, whole);
    }

    #[test]
    fn any_split_gives_the_same_groups(objects in objects(), order in order(&["x", "count", "sum", "most"]), limit in 1..30) {
        let figures = json!([{"name": "sum", "sum": "n"}, {"name": "least", "min": "y"}, {"name": "most", "max": "n"}]);
        let resource = json!({"groupBy": ["x", "namespace"], "aggregate": figures, "orderBy": order, "limit": limit});
        let (whole, split) = whole_and_split(resource, &objects, usize::MAX);
        let counted: u64 = whole.rows.iter().filter_map(|row| row.count).sum();
        prop_assert_eq!(counted < objects.len() as u64, whole.truncated);
        prop_assert_eq!(split, whole);
    }

    #[test]
    fn answers_that_are_cut_give_fewer_rows_and_never_wrong_ones(objects in objects(), order in order(&["x", "y"]), bytes in 200..330_usize) {
        let (whole, split) = whole_and_split(json!({"orderBy": order}), &objects, bytes);
        prop_assert!(whole.rows.starts_with(&split.rows));
        prop_assert_eq!((split.total, split.truncated), (whole.total, split.rows.len() < whole.rows.len()));
    }

    #[test]
    fn groups_that_are_cut_say_that_they_are_inexact(objects in objects(), bytes in 200..330_usize) {
        let (whole, split) = whole_and_split(json!({"groupBy": ["x", "y"]}), &objects, bytes);
        prop_assert_eq!(split.total, whole.total);
        prop_assert_eq!(split.inexact, split.rows != whole.rows);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..Default::default() })]

    #[test]
    fn a_damaged_answer_is_refused_or_merges_under_its_own_name(
        place: Index,
        damage in select(vec!["", "9", "-", "null", "[]", "\"us\"", "99999999999999999999999999999999999999", "1e308", "},{"]),
    ) {
        let resources = compiled(json!([
            {"resource": "pods", "orderBy": [{"column": "n"}]},
            {"resource": "nodes", "groupBy": ["cluster"], "aggregate": [{"name": "all", "sum": "n"}]},
        ]))
        .unwrap();
        let mut text = r#"{"results":[{"found":{"total":2,"columns":["n"],"rows":[["s","a",0,[1]],["s","b",0,[2]]]}},
            {"found":{"total":1,"groups":[{"key":[0],"count":1,"figures":[{"sum":{"nanos":1,"style":"Binary"}}]}]}}]}"#.to_string();
        let values: Vec<_> = text.match_indices(char::is_numeric).map(|(at, _)| at).collect();
        text.replace_range(*place.get(&values)..=*place.get(&values), damage);
        let reply = ReceivedAnswer::new(&pack(text.as_bytes()));
        if let Ok(summaries) = reply.summaries("eu", &resources) {
            let twice = [(); 2].map(|()| MemberAnswer { cluster: "eu", answer: &reply, summaries, current: true });
            let rows: Vec<_> = (0..2).flat_map(|index| merge(&resources, index, &twice).result.rows).collect();
            prop_assert!(rows.len() == 5 && rows.iter().all(|row| row.cluster.as_deref() == Some("eu")));
        }
    }
}
