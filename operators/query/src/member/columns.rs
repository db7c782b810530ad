//! Turns kubectl's columns into cells that change only with the object, never with the clock.

use chrono::{DateTime, SecondsFormat};
use pennant_runtime::Kind;
use serde_json::Value;

use super::{
    format::{DateColumn, ListFormat},
    object::DecodedObject,
};
use crate::{answer::MAX_COLUMNS, json_path::JsonPath, pages::Heading, shape::LAST_SEEN};

const CREATED: &str = "/metadata/creationTimestamp";
/// Where either Events API has the time of an event's last occurrence, the best place first.
const SEEN_AT: [&str; 7] = [
    "/series/lastObservedTime",
    "/lastTimestamp",
    "/deprecatedLastTimestamp",
    "/firstTimestamp",
    "/deprecatedFirstTimestamp",
    "/eventTime",
    CREATED,
];
/// Leaves room in a key for the number that tells it from an equal one.
const KEY_BYTES: usize = 60;

#[derive(Debug, Default)]
pub struct Layout {
    pub keys: Vec<String>,
    sources: Vec<Source>,
}

#[derive(Debug)]
enum Source {
    Cell(usize),
    /// `3 (5m ago)` as 3.
    LeadingNumber(usize),
    /// A date that may have been rendered as an age.
    CellIfTimestamp(usize),
    /// A Job's duration, which runs on until it completes.
    CellIfCompleted(usize),
    Created,
    LastSeen,
    Date(JsonPath),
}

fn is_event(kind: &Kind) -> bool {
    kind.plural == "events" && matches!(&*kind.group, "" | "events.k8s.io")
}

/// Whether some cell needs more of the object than its metadata.
pub fn need_whole_objects(kind: &Kind, date_columns: &[DateColumn]) -> bool {
    is_event(kind) || kind.resource() == "jobs.batch" || date_columns.iter().any(|column| !is_creation(&column.path))
}

fn is_creation(path: &JsonPath) -> bool {
    JsonPath::parse(".metadata.creationTimestamp").is_ok_and(|created| created == *path)
}

impl Layout {
    pub fn new(format: &ListFormat) -> Self {
        let mut layout = Self::default();
        let position = |name: &str| format.headings.iter().position(|heading| heading.name == name);
        if format.headings.is_empty() {
            layout.add("Created", Source::Created);
        } else if is_event(&format.kind) {
            for name in ["Type", "Reason", "Object", "Message", "Count"] {
                if let Some(index) = position(name) {
                    layout.add(name, Source::Cell(index));
                }
            }
            layout.keys.push(LAST_SEEN.into());
            layout.sources.push(Source::LastSeen);
        } else {
            for (index, heading) in format.headings.iter().enumerate().take(MAX_COLUMNS) {
                match source(format, index, heading) {
                    Some(Source::Created) if heading.name.eq_ignore_ascii_case("age") => {
                        layout.add("Created", Source::Created);
                    }
                    Some(source) => layout.add(&heading.name, source),
                    None => {}
                }
            }
        }
        layout
    }

    fn add(&mut self, heading: &str, source: Source) {
        let stem = key(heading);
        let mut key = stem.clone();
        let mut number = 1;
        while self.keys.contains(&key) {
            number += 1;
            key = format!("{stem}{number}");
        }
        self.keys.push(key);
        self.sources.push(source);
    }

    pub fn cells(&self, DecodedObject { cells, object }: &DecodedObject) -> Vec<Value> {
        let cell = |index: &usize| cells.get(*index).cloned().unwrap_or_default();
        let text = |index: &usize| cells.get(*index).and_then(Value::as_str);
        let value = |source: &Source| match source {
            Source::Cell(index) => cell(index),
            Source::LeadingNumber(index) => {
                let number = text(index).and_then(|text| text.split(' ').next()?.parse::<i64>().ok());
                number.map_or_else(|| cell(index), Value::from)
            }
            Source::CellIfTimestamp(index) => cells.get(*index).and_then(timestamp).into(),
            Source::CellIfCompleted(index) if object.pointer("/status/completionTime").is_some() => cell(index),
            Source::CellIfCompleted(_) => Value::Null,
            Source::Created => object.pointer(CREATED).cloned().into(),
            Source::LastSeen => SEEN_AT.iter().find_map(|place| timestamp(object.pointer(place)?)).into(),
            Source::Date(path) => path.find(object).into_iter().find_map(timestamp).into(),
        };
        self.sources.iter().map(value).collect()
    }
}

