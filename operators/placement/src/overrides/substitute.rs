//! Replaces `$(cluster.…)` references in a patch's values.

use pennant_api::Labels;
use serde_json::Value;

/// What a patch may know about a cluster.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    pub values: &'a Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece<'a> {
    Text(&'a str),
    Name,
    Label(&'a str),
    Value(&'a str),
}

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

/// Replaces the references in every text of a value. What they bring is data, and is not searched again.
pub fn substitute(value: &mut Value, facts: Facts) -> Result<(), String> {
    replace(value, facts, &mut 0)
}

fn replace(value: &mut Value, facts: Facts, grown: &mut usize) -> Result<(), String> {
    match value {
        Value::String(text) => {
            let pieces = parse(text)?;
            let mut joined = String::new();
            for &piece in &pieces {
                let part = resolve(piece, facts)?;
                let as_text = part.as_str().map_or_else(|| part.to_string(), str::to_owned);
                *grown += as_text.len();
                if *grown > MAX_BYTES {
                    return Err("the value grows larger than a Work; refer to less".into());
                }
                if pieces.len() == 1 {
                    *value = part;
                    return Ok(());
                }
                joined.push_str(&as_text);
            }
            *value = joined.into();
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| replace(item, facts, grown)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| replace(field, facts, grown)),
        _ => Ok(()),
    }
}

fn resolve(piece: Piece, facts: Facts) -> Result<Value, String> {
    let missing = |place: &str, key: &str| format!("ClusterRegistration {} has no {key:?} in its {place}", facts.name);
    match piece {
        Piece::Text(text) => Ok(text.into()),
        Piece::Name => Ok(facts.name.into()),
        Piece::Label(key) => facts.labels.get(key).map(|label| label.as_str().into()).ok_or(missing("labels", key)),
        Piece::Value(key) => look_up(facts.values, key).cloned().ok_or_else(|| missing("spec.values", key)),
    }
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
        substitute(&mut value, Facts { name: "no", labels: &labels, values: &values }).map(|()| value)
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

    const NOISE: &str = "(\\$|\\(|\\)|\\$\\(|cluster\\.|name|values\\.|labels\\.|v|\\.|é|\"|\n|: ){0,12}";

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
