//! Takes the dumps of Go values out of what an API server says. They are long, and tell a person nothing.

/// The API server goes on after the value with a colon and the point, as in `: field is immutable`.
const BEFORE_VALUES: [&str; 3] = ["Invalid value: ", "Unsupported value: ", "Duplicate value: "];
/// Go's wrapper for a value in an apply.
const WRAPPER: &str = "&value.valueUnstructured{Value:";

pub fn removed(message: &str) -> String {
    let message = without_diffs(message);
    let mut rest = message.as_str();
    let mut kept = String::new();
    while let Some(next) = rest.chars().next() {
        let follows_label = BEFORE_VALUES.iter().find(|label| kept.ends_with(*label));
        let starts_word = kept.is_empty() || kept.ends_with([' ', '(']);
        let length =
            if follows_label.is_some() { composite(rest) } else { starts_word.then(|| structure(rest)).flatten() };
        let Some(length) = length else {
            kept.push(next);
            rest = &rest[next.len_utf8()..];
            continue;
        };
        let (dump, after) = rest.split_at(length);
        rest = after;
        match (follows_label, dump.strip_prefix(WRAPPER).and_then(|inner| inner.strip_suffix('}'))) {
            (Some(label), _) if rest.starts_with(": ") => {
                kept.truncate(kept.len() - label.len());
                rest = &rest[2..];
            }
            (_, Some(plain)) if !plain.contains('{') => kept += plain,
            _ => kept.push('…'),
        }
    }
    kept
}

/// A refused change to a pod or a claim ends in the lines of a comparison. Further complaints follow its last line.
fn without_diffs(message: &str) -> String {
    let is_start = |line: &str| line.starts_with("@@ ") || structure(line.trim_start()).is_some();
    let mut kept = Vec::new();
    let mut is_within = false;
    for (number, line) in message.split('\n').enumerate() {
        is_within = if is_within { !line.starts_with([',', ']']) } else { number > 0 && is_start(line) };
        if !is_within {
            kept.push(line);
        }
    }
    kept.join("\n").replace("\n,", ",").replace("\n]", "]")
}

/// The length of the value at the start, if it is a map, a list or a struct, in Go's notation or in JSON.
fn composite(text: &str) -> Option<usize> {
    let name = text.find(|c: char| !c.is_ascii_alphanumeric() && !"&*._".contains(c))?;
    if !text[name..].starts_with(['{', '[', '(']) {
        return None;
    }
    // A type may have brackets of its own, as in `map[string]string{…}`.
    let mut end = name;
    while text[end..].starts_with(|c: char| c.is_ascii_alphanumeric() || "{[(*._".contains(c)) {
        end += if text[end..].starts_with(['{', '[', '(']) { bracketed(&text[end..]) } else { 1 };
    }
    Some(end)
}

/// The same for `package.Type{…}` alone, which is safe to look for anywhere.
fn structure(text: &str) -> Option<usize> {
    let name = text.find(|c: char| !c.is_ascii_alphanumeric() && !"&.".contains(c))?;
    let (package, type_) = text[..name].trim_start_matches('&').split_once('.')?;
    let is_type = !package.is_empty() && !type_.is_empty() && !type_.contains('.') && text[name..].starts_with('{');
    is_type.then(|| name + bracketed(&text[name..]))
}

/// The length up to the bracket that closes the first one, or all of it.
fn bracketed(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' if is_quoted => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b'{' | b'[' | b'(' if !is_quoted => depth += 1,
            b'}' | b']' | b')' if !is_quoted && depth <= 1 => return at + 1,
            b'}' | b']' | b')' if !is_quoted => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_keeps_its_field_and_its_point() {
        for dump in [
            r#"v1.LabelSelector{MatchLabels:map[string]string{"app":"a}\""}, MatchExpressions:[]v1.Requirement(nil)}"#,
            r#"{"matchLabels":{"app":"é"}}"#,
            r#"map[string]string{"a":"b"}"#,
            r#"[]string(nil)"#,
        ] {
            let refusal =
                format!("[spec.selector: Invalid value: {dump}: field is immutable, a: Invalid value: \"b\": no]");
            assert_eq!(removed(&refusal), "[spec.selector: field is immutable, a: Invalid value: \"b\": no]");
        }
    }

    #[test]
    fn a_comparison_and_a_wrapper_go_too() {
        for diff in ["\u{a0} core.PodSpec{\n- \tA: 1,\n  }\n", "@@ -1,2 +1,2 @@\n {\n- \"A\": 1\n }\n"] {
            assert_eq!(removed(&format!("spec: Forbidden: no\n{diff}")), "spec: Forbidden: no");
            assert_eq!(removed(&format!("[spec: no\n{diff}, b: neither]")), "[spec: no, b: neither]");
        }
        assert_eq!(removed("expected string, got &value.valueUnstructured{Value:1}"), "expected string, got 1");
    }

    #[test]
    fn other_words_stay_and_any_cut_of_a_dump_is_safe() {
        let plain = "taint {a.io/b: c} at spec.ports[0].port: Invalid value: 70000: é\nand a second line";
        assert_eq!(removed(plain), plain);
        let dump = r#"é: Invalid value: &a.B{C:[]é{"\é"}}: no"#;
        dump.char_indices().for_each(|(at, _)| drop((removed(&dump[..at]), removed(&dump[at..]))));
    }
}
