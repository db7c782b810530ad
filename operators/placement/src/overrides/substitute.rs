//! Replaces `$(cluster.…)` references in the texts of a value.

use std::collections::{BTreeMap, BTreeSet};

use pennant_api::Labels;
use pennant_runtime::fleet::Member;
use serde_json::Value;

/// What a reference may know about a cluster.
pub struct Facts<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    pub values: &'a Value,
    /// From `clusterValuesFrom`. The last one that has a key decides, and comes before `values`.
    pub added: Vec<Added<'a>>,
}

pub struct Added<'a> {
    pub texts: &'a BTreeMap<String, String>,
    pub is_secret: bool,
}

impl<'a> Facts<'a> {
    pub fn of(member: &'a Member) -> Self {
        Self { name: &member.name, labels: &member.labels, values: &member.values, added: Vec::new() }
    }
}

/// Texts from Secrets, which no message may show.
pub type Hidden = BTreeSet<String>;

/// Hiding a shorter text would garble messages, and show where it occurs.
pub fn is_worth_hiding(text: &str) -> bool {
    text.chars().nth(3).is_some()
}

/// A key may end in `:-` and a default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece<'a> {
    Text(&'a str),
    Name,
    Label(&'a str),
    Value(&'a str),
}

const DEFAULT: &str = ":-";
/// Anything else in `$(…)` is left for Kubernetes or a shell to expand.
const OPENING: &str = "$(cluster.";
/// No Work holds more, so replacing stops here.
const MAX_BYTES: usize = 2 << 20;

fn parse(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some(start) = text.find("$(") {
        let (before, rest) = text.split_at(start);
        let is_escaped = before.ends_with('$');
        let reference = if is_escaped { None } else { rest.strip_prefix(OPENING) };
        let Some(reference) = reference else {
            pieces.extend([Piece::Text(before.strip_suffix('$').unwrap_or(before)), Piece::Text("$(")]);
            text = &rest[2..];
            continue;
        };
        let (path, after) = reference
            .split_once(')')
            .ok_or_else(|| format!("{OPENING}… has no closing ); write $$( for a plain $("))?;
        pieces.push(Piece::Text(before));
        pieces.push(match path.split_once('.') {
            None if path == "name" => Piece::Name,
            Some(("labels", key)) if !key.is_empty() => Piece::Label(key),
            Some(("values", key)) if !key.is_empty() => Piece::Value(key),
            _ => {
                return Err(format!(
                    "{OPENING}{path}) is unknown; use $(cluster.name), $(cluster.labels.KEY) or $(cluster.values.KEY)"
                ));
            }
        });
        text = after;
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

/// Finds the references that are wrong for every cluster.
pub fn check(value: &Value) -> Result<(), String> {
    match value {
        Value::String(text) => parse(text).map(drop),
        Value::Array(items) => items.iter().try_for_each(check),
        Value::Object(fields) => fields.values().try_for_each(check),
        _ => Ok(()),
    }
}

/// What a text begins and ends with for every cluster. `None` if it has no references.
pub fn fixed_ends(text: &str) -> Option<(&str, &str)> {
    let (start, rest) = text.split_once(OPENING)?;
    Some((start, rest.rsplit_once(')').map_or("", |(_, end)| end)))
}

/// For a name, which is text whatever it refers to.
pub fn in_text(text: &str, facts: &Facts) -> Result<String, String> {
    let mut value = text.into();
    substitute(&mut value, facts, &mut Hidden::new())?;
    Ok(as_text(&value))
}

/// Replaces the references in every text of a value. What they bring is data, and is not searched again.
pub fn substitute(value: &mut Value, facts: &Facts, hidden: &mut Hidden) -> Result<(), String> {
    Substitution { facts, hidden, grown: 0 }.replace(value)
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

struct Substitution<'a> {
    facts: &'a Facts<'a>,
    hidden: &'a mut Hidden,
    grown: usize,
}

impl Substitution<'_> {
    fn replace(&mut self, value: &mut Value) -> Result<(), String> {
        match value {
            Value::String(text) if text.contains("$(") => {
                *value = self.join(&parse(text)?)?;
                Ok(())
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.replace(item)),
            Value::Object(fields) => fields.values_mut().try_for_each(|field| self.replace(field)),
            _ => Ok(()),
        }
    }

    fn join(&mut self, pieces: &[Piece]) -> Result<Value, String> {
        let mut joined = String::new();
        for &piece in pieces {
            let part = self.resolve(piece)?;
            let text = as_text(&part);
            self.grown += text.len();
            if self.grown > MAX_BYTES {
                return Err("the value grows larger than a Work; refer to less".into());
            }
            if pieces.len() == 1 {
                return Ok(part);
            }
            joined.push_str(&text);
        }
        Ok(joined.into())
    }

    fn resolve(&mut self, piece: Piece) -> Result<Value, String> {
        let Facts { name, labels, added, .. } = self.facts;
        let (found, place) = match piece {
            Piece::Text(text) => return Ok(text.into()),
            Piece::Name => return Ok((*name).into()),
            Piece::Label(key) => (or_default(key, |key| Some(labels.get(key)?.as_str().into())), "labels"),
            Piece::Value(key) => {
                let place = if added.is_empty() { "spec.values" } else { "spec.values or clusterValuesFrom" };
                (or_default(key, |key| self.value(key)), place)
            }
        };
        found.map_err(|key| format!("ClusterRegistration {name} has no {key:?} in its {place}"))
    }

    fn value(&mut self, key: &str) -> Option<Value> {
        for Added { texts, is_secret } in self.facts.added.iter().rev() {
            if let Some(text) = texts.get(key) {
                if *is_secret && is_worth_hiding(text) {
                    self.hidden.insert(text.clone());
                }
                return Some(text.as_str().into());
            }
        }
        look_up(self.facts.values, key).cloned()
    }
}

/// Fails with the key. One that has `:-` in it is found as it is spelled, as it was before there were defaults.
fn or_default(reference: &str, mut find: impl FnMut(&str) -> Option<Value>) -> Result<Value, &str> {
    if let Some(found) = find(reference) {
        return Ok(found);
    }
    let (key, default) = reference.split_once(DEFAULT).ok_or(reference)?;
    Ok(find(key).unwrap_or_else(|| default.into()))
}

/// The key as it is spelled, or else as a path with dots. A null is no value.
fn look_up<'a>(values: &'a Value, key: &str) -> Option<&'a Value> {
    let step = |within: &'a Value, segment: &str| match within {
        Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
        _ => within.get(segment),
    };
    values.get(key).or_else(|| key.split('.').try_fold(values, step)).filter(|value| !value.is_null())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn with(values: Value, mut value: Value) -> Result<Value, String> {
        let labels = Labels::from([("a.io/zone".into(), "1".into())]);
        let facts = Facts { name: "no", labels: &labels, values: &values, added: Vec::new() };
        substitute(&mut value, &facts, &mut Hidden::new()).map(|()| value)
    }

    #[test]
    fn a_lone_reference_keeps_its_type_and_others_become_text() {
        let values = json!({"n": 3, "db": {"hosts": ["x"]}, "a.b": true});
        let patch = json!({
            "lone": ["$(cluster.values.n)", "$(cluster.values.db)", "$(cluster.values.a.b)", "$(cluster.name)"],
            "text": "$(cluster.name)-$(cluster.values.n)-$(cluster.values.db.hosts.0)",
            "label": "$(cluster.labels.a.io/zone)",
            "left": "$(POD_NAME) $$(cluster.name) $$ $",
        });
        let expected = json!({
            "lone": [3, {"hosts": ["x"]}, true, "no"],
            "text": "no-3-x",
            "label": "1",
            "left": "$(POD_NAME) $(cluster.name) $$ $",
        });
        assert_eq!(with(values, patch), Ok(expected));
    }

    #[test]
    fn what_is_missing_or_misspelled_is_named() {
        let error = |text: &str| with(json!({"null": null, "big": "x".repeat(1 << 20)}), text.into()).unwrap_err();
        assert_eq!(error("$(cluster.values.null)"), "ClusterRegistration no has no \"null\" in its spec.values");
        assert_eq!(error("$(cluster.labels.env)"), "ClusterRegistration no has no \"env\" in its labels");
        assert!(error("$(cluster.value.x)").starts_with("$(cluster.value.x) is unknown"));
        assert!(error("$(cluster.name").contains("no closing"));
        assert!(error(&"$(cluster.values.big)".repeat(3)).contains("larger than a Work"));
    }

    #[test]
    fn a_default_is_text_and_stands_in_only_for_what_is_missing() {
        let references =
            ["values.n:-1", "values.x:-1", "values.empty:-1", "values.x:-", "values.x:-a:-b.c", "values.a:-b"]
                .into_iter()
                .chain(["labels.a.io/zone:-2", "labels.x:-2"]);
        let texts = references.map(|reference| format!("$(cluster.{reference})")).collect();
        let replaced = with(json!({"n": 3, "empty": "", "a:-b": 7}), texts);
        assert_eq!(replaced, Ok(json!([3, "1", "", "", "a:-b.c", 7, "1", "2"])));
    }

    #[test]
    fn the_last_added_value_wins_and_only_used_texts_of_secrets_are_hidden() {
        let texts = |pairs: Value| serde_json::from_value::<BTreeMap<String, String>>(pairs).unwrap();
        let secret = texts(json!({"a": "hunter2", "b": "overridden", "c": "abc", "unused": "letmein"}));
        let plain = texts(json!({"b": "public"}));
        let added = vec![Added { texts: &secret, is_secret: true }, Added { texts: &plain, is_secret: false }];
        let facts = Facts { name: "no", labels: &Labels::new(), values: &json!({"a": 1, "d": 4}), added };
        let mut value = json!("$(cluster.values.a) $(cluster.values.b) $(cluster.values.c) $(cluster.values.d)");
        let mut hidden = Hidden::new();
        substitute(&mut value, &facts, &mut hidden).unwrap();
        assert_eq!((value, hidden), (json!("hunter2 public abc 4"), Hidden::from(["hunter2".into()])));
    }

    #[test]
    fn a_name_has_fixed_ends_around_all_its_references() {
        assert_eq!(fixed_ends("db-$(cluster.name)-$(cluster.labels.env:-x).v1"), Some(("db-", ".v1")));
        assert_eq!(fixed_ends("db"), None);
    }

    const NOISE: &str = "(\\$|\\(|\\)|\\$\\(|cluster\\.|name|values\\.|labels\\.|v|:-|\\.|é|\"|\n|: ){0,12}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 4000, ..Default::default() })]

        #[test]
        fn escaping_any_text_gives_it_back(text in NOISE) {
            prop_assert_eq!(with(json!({}), text.replace("$(", "$$(").into()), Ok(text.into()));
        }

        #[test]
        fn what_a_reference_brings_arrives_unchanged(text in NOISE) {
            prop_assert_eq!(with(json!({"v": text}), "<$(cluster.values.v)>".into()), Ok(format!("<{text}>").into()));
        }

        #[test]
        fn text_that_passes_the_check_fails_only_for_a_missing_key(text in NOISE) {
            match (check(&text.as_str().into()), with(json!({"v": 1}), text.into())) {
                (Ok(()), Err(error)) => prop_assert!(error.starts_with("ClusterRegistration no has no")),
                (Err(_), replaced) => prop_assert!(replaced.is_err()),
                (Ok(()), Ok(_)) => {}
            }
        }
    }
}
