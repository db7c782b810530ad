//! The assignments of `--set`, and with them the paths of `targetPath`.

use pennant_chart::values;
use serde_json::json;

pub const SEEDS: &[&str] = &["a.b=1,c=null", r"a\.b[2][0].c=x\,y", "l={1,true,é},e="];

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let mut once = json!({});
    if values::set(&mut once, text).is_err() {
        return false;
    }
    assert!(once.is_object(), "{once}");
    let mut twice = once.clone();
    values::set(&mut twice, text).unwrap();
    assert_eq!(twice, once);
    true
}
