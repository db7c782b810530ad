//! Rows with kubectl's columns, merged across members and kept up to date.

use pennant_testbed::eventually;
use serde_json::{Value, json};

use crate::scene::*;

#[test]
fn pods_of_all_members_are_merged_and_follow_every_change() {
    let shop = namespace("rows-pods");
    let crashed = json!({"terminated": {"exitCode": 1, "finishedAt": "2020-01-01T00:00:00Z"}});
    create_with_status(eu(), pod(shop, "web-0", "web"), restarted(9, json!({"running": {}}), crashed.clone()));
    create_with_status(us(), pod(shop, "web-0", "web"), restarted(10, json!({"running": {}}), crashed));
    us().create(&pod(shop, "web-1", "web"));
    us().create(&pod("default", "elsewhere", "web"));

    let query = ask(
        shop,
        "pods",
        json!({"resources": [{"resource": "po", "orderBy": [{"column": "restarts", "descending": true}], "limit": 2}]}),
    );
    let answer = query.complete();
    assert_eq!((answer.is("Ready"), &answer["clusters"]), ("True", &json!({"selected": 2, "answered": 2})));
    assert_eq!(
        answer.rows(0, &["/cluster", "/namespace", "/name", "/cells/restarts"]),
        ["us rows-pods web-0 10", "eu rows-pods web-0 9"]
    );
    let result = answer.result();
    assert_eq!((&result["name"], &result["total"], &result["truncated"]), (&json!("po"), &json!(3), &json!(true)));
    assert_eq!(
        result["columns"],
        json!(["ready", "status", "restarts", "created", "ip", "node", "nominatedNode", "readinessGates"])
    );
    assert_eq!(result["rows"][0]["cells"]["created"], us().get("pod", shop, "web-0")["metadata"]["creationTimestamp"]);
    let yaml = FLEET.hub.kubectl(["get", "mcq", "-n", shop, "pods", "-o", "yaml"]).ok();
    assert!(
        yaml.contains("table: |\n      CLUSTER   NAMESPACE   NAME    READY   STATUS    RESTARTS   CREATED"),
        "{yaml}"
    );

    // A row from beyond the limit moves up, without a new request.
    us().delete("pod", shop, "web-0");
    eu().create(&pod(shop, "web-9", "web"));
    let later = query.until(|answer| answer.names() == ["eu web-0", "eu web-9"]);
    assert_ne!(later["answeredAt"], answer["answeredAt"]);

    let uid = query.uid.clone();
    drop(query);
    FLEET.hub.wait_gone("memberquery", "pennant-member-eu", &uid);
    FLEET.hub.wait_gone("memberquery", "pennant-member-us", &uid);
}

#[test]
fn selectors_and_namespaces_narrow_the_rows() {
    let one = namespace("rows-one");
    let two = namespace("rows-two");
    for (namespace, name, app) in
        [(one, "a", "web"), (one, "b", "db"), (two, "c", "web"), (two, "d", "web"), ("default", "e", "web")]
    {
        let mut pod = pod(namespace, name, "web");
        pod["metadata"]["labels"] = json!({"rows": app});
        us().create(&pod);
    }
    let resources = json!([{"resource": "Pod", "labelSelector": "rows in (web)", "fieldSelector": "metadata.name!=d"}]);
    let query = ask(FLEET_NAMESPACE, "narrow", json!({"namespaces": [two, one], "resources": resources}));
    assert_eq!(query.complete().names(), ["us a", "us c"]);
    us().patch("pod", one, "a", &json!({"metadata": {"labels": {"rows": "db"}}}));
    query.until(|answer| answer.names() == ["us c"]);
    assert_eq!(query.change(json!({"namespaces": ["*"]})).complete().names(), ["us e", "us c"]);
}

#[test]
fn events_of_both_apis_come_newest_first_and_their_text_stays_text() {
    let shop = namespace("rows-events");
    let about = json!({"kind": "Pod", "namespace": shop, "name": "web"});
    let message = "line one\nline two \u{1b}[31m \u{85} \u{2028} \u{feff} 😀 ";
    let core = |name: &str, time: &str| {
        json!({"apiVersion": "v1", "kind": "Event", "metadata": {"namespace": shop, "name": name}, "involvedObject": about,
               "type": "Warning", "reason": "BackOff", "message": message, "count": 4, "firstTimestamp": "2020-01-01T00:00:00Z", "lastTimestamp": time})
    };
    eu().create(&core("old", "2021-01-01T00:00:00Z"));
    eu().create(&core("new", "2023-01-01T00:00:00Z"));
    us().create(&json!({
        "apiVersion": "events.k8s.io/v1", "kind": "Event", "metadata": {"namespace": shop, "name": "series"}, "regarding": about,
        "type": "Warning", "reason": "Failed", "note": "no image", "action": "Pull", "reportingController": "a.io/b", "reportingInstance": "c",
        "eventTime": "2020-01-01T00:00:00.000000Z", "series": {"count": 7, "lastObservedTime": "2022-01-01T00:00:00.500000Z"},
    }));

    let resources = ["events", "events.events.k8s.io"]
        .map(|resource| json!({"resource": resource, "fieldSelector": "type=Warning"}));
    let query = ask(shop, "events", json!({"resources": resources}));
    let answer = query.complete();
    assert_eq!(answer.names(), ["eu new", "us series", "eu old"]);
    assert_eq!(answer["results"][1]["rows"], answer.result()["rows"]);
    let cells = json!({"type": "Warning", "reason": "Failed", "object": "pod/web", "message": "no image", "count": 7, "lastSeen": "2022-01-01T00:00:00Z"});
    assert_eq!(answer.result()["rows"][1]["cells"], cells);
    assert_eq!(answer.result()["rows"][0]["cells"]["message"], message.trim());
    let yaml = FLEET.hub.kubectl(["get", "mcq", "-n", shop, "events", "-o", "yaml"]).ok();
    assert_eq!(yaml.matches("table: |\n").count(), 2, "{yaml}");
}

#[test]
fn a_cluster_that_has_not_joined_is_named_and_does_not_keep_the_query_from_being_ready() {
    let shop = namespace("rows-dark");
    let query = ask(shop, "all", json!({"clusterSelector": {}, "resources": [{"resource": "pods"}]}));
    let answer = query.reason("PartlyAnswered");
    assert_eq!(
        (answer.is("Ready"), answer.is("Complete"), answer.problems()),
        ("True", "False", vec!["dark NotJoined".into()])
    );
    assert_eq!(answer["clusters"], json!({"selected": 3, "answered": 2}));
    eventually("the metric counts it", || {
        let (_, metrics) = FLEET.operator.http("/metrics")?;
        let count = |state: &str| {
            let line = metrics
                .lines()
                .find_map(|line| line.strip_prefix(&format!("pennant_query_clusters{{state=\"{state}\"}} ")));
            line.and_then(|count| count.parse::<i64>().ok())
        };
        pennant_testbed::holds(count("NotJoined") >= Some(1) && count("Answered") >= Some(2), &metrics)
    });

    let answer = query.change(json!({"clusterSelector": {"matchLabels": {"env": "none"}}})).reason("NoClusters");
    assert_eq!((answer.is("Ready"), answer.is("Complete")), ("False", "False"));
    FLEET.hub.wait_gone("memberquery", "pennant-member-us", &query.uid);
    let answer = query
        .change(json!({"clusterSelector": {"matchLabels": {"env": Value::Null, "pennant.dev/cluster": "dark"}}}))
        .reason("NoAnswers");
    assert_eq!(answer.is("Ready"), "False");
}
