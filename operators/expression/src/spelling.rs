//! Suggests what was meant by a name that does not exist.

use pennant_runtime::text;

/// "did you mean …?", if one of `known` is close to `wrong`.
pub(crate) fn did_you_mean<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    text::nearest(wrong, known).map(|name| format!("did you mean {name}?"))
}

/// The nearest of `known`, or else all of them.
pub fn alternatives(wrong: &str, known: &[&str]) -> String {
    did_you_mean(wrong, known.iter().copied()).unwrap_or_else(|| format!("use one of {}", text::list(known, 20)))
}
