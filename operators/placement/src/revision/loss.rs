//! Records which objects the sources give, and works out what they have lost since.
//!
//! The record is in the status, so a loss is noticed even if it happened while the hub was down.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use pennant_api::placement::SourceGroup;
use pennant_manifest::Identity;
use pennant_runtime::Digest;

use super::content::Content;
use crate::source::{Origin, Source};

const MOST_GROUPS: usize = 500;
const MOST_HASHED: usize = 8000;
const HASH_DIGITS: usize = 8;
const SELECTOR: &str = "selector-";
const FILES: &str = "files-";

/// What sources have lost, leaving out the entries that were taken out of the spec.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub lost: usize,
    /// How many objects they gave before.
    pub total: usize,
    /// The hub namespaces in which an unchanged selector has lost objects. `None` if that is not on record.
    pub namespaces: Option<BTreeSet<String>>,
    /// A file that has lost objects, and is there with none at all.
    pub emptied_file: Option<String>,
    /// An edited selector has lost objects, and finds none at all.
    pub has_emptied_selector: bool,
    /// An entry was taken out of the spec, or part of one was excluded.
    pub has_fewer_entries: bool,
}

/// The hash that an object is recorded under. `fallback` is the namespace of one that names none.
pub fn hash(object: &Identity, fallback: &str) -> String {
    let namespace = if object.namespace.is_empty() { fallback } else { &object.namespace };
    Digest::of_json(&(&object.group, &object.kind, namespace, &object.name)).short()
}

pub fn hashes(group: &SourceGroup) -> impl Iterator<Item = &str> {
    (0..group.objects.len() / HASH_DIGITS).filter_map(|at| group.objects.get(at * HASH_DIGITS..(at + 1) * HASH_DIGITS))
}

pub fn record(sources: &[Source], fallback: &str) -> Vec<SourceGroup> {
    let mut groups = group(sources, fallback, true);
    if groups.len() > MOST_GROUPS {
        groups = group(sources, fallback, false);
    }
    let keeps_hashes = groups.values().map(BTreeSet::len).sum::<usize>() <= MOST_HASHED;
    let stored = |((entry, within), hashes): ((String, String), BTreeSet<String>)| SourceGroup {
        entry,
        within,
        count: hashes.len().try_into().unwrap_or(u32::MAX),
        objects: if keeps_hashes { hashes.into_iter().collect() } else { String::new() },
    };
    groups.into_iter().map(stored).collect()
}

/// By entry, and if `is_fine` by file or namespace too. An entry or file without objects has a group all the same.
fn group(sources: &[Source], fallback: &str, is_fine: bool) -> BTreeMap<(String, String), BTreeSet<String>> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for Source { origin, objects } in sources {
        let Some(entry) = entry_of(origin) else { continue };
        let within = |object: Option<&Identity>| match (origin, object) {
            _ if !is_fine => String::new(),
            (Origin::File { key, .. }, _) => key.clone(),
            (_, Some(object)) if object.is("", "Namespace") => object.name.clone(),
            (_, object) => object.map(|object| object.namespace.clone()).unwrap_or_default(),
        };
        if objects.is_empty() {
            groups.entry((entry.clone(), within(None))).or_default();
        }
        for object in objects.iter().map(|object| &object.identity) {
            groups.entry((entry.clone(), within(Some(object)))).or_default().insert(hash(object, fallback));
        }
    }
    groups
}

fn entry_of(origin: &Origin) -> Option<String> {
    match origin {
        Origin::Selector(entry) => Some(format!("{SELECTOR}{}", entry.short())),
        Origin::File { entry, .. } => Some(format!("{FILES}{}", entry.short())),
        Origin::Manifests => None,
    }
}

impl Loss {
    /// An object that has moved to another source, or into the spec, is not lost. Nor is one that an edit has `excluded`.
    pub fn between(
        before: &[SourceGroup],
        now: &[SourceGroup],
        sources: &[Source],
        excluded: &BTreeSet<Identity>,
        content: &Content,
    ) -> Self {
        let mut loss =
            Self { namespaces: if before.is_empty() { None } else { Some(BTreeSet::new()) }, ..Self::default() };
        if before == now {
            return loss;
        }
        let fallback = content.fallback_namespace();
        let all = content.objects.iter().chain(&content.hooks);
        let present: HashSet<_> = all.map(|object| hash(&object.identity, fallback)).collect();
        let excluded_hashes: HashSet<_> = excluded.iter().map(|object| hash(object, fallback)).collect();
        let entries = |groups| <[SourceGroup]>::iter(groups).map(|group| group.entry.as_str()).collect::<HashSet<_>>();
        let old_entries = entries(before);
        let entries = entries(now);
        // An entry that is gone was edited, rather than taken out, if one of its sort is new.
        let new_groups = |sort| now.iter().filter(move |group: &&SourceGroup| group.entry.starts_with(sort));
        let new_groups = |sort| new_groups(sort).filter(|group| !old_entries.contains(group.entry.as_str()));
        for group in before {
            let sort = if group.entry.starts_with(SELECTOR) { SELECTOR } else { FILES };
            let is_unchanged = entries.contains(group.entry.as_str());
            if !is_unchanged && new_groups(sort).next().is_none() {
                loss.has_fewer_entries = true;
                continue;
            }
            let is_edited_selector = sort == SELECTOR && !is_unchanged;
            let is_in_excluded_namespace =
                excluded.iter().any(|object| object.is("", "Namespace") && object.name == group.within);
            let (gone, left_out) = if group.objects.is_empty() {
                let successors = now.iter().filter(|new| new.entry == group.entry && new.within == group.within);
                let successors = successors.chain(new_groups(sort).filter(|_| !is_unchanged));
                (group.count.saturating_sub(successors.map(|new| new.count).sum()) as usize, excluded.len())
            } else {
                let gone = || hashes(group).filter(|hash| !present.contains(*hash));
                (gone().count(), gone().filter(|hash| excluded_hashes.contains(*hash)).count())
            };
            let spelled_out = match (is_edited_selector, is_in_excluded_namespace) {
                (false, _) => 0,
                (true, true) => gone,
                (true, false) => left_out.min(gone),
            };
            let lost = gone - spelled_out;
            loss.has_fewer_entries |= spelled_out > 0;
            loss.total += (group.count as usize).saturating_sub(spelled_out);
            loss.lost += lost;
            if lost == 0 {
                continue;
            }
            match (sort, is_unchanged) {
                (SELECTOR, true) => loss.namespaces.get_or_insert_default().extend([group.within.clone()]),
                (SELECTOR, false) => loss.has_emptied_selector |= new_groups(sort).any(|new| new.count == 0),
                _ => loss.emptied_file = loss.emptied_file.or_else(|| emptied_file(group, sources)),
            }
        }
        loss
    }
}

