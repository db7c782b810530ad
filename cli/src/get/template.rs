//! The templates of `-o jsonpath`: text, paths in braces, and `{range …}…{end}`.

use std::str::FromStr;

use pennant_query::json_path::JsonPath;
use serde::Serialize;
use serde_json::{Value, ser::PrettyFormatter};

const DEEPEST_RANGE: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    parts: Vec<Part>,
    /// It is written for a `List`, and not for one object.
    pub reads_items: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    Values(Selection),
    Range(Selection, Vec<Part>),
}

#[derive(Clone, Debug, PartialEq)]
enum Selection {
    Current,
    /// One path, or one for each branch of a union.
    Paths(Vec<JsonPath>),
}

impl FromStr for Template {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("the template is empty; write one such as jsonpath='{.items[*].metadata.name}'".into());
        }
        let mut parts = Vec::new();
        // Each range that has not ended, with the parts before it.
        let mut open = Vec::new();
        let mut reads_items = false;
        while let Some((before, rest)) = text.split_once('{') {
            parts.extend((!before.is_empty()).then(|| Part::Text(before.into())));
            let end = unquoted(rest).find(|(_, c)| *c == '}').ok_or("a { or a quotation is not closed")?.0;
            let action = rest[..end].trim();
            text = &rest[end + 1..];
            let ranged = action.strip_prefix("range ").map(str::trim);
            let path = ranged.unwrap_or(action).trim_start_matches(['$', '@', '.', '[', '\'']);
            reads_items |= open.is_empty() && path.starts_with("items");
            if let Some(path) = ranged {
                open.push((Selection::parse(path)?, std::mem::take(&mut parts)));
            } else if action == "end" {
                let (selection, outer) = open.pop().ok_or("there is an {end} without a {range …}")?;
                let body = std::mem::replace(&mut parts, outer);
                parts.push(Part::Range(selection, body));
            } else if action.starts_with(['"', '\'']) {
                parts.push(Part::Text(unquote(action)?));
            } else {
                parts.push(Part::Values(Selection::parse(action)?));
            }
            if open.len() > DEEPEST_RANGE {
                return Err(format!("ranges nest at most {DEEPEST_RANGE} deep"));
            }
        }
        parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
        // As in kubectl, the last {end} may be left out.
        for (selection, mut outer) in open.into_iter().rev() {
            outer.push(Part::Range(selection, parts));
            parts = outer;
        }
        Ok(Self { parts, reads_items })
    }
}

impl Template {
    /// With `as_json`, what each part finds is an array of its own.
    pub fn fill(&self, root: &Value, as_json: bool) -> String {
        let mut text = String::new();
        fill(&self.parts, root, &mut |found| {
            text += &if as_json {
                indented_json(&found) + "\n"
            } else {
                let word = |value: &&Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                found.iter().map(word).collect::<Vec<_>>().join(" ")
            };
        });
        text
    }
}

fn fill(parts: &[Part], current: &Value, print: &mut impl FnMut(&[&Value])) {
    for part in parts {
        match part {
            Part::Text(text) => print(&[&text.as_str().into()]),
            Part::Values(selection) => print(&selection.find(current)),
            Part::Range(selection, body) => {
                selection.find(current).into_iter().for_each(|item| fill(body, item, print))
            }
        }
    }
}

/// JSON with kubectl's indentation.
pub fn indented_json(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(b"    "));
    // Only a key that is not text could make this fail, and JSON values have none.
    let _ = value.serialize(&mut serializer);
    String::from_utf8_lossy(&json).into_owned()
}

impl Selection {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix(['$', '@']).unwrap_or(text);
        if matches!(text, "" | ".") {
            return Ok(Self::Current);
        }
        let paths = branches(text).iter().map(|path| JsonPath::parse(path)).collect::<Result<_, _>>();
        paths.map(Self::Paths).map_err(|error| error.to_string())
    }

    fn find<'a>(&self, current: &'a Value) -> Vec<&'a Value> {
        match self {
            Self::Current => vec![current],
            Self::Paths(paths) => paths.iter().flat_map(|path| path.find(current)).collect(),
        }
    }
}

/// Writes out a union: `.a[0,2].b` is `.a[0].b` and `.a[2].b`, and `.a['b.c','d']` is `.a.b.c` and `.a.d`.
fn branches(path: &str) -> Vec<String> {
    let union = || {
        let comma = unquoted(path).find(|(_, c)| *c == ',')?.0;
        let start = unquoted(&path[..comma]).filter(|(_, c)| *c == '[').last()?.0;
        let end = unquoted(path).find(|(at, c)| *at > comma && *c == ']')?.0;
        Some((&path[..start], &path[start + 1..end], &path[end + 1..]))
    };
    let Some((before, choices, after)) = union() else { return vec![path.into()] };
    let branch = |choice: &str| match choice.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(fields) => format!("{before}.{fields}{after}"),
        None => format!("{before}[{choice}]{after}"),
    };
    choices.split(',').map(str::trim).map(branch).collect()
}

/// The characters outside quotations, with their positions.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quote = None;
    let mut is_escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        let was_escaped = is_escaped;
        is_escaped = c == '\\' && !was_escaped;
        match quote {
            _ if was_escaped => {}
            Some(open) if open == c => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            None => return true,
            Some(_) => {}
        }
        false
    })
}

/// The text of `"a\n"` or `'a\n'`.
fn unquote(quoted: &str) -> Result<String, String> {
    let json = match quoted.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inner) => format!("\"{}\"", inner.replace("\\'", "'").replace('"', "\\\"")),
        None => quoted.into(),
    };
    serde_json::from_str(&json.replace('\t', "\\t").replace('\n', "\\n"))
        .map_err(|_| format!("{quoted} is not one quoted text, with escapes such as \\n and \\t"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("", "is empty"),
            ("{.a", "not closed"),
            ("{\"}", "not closed"),
            ("{.a}{end}", "without a {range"),
            ("{.a[}", "at position"),
            ("{\"a\" b}", "not one quoted text"),
            (&"{range @}".repeat(17), "at most 16"),
        ] {
            let error = text.parse::<Template>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn only_items_at_the_top_ask_for_a_list() {
        for (text, reads_items) in [
            ("{range .items[*]}{.a}{end}", true),
            ("{$.items[0]}", true),
            ("items{.a}", false),
            ("{range .a}{.items}", false),
        ] {
            assert_eq!(text.parse::<Template>().unwrap().reads_items, reads_items, "{text}");
        }
    }

    #[test]
    fn any_four_tokens_are_filled_or_refused() {
        let tokens = ["{", "}", "{.a[", "0,", "'é'", "]}", "\"", "\\", ",", "{range .a[*]}", "{end}", "{@}"];
        let mut texts = vec![String::new()];
        for _ in 0..4 {
            texts = texts.iter().flat_map(|text| tokens.map(|token| format!("{text}{token}"))).collect();
        }
        let templates: Vec<Template> = texts.iter().flat_map(|text| text.parse()).collect();
        assert!(templates.len() > 1000 && templates.len() < texts.len());
        assert!(templates.iter().all(|template| template.fill(&json!({"a": [1, 2]}), false).len() < 100));
    }
}
