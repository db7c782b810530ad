//! The referee's promises about `dependsOn`: a dependent arrives on a member after its dependency, and leaves before.

use std::collections::{BTreeMap, BTreeSet};

use pennant_api::{placement::CONFIRM_REMOVAL_ANNOTATION, work::UNWANTED_SINCE_ANNOTATION};
use pennant_store::is_terminating;
use serde_json::Value;

use crate::{
    content::{DependsOn, PLACEMENTS, Placement, Source, other},
    fleet::Fleet,
    history::MEMBERS,
    objects::{condition, is_in_conflict_with, is_true, manifests},
};

/// A member, and a placement's Work there.
type Place = (&'static str, &'static str);

#[derive(Default)]
pub struct Order {
    /// The Works whose placement depended on the other one when they were last live.
    dependents: BTreeSet<Place>,
    /// What the placements were at the hub's last whole pass.
    at_last_pass: BTreeMap<&'static str, Placement>,
}

/// The hub before a pass. It is empty while no placement has a dependency.
#[derive(Default)]
pub struct Before {
    works: BTreeMap<Place, Value>,
    with_dependency: BTreeSet<&'static str>,
    confirmed: BTreeSet<&'static str>,
}

/// How often there was something to judge.
#[derive(Default)]
pub struct Judged {
    pub deliveries: usize,
    /// Of a dependency that is no longer wanted on a member: it was kept, or went in its turn.
    pub removals: usize,
}

fn places() -> impl Iterator<Item = Place> {
    MEMBERS.into_iter().flat_map(|member| PLACEMENTS.map(|name| (member, name)))
}

impl Order {
    pub fn before_pass(&mut self, fleet: &Fleet) -> Before {
        let mut before = Before::default();
        for name in PLACEMENTS {
            let Some(stored) = fleet.placement(name) else { continue };
            if stored["spec"]["dependsOn"][0]["name"] == other(name) {
                before.with_dependency.insert(name);
            }
            if stored["metadata"]["annotations"][CONFIRM_REMOVAL_ANNOTATION].is_string() {
                before.confirmed.insert(name);
            }
        }
        for place @ (member, name) in places() {
            match fleet.work(member, name) {
                Some(work) if is_terminating(work) && was_deleted_by_its_placement(work) => {}
                Some(_) if before.with_dependency.contains(name) => drop(self.dependents.insert(place)),
                _ => drop(self.dependents.remove(&place)),
            }
        }
        if !self.dependents.is_empty() || fleet.placements.values().any(|placement| placement.depends_on.is_some()) {
            before.works = places().filter_map(|place| Some((place, fleet.work(place.0, place.1)?.clone()))).collect();
        }
        before
    }

    pub fn after_pass(&mut self, before: &Before, fleet: &Fleet, is_whole: bool) -> Result<Judged, String> {
        let mut judged = Judged::default();
        for place @ (member, name) in places() {
            let Some(work) = fleet.work(member, name) else { continue };
            let earlier = before.works.get(&place).filter(|earlier| !is_terminating(earlier));
            let placement = fleet.placements.get(name);
            let is_wanted = placement.is_some_and(|placement| placement.selects(fleet.members[member].env));
            if earlier.is_some() && !is_wanted && self.dependents.contains(&(member, other(name))) {
                judged.removals += 1;
                if is_terminating(work) && !may_go_first(before, place, work) {
                    return Err(format!("placement {name} left {member} before its dependent"));
                }
            }
            let is_delivered = !is_terminating(work) && earlier.is_none_or(|had| manifests(had) != manifests(work));
            if is_delivered && let Some(depends_on) = placement.and_then(|placement| placement.depends_on) {
                judged.deliveries += 1;
                if !self.is_met(depends_on, before, fleet, (member, other(name))) {
                    return Err(format!("placement {name} changed {member} ahead of its dependency"));
                }
            }
        }
        if is_whole {
            self.at_last_pass.clone_from(&fleet.placements);
        }
        Ok(judged)
    }

    fn is_met(&self, depends_on: DependsOn, before: &Before, fleet: &Fleet, place @ (member, name): Place) -> bool {
        let dependency = fleet.placements.get(name);
        if depends_on == DependsOn::Itself || dependency.is_some_and(Placement::depends_on_other) {
            return false;
        }
        let Some(dependency) = dependency.filter(|dependency| dependency.selects(fleet.members[member].env)) else {
            return depends_on == DependsOn::OtherIfThere;
        };
        let Some(work) = before.works.get(&place).filter(|work| !is_terminating(work)) else { return false };
        let has = |placement: &Placement| manifests(work) == placement.content.manifests();
        // The hub may not have read a file yet that has changed since its last pass.
        let has_last_file = dependency.source == Source::ConfigMap && self.at_last_pass.get(name).is_some_and(has);
        let only_prunes = condition(work, "Applied").is_some_and(|applied| applied["reason"] == "Pruning");
        let is_available = (is_true(work, "Applied") || only_prunes) && is_true(work, "Available");
        dependency.source != Source::Misspelt
            && dependency.depends_on.is_none()
            && (has(dependency) || has_last_file)
            && (is_available || is_in_conflict_with(work, other(name)))
    }
}

/// The dependent is still there, and the dependency's Work has been deleted all the same.
fn may_go_first(before: &Before, (member, name): Place, work: &Value) -> bool {
    let is_cycle = before.with_dependency.len() == PLACEMENTS.len();
    let blocks_dependent = before.works.get(&(member, other(name))).is_some_and(|its| is_in_conflict_with(its, name));
    work["spec"]["policy"]["deletion"] == "None" || before.confirmed.contains(name) || is_cycle || blocks_dependent
}

fn was_deleted_by_its_placement(work: &Value) -> bool {
    work["metadata"]["annotations"][UNWANTED_SINCE_ANNOTATION].is_string()
}
