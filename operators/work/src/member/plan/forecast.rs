//! Puts a proposed Work to the decisions of a pass, and words each as what would happen. Nothing is acted on.

mod removals;

use std::{collections::HashSet, sync::Arc};

use pennant_api::{
    Reason,
    diff::{Action, Change as Foreseen},
    work::Policy,
};
use pennant_manifest::Identity;
use pennant_runtime::{Error, Verdict};
pub use removals::{Leaving, Removals};

use super::object::{
    absent,
    decision::{Change, ObjectInput, Undecided},
    present,
};
use crate::member::model::{
    applied_work::AppliedWork,
    apply_result::{ApplyResult, is_denial},
    desired::DesiredObject,
    foreseen::{because, change, object_of, saying},
    manifest::is_crd,
    observed::{DryRun, DryRunResult, Found, Watched},
};

pub struct Case<'a> {
    pub desired: &'a Arc<DesiredObject>,
    pub policy: &'a Policy,
    /// That of the placement's Work which has the object now.
    pub applied_work: Option<&'a AppliedWork>,
    pub found: &'a Found,
}

pub enum Step {
    DryRun(DryRun),
    /// `None` if the object would stay as it is.
    Done(Option<Foreseen>),
}

/// A write that is decided on is then tried, so that admission has its say.
pub fn object(Case { desired, policy, applied_work, found }: &Case, dry_run: Option<&DryRunResult>) -> Step {
    let object = &desired.identity;
    let entry = applied_work.and_then(|stored| stored.entry(object));
    let owner = applied_work.map(|stored| &stored.owner);
    let input = ObjectInput { desired, policy, owner, entry, watched: &Watched::default(), dry_run };
    let decision = match found {
        Found::Present(live) => present::decide(&input, live),
        Found::Absent(traces) => absent::decide(&input, traces),
    };
    let decision = match decision {
        Ok(decision) => decision,
        Err(Undecided::NeedsDryRun(dry_run)) => return Step::DryRun(dry_run),
        Err(Undecided::Failed(error)) => return Step::Done(Some(refused(desired, &error))),
    };
    let fields = dry_run.map(|dry_run| dry_run.diff.clone()).unwrap_or_default();
    let foreseen = match (decision.change, decision.live, dry_run) {
        (Change::None(result), ..) if result.is_ready() => return Step::Done(None),
        (Change::None(result), ..) => left_alone(object, result),
        (Change::Recreate { .. }, ..) => saying(Action::Recreate, object, "a field that cannot change is changed"),
        (Change::Update { reach, .. }, Some(live), None) => {
            return Step::DryRun(DryRun::Update { desired: Arc::clone(desired), live, reach });
        }
        (_, _, None) => return Step::DryRun(DryRun::Create { desired: Arc::clone(desired) }),
        (_, _, Some(DryRunResult { error: Some(error), .. })) => refused(desired, error),
        (Change::Create, ..) => change(Action::Create, object),
        (Change::Update { co_owners, .. }, ..) if entry.is_none() => match co_owners.first() {
            Some(other) => saying(Action::TakeOver, object, format!("it is shared with Work {}", other.name)),
            None => change(Action::TakeOver, object),
        },
        (Change::Update { .. }, ..) if fields.is_empty() => return Step::Done(None),
        (Change::Update { .. }, ..) => change(Action::Update, object),
    };
    Step::Done(Some(Foreseen { fields, ..foreseen }))
}

pub fn refused(desired: &DesiredObject, error: &Error) -> Foreseen {
    because(Action::Refuse, &desired.identity, desired.failure(error).outcome)
}

fn left_alone(object: &Identity, ApplyResult { outcome, .. }: ApplyResult) -> Foreseen {
    match outcome.verdict {
        _ if outcome.reason == Reason::Drifted => {
            saying(Action::Note, object, "it has drifted, and stays so under policy.drift: Report")
        }
        Verdict::Stalled => because(Action::Refuse, object, outcome),
        _ => because(Action::Hold, object, outcome),
    }
}

/// For a manifest that means no object that the member could have now.
pub fn unresolved(object: &Identity, ApplyResult { outcome, .. }: ApplyResult) -> Foreseen {
    match (outcome.reason, outcome.verdict) {
        (Reason::UnknownKind, Verdict::Reconciling) => {
            saying(Action::Create, object, "not tried, since its CRD is new")
        }
        _ => because(Action::Refuse, object, outcome),
    }
}

/// A dry run cannot count on the objects before it. This takes back the refusals that those would cure.
pub fn excuse(all: &mut [Foreseen]) {
    let with = |action| all.iter().filter(move |it| it.action == action).map(object_of);
    let created: Vec<_> = with(Action::Create).collect();
    let crds = with(Action::Update).chain(with(Action::TakeOver)).filter(is_crd);
    let redefined: HashSet<_> = crds.filter_map(|crd| Some(crd.name.split_once('.')?.1.to_owned())).collect();
    let mut untried = HashSet::new();
    for it in all.iter_mut().filter(|it| it.action == Action::Refuse && !is_denial(&it.message)) {
        let is_lacked = |other: &&Identity| {
            let says = |words: String| it.message.to_lowercase().contains(&words.to_lowercase());
            says(format!("{} \"{}\" not found", other.kind, other.name))
                || says(format!("{}s \"{}\" not found", other.kind, other.name))
                || says(format!("no {} with name {} was found", other.kind, other.name))
        };
        let message = match created.iter().find(is_lacked) {
            Some(needed) if needed.is("", "Namespace") => {
                untried.insert(needed.name.clone());
                String::new()
            }
            Some(needed) => format!("not tried, since {needed} is new"),
            None if it.reason == Reason::InvalidManifest.as_str() && redefined.contains(&it.group) => {
                "not tried, since its CRD changes too".into()
            }
            None => continue,
        };
        let action = if it.fields.is_empty() { Action::Create } else { Action::Update };
        *it = Foreseen { action, message, reason: String::new(), ..std::mem::take(it) };
    }
    let is_new =
        |it: &&mut Foreseen| it.action == Action::Create && it.kind == "Namespace" && untried.contains(&it.name);
    for namespace in all.iter_mut().filter(is_new) {
        namespace.message = "admission cannot judge its objects yet".into();
    }
}
