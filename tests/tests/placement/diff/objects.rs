//! What a diff says about objects on a real member, and that it changes none.

use pennant_testbed::{Cmd, documents, eventually, holds, read, scratch};
use serde_json::{Value, json};

use super::*;

#[test]
fn it_shows_each_fate_of_an_object_and_writes_nothing() {
    let here = "diff-fates";
    member().create_namespace(here);
    let map = |name, value| config_map(here, name, value);
    member().apply(&map("adopted", "1"));
    let mut spared = map("spared", "1");
    spared["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    let manifests = json!([map("same", "1"), map("edited", "1"), map("old", "1"), map("adopted", "1"), spared]);
    let live = on_member(here, json!({"manifests": manifests}));
    let new = diff(std::slice::from_ref(&live));
    assert_eq!(
        (&new.report["groups"][0]["selection"], &new.of("adopted")["action"]),
        (&json!("Gained"), &json!("TakeOver"))
    );
    deliver(&live);
    diff(std::slice::from_ref(&live)).is(0, &[]);

    member().apply(&map("foreign", "theirs"));
    let work = hub().get("work", &member().namespace, here);
    let mark = member().audit_mark();
    let proposed = edited(
        &live,
        json!({"manifests": [map("same", "1"), map("edited", "2"), map("new", "1"), map("foreign", "ours")]}),
    );
    let seen = diff(std::slice::from_ref(&proposed));
    seen.is(
        1,
        &[
            "Release ConfigMap/adopted",
            "Update ConfigMap/edited",
            "TakeOver ConfigMap/foreign",
            "Create ConfigMap/new",
            "Delete ConfigMap/old",
            "Release ConfigMap/spared",
        ],
    );
    assert_eq!(seen.of("edited")["fields"], json!([{"path": "/data/k", "live": "1", "wanted": "2"}]));
    let text = run_as(hub(), std::slice::from_ref(&proposed), &[]).stdout;
    assert!(
        text.starts_with("1 cluster (eu-1)\n") && text.contains("~ ConfigMap diff-fates/edited    /data/k   1 → 2\n"),
        "{text}"
    );
    assert!(run_as(hub(), &[proposed], &["-o", "markdown"]).stdout.contains("```diff\n< ConfigMap diff-fates/adopted"));

    let mut writes = member().pennant_writes_since(mark);
    writes.retain(|write| write.namespace == here || write.name == here);
    assert!(writes.is_empty(), "{writes:?}");
    assert_eq!(hub().get("work", &member().namespace, here)["metadata"]["generation"], work["metadata"]["generation"]);
    eventually("nothing of it is left on the hub", || {
        let all = [hub().list("placementdiff", ""), hub().list("memberdiff", "")].concat();
        holds(all.iter().all(|left| left["spec"]["placement"] != here), all.len())
    });

    let elsewhere = edited(&live, json!({"clusterSelector": labelled("pennant.dev/cluster", "typo")}));
    let lost = diff(&[elsewhere]);
    lost.says("NoClusters").says("1 of 1 clusters stop matching");
    assert_eq!(
        (&lost.report["groups"][0]["selection"], &lost.of("same")["action"]),
        (&json!("Lost"), &json!("Delete"))
    );
}

#[test]
fn it_shows_refusals_and_the_hold_that_follows_from_one() {
    let here = "diff-refusals";
    member().create_namespace(here);
    member().apply_yaml(&format!(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: no-latest-tag}}
spec:
  matchConstraints:
    namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {here}}}}}
    resourceRules: [{{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}}]
  validations: [{{expression: "object.?data.k.orValue('') != 'latest'", message: name a version}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: no-latest-tag}}
