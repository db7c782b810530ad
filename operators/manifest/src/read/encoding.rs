//! Turns a file's bytes into text: UTF-8, or UTF-16 with a byte-order mark.

use super::document::Unreadable;

pub(super) fn decode(file: &[u8]) -> Result<String, Unreadable> {
    let text = match file {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).map_err(|error| {
            let valid = String::from_utf8_lossy(&rest[..error.utf8_error().valid_up_to()]);
            unreadable_after(&valid)
        })?,
    };
    match text.split_once('\0') {
        Some((before, _)) => Err(unreadable_after(before)),
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Unreadable> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| unreadable_after(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(unreadable_after(&text)) }
}

fn unreadable_after(valid: &str) -> Unreadable {
    let cause = "the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8";
    Unreadable::at(valid.matches('\n').count() + 1, cause)
}
