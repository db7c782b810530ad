//! A chart's `valuesFrom`: files of values, and single values, in ConfigMaps and Secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_api::{
    Reason,
    placement::{SourceKind, ValuesSource},
};
use pennant_chart::values;
use pennant_runtime::Outcome;
use serde_json::{Map, Value};

use super::{collected::Interrupted, holder::Holder, reader::Reader, reads::Reads};
use crate::chart::ValuesFile;

const DEFAULT_KEY: &str = "values.yaml";
/// Hiding shorter texts, such as `true` or `admin`, would garble messages and hide little.
pub const SHORTEST_SECRET: usize = 6;

pub struct Values {
    pub merged: Value,
    pub secret_texts: Vec<String>,
    pub files: Vec<ValuesFile>,
}

/// `kept` has the files of an earlier revision, which take the place of the ConfigMaps. It is empty for the present one.
pub async fn read(
    reader: &impl Reader,
    reads: &mut Reads,
    entries: &[ValuesSource],
    kept: &[ValuesFile],
) -> Result<Values, Interrupted> {
    read_edited(reader, reads, entries, kept, |_, _| {}).await
}

/// `edit` may change what each entry gives, before that is merged with the rest.
pub async fn read_edited(
    reader: &impl Reader,
    reads: &mut Reads,
    entries: &[ValuesSource],
    kept: &[ValuesFile],
    edit: impl Fn(&ValuesSource, &mut Value),
) -> Result<Values, Interrupted> {
    let mut values = Values::new();
    for (index, entry) in entries.iter().enumerate() {
        let is_config_map = entry.kind == SourceKind::ConfigMap;
        if let Some(file) = kept.get(index).filter(|_| is_config_map) {
            for file in file.iter().flat_map(|file| BASE64_STANDARD.decode(file)) {
                values.add(entry, &file, &edit).map_err(|cause| Outcome::stalled(Reason::SourceInvalid, cause))?;
            }
            continue;
        }
        let holder = Holder::read(reader, reads, entry.kind, &entry.namespace, &entry.name).await?;
        let key = entry.key.as_deref().unwrap_or(DEFAULT_KEY);
        let invalid = |cause| Outcome::stalled(Reason::SourceInvalid, format!("{holder}, key {key}: {cause}"));
        let file = holder.value(key, "valuesFrom");
        values.files.push(file.as_ref().ok().filter(|_| is_config_map).map(|file| BASE64_STANDARD.encode(file)));
        match file {
            Err(_) if entry.optional => {}
            file => values.add(entry, file?, &edit).map_err(invalid)?,
        }
    }
    values.secret_texts.sort();
    values.secret_texts.dedup();
    Ok(values)
}

impl Values {
    fn new() -> Self {
        Self { merged: Value::Object(Map::new()), secret_texts: Vec::new(), files: Vec::new() }
    }

    fn add(
        &mut self,
        entry: &ValuesSource,
        file: &[u8],
        edit: impl Fn(&ValuesSource, &mut Value),
    ) -> Result<(), String> {
        let is_secret = entry.kind == SourceKind::Secret;
        let mut value = match entry.target_path {
            Some(_) => str::from_utf8(file).map_err(|_| "a value for targetPath must be text in UTF-8")?.into(),
            // The reader's messages may quote the text.
            None if is_secret => values::parse(file).map_err(|error| {
                format!(
                    "line {}: no valid values; `pennant pack --chart --values` on the file gives the cause",
                    error.line
                )
            })?,
            None => values::parse(file).map_err(|error| error.to_string())?,
        };
        edit(entry, &mut value);
        if is_secret {
            self.note_secret(&value);
        }
        match &entry.target_path {
            Some(path) => values::put(&mut self.merged, path, value).map_err(|cause| format!("targetPath {cause}"))?,
            None => values::merge(&mut self.merged, value),
        }
        Ok(())
    }

    fn note_secret(&mut self, value: &Value) {
        match value {
            Value::String(text) if text.chars().count() >= SHORTEST_SECRET => self.secret_texts.push(text.clone()),
            Value::Number(number) if number.to_string().len() >= SHORTEST_SECRET => {
                self.secret_texts.push(number.to_string());
                // Helm reads a number as a float, and prints a large one with an exponent.
                let as_float = format!("{:e}", number.as_f64().unwrap_or_default());
                self.note_secret(&as_float.split('e').next().into());
            }
            Value::Array(items) => items.iter().for_each(|item| self.note_secret(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.note_secret(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(kind: &str, target_path: Option<&str>) -> ValuesSource {
        serde_json::from_value(json!({"kind": kind, "namespace": "a", "name": "b", "targetPath": target_path})).unwrap()
    }

    #[test]
    fn later_entries_win_and_only_a_secrets_texts_are_noted() {
        let mut values = Values::new();
        values.add(&entry("ConfigMap", None), b"db: {host: db.example, pin: 1}", |_, _| {}).unwrap();
        values.add(&entry("Secret", None), b"db: {users: [admin, hunter2]}", |_, _| {}).unwrap();
        values.add(&entry("Secret", Some("db.pin")), b"012345", |_, _| {}).unwrap();
        values.add(&entry("Secret", None), b"", |_, _| {}).unwrap();
        assert_eq!(
            values.merged,
            json!({"db": {"host": "db.example", "pin": "012345", "users": ["admin", "hunter2"]}})
        );
        assert_eq!(values.secret_texts, ["hunter2", "012345"]);
    }

    #[test]
    fn a_long_number_is_noted_also_as_helm_prints_it() {
        let mut values = Values::new();
        values.add(&entry("Secret", None), b"{pin: 98765432101, port: 5432}", |_, _| {}).unwrap();
        assert_eq!(values.secret_texts, ["98765432101", "9.8765432101"]);
    }

    #[test]
    fn a_flaw_in_a_secret_is_not_quoted() {
        let cause = Values::new().add(&entry("Secret", None), b"a: 1\nb: *hunter2", |_, _| {}).unwrap_err();
        assert!(cause.contains("line 2") && !cause.contains("hunter2"), "{cause}");
    }
}
