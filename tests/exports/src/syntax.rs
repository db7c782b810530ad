//! Turns rustdoc's types, bounds and generics back into Rust.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::{
    library::{Library, list, text, variant},
    names::Names,
};

#[derive(Clone, Copy)]
pub struct Syntax<'a> {
    pub library: &'a Library,
    pub names: &'a Names,
    /// What `Self` stands for.
    pub self_type: &'a str,
    /// What an elided lifetime stands for.
    pub elided: &'a str,
}

/// The generic parameters of an item, with all their bounds in the `where` clause.
#[derive(Default)]
pub struct Generics {
    pub lifetimes: Vec<String>,
    pub types: Vec<String>,
    pub predicates: Vec<String>,
}

impl Generics {
    /// Such as `<'a, T>`.
    pub fn parameters(&self) -> String {
        angled(&[self.lifetimes.as_slice(), &self.types].concat())
    }

    /// Such as `::<T>`.
    pub fn turbofish(&self) -> String {
        if self.types.is_empty() { String::new() } else { format!("::{}", angled(&self.types)) }
    }

    pub fn where_clause(&self) -> String {
        if self.predicates.is_empty() { String::new() } else { format!("where {}", self.predicates.join(", ")) }
    }

    pub fn extend(&mut self, other: Self) {
        self.lifetimes.extend(other.lifetimes);
        self.types.extend(other.types);
        self.predicates.extend(other.predicates);
    }
}

pub fn angled(arguments: &[String]) -> String {
    if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) }
}

impl Syntax<'_> {
    pub fn type_(self, type_: &Value) -> Result<String> {
        let (kind, content) = variant(type_);
        Ok(match kind {
            "generic" if content == "Self" => self.self_type.to_owned(),
            "generic" | "primitive" => text(content).to_owned(),
            "resolved_path" => self.path(content, Vec::new())?,
            "borrowed_ref" => {
                let lifetime = self.lifetime(&content["lifetime"]).replace("'_", "");
                let mutability = if content["is_mutable"] == true { "mut" } else { "" };
                format!("&{lifetime} {mutability} {}", self.type_(&content["type"])?)
            }
            "tuple" if list(content).len() == 1 => format!("({},)", self.types(content)?),
            "tuple" => format!("({})", self.types(content)?),
            "slice" => format!("[{}]", self.type_(content)?),
            "array" => format!("[{}; {}]", self.type_(&content["type"])?, text(&content["len"])),
            "impl_trait" if list(content).len() == 1 => format!("impl {}", self.bounds(content)?),
            "impl_trait" => format!("(impl {})", self.bounds(content)?),
            _ => bail!("no type has been written like this so far: {type_}"),
        })
    }

    fn types(self, types: &Value) -> Result<String> {
        let types: Result<Vec<_>> = list(types).iter().map(|type_| self.type_(type_)).collect();
        Ok(types?.join(", "))
    }

    fn lifetime(self, lifetime: &Value) -> String {
        match lifetime.as_str() {
            None | Some("'_") => self.elided.to_owned(),
            Some(name) => name.to_owned(),
        }
    }

    /// A type or trait with its arguments. `bindings` are further ones, such as `Err = String`.
    pub fn path(self, path: &Value, bindings: Vec<String>) -> Result<String> {
        let name = self.names.public(&self.library.definition(&path["id"]));
        let (kind, content) = variant(&path["args"]);
        if kind == "parenthesized" {
            // `Fn(&T)` has elided lifetimes of its own.
            let inner = Self { elided: "'_", ..self };
            return Ok(format!("{name}({}) {}", inner.types(&content["inputs"])?, inner.output(&content["output"])?));
        }
        let mut arguments = Vec::new();
        for argument in list(&content["args"]) {
            arguments.push(match variant(argument) {
                ("lifetime", lifetime) => self.lifetime(lifetime),
                (_, type_) => self.type_(type_)?,
            });
        }
        for constraint in list(&content["constraints"]) {
            let type_ = self.type_(&constraint["binding"]["equality"]["type"])?;
            arguments.push(format!("{} = {type_}", text(&constraint["name"])));
        }
        arguments.extend(bindings);
        Ok(name + &angled(&arguments))
    }

    /// Such as `-> u32`.
    pub fn output(self, output: &Value) -> Result<String> {
        if output.is_null() {
            return Ok(String::new());
        }
        Ok(format!("-> {}", self.type_(output)?))
    }

    fn bounds(self, bounds: &Value) -> Result<String> {
        let mut written = Vec::new();
        for bound in list(bounds) {
            written.push(match variant(bound) {
                ("outlives", lifetime) => self.lifetime(lifetime),
                ("trait_bound", bound) if bound["modifier"] == "maybe" => "?Sized".to_owned(),
                ("trait_bound", bound) => self.path(&bound["trait"], Vec::new())?,
                _ => bail!("no bound has been written like this so far: {bound}"),
            });
        }
        Ok(written.join(" + "))
    }

    pub fn generics(self, generics: &Value) -> Result<Generics> {
        let mut written = Generics::default();
        for parameter in list(&generics["params"]) {
            let name = text(&parameter["name"]).to_owned();
            match variant(&parameter["kind"]) {
                ("lifetime", _) => written.lifetimes.push(name),
                // It stands for an argument's `impl Trait`.
                ("type", type_) if type_["is_synthetic"] == true => {}
                ("type", type_) => {
                    if !list(&type_["bounds"]).is_empty() {
                        written.predicates.push(format!("{name}: {}", self.bounds(&type_["bounds"])?));
                    }
                    written.types.push(name);
                }
                _ => bail!("no parameter has been written like this so far: {parameter}"),
            }
        }
        for predicate in list(&generics["where_predicates"]) {
            let predicate = &predicate["bound_predicate"];
            let type_ = self.type_(&predicate["type"])?;
            written.predicates.push(format!("{type_}: {}", self.bounds(&predicate["bounds"])?));
        }
        Ok(written)
    }
}
