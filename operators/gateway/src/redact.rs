//! Removes the hidden annotations from JSON as it streams past, wherever they are. A list may be too large to decode.

use pennant_manifest::strip::is_hidden_annotation;

/// A longer string is no annotation's key, even with every character escaped.
const LONGEST_KEY: usize = 2048;

#[derive(Default)]
pub struct Redactor {
    place: Place,
    /// A string with its quotes, until it is known not to be a hidden key.
    held: Vec<u8>,
    /// Within the value of a hidden key: how many of its brackets are open.
    dropping: Option<usize>,
    /// A comma is written only with what follows it, which may be dropped.
    owes_comma: bool,
    /// Nothing has been written since the last `{`.
    is_first: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Between,
    InString,
    AfterBackslash,
    /// After a string that is spelled as a hidden key. A colon makes it one.
    AfterHiddenName,
}

impl Redactor {
    /// What is left of the next piece. The pieces may be cut anywhere.
    pub fn pass(&mut self, mut input: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(input.len() + self.held.len());
        while let Some(&byte) = input.first() {
            let taken = match self.place {
                Place::Between => {
                    self.between_strings(byte, &mut output);
                    1
                }
                Place::InString => self.in_string(input, &mut output),
                Place::AfterBackslash => {
                    self.place = Place::InString;
                    self.add_to_string(&[byte], &mut output);
                    1
                }
                Place::AfterHiddenName if byte.is_ascii_whitespace() => 1,
                Place::AfterHiddenName => {
                    self.place = Place::Between;
                    if byte == b':' {
                        self.held.clear();
                        self.dropping = Some(0);
                    } else {
                        self.release(&mut output);
                    }
                    0
                }
            };
            input = &input[taken..];
        }
        output
    }

    fn between_strings(&mut self, byte: u8, output: &mut Vec<u8>) {
        match (byte, self.dropping) {
            (b'"', dropping) => {
                self.place = Place::InString;
                if dropping.is_none() {
                    self.held.push(byte);
                }
            }
            (b',', None | Some(0)) => {
                self.dropping = None;
                self.owes_comma = !self.is_first;
            }
            (b'}', None | Some(0)) => {
                self.dropping = None;
                self.owes_comma = false;
                self.is_first = false;
                output.push(byte);
            }
            (b'{' | b'[', Some(depth)) => self.dropping = Some(depth + 1),
            (b'}' | b']', Some(depth)) => self.dropping = Some(depth.saturating_sub(1)),
            (_, Some(_)) => {}
            (_, None) if byte.is_ascii_whitespace() => output.push(byte),
            (_, None) => {
                self.release(output);
                self.is_first = byte == b'{';
                output.push(byte);
            }
        }
    }

    /// Takes the input up to its next quote or backslash, and returns how much that was.
    fn in_string(&mut self, input: &[u8], output: &mut Vec<u8>) -> usize {
        let Some(at) = memchr::memchr2(b'"', b'\\', input) else {
            self.add_to_string(input, output);
            return input.len();
        };
        self.add_to_string(&input[..=at], output);
        self.place = match input[at] {
            b'\\' => Place::AfterBackslash,
            _ if self.held.is_empty() => Place::Between,
            _ if self.holds_hidden_name() => Place::AfterHiddenName,
            _ => {
                self.release(output);
                Place::Between
            }
        };
        at + 1
    }

    fn add_to_string(&mut self, part: &[u8], output: &mut Vec<u8>) {
        if self.dropping.is_some() {
            return;
        }
        if self.held.is_empty() || self.held.len() + part.len() > LONGEST_KEY {
            self.release(output);
            output.extend_from_slice(part);
        } else {
            self.held.extend_from_slice(part);
        }
    }

    fn holds_hidden_name(&self) -> bool {
        // Most strings are too short, and decoding them is most of the work.
        self.held.len() > 20 && serde_json::from_slice::<String>(&self.held).is_ok_and(|key| is_hidden_annotation(&key))
    }

    /// Writes what was kept back.
    fn release(&mut self, output: &mut Vec<u8>) {
        if std::mem::take(&mut self.owes_comma) {
            output.push(b',');
        }
        self.is_first = false;
        output.append(&mut self.held);
    }
}

#[cfg(test)]
mod tests {
    use pennant_manifest::strip::LAST_APPLIED;
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::Value;

    use super::*;

    fn in_pieces(text: &str, size: usize) -> String {
        let mut redactor = Redactor::default();
        String::from_utf8(text.as_bytes().chunks(size).flat_map(|piece| redactor.pass(piece)).collect()).unwrap()
    }

    fn without_hidden(value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(without_hidden).collect(),
            Value::Object(fields) => {
                let shown = fields.into_iter().filter(|(key, _)| !is_hidden_annotation(key));
                shown.map(|(key, value)| (key, without_hidden(value))).collect()
            }
            other => other,
        }
    }

    fn json() -> impl Strategy<Value = Value> {
        let text = || {
            let others = "[a-z\"\\\\:,{}\\[\\]é]{0,5}";
            prop_oneof![Just(LAST_APPLIED.to_owned()), "vcluster\\.loft\\.sh/token-[ab]?", others, "(\"z){1100}"]
        };
        let leaf = prop_oneof![Just(Value::Null), any::<i8>().prop_map(Value::from), text().prop_map(Value::from)];
        leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    #[test]
    fn a_watch_keeps_its_lines_and_an_escaped_key_is_found() {
        let events = "{\"a\":{\"vcluster.loft.sh\\/\\u0074oken-x\":\"secret\"}}\n{\"b\":1}\n";
        assert_eq!(in_pieces(events, 7), "{\"a\":{}}\n{\"b\":1}\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

        #[test]
        fn the_result_is_that_of_decoding_and_removing(value in json(), size in 1..200usize) {
            let value = Value::from(vec![value]);
            let expected = without_hidden(value.clone());
            prop_assert_eq!(in_pieces(&value.to_string(), size), expected.to_string());
            prop_assert_eq!(serde_json::from_str::<Value>(&in_pieces(&format!("{value:#}"), size)).unwrap(), expected);
        }
    }
}
