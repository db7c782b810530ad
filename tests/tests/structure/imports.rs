//! Finds which modules of a crate each module uses.

use std::collections::{BTreeMap, BTreeSet};

use pennant_testbed::modules::{Module, is_for_tests};
use syn::{
    Item, UseTree,
    visit::{self, Visit},
};

/// A module or an item, from the crate's root.
pub type Path = Vec<String>;

/// For each module, the modules that define what it names. Re-exports are followed to their origin.
pub fn of_crate(root: &Module) -> BTreeMap<Path, BTreeSet<Path>> {
    let modules = std::iter::once(root).chain(root.descendants());
    let mentions: BTreeMap<_, _> =
        modules.map(|module| (module.path.clone(), Mentions::in_file(&module.syntax))).collect();
    let used_by = |(module, found): (&Path, &Mentions)| {
        (module.clone(), found.paths.iter().filter_map(|path| origin(&mentions, module, path)).collect())
    };
    mentions.iter().map(used_by).collect()
}

/// The module that defines `path`, as it is written in `module`. `None` for what is not of this crate.
fn origin(all: &BTreeMap<Path, Mentions>, module: &Path, path: &[String]) -> Option<Path> {
    let mut here = module.clone();
    for (position, segment) in path.iter().enumerate() {
        let child = [&here[..], std::slice::from_ref(segment)].concat();
        match segment.as_str() {
            "crate" => here.clear(),
            "super" => drop(here.pop()),
            "self" => {}
            _ if all.contains_key(&child) => here = child,
            name => {
                // `use watcher::watcher` names another crate, and not itself.
                return match all[&here].imported.get(name).filter(|imported| imported[0] != name) {
                    Some(imported) => origin(all, &here, &[imported, &path[position + 1..]].concat()),
                    None if position == 0 || all[&here].imported.contains_key(name) => None,
                    None => Some(here),
                };
            }
        }
    }
    Some(here)
}

/// The paths in one file, outside its tests.
#[derive(Default)]
struct Mentions {
    paths: Vec<Path>,
    /// What each name that a `use` brings in stands for.
    imported: BTreeMap<String, Path>,
}

impl Mentions {
    fn in_file(file: &syn::File) -> Self {
        let mut mentions = Self::default();
        mentions.visit_file(file);
        mentions
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.add_use(&extended(&path.ident), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(used) if used.ident == "self" => (prefix[prefix.len() - 1].clone(), prefix.to_vec()),
            UseTree::Name(used) => (used.ident.to_string(), extended(&used.ident)),
            UseTree::Rename(used) => (used.rename.to_string(), extended(&used.ident)),
        };
        self.paths.push(path.clone());
        self.imported.insert(name, path);
    }
}

impl<'ast> Visit<'ast> for Mentions {
    fn visit_item(&mut self, item: &'ast Item) {
        match item {
            Item::Mod(module) if is_for_tests(&module.attrs) => {}
            Item::Use(import) if is_for_tests(&import.attrs) => {}
            Item::Use(import) => self.add_use(&[], &import.tree),
            other => visit::visit_item(self, other),
        }
    }

    fn visit_visibility(&mut self, _: &'ast syn::Visibility) {}

    fn visit_path(&mut self, path: &'ast syn::Path) {
        // A single word is a variable, or has a `use` of its own.
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}
