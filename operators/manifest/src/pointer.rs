//! JSON Pointers in which a segment `*` matches every key or list item, and an item can go by its `name`.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde_json::{Map, Value, json};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Pointer(Vec<String>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a JSON Pointer: write it like /spec/replicas, with no empty segment, ~1 for a / within a key and ~0 for a ~"
)]
pub struct NotAPointer(String);

impl FromStr for Pointer {
    type Err = NotAPointer;

    fn from_str(text: &str) -> Result<Self, NotAPointer> {
        let segment = |part: &str| {
            let key = part.replace("~1", "/").replace("~0", "~");
            if !key.is_empty() && escape(&key) == part { Some(key) } else { None }
        };
        let segments = text.strip_prefix('/').and_then(|rest| rest.split('/').map(segment).collect());
        segments.map(Self).ok_or_else(|| NotAPointer(text.into()))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|key| write!(f, "/{}", escape(key)))
    }
}

pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

impl Pointer {
    pub fn of(segments: &[&str]) -> Self {
        Self(segments.iter().map(|&segment| segment.into()).collect())
    }

    pub fn segments(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    /// Gives the matching fields of `target` the value that they have in `source`, or none if they have none there.
    pub fn copy(&self, source: &Value, target: &mut Value) {
        copy(&self.0, source, target);
    }

    /// Removes the matching fields.
    pub fn clear(&self, target: &mut Value) {
        clear(&self.0, target);
    }
}

fn copy(path: &[String], source: &Value, target: &mut Value) {
    let Some((segment, rest)) = path.split_first() else { return *target = source.clone() };
    if target.is_null() && source.is_object() {
        *target = json!({});
    }
    match target {
        Value::Object(fields) => {
            let keys: BTreeSet<String> = if segment == "*" {
                fields.keys().chain(source.as_object().into_iter().flat_map(Map::keys)).cloned().collect()
            } else {
                BTreeSet::from([segment.clone()])
            };
            for key in keys {
                let before = fields.remove(&key);
                let is_new = before.is_none();
                let mut field = before.unwrap_or_default();
                copy(rest, &source[&key], &mut field);
                // A map that was made on the way to a field that `source` lacks.
                let is_needless_parent = is_new && !rest.is_empty() && field == json!({});
                if !field.is_null() && !is_needless_parent {
                    fields.insert(key, field);
                }
            }
        }
        Value::Array(_) | Value::Null if segment == "*" && rest.is_empty() => *target = source.clone(),
        Value::Array(_) | Value::Null if rest.is_empty() && named(source, segment).is_some() => {
            let mut items = target.as_array_mut().map(std::mem::take).unwrap_or_default();
            let position = items.iter().position(|item| has_name(item, segment)).unwrap_or(items.len());
            items.retain(|item| !has_name(item, segment));
            items.splice(position..position, named(source, segment).cloned());
            *target = items.into();
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate().filter(|(index, item)| selects(segment, *index, item)) {
                // Others may have added items, so a position is trusted only where there are no names.
                let counterpart = match item.get("name") {
                    Some(name) => source.as_array().into_iter().flatten().find(|other| other["name"] == *name),
                    None => source.get(index),
                };
                if let Some(counterpart) = counterpart {
                    copy(rest, counterpart, item);
                }
            }
        }
        _ => {}
    }
}

fn clear(path: &[String], target: &mut Value) {
    let Some((segment, rest)) = path.split_first() else { return *target = Value::Null };
    match target {
        Value::Object(fields) => fields.retain(|key, field| {
            let matches = segment == "*" || segment == key;
            if matches {
                clear(rest, field);
            }
            !(matches && (field.is_null() || *field == json!({})))
        }),
        Value::Array(items) => {
            items.retain(|item| !(rest.is_empty() && has_name(item, segment)));
            for (index, item) in items.iter_mut().enumerate() {
                if selects(segment, index, item) {
                    clear(rest, item);
                }
            }
        }
        _ => {}
    }
}

fn selects(segment: &str, index: usize, item: &Value) -> bool {
    segment == "*" || segment.parse() == Ok(index) || has_name(item, segment)
}

fn named<'a>(list: &'a Value, segment: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|item| has_name(item, segment))
}

/// A number is always a position.
fn has_name(item: &Value, segment: &str) -> bool {
    item["name"] == segment && segment != "*" && segment.parse::<usize>().is_err()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn kept(path: &str, live: &Value, mut wanted: Value) -> Value {
        path.parse::<Pointer>().unwrap().copy(live, &mut wanted);
        wanted
    }

    #[test]
    fn a_field_gets_its_live_value_or_stays_absent() {
        let live = json!({"spec": {"replicas": 5}, "data": {"a/b": "1"}});
        assert_eq!(kept("/spec/replicas", &live, json!({})), json!({"spec": {"replicas": 5}}));
        assert_eq!(kept("/spec/other", &live, json!({})), json!({}));
        assert_eq!(kept("/data/*", &live, json!({"data": {"c": "2"}})), json!({"data": {"a/b": "1"}}));
        assert_eq!(kept("/data/a~1b", &live, json!({"data": {"c": "2"}})), json!({"data": {"a/b": "1", "c": "2"}}));
    }

    #[test]
    fn list_items_are_matched_by_name() {
        let live = json!({"c": [{"name": "proxy", "image": "p"}, {"name": "web", "image": "live"}]});
        let wanted = json!({"c": [{"name": "web", "image": "old"}, {"name": "new", "image": "n"}]});
        assert_eq!(
            kept("/c/*/image", &live, wanted),
            json!({"c": [{"name": "web", "image": "live"}, {"name": "new", "image": "n"}]})
        );
    }

    #[test]
    fn a_list_item_can_be_named() {
        let live = json!({"c": [{"name": "web", "image": "live"}, {"name": "added"}]});
        let wanted = json!({"c": [{"name": "web", "image": "old"}]});
        assert_eq!(kept("/c/web/image", &live, wanted.clone()), json!({"c": [live["c"][0]]}));
        assert_eq!(kept("/c/added", &live, wanted.clone()), json!({"c": [wanted["c"][0], live["c"][1]]}));
        assert_eq!(kept("/c/added", &live, json!({})), json!({"c": [live["c"][1]]}));
    }

    fn any_json() -> impl Strategy<Value = Value> {
        (0..3).prop_map(Value::from).prop_recursive(3, 16, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec(("a|b|name", inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

        #[test]
        fn what_parses_prints_as_the_same_text(text in "[/~01a*é ]{0,8}") {
            match text.parse::<Pointer>() {
                Ok(pointer) => prop_assert_eq!(pointer.to_string(), text),
                Err(_) => prop_assert!(!text.starts_with('/') || text.ends_with('/') || text.contains("//") || text.contains('~')),
            }
        }

        #[test]
        fn any_keys_survive_escaping(keys in prop::collection::vec("[/~01a]{1,4}", 1..4)) {
            let pointer = Pointer(keys);
            prop_assert_eq!(pointer.to_string().parse::<Pointer>(), Ok(pointer));
        }

        #[test]
        fn copying_fits_any_shapes_and_settles(path in "(/(a|b|0|\\*)){1,4}", live in any_json(), wanted in any_json()) {
            let once = kept(&path, &live, wanted);
            prop_assert_eq!(kept(&path, &live, once.clone()), once);
        }
    }
}
