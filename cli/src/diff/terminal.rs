//! Lays a diff out for a terminal: on one line where that fits, and else on indented ones.

use std::io::IsTerminal;

use console::{Style, Term, measure_text_width};
use pennant_api::{
    diff::{Action, Change, Group},
    work::Difference,
};
use pennant_runtime::text;

use super::{
    grouping::{self, Shown},
    report::Report,
    wording::{self, printable},
};

/// For a file or a pipe, whose reader may be as wide as it likes.
const UNKNOWN_WIDTH: usize = 160;
const NARROWEST: usize = 40;
const GAP: &str = "   ";

pub struct Screen {
    pub width: usize,
    pub has_colour: bool,
}

impl Screen {
    pub fn of_stdout() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let columns = Term::stdout().size_checked().map(|(_, columns)| columns.into());
        let width = columns.or_else(|| variable("COLUMNS")?.parse().ok()).unwrap_or(UNKNOWN_WIDTH);
        let is_plain = variable("NO_COLOR").is_some() || variable("TERM").is_some_and(|term| term == "dumb");
        Self { width: width.max(NARROWEST), has_colour: std::io::stdout().is_terminal() && !is_plain }
    }
}

pub fn text(reports: &[Report], screen: &Screen) -> String {
    let pages = reports.iter().map(|report| {
        let mut page = Page { screen, text: String::new() };
        page.report(report, reports.len() > 1);
        page.text
    });
    pages.collect::<Vec<_>>().join("\n")
}

struct Page<'a> {
    screen: &'a Screen,
    text: String,
}

impl Page<'_> {
    fn report(&mut self, report: &Report, has_title: bool) {
        if has_title {
            self.wrapped(0, &format!("placement {}", printable(&report.name)), &Style::new().bold().underlined());
        }
        let Shown { groups, rest } = grouping::choose(&report.groups);
        groups.iter().for_each(|group| self.group(group));
        if !rest.is_empty() {
            let clusters = text::count(rest.len(), "cluster");
            let names = self.names(&rest, measure_text_width(&clusters) + 45);
            self.wrapped(0, &format!("{clusters} ({names}): further changes, which -o json has"), &Style::new().bold());
        }
        wording::missing(report).iter().for_each(|line| self.wrapped(0, line, &Style::new().red().bold()));
        report.error.iter().chain(&report.holds).for_each(|change| self.change(0, change, 0));
        self.wrapped(0, &format!("{}: {}", printable(&report.name), wording::summary(report)), &Style::new().bold());
    }

    fn group(&mut self, group: &Group) {
        let count = text::count(group.clusters.len(), "cluster");
        let fate = Some(wording::fate(group))
            .filter(|fate| !fate.is_empty())
            .map(|fate| format!(": {fate}"))
            .unwrap_or_default();
        let names = self.names(&group.clusters, count.len() + fate.len() + 3);
        self.wrapped(0, &format!("{count} ({names}){fate}"), &Style::new().bold());
        let widths = group.forecast.changes.iter().map(|change| measure_text_width(&wording::object(change)));
        let column = widths.filter(|width| *width <= self.screen.width / 2).max().unwrap_or_default();
        group.forecast.changes.iter().for_each(|change| self.change(2, change, column));
        if group.forecast.changes_omitted > 0 {
            self.wrapped(
                2,
                &format!("… and {}", text::count(group.forecast.changes_omitted as usize, "more change")),
                &Style::new(),
            );
        }
    }

    /// As many as fit on a line beside so many other characters, and at least one.
    fn names(&self, clusters: &[impl AsRef<str>], beside: usize) -> String {
        let list = |shown: usize| {
            let names = clusters[..shown].iter().map(AsRef::as_ref);
            printable(&names.chain((shown < clusters.len()).then_some("…")).collect::<Vec<_>>().join(", "))
        };
        let fitting = (2..=clusters.len().min(20))
            .rev()
            .find(|&shown| beside + measure_text_width(&list(shown)) <= self.screen.width.min(100));
        list(fitting.unwrap_or(clusters.len().min(1)))
    }

    /// What happens begins in a `column` that the group's changes share.
    fn change(&mut self, indent: usize, change: &Change, column: usize) {
        let style = style_of(change.action);
        let (sign, object, what) = (wording::sign(change.action), wording::object(change), wording::what(change));
        if object.is_empty() {
            return self.wrapped(indent, &format!("{sign} {what}"), &style);
        }
        let head = format!("{sign} {object}");
        let padding = " ".repeat(column.saturating_sub(measure_text_width(&object)));
        let lead = format!("{}{}{padding}{GAP}", " ".repeat(indent), self.paint(&head, &style));
        let beside = match &change.fields[..] {
            [only] if what.is_empty() => {
                self.field_on_one_line(only).filter(|field| self.fits(&format!("{lead}{field}")))
            }
            _ => None,
        };
        match &beside {
            Some(field) => self.line(&format!("{lead}{field}")),
            None if !what.is_empty() && self.fits(&format!("{lead}{what}")) => self.line(&format!("{lead}{what}")),
            None => {
                self.wrapped(indent, &head, &style);
                self.wrapped(indent + 4, &what, &Style::new());
            }
        }
        change.fields.iter().filter(|_| beside.is_none()).for_each(|field| self.field(indent + 4, field));
        if change.fields_omitted > 0 {
            self.wrapped(
                indent + 4,
                &format!("… and {}", text::count(change.fields_omitted as usize, "more field")),
                &Style::new(),
            );
        }
    }

    fn field_on_one_line(&self, field: &Difference) -> Option<String> {
        let [live, wanted] = wording::short_values(field)?;
        let values = [self.paint(&live, &Style::new().red()), self.paint(&wanted, &Style::new().green())].join(" → ");
        Some(format!("{}{GAP}{values}", printable(&field.path)))
    }

    fn field(&mut self, indent: usize, field: &Difference) {
        let line = self.field_on_one_line(field).map(|line| format!("{}{line}", " ".repeat(indent)));
        if let Some(line) = line.filter(|line| self.fits(line)) {
            return self.line(&line);
        }
        self.wrapped(indent, &printable(&field.path), &Style::new());
        for (sign, line) in wording::changed_lines(field) {
            let style = match sign {
                '-' => Style::new().red(),
                '+' => Style::new().green(),
                _ => Style::new().dim(),
            };
            self.wrapped(indent + 2, &format!("{sign} {line}"), &style);
        }
    }

    /// Breaks at spaces where it can. Further lines are indented a little more.
    fn wrapped(&mut self, indent: usize, text: &str, style: &Style) {
        let (mut rest, mut margin) = (text, indent);
        while !rest.is_empty() {
            let (line, next) = split_at_width(rest, self.screen.width - margin);
            self.line(&format!("{}{}", " ".repeat(margin), self.paint(line, style)));
            (rest, margin) = (next, indent + 2);
        }
    }

    fn line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    fn fits(&self, line: &str) -> bool {
        measure_text_width(line) <= self.screen.width
    }

    fn paint(&self, text: &str, style: &Style) -> String {
        style.clone().force_styling(self.screen.has_colour).apply_to(text).to_string()
    }
}

