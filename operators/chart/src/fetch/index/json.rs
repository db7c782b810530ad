//! Reads an index that was written with `helm repo index --json`.

use std::{fmt, io::Read};

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::listing::{Entry, Listing, NO_ENTRIES};

pub(super) fn read(file: impl Read, chart: &str) -> Result<Listing, String> {
    let mut listing = None;
    let index = Level { depth: Depth::Index, chart, listing: &mut listing };
    // The parser's own words may quote the file.
    let invalid = |error: serde_json::Error| format!("it is malformed, or lists too much, at line {}", error.line());
    index.deserialize(&mut serde_json::Deserializer::from_reader(file)).map_err(invalid)?;
    listing.ok_or_else(|| NO_ENTRIES.into())
}

#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Index,
    Charts,
    Versions,
}

struct Level<'a> {
    depth: Depth,
    chart: &'a str,
    listing: &'a mut Option<Listing>,
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.depth == Depth::Versions {
            deserializer.deserialize_seq(self)
        } else {
            deserializer.deserialize_map(self)
        }
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an index")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let (wanted, depth) =
            if self.depth == Depth::Index { ("entries", Depth::Charts) } else { (self.chart, Depth::Versions) };
        while let Some(key) = map.next_key::<String>()? {
            if key == wanted {
                self.listing.get_or_insert_default();
                map.next_value_seed(Level { depth, chart: self.chart, listing: self.listing })?;
                continue;
            }
            if self.depth == Depth::Charts {
                self.listing.get_or_insert_default().add_other(&key);
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut versions: S) -> Result<(), S::Error> {
        while let Some(entry) = versions.next_element::<Option<Entry>>()? {
            if let Some(entry) = entry {
                self.listing.get_or_insert_default().add(entry).map_err(Error::custom)?;
            }
        }
        Ok(())
    }
}
