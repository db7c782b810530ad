//! Names single fields in the sets of `managedFields`, and finds them in sets and in objects.

use serde_json::{Map, Value, json};

use crate::fields::{has_key, has_root};

/// The members that lead to a field, such as `f:spec`, `f:volumes` and `k:{"name":"files"}`.
pub type FieldPath = Vec<String>;

/// The part of a set at `path`, which is null if the set has nothing there.
pub fn in_set<'a>(set: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(set, |set, member| &set[member])
}

/// An object's field at `path`, which is null if it has none.
pub fn in_object<'a>(object: &'a Value, path: &[String]) -> &'a Value {
    path.iter().try_fold(object, |value, member| child(value, member)).unwrap_or(&Value::Null)
}

/// The set of just that field.
pub fn to_set(path: &[String]) -> Value {
    path.iter().rfold(json!({}), |inner, member| json!({member: inner}))
}

/// Whether two sets have a field in common.
pub fn overlap(one: &Value, other: &Value) -> bool {
    (has_root(one) && has_root(other)) || members(one).any(|(member, inner)| overlap(inner, &other[member]))
}

/// The paths in a set that pass `test`, which is given the set there and the object's value. Nothing is looked for
/// within a field that the object lacks.
pub fn find(set: &Value, object: &Value, test: &impl Fn(&Value, Option<&Value>) -> bool) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for (member, inner) in members(set).filter(|(member, _)| *member != ".") {
        let value = child(object, member);
        if test(inner, value) {
            found.push(vec![member.clone()]);
        } else if let Some(value) = value {
            found.extend(find(inner, value, test).into_iter().map(|rest| [vec![member.clone()], rest].concat()));
        }
    }
    found
}

fn members(set: &Value) -> impl Iterator<Item = (&String, &Value)> {
    set.as_object().into_iter().flat_map(Map::iter)
}

fn child<'a>(value: &'a Value, member: &str) -> Option<&'a Value> {
    match member.split_once(':')? {
        ("f", name) => value.get(name),
        ("k" | "v", key) => {
            let key = serde_json::from_str(key).ok()?;
            value.as_array()?.iter().find(|item| has_key(item, &key))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WEB: &str = r#"k:{"name":"web"}"#;

    #[test]
    fn the_outermost_fields_that_an_object_lacks_are_found() {
        let set = json!({"f:a": {"f:b": {}}, "f:list": {WEB: {".": {}, "f:name": {}, "f:image": {}}}});
        let lacking = find(&set, &json!({"list": [{"name": "web"}]}), &|_, value| value.is_none());
        assert_eq!(lacking, [vec!["f:a"], vec!["f:list", WEB, "f:image"]]);
        assert_eq!(in_object(&json!({"list": [{"name": "a"}, {"name": "web", "image": "i"}]}), &lacking[1]), "i");
        assert_eq!(in_set(&to_set(&lacking[1]), &lacking[1]), &json!({}));
    }

    #[test]
    fn sets_that_only_share_a_parent_do_not_overlap() {
        let set = json!({"f:a": {"f:b": {}}});
        assert!(!overlap(&set, &json!({"f:a": {".": {}, "f:c": {}}})));
        assert!(overlap(&set, &json!({"f:a": {"f:b": {".": {}}}})));
    }
}
