//! Keeps the texts of `workload.hidden` out of all that the agent says about a Work.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_api::work::{Difference, WorkStatus};
use pennant_manifest::pointer::escape;
use serde_json::json;

pub const MASK: &str = "(hidden)";
/// Anything shorter would match all over a message, so it counts only as a whole word.
const SHORTEST_WITHIN_A_WORD: usize = 4;
/// A shorter piece of a text, such as a line that is `}`, gives nothing away.
const SHORTEST_PIECE: usize = 8;
/// How Pennant, and the API server and Helm, show that they have cut a text.
const CUTS: [&str; 2] = ["…", "..."];

#[derive(Default)]
pub struct Hidden {
    pub texts: Vec<String>,
    /// Each text, in every way that a message may spell it.
    spellings: Vec<String>,
}

impl Hidden {
    pub fn new(texts: &[String]) -> Self {
        let mut spellings: Vec<_> = texts.iter().flat_map(|text| spellings(text)).collect();
        spellings.retain(|spelling| !spelling.trim().is_empty());
        spellings.sort();
        spellings.dedup();
        Self { texts: texts.to_vec(), spellings }
    }

    /// The status never grows by this, so it still fits beside the spec.
    pub fn mask_status(&self, status: &mut WorkStatus) {
        for condition in &mut status.conditions {
            self.mask(&mut condition.message);
        }
        for manifest in &mut status.manifest_conditions {
            for condition in &mut manifest.conditions {
                self.mask(&mut condition.message);
            }
            for difference in &mut manifest.diff {
                self.mask_difference(difference);
            }
        }
    }

    fn mask_difference(&self, Difference { path, live, wanted }: &mut Difference) {
        self.mask(path);
        let wants_hidden = wanted.as_mut().is_some_and(|wanted| self.mask(wanted));
        if let Some(live) = live {
            // What a password replaces is the password before it, which the Work no longer lists.
            if wants_hidden {
                *live = mask_for(live.len()).into();
            } else {
                self.mask(live);
            }
        }
    }

    /// Returns whether there was anything to hide.
    pub fn mask(&self, message: &mut String) -> bool {
        self.mask_also_beside(&CUTS, message)
    }

    /// For a text that is not cut, and whose author must not learn how a hidden one begins by trying.
    pub fn mask_whole(&self, message: &mut String) -> bool {
        self.mask_also_beside(&[], message)
    }

    fn mask_also_beside(&self, cuts: &[&str], message: &mut String) -> bool {
        if self.spellings.is_empty() || message.is_empty() {
            return false;
        }
        let mut is_hidden = vec![false; message.len()];
        for spelling in &self.spellings {
            mark_whole(message, spelling, &mut is_hidden);
        }
        for cut in cuts {
            for (at, _) in message.match_indices(cut) {
                let after = at + cut.len();
                for spelling in &self.spellings {
                    is_hidden[at - overlap(&message[..at], spelling)..at].fill(true);
                    is_hidden[after..after + overlap(spelling, &message[after..])].fill(true);
                }
            }
        }
        let mut masked = String::new();
        let mut start = 0;
        for run in is_hidden.chunk_by(|a, b| a == b) {
            masked += if run[0] { mask_for(run.len()) } else { &message[start..start + run.len()] };
            start += run.len();
        }
        *message = masked;
        is_hidden.contains(&true)
    }
}

fn spellings(text: &str) -> Vec<String> {
    let quoted = json!(text).to_string();
    let quoted = &quoted[1..quoted.len() - 1];
    let as_go_writes_json = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let whole = [text, text.trim(), quoted, &as_go_writes_json, &escape(text), &BASE64_STANDARD.encode(text)];
    // A template may indent the lines, or encode the text as part of a longer one.
    let lines = text.lines().map(|line| line.trim().to_owned());
    let pieces = lines.chain((0..3).map(|skipped| base64_of_whole_groups(text, skipped)));
    whole.map(str::to_owned).into_iter().chain(pieces.filter(|piece| piece.len() >= SHORTEST_PIECE)).collect()
}

/// The part of the encoding that does not depend on what stands around the text.
fn base64_of_whole_groups(text: &str, skipped: usize) -> String {
    let bytes = text.as_bytes().get(skipped..).unwrap_or_default();
    BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3])
}

fn mark_whole(message: &str, spelling: &str, is_hidden: &mut [bool]) {
    for (start, _) in message.match_indices(spelling) {
        let end = start + spelling.len();
        let is_within_a_word =
            message[..start].ends_with(char::is_alphanumeric) || message[end..].starts_with(char::is_alphanumeric);
        if spelling.len() >= SHORTEST_WITHIN_A_WORD || !is_within_a_word {
            is_hidden[start..end].fill(true);
        }
    }
}

/// The length of the longest end of `first` with which `second` begins.
fn overlap(first: &str, second: &str) -> usize {
    let mut lengths = (1..=first.len().min(second.len())).rev();
    lengths.find(|length| second.get(..*length).is_some_and(|start| first.ends_with(start))).unwrap_or(0)
}

/// No longer than what it stands for.
fn mask_for(length: usize) -> &'static str {
    if length >= MASK.len() { MASK } else { &"***"[..length.min(3)] }
}

#[cfg(test)]
mod tests {
    use pennant_runtime::text;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn masked(hidden: &str, message: &str) -> String {
        let mut message = message.to_owned();
        Hidden::new(&[hidden.into()]).mask(&mut message);
        message
    }

    #[test]
    fn a_text_is_hidden_plain_quoted_and_encoded() {
        for spelling in ["pass\"w/rd&", "pass\\\"w/rd&", "pass\\\"w/rd\\u0026", "pass\"w~1rd&", "cGFzcyJ3L3JkJg=="] {
            assert_eq!(masked("pass\"w/rd&", &format!("bad: {spelling}!")), "bad: (hidden)!");
        }
    }

    #[test]
    fn a_text_is_hidden_within_the_encoding_of_a_longer_one() {
        for user in ["a", "ab", "abc"] {
            assert!(
                masked("correct horse", &BASE64_STANDARD.encode(format!("{user}:correct horse@db"))).contains(MASK)
            );
        }
    }

    #[test]
    fn what_a_cut_leaves_is_hidden() {
        assert_eq!(masked("hunter2-hunter3", "str `hunter2...` and …ter3!"), "str `***...` and …***!");
    }

    #[test]
    fn a_very_short_text_is_hidden_only_as_a_word() {
        assert_eq!(masked("at", "what is \"at\""), "what is \"**\"");
        assert_eq!(masked("", "a b"), "a b");
    }

    #[test]
    fn the_value_that_a_hidden_one_replaces_is_hidden_too() {
        let (live, wanted) = (Some("old-password".into()), Some("db:new-password".into()));
        let mut difference = Difference { path: "/data/url".into(), live, wanted };
        Hidden::new(&["new-password".into()]).mask_difference(&mut difference);
        assert_eq!(json!(difference), json!({"path": "/data/url", "live": MASK, "wanted": "db:(hidden)"}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_cut_lets_any_of_it_through(hidden in "[A-CÉ]{4,40}", around in "[x é.…]{0,9}", room in 3..120_usize) {
            let message = text::bounded(&format!("{around}{hidden}{around}"), room);
            let after = masked(&hidden, &message);
            prop_assert!(!after.contains(char::is_uppercase) && after.len() <= message.len(), "{after}");
        }
    }
}
