//! Sets single values by their path, in the notation of `helm --set`.

use serde_json::{Map, Value};

const MAX_STEPS: usize = 30;
const MAX_INDEX: usize = 10_000;

enum Step {
    Key(String),
    Index(usize),
}

/// Carries out `a.b=1,c[0]=text,d={x,y}`. Whole numbers, `true`, `false` and `null` get their type.
pub fn set(values: &mut Value, assignments: &str) -> Result<(), String> {
    let mut rest = assignments;
    while !rest.is_empty() {
        let (path, Some('='), after) = split(rest, &['=', ',']) else {
            return Err("write each value as KEY=VALUE, and a comma within one as \\,".into());
        };
        let value;
        (value, rest) = match after.strip_prefix('{') {
            Some(items) => list(items)?,
            None => {
                let (text, _, rest) = split(after, &[',']);
                (typed(text), rest)
            }
        };
        put(values, path, value)?;
    }
    Ok(())
}

/// Puts a value at a path such as `auth.users[0].name`, in which `\.` is a dot within a key.
pub fn put(values: &mut Value, path: &str, value: Value) -> Result<(), String> {
    let invalid = || format!("{path:?} is not a path such as auth.password or hosts[0].name");
    let mut place = values;
    for step in steps(path).filter(|steps| steps.len() <= MAX_STEPS).ok_or_else(invalid)? {
        place = match step {
            Step::Key(key) => {
                if !place.is_object() {
                    *place = Value::Object(Map::new());
                }
                &mut place[key]
            }
            Step::Index(index) => {
                let mut items = if let Value::Array(items) = place.take() { items } else { Vec::new() };
                items.resize(items.len().max(index + 1), Value::Null);
                *place = Value::Array(items);
                &mut place[index]
            }
        };
    }
    *place = value;
    Ok(())
}

fn steps(mut path: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    loop {
        let (key, mut mark, mut rest) = split(path, &['.', '[']);
        steps.push(Step::Key(Some(unescape(key)).filter(|key| !key.is_empty())?));
        while mark == Some('[') {
            let (index, after) = rest.split_once(']')?;
            steps.push(Step::Index(index.parse().ok().filter(|index| *index <= MAX_INDEX)?));
            let ("", next, after) = split(after, &['.', '[']) else { return None };
            (mark, rest) = (next, after);
        }
        if mark.is_none() {
            return Some(steps);
        }
        path = rest;
    }
}

/// The items up to the closing brace, and what follows it.
fn list(mut rest: &str) -> Result<(Value, &str), String> {
    let mut items = Vec::new();
    loop {
        let (item, Some(mark), after) = split(rest, &[',', '}']) else { return Err("a list must end in }".into()) };
        items.push(typed(item));
        if mark == '}' {
            return Ok((items.into(), after.strip_prefix(',').unwrap_or(after)));
        }
        rest = after;
    }
}

fn typed(text: &str) -> Value {
    let text = unescape(text);
    match text.to_ascii_lowercase().as_str() {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        "0" => 0.into(),
        _ if text.starts_with('0') => text.into(),
        _ => text.parse::<i64>().map_or_else(|_| text.into(), Value::from),
    }
}

/// What stands before the first of `marks` that is not escaped, that mark, and the rest.
fn split<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<char>, &'a str) {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if marks.contains(&character) {
            return (&text[..at], Some(character), characters.as_str());
        }
    }
    (text, None, "")
}

fn unescape(text: &str) -> String {
    let mut characters = text.chars();
    std::iter::from_fn(|| characters.next().and_then(|next| if next == '\\' { characters.next() } else { Some(next) }))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn assignments_mean_what_they_mean_to_helm() {
        let mut values = json!({"a": {"kept": 1}, "l": ["kept"]});
        set(&mut values, r"a.n=-3,a.t=TRUE,a.z=007,a.f=1.5,a.e=,a.x=null,l[2].k=a=b,m={1,b\,c},d\.e=é\,,n[0][0]=0")
            .unwrap();
        let expected = json!({
            "a": {"kept": 1, "n": -3, "t": true, "z": "007", "f": "1.5", "e": "", "x": null},
            "l": ["kept", null, {"k": "a=b"}], "m": [1, "b,c"], "d.e": "é,", "n": [[0]],
        });
        assert_eq!(values, expected);
    }

    #[test]
    fn what_is_no_assignment_is_refused() {
        for text in ["a", "a=1,b", "=1", "a..b=1", "a.=1", "a[=1", "a[-1]=1", "a[99999999]=1", "a[0]b=1", "a={1"] {
            assert!(set(&mut json!({}), text).is_err(), "{text}");
        }
    }
}
