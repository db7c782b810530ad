//! The order of cells, as keys whose bytes compare the way the cells do. Members and the hub share it.

use chrono::DateTime;
use pennant_expression::Quantity;
use serde_json::Value;

/// Kinds of value, in the order in which they sort.
const BOOLEAN: u8 = 1;
const NUMBER: u8 = 2;
const TIME: u8 = 3;
const TEXT: u8 = 4;
/// Never inverted, so that it is last in both directions.
const NULL: u8 = u8::MAX;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<u8>);

impl Key {
    /// Appends a cell. Numbers, quantities, durations and timestamps count by value.
    pub fn value(mut self, value: &Value, descending: bool) -> Self {
        let start = self.0.len();
        match (value, magnitude(value)) {
            (Value::Null, _) => {
                self.0.push(NULL);
                return self;
            }
            (_, Some(Magnitude { kind, amount })) => {
                self.0.push(kind);
                self.0.extend((amount ^ i128::MIN).to_be_bytes());
            }
            (Value::String(text), _) => return self.text(text, descending),
            (other, _) => return self.text(&other.to_string(), descending),
        }
        self.directed(start, descending)
    }

    /// Appends a name, which is text whatever it looks like.
    pub fn text(mut self, text: &str, descending: bool) -> Self {
        let start = self.0.len();
        self.0.push(TEXT);
        // UTF-8 never uses the byte 0xFF, so adding one frees zero to end the text.
        self.0.extend(text.bytes().map(|byte| byte + 1));
        self.0.push(0);
        self.directed(start, descending)
    }

    pub fn position(mut self, position: u32) -> Self {
        self.0.extend(position.to_be_bytes());
        self
    }

    pub fn into_bytes(self) -> Box<[u8]> {
        self.0.into()
    }

    fn directed(mut self, start: usize, descending: bool) -> Self {
        if descending {
            self.0[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        self
    }
}

/// Whether a cell has a least and a greatest that mean something.
pub fn is_measurable(value: &Value) -> bool {
    magnitude(value).is_some_and(|magnitude| magnitude.kind != BOOLEAN)
}

/// A value that sorts as a number among those of its kind.
struct Magnitude {
    kind: u8,
    amount: i128,
}

fn magnitude(value: &Value) -> Option<Magnitude> {
    if let Some(quantity) = Quantity::of(value) {
        return Some(Magnitude { kind: NUMBER, amount: quantity.nanos() });
    }
    match value {
        Value::Bool(truth) => Some(Magnitude { kind: BOOLEAN, amount: (*truth).into() }),
        // Too large for a quantity. The cast saturates.
        Value::Number(huge) => Some(Magnitude { kind: NUMBER, amount: (huge.as_f64()? * 1e9) as i128 }),
        Value::String(text) => {
            if let Some(seconds) = text.strip_suffix('s').and_then(Quantity::parse) {
                return Some(Magnitude { kind: NUMBER, amount: seconds.nanos() });
            }
            let time = DateTime::parse_from_rfc3339(text).ok()?;
            let nanos = i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos());
            Some(Magnitude { kind: TIME, amount: nanos })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn cells_sort_by_value_with_null_last_in_both_directions() {
        let ascending = json!([
            false,
            true,
            -1e30,
            -2,
            "-1m",
            0,
            "500m",
            0.75,
            9,
            "10",
            "90s",
            "1k",
            "1Ki",
            "900Mi",
            "1Gi",
            1e25,
            "2026-01-01T01:00:00+02:00",
            "2026-01-01T00:00:00Z",
            "2026-01-01T00:00:00.5Z",
            "",
            "1/1",
            "a",
            "a\0",
            "ab"
        ]);
        for pair in ascending.as_array().unwrap().windows(2) {
            let key = |value, descending| Key::default().value(value, descending);
            assert!(key(&pair[0], false) < key(&pair[1], false), "{pair:?}");
            assert!(key(&pair[0], true) > key(&pair[1], true), "{pair:?}");
            assert!([false, true].iter().all(|way| key(&pair[1], *way) < key(&Value::Null, *way)));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..Default::default() })]

        #[test]
        fn a_later_step_only_breaks_ties(a in "[ab\0é]{0,3}", b in "[ab\0é]{0,3}", x: i64, y: i64) {
            let key = |text: &str, number: i64| Key::default().text(text, true).value(&json!(number), false);
            prop_assert_eq!(key(&a, x).cmp(&key(&b, y)), b.cmp(&a).then(x.cmp(&y)));
        }
    }
}
