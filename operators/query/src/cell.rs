//! Bounds a cell's value, and puts it in a form that comes back from an API server unchanged.

use pennant_runtime::text;
use serde_json::Value;

/// The most bytes in a cell. A longer text is cut; a larger list or map is refused.
pub const CELL_BYTES: usize = 4096;
const MAX_DEPTH: usize = 16;

pub fn normalize(mut value: Value) -> Result<Value, String> {
    match &value {
        Value::String(long) if long.len() > CELL_BYTES => return Ok(text::bounded(long, CELL_BYTES).into()),
        Value::Array(_) | Value::Object(_) if value.to_string().len() > CELL_BYTES => {
            return Err(format!("its value has more than {CELL_BYTES} bytes; select a part of it"));
        }
        _ => {}
    }
    settle_numbers(&mut value, 0)?;
    Ok(value)
}

/// An API server reads `2.0` as `2`, and a whole number past 64 signed bits as a float.
fn settle_numbers(value: &mut Value, depth: usize) -> Result<(), String> {
    match value {
        _ if depth > MAX_DEPTH => return Err(format!("its value is nested more than {MAX_DEPTH} deep")),
        Value::Number(number) if !number.is_i64() => {
            let float = number.as_f64().unwrap_or_default();
            *value = if float.fract() == 0.0 && float.abs() < 9e18 { (float as i64).into() } else { float.into() };
        }
        Value::Array(list) => list.iter_mut().try_for_each(|inner| settle_numbers(inner, depth + 1))?,
        Value::Object(map) => map.values_mut().try_for_each(|inner| settle_numbers(inner, depth + 1))?,
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn equal_numbers_become_equal_cells() {
        assert_eq!(normalize(json!([2.0, -0.0, 2.5, {"a": 1e3}])), Ok(json!([2, 0, 2.5, {"a": 1000}])));
    }

    #[test]
    fn a_long_text_is_cut_and_a_large_or_deep_value_is_refused() {
        let cut = normalize(json!("é".repeat(CELL_BYTES))).unwrap();
        assert!(cut.as_str().is_some_and(|text| text.len() <= CELL_BYTES && text.ends_with('…')));
        assert!(normalize(json!(["x".repeat(CELL_BYTES)])).is_err());
        assert!(normalize((0..20).fold(json!(1), |inner, _| json!([inner]))).is_err());
    }
}
