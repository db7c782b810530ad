//! The `$(cluster.…)` references in overrides, manifests and a chart's values.

use std::collections::BTreeMap;

use pennant_api::Labels;
use pennant_placement::fuzzing::{self as substitute, Added, Facts, Hidden};
use serde_json::{Value, json};

pub const SEEDS: &[&str] = &[
    "$(cluster.name)",
    "é-$(cluster.labels.a.io/b)-$(cluster.values.l.0.n)",
    "$(POD) $$(cluster.name) $$ $",
    "$(cluster.values.x:-a:-b)$(cluster.labels.x:-)$(cluster.values.secret:-none)",
];

/// An input without a NUL cannot spell it.
const SECRET: &str = "\0hunter2\0";

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let labels = Labels::from([("a.io/b".into(), "c".into())]);
    let secrets = BTreeMap::from([("secret".into(), SECRET.into())]);
    let with_hidden = |template: &str, v: &str| {
        let (mut value, values) = (Value::from(template), json!({"v": v, "l": [{"n": 1}, null]}));
        let added = vec![Added { texts: &secrets, is_secret: true }];
        let mut hidden = Hidden::new();
        substitute::substitute(&mut value, &Facts { name: "eu", labels: &labels, values: &values, added }, &mut hidden)
            .map(|()| (value, hidden))
    };
    let replaced = |template: &str, v: &str| with_hidden(template, v).map(|(value, _)| value);
    assert_eq!(replaced(&text.replace("$(", "$$("), ""), Ok(text.into()), "any text can be escaped");
    assert_eq!(replaced("<$(cluster.values.v)>", text), Ok(format!("<{text}>").into()), "a value is data");
    if !text.contains(')') {
        assert_eq!(replaced(&format!("$(cluster.values.x:-{text})"), ""), Ok(text.into()), "a default is data");
    }
    match (substitute::check(&text.into()), with_hidden(text, "")) {
        (Ok(()), Ok((value, hidden))) => {
            let has_secret = value.as_str().is_some_and(|text| text.contains(SECRET));
            assert!(text.contains('\0') || has_secret == hidden.contains(SECRET), "just what is used is hidden");
            return true;
        }
        (Ok(()), Err(error)) => assert!(error.starts_with("ClusterRegistration eu has no"), "{error}"),
        (Err(flaw), result) => assert!(result.is_err(), "{flaw}"),
    }
    false
}
