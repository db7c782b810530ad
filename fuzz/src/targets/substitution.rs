//! The `$(cluster.…)` references in overrides.

use pennant_api::Labels;
use pennant_placement::fuzzing::{self as substitute, Facts};
use serde_json::{Value, json};

pub const SEEDS: &[&str] =
    &["$(cluster.name)", "é-$(cluster.labels.a.io/b)-$(cluster.values.l.0.n)", "$(POD) $$(cluster.name) $$ $"];

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let labels = Labels::from([("a.io/b".into(), "c".into())]);
    let replaced = |template: &str, v: &str| {
        let (mut value, values) = (Value::from(template), json!({"v": v, "l": [{"n": 1}, null]}));
        substitute::substitute(&mut value, Facts { name: "eu", labels: &labels, values: &values }).map(|()| value)
    };
    assert_eq!(replaced(&text.replace("$(", "$$("), ""), Ok(text.into()), "any text can be escaped");
    assert_eq!(replaced("<$(cluster.values.v)>", text), Ok(format!("<{text}>").into()), "a value is data");
    match (substitute::check(&text.into()), replaced(text, "")) {
        (Ok(()), Ok(_)) => return true,
        (Ok(()), Err(error)) => assert!(error.starts_with("ClusterRegistration eu has no"), "{error}"),
        (Err(flaw), result) => assert!(result.is_err(), "{flaw}"),
    }
    false
}
