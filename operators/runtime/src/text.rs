//! Wording for messages: bounded text, bounded lists, and "did you mean".

use std::fmt::Display;

/// At most `bytes` bytes of the text, ending in `…` when it was cut.
pub fn bounded(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

/// `a, b and 7 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(shown).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Every item, in lists that each leave room in an Event for a sentence around them.
pub fn lists_for_events<T: Display>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    const LONGEST: usize = 700;
    let mut lists = Vec::<String>::new();
    for item in items.into_iter().map(|item| item.to_string()) {
        match lists.last_mut() {
            Some(list) if list.len() + item.len() < LONGEST => *list += &format!(", {item}"),
            _ => lists.push(item),
        }
    }
    lists
}

/// `1 cluster`, `2 clusters`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = bounded(typed, 320).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&typed, &candidate.to_lowercase()), candidate))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= (typed.len() / 3).max(1))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_splits_a_character() {
        assert_eq!(bounded("ééééé", 10), "ééééé");
        assert_eq!(bounded("ééééé", 8), "éé…");
    }

    #[test]
    fn a_cut_list_says_how_much_is_missing() {
        assert_eq!(list(1..=2, 2), "1, 2");
        assert_eq!(list(1..=9, 2), "1, 2 and 7 more");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("Deploymnets", ["pods", "deployments"]), Some("deployments"));
        assert_eq!(nearest("widgets", ["pods", "deployments"]), None);
    }
}
