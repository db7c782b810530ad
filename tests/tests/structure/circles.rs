//! Imports go one way.

use std::collections::{BTreeMap, BTreeSet};

use pennant_testbed::modules::{Module, product_crates};

use crate::imports::{self, Path};

type Graph = BTreeMap<Path, BTreeSet<Path>>;

/// Which siblings each module uses, counting everything within either of them.
fn among_siblings(root: &Module) -> Graph {
    let mut graph = Graph::new();
    for (user, used) in imports::of_crate(root) {
        // An old name is exported from where it was, and is built on what replaced it.
        for used in used.iter().filter(|used| used.last().is_none_or(|name| name != "deprecated")) {
            if let Some(fork) = user.iter().zip(used).position(|(ours, theirs)| ours != theirs) {
                graph.entry(user[..=fork].to_vec()).or_default().insert(used[..=fork].to_vec());
            }
        }
    }
    graph
}

/// Each module that can reach itself, with a shortest way round.
fn circles(graph: &Graph) -> Vec<String> {
    let circle_from = |start: &Path| {
        let mut seen = BTreeSet::new();
        let mut ways = std::collections::VecDeque::from([(start, start.join("/"))]);
        while let Some((module, way)) = ways.pop_front() {
            for next in graph.get(module).into_iter().flatten().filter(|next| seen.insert(*next)) {
                let way = format!("{way} -> {}", next.join("/"));
                if next == start {
                    return Some(way);
                }
                ways.push_back((next, way));
            }
        }
        None
    };
    graph.keys().filter_map(circle_from).collect()
}

#[test]
fn no_sibling_modules_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for folder in product_crates().into_iter().chain(["tests".into()]) {
        let graph = among_siblings(&Module::of_crate(&folder));
        assert!(!graph.is_empty(), "no imports were found in {folder}");
        found.extend(circles(&graph).into_iter().map(|circle| format!("{folder}: {circle}")));
    }
    assert!(found.is_empty(), "{found:#?}");
}

fn module(path: &str, source: &str, children: Vec<Module>) -> Module {
    let path = path.split_terminator('/').map(str::to_owned).collect();
    Module { path, syntax: syn::parse_file(source).unwrap(), children }
}

#[test]
fn a_circle_through_a_re_export_and_a_child_is_found() {
    let inner = module("b/inner", "fn f() { super::super::a::g() }", vec![]);
    let children = vec![module("a", "use crate::B;", vec![]), module("b", "pub struct B;", vec![inner])];
    let root = module("", "pub use b::B;", children);
    assert_eq!(circles(&among_siblings(&root)), ["a -> b -> a", "b -> a -> b"]);
}

#[test]
fn a_tests_import_makes_no_circle() {
    let a = module("a", "#[cfg(test)] mod tests { use crate::b::B; }", vec![]);
    let root = module("", "", vec![a, module("b", "use crate::a::A;", vec![])]);
    assert_eq!(circles(&among_siblings(&root)), [""; 0]);
}
