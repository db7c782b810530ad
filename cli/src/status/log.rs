//! A rollout as lines that are only added to, for a watch whose output is no terminal.

use std::{
    io::{self, Write},
    time::Duration,
};

use chrono::SecondsFormat;
use pennant_runtime::text;

use super::rollout::{Rollout, Stage};

const NAMES_SHOWN: usize = 10;

#[derive(Default)]
pub struct Log {
    last: Vec<String>,
}

impl Log {
    /// Prints what was not true the last time.
    pub fn add(&mut self, rollout: &Rollout, elapsed: Duration) -> io::Result<()> {
        let lines = facts(rollout);
        let seconds = elapsed.as_secs();
        let mut out = io::stdout().lock();
        for line in lines.iter().filter(|line| !self.last.contains(line)) {
            writeln!(out, "{:>3}:{:02}  {line}", seconds / 60, seconds % 60)?;
        }
        self.last = lines;
        Ok(())
    }
}

/// The verdict comes last, where a reader of a job's log looks first.
fn facts(rollout: &Rollout) -> Vec<String> {
    let mut lines = vec![format!("revision {}", rollout.revision_in_words())];
    lines.extend(rollout.rollback_in_words());
    for Stage { name, state, clusters, done, until } in &rollout.stages {
        let until = until.map(|until| format!(" until {}", until.to_rfc3339_opts(SecondsFormat::Secs, true)));
        lines.push(format!("stage {name}: {done}/{} {state:?}{}", clusters.selected, until.unwrap_or_default()));
    }
    for cause in &rollout.problems {
        lines.push(format!("{} on {}: {}", cause.reason, text::list(&cause.clusters, NAMES_SHOWN), cause.message));
    }
    if rollout.ending.is_some() {
        for group in rollout.groups().unwrap_or_default() {
            lines.push(format!(
                "revision {}, {}: {}",
                group.revision,
                group.state,
                text::list(&group.names, NAMES_SHOWN)
            ));
        }
    }
    lines.push(format!("{} {}: {}", rollout.name, rollout.reason, rollout.message));
    lines
}
