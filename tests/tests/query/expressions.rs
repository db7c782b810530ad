//! CEL on members: what it sees, how it fails, and that it cannot hold anything up.

use serde_json::{Value, json};

use crate::scene::*;

#[test]
fn expressions_see_the_cluster_and_a_failing_one_is_counted() {
    let shop = namespace("cel-errors");
    eu().create(&config_map(shop, "a", json!({"size": "1Gi"})));
    us().create(&config_map(shop, "b", json!({"size": "512Mi"})));
    us().create(&config_map(shop, "c", json!({"other": ""})));
    let columns = json!([
        {"name": "place", "expression": "cluster.name + '/' + cluster.labels.env + '/' + object.kind"},
        {"name": "half", "expression": "quantity(object.data.size).asApproximateFloat() / 2.0"},
    ]);
    let resources = [
        config_maps(json!({"name": "columns", "columns": columns, "orderBy": [{"column": "half"}]})),
        config_maps(json!({"name": "typo", "where": "object.dta.size != ''"})),
    ];
    let query = ask(shop, "errors", json!({"resources": resources}));
    let answer = query.complete();
    let cells = ["us/dev/ConfigMap 268435456", "eu/prod/ConfigMap 536870912", "us/dev/ConfigMap null"];
    assert_eq!(answer.rows(0, &["/cells/place", "/cells/half"]), cells);
    assert_eq!(
        listed(&answer["results"], &["/total", "/errors", "/firstError"]),
        ["3 1 us: cel-errors/c: column half: no such key: size", "0 3 eu: cel-errors/a: where: no such key: dta"]
    );

    us().patch("configmap", shop, "c", &json!({"data": {"size": "1"}}));
    query.until(|answer| answer.result()["errors"].is_null() && answer.rows(0, &["/cells/half"])[0] == "0.5");
}

#[test]
fn a_query_that_uses_now_is_evaluated_again_without_any_change() {
    let shop = namespace("cel-now");
    us().create(&config_map(shop, "a", json!({})));
    let resources = [config_maps(json!({"columns": [{"name": "at", "expression": "now"}]}))];
    let query = ask(shop, "now", json!({"refresh": "1s", "resources": resources}));
    let first = query.complete().rows(0, &["/cells/at"]);
    query.until(|answer| answer.is("Complete") == "True" && answer.rows(0, &["/cells/at"]) != first);
}

#[test]
fn a_mistake_that_needs_no_object_is_refused_before_any_member_is_asked() {
    let shop = namespace("cel-invalid");
    let query = ask(
        shop,
        "invalid",
        json!({"resources": [{"resource": "pods", "where": "object.kind == ", "expect": "total == 0"}]}),
    );
    let answer = query.reason("InvalidSpec");
    assert!(
        answer.message("Stalled").starts_with("spec.resources[0].where: at position 16: "),
        "{}",
        answer.message("Stalled")
    );
    assert_eq!((answer.is("Stalled"), answer.is("Satisfied")), ("True", "Unknown"));
    assert_eq!(FLEET.hub.find("memberquery", "pennant-member-eu", &query.uid), None::<Value>);

    let answer =
        query.change(json!({"resources": [{"resource": "pods", "labelSelector": "app in web"}]})).reason("InvalidSpec");
    assert!(answer.message("Stalled").starts_with("spec.resources[0].labelSelector: at position 1"));
    assert_eq!(query.change(json!({"resources": [{"resource": "pods"}]})).complete().is("Stalled"), "False");
}

#[test]
fn the_schema_refuses_what_it_can_and_names_the_fix() {
    let pods = |mut fields: Value| {
        fields["resource"] = json!("pods");
        json!({"resources": [fields]})
    };
    for (spec, advice) in [
        (json!({"resources": [{"resource": "pods"}, {"resource": "po", "name": "pods"}]}), "a name of its own"),
        (json!({"resources": [{"resource": "pods"}], "namespaces": ["shop-*"]}), "the whole name of a namespace"),
        (json!({"resources": [{"resource": "pods"}], "pages": {}}), "set deleteAfter"),
        (json!({"resources": [{"resource": "pods"}], "maxMissing": "a few"}), "a whole percentage"),
        (pods(json!({"aggregate": [{"name": "a", "sum": "b", "max": "c"}]})), "exactly one of sum, min and max"),
        (pods(json!({"limit": 1001})), "1000"),
        (pods(json!({"where": "x".repeat(4097)})), "4096"),
    ] {
        let refusal = FLEET.hub.try_create(&manifest("default", "refused", spec)).unwrap_err();
        assert!(refusal.message.contains(advice), "{refusal}");
    }
}

