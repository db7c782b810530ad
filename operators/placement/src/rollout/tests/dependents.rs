//! Which dependents the removal of the placement `shop` from a cluster waits for.

use std::sync::Arc;

use pennant_runtime::Key;
use serde_json::json;

use crate::{
    fixtures::{at, member, placement, work},
    placement::Placement,
    rollout::deletion::{OtherPlacement, dependents_among},
    work::WorkSummary,
};

fn depending(name: &str, dependency: &str) -> Placement {
    Placement { key: Key::new("", name), ..placement(json!({"dependsOn": [{"name": dependency}]})) }
}

fn deleted(mut placement: Placement) -> Placement {
    placement.metadata.deletion_timestamp = Some(at(1).utc);
    placement
}

/// `shop` depends on `base`.
fn awaited<const N: usize>(others: [Placement; N], works: &[WorkSummary]) -> Vec<String> {
    let others = others.map(Arc::new);
    let find = |key: &Key| {
        let placement = others.iter().find(|other| other.key == *key)?.clone();
        Some(OtherPlacement { placement, intent: None })
    };
    let works: Vec<_> = works.iter().cloned().map(Arc::new).collect();
    let dependents = dependents_among(&deleted(depending("shop", "base")), &member("eu"), &works, find);
    let word = |is_leaving| if is_leaving { "leaves" } else { "stays" };
    dependents.iter().map(|dependent| format!("{} {}", dependent.name, word(dependent.is_leaving))).collect()
}

#[test]
fn only_dependents_with_works_on_the_cluster_count() {
    let others =
        [depending("a", "shop"), deleted(depending("b", "shop")), depending("away", "shop"), depending("c", "a")];
    let works = ["b", "a", "a", "c", "shop", "orphan"].map(work);
    assert_eq!(awaited(others, &works), ["a stays", "b leaves"]);
}

#[test]
fn a_deleted_work_counts_even_when_its_placement_is_gone() {
    let work = WorkSummary { terminating: true, depended_on: [Key::new("", "shop")].into(), ..work("app") };
    assert_eq!(awaited([], &[work]), ["app leaves"]);
}

#[test]
fn placements_that_leave_in_a_cycle_do_not_wait_for_each_other() {
    let base = || deleted(depending("base", "app"));
    assert_eq!(awaited([base(), depending("app", "shop")], &[work("app")]), ["app stays"]);
    assert_eq!(awaited([base(), deleted(depending("app", "shop"))], &[work("app")]), [""; 0]);
}

#[test]
fn a_placement_that_blocks_its_successor_waits_only_for_dependents_that_stay() {
    let successor = WorkSummary { rivals: [Key::new("", "shop")].into(), ..work("next") };
    let others = [depending("a", "shop"), deleted(depending("b", "shop"))];
    assert_eq!(awaited(others, &[work("a"), work("b"), successor]), ["a stays"]);
}
