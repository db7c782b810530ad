//! Keeps a Work until every other placement that lists its objects has reached the cluster.
//!
//! So the objects never go unlisted, which is when a member would delete them.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use pennant_runtime::{Digest, Key};

use super::answers::{Answers, OtherPlacement, Question, locate};
use crate::{
    object::Object,
    render,
    revision::Content,
    rollout::{input::PassInput, target::TargetCluster},
    work::{self, ClusterWorks, Health, WorkSummary},
};

/// A placement whose content is unknown counts as a successor if it is about as new as the removal.
const RENAME_WINDOW: TimeDelta = TimeDelta::minutes(10);

/// The placement that the cluster's Works must wait for, if any. They have been unwanted `since` then.
pub fn successor(
    target: &TargetCluster,
    since: DateTime<Utc>,
    input: &PassInput,
    answers: &Answers,
) -> Result<Option<Key>, Question> {
    let neighbours = answers.neighbours(target.name())?;
    for other in &neighbours.placements {
        let is_rival = other.placement.key != input.placement.key && !other.placement.is_deleted();
        if is_rival && is_awaited(other, &neighbours.works, target, since, input, answers)? {
            return Ok(Some(other.placement.key.clone()));
        }
    }
    Ok(None)
}

fn is_awaited(
    other: &OtherPlacement,
    cluster_works: &[Arc<WorkSummary>],
    target: &TargetCluster,
    since: DateTime<Utc>,
    input: &PassInput,
    answers: &Answers,
) -> Result<bool, Question> {
    let intent = match &other.intent {
        Some(intent) if intent.is_of(&other.placement) => intent,
        // Its own pass will soon tell.
        _ => return Ok(true),
    };
    if intent.selector.as_ref().is_some_and(|selector| !selector.matches(&target.member().labels)) {
        return Ok(false);
    }
    let its_works = cluster_works.iter().filter(|work| work.placement == other.placement.key);
    let its_works = ClusterWorks::new(its_works.cloned().collect());
    let Some(content) = &intent.content else {
        return Ok(its_works.is_empty() && since - other.placement.metadata.creation_timestamp < RENAME_WINDOW);
    };
    let objects = render::intended_objects(content, target.member(), input.hub_id);
    // Being applied cannot be asked for: where the manifests differ, they conflict until these Works go.
    let is_seen = its_works.iter().all(|work| work.health != Health::Unreported);
    if is_seen && its_works.content() == Some(content.digest(&objects)) {
        return Ok(false);
    }
    lists_any(target, content, &objects, input, answers)
}

/// Whether the target's own Works list any of these objects of another placement's content.
fn lists_any(
    target: &TargetCluster,
    content: &Content,
    objects: &[Arc<Object>],
    input: &PassInput,
    answers: &Answers,
) -> Result<bool, Question> {
    let catalog = answers.catalog()?;
    let default_namespace = content.default_namespace.as_deref();
    let wanted: Vec<_> =
        objects.iter().map(|object| locate(catalog, object.identity.clone(), default_namespace)).collect();
    for own in target.works.iter() {
        let key = work::key(&input.placement.key, target.name(), own.number);
        let listed = answers.listing(key, listing_digest(own))?;
        if wanted.iter().any(|object| listed.contains(object)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The stamp tells what a Work lists, unless someone has edited it.
fn listing_digest(work: &WorkSummary) -> Digest {
    match work.stamp {
        Some(stamp) if !work.edited => stamp.part,
        _ => Digest::of_json(&(&work.uid, work.generation)),
    }
}
