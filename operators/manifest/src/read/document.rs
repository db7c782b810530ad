//! What reading a file gives: its objects with their lines, or the line at which it failed.

use serde_json::Value;

/// One object of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Where it begins, or the List that held it.
    pub line: usize,
    pub manifest: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Unreadable {
    pub line: usize,
    pub cause: String,
}

impl Unreadable {
    pub(super) fn at(line: usize, cause: impl ToString) -> Self {
        Self { line, cause: cause.to_string() }
    }
}
