//! What `pennant get` prints, held against kubectl.

use pennant_testbed::{Api, Cmd, yaml};
use serde_json::{Value, json};

use crate::scene::*;

pub fn get(arguments: &[&str]) -> Cmd {
    FLEET.pennant(["get", "--clusters=up", "--timeout=2m"]).args(arguments)
}

/// The cells of each line, with ages masked, since two commands run at different times.
fn cells(table: &str) -> Vec<Vec<String>> {
    let is_age = |word: &str| {
        let word = word.trim_start_matches('(');
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.ends_with(['s', 'm', 'h', 'd', 'y'])
            && word.chars().all(|c| c.is_ascii_digit() || "smhdy".contains(c))
    };
    let mask = |cell: &str| {
        cell.trim().split(' ').map(|word| if is_age(word) { "#" } else { word }).collect::<Vec<_>>().join(" ")
    };
    table.lines().map(|line| line.split("   ").filter(|cell| !cell.trim().is_empty()).map(mask).collect()).collect()
}

/// With one cluster selected, the two differ by the first column alone.
#[track_caller]
pub fn assert_like_kubectl(arguments: &[&str]) {
    let ours = cells(&FLEET.pennant(["get", "--clusters=env=dev", "--timeout=2m"]).args(arguments).ok());
    let theirs = cells(&us().kubectl(["get"]).args(arguments).ok());
    assert!(
        !theirs.is_empty()
            && ours.iter().flat_map(|line| line.first()).all(|first| first == "CLUSTER" || first == "us")
    );
    assert_eq!(ours.iter().map(|line| line.get(1..).unwrap_or_default()).collect::<Vec<_>>(), theirs, "{arguments:?}");
}

#[test]
fn the_columns_are_kubectl_s_plus_the_cluster() {
    let shop = namespace("get-columns");
    create_nodes();
    let ended = json!({"terminated": {"exitCode": 1, "finishedAt": in_minutes(-300)}});
    for (name, restarts) in [("web-10", 1), ("web-9", 20), ("web-2", 3)] {
        let mut pod = pod(shop, name, "web");
        pod["metadata"]["labels"] = json!({"get": "columns"});
        create_with_status(us(), pod, restarted(restarts, json!({"running": {}}), ended.clone()));
    }
    us().create(&deployment(shop, "idle", 0));
    us().kubectl(["-n", shop, "create", "service", "clusterip", "web", "--tcp=80:8080"]).ok();
    us().create(&json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": shop, "name": "one"}, "type": "Warning", "reason": "BackOff",
        "involvedObject": {"kind": "Pod", "namespace": shop, "name": "web-2"}, "message": "first line\nsecond", "lastTimestamp": in_minutes(-9),
    }));
    let columns = json!([
        {"name": "Size", "type": "integer", "jsonPath": ".size"},
        {"name": "Tags", "type": "string", "jsonPath": ".tags", "priority": 1},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]);
    install_crd(us(), "Gadget", "get.example", "v1", columns);
    allow_group(us(), "get.example");
    create_custom(us(), "get.example/v1", "Gadget", shop, "full", json!({"size": 3, "tags": ["a", "b"]}));
    create_custom(us(), "get.example/v1", "Gadget", shop, "bare", json!({}));
    let rights = json!({"clusterSelector": {"matchLabels": {"env": "dev"}}, "resources": [{"resource": "gadgets"}]});
    ask(shop, "rights", rights).complete();

    for output in ["--output=", "--output=wide"] {
        assert_like_kubectl(&["pods", "-n", shop, output]);
        assert_like_kubectl(&["events", "-n", shop, "--field-selector=type=Warning", output]);
        assert_like_kubectl(&["deployments,svc,gadgets.get.example", "-n", shop, output]);
        assert_like_kubectl(&["nodes", output]);
    }
    assert_like_kubectl(&["po", "-A", "-l", "get=columns", "--sort-by=.metadata.name"]);
    assert_like_kubectl(&["pods", "-n", shop, "--no-headers", "--sort-by={.status.containerStatuses[0].restartCount}"]);
    assert_like_kubectl(&["pod/web-9", "-n", shop]);
    assert_like_kubectl(&[
        "pods",
        "-n",
        shop,
        "-o",
        "custom-columns=N:.metadata.name,L:metadata.labels,I:.spec.containers[*].image,X:.no",
    ]);
}

