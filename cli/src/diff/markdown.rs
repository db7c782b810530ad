//! Writes a diff as a comment for a pull request. Whatever a user or a member wrote stands in code, where it is only text.

use pennant_api::diff::{Action, Change, Group};
use pennant_runtime::text;

use super::{
    grouping::{self, Shown},
    report::Report,
    wording::{self, printable},
};

/// GitHub takes 65,536 characters in a comment.
const MOST_BYTES: usize = 60_000;
const MOST_NAMES: usize = 10;
const LEFT_OUT: &str = "`pennant diff -o json` has the rest";

pub fn text(reports: &[Report]) -> String {
    let room = MOST_BYTES / reports.len().max(1);
    reports.iter().map(|report| section(report, room)).collect::<Vec<_>>().join("\n")
}

fn section(report: &Report, room: usize) -> String {
    let mut section = format!("### {}: {}\n", code(&report.name), wording::summary(report));
    let missing = wording::missing(report).into_iter().map(|line| format!("! {line}"));
    let general: Vec<_> = report.error.iter().chain(&report.holds).flat_map(lines_of).chain(missing).collect();
    section += &block(&general, room / 2);

    let Shown { groups, mut rest } = grouping::choose(&report.groups);
    for (position, group) in groups.iter().enumerate() {
        match room.checked_sub(section.len() + 1000) {
            Some(left) => section += &of_group(group, (left / (groups.len() - position)).max(left / 2)),
            None => rest.extend_from_slice(&group.clusters),
        }
    }
    rest.sort();
    rest.dedup();
    if !rest.is_empty() {
        section +=
            &format!("\n**{}** ({}): further changes; {LEFT_OUT}.\n", text::count(rest.len(), "cluster"), names(&rest));
    }
    section
}

fn of_group(group: &Group, room: usize) -> String {
    let fate = Some(wording::fate(group)).filter(|fate| !fate.is_empty()).map(|fate| format!(": {fate}"));
    let count = text::count(group.clusters.len(), "cluster");
    let mut lines: Vec<_> = group.forecast.changes.iter().flat_map(lines_of).collect();
    if group.forecast.changes_omitted > 0 {
        lines.push(format!("# and {}", text::count(group.forecast.changes_omitted as usize, "more change")));
    }
    format!("\n**{count}** ({}){}\n{}", names(&group.clusters), fate.unwrap_or_default(), block(&lines, room))
}

fn names(clusters: &[impl AsRef<str>]) -> String {
    text::list(clusters.iter().map(|cluster| code(cluster.as_ref())), MOST_NAMES)
}

/// The first character of each line gives it its colour.
fn lines_of(change: &Change) -> Vec<String> {
    let parts = [wording::object(change), wording::what(change)];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    let sign = if change.action == Action::Recreate { '-' } else { wording::sign(change.action) };
    let mut lines = vec![format!("{sign} {}", parts.join("   "))];
    for field in &change.fields {
        lines.push(format!("    {}", printable(&field.path)));
        lines.extend(wording::changed_lines(field).into_iter().map(|(sign, line)| format!("{sign}     {line}")));
    }
    if change.fields_omitted > 0 {
        lines.push(format!("    and {}", text::count(change.fields_omitted as usize, "more field")));
    }
    lines
}

/// As many of the lines as there is room for, in a fence that none of them can close.
fn block(lines: &[String], room: usize) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let mut used = 0;
    let fits = |line: &&String| {
        used += line.len() + 1;
        used <= room
    };
    let shown: String = lines.iter().take_while(fits).map(|line| format!("{line}\n")).collect();
    let fence = "`".repeat(longest_backticks(&shown).max(2) + 1);
    let rest = match lines.len() - shown.lines().count() {
        0 => String::new(),
        more => format!("\nAnd {}; {LEFT_OUT}.\n", text::count(more, "more line")),
    };
    format!("\n{fence}diff\n{shown}{fence}\n{rest}")
}

fn code(text: &str) -> String {
    let text = printable(text);
    let ticks = "`".repeat(longest_backticks(&text) + 1);
    let space = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::report::tests::awkward;

    /// The lines that a reader of Markdown would interpret.
    fn outside_fences(markdown: &str) -> Vec<&str> {
        let mut fence = None;
        let mut outside = Vec::new();
        for line in markdown.lines() {
            let ticks = line.trim_start().bytes().take_while(|byte| *byte == b'`').count();
            match fence {
                None if ticks >= 3 => fence = Some(ticks),
                None => outside.push(line),
                Some(opened) if ticks >= opened => fence = None,
                Some(_) => {}
            }
        }
        assert_eq!(fence, None);
        outside
    }

    #[test]
    fn what_users_wrote_stays_within_fences() {
        let markdown = text(&[awkward()]);
        assert!(markdown.contains("</details> @everyone") && markdown.contains("<img src=x>"));
        let outside = outside_fences(&markdown).join("\n");
        assert!(!outside.contains(['<', '@', '[', '|']) && !outside.contains("title"), "{outside}");
        assert_eq!(code("a`b\n"), "`` a`b\\n ``");
    }

    #[test]
    fn it_fits_into_a_comment_and_says_what_it_leaves_out() {
        let mut report = awkward();
        report.groups[0].forecast.changes = vec![report.groups[0].forecast.changes[0].clone(); 100];
        report.groups = vec![report.groups[0].clone(); 5];
        let markdown = text(&[report]);
        assert!(markdown.len() < 65_000 && markdown.contains(LEFT_OUT), "{}", markdown.len());
    }
}
