//! Tells on standard error how far a long answer has come.

use std::{io::IsTerminal, time::Duration};

use indicatif::{ProgressBar, ProgressFinish};

use super::collect::Counts;

/// Where there is no terminal to redraw, a line is printed after this many rows.
const ROWS_PER_LINE: usize = 20_000;

pub struct Progress {
    spinner: Option<ProgressBar>,
    rows_told: usize,
}

impl Progress {
    pub fn start() -> Self {
        if !std::io::stderr().is_terminal() {
            return Self { spinner: None, rows_told: 0 };
        }
        let spinner = ProgressBar::new_spinner().with_message("asking the fleet").with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(120));
        Self { spinner: Some(spinner), rows_told: 0 }
    }

    pub fn show(&mut self, Counts { rows, complete, selected }: Counts) {
        let of = selected.map(|selected| format!(" of {selected}")).unwrap_or_default();
        let line = format!("{rows} rows so far, {complete}{of} clusters complete");
        if let Some(spinner) = &self.spinner {
            spinner.set_message(line);
        } else if rows >= self.rows_told + ROWS_PER_LINE {
            self.rows_told = rows;
            eprintln!("{line}");
        }
    }
}
