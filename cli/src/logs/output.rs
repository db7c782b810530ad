//! Prints lines to standard output and what is missing to standard error, and decides the exit status.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    io::{self, BufWriter, IsTerminal, Write},
    process::ExitCode,
    sync::Arc,
};

use anyhow::bail;
use chrono::{DateTime, SecondsFormat, Utc};
use pennant_runtime::{Error, Result, kinds};
use serde_json::json;
use tokio::sync::mpsc;

use super::args::Args;
use crate::{get::CLUSTERS_MISSING, reach::cause_of};

pub struct Source {
    pub cluster: String,
    pub pod: String,
    pub container: String,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.cluster, self.pod, self.container)
    }
}

pub struct Line {
    pub source: Arc<Source>,
    pub time: Option<DateTime<Utc>>,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
pub struct Found {
    pub pods: usize,
    pub containers: usize,
}

pub enum News {
    Line(Line),
    /// What a cluster has, or why it cannot be asked.
    Cluster(String, Result<Found>),
    /// A cluster has more pods or containers than are read.
    TooMany(String),
    NotStarted(Arc<Source>),
    Broken(Arc<Source>, Error),
}

pub struct Printer {
    args: Arc<Args>,
    namespace: String,
    selected: usize,
    /// For each cluster that has been heard of: the warning that stands for it.
    warnings: HashMap<String, Option<String>>,
    crowded: HashSet<String>,
    found: Found,
    has_lines: bool,
    is_incomplete: bool,
    is_terminal: bool,
}

impl Printer {
    pub fn new(args: Arc<Args>, namespace: &str, selected: usize) -> Self {
        Self {
            args,
            namespace: namespace.into(),
            selected,
            warnings: HashMap::new(),
            crowded: HashSet::new(),
            found: Found::default(),
            has_lines: false,
            is_incomplete: false,
            is_terminal: io::stdout().is_terminal(),
        }
    }

    /// Blocks until all that read have ended.
    pub fn print(mut self, mut news: mpsc::Receiver<News>) -> anyhow::Result<ExitCode> {
        let mut out = BufWriter::new(io::stdout().lock());
        while let Some(next) = news.blocking_recv() {
            match next {
                News::Line(line) => self.print_line(&mut out, &line)?,
                News::Cluster(name, found) => self.note_cluster(name, found),
                News::TooMany(cluster) => {
                    self.is_incomplete = true;
                    if self.crowded.insert(cluster.clone()) {
                        warn(&format!(
                            "cluster {cluster} has more pods than can be read at once; narrow with -l or -c"
                        ));
                    }
                }
                News::NotStarted(source) => warn(&format!("{source} has not started, so it has no log")),
                News::Broken(source, error) => {
                    self.is_incomplete = true;
                    warn(&format!("{source}: {}", cause_of(&error)));
                }
            }
            if news.is_empty() {
                out.flush()?;
            }
        }
        out.flush()?;
        self.conclude()
    }

    fn print_line(&mut self, out: &mut impl Write, Line { source, time, bytes }: &Line) -> io::Result<()> {
        self.has_lines = true;
        let time = || time.map(|time| time.to_rfc3339_opts(SecondsFormat::Nanos, true));
        if self.args.output.is_some() {
            let Source { cluster, pod, container } = &**source;
            let message = String::from_utf8_lossy(bytes);
            let line =
                json!({"cluster": cluster, "pod": pod, "container": container, "time": time(), "message": message});
            return writeln!(out, "{line}");
        }
        write!(out, "{} ", printable(&source.to_string()))?;
        if let Some(time) = self.args.timestamps.then(time).flatten() {
            write!(out, "{time} ")?;
        }
        if self.is_terminal {
            out.write_all(printable(&console::strip_ansi_codes(&String::from_utf8_lossy(bytes))).as_bytes())?;
        } else {
            out.write_all(bytes)?;
        }
        writeln!(out)
    }

    fn note_cluster(&mut self, name: String, found: Result<Found>) {
        let warning = found.as_ref().err().map(|error| format!("cluster {name}: {}", cause_of(error)));
        let before = self.warnings.insert(name.clone(), warning.clone());
        match (&warning, before.as_ref().and_then(Option::as_ref)) {
            (Some(new), old) if old != Some(new) => warn(new),
            (None, Some(_)) => eprintln!("cluster {name} is back"),
            _ => {}
        }
        match found {
            Ok(found) => {
                self.found.pods += found.pods;
                self.found.containers += found.containers;
            }
            Err(error) => self.is_incomplete |= !(self.args.ignore_missing && error.code() == Some(503)),
        }
        let was_the_last = before.is_none() && self.warnings.len() == self.selected;
        if self.args.follow && was_the_last && self.found.containers == 0 {
            eprintln!("{}; waiting", self.absence());
        }
    }

    fn absence(&self) -> String {
        let namespace = &self.namespace;
        match (&self.args.container, &self.args.owner) {
            (Some(container), _) if self.found.pods > 0 => format!("none of these pods has a container {container}"),
            _ if self.warnings.values().all(Option::is_some) => "no cluster answered".into(),
            (_, Some(pod)) if pod.kind == kinds::POD => format!(
                "no cluster that answered has the pod {0} in the namespace {namespace}; for a Deployment, write deploy/{0}",
                pod.name
            ),
            (_, Some(owner)) => format!(
                "no cluster that answered has a pod for {}/{} in the namespace {namespace}",
                owner.kind.kind.to_lowercase(),
                owner.name
            ),
            (_, None) => format!("no cluster that answered has a pod with these labels in the namespace {namespace}"),
        }
    }

    fn conclude(&self) -> anyhow::Result<ExitCode> {
        if self.found.containers == 0 {
            // As for kubectl, a name that is not found is an error, and a selector that finds nothing is none.
            let has_all_answers = self.warnings.values().all(Option::is_none);
            if has_all_answers && (self.args.owner.is_some() || self.found.pods > 0) {
                bail!(self.absence());
            }
            eprintln!("{}", self.absence());
        } else if self.args.previous && !self.has_lines && !self.is_incomplete {
            eprintln!("none of these containers has lines from before a restart");
        }
        Ok(if self.is_incomplete { ExitCode::from(CLUSTERS_MISSING) } else { ExitCode::SUCCESS })
    }
}

fn warn(message: &str) {
    eprintln!("warning: {}", printable(message));
}

/// What a member sends must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', " ")
}
