//! `pennant pack`, with kubectl as the judge of what goes in and of what comes out.

use std::fs;

use pennant_testbed::{Cmd, pennant, scratch, scratch_file, tool};
use serde_json::{Value, json};

use crate::scene::*;

fn kubectl_reads(file: &str) -> Vec<Value> {
    let printed =
        Cmd::new(tool("kubectl")).args(["patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", file]).ok();
    serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect()
}

fn pack(file: &str) -> Cmd {
    pennant(["pack", "app", "--clusters", "env=prod", "-f", file])
}

#[track_caller]
fn assert_packs_as_kubectl_reads(content: impl AsRef<[u8]>) {
    let file = scratch_file("input.yaml", content);
    let packed = kubectl_reads(&scratch_file("packed.yaml", pack(&file).ok()));
    assert_eq!(packed[0]["spec"]["manifests"], json!(kubectl_reads(&file)));
}

const QUIRKS: &str = "\
# A comment, then an empty document.
---
---   # here it starts
apiVersion:    v1
kind: Quirks
metadata: &meta
    name: é-quirks   
    labels: {version: '1.0', empty: ''}
spec:
  numbers: [0644, 0o17, 0x1F, 0b11, -012, 08, 1_000, +1, 3.0, 1e3, .5, 1.10, 12345678901234567]
  texts: [1:30, 2024-01-02, 1.2.3, 100m, 0x, yEs, inf, =, !!str 1, !!binary aGk=, 'it''s', \"\\u00e9\\t\\x41\"]
  words: [y, n, yes, No, ON, off, True, ~, null]
  keys: {on: 1, 2: 2, 0x10: 3, 'no': 4, 'y': 5, '<<': 6}
  merged: {name: first, <<: *meta, labels: last}
  twice: {a: 1, a: 2}
  script: |
    #!/bin/sh
      echo 😀 # not a comment

    ---
  folded: >-
    one
    two

    three
  kept: |+
    end

  plain: goes on
    and on
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: listed}, data: {}}
...
";

