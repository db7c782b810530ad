//! What a Work reports while its change is on trial, and once that is undone.

use pennant_api::Reason;
use pennant_runtime::{Outcome, text};

use crate::member::{
    cut_off::record::Record,
    model::{applied_work::identity, manifest_status::PassResult, work::Work},
};

const CAUSE_BYTES: usize = 200;

/// Why it is not `Available` yet. The hub may still hear of a `failure`, over a connection from before the change.
pub fn on_trial(record: &Record, failure: Option<&str>) -> Outcome {
    let message = match failure {
        None => "waiting to see that the agent still reaches the hub after this change, for undoIfCutOff".into(),
        Some(cause) => format!(
            "the agent cannot reach the hub over a new connection ({}), and undoes this change if that lasts for {}",
            text::bounded(cause, CAUSE_BYTES),
            limit(record),
        ),
    };
    Outcome::reconciling(Reason::Progressing, message)
}

/// Takes the place of what a pass over the stand-in `work` has found, which is not about the hub's manifests.
pub fn undone(record: &Record, work: &Work, result: &PassResult, has_charts: bool) -> PassResult {
    let retry = match &record.placement {
        Some(placement) => format!("run `pennant retry {placement}`"),
        None => "give the Work's annotation pennant.dev/retry a new value".into(),
    };
    let but = shortfall(work, result).map(|what| format!(", but {what}")).unwrap_or_default();
    let message = format!(
        "the agent could not reach the hub for {} after this change, and undid it{but}; correct the change, or if the \
         hub was down, {retry}",
        limit(record),
    );
    // The hub holds up other removals for as long as it is unsure what a chart wants.
    let rendered = has_charts.then(|| Outcome::ready(Reason::Rendered, "the objects from before the change are kept"));
    PassResult { rendered, ..PassResult::without_manifests(Outcome::stalled(Reason::CutOff, message)) }
}

/// It quotes no refusal, which could show a password that the Work no longer hides.
fn shortfall(work: &Work, result: &PassResult) -> Option<String> {
    let unknown = &work.spec.undo.as_ref()?.unknown;
    if let Some(manifest) = result.manifests.iter().flatten().find(|manifest| !manifest.applied.is_ready()) {
        Some(format!("has not restored {} ({})", identity(&manifest.identifier), manifest.applied.outcome.reason))
    } else if !result.applied.is_ready() {
        Some(format!("has not finished ({})", text::bounded(&result.applied.message, CAUSE_BYTES)))
    } else if !unknown.is_empty() {
        Some(format!("has no earlier manifest of {}", text::list(unknown, 3)))
    } else {
        None
    }
}

fn limit(record: &Record) -> String {
    record.limit.as_ref().map_or("too long".into(), ToString::to_string)
}
