//! Kubernetes quantities.

use pennant_expression::Quantity;

pub const SEEDS: &[&str] = &["500m", "1.5Gi", "-.5e-3", "+2E", "9007199254740993", "0.0000000001Ki"];

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let Some(quantity) = Quantity::parse(text) else { return false };
    let written = quantity.to_string();
    let again = Quantity::parse(&written).unwrap();
    assert_eq!((again.nanos(), again.to_string()), (quantity.nanos(), written));
    assert_eq!(quantity.plus(quantity.negated()).nanos(), 0);
    if let Ok(rough) = text.parse::<f64>() {
        assert!((quantity.as_float() - rough).abs() <= 1e-9 + rough.abs() * 1e-12, "{quantity} is not {rough}");
    }
    true
}
