//! What pages hold: one stream of JSON lines for each member, cut wherever a page is full.

use pennant_api::query::{Page, PageNumber};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::packed::{self, Packed};

/// The most bytes that a page unpacks to.
pub(crate) const PLAIN_BYTES: usize = 2 << 20;
/// No object that an API server accepts makes a longer line.
const LONGEST_LINE: usize = 32 << 20;

/// `resource` is a position in `spec.resources`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Record {
    /// A list begins, and what came before for this resource is void.
    Begin {
        resource: usize,
        listing: Listing,
    },
    /// The list broke off.
    Void {
        resource: usize,
    },
    Object(Object),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub group: String,
    pub kind: String,
    pub namespaced: bool,
    /// Empty if the member's API server renders no tables for this kind.
    pub headings: Vec<Heading>,
}

/// A column of an API server's table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heading {
    pub name: String,
    #[serde(rename = "type")]
    pub type_: String,
    /// `name` for the column that holds the object's name.
    pub format: String,
    /// Above 0 for the columns of `-o wide`.
    pub priority: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Object {
    pub resource: usize,
    pub namespace: String,
    pub name: String,
    /// One for each heading.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<Value>,
    /// What each JSONPath found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub found: Vec<Vec<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<Box<RawValue>>,
}

impl Record {
    pub(crate) fn append_to(&self, stream: &mut Vec<u8>) {
        // Nothing in a record has a key that is not text, which is the one way for this to fail.
        let _ = serde_json::to_writer(&mut *stream, self);
        stream.push(b'\n');
    }
}

/// The content of one page.
pub(crate) struct PageData {
    pub data: String,
    /// How many bytes of the stream it holds.
    pub taken: usize,
}

/// Packs the start of `stream` into at most `max_bytes`.
pub(crate) fn cut(stream: &[u8], max_bytes: usize) -> PageData {
    let mut taken = stream.len().min(PLAIN_BYTES).min(max_bytes.saturating_mul(16));
    loop {
        let data = packed::pack(&stream[..taken]);
        if data.len() <= max_bytes || taken <= 1024 {
            return PageData { data, taken };
        }
        taken = (taken as f64 * 0.9 * max_bytes as f64 / data.len() as f64).max(1024.0) as usize;
    }
}

/// Reads one member's pages back into records.
#[derive(Debug, Default)]
pub struct Reader {
    last: Option<PageNumber>,
    /// The start of a line that the next page goes on with.
    unfinished: Vec<u8>,
}

#[derive(Debug)]
pub enum Read {
    /// The page was seen before.
    Known,
    /// The first page of an attempt: all earlier records are void.
    First(Vec<Record>),
    Next(Vec<Record>),
}

impl Reader {
    /// The error is final for the page's attempt.
    pub fn read(&mut self, page: &Page) -> Result<Read, String> {
        let PageNumber { attempt, index } = page.number;
        match self.last.map(|last| (last.attempt, last.index)) {
            Some(last) if (attempt, index) <= last => return Ok(Read::Known),
            _ if index == 0 => self.unfinished.clear(),
            last if last == Some((attempt, index - 1)) => {}
            _ => return Err("a page was replaced on the hub before it was read".into()),
        }
        let unreadable = |cause: &dyn std::fmt::Display| format!("a page cannot be read: {cause}");
        let plain = Packed::from_text(&page.data).and_then(|packed| packed.unpack(PLAIN_BYTES));
        self.unfinished.extend(plain.map_err(|error| unreadable(&error))?);
        let end = self.unfinished.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let records = serde_json::Deserializer::from_slice(&self.unfinished[..end]).into_iter();
        let records = records.collect::<Result<_, _>>().map_err(|error| unreadable(&error))?;
        self.unfinished.drain(..end);
        if self.unfinished.len() > LONGEST_LINE {
            return Err(unreadable(&"a line never ends"));
        }
        self.last = Some(page.number);
        Ok(if index == 0 { Read::First(records) } else { Read::Next(records) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pages(names: &[String], attempt: u32) -> Vec<Page> {
        let mut stream = Vec::new();
        for name in names {
            let (namespace, name) = (String::new(), name.clone());
            let object = Object { resource: 0, namespace, name, cells: Vec::new(), found: Vec::new(), whole: None };
            Record::Object(object).append_to(&mut stream);
        }
        let mut pages = Vec::new();
        while !stream.is_empty() {
            let PageData { data, taken } = cut(&stream, 2000);
            stream.drain(..taken);
            pages.push(Page { number: PageNumber { attempt, index: pages.len() as u32 }, complete: false, data });
        }
        pages
    }

    fn noise(words: u64) -> String {
        (0..words).map(|index| format!("{:x}é", index.wrapping_mul(0x9E37_79B9_7F4A_7C15))).collect()
    }

    #[test]
    fn records_survive_being_cut_anywhere_and_pages_being_seen_twice() {
        let names = ["a".to_string(), noise(2000), "b\nc".into()];
        let (pages, mut reader, mut read) = (pages(&names, 1), Reader::default(), Vec::new());
        assert!(pages.len() > 5 && pages.iter().all(|page| page.data.len() <= 2000));
        for page in pages.iter().flat_map(|page| [page, page]) {
            if let Read::First(records) | Read::Next(records) = reader.read(page).unwrap() {
                read.extend(records);
            }
        }
        assert!(read.iter().zip(&names).all(|(record, name)| matches!(record, Record::Object(o) if o.name == *name)));
        assert_eq!(read.len(), 3);
    }

    #[test]
    fn a_lost_page_is_noticed_and_a_new_attempt_starts_over() {
        let (first, second, mut reader) = (pages(&[noise(2000)], 1), pages(&["a".into()], 2), Reader::default());
        assert!(matches!(reader.read(&first[0]), Ok(Read::First(_))));
        assert!(reader.read(&first[2]).is_err());
        assert!(matches!(reader.read(&second[0]), Ok(Read::First(records)) if records.len() == 1));
        assert!(matches!(reader.read(&first[1]), Ok(Read::Known)));
    }
}
