//! JSONPath.

use std::sync::LazyLock;

use pennant_query::json_path::JsonPath;
use serde_json::{Value, json};

pub const SEEDS: &[&str] =
    &["{.l[0].t}", "$.l[-2:].*", r#"l[?(@.t=="a")].n"#, "..[?( @.n >= 1.5 )]", r".m.a\.b", ".m['a.b'][*]", "..é"];

static OBJECT: LazyLock<Value> = LazyLock::new(
    || json!({"l": [{"t": "a", "n": 1}, {"t": "b", "n": 2.5, "l": [[], [0]]}, null], "m": {"a.b": [true], "é": {}}}),
);

pub fn check(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let read = JsonPath::parse(text);
    if !text.starts_with('{') {
        assert_eq!(JsonPath::parse(&format!("{{{text}}}")).ok().as_ref(), read.as_ref().ok(), "braces are optional");
    }
    let path = match read {
        Ok(path) => path,
        Err(error) => {
            let position: usize = error.to_string().rsplit_once(' ').unwrap().1.parse().unwrap();
            assert!((1..=text.chars().count() + 1).contains(&position), "{error}");
            return false;
        }
    };
    // Nothing is found twice, so no path makes more of an object than there is.
    let mut found: Vec<_> = path.find(&OBJECT).into_iter().map(std::ptr::from_ref).collect();
    found.sort();
    assert!(found.windows(2).all(|pair| pair[0] != pair[1]));
    true
}
