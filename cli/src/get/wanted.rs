//! The resources and names that the arguments ask for.

use anyhow::{Context, ensure};

use super::collect::Row;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// A resource, or a category that has not been written out yet.
    pub resource: String,
    /// Empty for all of its objects.
    pub names: Vec<String>,
    /// It stands for a category, so a cluster need not serve it.
    pub optional: bool,
    /// Only `all` asked for this custom resource, so a cluster may refuse it without changing the exit status.
    pub may_be_refused: bool,
}

/// One name, and the resources of which one should have it.
pub struct Named {
    pub resources: String,
    pub name: String,
}

/// Reads `pods,svc`, `pods a b` and `pod/a svc/b`.
pub fn named(first: &str, others: &[String]) -> anyhow::Result<Vec<Named>> {
    const ONE_FORM: &str = "give either RESOURCE NAME NAME… or RESOURCE/NAME RESOURCE/NAME…";
    let mut named = Vec::new();
    if first.contains('/') {
        for argument in std::iter::once(first).chain(others.iter().map(String::as_str)) {
            let (resources, name) = argument.split_once('/').context(ONE_FORM)?;
            named.push(Named { resources: resources.into(), name: name.into() });
        }
    } else {
        ensure!(!others.iter().any(|name| name.contains('/')), ONE_FORM);
        named.extend(others.iter().map(|name| Named { resources: first.into(), name: name.clone() }));
    }
    ensure!(named.iter().all(|named| !named.name.is_empty()), "the name is empty");
    Ok(named)
}

/// Each resource once, with its names.
pub fn resources(first: &str, named: &[Named]) -> anyhow::Result<Vec<Wanted>> {
    let mut lists: Vec<_> = named.iter().map(|named| (named.resources.as_str(), Some(&named.name))).collect();
    if lists.is_empty() {
        lists.push((first, None));
    }
    let mut wanted = Vec::new();
    for (listed, name) in lists {
        for resource in listed.split(',') {
            ensure!(!resource.is_empty(), "{listed:?} has an empty resource; write them as pods,services");
            let names = name.into_iter().cloned().collect();
            add(&mut wanted, Wanted { resource: resource.into(), names, ..Wanted::default() });
        }
    }
    Ok(wanted)
}

/// Merges it into the entry for the same resource, if there is one.
pub fn add(wanted: &mut Vec<Wanted>, new: Wanted) {
    let Some(known) = wanted.iter_mut().find(|known| known.resource == new.resource) else { return wanted.push(new) };
    known.optional &= new.optional;
    known.may_be_refused &= new.may_be_refused;
    for name in new.names {
        if !known.names.contains(&name) {
            known.names.push(name);
        }
    }
}

pub fn is_one_object(wanted: &[Wanted]) -> bool {
    matches!(wanted, [only] if only.names.len() == 1)
}

/// Keeps the rows that were asked for, each cluster's in the order of the names.
pub fn select(wanted: &[Wanted], mut rows: Vec<Row>) -> Vec<Row> {
    let position = |row: &Row| {
        let names = &wanted.get(row.object.resource)?.names;
        if names.is_empty() { Some(0) } else { names.iter().position(|name| *name == row.object.name) }
    };
    rows.retain(|row| position(row).is_some());
    rows.sort_by_cached_key(|row| (row.cluster.clone(), position(row)));
    rows
}

impl Named {
    /// Whether a row answers it. One that a category brought answers any name that it has.
    pub fn is_among(&self, wanted: &[Wanted], rows: &[Row]) -> bool {
        let is_listed = |resource: &str| self.resources.split(',').any(|listed| listed == resource);
        let has_category = self.resources.split(',').any(|listed| wanted.iter().all(|known| known.resource != listed));
        let resource = |row: &Row| wanted.get(row.object.resource).map_or("", |wanted| &wanted.resource);
        rows.iter().any(|row| row.object.name == self.name && (has_category || is_listed(resource(row))))
    }
}