fn split_at_width(text: &str, room: usize) -> (&str, &str) {
    let mut width = 0;
    let beyond = text.char_indices().find(|(_, c)| {
        width += measure_text_width(c.encode_utf8(&mut [0; 4]));
        width > room
    });
    let Some((end, next)) = beyond else { return (text, "") };
    match if next == ' ' { Some(end) } else { text[..end].rfind(' ').filter(|space| *space > end / 3) } {
        Some(space) => (&text[..space], &text[space + 1..]),
        None => text.split_at(end),
    }
}

fn style_of(action: Action) -> Style {
    match action {
        Action::Create => Style::new().green(),
        Action::TakeOver | Action::Release | Action::RunHook => Style::new().cyan(),
        Action::Update => Style::new().yellow(),
        Action::Recreate | Action::Delete => Style::new().red(),
        Action::Hold => Style::new().magenta(),
        Action::Refuse => Style::new().red().bold(),
        Action::Note => Style::new().dim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::report::tests::awkward;

    #[test]
    fn no_line_is_wider_than_the_screen_and_no_text_steers_it() {
        for width in [40, 80, 160] {
            let plain = text(&[awkward()], &Screen { width, has_colour: false });
            assert!(plain.lines().all(|line| measure_text_width(line) <= width), "{plain}");
            assert!(!plain.contains(['\u{1b}', '\r', '\u{202e}']), "{plain}");
            let coloured = text(&[awkward()], &Screen { width, has_colour: true });
            assert!(coloured != plain && console::strip_ansi_codes(&coloured) == plain, "{coloured}");
        }
    }

    #[test]
    fn a_file_shows_only_the_lines_around_its_change() {
        let plain = text(&[awkward()], &Screen { width: 80, has_colour: false });
        assert!(
            plain.contains("          two\n        - three\n        + ```\n") && !plain.contains("  one\n"),
            "{plain}"
        );
    }
}
