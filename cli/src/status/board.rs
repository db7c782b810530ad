//! A rollout as a picture for a terminal, with as much detail as there is room for.

mod fit;
mod sections;
#[cfg(test)]
mod tests;

use chrono::{DateTime, Utc};
use console::{Style, measure_text_width, style};
use pennant_api::Reason;

use self::sections::Detail;
use super::{
    rollout::{Ending, Rollout},
    terminal::Size,
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub struct Board<'a> {
    pub rollout: &'a Rollout,
    pub size: Size,
    pub now: DateTime<Utc>,
    /// Turns the spinner. Absent if the picture is drawn once.
    pub frame: Option<usize>,
    /// Why the picture may be out of date.
    pub warning: Option<&'a str>,
}

impl<'a> Board<'a> {
    pub fn still(rollout: &'a Rollout, size: Size) -> Self {
        Self { rollout, size, now: Utc::now(), frame: None, warning: None }
    }

    /// Never more, or wider, than the size allows.
    pub fn lines(&self) -> Vec<String> {
        let Size { width, height } = self.size;
        let groups = self.rollout.groups();
        let mut lines = Vec::new();
        for detail in Detail::from_most_to_least(height) {
            let sections = [
                self.heading(detail),
                sections::stages(self.rollout, width, self.now, detail),
                sections::revisions(groups.as_deref(), width, detail),
                sections::problems(self.rollout, width, detail),
            ];
            lines = sections.into_iter().filter(|lines| !lines.is_empty()).collect::<Vec<_>>().join(&String::new());
            if lines.len() <= height {
                break;
            }
        }
        if lines.len() > height {
            lines.retain(|line| !line.is_empty());
        }
        lines.iter().take(height).map(|line| fit::cut(line, width)).collect()
    }

    fn heading(&self, detail: Detail) -> Vec<String> {
        let Self { rollout, size: Size { width, .. }, .. } = *self;
        let (mark, colour) = self.mark();
        let is_on_its_way_back = rollout.reason == Reason::RolledBack.as_str() && rollout.ending.is_none();
        let reason = if is_on_its_way_back { "Rolling back" } else { &rollout.reason };
        let mut title =
            format!("{} {}  {}", colour.apply_to(mark), style(&rollout.name).bold(), colour.bold().apply_to(reason));
        let age = rollout.started_at.map(|started| format!(" · {}", fit::span(self.now - started)));
        let revision = match &rollout.rollback {
            Some(rollback) => format!("{} → {}", rollback.from, rollback.to),
            None => rollout.revision_in_words(),
        };
        let revision = format!("revision {revision}{}", age.unwrap_or_default());
        let gap = width.checked_sub(measure_text_width(&title) + measure_text_width(&revision));
        if let Some(gap @ 2..) = gap.filter(|_| rollout.revision.is_some()) {
            title += &format!("{}{}", " ".repeat(gap), style(revision).dim());
        }

        let mut lines = vec![title];
        let mut say = |text: &str, colour: Style| {
            lines.extend(
                fit::wrap(text, 2, width, detail.message_lines + 2)
                    .iter()
                    .map(|line| colour.apply_to(line).to_string()),
            );
        };
        if let Some(warning) = self.warning {
            say(warning, Style::new().red());
        }
        if let Some(rollback) = rollout.rollback_in_words() {
            say(&rollback, Style::new().magenta());
        }
        say(&rollout.message, Style::new());
        lines
    }

    fn mark(&self) -> (&'static str, Style) {
        let under_way = self.frame.map_or("●", |frame| SPINNER[frame % SPINNER.len()]);
        match self.rollout.ending {
            Some(Ending::Complete) => ("✓", Style::new().green()),
            Some(Ending::Stalled) => ("✗", Style::new().red()),
            Some(Ending::Unavailable) => (under_way, Style::new().yellow()),
            Some(Ending::RolledBack) => ("↺", Style::new().magenta()),
            None if self.rollout.rollback.is_some() => (under_way, Style::new().magenta()),
            None => (under_way, Style::new().cyan()),
        }
    }
}
