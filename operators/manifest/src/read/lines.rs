//! Cuts a file into lines as kubectl does before its YAML parser sees it. That parser has line breaks of its own.

use super::document::Unreadable;

/// The text as kubectl's parser gets it, or an error where that parser would quietly change or drop some of it.
pub(super) fn prepare(text: &str) -> Result<String, Unreadable> {
    let mut prepared = String::with_capacity(text.len() + 1);
    let mut starts_document = false;
    for (number, line) in (1..).zip(text.lines()) {
        // Files that were saved with a byte-order mark keep it when they are joined.
        let line = if starts_document { line.strip_prefix('\u{FEFF}').unwrap_or(line) } else { line };
        starts_document = line.starts_with("---");
        if line.contains("\r---") {
            return Err(Unreadable::at(number, "lines end in a bare carriage return; save the file with LF or CRLF"));
        }
        if has_invisible_break(line) {
            let cause = "kubectl would take an invisible U+0085, U+2028 or U+2029 here for a line break; remove it, \
                         or write \\N, \\L or \\P inside double quotes";
            return Err(Unreadable::at(number, cause));
        }
        prepared.extend([line, "\n"]);
    }
    Ok(prepared)
}

/// U+0085 anywhere, or U+2028 or U+2029 beside white space or at an end of the line.
fn has_invisible_break(line: &str) -> bool {
    let is_blank = |side: Option<char>| side.is_none_or(char::is_whitespace);
    line.contains('\u{85}')
        || line.match_indices(['\u{2028}', '\u{2029}']).any(|(at, separator)| {
            is_blank(line[..at].chars().next_back()) || is_blank(line[at + separator.len()..].chars().next())
        })
}
