//! Where a watch shows the rollout: on a terminal, in a log, or as lines of JSON.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use crate::status::{
    board::Board,
    json,
    log::Log,
    rollout::Rollout,
    terminal::{self, Canvas},
};

/// A large fleet changes many times a second, and a log keeps every line.
const BETWEEN_ENTRIES: Duration = Duration::from_secs(1);

pub struct View {
    pub rollout: Option<Rollout>,
    medium: Medium,
    opened: Instant,
    frames: usize,
    last_entry: Option<Instant>,
    warning: Option<String>,
}

enum Medium {
    Terminal(Canvas),
    Log(Log),
    Json { last: String },
}

impl View {
    pub fn open(as_json: bool) -> io::Result<Self> {
        let medium = match terminal::size() {
            _ if as_json => Medium::Json { last: String::new() },
            Some(_) => Medium::Terminal(Canvas::open()?),
            None => Medium::Log(Log::default()),
        };
        Ok(Self { rollout: None, medium, opened: Instant::now(), frames: 0, last_entry: None, warning: None })
    }

    pub fn show(&mut self, warning: Option<String>) -> io::Result<()> {
        let is_new = warning != self.warning;
        self.warning = warning;
        if let (Medium::Terminal(canvas), Some(size)) = (&mut self.medium, terminal::size()) {
            self.frames += 1;
            let warning = self.warning.as_deref();
            let lines = match &self.rollout {
                Some(rollout) => Board { frame: Some(self.frames), warning, ..Board::still(rollout, size) }.lines(),
                None => vec![warning.unwrap_or("Reading the hub…").into()],
            };
            return canvas.draw(lines, size);
        }
        if let Some(warning) = self.warning.as_ref().filter(|_| is_new) {
            eprintln!("warning: {warning}");
        }
        if self.last_entry.is_none_or(|last| last.elapsed() >= BETWEEN_ENTRIES) {
            self.append()?;
        }
        Ok(())
    }

    fn append(&mut self) -> io::Result<()> {
        let Some(rollout) = &self.rollout else { return Ok(()) };
        self.last_entry = Some(Instant::now());
        match &mut self.medium {
            Medium::Terminal(_) => {}
            Medium::Log(log) => log.add(rollout, self.opened.elapsed())?,
            Medium::Json { last } => {
                let line =
                    json::text(serde_json::json!({"ready": rollout.is_all_ready, "placement": rollout}).to_string());
                if line != *last {
                    writeln!(io::stdout(), "{line}")?;
                    *last = line;
                }
            }
        }
        Ok(())
    }

    /// Leaves the last picture where the command was typed.
    pub fn close(mut self) -> io::Result<()> {
        self.append()?;
        let Medium::Terminal(canvas) = self.medium else { return Ok(()) };
        drop(canvas);
        let Some((rollout, size)) = self.rollout.as_ref().zip(terminal::size()) else { return Ok(()) };
        let board = Board { warning: self.warning.as_deref(), ..Board::still(rollout, size) };
        writeln!(io::stdout(), "{}", board.lines().join("\n"))
    }
}
