//! Stands in for the values of Secrets in a diff whose author may not see them.
//!
//! The author's overrides and templates get only stand-ins, so nothing that they do can bring a value out. Afterwards
//! the real value returns wherever it is in use already, so that it does not show as a change.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{digest::digest, identity::group_and_kind};

/// How a stand-in begins. The whole of one is valid as base64, and as a DNS label.
const MARK: &str = "pennanthiddentxt";
const LENGTH: usize = 32;
/// A Work does not list so short a text among those that it hides.
const LONGEST_UNLISTED: usize = 5;

pub struct StandIns {
    /// Without it, the author could try guesses against a stand-in at leisure.
    pub key: String,
}

impl StandIns {
    pub fn for_text(&self, text: impl AsRef<[u8]>) -> String {
        format!("{MARK}{:0<16.16}", digest(&(&self.key, text.as_ref())))
    }

    /// JSON, since the API server insists on that in a Secret for pulling images.
    fn for_data(&self, bytes: &[u8]) -> String {
        json!({self.for_text(bytes): {}}).to_string()
    }

    /// Replaces all the values of a Secret, and leaves any other object alone.
    pub fn veil_secret(&self, manifest: &mut Value) {
        if group_and_kind(manifest) != ("", "Secret") {
            return;
        }
        for field in ["data", "stringData"] {
            let Some(values) = manifest.get_mut(field) else { continue };
            each_text(values, &mut |text| {
                *text = match field {
                    "data" => BASE64_STANDARD.encode(self.for_data(&decoded(text))),
                    _ => self.for_data(text.as_bytes()),
                }
            });
        }
    }

    /// Replaces each text, number and boolean for whose spelling `is_veiled` holds. Keys and empty texts stay.
    pub fn veil_leaves(&self, value: &mut Value, is_veiled: &impl Fn(&str) -> bool) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.veil_leaves(item, is_veiled)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.veil_leaves(field, is_veiled)),
            Value::Null => {}
            leaf => {
                let text = spelled(leaf);
                if !text.is_empty() && is_veiled(&text) {
                    *leaf = self.for_text(text).into();
                }
            }
        }
    }

    /// Replaces these texts wherever they occur, and numbers that are spelled like one.
    pub fn veil_texts(&self, value: &mut Value, secrets: &[String]) {
        match value {
            Value::String(text) => {
                let mut found: Vec<_> = secrets.iter().filter(|it| !it.is_empty() && text.contains(*it)).collect();
                found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
                found.into_iter().for_each(|secret| *text = text.replace(secret, &self.for_text(secret)));
            }
            Value::Number(number) if secrets.contains(&number.to_string()) => {
                *value = self.for_text(number.to_string()).into();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.veil_texts(item, secrets)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.veil_texts(field, secrets)),
            _ => {}
        }
    }

    /// Puts back each value of `real` that `veiled` has a stand-in for at the very same place.
    pub fn restore(&self, veiled: &mut Value, real: &Value, secrets: &[String]) {
        match (veiled, real) {
            (Value::Object(fields), Value::Object(_)) => {
                fields.iter_mut().for_each(|(key, field)| self.restore(field, &real[key], secrets));
            }
            (Value::Array(items), Value::Array(real_items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let namesake = real_items.iter().find(|it| it["name"].is_string() && it["name"] == item["name"]);
                    self.restore(item, namesake.unwrap_or(&real[index]), secrets);
                }
            }
            (veiled, Value::String(_) | Value::Number(_) | Value::Bool(_))
                if veiled != real
                    && veiled.as_str().is_some_and(|text| self.stands_for(text, &spelled(real), secrets)) =>
            {
                *veiled = real.clone();
            }
            _ => {}
        }
    }

    fn stands_for(&self, veiled: &str, real: &str, secrets: &[String]) -> bool {
        if veiled.contains(MARK) {
            return self.fills_to(veiled, real, secrets);
        }
        let Some(plain) = String::from_utf8(decoded(veiled)).ok().filter(|plain| plain.contains(MARK)) else {
            return false;
        };
        let real = decoded(real);
        plain == self.for_data(&real) || str::from_utf8(&real).is_ok_and(|real| self.fills_to(&plain, real, secrets))
    }

    /// Whether `veiled` is `real` with stand-ins for some of the `secrets`, for short texts, or for all of it.
    fn fills_to(&self, mut veiled: &str, mut real: &str, secrets: &[String]) -> bool {
        while let Some(at) = veiled.find(MARK) {
            let (Some(rest), Some(stand_in)) = (real.strip_prefix(&veiled[..at]), veiled.get(at..at + LENGTH)) else {
                return false;
            };
            let listed = secrets.iter().map(String::as_str).filter(|secret| rest.starts_with(secret));
            let short = rest.char_indices().skip(1).take(LONGEST_UNLISTED).map(|(end, _)| &rest[..end]);
            let Some(text) = listed.chain(short).chain([rest]).find(|text| self.for_text(text) == stand_in) else {
                return false;
            };
            (veiled, real) = (&veiled[at + LENGTH..], &rest[text.len()..]);
        }
        veiled == real
    }
}

