//! The JSONPath of printer columns, `--sort-by` and `custom-columns`.

use std::cmp::Ordering;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct JsonPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Field(String),
    Index(i64),
    Slice(Option<i64>, Option<i64>),
    Every,
    /// This value and all that it holds, at any depth.
    Descend,
    /// The elements in which the path finds something, or something that compares as given.
    Filter(JsonPath, Option<Comparison>),
}

/// The `== "Ready"` of a filter.
#[derive(Clone, Debug, PartialEq)]
struct Comparison {
    accepted: &'static [Ordering],
    operand: Value,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path:?} is not a JSONPath: {cause} at position {position}")]
pub struct InvalidPath {
    path: String,
    cause: &'static str,
    position: usize,
}

const COMPARISONS: [(&str, &[Ordering]); 6] = [
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

impl JsonPath {
    /// Reads `.status.conditions[?(@.type=="Ready")].status`. Like kubectl, it needs neither braces nor the first dot.
    pub fn parse(text: &str) -> Result<Self, InvalidPath> {
        let braced = text.strip_prefix('{').and_then(|text| text.strip_suffix('}'));
        let inner = braced.unwrap_or(text);
        let mut reader = Reader { rest: inner.strip_prefix('$').unwrap_or(inner) };
        let read = reader.whole_path();
        let position = inner.chars().count() - reader.rest.chars().count() + 1 + usize::from(braced.is_some());
        read.map_err(|cause| InvalidPath { path: text.into(), cause, position })
    }

    pub fn find<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        let mut values = vec![root];
        for step in &self.0 {
            values = values.into_iter().flat_map(|value| step.take(value)).collect();
        }
        values
    }
}

impl Step {
    fn take<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let list = value.as_array().map_or(&[][..], Vec::as_slice);
        let from_end = |index: i64| if index < 0 { index + list.len() as i64 } else { index };
        match self {
            Self::Field(name) => value.get(name).into_iter().collect(),
            Self::Index(index) => {
                usize::try_from(from_end(*index)).ok().and_then(|at| list.get(at)).into_iter().collect()
            }
            Self::Slice(start, end) => {
                let bound = |index: Option<i64>| index.map(|index| from_end(index).max(0) as usize);
                list.iter().take(bound(*end).unwrap_or(usize::MAX)).skip(bound(*start).unwrap_or(0)).collect()
            }
            Self::Every => list.iter().chain(value.as_object().into_iter().flat_map(|map| map.values())).collect(),
            Self::Descend => {
                let inner = Self::Every.take(value).into_iter().flat_map(|inner| self.take(inner));
                std::iter::once(value).chain(inner).collect()
            }
            Self::Filter(path, test) => {
                let passes = |found: &&Value| {
                    test.as_ref().is_none_or(|test| test.accepted.contains(&compare(found, &test.operand)))
                };
                list.iter().filter(|element| path.find(element).iter().any(passes)).collect()
            }
        }
    }
}

