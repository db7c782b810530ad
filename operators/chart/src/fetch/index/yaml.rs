//! Reads an index in YAML from the parser's events, and stops once it has the chart.

use std::{
    cell::Cell,
    io::{BufRead, Read},
};

use serde_saphyr::granit_parser::{Event, Parser};

use super::listing::{Entry, Listing, NO_ENTRIES};

/// The parser holds a value in memory until it ends.
const MAX_VALUE_BYTES: usize = 1 << 20;

enum Node {
    Text(String),
    Map,
    List,
    /// Of the map or list, or of the file.
    End,
}

pub(super) fn read(file: &mut dyn BufRead, chart: &str) -> Result<Listing, String> {
    let pending = Cell::new(0);
    let flaw = Cell::new(None);
    let lines = std::iter::from_fn(|| {
        let mut line = Vec::new();
        if let Err(error) = file.take(MAX_VALUE_BYTES as u64 + 1).read_until(b'\n', &mut line) {
            flaw.set(Some(error.to_string()));
            return None;
        }
        pending.set(pending.get() + line.len());
        if pending.get() > MAX_VALUE_BYTES {
            flaw.set(Some(format!("it has a value that is longer than {} MiB", MAX_VALUE_BYTES >> 20)));
            return None;
        }
        Some(String::from_utf8_lossy(&line).chars().collect::<Vec<_>>()).filter(|line| !line.is_empty())
    });
    let mut events = Parser::new_from_iter(lines.fuse().flatten());
    let mut next = || loop {
        let Some(event) = events.next() else { return Ok(Node::End) };
        pending.set(0);
        return Ok(match event.map_err(|error| format!("it is not valid YAML at line {}", error.marker().line()))?.0 {
            Event::Scalar(text, ..) => Node::Text(text.into_owned()),
            // Only fields that are not read here are long enough to be shared.
            Event::Alias(_) => Node::Text(String::new()),
            Event::MappingStart(..) => Node::Map,
            Event::SequenceStart(..) => Node::List,
            Event::MappingEnd | Event::SequenceEnd => Node::End,
            _ => continue,
        });
    };
    let listing = Nodes(&mut next).index(chart);
    flaw.take().map_or(listing, Err)
}

struct Nodes<'a>(&'a mut dyn FnMut() -> Result<Node, String>);

impl Nodes<'_> {
    fn index(&mut self, chart: &str) -> Result<Listing, String> {
        if let Node::Map = self.0()? {
            while let Some((key, value)) = self.field()? {
                match value {
                    Node::Map if key == "entries" => return self.charts(chart),
                    _ => self.skip(&value)?,
                }
            }
        }
        Err(NO_ENTRIES.into())
    }

    fn charts(&mut self, chart: &str) -> Result<Listing, String> {
        let mut listing = Listing::default();
        while let Some((name, value)) = self.field()? {
            if name == chart && matches!(value, Node::List) {
                loop {
                    match self.0()? {
                        Node::End => return Ok(listing),
                        Node::Map => listing.add(self.entry()?)?,
                        other => self.skip(&other)?,
                    }
                }
            }
            listing.add_other(&name);
            self.skip(&value)?;
        }
        Ok(listing)
    }

    fn entry(&mut self) -> Result<Entry, String> {
        let mut entry = Entry::default();
        while let Some((key, value)) = self.field()? {
            match (key.as_str(), value) {
                ("version", Node::Text(text)) => entry.version = text,
                ("digest", Node::Text(text)) if text != "null" && text != "~" => entry.digest = Some(text),
                ("urls", Node::List) => loop {
                    match self.0()? {
                        Node::End => break,
                        Node::Text(url) if entry.urls.is_empty() => entry.urls.push(url),
                        other => self.skip(&other)?,
                    }
                },
                (_, other) => self.skip(&other)?,
            }
        }
        Ok(entry)
    }

    /// The next key of a map, and the beginning of its value.
    fn field(&mut self) -> Result<Option<(String, Node)>, String> {
        let key = match self.0()? {
            Node::End => return Ok(None),
            Node::Text(key) => key,
            other => self.skip(&other).map(|()| String::new())?,
        };
        Ok(Some((key, self.0()?)))
    }

    fn skip(&mut self, begun: &Node) -> Result<(), String> {
        let mut depth = usize::from(matches!(begun, Node::Map | Node::List));
        while depth > 0 {
            match self.0()? {
                Node::Map | Node::List => depth += 1,
                Node::End => depth -= 1,
                Node::Text(_) => {}
            }
        }
        Ok(())
    }
}