#[test]
fn a_runaway_expression_fails_on_its_objects_while_other_queries_are_answered() {
    let shop = namespace("cel-runaway");
    us().create(&config_map(shop, "first", json!({})));
    let endless = (0..9).fold("true".to_string(), |inner, _| format!("lists.range(1000).all(n, {inner})"));
    let runaway = ask(shop, "runaway", json!({"resources": [config_maps(json!({"where": endless}))]}));
    let error = runaway.complete().result()["firstError"].clone();
    assert!(error.as_str().unwrap().contains("exceeds the cost limit"), "{error}");

    (0..25).for_each(|number| drop(us().create(&config_map(shop, &format!("more-{number}"), json!({})))));
    let plain = ask(shop, "plain", json!({"resources": [config_maps(json!({}))]}));
    assert_eq!(plain.complete().result()["total"], 26);
    let answer = runaway.with_problems(&["us Error"]);
    assert!(answer["problems"][0]["message"].as_str().unwrap().contains("simplify the expressions"));
    FLEET.member("us").agent.assert_running();
}

/// Patterns that the regex crate reads otherwise than RE2, each with texts to try.
const PATTERNS: [(&str, &[&str]); 20] = [
    (r"^\d+$", &["12", "١٢"]),
    (r"^\w{1,63}$", &["a_1", "é"]),
    (r"^\W\D\S$", &["é١\u{a0}", "a1 "]),
    (r"^\s$", &[" ", "\u{a0}", "\u{b}"]),
    (r"\bcaf\b", &["café", "cafe"]),
    (r"f\B", &["fé", "fe"]),
    (r"^[\w-.]+$", &["a-b.c", "a/b"]),
    (r"^[^\d\s]$", &["1", "١"]),
    (r"^\Qa.b[\E+$", &["a.b[[", "axb["]),
    (r"^\Q(a", &["(a", "a"]),
    (r"^[a&&b]$", &["&", "a", "c"]),
    (r"^[a~~b+--]$", &["~", ",", "c"]),
    (r"^[[a]]$", &["[]", "a"]),
    (r"^[][:digit:]]$", &["]", "1", ":"]),
    (r"^\<a\>$", &["<a>", "a"]),
    (r"^{a}b{,2}c{2}$", &["{a}b{,2}cc", "{a}bcc"]),
    (r"^\${", &["${a}", "$a"]),
    (r"^\p{^Greek}\p{Greek}$", &["aα", "αα"]),
    (r"^\101\x{42}$", &["AB", "1B"]),
    (r"(?i)^[a-c]\pL$", &["Bé", "dé"]),
];

#[test]
fn regular_expressions_match_what_they_match_in_kubernetes() {
    let shop = namespace("expressions-patterns");
    let cases: Vec<_> =
        PATTERNS.iter().flat_map(|(pattern, texts)| texts.iter().map(move |text| (pattern, text))).collect();
    let test = |(pattern, text): &(&&str, &&str)| format!("{}.matches({})", json!(text), json!(pattern));

    // The API server judges them as rules of a CRD, and names those that do not hold.
    let rules =
        cases.iter().enumerate().map(|(index, case)| json!({"rule": test(case), "message": format!("<{index}>")}));
    let schema = json!({"type": "object", "x-kubernetes-validations": rules.collect::<Vec<_>>()});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Judge", "plural": "judges"});
    us().create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "judges.patterns.example"},
        "spec": {"group": "patterns.example", "scope": "Cluster", "names": names, "versions": [version]},
    }));
    let judge = json!({"apiVersion": "patterns.example/v1", "kind": "Judge", "metadata": {"name": "one"}});
    let verdict = pennant_testbed::eventually("the rules are in force", || match us().try_create(&judge) {
        Err(refusal) if refusal.code == 422 => Ok(refusal.message),
        other => Err(format!("{other:?}")),
    });

    for (index, (pattern, text)) in cases.iter().enumerate() {
        let matches = !verdict.contains(&format!("<{index}>"));
        let data = json!({"pattern": pattern, "text": text, "matches": matches.to_string()});
        us().create(&config_map(shop, &format!("case-{index}"), data));
    }
    let agrees = "string(object.data.text.matches(object.data.pattern)) == object.data.matches";
    let spec = json!({"resources": [config_maps(json!({"where": agrees}))]});
    let answer = ask(shop, "patterns", spec).complete();
    assert_eq!(answer.result()["total"], cases.len(), "{:?}", answer.names());
}
