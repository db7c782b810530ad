//! One crate as rustdoc's JSON describes it.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Result, ensure};
use serde_json::Value;

/// The format is unstable. This is the one of Rust 1.95.
const FORMAT_VERSION: u64 = 57;

pub struct Library {
    pub name: String,
    /// The id of the item behind each path that a user can write.
    pub exports: BTreeMap<String, Value>,
    json: Value,
}

impl Library {
    pub fn read(file: &Path) -> Result<Self> {
        let json: Value = serde_json::from_slice(&fs::read(file)?)?;
        let version = &json["format_version"];
        ensure!(version == FORMAT_VERSION, "it has format {version}; check this program against that, and raise it");
        let mut library = Self { name: String::new(), exports: BTreeMap::new(), json };
        let root = library.item(&library.json["root"]);
        let name = text(&root["name"]).to_owned();
        let mut exports = BTreeMap::new();
        library.collect_exports(&name, root, &mut exports);
        library.name = name;
        library.exports = exports;
        Ok(library)
    }

    /// Null for an item of another crate.
    pub fn item(&self, id: &Value) -> &Value {
        &self.json["index"][id.to_string()]
    }

    /// Where an item of any crate is defined, private modules included.
    pub fn definition(&self, id: &Value) -> String {
        let segments: Vec<_> = list(&self.json["paths"][id.to_string()]["path"]).iter().map(text).collect();
        segments.join("::")
    }

    fn collect_exports(&self, path: &str, module: &Value, exports: &mut BTreeMap<String, Value>) {
        for id in list(&module["inner"]["module"]["items"]) {
            let item = self.item(id);
            let re_export = &item["inner"]["use"];
            if re_export["is_glob"] == true {
                self.collect_exports(path, self.item(&re_export["id"]), exports);
                continue;
            }
            // Both have a name and an id.
            let exported = if re_export.is_null() { item } else { re_export };
            let path = format!("{path}::{}", text(&exported["name"]));
            self.collect_exports(&path, self.item(&exported["id"]), exports);
            exports.insert(path, exported["id"].clone());
        }
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The name and the content of an enum's variant, which JSON has as a string or as an object with one key.
pub fn variant(value: &Value) -> (&str, &Value) {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((name, content)) => (name, content),
        None => (text(value), &Value::Null),
    }
}