#[test]
fn files_as_people_save_them_give_what_kubectl_reads() {
    let windows = format!("\u{FEFF}{}", QUIRKS.replace('\n', "\r\n"));
    assert_packs_as_kubectl_reads(QUIRKS);
    assert_packs_as_kubectl_reads(&windows);
    assert_packs_as_kubectl_reads(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_packs_as_kubectl_reads(windows.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    assert_packs_as_kubectl_reads(QUIRKS.split_once("\n\n    ---").unwrap().0);
    assert_packs_as_kubectl_reads(shop("shop").replace(",\"", ",\n\t\""));
}

#[test]
fn any_text_comes_out_as_it_went_in() {
    let harmless = [
        "no",
        "y",
        "0o7",
        "1_0",
        "1e3",
        "~",
        "",
        " a ",
        "a: b",
        "#a",
        "- a",
        "a\n",
        " a\n b",
        "\n\na\n\n",
        "a \nb",
        "---",
        "<<",
    ];
    for texts in [
        &harmless[..],
        &["\tall:\n\tcc\n", "a\r\nb", "\0\u{1b}"],
        &["\u{7f}", "\u{85}", "a\u{2028} b", "\u{feff}", "\u{ffff}"],
    ] {
        let pairs: Value = texts.iter().map(|text| (text.to_string(), json!([text, {"k": text}]))).collect();
        assert_packs_as_kubectl_reads(
            json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": pairs}).to_string(),
        );
    }
}

#[test]
fn helm_and_kustomize_output_is_delivered_without_the_hooks() {
    let folder = scratch("sources");
    let chart = folder.join("web").display().to_string();
    Cmd::new(tool("helm")).args(["create", &chart]).ok();
    let rendered = Cmd::new(tool("helm")).args(["template", "shop", &chart]).ok();
    let command =
        pennant(["pack", "charted", "-f", "-", "-n", "packed", "--clusters", "pennant.dev/cluster in (eu-1)"]);
    let from_helm = command.stdin(&rendered).run();
    assert!(from_helm.stderr.contains("left out Pod shop-web-test-connection, a Helm hook (test)"), "{from_helm}");
    let mut expected = kubectl_reads(&scratch_file("rendered.yaml", &rendered));
    expected.retain(|object| object["kind"] != "Pod");
    assert_eq!(kubectl_reads(&scratch_file("packed.yaml", &from_helm.stdout))[0]["spec"]["manifests"], json!(expected));

    fs::write(folder.join("namespace.yaml"), namespace("packed").to_string()).unwrap();
    let generators = "configMapGenerator: [{name: env, literals: [DEBUG=no, MODE=0644]}]";
    fs::write(
        folder.join("kustomization.yaml"),
        format!("namespace: packed\nresources: [namespace.yaml]\n{generators}"),
    )
    .unwrap();
    let built = Cmd::new(tool("kubectl")).args(["kustomize", &folder.display().to_string()]).ok();
    assert_packs_as_kubectl_reads(&built);
    let work = pennant(["pack", "kustomized", "-f", "-", "--cluster", "eu-1"]).stdin(built).ok();

    hub().kubectl(["apply", "-f", "-"]).stdin(work).ok();
    hub().wait_condition("work", &member().namespace, "kustomized", "Ready");
    hub().kubectl(["apply", "-f", "-"]).stdin(from_helm.stdout).ok();
    Placed { hub: hub(), name: "charted" }.ready();
    member().get("deploy", "packed", "shop-web");
    assert!(member().list("cm", "packed").iter().any(|map| map["data"] == json!({"DEBUG": "no", "MODE": "0644"})));
}

#[test]
fn a_folder_is_read_in_order() {
    let folder = scratch("folder");
    let path = folder.display().to_string();
    fs::create_dir(folder.join("inner")).unwrap();
    assert!(pack(&path).fails().contains("has no .yaml, .yml or .json file"));
    for name in ["b.yml", "a.json", "notes.txt", "inner/c.yaml"] {
        fs::write(folder.join(name), config_map("a", &name.replace('/', "-"), "1").to_string()).unwrap();
    }
    let names = |command: Cmd| {
        let manifests = pennant_testbed::yaml(&command.ok())["spec"]["manifests"].take();
        manifests.as_array().unwrap().iter().map(|object| object["metadata"]["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(names(pack(&path)), ["a.json", "b.yml"]);
    assert_eq!(names(pack(&path).args(["-R"])), ["a.json", "b.yml", "inner-c.yaml"]);
}

#[test]
fn an_error_names_the_file_and_line() {
    let folder = scratch("folder");
    let path = folder.display().to_string();
    fs::write(folder.join("b.yml"), config_map("a", "b.yml", "1").to_string()).unwrap();
    for (content, cause) in [
        ("kind: A\nmetadata:\n  name: a\n\tlabels: {}\n".into(), "z.yaml:4: invalid YAML".to_owned()),
        ("---\n\napiVersion: v1\nkind: A\n".into(), "z.yaml:3: the manifest has no metadata.name".into()),
        (config_map("a", "b.yml", "2").to_string(), format!("z.yaml:1: ConfigMap a/b.yml is also at {path}/b.yml:1")),
    ] {
        fs::write(folder.join("z.yaml"), content).unwrap();
        let output = pack(&path).run();
        assert!(output.code == 1 && output.stdout.is_empty() && output.stderr.contains(&cause), "{output}");
    }
}

#[test]
fn the_name_of_a_part_is_refused() {
    let path = scratch_file("a.yaml", config_map("a", "a", "1").to_string());
    assert!(pennant(["pack", "a.part-2", "--clusters", "", "-f", &path]).fails().contains(".part-NUMBER"));
}

#[test]
fn a_missing_or_empty_input_is_an_error() {
    assert!(pack("absent.yaml").fails().contains("cannot read absent.yaml"));
    assert!(pack("-").stdin("# nothing\n").fails().contains("found no manifests"));
}

#[test]
fn a_large_result_says_how_it_can_be_applied() {
    let sized = |bytes| pack("-").stdin(config_map("a", "a", &"x".repeat(bytes)).to_string()).run();
    assert_eq!(sized(200_000).stderr, "");
    assert!(sized(300_000).stderr.contains("kubectl apply --server-side"));
    let refused = sized(1_500_000);
    assert!(refused.code == 1 && refused.stderr.contains("manifestsFrom"), "{refused}");
}

#[test]
fn input_beyond_the_limits_is_refused_before_it_is_all_read() {
    let huge = scratch_file("huge.yaml", "- {a: 1}\n".repeat(2_400_000));
    assert!(pack(&huge).fails().contains("huge.yaml:1: the file is larger than 16 MiB"));
    let large = scratch_file("large.json", config_map("a", "a", &"x".repeat(2_200_000)).to_string());
    let refusal = pack(&large).args(["-f", &large, "-f", "absent.yaml"]).fails();
    assert!(refusal.contains("over 4 MiB") && refusal.contains("manifestsFrom"), "{refusal}");
}

#[test]
fn a_policy_and_a_namespace_are_added_and_delivered() {
    let file =
        scratch_file("a.yaml", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}).to_string());
    let policy = [
        "drift=Repair",
        "drift=Report",
        "preview=false",
        "takeoverFrom=Flux",
        "takeoverFrom=ArgoCD",
        "ignore={kind: ConfigMap, paths: [/data/k]}",
    ];
    let command = pennant(["-n", "packed-new", "pack", "packed-new", "--create-namespace", "-f", &file])
        .args(policy.map(|setting| format!("--policy={setting}")));
    let expected = json!({
        "drift": "Report", "preview": false, "takeoverFrom": ["Flux", "ArgoCD"],
        "ignore": [{"kind": "ConfigMap", "paths": ["/data/k"]}],
    });
    let own = scratch_file("namespace.yaml", namespace("packed-new").to_string());
    let work = pennant_testbed::yaml(&command.clone().args(["--cluster", "eu-1", "-f", &own]).ok());
    assert_eq!(work["spec"]["policy"], expected);
    assert_eq!(contents(&work), ["ConfigMap/a", "Namespace/packed-new"]);

    let printed = command.args(["--clusters", "pennant.dev/cluster=eu-1"]).ok();
    assert_eq!(pennant_testbed::yaml(&printed)["spec"]["policy"], expected);
    hub().kubectl(["apply", "-f", "-"]).stdin(printed).ok();
    Placed { hub: hub(), name: "packed-new" }.ready();
    member().get("cm", "packed-new", "a");
}

#[test]
fn a_wrong_policy_is_refused_with_the_choices() {
    for (setting, choices) in [
        ("drif=Report", "one of takeover, takeoverFrom, drift, prune, deletion, preview, ignore, health"),
        ("drift", "write KEY=VALUE"),
        ("prune=none", "prune cannot be `none`, expected one of `None`, `Created`, `All`"),
        ("takeoverFrom=Flux,Helm", "cannot be `Helm`, expected `ArgoCD` or `Flux`"),
        ("preview=yes", "true or false"),
        ("ignore=/spec/replicas", "such as {kind: Deployment"),
        ("ignore={knd: A, paths: [/a]}", "ignore has no field knd"),
        ("health={kind: A}", "missing field `healthy`"),
    ] {
        let output = pack("-").args(["--policy", setting]).run();
        assert!(output.code == 2 && output.stderr.contains(choices), "{output}");
    }
    assert!(pack("-").args(["--create-namespace"]).fails().contains("needs -n"));
}
