//! What is kept of an index.

use serde::Deserialize;

/// A chart with 10,000 versions takes a quarter of it.
const MAX_KEPT_BYTES: usize = 16 << 20;
const CHARTS_SHOWN: usize = 10;

pub(super) const NO_ENTRIES: &str = "it has no entries; check the address";

#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// The first few, for a message.
    pub other_charts: Vec<String>,
    kept_bytes: usize,
}

/// One version of the chart.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub version: String,
    pub urls: Vec<String>,
    pub digest: Option<String>,
}

impl Listing {
    pub(super) fn add(&mut self, mut entry: Entry) -> Result<(), String> {
        entry.urls = entry.urls.into_iter().take(1).collect();
        let texts = entry.urls.iter().chain(&entry.digest).chain([&entry.version]);
        self.kept_bytes += size_of::<Entry>() + texts.map(String::len).sum::<usize>();
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err("it lists too many versions of the chart".into());
        }
        self.entries.push(entry);
        Ok(())
    }

    pub(super) fn add_other(&mut self, chart: &str) {
        match self.other_charts.len() {
            ..CHARTS_SHOWN => self.other_charts.push(format!("{chart:.64}")),
            CHARTS_SHOWN => self.other_charts.push("and more".into()),
            _ => {}
        }
    }
}