/// The text with `mask` for each stand-in. Those differ from one diff to the next, and tell a reader nothing.
///
/// An author can write the mark too, so this may take the beginning of whatever follows. Mask secrets first.
pub fn masked(text: &str, mask: &str) -> String {
    let mut pieces = text.split(MARK);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |masked, piece| {
        let digits = piece.bytes().take(LENGTH - MARK.len()).take_while(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        masked + mask + &piece[digits.count()..]
    })
}

fn spelled(leaf: &Value) -> String {
    leaf.as_str().map_or_else(|| leaf.to_string(), str::to_owned)
}

/// What is not base64 stands for itself.
fn decoded(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).unwrap_or_else(|_| text.into())
}

/// Whatever else a Secret has among its values is a mistake, and may be a secret all the same.
fn each_text(values: &mut Value, replace: &mut impl FnMut(&mut String)) {
    match values {
        Value::String(text) => replace(text),
        Value::Number(number) => *number = 0.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, replace)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_text(field, replace)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::strip::strip;

    fn stand_ins() -> StandIns {
        StandIns { key: "key".into() }
    }

    #[test]
    fn a_secrets_value_returns_to_its_own_place_and_to_no_other() {
        let mut real = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "hunter2", "b": "other"}});
        let mut veiled = real.clone();
        stand_ins().veil_secret(&mut veiled);
        [&mut real, &mut veiled].into_iter().for_each(strip);
        assert_ne!(veiled["data"]["a"], real["data"]["a"]);

        veiled["data"]["b"] = veiled["data"]["a"].clone();
        veiled["type"] = veiled["data"]["a"].clone();
        real["type"] = json!("Opaque");
        stand_ins().restore(&mut veiled, &real, &[]);
        assert_eq!(veiled["data"]["a"], real["data"]["a"]);
        assert!(veiled["data"]["b"] == veiled["type"] && veiled["type"] != real["data"]["a"]);
    }

    #[test]
    fn a_text_returns_within_a_longer_one_in_base64_and_in_a_list_that_has_grown() {
        let secrets = ["hunter2".to_owned()];
        let object = |password: &str, first: &[Value]| {
            let url = json!({"name": "URL", "value": format!("db://app:{password}@db")});
            json!({"env": ([first, &[url]].concat()), "encoded": BASE64_STANDARD.encode(format!("x{password}"))})
        };
        let added = [json!({"name": "NEW", "value": stand_ins().for_text("hunter2")})];
        let mut veiled = object(&stand_ins().for_text("hunter2"), &added);
        stand_ins().restore(&mut veiled, &object("hunter2", &[]), &secrets);
        assert_eq!(veiled, object("hunter2", &added));
    }

    #[test]
    fn short_values_return_though_no_work_lists_them() {
        let real = json!({"pin": 1234, "on": false, "zone": "é1", "none": "", "url": "db.é1.example:1234/"});
        let mut veiled = real.clone();
        stand_ins().veil_leaves(&mut veiled, &|_| true);
        assert_eq!(masked(&veiled.to_string(), "*"), r#"{"none":"","on":"*","pin":"*","url":"*","zone":"*"}"#);
        veiled["url"] = format!("db.{}.example:{}/", spelled(&veiled["zone"]), spelled(&veiled["pin"])).into();

        let mut elsewhere = veiled.clone();
        stand_ins().restore(&mut elsewhere, &json!({"pin": 1235, "on": true, "url": "db.é2.example:1234/"}), &[]);
        assert_eq!(elsewhere, veiled);
        stand_ins().restore(&mut veiled, &real, &[]);
        assert_eq!(veiled, real);
    }

    #[test]
    fn only_a_digest_is_masked_with_the_mark() {
        assert_eq!(masked(r#"pennanthiddentxtabcd","value":"x""#, "*"), r#"*","value":"x""#);
    }

    #[test]
    fn a_stand_in_depends_on_the_key_and_is_masked() {
        let mut value = json!({"url": "a hunter2 b", "pin": 123456});
        stand_ins().veil_texts(&mut value, &["hunter2".into(), "123456".into()]);
        assert_eq!(masked(&value.to_string(), "*"), r#"{"pin":"*","url":"a * b"}"#);
        assert_ne!(stand_ins().for_text("hunter2"), StandIns { key: "other".into() }.for_text("hunter2"));
    }
}
