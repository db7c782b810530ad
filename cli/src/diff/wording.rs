//! The words for a diff's parts, which the text and the Markdown share.

use pennant_api::{
    Reason,
    diff::{Action, Change, DiffCounts, Group, Selection},
    work::Difference,
};
use pennant_runtime::text;
use similar::{ChangeTag, TextDiff};

use super::report::Report;

pub fn sign(action: Action) -> char {
    match action {
        Action::Create => '+',
        Action::TakeOver => '>',
        Action::Update => '~',
        Action::Recreate => '±',
        Action::Delete => '-',
        Action::Release => '<',
        Action::RunHook => '*',
        Action::Hold => '?',
        Action::Refuse => '!',
        Action::Note => '#',
    }
}

/// Empty if the change is about no one object.
pub fn object(change: &Change) -> String {
    let separator = if change.namespace.is_empty() { "" } else { "/" };
    printable(format!("{} {}{separator}{}", change.kind, change.namespace, change.name).trim())
}

/// What happens, apart from the fields. Empty for a plain update.
pub fn what(change: &Change) -> String {
    let verb = match change.action {
        Action::Create => "created",
        Action::TakeOver if change.fields.is_empty() && change.message.is_empty() => "taken over, unchanged",
        Action::TakeOver => "taken over",
        Action::Recreate => "deleted and created anew",
        Action::Delete => "deleted",
        Action::Release => "released, not deleted",
        Action::RunHook => return printable(&format!("runs as a {} hook", change.message)),
        Action::Hold => "held",
        Action::Refuse => return printable(&refusal(change)),
        Action::Update | Action::Note => "",
    };
    let separator = if verb.is_empty() || change.message.is_empty() { "" } else { ": " };
    printable(&format!("{verb}{separator}{}", change.message))
}

fn refusal(Change { reason, message, .. }: &Change) -> String {
    let by = |what: &str, opening: &str, quote: char, lead: &str| {
        let (name, rest) = message.split_once(opening)?.1.split_once(quote)?;
        Some(format!("refused by {what} {name}: {}", rest.split_once(lead)?.1))
    };
    by("policy", "AdmissionPolicy '", '\'', "denied request: ")
        .or_else(|| by("webhook", "admission webhook \"", '"', "denied the request: "))
        .unwrap_or_else(|| format!("refused ({reason}): {message}"))
}

/// A field's two values, if each is one line.
pub fn short_values(Difference { live, wanted, .. }: &Difference) -> Option<[String; 2]> {
    let shown = |value: &Option<String>| match value.as_deref() {
        None => Some("(none)".into()),
        Some(text) if text.contains('\n') => None,
        Some(text) if text.is_empty() || text.trim() != text => Some(printable(&format!("\"{text}\""))),
        Some(text) => Some(printable(text)),
    };
    Some([shown(live)?, shown(wanted)?])
}

/// The lines in which a field's values differ and their neighbours, each after `-`, `+` or a space.
pub fn changed_lines(Difference { live, wanted, .. }: &Difference) -> Vec<(char, String)> {
    if live == wanted {
        return vec![('-', "(hidden)".into()), ('+', "(hidden)".into())];
    }
    let diff = TextDiff::from_lines(live.as_deref().unwrap_or_default(), wanted.as_deref().unwrap_or_default());
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(1) {
        if !lines.is_empty() {
            lines.push((' ', "…".into()));
        }
        for line in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let sign = match line.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            lines.push((sign, printable(line.value().strip_suffix('\n').unwrap_or(line.value()))));
        }
    }
    lines
}

/// What follows a group's clusters.
pub fn fate(group: &Group) -> &'static str {
    match group.selection {
        Selection::Gained => "gained",
        Selection::Lost => "lost",
        Selection::Kept if group.is_changed() => "",
        Selection::Kept => "no change",
    }
}

/// `2 clusters did not answer: edge-3, edge-9 (Disconnected)`, for each reason. No cluster's name is left out.
pub fn missing(report: &Report) -> Vec<String> {
    let line = |((selection, reason, message), clusters): ((Selection, &str, &str), Vec<&str>)| {
        let is_plain = [Reason::Disconnected, Reason::NotJoined].iter().any(|plain| plain.as_str() == reason);
        let cause = if is_plain { reason.into() } else { format!("{reason}: {message}") };
        let fate = match selection {
            Selection::Kept => "",
            Selection::Gained => ", and would be gained",
            Selection::Lost => ", and would be lost",
        };
        let count = text::count(clusters.len(), "cluster");
        printable(&format!("{count} did not answer: {} ({cause}){fate}", clusters.join(", ")))
    };
    report.missing_by_cause().into_iter().map(line).collect()
}

pub fn summary(report: &Report) -> String {
    let DiffCounts { unchanged, changed, refused, missing } = report.clusters;
    let parts = [(changed, "would change"), (refused, "would refuse"), (missing, "missing"), (unchanged, "unchanged")];
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    match [unchanged, changed, refused, missing].iter().map(|&count| count as usize).sum() {
        _ if report.error.is_some() => "no cluster was asked".into(),
        0 => "no cluster is concerned".into(),
        total if total == unchanged as usize => format!("no change on {}", text::count(total, "cluster")),
        total => format!("of {}, {}", text::count(total, "cluster"), parts.join(", ")),
    }
}

/// Users and members write these texts, and neither may steer a terminal or hide a character.
pub fn printable(text: &str) -> String {
    let is_unseen = |c: char| {
        c.is_control() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if is_unseen(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
