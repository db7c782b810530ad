//! Takes the hooks of one event one after the other, and then carries out their deletion policies.

use pennant_api::{Duration, Reason};
use pennant_runtime::Outcome;

use super::step::Step;
use crate::member::release::{
    hook::{self, Event, Hook},
    record::HookRun,
};

pub struct Unfinished {
    pub outcome: Outcome,
    pub step: Option<Step>,
}

pub struct Hooks<'a> {
    pub all: &'a [Hook],
    pub timeout: Option<Duration>,
    pub creates_namespace: bool,
    /// What keeps the running one from succeeding.
    pub cause: Option<&'a str>,
    /// How to go on after a failure.
    pub advice: String,
}

impl Hooks<'_> {
    pub fn has(&self, event: Event) -> bool {
        !hook::of_event(self.all, event).is_empty()
    }

    /// `None` once they have all succeeded.
    pub fn run(&self, event: Event, run: &HookRun) -> Option<Unfinished> {
        let hooks = hook::of_event(self.all, event);
        let next = hooks.get(run.done).copied();
        let succeeded = hooks.iter().take(run.done).rev().copied().filter(|hook| hook.is_deleted_on_success());
        let clean_up = |failed: Option<&Hook>| {
            let hooks: Vec<_> = failed.cloned().into_iter().chain(succeeded.clone().cloned()).collect();
            if hooks.is_empty() || run.is_cleaned_up { None } else { Some(Step::CleanUp(hooks)) }
        };
        let subject = next.map_or(format!("{event} hook"), |hook| format!("{event} hook {}", hook.manifest.identity));
        if let Some(failure) = &run.failure {
            let outcome = Outcome::stalled(Reason::HookFailed, format!("{subject} {failure}; {}", self.advice));
            return Some(Unfinished { outcome, step: clean_up(next.filter(|hook| hook.is_deleted_on_failure())) });
        }
        let (message, step) = match next {
            Some(hook) => {
                let cause = self.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
                let step = Step::RunHook {
                    hook: hook.clone(),
                    creates_namespace: self.creates_namespace,
                    timeout: self.timeout.clone(),
                };
                (format!("waiting for {subject}{cause}"), step)
            }
            None => (format!("deleting the {event} hooks that have succeeded"), clean_up(None)?),
        };
        Some(Unfinished { outcome: Outcome::reconciling(Reason::HookRunning, message), step: Some(step) })
    }
}
