//! Templates, labels, names, categories and the choice of clusters in `pennant get`, held against kubectl.

use pennant_testbed::{eventually, holds, scratch_file};
use serde_json::{Value, json};

use crate::{
    get::{assert_like_kubectl, get},
    scene::*,
};

#[test]
fn a_template_prints_what_kubectl_prints() {
    let shop = namespace("get-template");
    for (name, image) in [("a", "web:1"), ("b", "db:2"), ("c", "web:1")] {
        let mut pod = pod(shop, name, image);
        pod["metadata"]["labels"] = json!({"example.com/tier": name});
        us().create(&pod);
    }
    let file = scratch_file("template", "{range .items[*]}{.metadata.name}\n{end}");
    let of_list = [
        "{.kind}: {.items[*].metadata.name} {.items[-1].spec.containers[0].image} {.items[0:2].metadata.name}{.none}|",
        r#"{range .items[*]}{.metadata.name}{"\t"}{range .spec.containers[*]}{.image}{','}{end}{"}\n"}{end}"#,
        r#"{.items[?(@.metadata.name!="b")].metadata.labels.example\.com/tier} {$.items[1].metadata.labels}|"#,
        "{.items[*]['metadata.name', 'spec.priority']} {.items[0,2].metadata.name} {.items[*]..image}|",
        "{.items[0].spec.enableServiceLinks} {.items[0].spec.tolerations} {range .items[*].metadata.name}[{@}]{end}",
    ];
    for arguments in [
        vec![format!("-ojsonpath={}", of_list.concat())],
        vec!["-ojsonpath-as-json={.items[*].metadata.labels}{.kind}".into()],
        vec![format!("-ojsonpath-file={file}"), "c".into(), "a".into()],
        vec!["-ojsonpath={.spec.containers[*].image}".into(), "b".into()],
    ] {
        let ours = FLEET.pennant(["-n", shop, "get", "pods", "--cluster=us", "--timeout=2m"]).args(&arguments).ok();
        assert_eq!(ours, us().kubectl(["-n", shop, "get", "pods"]).args(&arguments).ok(), "{arguments:?}");
    }

    eu().create(&pod(shop, "b", "db:3"));
    let template = r"-ojsonpath={.metadata.annotations.pennant\.dev/cluster} {.spec.containers[0].image}";
    assert_eq!(get(&["pod/b", "-n", shop, template]).ok(), "eu db:3\nus db:2\n");
}

#[test]
fn labels_and_several_names_are_shown_as_kubectl_shows_them() {
    let shop = namespace("get-names");
    for (name, labels) in
        [("a", json!({"example.com/tier": "web", "app": "z"})), ("b", json!({})), ("c", json!({"app": "y"}))]
    {
        let mut object = config_map(shop, name, json!({}));
        object["metadata"]["labels"] = labels;
        us().create(&object);
    }
    us().create(&pod(shop, "b", "web"));
    assert_like_kubectl(&["cm", "c", "b", "a", "-n", shop, "--show-labels", "-L", "example.com/tier,none", "-Lapp"]);
    assert_like_kubectl(&["cm", "-n", shop, "-l", "app", "-L", "app", "--sort-by=.metadata.labels.app"]);
    assert_like_kubectl(&["cm/c", "cm/a", "pod/b", "-n", shop, "--show-labels", "-o", "wide"]);

    let partly = get(&["cm/a", "cm/c", "pod/a", "-n", shop, "-oname", "--where=true"]).run();
    assert_eq!((partly.code, partly.stdout.as_str()), (1, "us/configmap/a\nus/configmap/c\n"), "{partly}");
    assert!(partly.stderr.contains("pod \"a\" not found"), "{partly}");
    assert!(get(&["cm/a", "b"]).fails().contains("either RESOURCE NAME"));
    assert!(get(&["cm", "--show-labels", "-ojson"]).fails().contains("--show-labels adds a column"));
}

fn install_in_categories(group: &str, kind: &str, categories: Value) {
    install_crd(us(), kind, group, "v1", json!([]));
    let name = format!("{}s.{group}", kind.to_lowercase());
    us().patch("crd", "", &name, &json!({"spec": {"names": {"categories": categories}}}));
}

#[test]
fn a_category_covers_the_custom_resources_that_only_some_members_have() {
    let shop = namespace("get-category");
    allow_group(us(), "toys.example");
    install_in_categories("toys.example", "Ball", json!(["playthings", "all"]));
    install_in_categories("toys.example", "Kite", json!(["playthings"]));
    create_custom(us(), "toys.example/v1", "Ball", shop, "red", json!({}));
    create_custom(us(), "toys.example/v1", "Kite", shop, "blue", json!({}));
    us().create(&pod(shop, "web", "web"));
    ask(shop, "rights", json!({"resources": [{"resource": "kites.toys.example", "optional": true}]})).complete();

    for category in ["playthings", "all"] {
        let expected = eventually("kubectl knows the category", || {
            let cache = format!("--cache-dir={}", pennant_testbed::scratch("discovery").display());
            let names = us().kubectl(["get", category, "-n", shop, "-oname", &cache]).run().stdout;
            holds(names.lines().count() == 2, &names).map(|()| names)
        });
        assert_eq!(get(&[category, "-n", shop, "-oname"]).ok().replace("us/", ""), expected);
    }

    install_in_categories("locked.example", "Safe", json!(["all"]));
    let refused = get(&["all", "-n", shop, "-oname"]).run();
    assert_eq!((refused.code, refused.stdout.lines().count()), (0, 2), "{refused}");
    assert!(refused.stderr.contains("may not list and watch safes.locked.example"), "{refused}");
}

#[test]
fn more_resources_than_one_query_holds_are_asked_in_turn() {
    let shop = namespace("get-many");
    us().create(&pod(shop, "first", "web"));
    us().create(&config_map(shop, "last", json!({})));
    let resources = "po,rc,svc,ds,deploy,rs,sts,hpa,cj,jobs,pvc,ing,netpol,pdb,quota,limits,cm";
    let printed = get(&[resources, "first", "last", "-n", shop, "-oname"]).ok();
    assert_eq!(printed, "us/pod/first\nus/configmap/last\n");
    assert!(get(&[resources, "-w"]).fails().contains("at most 16 resources"));
}

#[test]
fn only_a_cluster_that_is_away_can_be_ignored() {
    let shop = namespace("get-ignored");
    us().create(&config_map(shop, "a", json!({})));
    for (arguments, code, warning) in [
        (&["cm", "--cluster=us,dark"][..], 3, "cluster dark did not answer: NotJoined"),
        (&["cm", "--cluster=us,dark", "--ignore-missing"], 0, "cluster dark did not answer: NotJoined"),
        (
            &["cm", "--cluster=us", "--cluster=uz", "--ignore-missing"],
            3,
            "cluster uz did not answer: it is not registered",
        ),
        (&["cm,podz", "--ignore-missing"], 3, "did you mean pods?"),
    ] {
        let output = FLEET.pennant(["get", "-n", shop, "-l", "test", "-oname", "--timeout=2m"]).args(arguments).run();
        assert_eq!((output.code, output.stdout.as_str()), (code, "us/configmap/a\n"), "{arguments:?}: {output}");
        assert!(output.stderr.contains(warning), "{arguments:?}: {output}");
    }
}
