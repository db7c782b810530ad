//! Parses an expression and finds the mistakes that need no object: unknown names, bad patterns, too much depth.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SourceInfo},
};

use crate::{
    library, patterns,
    spelling::{alternatives, did_you_mean},
};

const MAX_DEPTH: u16 = 64;
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

pub struct Parsed {
    pub tree: IdedExpr,
    pub used_variables: Vec<&'static str>,
}

pub fn parse(source: &str, variables: &[&'static str]) -> Result<Parsed, String> {
    let parser = library::environment().parser().max_recursion_depth(MAX_DEPTH).error_recovery_limit(1);
    let (mut tree, info) = parser.parse_with_source_info(source).map_err(|errors| {
        let first = errors.errors.iter().find(|error| error.pos.0 > 0).or(errors.errors.first());
        first.map_or_else(String::new, |error| match error.pos {
            (line @ 1.., column) => format!("{}: {}", place(line as usize, column.max(1) as usize), error.msg),
            _ => format!("it is nested more than {MAX_DEPTH} deep"),
        })
    })?;
    let mut checker = Checker { info, variables, bound: Vec::new(), uses: Vec::new() };
    checker.visit(&mut tree, 0)?;
    Ok(Parsed { tree, used_variables: checker.uses })
}

fn place(line: usize, column: usize) -> String {
    if line == 1 { format!("at position {column}") } else { format!("at line {line}, position {column}") }
}

/// The expressions directly inside `node`. The `lists` of `lists.range(3)` is not one.
pub fn children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut node.expr {
        Expr::Call(call) => operands(call),
        Expr::Comprehension(fold) => {
            vec![&mut fold.iter_range, &mut fold.accu_init, &mut fold.loop_cond, &mut fold.loop_step, &mut fold.result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => map.entries.iter_mut().flat_map(|entry| entry_parts(&mut entry.expr)).collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Struct(_) | Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}

/// The receiver of a method, and then the arguments.
pub fn operands(call: &mut CallExpr) -> Vec<&mut IdedExpr> {
    let receiver = if namespace(call).is_none() { call.target.as_deref_mut() } else { None };
    receiver.into_iter().chain(&mut call.args).collect()
}

fn entry_parts(entry: &mut EntryExpr) -> Vec<&mut IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
        EntryExpr::StructField(field) => vec![&mut field.value],
    }
}

/// The `optional` of `optional.of(x)`.
fn namespace(call: &CallExpr) -> Option<&str> {
    match &call.target.as_ref()?.expr {
        Expr::Ident(name) if library::FUNCTIONS.contains(&format!("{name}.{}", call.func_name).as_str()) => Some(name),
        _ => None,
    }
}

/// Whether a call is to a function that users name, and not to an operator or to part of a macro.
pub fn is_named(call: &CallExpr) -> bool {
    call.func_name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.')
}

struct Checker<'a> {
    info: SourceInfo,
    variables: &'a [&'static str],
    /// The variables of the comprehensions around the node being visited.
    bound: Vec<String>,
    uses: Vec<&'static str>,
}

impl Checker<'_> {
    fn visit(&mut self, node: &mut IdedExpr, depth: u16) -> Result<(), String> {
        let checked = match &node.expr {
            _ if depth > 2 * MAX_DEPTH => Err("it is nested too deep".into()),
            Expr::Ident(name) => self.variable(name),
            Expr::Call(call) => Self::function(call),
            Expr::Struct(message) => {
                Err(format!("there is no type {}; write a map as {{'key': 1}}", message.type_name))
            }
            _ => Ok(()),
        };
        checked.map_err(|cause| format!("{}: {cause}", self.place_of(node.id)))?;

        let outer = self.bound.len();
        let binds = match &node.expr {
            Expr::Comprehension(fold) => vec![fold.iter_var.clone(), fold.accu_var.clone()],
            _ => Vec::new(),
        };
        for (index, child) in children(node).into_iter().enumerate() {
            // The range and the first value of a comprehension lie outside it.
            if index == 2 {
                self.bound.extend_from_slice(&binds);
            }
            self.visit(child, depth + 1)?;
        }
        self.bound.truncate(outer);
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<(), String> {
        if self.bound.iter().any(|bound| bound == name) || TYPES.contains(&name) {
            return Ok(());
        }
        let Some(variable) = self.variables.iter().find(|variable| **variable == name) else {
            let bound = self.bound.iter().map(String::as_str).filter(|name| !name.starts_with(['@', '#']));
            let known: Vec<_> = self.variables.iter().copied().chain(bound).collect();
            return Err(format!("there is no variable {name} here; {}", alternatives(name, &known)));
        };
        self.uses.push(variable);
        Ok(())
    }

    fn function(call: &CallExpr) -> Result<(), String> {
        let name = call.func_name.as_str();
        if is_named(call) && namespace(call).is_none() && !library::FUNCTIONS.contains(&name) {
            if library::MACROS.contains(&name) {
                return Err(format!("there is no function {name}; it takes other arguments"));
            }
            return Err(match did_you_mean(name, library::FUNCTIONS.iter().chain(&library::MACROS).copied()) {
                Some(hint) => format!("there is no function {name}; {hint}"),
                None => format!("there is no function {name}"),
            });
        }
        match call.args.last().map(|last| &last.expr) {
            Some(Expr::Literal(LiteralValue::String(text))) if name == "matches" => patterns::compile(text).map(drop),
            _ => Ok(()),
        }
    }

    fn place_of(&self, id: u64) -> String {
        let offset = self.info.offset_for(id).map_or(0, |(start, _)| start as usize);
        let before = self.info.source.char_indices().take_while(|(at, _)| *at < offset);
        let (line, column) = before.fold((1, 1), |(line, column), (_, c)| match c {
            '\n' => (line + 1, 1),
            _ => (line, column + 1),
        });
        place(line, column)
    }
}
