//! The code that judges a request, for the fuzz crate only.

use http::Method;
use pennant_api::gateway::Level;

use crate::{judge, path, redact::Redactor};

/// The level that a request needs, its namespace, and the path that the member gets. `None` if it is refused.
pub fn judge(method: &Method, path: &str) -> Option<(Level, Option<String>, String)> {
    let segments = path::segments(path).ok()?;
    let judged = judge::judge(method, &path::borrowed(&segments)).ok()?;
    Some((judged.action.level(), judged.namespace, judged.path))
}

pub fn redact<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut redactor = Redactor::default();
    pieces.flat_map(|piece| redactor.pass(piece)).collect()
}
