//! Any kind: custom resources that come late, differ between members, or may not be read yet.

use serde_json::json;

use crate::scene::*;

#[test]
fn a_custom_resource_is_followed_through_its_arrival_its_rights_and_its_versions() {
    let shop = namespace("kinds-widgets");
    let resources = json!([{"resource": "widgets.kinds.example", "orderBy": [{"column": "size"}]}]);
    let query = ask(shop, "widgets", json!({"resources": resources}));
    query.with_problems(&["eu NotServed", "us NotServed"]);

    let column = |name: &str, type_: &str, path: &str| json!({"name": name, "type": type_, "jsonPath": path});
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let changed = column("Last Change", "date", ".status.conditions[?(@.type==\"Ready\")].at");
    install_crd(eu(), "Widget", "kinds.example", "v1", json!([column("Size", "string", ".size"), changed, age]));
    let conditions =
        json!([{"type": "Other", "at": "2019-01-01T00:00:00Z"}, {"type": "Ready", "at": "2020-02-03T04:05:06Z"}]);
    create_custom(
        eu(),
        "kinds.example/v1",
        "Widget",
        shop,
        "large",
        json!({"size": "1Gi", "status": {"conditions": conditions}}),
    );
    create_custom(eu(), "kinds.example/v1", "Widget", shop, "small", json!({"size": "900Mi"}));
    let answer = query.with_problems(&["eu Forbidden", "us NotServed"]);
    let advice = answer["problems"][0]["message"].as_str().unwrap();
    assert!(
        advice.contains(r#"{apiGroups: ["kinds.example"], resources: ["widgets"]} to spec.agent.queryRules"#),
        "{advice}"
    );

    allow_group(eu(), "kinds.example");
    allow_group(us(), "kinds.example");
    install_crd(us(), "Widget", "kinds.example", "v2", json!([column("Colour", "string", ".colour"), age]));
    create_custom(us(), "kinds.example/v2", "Widget", shop, "red", json!({"colour": "red", "size": "1"}));
    let answer = query.until(|answer| answer.is("Complete") == "True" && answer.result()["total"] == 3);
    assert_eq!(answer.result()["columns"], json!(["size", "lastChange", "created", "colour"]));
    let cells = ["/name", "/cells/size", "/cells/lastChange", "/cells/colour"];
    assert_eq!(
        answer.rows(0, &cells),
        ["small 900Mi null null", "large 1Gi 2020-02-03T04:05:06Z null", "red null null red"]
    );
    assert_eq!(
        answer.result()["rows"][2]["cells"]["created"],
        us().get("widgets", shop, "red")["metadata"]["creationTimestamp"]
    );

    us().delete("crd", "", "widgets.kinds.example");
    assert_eq!(query.with_problems(&["us NotServed"]).names(), ["eu small", "eu large"]);
    assert_eq!(
        query.change(json!({"resources": [{"resource": "Widget", "optional": true}]})).complete().result()["total"],
        2
    );

    // `eu` has Widgets, whatever version the query asks for.
    query.change(json!({"resources": [{"resource": "widgets.v2.kinds.example", "optional": true}]}));
    let answer = query.with_problems(&["eu NotServed"]);
    assert!(answer["problems"][0]["message"].as_str().unwrap().contains("serves widgets.kinds.example at v1"));
}

#[test]
fn a_wrong_name_gets_the_nearest_right_one_and_spoils_no_other_result() {
    let shop = namespace("kinds-typos");
    us().create(&config_map(shop, "one", json!({})));
    let query = ask(shop, "typo", json!({"resources": [config_maps(json!({})), {"resource": "deploymnets"}]}));
    let answer = query.reason("NoAnswers");
    assert_eq!(
        (answer.problems(), answer.names()),
        (vec!["eu NotServed".into(), "us NotServed".into()], vec!["us one".into()])
    );
    assert!(answer.message("Ready").ends_with("did you mean deployments.apps?"), "{}", answer.message("Ready"));
}

#[test]
fn a_field_selector_that_the_member_refuses_is_named() {
    let spec = json!({"resources": [{"resource": "pods", "fieldSelector": "spec.colour=red"}]});
    let answer = ask(namespace("kinds-fields"), "field", spec).reason("NoAnswers");
    assert_eq!(answer.problems(), ["eu Error", "us Error"]);
    assert!(answer.message("Ready").contains("spec.colour"), "{}", answer.message("Ready"));
}

#[test]
fn a_wrong_column_gets_the_nearest_right_one() {
    let spec = json!({"resources": [{"resource": "pods", "groupBy": ["restart"]}]});
    let answer = ask(namespace("kinds-columns"), "column", spec).reason("InvalidSpec");
    assert_eq!(
        answer.message("Stalled"),
        "spec.resources[0].groupBy: there is no column restart; did you mean restarts?"
    );
}
