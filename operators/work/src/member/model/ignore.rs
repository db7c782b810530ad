//! The rules of `policy.ignore`, read as their authors mean them.

use pennant_api::work::Ignore;
use pennant_manifest::{
    Identity,
    pointer::{NotAPointer, Pointer},
};

/// An entry of `policy.ignore`, with its paths parsed.
#[derive(Clone)]
pub struct IgnoreRule {
    selector: Ignore,
    paths: Vec<Pointer>,
}

impl IgnoreRule {
    pub fn parse(rule: &Ignore) -> Result<Self, NotAPointer> {
        let paths = rule.paths.iter().map(|path| path.parse().map(with_whole_key)).collect::<Result<_, _>>()?;
        Ok(Self { selector: rule.clone(), paths })
    }

    /// A group can be spelled as an `apiVersion`, and a kind as kubectl takes it.
    fn selects(&self, object: &Identity, plural: &str) -> bool {
        let Ignore { group, kind, namespace, name, .. } = &self.selector;
        let fits = |pattern: &Option<String>, test: &dyn Fn(&str) -> bool| {
            pattern.as_deref().is_none_or(|pattern| pattern == "*" || test(pattern))
        };
        let is_group = |pattern: &str| match pattern.split('/').next().unwrap_or_default() {
            "core" | "v1" => object.group.is_empty(),
            group => group.eq_ignore_ascii_case(&object.group),
        };
        fits(group, &is_group)
            && fits(kind, &|kind| kind.eq_ignore_ascii_case(&object.kind) || kind.eq_ignore_ascii_case(plural))
            && fits(namespace, &|namespace| namespace == object.namespace)
            && fits(name, &|name| name == object.name)
    }
}

/// The fields of an object that the rules name. `plural` is its kind's name in the API.
pub fn ignored_fields(rules: &[IgnoreRule], object: &Identity, plural: &str) -> Vec<Pointer> {
    let rules = rules.iter().filter(|rule| rule.selects(object, plural));
    let mut paths: Vec<_> = rules.flat_map(|rule| rule.paths.iter().cloned()).collect();
    if object.is("", "Secret") {
        let stored: Vec<_> = paths.iter().filter_map(in_data).filter(|path| !paths.contains(path)).collect();
        paths.extend(stored);
    }
    paths
}

/// A Secret stores its `stringData` in `data`.
fn in_data(path: &Pointer) -> Option<Pointer> {
    let segments = path.segments();
    Some(Pointer::of(&[&["data"][..], segments.strip_prefix(&["stringData"])?].concat()))
}

/// Nothing lies within a label or an annotation, so a further `/` is part of its key.
fn with_whole_key(path: Pointer) -> Pointer {
    let segments = path.segments();
    let is_marks = |pair: &[&str]| matches!(pair, ["metadata", "labels" | "annotations"]);
    match segments.windows(2).position(is_marks).map(|start| segments.split_at(start + 2)) {
        Some((marks, key)) if key.len() > 1 => Pointer::of(&[marks, &[key.join("/").as_str()]].concat()),
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn ignored_in_secret(rule: Value) -> Vec<String> {
        let rule = IgnoreRule::parse(&serde_json::from_value(rule).unwrap()).unwrap();
        let secret = Identity { kind: "Secret".into(), ..Identity::default() };
        ignored_fields(&[rule], &secret, "secrets").iter().map(Pointer::to_string).collect()
    }

    #[test]
    fn groups_and_kinds_can_be_spelled_in_the_usual_ways() {
        for (group, kind) in [("", "Secret"), ("core", "secret"), ("v1", "secrets"), ("core/v1", "*")] {
            assert_eq!(ignored_in_secret(json!({"group": group, "kind": kind, "paths": ["/a"]})), ["/a"]);
        }
        assert_eq!(ignored_in_secret(json!({"group": "apps/v1", "paths": ["/a"]})), [""; 0]);
    }

    #[test]
    fn a_rule_for_both_forms_of_a_secrets_key_gains_no_path() {
        let paths = ["/stringData/a", "/data/a"];
        assert_eq!(ignored_in_secret(json!({"paths": paths})), paths);
    }

    #[test]
    fn the_slash_in_a_labels_key_needs_no_escape() {
        assert_eq!(ignored_in_secret(json!({"paths": ["/metadata/labels/a.io/b"]})), ["/metadata/labels/a.io~1b"]);
    }
}
