//! What an unquoted word means to kubectl, whose YAML is version 1.1 as Go reads it.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// The value of an unquoted scalar without a tag.
pub(super) fn resolve(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return Err(unrepresentable(text)),
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => {
            return Err(unrepresentable(text));
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// The value of a scalar with one of YAML's own tags, such as `str` for `!!str`.
pub(super) fn resolve_as(tag: &str, text: &str) -> Result<Value, String> {
    let fits = match tag {
        "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).ok();
            let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            return decoded.map(Value::from).ok_or("a !!binary value must be base64 of UTF-8 text".into());
        }
        "null" => Value::is_null,
        "bool" => Value::is_boolean,
        "int" | "float" => Value::is_number,
        _ => return Ok(text.into()),
    };
    let value = resolve(text)?;
    if fits(&value) { Ok(value) } else { Err(format!("the value is not a !!{tag}")) }
}

fn unrepresentable(text: &str) -> String {
    format!("{text} is not a number that Kubernetes can hold; put it in quotes if it is text")
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) || text.starts_with("._") {
        return None;
    }
    let plain = text.replace('_', "");
    integer(&plain).or_else(|| {
        let decimal = plain.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        let mut value = Value::from(plain.parse::<f64>().ok().filter(|number| decimal && number.is_finite())?);
        make_whole(&mut value);
        Some(value)
    })
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a second sign.
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -size } else { size };
    Some(i64::try_from(value).map_or(Value::from(value as f64), Value::from))
}

/// Go writes `3.0` as `3`, which a field of whole numbers then accepts.
pub(super) fn make_whole(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole),
        Value::Object(fields) => fields.values_mut().for_each(make_whole),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e18) {
                *value = Value::from(whole as i64);
            }
        }
        _ => {}
    }
}
