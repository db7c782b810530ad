//! Sets of fields as `managedFields` has them, and what a server-side apply does with them.
//!
//! In their `fieldsV1` form, `f:NAME` is a field, `k:{…}` and `v:…` are a list's items, and `.` is a container itself.

use serde_json::{Map, Value, json};

pub fn add(set: &mut Value, more: &Value) {
    let Some(more) = more.as_object() else { return };
    if !set.is_object() {
        *set = json!({});
    }
    for (key, inner) in more {
        add(&mut set[key], inner);
    }
}

/// Moves the field at `path` out of a set, and returns a set of just that field.
pub fn take(set: &mut Value, path: &[&str]) -> Option<Value> {
    take_at(set, &path.iter().map(|name| format!("f:{name}")).collect::<Vec<_>>())
}

/// [`take`] for a path of members, which can lead through a list.
pub fn take_at(set: &mut Value, path: &[String]) -> Option<Value> {
    let (first, rest) = path.split_first()?;
    let members = set.as_object_mut()?;
    let taken = if rest.is_empty() { members.remove(first)? } else { take_at(members.get_mut(first)?, rest)? };
    // An empty set would claim the container as a whole.
    if members.get(first).is_some_and(is_leaf) {
        members.remove(first);
    }
    Some(json!({first: taken}))
}

pub fn is_leaf(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

/// Whether a set has the field at its root, and not only fields within that.
pub fn has_root(set: &Value) -> bool {
    set.as_object().is_some_and(|members| members.is_empty() || members.contains_key("."))
}

/// The part of a value that a set names. Items of a list come in the set's order.
pub fn project(value: &Value, set: &Value) -> Value {
    let Some(members) = set.as_object().filter(|members| !members.is_empty()) else { return value.clone() };
    match value {
        Value::Object(fields) => {
            let named = |(key, inner): (&String, &Value)| {
                let (name, field) = fields.get_key_value(key.strip_prefix("f:")?)?;
                Some((name.clone(), project(field, inner)))
            };
            Value::Object(members.iter().filter_map(named).collect())
        }
        Value::Array(items) => {
            let keyed = |ItemKey { member, key }: ItemKey| {
                // An ignored item is null, and fits every key.
                let item = items.iter().filter(|item| has_key(item, &key)).min_by_key(|item| item.is_null())?;
                Some(project(item, &set[member]))
            };
            item_keys(set).into_iter().filter_map(keyed).collect()
        }
        other => other.clone(),
    }
}

/// What a server-side apply of `wanted` makes of `live`, before defaulting, when the applier owns `ours` and other
/// managers own `theirs`. The two sets also tell which lists and maps are replaced whole.
pub fn merge(live: &Value, wanted: &Value, ours: &Value, theirs: &Value) -> Value {
    let claimed = ours.is_object() || theirs.is_object();
    let whole = claimed && is_leaf(ours) && is_leaf(theirs);
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) if !whole => {
            let mut merged = wanted.clone();
            for (name, field) in live {
                let member = format!("f:{name}");
                let ours = &ours[&member];
                let theirs = &theirs[&member];
                let kept = match wanted.get(name) {
                    Some(wanted) => Some(merge(field, wanted, ours, theirs)),
                    None => remainder(field, ours, theirs),
                };
                if let Some(kept) = kept {
                    merged.insert(name.clone(), kept);
                }
            }
            Value::Object(merged)
        }
        (Value::Array(live), Value::Array(wanted)) if claimed && !whole => merge_items(live, wanted, ours, theirs),
        _ => wanted.clone(),
    }
}

fn merge_items(live: &[Value], wanted: &[Value], ours: &Value, theirs: &Value) -> Value {
    let mut keys = item_keys(ours);
    keys.extend(item_keys(theirs));
    let mut merged = wanted.to_vec();
    let mut matched = vec![false; wanted.len()];
    let mut kept = Vec::new();
    for (position, item) in live.iter().enumerate() {
        let known = keys.iter().find(|known| has_key(item, &known.key));
        let key = match known {
            Some(known) => Some(known.key.clone()),
            // An item that nobody owns, such as a webhook's, has the same key fields as its neighbours.
            None => keys.first().map(|neighbour| key_like(item, &neighbour.key)),
        };
        // The server replaces all the items of a key with the one that is applied.
        let is_repeat = |key: &Value| live[..position].iter().any(|earlier| key_like(earlier, key) == *key);
        if key.as_ref().is_some_and(|key| is_repeat(key) && wanted.iter().any(|stated| has_key(stated, key))) {
            continue;
        }
        let member = known.map_or("", |known| known.member);
        let is_counterpart = |at: &usize| !matched[*at] && key.as_ref().is_some_and(|key| has_key(&wanted[*at], key));
        if let Some(at) = (0..wanted.len()).find(is_counterpart) {
            matched[at] = true;
            merged[at] = merge(item, &wanted[at], &ours[member], &theirs[member]);
        } else if (!has_root(&ours[member]) || has_root(&theirs[member]))
            && let Some(left) = remainder(item, &ours[member], &theirs[member])
        {
            kept.push((position, left));
        }
    }
    for (position, item) in kept {
        merged.insert(position.min(merged.len()), item);
    }
    Value::Array(merged)
}