spec: {{policyName: no-latest-tag, validationActions: [Deny]}}"#
    ));
    let fixed = |value: &str, annotations: Value| {
        let mut map = config_map(here, "fixed", value);
        (map["immutable"], map["metadata"]["annotations"]) = (json!(true), annotations);
        map
    };
    let live = on_member(
        here,
        json!({"manifests": [config_map(here, "web", "1"), config_map(here, "old", "1"), fixed("1", json!({}))]}),
    );
    deliver(&live);
    let latest = edited(&live, json!({"manifests": [config_map(here, "web", "latest"), fixed("2", json!({}))]}));
    eventually("the policy counts", || {
        let text = run_as(hub(), std::slice::from_ref(&latest), &[]).stdout;
        holds(text.contains("refused by policy no-latest-tag: name a version"), text)
    });
    let refused = diff(&[latest]);
    refused.is(2, &["Refuse ConfigMap/fixed", "Hold ConfigMap/old", "Refuse ConfigMap/web"]).says("Immutable");

    let recreated = fixed("2", json!({"pennant.dev/recreate": "true"}));
    let manifests = [config_map(here, "web", "1"), config_map(here, "old", "1"), recreated];
    diff(&[edited(&live, json!({"manifests": manifests}))]).is(1, &["Recreate ConfigMap/fixed"]);
}

#[test]
fn what_the_same_change_creates_is_counted_on_and_nothing_else_is() {
    let here = "diff-new";
    let mut manifests = documents(&read("config/samples/charts/certs/crds/issuers.yaml"));
    (manifests[0]["metadata"]["name"], manifests[0]["spec"]["group"]) =
        (json!("issuers.diff.example"), json!("diff.example"));
    let version = manifests[0]["spec"]["versions"][0]["name"].as_str().unwrap().to_owned();
    let issuer = json!({"apiVersion": format!("diff.example/{version}"), "kind": "Issuer", "metadata": {"name": "ca", "namespace": here}});
    manifests.extend([namespace(here), config_map(here, "web", "1"), issuer.clone()]);
    let whole = diff(&[on_member(here, json!({"manifests": manifests}))]);
    whole.is(
        1,
        &[
            "Create CustomResourceDefinition/issuers.diff.example",
            "Create Namespace/diff-new",
            "Create ConfigMap/web",
            "Create Issuer/ca",
        ],
    );
    let mut invalid = config_map(here, "web", "1");
    invalid["data"] = json!({"no spaces": "1"});
    diff(&[on_member(here, json!({"manifests": [namespace(here), invalid]}))])
        .is(2, &["Create Namespace/diff-new", "Refuse ConfigMap/web"]);
    let bare = diff(&[on_member(here, json!({"manifests": [config_map(here, "web", "1"), issuer]}))]);
    bare.is(2, &["Refuse ConfigMap/web", "Refuse Issuer/ca"]).says("create the namespace").says("UnknownKind");
}

#[test]
fn it_reads_hub_objects_with_those_of_the_files_in_their_place() {
    let here = "diff-copies";
    hub().create_namespace(here);
    let names = ["a", "b", "c", "d"];
    names.iter().for_each(|name| drop(hub().apply(&config_map(here, name, "1"))));
    let patch = json!([{"op": "add", "path": "/data/region", "value": "$(cluster.labels.region)"}]);
    let overrides = json!([{"target": {"kind": "ConfigMap", "name": "a"}, "patch": patch}]);
    let live = on_member(here, json!({"resourceSelectors": namespace_selector(here), "overrides": overrides}));
    deliver(&live);
    diff(std::slice::from_ref(&live)).is(0, &[]);
    let files = [config_map(here, "a", "2"), config_map(here, "e", "1"), config_map("unread", "x", "1"), live.clone()];
    let seen = diff(&files);
    seen.is(1, &["Update ConfigMap/a", "Create ConfigMap/e"]);
    assert_eq!(seen.of("a")["fields"], json!([{"path": "/data/k", "live": "1", "wanted": "2"}]));

    let nothing = json!([{"kind": "ConfigMap", "namespace": here, "labelSelector": labelled("typo", "yes")}]);
    diff(&[edited(&live, json!({"resourceSelectors": nothing}))]).says("an edited resource selector matches nothing");
}

