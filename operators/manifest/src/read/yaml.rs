//! Builds JSON values from a YAML parser's events.
//!
//! The parser's own serde layer resolves scalars, merges and repeated keys otherwise than kubectl does.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{
    document::{Document, MAX_FILE_BYTES, Unreadable},
    lines, scalar,
};

/// JSON parsers stop at 128 levels, and a Work in a watch event adds some of its own.
const MAX_DEPTH: usize = 110;
/// What a value takes in memory besides its text, roughly.
const NODE_BYTES: usize = 64;

pub(super) fn documents(text: &str) -> Result<Vec<Document>, Unreadable> {
    let text = &lines::prepare(text)?;
    let events = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let mut builder = Builder { text, events, line: 1, anchors: HashMap::new(), copied: 0 };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            Event::StreamEnd => return Ok(documents),
            Event::DocumentStart(false, _) if !documents.is_empty() => {
                return Err(builder.error("kubectl would ignore this document; put a line with --- before it"));
            }
            Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => builder.anchors.clear(),
            first => documents.push(Document { line: builder.line, manifest: builder.value(first, 0)? }),
        }
    }
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: HashMap<usize, Value>,
    /// The bytes that anchors and aliases have copied: a few lines of them can stand for gigabytes.
    copied: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<Event<'a>, Unreadable> {
        let parsed = self.events.next().ok_or_else(|| self.error("the file ends too early"))?;
        let (event, span) = parsed.map_err(|error| self.invalid(&error))?;
        self.line = span.start.line();
        Ok(event)
    }

    /// The parser blames a tab in the indentation on the value before it.
    fn invalid(&self, error: &ScanError) -> Unreadable {
        let line = error.marker().line();
        let cause = error.info();
        let mut lines = (1..).zip(self.text.lines()).skip(line.saturating_sub(1));
        if cause.contains("tab")
            && let Some((tabbed, _)) = lines.find(|(_, text)| text.trim_start_matches(' ').starts_with('\t'))
        {
            return Unreadable::at(tabbed, "invalid YAML: the line is indented with a tab; use spaces");
        }
        Unreadable::at(line, format!("invalid YAML: {cause}"))
    }

    fn error(&self, cause: impl ToString) -> Unreadable {
        Unreadable::at(self.line, cause)
    }

    fn value(&mut self, first: Event<'a>, depth: usize) -> Result<Value, Unreadable> {
        self.check_depth(depth)?;
        let anchor = first.anchor_id();
        let value = match first {
            Event::Scalar(text, style, _, tag) => self.scalar(&text, style, tag.as_deref())?,
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => {
                let value = self.anchors.get(&id).ok_or_else(|| self.error("an alias refers to what contains it"))?;
                let copy = value.clone();
                self.charge(&copy, depth)?;
                copy
            }
            _ => return Err(self.error("invalid YAML: a value is missing")),
        };
        if let Some(id) = anchor {
            self.charge(&value, depth)?;
            self.anchors.insert(id, value.clone());
        }
        Ok(value)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Unreadable> {
        let resolved = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            Some(Some(tag)) => scalar::resolve_as(&tag, text),
            None if style == ScalarStyle::Plain => scalar::resolve(text),
            _ => Ok(text.into()),
        };
        resolved.map_err(|cause| self.error(cause))
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Unreadable> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items.into()),
                first => items.push(self.value(first, depth + 1)?),
            }
        }
    }

    /// As in kubectl, whatever comes later wins, be it a repeated key or a merge.
    fn mapping(&mut self, depth: usize) -> Result<Value, Unreadable> {
        let mut fields = Map::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(fields.into()),
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => None,
                first => Some(self.key(first, depth)?),
            };
            let first = self.next()?;
            match (key, self.value(first, depth + 1)?) {
                (Some(key), value) => drop(fields.insert(key, value)),
                (None, Value::Array(sources)) => {
                    sources.into_iter().rev().try_for_each(|source| self.merge(source, &mut fields))?;
                }
                (None, source) => self.merge(source, &mut fields)?,
            }
        }
    }

    fn key(&mut self, first: Event<'a>, depth: usize) -> Result<String, Unreadable> {
        match self.value(first, depth + 1)? {
            Value::String(text) => Ok(text),
            Value::Number(number) if number.is_f64() => Ok((number.as_f64().unwrap_or_default() as f32).to_string()),
            word @ (Value::Bool(_) | Value::Number(_)) => Ok(word.to_string()),
            _ => Err(self.error("a key must be text; if this is a {{ template }}, render it first")),
        }
    }

    fn merge(&self, source: Value, fields: &mut Map<String, Value>) -> Result<(), Unreadable> {
        let Value::Object(source) = source else { return Err(self.error("<< takes a mapping or a list of them")) };
        fields.extend(source);
        Ok(())
    }

    fn check_depth(&self, depth: usize) -> Result<(), Unreadable> {
        if depth > MAX_DEPTH { Err(self.error(format!("the values are nested over {MAX_DEPTH} deep"))) } else { Ok(()) }
    }

    fn charge(&mut self, copy: &Value, depth: usize) -> Result<(), Unreadable> {
        self.check_depth(depth)?;
        self.copied += NODE_BYTES + copy.as_str().map_or(0, str::len);
        if self.copied > MAX_FILE_BYTES / 2 {
            return Err(self.error(format!("the aliases expand to more than {} MiB", MAX_FILE_BYTES >> 21)));
        }
        match copy {
            Value::Array(items) => items.iter().try_for_each(|item| self.charge(item, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
                self.copied += NODE_BYTES + key.len();
                self.charge(value, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}