/// `None` for the name, which a row has anyway, and for what follows the clock and has no timestamp to give.
fn source(format: &ListFormat, index: usize, heading: &Heading) -> Option<Source> {
    let is_date = heading.type_ == "date";
    if is_date && let Some(column) = format.date_columns.iter().flatten().find(|column| column.name == heading.name) {
        return Some(if is_creation(&column.path) { Source::Created } else { Source::Date(column.path.clone()) });
    }
    if index == 0 && heading.name.eq_ignore_ascii_case("name") {
        return None;
    }
    // Built-in kinds type their ages as strings.
    let is_own_age = is_date || format.date_columns.is_none();
    match (format.kind.resource().as_str(), heading.name.as_str()) {
        (_, "Age") if is_own_age => Some(Source::Created),
        ("pods", "Restarts") => Some(Source::LeadingNumber(index)),
        ("jobs.batch", "Duration") => Some(Source::CellIfCompleted(index)),
        ("cronjobs.batch", "Last Schedule") => None,
        _ if is_date => Some(Source::CellIfTimestamp(index)),
        _ => Some(Source::Cell(index)),
    }
}

fn timestamp(value: &Value) -> Option<String> {
    Some(DateTime::parse_from_rfc3339(value.as_str()?).ok()?.to_utc().to_rfc3339_opts(SecondsFormat::Secs, true))
}

/// A heading in lower camel case: `Port(s)` is `ports`, `Cluster-IP` is `clusterIp`, `ReclaimPolicy` is `reclaimPolicy`.
fn key(heading: &str) -> String {
    let heading = heading.replace("(s)", "s").replace("(S)", "S");
    let mut key = String::new();
    let mut before = ' ';
    for c in heading.chars() {
        let starts_word = !before.is_alphanumeric() || (before.is_lowercase() && c.is_uppercase());
        if c.is_alphanumeric() && key.len() + 4 <= KEY_BYTES {
            key.push(if starts_word && !key.is_empty() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() });
        }
        before = c;
    }
    if key.is_empty() { "column".into() } else { key }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::{Map, from_value, json};

    use super::*;

    fn cells(kind: Kind, headings: &[&str], row: Value) -> Value {
        let heading = |name: &&str| Heading { name: (*name).into(), type_: "string".into(), ..Heading::default() };
        let format = ListFormat {
            kind,
            headings: headings.iter().map(heading).collect(),
            date_columns: None,
            has_whole_objects: true,
        };
        let layout = Layout::new(&format);
        layout.keys.iter().cloned().zip(layout.cells(&from_value(row).unwrap())).collect::<Map<_, _>>().into()
    }

    #[test]
    fn a_heading_becomes_a_key_in_lower_camel_case() {
        for (heading, expected) in [
            ("Port(s)", "ports"),
            ("PORT(S)", "ports"),
            ("IP", "ip"),
            ("Nominated Node", "nominatedNode"),
            ("Up-to-date", "upToDate"),
            ("EXTERNAL-IP", "externalIp"),
            ("ReclaimPolicy", "reclaimPolicy"),
            ("%", "column"),
        ] {
            assert_eq!(key(heading), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_heading_gives_a_key_that_the_hub_accepts(heading in prop::collection::vec(any::<char>(), 0..200)) {
            let key = key(&String::from_iter(heading));
            prop_assert!((1..=KEY_BYTES).contains(&key.len()) && key.chars().all(char::is_alphanumeric), "{}", key);
        }
    }

    #[test]
    fn nothing_that_follows_the_clock_is_kept() {
        let object = json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}});
        let row = |cells: Value| json!({"cells": cells, "object": object});
        let pod = Kind::namespaced("", "v1", "Pod", "pods");
        assert_eq!(
            cells(pod, &["Name", "Restarts", "Age", "A b", "a-B"], row(json!(["web", "3 (5m ago)", "9m", 1, 2]))),
            json!({"restarts": 3, "created": "2026-01-01T00:00:00Z", "aB": 1, "aB2": 2}),
        );
        let (job, cron) =
            (Kind::namespaced("batch", "v1", "Job", "jobs"), Kind::namespaced("batch", "v1", "", "cronjobs"));
        assert_eq!(cells(job.clone(), &["Duration"], row(json!(["5s"]))), json!({"duration": null}));
        let done = json!({"cells": ["5s"], "object": {"status": {"completionTime": "2026-01-01T00:00:05Z"}}});
        assert_eq!(cells(job, &["Duration"], done), json!({"duration": "5s"}));
        assert_eq!(cells(cron, &["Active", "Last Schedule"], row(json!([0, "2m"]))), json!({"active": 0}));
    }
}
