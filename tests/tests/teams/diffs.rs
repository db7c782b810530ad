//! A team's diff has its placement's bounds, and a query's rights.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::scene::*;

fn diff(team: &Team, spec: Value) -> Output {
    team.pennant(["diff", "-f", "-"]).stdin(placement(team.name, "web", spec).to_string()).run()
}

#[track_caller]
fn assert_ends(output: &Output, code: i32, words: &str) {
    let said = format!("{}{}", output.stdout, output.stderr);
    assert_says(&said, words);
    assert!(output.code == code && !said.contains(PASSWORD), "{output}");
}

#[test]
fn a_diff_shows_the_teams_change_and_creates_nothing() {
    let team = Team::new("comparing");
    assert_ends(&diff(&team, manifests([config_map("", "web")])), 1, "+ Namespace comparing");
    assert_eq!(member().find("namespace", "", team.name), None);
    team.place("web", manifests([holding("", "web", "before")]));
    team.ready("web");
    assert_ends(&diff(&team, manifests([holding("", "web", "after")])), 1, "before → after");

    let elsewhere = json!({"metadata": {"annotations": {"pennant.dev/query-clusters": "env=prod"}}});
    hub().patch("namespace", "", team.name, &elsewhere);
    eventually("the member is out of the diff's reach", || {
        let output = diff(&team, manifests([holding("", "web", "after")]));
        holds(output.code == 3 && output.stdout.contains("Forbidden"), &output)
    });
}

#[test]
fn shared_manifests_beside_a_chart_are_delivered_and_compared() {
    let team = Team::new("thrifty");
    let spec = |storage: &str, value: &str| {
        let mut spec = team.with_template("charted", config_map("", "charted"));
        spec["manifests"] = json!([holding("", "web", value)]);
        spec["storage"] = json!(storage);
        spec
    };
    team.place("web", spec("Shared", "before"));
    team.ready("web");
    let workload = &hub().get("work", &member().namespace, "thrifty.web.rp")["spec"]["workload"];
    assert!(workload["shared"].is_object() && workload["manifests"].as_array().is_none_or(Vec::is_empty), "{workload}");
    member().get("cm", team.name, "charted");

    assert_ends(&diff(&team, spec("Shared", "after")), 1, "before → after");
    assert_ends(&diff(&team, spec("Shared", "before")), 0, "");
    assert_ends(&diff(&team, spec("PerCluster", "before")), 0, "");

    team.delete("rp", team.name, "web");
    for name in ["web", "charted"] {
        member().wait_gone("cm", team.name, name);
    }
}

#[test]
fn a_diff_reads_nothing_beyond_the_namespace() {
    let team = Team::new("peeking");
    let source = json!({"kind": "Secret", "namespace": OTHER, "name": "private"});
    assert_ends(&diff(&team, json!({"manifestsFrom": [source]})), 2, "only peeking");
    member().apply(&holding(OTHER, "peeked", PASSWORD));
    assert_ends(&diff(&team, manifests([config_map(OTHER, "peeked")])), 2, "only in peeking");
    assert_ends(&diff(&team, team.with_template("named", config_map(OTHER, "peeked"))), 2, "namespace peeking");
    let outside = json!({"charts": [{"name": "web", "source": {"url": format!("{}/private/web.tgz", CHARTS.url)}}]});
    assert_ends(&diff(&team, outside), 2, "charts.tenantSources");

    let lookup = r#"{{ fail (printf "found %v" (lookup "v1" "ConfigMap" "other" "peeked")) }}"#;
    assert_ends(&diff(&team, team.with_template("looking", lookup)), 2, "found map[]");

    let of_the_fleet = placement("", "web", manifests([config_map(OTHER, "peeked")]));
    assert_ends(&team.pennant(["diff", "-f", "-"]).stdin(of_the_fleet.to_string()).run(), 2, "pennant-fleet");
}

#[test]
fn a_diff_does_not_show_what_the_administrator_has_put_in_the_namespace() {
    let team = Team::new("sharing");
    create_guarded_namespace(member(), team.name);
    let mut spec = manifests([holding(team.name, "theirs", PASSWORD)]);
    spec["clusterSelector"] = json!({"matchLabels": {"env": "dev"}});
    hub().apply(&placement("", "sharing", spec));
    hub().wait_condition("crp", "", "sharing", "Ready");
    assert_ends(&diff(&team, manifests([config_map("", "theirs")])), 2, "not this team's");
}