fn emptied_file(group: &SourceGroup, sources: &[Source]) -> Option<String> {
    let is_it = |origin: &Origin| {
        matches!(origin, Origin::File { key, .. } if *key == group.within)
            && entry_of(origin).as_ref() == Some(&group.entry)
    };
    sources
        .iter()
        .find(|source| source.objects.is_empty() && is_it(&source.origin))
        .map(|source| source.origin.to_string())
}

#[cfg(test)]
mod tests {
    use pennant_api::placement::PlacementSpec;
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    fn source(origin: Origin, names: &str) -> Source {
        Source { origin, objects: names.split_whitespace().map(|name| object(name, json!({}), false)).collect() }
    }

    fn file(holder: &str, key: &str, names: &str) -> Source {
        source(Origin::File { entry: Digest::of(holder), holder: holder.into(), key: key.into() }, names)
    }

    fn selector(labels: &str, names: &str) -> Source {
        source(Origin::Selector(Digest::of(labels)), names)
    }

    fn loss(before: &[Source], now: &[Source]) -> Loss {
        loss_excluding(before, now, "")
    }

    fn loss_excluding(before: &[Source], now: &[Source], names: &str) -> Loss {
        let content = Content::new(&PlacementSpec::default(), now).unwrap();
        let excluded = selector("", names).objects.iter().map(|object| object.identity.clone()).collect();
        Loss::between(&record(before, "default"), &record(now, "default"), now, &excluded, &content)
    }

    fn counts(before: &[Source], now: &[Source]) -> (usize, usize) {
        let Loss { lost, total, .. } = loss(before, now);
        (lost, total)
    }

    #[test]
    fn new_objects_do_not_make_up_for_lost_ones() {
        assert_eq!(counts(&[file("x", "k", "a b c")], &[file("x", "k", "a d e f")]), (2, 3));
    }

    #[test]
    fn an_object_that_moves_to_another_source_or_into_the_spec_is_not_lost() {
        let moved = [file("x", "k", "a"), file("y", "k", "b"), source(Origin::Manifests, "c")];
        assert_eq!(counts(&[file("x", "k", "a b c")], &moved), (0, 3));
    }

    #[test]
    fn an_entry_that_is_taken_out_is_no_loss_but_one_that_is_edited_is() {
        let before = [file("x", "k", "a"), file("y", "k", "b c d")];
        assert_eq!(counts(&before, &[file("x", "k", "a")]), (0, 1));
        assert_eq!(counts(&before, &[file("x", "k", "a"), file("z", "k", "e")]), (3, 4));
    }

    #[test]
    fn a_file_that_is_emptied_is_named_but_not_one_that_always_was() {
        let before = [file("x", "full", "a b"), file("x", "single", "c"), file("x", "notes", "")];
        let emptied = loss(&before, &[file("x", "full", "a b"), file("x", "single", ""), file("x", "notes", "")]);
        assert_eq!(emptied.emptied_file.as_deref(), Some("x, key single"));
        let pruned = loss(&before, &[file("x", "full", "a"), file("x", "single", "c"), file("x", "notes", "")]);
        assert_eq!((pruned.lost, pruned.emptied_file), (1, None));
    }

    #[test]
    fn a_selector_that_finds_nothing_is_noted_only_after_an_edit() {
        assert!(loss(&[selector("shop", "a")], &[selector("shpo", "")]).has_emptied_selector);
        assert!(!loss(&[selector("shop", "a")], &[selector("shop", "")]).has_emptied_selector);
    }

    #[test]
    fn a_new_exclusion_spells_out_only_its_own_loss_and_an_old_one_none() {
        let before = [selector("shop", "a b c d")];
        let lost = |now| loss_excluding(&before, &[now], "a b c").lost;
        let edits = [selector("edited", "d"), selector("edited", ""), selector("shop", "d")];
        assert_eq!(edits.map(lost), [0, 1, 3]);
    }

    #[test]
    fn a_record_stays_small_and_still_counts() {
        let files =
            |count: usize| (0..count).map(|at| file("x", &at.to_string(), &format!("o{at}"))).collect::<Vec<_>>();
        let before = files(MOST_HASHED + 1);
        assert!(json!(record(&before, "default")).to_string().len() < 100);
        assert_eq!(counts(&before, &files(MOST_GROUPS + 1)), (MOST_HASHED - MOST_GROUPS, MOST_HASHED + 1));
    }
}
