//! What survives when clusters stop matching, and when placements are renamed or deleted.

use pennant_testbed::{condition, consistently, holds};
use serde_json::{Value, json};

use crate::scene::*;

fn five_maps(namespace_name: &str, value: &str) -> Value {
    let maps = (0..5).map(|number| config_map(namespace_name, &format!("map-{number}"), value));
    json!({"clusterSelector": only_member(), "manifests": maps.chain([namespace(namespace_name)]).collect::<Vec<_>>()})
}

#[test]
fn most_clusters_leaving_is_held_until_it_is_confirmed() {
    group("exodus", 5);
    relabel(hub(), "eu-1", "exodus", "yes");
    (0..5).for_each(|number| relabel(hub(), &format!("exodus-{number}"), "exodus", "yes"));
    let mut spec = five_maps("exodus", "1");
    spec["clusterSelector"] = labelled("exodus", "yes");
    let placed = place("exodus", spec);
    placed.wait(|placement| placement["status"]["clusters"]["available"] == 6);

    // Half of them may go.
    (0..3).for_each(|number| relabel(hub(), &format!("exodus-{number}"), "exodus", "no"));
    placed.wait_for_works(3);
    relabel(hub(), "eu-1", "exodus", "no");
    let first = placed.says("RemovalHeld", "4 of 6 clusters stopped matching, so the Works of eu-1 are kept");
    assert_eq!(condition(&first, "Stalled")["status"], "True");
    relabel(hub(), "eu-1", "exodus", "yes");
    placed.ready();

    placed.change(json!({"clusterSelector": labelled("exodus", "typo")}));
    let second = placed.says("RemovalHeld", "6 of 6");
    placed.has_problems(&[("eu-1", "RemovalHeld"), ("exodus-3", "RemovalHeld"), ("exodus-4", "RemovalHeld")]);
    placed.confirm(&first);
    let survivors = || (placed.works().len(), uids(member(), &["cm"], "exodus").len());
    consistently(A_WHILE, "an old value confirms nothing", || holds(survivors() == (3, 5), json!(survivors())));

    placed.confirm(&second);
    placed.says("NoClusters", "");
    hub().wait_gone("work", &member().namespace, "exodus");
    placed.wait_for_works(0);
    assert_eq!(survivors(), (0, 0));
}

#[test]
fn renaming_deletes_nothing_whether_the_old_placement_goes_before_or_after_the_new_one_comes() {
    let old = place("rename-a", five_maps("rename", "1"));
    old.ready();
    let before = uids(member(), &["cm"], "rename");
    assert_eq!(before.len(), 5);

    // The new one comes late, with other content, and is kept from the cluster beyond the 10 s.
    old.delete();
    old.says("Deleting", "waiting 10 s");
    let mut spec = five_maps("rename", "2");
    spec["suspend"] = true.into();
    let new = place("rename-b", spec);
    old.says("Deleting", "keeping Works until placement rename-b has reached eu-1");
    assert_eq!(old.works().len(), 1);
    new.change(json!({"suspend": false}));
    hub().wait_gone("crp", "", "rename-a");
    new.ready();
    assert_eq!(uids(member(), &["cm"], "rename"), before);
    assert_eq!(member().get("cm", "rename", "map-0")["data"]["k"], "2");

    let newest = place("rename-c", five_maps("rename", "2"));
    new.delete();
    hub().wait_gone("crp", "", "rename-b");
    newest.ready();
    assert_eq!(uids(member(), &["cm"], "rename"), before);
}

#[test]
fn a_cluster_that_moves_keeps_its_work_until_the_next_placement_has_reached_it() {
    let clusters = group("moving", 2);
    let old = place("moving", for_group("moving", "1", json!({})));
    old.ready();
    let source = json!([{"kind": "ConfigMap", "namespace": "default", "name": "moved-files"}]);
    let new = place("moved", json!({"clusterSelector": labelled("group", "moved"), "manifestsFrom": source}));
    new.says("SourceMissing", "");
    clusters.iter().for_each(|cluster| relabel(hub(), cluster, "group", "moved"));
    old.has_problems(&[("moving-0", "HandingOver"), ("moving-1", "HandingOver")]);

    // What counts is how new the other placement was when the cluster left, not how new it is now.
    let later = json!([{"op": "replace", "path": "/status/removal/recent/0/time", "value": "2999-01-01T00:00:00Z"}]);
    hub().kubectl(["patch", "crp", "moving", "--subresource=status", "--type=json", "-p", &later.to_string()]).ok();
    old.wait_for_works(1);

    hub().create(&config_map("default", "moved-files", &config_map("default", "moving", "1").to_string()));
    new.ready();
    old.wait_for_works(0);
}

#[test]
fn deleting_a_placement_removes_its_objects_under_the_policy_that_it_had_last() {
    let names = ["gone", "kept", "orphaned", "kept-invalid"];
    let all @ [gone, kept, _, invalid] = names.map(|name| place(name, five_maps(name, "1")));
    all.iter().for_each(|placed| drop(placed.ready()));
    gone.delete();
    kept.change(json!({"policy": {"deletion": "None"}}));
    kept.delete();
    invalid.change(json!({"manifests": [{"apiVersion": "v1", "kind": "ConfigMap"}], "policy": {"deletion": "None"}}));
    invalid.says("InvalidSpec", "");
    invalid.delete();
    hub().kubectl(["delete", "crp", "orphaned", "--cascade=orphan", "--wait=false"]).ok();

    names.iter().for_each(|name| hub().wait_gone("crp", "", name));
    let survivors = all.map(|placed| (placed.works().len(), uids(member(), &["cm"], placed.name).len()));
    assert_eq!(survivors, [(0, 0), (0, 5), (1, 5), (0, 5)]);
}

#[test]
fn only_a_placement_with_the_same_objects_holds_up_a_deletion() {
    group("neighbours", 1);
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "both"}});
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}});
    let place_in = |name: &'static str, manifests: Value, suspend: bool| {
        let selector = labelled("group", "neighbours");
        place(
            name,
            json!({"clusterSelector": selector, "defaultNamespace": name, "manifests": manifests, "suspend": suspend}),
        )
    };
    let old = [place_in("apart", json!([map]), false), place_in("sharing", json!([role]), false)];
    old.iter().for_each(|placed| drop(placed.ready()));
    place_in("neighbour", json!([map, role]), true).says("Suspended", "");
    old.iter().for_each(|placed| placed.delete());
    hub().wait_gone("crp", "", "apart");
    old[1].says("Deleting", "until placement neighbour has reached");
}
