//! Builds JSON values from a YAML parser's events.
//!
//! The parser's own serde layer resolves scalars, merges and repeated keys otherwise than kubectl does.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::{
    document::{Document, Unreadable},
    limits::Allowance,
    lines, scalar,
};

pub(super) fn documents(text: &str) -> Result<Vec<Document>, Unreadable> {
    let text = &lines::prepare(text)?;
    let events = Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false });
    let mut builder = Builder { text, events, line: 1, anchors: HashMap::new(), allowance: Allowance::of(text) };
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
    allowance: Allowance,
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
        self.allowance.count(depth).map_err(|cause| self.error(cause))?;
        let anchor = first.anchor_id();
        let value = match first {
            Event::Scalar(text, style, _, tag) => self.scalar(&text, style, tag.as_deref())?,
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => {
                let value = self.anchors.get(&id).ok_or_else(|| self.error("an alias refers to what contains it"))?;
                self.allowance.count_copy(value, depth).map_err(|cause| self.error(cause))?;
                value.clone()
            }
            _ => return Err(self.error("invalid YAML: a value is missing")),
        };
        if let Some(id) = anchor {
            self.allowance.count_copy(&value, depth).map_err(|cause| self.error(cause))?;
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

    /// As in kubectl, whatever comes later wins, be it a repeated key or a merge. A whole object is not lost so.
    fn mapping(&mut self, depth: usize) -> Result<Value, Unreadable> {
        let mut fields = Map::new();
        let (mut kinds, mut metadatas) = (0, 0);
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(fields.into()),
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => None,
                first => Some(self.key(first, depth)?),
            };
            kinds += usize::from(key.as_deref() == Some("kind"));
            metadatas += usize::from(key.as_deref() == Some("metadata"));
            if depth == 0 && kinds > 1 && metadatas > 1 {
                return Err(self.error("a second object begins in this document; put a line with --- before it"));
            }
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
}
