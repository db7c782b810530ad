//! Chooses the groups that a person is shown, also where nearly every cluster differs from the others.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use pennant_api::diff::{Action, Change, Group, Selection};
use serde_json::json;

/// With more groups than this, what they have in common is said once.
const MOST_WHOLE: usize = 5;
const MOST_SHOWN: usize = 20;

pub struct Shown {
    pub groups: Vec<Group>,
    /// The clusters of the groups that are left out.
    pub rest: Vec<String>,
}

/// What can do most harm is the last to be left out.
pub fn choose(groups: &[Group]) -> Shown {
    let mut groups = if groups.len() > MOST_WHOLE { by_change(groups) } else { groups.to_vec() };
    groups.sort_by_key(|group| {
        let is_harmful = |change: &Change| matches!(change.action, Action::Delete | Action::Recreate | Action::Hold);
        let loses = group.selection == Selection::Lost || group.forecast.changes.iter().any(is_harmful);
        Reverse((group.forecast.has_refusals(), loses, group.clusters.len()))
    });
    let rest = groups.split_off(MOST_SHOWN.min(groups.len()));
    groups.sort_by_key(|group| (!group.is_changed(), Reverse(group.clusters.len())));
    let rest: BTreeSet<_> = rest.into_iter().flat_map(|group| group.clusters).collect();
    Shown { groups, rest: rest.into_iter().collect() }
}

/// Each change once, under all the clusters that have it. A cluster may then be in several groups.
fn by_change(groups: &[Group]) -> Vec<Group> {
    let is_whole = |group: &&Group| group.forecast.changes_omitted > 0 || !group.forecast.has_changes();
    let mut changes = Vec::<(Selection, &Change, Vec<&String>)>::new();
    let mut positions = HashMap::new();
    for group in groups.iter().filter(|group| !is_whole(group)) {
        for change in &group.forecast.changes {
            let position = *positions.entry(json!((group.selection, change)).to_string()).or_insert_with(|| {
                changes.push((group.selection, change, Vec::new()));
                changes.len() - 1
            });
            changes[position].2.extend(&group.clusters);
        }
    }
    let mut merged: Vec<_> = groups.iter().filter(is_whole).cloned().collect();
    let mut positions = HashMap::new();
    for (selection, change, mut clusters) in changes {
        clusters.sort();
        let position = *positions.entry((selection as u8, clusters)).or_insert_with_key(|(_, clusters)| {
            merged.push(Group { clusters: clusters.iter().copied().cloned().collect(), selection, ..Group::default() });
            merged.len() - 1
        });
        merged[position].forecast.changes.push(change.clone());
    }
    merged
}

#[cfg(test)]
mod tests {
    use pennant_api::diff::Forecast;

    use super::*;

    #[test]
    fn where_every_cluster_differs_the_common_changes_are_shown_once_and_a_deletion_is_never_left_out() {
        let change = |action, name: &str| Change { action, name: name.into(), ..Change::default() };
        let group = |number| {
            let own = change(if number == 299 { Action::Delete } else { Action::Update }, &format!("own-{number}"));
            let forecast = Forecast::of(vec![change(Action::Update, "common"), own]);
            Group { clusters: vec![format!("eu-{number}")], forecast, ..Group::default() }
        };
        let Shown { groups, rest } = choose(&(0..300).map(group).collect::<Vec<_>>());
        assert_eq!(
            (groups[0].clusters.len(), &groups[0].forecast.changes[..]),
            (300, &[change(Action::Update, "common")][..])
        );
        assert_eq!(groups[1].forecast.changes, [change(Action::Delete, "own-299")]);
        assert_eq!((groups.len(), rest.len()), (20, 281));
    }
}
