//! All that is known of one release: its record, and what is kept beside that in memory.

use std::{collections::HashMap, sync::Arc, time::Instant};

use pennant_runtime::Outcome;

use super::{record::Record, render::Render};

#[derive(Clone, Default)]
pub struct State {
    pub record: Record,
    /// By id. `None` for one whose Secrets are gone or damaged.
    pub renders: HashMap<String, Option<Arc<Render>>>,
    pub first_crds: Option<FirstCrds>,
    /// The input of a render that has come to an end in this process, and not yet succeeded.
    pub tried: Option<String>,
    pub trouble: Option<Trouble>,
    /// What keeps the pod of the running hook from succeeding.
    pub hook_cause: Option<String>,
    pub interruption: Interruption,
    /// When the namespace and Helm's own record were last looked at.
    pub checked_at: Option<Instant>,
    /// A step is being carried out.
    pub is_busy: bool,
    /// Counts the steps, so that no decision is acted on once another has been.
    pub steps: u64,
}

/// The CRDs that must be on the member before the chart can be rendered.
#[derive(Clone)]
pub struct FirstCrds {
    pub input: String,
    pub printed: Arc<str>,
    pub render: Arc<Render>,
}

/// Why the last step failed. It is tried again.
#[derive(Clone)]
pub struct Trouble {
    pub outcome: Outcome,
    pub failures: u32,
    pub retry_at: Instant,
    /// The generation of the Work, since another one need not wait.
    pub generation: i64,
}

/// Whether the hook that is running is still wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interruption {
    #[default]
    None,
    /// Its change is outdated. It is deleted unless its pod has begun to run.
    UnlessRunning,
    /// It is left to itself.
    Abandon,
}

impl State {
    /// The last render, whatever it was made from.
    pub fn render(&self) -> Option<&Arc<Render>> {
        self.renders.get(&self.record.render.as_ref()?.id)?.as_ref()
    }

    pub fn previous_render(&self) -> Option<&Arc<Render>> {
        self.renders.get(&self.record.previous.as_ref().filter(|_| !self.record.is_delivered)?.id)?.as_ref()
    }

    pub fn has_rendered(&self, input: &str) -> bool {
        let is_of_input = self.record.render.as_ref().is_some_and(|render| render.input == input);
        is_of_input && self.render().is_some() && !self.record.is_stale
    }

    pub fn has_tried(&self, input: &str) -> bool {
        self.tried.as_deref() == Some(input)
    }

    pub fn first_crds(&self, input: &str) -> Option<&FirstCrds> {
        self.first_crds.as_ref().filter(|first| first.input == input)
    }
}