fn annotated(cluster: &Api, name: &str, namespace: &str, object: &str) -> Value {
    let mut object = cluster.get("configmap", namespace, object);
    object["metadata"].as_object_mut().unwrap().remove("managedFields");
    object["metadata"]["annotations"] = json!({"pennant.dev/cluster": name});
    object
}

#[test]
fn json_and_yaml_are_lists_of_whole_objects_that_name_their_clusters() {
    let shop = namespace("get-objects");
    let data = json!({"no": "no", "octal": "0644", "block": "a\n\n  b\n\n", "odd": "\u{85}\u{2028}\t😀"});
    eu().create(&config_map(shop, "a", data));
    let mut claiming = config_map(shop, "b", json!({"n": "1", "block": "x\n\ny\n\n"}));
    claiming["metadata"]["annotations"] = json!({"pennant.dev/cluster": "eu"});
    us().create(&claiming);

    let items = [annotated(eu(), "eu", shop, "a"), annotated(us(), "us", shop, "b")];
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": items});
    let printed = |arguments: &[&str]| get(&["cm", "-n", shop, "-l", "test"]).args(arguments).ok();
    assert_eq!(serde_json::from_str::<Value>(&printed(&["-ojson"])).unwrap(), list);
    assert_eq!(yaml(&printed(&["-oyaml"])), list);
    assert_eq!(printed(&["-oname"]), "eu/configmap/a\nus/configmap/b\n");
    assert_eq!(
        printed(&["-oname", "--where", "cluster.labels.env == 'dev' && 'n' in object.data"]),
        "us/configmap/b\n"
    );
    assert_eq!(
        printed(&["-o", "custom-columns=N:.data.n", "--sort-by=.data.n"]),
        "CLUSTER   N\neu        <none>\nus        1\n"
    );
    assert_eq!(yaml(&printed(&["-oyaml", "--where=false"]))["items"], json!([]));
}

#[test]
fn a_result_of_many_pages_comes_whole() {
    let shop = namespace("get-pages");
    // Each is larger than a page.
    let texts: Vec<_> = (0..4).map(|seed| noise(seed, 400_000)).collect();
    texts
        .iter()
        .enumerate()
        .for_each(|(n, text)| drop(us().create(&config_map(shop, &format!("big-{n}"), json!({"text": text})))));
    let list: Value = serde_json::from_str(&get(&["cm", "-n", shop, "-l", "test", "-o", "json"]).ok()).unwrap();
    assert!(listed(&list["items"], &["/data/text"]) == texts);
}

#[test]
fn a_missing_cluster_is_named_after_the_rows_of_the_others() {
    let shop = namespace("get-partly");
    us().create(&config_map(shop, "a", json!({})));
    let partly = FLEET.pennant(["get", "cm", "a", "-n", shop, "-o", "name", "--timeout=2m"]).run();
    assert_eq!((partly.code, partly.stdout.as_str()), (3, "us/configmap/a\n"));
    assert!(partly.stderr.contains("cluster dark did not answer: NotJoined"), "{partly}");
}

#[test]
fn the_exit_status_tells_mistakes_from_nothing_found() {
    let shop = namespace("get-status");
    us().create(&config_map(shop, "a", json!({})));
    for (arguments, code, message) in [
        (&["pods"][..], 0, "No resources found in get-status namespace."),
        (&["pods", "absent"], 1, "pods \"absent\" not found"),
        (&["podz"], 3, "did you mean pods?"),
        (&["cm", "--where", "object.kind =="], 1, "--where: at position 15"),
        (&["cm", "--where", "object.knd == ''"], 1, "no such key: knd"),
        (&["cm", "--sort-by", ".nowhere"], 1, "no object has a field at .nowhere"),
        (&["cm", "--sort-by", ".a["], 2, "at position 4"),
        (&["cm", "-o", "xml"], 2, "custom-columns="),
        (&["cm", "-l", "a b"], 2, "at position 1"),
    ] {
        let output = get(&["-n", shop]).args(arguments).run();
        assert!(
            output.code == code && output.stdout.is_empty() && output.stderr.contains(message),
            "{arguments:?}: {output}"
        );
    }
}

#[test]
fn a_selector_that_matches_no_cluster_is_an_error() {
    assert!(FLEET.pennant(["get", "pods", "--clusters=env=none"]).fails().contains("no cluster is selected"));
}

#[test]
fn a_context_that_is_not_the_hub_is_named() {
    assert!(us().pennant(["get", "pods"]).fails().contains("is --context that of the hub?"));
}
