//! Asks the hub before objects are deleted, and reads its answer.

use std::{collections::HashMap, time::Duration};

use chrono::SubsecRound;
use pennant_api::work::{Clearance, DeletionRequest, MAX_REQUESTED};
use pennant_manifest::Identity;

use super::{
    deletion::{HubSays, PruneCandidate},
    pass::Pass,
};
use crate::member::model::applied_work::identity;

/// An answer to an older request may have been given before an outage, by a hub that has since stopped.
const REQUEST_LIFE: Duration = Duration::from_secs(60);

/// The hub's answer to the request that stands.
fn clearance(pass: &Pass) -> Option<&Clearance> {
    let (request, _) = pass.memory.deletion_request.as_ref()?;
    pass.work.delivery.clearance.as_ref().filter(|clearance| clearance.asked_at == request.asked_at)
}

/// What the request that stands is waiting for, if it is.
pub fn awaited(pass: &Pass) -> Option<String> {
    pass.memory.deletion_request.as_ref()?;
    match clearance(pass).map(|clearance| &clearance.waiting_for) {
        None => Some("once the hub's operator has found no placement that wants them, which takes up to 10 s".into()),
        Some(Some(placement)) => {
            Some(format!("once it is known whether placement {placement} wants them, for ten minutes at most"))
        }
        Some(None) => None,
    }
}

/// What the hub says of each object in the request. Empty unless it has answered in time.
pub fn answers(pass: &Pass) -> HashMap<Identity, HubSays> {
    let (Some((request, asked)), Some(clearance)) = (&pass.memory.deletion_request, clearance(pass)) else {
        return HashMap::new();
    };
    if clearance.waiting_for.is_some() || pass.now.instant.saturating_duration_since(*asked) > REQUEST_LIFE {
        return HashMap::new();
    }
    let says = |position| match clearance.wanted.get(&position) {
        Some(placement) => HubSays::WantedBy(placement.clone()),
        None => HubSays::Unwanted,
    };
    request.objects.iter().enumerate().map(|(position, object)| (identity(object), says(position))).collect()
}

/// Makes a new request, for those of the candidates that their policy may delete.
pub fn ask<'a>(pass: &mut Pass, candidates: impl Iterator<Item = &'a PruneCandidate>) {
    let objects = candidates.filter(|candidate| candidate.may_be_deleted()).take(MAX_REQUESTED);
    let objects = objects.map(|candidate| candidate.entry.identifier.clone()).collect();
    let mut asked_at = pass.now.utc.trunc_subsecs(3);
    // The time is all that ties an answer to its request, so it must not be that of the last one.
    if pass.work.delivery.clearance.as_ref().is_some_and(|clearance| clearance.asked_at == asked_at) {
        asked_at += Duration::from_millis(1);
    }
    pass.memory.deletion_request = Some((DeletionRequest { asked_at, objects }, pass.now.instant));
}
