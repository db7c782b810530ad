//! Keeps a Work until every other placement that lists its objects has reached the cluster.
//!
//! So the objects never go unlisted, and keep their origin.

use pennant_api::Reason;
use pennant_manifest::Identity;
use pennant_runtime::{Digest, Key};

use super::{
    answers::{Answers, OtherPlacement, Question},
    chart_claim::ChartClaim,
    claim::{Claim, Claimed, Departure, LONGEST_DOUBT},
};
use crate::{
    clock::Millis,
    rollout::{input::PassInput, target::TargetCluster},
    work::{self, ClusterWorks, Health, WorkSummary},
};

/// A placement that a cluster's Works wait for.
pub struct Successor {
    pub placement: Key,
    /// When the wait ends, if it only may want the objects.
    pub until: Option<Millis>,
}

/// The Works have been unwanted `since` then. A certain successor comes before a possible one.
pub fn successor(
    target: &TargetCluster,
    since: Millis,
    input: &PassInput,
    answers: &Answers,
) -> Result<Option<Successor>, Question> {
    let neighbours = answers.neighbours(target.name())?;
    let created_at = neighbours.created_at(input.placement);
    let departure = Departure { at: since, earliest_successor: created_at.max(since - LONGEST_DOUBT) };
    let mut possible = None;
    for other in &neighbours.placements {
        let placement = other.placement.key.clone();
        if placement == input.placement.key || other.placement.is_deleted() {
            continue;
        }
        let its_works = neighbours.works_of(&placement);
        let by_charts = claim_by_charts(other, &its_works, target, departure);
        match claim(other, its_works, target, departure, input, answers)?.max(by_charts) {
            Claim::Certain => return Ok(Some(Successor { placement, until: None })),
            Claim::Possible => {
                possible = possible.or(Some(Successor { placement, until: Some(departure.doubt_ends()) }))
            }
            Claim::None => {}
        }
    }
    Ok(possible)
}

/// Its strongest claim on an object that the target's Works list, and its own do not.
fn claim(
    other: &OtherPlacement,
    mut its_works: ClusterWorks,
    target: &TargetCluster,
    departure: Departure,
    input: &PassInput,
    answers: &Answers,
) -> Result<Claim, Question> {
    // Its own pass will soon tell.
    let Some(intent) = other.intent() else { return Ok(Claim::Certain) };
    // Being applied cannot be asked for: where the manifests differ, they conflict until these Works go.
    if its_works.iter().any(|work| work.health == Health::Unreported) {
        its_works = ClusterWorks::default();
    }
    let Some(claimed) = Claimed::new(intent, target.member(), &its_works, input.hub_id) else { return Ok(Claim::None) };
    let weakest = if departure.may_go_to(intent) { Claim::Possible } else { Claim::Certain };
    let mut claims = Vec::new();
    for listing in listings(&input.placement.key, target, &target.works, answers)? {
        claims.extend(
            listing.iter().map(|object| (object, claimed.on_anothers(object))).filter(|(_, claim)| *claim >= weakest),
        );
    }
    if !claims.is_empty() {
        for listing in listings(&other.placement.key, target, &its_works, answers)? {
            claims.retain(|(object, _)| listing.binary_search(object).is_err());
        }
    }
    Ok(claims.into_iter().map(|(_, claim)| claim).max().unwrap_or(Claim::None))
}

fn claim_by_charts(
    other: &OtherPlacement,
    its_works: &ClusterWorks,
    target: &TargetCluster,
    departure: Departure,
) -> Claim {
    let member = target.member();
    let Some(charts) = ChartClaim::new(other, member, its_works) else { return Claim::None };
    let releases = || target.works.iter().flat_map(|work| work.helm.all_releases());
    let reported = its_works.get(0).filter(|work| work.health != Health::Unreported);
    let is_to_come =
        |release| charts.brings(release) && !reported.is_some_and(|work| work.helm.releases.contains(release));
    if charts.is_selected && releases().any(is_to_come) {
        return Claim::Certain;
    }
    // Neither of these ends by waiting. The agent asks before it deletes, and is told to wait for the render then.
    let is_away = !member.connected && member.features.has("workload.charts");
    let is_in_conflict = reported.is_some_and(|work| work.problem_with(Reason::Conflict).is_some());
    if !is_away && !is_in_conflict && charts.may_take(releases(), departure) { Claim::Possible } else { Claim::None }
}

fn listings<'a>(
    placement: &Key,
    target: &TargetCluster,
    works: &ClusterWorks,
    answers: &'a Answers,
) -> Result<Vec<&'a [Identity]>, Question> {
    answers.catalog()?;
    works
        .iter()
        .map(|work| answers.listing(work::key(placement, target.name(), work.number), listing_digest(work)))
        .collect()
}

/// The stamp tells what a Work lists, unless someone has edited it.
fn listing_digest(work: &WorkSummary) -> Digest {
    match work.stamp {
        Some(stamp) if !work.edited => stamp.part,
        _ => Digest::of_json(&(&work.uid, work.generation)),
    }
}
