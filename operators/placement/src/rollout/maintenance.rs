//! Says whether a freeze or the maintenance windows keep a change or a removal from a cluster.

use chrono::{DateTime, SecondsFormat};
use pennant_api::{Reason, work::Removal};
use pennant_runtime::Outcome;

use super::{input::PassInput, target::TargetCluster};
use crate::{
    clock::Millis,
    spec,
    windows::{WindowState, Windows},
};

/// Why a cluster is left alone for now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deferral {
    pub cluster: String,
    pub cause: Outcome,
    /// When its next window opens.
    pub until: Option<Millis>,
}

/// The selected clusters that need a change, and their windows.
#[derive(Default)]
pub struct WindowWaits {
    /// In the order of the clusters' names.
    pub deferred: Vec<Deferral>,
    /// When one of those windows opens or closes.
    pub wake: Option<Millis>,
}

impl WindowWaits {
    pub fn new(input: &PassInput, selected: &[&TargetCluster]) -> Self {
        let mut waits = Self::default();
        if input.is_preview() || input.spec.is_none_or(|spec| spec.fields.rollout.ignore_windows) {
            return waits;
        }
        for target in
            selected.iter().filter(|target| target.state.is_pending() && !target.state.returns && starts_change(target))
        {
            let state = target.member().windows.at(input.now.millis());
            let changes_at = match state {
                WindowState::Open { closes } => closes,
                WindowState::Closed { opens } => Some(opens),
                WindowState::Invalid(_) => None,
            };
            waits.wake = waits.wake.into_iter().chain(changes_at).min();
            waits.deferred.extend(for_window(target, state));
        }
        waits
    }

    pub fn of(&self, cluster: &str) -> Option<&Deferral> {
        self.deferred.get(self.deferred.binary_search_by(|deferral| deferral.cluster.as_str().cmp(cluster)).ok()?)
    }
}

/// Not so a first delivery, the rest of one that was cut short, or the repair of a Work that someone has edited.
fn starts_change(target: &TargetCluster) -> bool {
    let works = &target.works;
    let is_cut_short = works.content().is_none() && target.state.got_this_revision();
    let has_its_content = matches!(&target.rendered, Some(Ok(wanted)) if works.content() == Some(*wanted));
    let is_repair = has_its_content && !works.in_preview() && works.iter().any(|work| work.edited);
    !works.is_empty() && !is_cut_short && !is_repair
}

/// What keeps the Works of a cluster from being deleted under this policy.
pub fn defer_removal(target: &TargetCluster, policy: Removal, input: &PassInput) -> Option<Deferral> {
    let member = target.member();
    let deferral = |cause| Some(Deferral { cluster: member.name.clone(), cause, until: None });
    if member.frozen {
        return deferral(frozen(&member.name));
    }
    // Objects that are released go on running.
    if policy == Removal::None || member.windows == Windows::Always {
        return None;
    }
    let deferred = match member.windows.at(input.now.millis()) {
        WindowState::Open { .. } if target.state.connected => None,
        // It would act on the deletion whenever it returns.
        WindowState::Open { .. } => deferral(Outcome::waiting(
            Reason::AwaitingWindow,
            "waits until it is connected within a maintenance window",
        )),
        state => for_window(target, state),
    };
    let ignores_windows = || match input.spec {
        Some(spec) => spec.fields.rollout.ignore_windows,
        None => spec::ignores_windows(&input.placement.spec),
    };
    deferred.filter(|_| !ignores_windows())
}

pub fn frozen(cluster: &str) -> Outcome {
    let message = format!("is frozen, so it is given nothing and loses nothing until `pennant unfreeze {cluster}`");
    Outcome::waiting(Reason::Frozen, message)
}

fn for_window(target: &TargetCluster, state: WindowState) -> Option<Deferral> {
    let (cause, until) = match state {
        WindowState::Open { .. } => return None,
        WindowState::Closed { opens } => {
            let time = DateTime::from_timestamp_millis(opens)?.to_rfc3339_opts(SecondsFormat::Secs, true);
            let message = format!("waits for its maintenance window, which opens at {time}");
            (Outcome::waiting(Reason::AwaitingWindow, message), Some(opens))
        }
        WindowState::Invalid(cause) => {
            let message = format!("has no maintenance window until its registration is corrected: {cause}");
            (Outcome::stalled(Reason::AwaitingWindow, message), None)
        }
    };
    Some(Deferral { cluster: target.name().into(), cause, until })
}
