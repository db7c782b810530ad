//! Ranges of chart versions.

use pennant_chart::version::Range;

pub const SEEDS: &[&str] = &["v1.2.3-rc.1+b", "1.2.x", "^0.2 || ~1.2.3", ">= 1.0.0-0, <2 !=1.3", "0.1 - 1.2", "*"];

const VERSIONS: [&str; 6] = ["0.0.1", "0.2.9", "1.2.3-rc.1+b", "v1.2.3", "1.3.0", "2.0.0"];

pub fn check(input: &[u8]) -> bool {
    let Some(range) = str::from_utf8(input).ok().and_then(|text| Range::parse(text).ok()) else { return false };
    let admitted: Vec<_> = VERSIONS.into_iter().filter(|version| range.admits(version)).collect();
    assert_eq!(range.best(VERSIONS), admitted.last().copied());
    assert!(!range.is_exact() || admitted.len() <= 1, "{admitted:?}");
    let twice = Range::parse(&format!("{0} || {0}", str::from_utf8(input).unwrap())).unwrap();
    assert_eq!(twice.best(VERSIONS), range.best(VERSIONS));
    true
}