/// What is left of a value that the applier no longer asks for.
fn remainder(live: &Value, ours: &Value, theirs: &Value) -> Option<Value> {
    if ours.is_null() || (is_leaf(ours) && theirs.is_object()) {
        return Some(live.clone());
    }
    // The defaults within it go too.
    if theirs.is_null() {
        return None;
    }
    let nothing = match live {
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
        scalar => return Some(scalar.clone()),
    };
    let left = merge(live, &nothing, ours, theirs);
    if left == nothing && !has_root(theirs) { None } else { Some(left) }
}

/// How a set names one item of a list.
struct ItemKey<'a> {
    /// As it is spelled in the set.
    member: &'a str,
    /// The key fields as an object, or the item itself.
    key: Value,
}

fn item_keys(set: &Value) -> Vec<ItemKey<'_>> {
    let members = set.as_object().into_iter().flat_map(Map::keys);
    members
        .filter_map(|member| {
            let key = member.strip_prefix("k:").or_else(|| member.strip_prefix("v:"))?;
            Some(ItemKey { member, key: serde_json::from_str(key).ok()? })
        })
        .collect()
}

fn key_like(item: &Value, example: &Value) -> Value {
    match example.as_object() {
        Some(fields) => fields.keys().map(|name| (name.clone(), item[name].clone())).collect(),
        None => item.clone(),
    }
}

/// A key field that the item leaves out, such as a port's protocol, is one that the server fills in.
pub(crate) fn has_key(item: &Value, key: &Value) -> bool {
    match key.as_object() {
        Some(fields) => fields.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value)),
        None => item == key,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_drops_what_only_the_applier_owned() {
        let live = json!({"a": 1, "b": 2, "default": 3, "selector": {"x": "1"},
            "list": [{"name": "old", "v": 1}, {"name": "same", "v": 1, "default": 1}, {"name": "injected"}]});
        let ours = json!({"f:a": {}, "f:b": {}, "f:selector": {}, "f:list": {
            r#"k:{"name":"old"}"#: {".": {}, "f:name": {}}, r#"k:{"name":"same"}"#: {".": {}, "f:name": {}, "f:v": {}}}});
        let wanted = json!({"selector": {"y": "1"}, "list": [{"name": "new"}, {"name": "same"}]});
        assert_eq!(
            merge(&live, &wanted, &ours, &json!({"f:b": {}})),
            json!({"b": 2, "default": 3, "selector": {"y": "1"},
                "list": [{"name": "new"}, {"name": "same", "default": 1}, {"name": "injected"}]})
        );
        assert_eq!(project(&live, &ours)["list"], json!([{"name": "old"}, {"name": "same", "v": 1}]));
    }

    #[test]
    fn a_dropped_map_takes_its_defaults_along() {
        let live = json!({"probe": {"port": 80, "period": 10}, "a": 1});
        let ours = json!({"f:probe": {"f:port": {}}, "f:a": {}});
        assert_eq!(merge(&live, &json!({"a": 1}), &ours, &json!({})), json!({"a": 1}));
    }

    #[test]
    fn an_ignored_item_hides_no_other() {
        let set = json!({r#"k:{"name":"a"}"#: {"f:v": {}}, r#"k:{"name":"b"}"#: {"f:v": {}}});
        assert_eq!(project(&json!([null, {"name": "b", "v": 1}]), &set), json!([null, {"v": 1}]));
    }

    #[test]
    fn taking_the_last_field_leaves_no_claim_on_its_container() {
        let mut set = json!({"f:metadata": {"f:labels": {"f:a": {}}}, "f:data": {}});
        let taken = take(&mut set, &["metadata", "labels", "a"]).unwrap();
        assert_eq!(set, json!({"f:data": {}}));
        add(&mut set, &taken);
        assert_eq!(set, json!({"f:metadata": {"f:labels": {"f:a": {}}}, "f:data": {}}));
    }
}
