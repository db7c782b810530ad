//! For each exported item, code that compiles only while the item is as it was.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::{
    library::{Library, list, text, variant},
    names::Names,
    syntax::{Generics, Syntax, angled},
};

/// Traits that stable Rust cannot name as a bound, or that come and go with a private field and that nobody relies on.
const IGNORED_TRAITS: [&str; 6] =
    ["Drop", "Freeze", "RefUnwindSafe", "StructuralPartialEq", "UnsafeUnpin", "UnwindSafe"];

#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub library: &'a Library,
    pub names: &'a Names,
}

impl<'a> Checks<'a> {
    pub fn write(self) -> Result<String> {
        let mut code = String::new();
        for (path, id) in &self.library.exports {
            let item = self.library.item(id);
            let is_another_name = self.names.public(&self.library.definition(id)) != *path;
            if is_another_name || item.is_null() || item["inner"]["module"].is_object() {
                code += &format!("use {path} as _;\n\n");
            } else {
                let checks = self.item(path, item).with_context(|| format!("in {path}"))?;
                code += &format!("const _: () = {{\n{checks}}};\n\n");
            }
        }
        Ok(code)
    }

    fn syntax(self, self_type: &'a str) -> Syntax<'a> {
        Syntax { library: self.library, names: self.names, self_type, elided: "'_" }
    }

    fn item(self, path: &str, item: &Value) -> Result<String> {
        let syntax = self.syntax("");
        let (kind, content) = variant(&item["inner"]);
        let generics = syntax.generics(&content["generics"])?;
        let parameters = generics.parameters();
        let where_clause = generics.where_clause();
        Ok(match kind {
            "constant" => constant(path, &syntax.type_(&content["type"])?),
            "static" => format!("fn is_static() {{ let _: *const {} = &{path}; }}\n", syntax.type_(&content["type"])?),
            "function" => function(syntax, path, content, Generics::default())?,
            "type_alias" => {
                let target = syntax.type_(&content["type"])?;
                format!("fn stands_for{parameters}(value: *const {path}{parameters}) -> *const {target} {{ value }}\n")
            }
            "struct" | "enum" => {
                let arms = self.arms(path, kind, content)?;
                let signature = format!("fn has_fields{parameters}(value: &{path}{parameters}) {where_clause}");
                format!("{signature} {{ match value {{ {arms} }} }}\n{}", self.impls(content)?)
            }
            _ => bail!("no {kind} has been exported so far; teach this program to check one"),
        })
    }

    /// The arms of a `match` that names every variant and every field of a type.
    fn arms(self, path: &str, kind: &str, type_: &Value) -> Result<String> {
        let is_crd_type = list(&type_["impls"])
            .iter()
            .any(|id| self.library.item(id)["inner"]["impl"]["trait"]["path"] == "JsonSchema");
        if kind == "struct" {
            return self.arm(path, &type_["kind"], is_crd_type);
        }
        let mut arms = String::new();
        for id in list(&type_["variants"]) {
            let item = self.library.item(id);
            arms += &self.arm(&format!("{path}::{}", text(&item["name"])), &item["inner"]["variant"]["kind"], false)?;
        }
        Ok(arms)
    }

    fn arm(self, path: &str, shape: &Value, may_gain_fields: bool) -> Result<String> {
        let (_, content) = variant(shape);
        // A tuple lists its fields directly, with null for a private one.
        let ids = if content.is_array() { list(content) } else { list(&content["fields"]) };
        let mut bindings = Vec::new();
        let mut body = String::new();
        for id in ids.iter().filter(|id| !id.is_null()) {
            let field = self.library.item(id);
            let name = text(&field["name"]);
            let key = if name == "type" { "r#type" } else { name };
            bindings.push(format!("{key}: _{name}"));
            // Unlike a reference, a pointer is not coerced through `Deref`.
            let type_ = self.syntax(path).type_(&field["inner"]["struct_field"])?;
            body += &format!("let _: *const {type_} = _{name};");
        }
        if may_gain_fields || content["has_stripped_fields"] == true || ids.contains(&Value::Null) {
            bindings.push("..".to_owned());
        }
        Ok(format!("{path} {{ {} }} => {{ {body} }}\n", bindings.join(", ")))
    }

    /// The methods, constants and traits of a type.
    fn impls(self, type_: &Value) -> Result<String> {
        let mut code = String::new();
        let mut plain_bounds = Vec::new();
        for id in list(&type_["impls"]) {
            let block = &self.library.item(id)["inner"]["impl"];
            let is_ignored = IGNORED_TRAITS.contains(&text(&block["trait"]["path"]));
            if is_ignored || block["is_negative"] == true || !block["blanket_impl"].is_null() {
                continue;
            }
            if block["trait"].is_null() {
                code += &self.inherent_items(block)?;
                continue;
            }
            let generics = self.syntax("").generics(&block["generics"])?;
            let bound = self.trait_bound(block)?;
            if !generics.types.is_empty() {
                code += &generic_bound(&generics, &bound);
            } else if generics.lifetimes.is_empty() {
                plain_bounds.push(bound);
            } else {
                plain_bounds.push(format!("for{} {bound}", angled(&generics.lifetimes)));
            }
        }
        if !plain_bounds.is_empty() {
            code += &format!("fn has_traits() where {} {{}}\nlet _ = has_traits;\n", plain_bounds.join(", "));
        }
        Ok(code)
    }

    /// Such as `Amount: FromStr<Err = String>`.
    fn trait_bound(self, block: &Value) -> Result<String> {
        let self_type = self.syntax("").type_(&block["for"])?;
        let syntax = self.syntax(&self_type);
        let mut bindings = Vec::new();
        for id in list(&block["items"]) {
            let item = self.library.item(id);
            if let ("assoc_type", associated) = variant(&item["inner"]) {
                bindings.push(format!("{} = {}", text(&item["name"]), syntax.type_(&associated["type"])?));
            }
        }
        Ok(format!("{self_type}: {}", syntax.path(&block["trait"], bindings)?))
    }

    fn inherent_items(self, block: &Value) -> Result<String> {
        // In `impl Subject<'_>`, that lifetime is not the one of `&self`.
        let self_type = Syntax { elided: "'outer", ..self.syntax("") }.type_(&block["for"])?;
        let syntax = self.syntax(&self_type);
        let mut code = String::new();
        for id in list(&block["items"]) {
            let item = self.library.item(id);
            let path = format!("<{self_type}>::{}", text(&item["name"]));
            let mut generics = syntax.generics(&block["generics"])?;
            if self_type.contains("'outer") {
                generics.lifetimes.push("'outer".to_owned());
            }
            code += &match variant(&item["inner"]) {
                ("function", content) => function(syntax, &path, content, generics)?,
                (_, content) => constant(&path, &syntax.type_(&content["type"])?),
            };
        }
        Ok(code)
    }
}

fn constant(path: &str, type_: &str) -> String {
    format!("const _: {type_} = {path};\n")
}

/// The bound must follow from the generics' own bounds.
fn generic_bound(generics: &Generics, bound: &str) -> String {
    let parameters = generics.parameters();
    let given = generics.where_clause();
    let wanted = [generics.predicates.as_slice(), &[bound.to_owned()]].concat().join(", ");
    let turbofish = generics.turbofish();
    format!(
        "{{ fn wanted{parameters}() where {wanted} {{}}\nfn given{parameters}() {given} {{ wanted{turbofish}() }} }}\n"
    )
}

/// A function with the released signature, which passes its arguments on. `generics` are those of its `impl` block.
fn function(syntax: Syntax, path: &str, function: &Value, mut generics: Generics) -> Result<String> {
    let own_generics = syntax.generics(&function["generics"])?;
    let turbofish = own_generics.turbofish();
    generics.extend(own_generics);

    let mut output_syntax = syntax;
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    for (index, input) in list(&function["sig"]["inputs"]).iter().enumerate() {
        let reference = &input[1]["borrowed_ref"];
        let type_ = if input[0] == "self" && reference.is_object() {
            // An elided lifetime in the output is that of `&self`, which a free function has to spell out.
            output_syntax.elided = reference["lifetime"].as_str().unwrap_or("'this");
            output_syntax.type_(&input[1])?
        } else {
            syntax.type_(&input[1])?
        };
        parameters.push(format!("a{index}: {type_}"));
        arguments.push(format!("a{index}"));
    }
    if output_syntax.elided == "'this" {
        generics.lifetimes.push("'this".to_owned());
    }

    let header = &function["header"];
    let constness = if header["is_const"] == true { "const" } else { "" };
    let (asyncness, await_) = if header["is_async"] == true { ("async", ".await") } else { ("", "") };
    Ok(format!(
        "{constness} {asyncness} fn calls_{name}{}({}) {} {} {{ {path}{turbofish}({}){await_} }}\n",
        generics.parameters(),
        parameters.join(", "),
        output_syntax.output(&function["sig"]["output"])?,
        generics.where_clause(),
        arguments.join(", "),
        name = path.rsplit("::").next().unwrap_or_default(),
    ))
}
