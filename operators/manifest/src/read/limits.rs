//! How much one file may hold, so that reading it takes time and memory in proportion to its size.

use serde_json::Value;

/// The longest file that is read.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// JSON parsers stop at 128 levels, and a Work in a watch event adds some of its own.
const MAX_DEPTH: usize = 110;
/// Keys count too. The manifests of the largest placement have about a third as many.
const MAX_VALUES: usize = 500_000;
/// How many times its own size the aliases of a file may copy. A fixed allowance would add up over many small files.
const MAX_EXPANSION: usize = 100;
/// What a copied key or value counts for besides its text.
const VALUE_BYTES: usize = 8;

/// What is left of the limits while a file is read.
pub(super) struct Allowance {
    values: usize,
    copied_bytes: usize,
}

impl Allowance {
    pub fn of(text: &str) -> Self {
        Self { values: MAX_VALUES, copied_bytes: text.len().saturating_mul(MAX_EXPANSION).min(MAX_FILE_BYTES) }
    }

    /// For a key or value of the file, at this depth.
    pub fn count(&mut self, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("the values are nested over {MAX_DEPTH} deep"));
        }
        let too_many = || format!("the file has more than {MAX_VALUES} keys and values; split it");
        self.values = self.values.checked_sub(1).ok_or_else(too_many)?;
        Ok(())
    }

    /// For a copy that an anchor or an alias is about to make.
    pub fn count_copy(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.count_copied_text(value.as_str().unwrap_or_default(), depth)?;
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.count_copy(item, depth + 1)),
            Value::Object(fields) => fields.iter().try_for_each(|(key, value)| {
                self.count_copied_text(key, depth + 1)?;
                self.count_copy(value, depth + 1)
            }),
            _ => Ok(()),
        }
    }

    fn count_copied_text(&mut self, text: &str, depth: usize) -> Result<(), String> {
        self.count(depth)?;
        // JSON takes six bytes for most control characters.
        let escapes = text.bytes().filter(|byte| byte.is_ascii_control() && *byte != b'\n').count();
        let too_much = || {
            let most = MAX_FILE_BYTES >> 20;
            format!(
                "the aliases expand to over {MAX_EXPANSION} times the file's size, or {most} MiB; use fewer of them"
            )
        };
        self.copied_bytes =
            self.copied_bytes.checked_sub(VALUE_BYTES + text.len() + 5 * escapes).ok_or_else(too_much)?;
        Ok(())
    }
}