#[test]
fn content_that_takes_several_works_is_compared_as_a_whole() {
    let here = "diff-split";
    member().create_namespace(here);
    // It does not compress, so the question takes several pieces too.
    let mut random = fastrand::Rng::with_seed(1);
    let bulk: String = std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect();
    let file = |name: &str, end: &str| {
        config_map("default", &format!("{here}-{name}"), &config_map(here, name, &(bulk.clone() + end)).to_string())
    };
    let sources = ["one", "two", "three"].map(|name| source("ConfigMap", "default", &format!("{here}-{name}")));
    ["one", "two"].iter().for_each(|name| drop(hub().apply(&file(name, "-1"))));
    let live = on_member(here, json!({"manifestsFrom": sources[..2]}));
    deliver(&live);
    assert_eq!(Placed { hub: hub(), name: here }.works().len(), 2);

    let seen = diff(&[file("two", "-2"), file("three", "-1"), edited(&live, json!({"manifestsFrom": sources[1..]}))]);
    seen.is(1, &["Delete ConfigMap/one", "Create ConfigMap/three", "Update ConfigMap/two"]);
    assert!(seen.of("two")["fields"][0]["wanted"].as_str().unwrap().ends_with("-2") && seen.text.len() < 5000);
}

#[test]
fn it_reads_files_as_people_save_them_and_names_their_mistakes() {
    let folder = scratch("diff");
    let save = |name: &str, text: String| std::fs::write(folder.join(name), text).unwrap();
    let spec = |name| json!({"manifests": [config_map("default", name, "1")]});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [on_member("diff-listed", spec("diff-listed")), namespace("unread")]});
    save("list.json", list.to_string());
    let yaml = format!(
        "\u{feff}# The shop.\n---\n{}\n---\n# Nothing.\n---\n{}\n",
        on_member("diff-saved", spec("diff-saved")),
        namespace("unread")
    );
    save("shop.yaml", yaml.replace('\n', "\r\n"));
    save("README.md", "# Not a manifest".into());
    let command = || -> Cmd { hub().pennant(["diff", "-f", folder.to_str().unwrap()]) };
    let both = command().run();
    assert!(
        both.code == 1 && both.stdout.contains("placement diff-listed\n") && both.stdout.contains("default/diff-saved"),
        "{both}"
    );

    save("typo.yaml", on_member("diff-typo", json!({"manifest": []})).to_string());
    let typo = command().run();
    assert!(typo.code == 2 && typo.stdout.contains(r#"typo.yaml:1: unknown field "spec.manifest""#), "{typo}");
    assert!(typo.stdout.contains("default/diff-saved"), "{typo}");
    save("typo.yaml", "a: [".into());
    for (wrong, words) in
        [(command().run(), "typo.yaml:"), (run_as(hub(), &[namespace("alone")], &[]), "no ClusterResourcePlacement")]
    {
        assert!(wrong.code == 2 && wrong.stderr.contains(words), "{wrong}");
    }
    diff(&[on_member("diff-absent", json!({"manifestsFrom": [source("ConfigMap", "default", "absent")]}))])
        .is(2, &[])
        .says("SourceMissing");
}

#[test]
fn the_sample_is_answered_in_the_fleets_namespace_and_nowhere_else() {
    let mut sample = hub().apply_yaml(&read("config/samples/placement-diff.yaml")).remove(0);
    let answered = hub().wait_condition("placementdiff", "pennant-fleet", "greeting", "Ready");
    assert_eq!(answered["status"]["groups"][0]["changes"][0]["action"], "Create");
    sample["metadata"] = json!({"name": "greeting", "namespace": "default"});
    hub().create(&sample);
    hub().wait_reason("placementdiff", "default", "greeting", "Stalled", "Forbidden");
}

#[test]
fn the_hub_deletes_what_a_killed_command_or_an_earlier_hub_has_left() {
    let object = |kind: &str, namespace: &str, spec: Value| json!({"apiVersion": "pennant.dev/v1alpha1", "kind": kind, "metadata": {"name": "left", "namespace": namespace}, "spec": spec});
    hub().create(&object("PlacementDiff", "pennant-fleet", json!({"placement": "none", "deleteAfter": "2s"})));
    hub().create(&object("MemberDiff", &member().namespace, json!({"placement": "none", "question": "?"})));
    hub().wait_gone("placementdiff", "pennant-fleet", "left");
    hub().wait_gone("memberdiff", &member().namespace, "left");
}
