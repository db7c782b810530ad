//! Kubernetes quantities and JSON numbers as exact values, so that a sum does not depend on the order of its terms.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const UNIT: i128 = 1_000_000_000;
/// 10^21 units. A hundred million of these still add up within an `i128`.
const LARGEST: i128 = 10_i128.pow(30);
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quantity {
    nanos: i128,
    style: Style,
}

/// How a value was written. A sum takes the latest of its terms' styles in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Style {
    Number,
    Decimal,
    Binary,
}

/// What a suffix multiplies by: `factor` times ten to the `exponent`.
struct Scale {
    factor: i128,
    exponent: i64,
    style: Style,
}

impl Scale {
    fn of(suffix: &str) -> Option<Self> {
        if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self { factor: 1, exponent: 3 * index as i64 - 9, style: Style::Decimal });
        }
        if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self { factor: 1024_i128.pow(index as u32 + 1), exponent: 0, style: Style::Binary });
        }
        let exponent: i16 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some(Self { factor: 1, exponent: exponent.into(), style: Style::Decimal })
    }
}

impl Quantity {
    /// Reads `500m`, `1.5Gi` or `2e3`. Like Kubernetes, it rounds what is finer than `1n` away from zero.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let suffix_start = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(suffix_start);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let digits = whole
            .chars()
            .chain(fraction.chars())
            .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(digit.to_digit(10)?.into()))?;

        let Scale { factor, exponent, style } = Scale::of(suffix)?;
        let digits = digits.checked_mul(factor)?;
        let shift = exponent + 9 - fraction.len() as i64;
        let power = u32::try_from(shift.unsigned_abs()).ok().and_then(|shift| 10_i128.checked_pow(shift));
        let nanos = match power {
            _ if digits == 0 => 0,
            _ if shift >= 0 => digits.checked_mul(power?)?,
            Some(power) => (digits - 1) / power + 1,
            None => 1,
        };
        if nanos > LARGEST {
            return None;
        }
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, style })
    }

    /// The value of a number, or of a text that is a quantity.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => {
                let nanos = match number.as_i128() {
                    Some(whole) => whole * UNIT,
                    None => (number.as_f64()? * 1e9).round() as i128,
                };
                if nanos.unsigned_abs() > LARGEST.unsigned_abs() {
                    return None;
                }
                Some(Self { nanos, style: Style::Number })
            }
            _ => None,
        }
    }

    pub fn nanos(self) -> i128 {
        self.nanos
    }

    pub fn plus(self, other: Self) -> Self {
        Self { nanos: self.nanos.saturating_add(other.nanos), style: self.style.max(other.style) }
    }

    pub fn negated(self) -> Self {
        Self { nanos: self.nanos.saturating_neg(), ..self }
    }

    pub fn as_integer(self) -> Option<i64> {
        if self.nanos % UNIT == 0 { i64::try_from(self.nanos / UNIT).ok() } else { None }
    }

    pub fn as_float(self) -> f64 {
        self.nanos as f64 / 1e9
    }

    /// A number if it came from numbers alone, and otherwise the quantity's text.
    pub fn to_json(self) -> Value {
        match (self.style, self.as_integer()) {
            (Style::Number, Some(whole)) => whole.into(),
            (Style::Number, None) => self.as_float().into(),
            _ => self.to_string().into(),
        }
    }
}

/// Writes the largest suffix that loses nothing, as Kubernetes does.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binary_suffixes: &[&str] = if self.style == Style::Binary { &BINARY_SUFFIXES } else { &[] };
        let binary = binary_suffixes.iter().zip(1..).map(|(suffix, power)| (suffix, UNIT * 1024_i128.pow(power)));
        let decimal = DECIMAL_SUFFIXES.iter().zip(0..).map(|(suffix, power)| (suffix, 1000_i128.pow(power)));
        let scales = decimal.chain(binary);
        match scales.filter(|(_, scale)| self.nanos != 0 && self.nanos % scale == 0).last() {
            Some((suffix, scale)) => write!(f, "{}{suffix}", self.nanos / scale),
            None => f.write_str("0"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_exactly_and_written_canonically() {
        for (text, canonical) in [
            ("500m", "500m"),
            ("1.5Gi", "1536Mi"),
            ("+1000m", "1"),
            ("-.5", "-500m"),
            ("2e3", "2k"),
            ("1E", "1E"),
            ("1E-3", "1m"),
            ("0.0000000001", "1n"),
            ("1e-9999", "1n"),
            ("0e9999", "0"),
            ("9007199254740993", "9007199254740993"),
        ] {
            assert_eq!(Quantity::parse(text).unwrap().to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn anything_else_is_no_quantity() {
        for text in ["", ".", "-", "Gi", "1/1", "1.2.3", "1 Gi", "1gi", "1K", "1e", "1e99", "--1", "1é", "10.0.0.1"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_sum_is_written_like_its_terms() {
        let sum = |a: Value, b: Value| Quantity::of(&a).unwrap().plus(Quantity::of(&b).unwrap()).to_json();
        assert_eq!(sum(json!(0.1), json!(0.2)), json!(0.3));
        assert_eq!(sum(json!(1.5), json!(1.5)), json!(3));
        assert_eq!(sum(json!("3500m"), json!(4)), json!("7500m"));
        assert_eq!(sum(json!("512Mi"), json!("536870912")), json!("1Gi"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

        #[test]
        fn whatever_is_read_keeps_its_value_when_written(text in "[-+]?[0-9.]{0,45}([eE][-+]?[0-9]{0,6}|[numkMGTPEKé]i?)?") {
            if let Some(quantity) = Quantity::parse(&text) {
                prop_assert_eq!(Quantity::parse(&quantity.to_string()).map(Quantity::nanos), Some(quantity.nanos()));
            }
        }

        #[test]
        fn the_value_agrees_with_floating_point(text in "-?[0-9]{1,6}[.][0-9]{0,4}e-?[0-4]") {
            let (exact, rough) = (Quantity::parse(&text).unwrap().as_float(), text.parse::<f64>().unwrap());
            prop_assert!((exact - rough).abs() <= rough.abs() * 1e-12);
        }

        #[test]
        fn no_text_panics(text in "\\PC{0,12}") {
            prop_assert!(Quantity::parse(&text).is_none() || text.contains(|c: char| c.is_ascii_digit()));
        }
    }
}
