//! Reads a file of JSON values.

use serde_json::Value;

use super::{
    document::{Document, Unreadable},
    limits::Allowance,
    scalar,
};

pub(super) fn documents(text: &str) -> Result<Vec<Document>, Unreadable> {
    let mut allowance = Allowance::of(text);
    count_inner_values(text, &mut allowance)?;
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let mut line = 1;
    // The bytes whose line breaks are in `line`.
    let mut counted = 0;
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let Some(value) = values.next() else { return Ok(documents) };
        let mut manifest = value.map_err(|error| Unreadable::at(error.line(), format!("invalid JSON: {error}")))?;
        allowance.count(0).map_err(|cause| Unreadable::at(line, cause))?;
        scalar::make_whole(&mut manifest);
        documents.push(Document { line, manifest });
    }
}

/// The parser cannot be stopped halfway, so this counts first, by the mark that comes before each key and value.
fn count_inner_values(text: &str, allowance: &mut Allowance) -> Result<(), Unreadable> {
    let mut line = 1;
    let mut is_quoted = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' => line += 1,
            b'"' => is_quoted = !is_quoted,
            b'\\' => drop(bytes.next()),
            b'{' | b'[' | b',' | b':' if !is_quoted => {
                allowance.count(0).map_err(|cause| Unreadable::at(line, cause))?
            }
            _ => {}
        }
    }
    Ok(())
}