fn compare(left: &Value, right: &Value) -> Ordering {
    if let (Some(left), Some(right)) = (left.as_f64(), right.as_f64()) {
        left.total_cmp(&right)
    } else if let (Some(left), Some(right)) = (left.as_str(), right.as_str()) {
        left.cmp(right)
    } else {
        left.to_string().cmp(&right.to_string())
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn until(&mut self, end: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(end).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start();
    }

    fn whole_path(&mut self) -> Result<JsonPath, &'static str> {
        let path = self.path(false)?;
        if path.0.is_empty() || !self.rest.is_empty() {
            return Err("expected a field");
        }
        Ok(path)
    }

    /// Filters do not nest and a path descends once, which keeps the work linear in the object.
    fn path(&mut self, in_filter: bool) -> Result<JsonPath, &'static str> {
        let mut steps = Vec::new();
        loop {
            if self.eat("[") {
                steps.push(self.bracket(in_filter)?);
                if !self.eat("]") {
                    return Err("expected ]");
                }
                continue;
            }
            if self.eat("..") {
                if in_filter || steps.contains(&Step::Descend) {
                    return Err("only one .. is supported");
                }
                steps.push(Step::Descend);
            } else if !self.eat(".") && (in_filter || !steps.is_empty()) {
                return Ok(JsonPath(steps));
            }
            match self.field() {
                name if name == "*" => steps.push(Step::Every),
                name if name.is_empty() && self.rest.starts_with('[') => {}
                name if name.is_empty() => return Err("expected a field"),
                name => steps.push(Step::Field(name)),
            }
        }
    }

    /// A name, in which `\.` stands for a dot.
    fn field(&mut self) -> String {
        let mut escaped = false;
        let name = self.until(|c| {
            let ends = !escaped && (c.is_whitespace() || ".[](){},=!<>".contains(c));
            escaped = !escaped && c == '\\';
            ends
        });
        name.replace('\\', "")
    }

    fn bracket(&mut self, in_filter: bool) -> Result<Step, &'static str> {
        if self.eat("*") {
            return Ok(Step::Every);
        }
        if let Some(name) = self.quoted()? {
            return Ok(Step::Field(name.replace("\\.", ".")));
        }
        if !in_filter && self.eat("?(") {
            return self.filter();
        }
        let start = self.integer()?;
        if self.eat(":") {
            return Ok(Step::Slice(start, self.integer()?));
        }
        start.map(Step::Index).ok_or("expected an index, a quoted name, * or a filter")
    }

    fn filter(&mut self) -> Result<Step, &'static str> {
        self.skip_spaces();
        if !self.eat("@") {
            return Err("expected @");
        }
        let path = self.path(true)?;
        self.skip_spaces();
        let mut test = None;
        if let Some((_, accepted)) = COMPARISONS.iter().find(|(sign, _)| self.eat(sign)) {
            self.skip_spaces();
            let operand = match self.quoted()? {
                Some(text) => text.into(),
                None => self.until(|c| c == ')').trim().parse().map_err(|_| "expected a number or quoted text")?,
            };
            test = Some(Comparison { accepted, operand });
            self.skip_spaces();
        }
        if self.eat(")") { Ok(Step::Filter(path, test)) } else { Err("expected )") }
    }

    fn quoted(&mut self) -> Result<Option<&'a str>, &'static str> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let text = self.until(|c| quote.starts_with(c));
        if self.eat(quote) { Ok(Some(text)) } else { Err("expected a closing quote") }
    }

    fn integer(&mut self) -> Result<Option<i64>, &'static str> {
        match self.until(|c| !c.is_ascii_digit() && c != '-') {
            "" => Ok(None),
            digits => digits.parse().map(Some).map_err(|_| "expected an index"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn object() -> Value {
        json!({
            "metadata": {"labels": {"a.io/b": "c"}},
            "list": [{"type": "Ready", "n": 1}, {"type": "Other", "n": 2, "x": true}, {"n": 10}],
        })
    }

    #[test]
    fn the_forms_that_kubectl_takes_find_the_same() {
        for (path, found) in [
            ("{.list[0].type}", json!(["Ready"])),
            ("list[-1].n", json!([10])),
            ("$.list[*].n", json!([1, 2, 10])),
            (".list[1:].n", json!([2, 10])),
            (".list[:-1].n", json!([1, 2])),
            ("..type", json!(["Ready", "Other"])),
            (r".metadata.labels.a\.io/b", json!(["c"])),
            (".metadata.labels['a.io/b']", json!(["c"])),
            (".metadata.labels.*", json!(["c"])),
            (r#".list[?(@.type=="Ready")].n"#, json!([1])),
            (".list[?( @.type != 'Ready' )].n", json!([2])),
            (".list[?(@.n>=2)].n", json!([2, 10])),
            (".list[?(@.x)].n", json!([2])),
            (".list[7].n", json!([])),
            (".missing.deeper", json!([])),
        ] {
            assert_eq!(json!(JsonPath::parse(path).unwrap().find(&object())), found, "{path}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_position() {
        let error = JsonPath::parse(".list[0.n").unwrap_err().to_string();
        assert_eq!(error, "\".list[0.n\" is not a JSONPath: expected ] at position 8");
        for path in ["", ".", "{}", ".a.", ".a b", ".a[]", ".a['b]", ".a[?(b)]", ".a[?(@.b==c)]", "..a..b", "{.a"] {
            assert!(JsonPath::parse(path).is_err(), "{path}");
        }
    }

    const TOKENS: &str = r#".list~list[~n~é~.~[~]~?(@~)]~==~<~'~"~*~:~-~1~9223372036854775807~\~ ~{~}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..Default::default() })]

        #[test]
        fn any_text_is_read_or_refused_within_its_length(
            tokens in prop::collection::vec(prop::sample::select(TOKENS.split('~').collect::<Vec<_>>()), 0..10)
        ) {
            let text = tokens.concat();
            match JsonPath::parse(&text) {
                Ok(path) => prop_assert!(path.find(&object()).len() < 20),
                Err(error) => prop_assert!(error.position <= text.chars().count() + 1),
            }
        }
    }
}
