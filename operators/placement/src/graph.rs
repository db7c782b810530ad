//! Which placements depend on which: the cycles among them, and whom a change concerns.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use pennant_runtime::Key;

use crate::placement::Placement;

/// `spec.dependsOn` of all placements, in both directions. A name in it need not exist.
#[derive(Default)]
pub struct Graph {
    nodes: HashMap<Key, Node>,
    dependents: HashMap<Key, BTreeSet<Key>>,
}

#[derive(PartialEq)]
struct Node {
    uid: String,
    generation: i64,
    is_deleted: bool,
    dependencies: Vec<Key>,
}

impl Graph {
    /// Takes in a placement, or that it is gone, and returns the others that must look again.
    pub fn update(&mut self, key: &Key, placement: Option<&Placement>) -> BTreeSet<Key> {
        let node = placement.map(|placement| Node {
            uid: placement.metadata.uid.clone(),
            generation: placement.metadata.generation,
            is_deleted: placement.is_deleted(),
            dependencies: placement.dependencies().collect(),
        });
        if self.nodes.get(key) == node.as_ref() {
            return BTreeSet::new();
        }
        // Any of those that lead here may have gained or lost a cycle.
        let mut concerned = self.all_dependents(key);
        for dependency in self.nodes.remove(key).into_iter().flat_map(|old| old.dependencies) {
            if let Some(dependents) = self.dependents.get_mut(&dependency) {
                dependents.remove(key);
                if dependents.is_empty() {
                    self.dependents.remove(&dependency);
                }
            }
            concerned.insert(dependency);
        }
        if let Some(node) = node {
            for dependency in &node.dependencies {
                self.dependents.entry(dependency.clone()).or_default().insert(key.clone());
                concerned.insert(dependency.clone());
            }
            self.nodes.insert(key.clone(), node);
        }
        concerned.retain(|other| other != key && self.nodes.contains_key(other));
        concerned
    }

    pub fn dependents(&self, key: &Key) -> impl Iterator<Item = &Key> {
        self.dependents.get(key).into_iter().flatten()
    }

    pub fn dependencies(&self, key: &Key) -> &[Key] {
        self.nodes.get(key).map_or(&[], |node| &node.dependencies)
    }

    fn all_dependents(&self, key: &Key) -> BTreeSet<Key> {
        let mut found = BTreeSet::new();
        let mut open = vec![key];
        while let Some(key) = open.pop() {
            open.extend(self.dependents(key).filter(|&dependent| found.insert(dependent.clone())));
        }
        found
    }
}

/// A shortest chain of dependencies that leads `from` a placement `to` another or itself, with both ends.
pub fn chain(from: &Placement, to: &Key, find: impl Fn(&Key) -> Option<Arc<Placement>>) -> Option<Vec<Key>> {
    let mut reached_from = HashMap::<Key, Key>::new();
    let mut open: VecDeque<_> = from.dependencies().map(|next| (from.key.clone(), next)).collect();
    while let Some((previous, key)) = open.pop_front() {
        if key == *to {
            let mut chain = vec![key];
            chain.extend(std::iter::successors(Some(&previous), |key| reached_from.get(key)).cloned());
            chain.reverse();
            return Some(chain);
        }
        if key == from.key || reached_from.contains_key(&key) {
            continue;
        }
        if let Some(placement) = find(&key) {
            open.extend(placement.dependencies().map(|next| (key.clone(), next)));
        }
        reached_from.insert(key, previous);
    }
    None
}

/// A deleted placement waits for no dependency, so it closes no cycle.
pub fn check_for_cycle(placement: &Placement, find: impl Fn(&Key) -> Option<Arc<Placement>>) -> Result<(), String> {
    if placement.is_deleted() {
        return Ok(());
    }
    let find_live = |key: &Key| find(key).filter(|other| !other.is_deleted());
    let Some(cycle) = chain(placement, &placement.key, find_live) else { return Ok(()) };
    let names: Vec<_> = cycle.iter().map(|key| key.name.as_str()).collect();
    Err(format!("spec.dependsOn has a cycle: {}; remove one of these dependencies", names.join(" -> ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{at, placement};

    /// Placements with one letter for a name, and those of their dependencies after it.
    fn node(letters: &str) -> Placement {
        let depends_on: Vec<_> = letters.chars().skip(1).map(|name| json!({"name": name})).collect();
        Placement { key: Key::new("", &letters[..1]), ..placement(json!({"dependsOn": depends_on})) }
    }

    fn cycle(placements: Vec<Placement>) -> Option<String> {
        let all: Vec<_> = placements.into_iter().map(Arc::new).collect();
        let cause = check_for_cycle(&all[0], |key| all.iter().find(|other| other.key == *key).cloned()).err()?;
        Some(cause.split([':', ';']).nth(1)?.trim().to_owned())
    }

    fn cycle_in(nodes: &str) -> Option<String> {
        cycle(nodes.split(' ').map(node).collect())
    }

    #[test]
    fn the_shortest_cycle_is_spelled_out() {
        assert_eq!(cycle_in("aa").unwrap(), "a -> a");
        assert_eq!(cycle_in("ab bc ca").unwrap(), "a -> b -> c -> a");
        assert_eq!(cycle_in("abd bc ca da").unwrap(), "a -> d -> a");
    }

    #[test]
    fn a_diamond_a_missing_name_and_the_cycle_of_others_are_no_cycle() {
        assert_eq!(["abc bd cd d", "ax", "ab bc cb"].map(cycle_in), [None, None, None]);
    }

    #[test]
    fn deleting_a_placement_opens_its_cycle() {
        let deleted = |letters| {
            let mut placement = node(letters);
            placement.metadata.deletion_timestamp = Some(at(1).utc);
            placement
        };
        assert_eq!(cycle(vec![node("ab"), deleted("ba")]), None);
        assert_eq!(cycle(vec![deleted("aa")]), None);
    }

    #[test]
    fn an_edit_concerns_all_that_lead_to_it_and_its_dependencies_before_and_after() {
        let mut graph = Graph::default();
        let mut update = |letters: &str| {
            let placement = node(letters);
            graph.update(&placement.key, Some(&placement)).into_iter().map(|key| key.name).collect::<String>()
        };
        for letters in ["ab", "bc", "cd", "de", "e", "f", "z"] {
            update(letters);
        }
        assert_eq!(update("cd"), "", "only its status has changed");
        assert_eq!(update("cfx"), "abdf");
        assert_eq!(update("d"), "e");
    }

    #[test]
    fn nothing_is_kept_of_placements_that_are_gone() {
        let mut graph = Graph::default();
        let placement = node("abb");
        graph.update(&placement.key, Some(&placement));
        graph.update(&placement.key, None);
        assert!(graph.nodes.is_empty() && graph.dependents.is_empty());
    }
}
