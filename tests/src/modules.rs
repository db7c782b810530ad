//! The project's own source as a tree of modules, without their tests.

use std::{fs, path::Path};

use syn::{Attribute, Expr, ExprLit, Item, Lit, Meta};

use crate::repo;

pub struct Module {
    /// From the crate's root, which has an empty one.
    pub path: Vec<String>,
    pub syntax: syn::File,
    /// Those that have files of their own.
    pub children: Vec<Module>,
}

/// The folders of the crates that make the binary.
pub fn product_crates() -> Vec<String> {
    let operators = fs::read_dir(repo("operators")).expect("the operators");
    let mut folders: Vec<_> =
        operators.flatten().map(|entry| format!("operators/{}", entry.file_name().to_string_lossy())).collect();
    folders.sort();
    folders.push("cli".into());
    folders
}

pub fn is_for_tests(attributes: &[Attribute]) -> bool {
    let is_cfg_test = |meta: &Meta| matches!(meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test");
    attributes.iter().any(|attribute| is_cfg_test(&attribute.meta))
}

impl Module {
    pub fn of_crate(folder: &str) -> Self {
        let source = repo(folder).join("src");
        let root = ["lib.rs", "main.rs"].map(|name| source.join(name)).into_iter().find(|file| file.exists());
        Self::read(Vec::new(), &root.expect("a crate"), &source)
    }

    fn read(path: Vec<String>, file: &Path, children_folder: &Path) -> Self {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let mut children = Vec::new();
        for item in &syntax.items {
            if let Item::Mod(declared) = item
                && declared.content.is_none()
                && !is_for_tests(&declared.attrs)
            {
                let name = declared.ident.to_string();
                let folder = children_folder.join(&name);
                children.push(Self::read([&path[..], &[name]].concat(), &folder.with_extension("rs"), &folder));
            }
        }
        Self { path, syntax, children }
    }

    /// Every module within this one, each before its own children.
    pub fn descendants(&self) -> Vec<&Self> {
        self.children.iter().flat_map(|child| std::iter::once(child).chain(child.descendants())).collect()
    }

    /// The first paragraph of the module's comment, without the brackets of its links.
    pub fn summary(&self) -> String {
        let lines =
            self.syntax.attrs.iter().filter_map(|attribute| match &attribute.meta.require_name_value().ok()?.value {
                Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
                _ => None,
            });
        let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        paragraph.join(" ").replace("[`", "`").replace("`]", "`")
    }
}
