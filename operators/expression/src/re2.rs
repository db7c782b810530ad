//! Respells a regular expression of RE2, which Kubernetes uses, where the regex crate would read it otherwise.

/// The same pattern for the regex crate. Mistakes are passed on for that to name.
pub fn respell(pattern: &str) -> String {
    let mut respelled = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(first) = rest.chars().next() {
        let (length, text) = match first {
            '\\' => escape(rest, in_class),
            '[' if in_class => named_class(rest).map_or((1, r"\[".into()), unchanged),
            '[' => {
                in_class = true;
                // A bracket that comes first is a member.
                unchanged(["[^]", "[]", "[^"].into_iter().find(|start| rest.starts_with(start)).unwrap_or("["))
            }
            ']' => {
                in_class = false;
                unchanged("]")
            }
            // When doubled, these are operations on sets for the regex crate.
            '&' | '~' if in_class => (1, format!(r"\{first}")),
            '-' if in_class && rest.starts_with("--") => (2, r"-\-".into()),
            '{' if !in_class && !is_repetition(rest) => (1, r"\{".into()),
            _ => unchanged(&rest[..first.len_utf8()]),
        };
        respelled += &text;
        rest = &rest[length..];
    }
    respelled
}

/// The length of a piece of the pattern, and what stands for it.
type Piece = (usize, String);

fn unchanged(text: &str) -> Piece {
    (text.len(), text.into())
}

fn escape(rest: &str, in_class: bool) -> Piece {
    let Some(letter) = rest[1..].chars().next() else { return unchanged(rest) };
    let after = &rest[1 + letter.len_utf8()..];
    let members = match letter.to_ascii_lowercase() {
        'd' => "0-9",
        'w' => "0-9A-Za-z_",
        's' => r"\t\n\f\r ",
        _ => "",
    };
    match letter {
        _ if !members.is_empty() => {
            let class = format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" });
            // No range begins with a class, so the dash is a member.
            if in_class && after.starts_with('-') { (3, class + r"\-") } else { (2, class) }
        }
        'b' | 'B' if !in_class => (2, format!(r"(?-u:\{letter})")),
        '<' | '>' => (2, letter.into()),
        'Q' if !in_class => match after.split_once(r"\E") {
            Some((quoted, _)) => (quoted.len() + 4, regex::escape(quoted)),
            None => (rest.len(), regex::escape(after)),
        },
        'p' | 'P' | 'x' | 'u' | 'U' if after.starts_with('{') => {
            let whole = rest.split_inclusive('}').next().unwrap_or(rest);
            (whole.len(), whole.replace(r"\p{^", r"\P{"))
        }
        _ => unchanged(&rest[..1 + letter.len_utf8()]),
    }
}

/// The `[:alpha:]` that `rest` begins with.
fn named_class(rest: &str) -> Option<&str> {
    let (name, _) = rest.strip_prefix("[:")?.split_once(":]")?;
    let is_name = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'^');
    if is_name { Some(&rest[..name.len() + 4]) } else { None }
}

/// Whether `rest` begins with `{2}`, `{2,}` or `{2,5}`. Any other brace is text.
fn is_repetition(rest: &str) -> bool {
    let Some((bounds, _)) = rest[1..].split_once('}') else { return false };
    let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
    !least.is_empty() && least.bytes().chain(most.bytes()).all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn any_pattern_is_respelled_within_a_bound(pattern in r"(\\|\[|\]|\{|\}|:|\^|-|,|1|é|Q|E|p|w|b){0,10}") {
            prop_assert!(super::respell(&pattern).len() <= 7 * pattern.len());
        }
    }
}
