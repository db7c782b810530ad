//! The parts of the picture below its heading: stages, revisions and problems.

use chrono::{DateTime, Utc};
use console::{Style, measure_text_width, style};
use pennant_api::placement::StageState;
use pennant_runtime::text;

use super::fit;
use crate::status::rollout::{ClusterState, Group, NO_REVISIONS, Rollout, Stage};

/// Room for `AwaitingWindow 23h59m`, so that the bars keep their length as the states change.
const STATE_WIDTH: usize = 21;

/// The most that each part may show.
#[derive(Clone, Copy)]
pub struct Detail {
    pub message_lines: usize,
    name_lines: usize,
    causes: usize,
    groups: usize,
    stages: usize,
}

impl Detail {
    /// Names give way first, then messages, then stages, and at last all the revisions.
    pub fn from_most_to_least(height: usize) -> impl Iterator<Item = Self> {
        let all = Self { message_lines: 6, name_lines: 1, causes: height, groups: height, stages: height };
        let brief = Self { message_lines: 2, ..all };
        let least = Self { message_lines: 1, causes: 1, groups: 3, ..all };
        let fewer_names = [3, 2, 1].map(|name_lines| Self { name_lines, ..all });
        let fewer_causes = (1..height / 2).rev().map(move |causes| Self { causes, ..brief });
        let fewer_groups = (3..height / 2).rev().map(move |groups| Self { groups, ..least });
        let fewer_stages = (3..=height).rev().map(move |stages| Self { stages, ..least });
        let no_groups = [3, 2, 1].map(|stages| Self { stages, groups: 0, ..least });
        fewer_names
            .into_iter()
            .chain([brief])
            .chain(fewer_causes)
            .chain(fewer_groups)
            .chain(fewer_stages)
            .chain(no_groups)
    }
}

pub fn stages(rollout: &Rollout, width: usize, now: DateTime<Utc>, detail: Detail) -> Vec<String> {
    let stages = &rollout.stages;
    let name_width = widest(stages.iter().map(|stage| &stage.name)).min(width / 4);
    let digits = stages.iter().map(|stage| stage.clusters.selected.to_string().len()).max().unwrap_or_default();
    let bar_width = width.saturating_sub(name_width + 2 * digits + STATE_WIDTH + 11).clamp(8, 60);
    let line = |stage: &Stage| {
        let (mark, colour) = match stage.state {
            StageState::Complete => ("✓", Style::new().green()),
            StageState::Failed => ("✗", Style::new().red()),
            StageState::Pending => ("·", Style::new().dim()),
            StageState::AwaitingApproval | StageState::AwaitingWindow => ("‖", Style::new().yellow()),
            StageState::RollingOut | StageState::Soaking | StageState::Verifying => ("▸", Style::new().cyan()),
        };
        let [done, updated, rest] = stage.bar(bar_width);
        let updated = if stage.state == StageState::Failed { style(updated).red() } else { style(updated).yellow() };
        let left = stage.until.filter(|until| *until > now).map(|until| format!(" {}", fit::span(until - now)));
        format!(
            "  {} {}  {}{updated}{}  {:>digits$}/{:<digits$}  {}",
            colour.apply_to(mark),
            fit::cell(&stage.name, name_width),
            style(done).green(),
            style(rest).dim(),
            stage.done,
            stage.clusters.selected,
            colour.apply_to(format!("{:?}{}", stage.state, left.unwrap_or_default())),
        )
    };
    // If not all fit, they start at the one that the rollout is at.
    let at = stages.iter().position(|stage| stage.state != StageState::Complete).unwrap_or(stages.len());
    let first = at.min(stages.len().saturating_sub(detail.stages));
    let mut lines: Vec<_> = stages.iter().skip(first).take(detail.stages).map(line).collect();
    lines.extend(more(stages.len() - lines.len(), "other stage"));
    lines
}

pub fn revisions(groups: Option<&[Group]>, width: usize, detail: Detail) -> Vec<String> {
    let Some(groups) = groups else {
        return fit::wrap(NO_REVISIONS, 2, width, 2).iter().map(|line| style(line).dim().to_string()).collect();
    };
    if groups.is_empty() || detail.groups == 0 {
        return Vec::new();
    }
    let revision_width = widest(groups.iter().map(|group| &group.revision)).clamp("REVISION".len(), 20);
    let state_width = widest(groups.iter().map(|group| &group.state)).max("Unavailable".len());
    let digits = groups.iter().map(|group| group.names.len()).sum::<usize>().to_string().len();
    let indent = revision_width + state_width + digits + 8;
    let heading = format!("  {:revision_width$}  {:state_width$}  CLUSTERS", "REVISION", "STATE");
    let mut lines = vec![style(heading).dim().to_string()];
    let mut previous = "";
    for group in groups.iter().take(detail.groups) {
        let revision = if group.revision == previous { "" } else { &group.revision };
        previous = &group.revision;
        let colour = match group.kind {
            ClusterState::Available if group.updated => Style::new().green(),
            ClusterState::Available | ClusterState::Pending => Style::new(),
            ClusterState::Updating | ClusterState::Removing | ClusterState::Unavailable => Style::new().yellow(),
            ClusterState::Frozen => Style::new().blue(),
            ClusterState::Offline => Style::new().red(),
        };
        let start = format!(
            "  {}  {}  {:>digits$}  ",
            fit::cell(revision, revision_width),
            colour.apply_to(fit::cell(&group.state, state_width)),
            group.names.len()
        );
        let names = fit::names(&group.names, width.saturating_sub(indent), detail.name_lines);
        let starts = std::iter::once(start).chain(std::iter::repeat(" ".repeat(indent)));
        lines.extend(starts.zip(names).map(|(start, names)| start + &names));
    }
    lines.extend(more(groups.iter().skip(detail.groups).map(|group| group.names.len()).sum(), "other cluster"));
    lines
}

pub fn problems(rollout: &Rollout, width: usize, detail: Detail) -> Vec<String> {
    let colour = if rollout.stalled { Style::new().red() } else { Style::new().yellow() };
    let mut lines = Vec::new();
    for cause in rollout.problems.iter().take(detail.causes) {
        let start = format!("  {} on ", colour.apply_to(format!("! {}", cause.reason)));
        let room = width.saturating_sub(measure_text_width(&start));
        lines.push(start + &fit::names(&cause.clusters, room, 1).concat());
        lines.extend(fit::wrap(&cause.message, 4, width, detail.message_lines));
    }
    let hidden: usize = rollout.problems.iter().skip(detail.causes).map(|cause| cause.clusters.len()).sum();
    lines.extend(more(hidden + rollout.problems_omitted as usize, "more problem"));
    lines
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| measure_text_width(text)).max().unwrap_or_default()
}

fn more(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| style(format!("  … and {}", text::count(count, noun))).dim().to_string())
}
