//! How something stands, in the terms of a condition.

use pennant_api::Reason;

/// The overall state of an object, which decides `Ready`, `Reconciling` and `Stalled` together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    /// Not ready, and on its way there or being retried.
    Reconciling,
    /// Not ready, and nothing will change that but a person.
    Stalled,
    /// Not ready, with nothing left for the operator to do: it waits for the world to change.
    Waiting,
}

/// The result of judging an object, one aspect of it, or one step taken for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub verdict: Verdict,
    pub reason: Reason,
    /// The object, the cause and the next step.
    pub message: String,
}

impl Outcome {
    pub fn new(verdict: Verdict, reason: Reason, message: impl Into<String>) -> Self {
        Self { verdict, reason, message: message.into() }
    }

    pub fn ready(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Verdict::Ready, reason, message)
    }

    pub fn reconciling(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Verdict::Reconciling, reason, message)
    }

    pub fn stalled(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Verdict::Stalled, reason, message)
    }

    pub fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Verdict::Waiting, reason, message)
    }

    pub fn is_ready(&self) -> bool {
        self.verdict == Verdict::Ready
    }
}
