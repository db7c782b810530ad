//! Groups the clusters with equal answers, and sums them up in a status that fits.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use pennant_api::{
    Reason,
    diff::{Action, Change, DiffCounts, Forecast, Group, MAX_ANSWER_BYTES, Missing, PlacementDiffStatus, Selection},
    work::stored_size,
};
use pennant_runtime::{
    Conditions, Outcome,
    packed::{self, Packed},
    text,
};
use serde_json::json;

use super::{courier::Reply, questions::Unanswered};

/// What a group takes besides its clusters and changes.
const GROUP_BYTES: usize = 80;

#[derive(Default)]
pub struct Answers {
    holds: Vec<Change>,
    /// The clusters by their answer. Equal changes are packed to equal texts.
    groups: BTreeMap<(Selection, Arc<str>), Vec<String>>,
    missing: Vec<Missing>,
}

impl Answers {
    pub fn new<'a>(holds: Vec<Change>, replies: impl Iterator<Item = (&'a str, Selection, Reply)>) -> Self {
        let mut answers = Self { holds, ..Self::default() };
        for (cluster, selection, reply) in replies {
            let answer = match reply {
                Ok(answer) => answer,
                Err(Unanswered::Refused(Outcome { reason, message, .. })) => {
                    let forecast = Forecast::of(vec![Change::because(Action::Refuse, reason, message)]);
                    packed::pack(json!(forecast).to_string().as_bytes()).into()
                }
                Err(Unanswered::Missing(cause)) => {
                    answers.missing.push(absent(cluster, selection, &cause));
                    continue;
                }
            };
            answers.groups.entry((selection, answer)).or_default().push(cluster.into());
        }
        answers
    }
}

/// It takes about `room` bytes at most, unless the clusters' names alone take more.
pub fn status(
    answers: Result<Answers, Outcome>,
    generation: i64,
    room: usize,
    now: DateTime<Utc>,
) -> PlacementDiffStatus {
    let mut status = PlacementDiffStatus { observed_generation: generation, ..PlacementDiffStatus::default() };
    let outcome = match answers {
        Ok(answers) => fill(&mut status, answers, room),
        // Nothing is tried again, so even a source that may yet come is final.
        Err(fault) => Outcome::stalled(fault.reason, fault.message),
    };
    status.conditions = Conditions::new(&[], generation, now).summarize(&outcome);
    status
}

fn fill(status: &mut PlacementDiffStatus, Answers { holds, groups, missing }: Answers, room: usize) -> Outcome {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by(|(_, one), (_, other)| (Reverse(one.len()), one).cmp(&(Reverse(other.len()), other)));
    let names: usize = groups.iter().map(|(_, clusters)| stored_size(clusters) + GROUP_BYTES).sum();
    let mut room = room.saturating_sub(names + stored_size(&(&holds, &missing)));
    (status.holds, status.missing) = (holds, missing);

    let mut counts = DiffCounts::default();
    let total = groups.len();
    for (position, ((selection, answer), clusters)) in groups.into_iter().enumerate() {
        let Some(forecast) = unpack(&answer) else {
            let cause = Outcome::stalled(Reason::Error, "its answer cannot be read; see its agent's log");
            status.missing.extend(clusters.iter().map(|cluster| absent(cluster, selection, &cause)));
            continue;
        };
        let mut group = Group { clusters, selection, forecast };
        let count = match (group.forecast.has_refusals(), group.is_changed()) {
            (true, _) => &mut counts.refused,
            (false, true) => &mut counts.changed,
            (false, false) => &mut counts.unchanged,
        };
        *count += group.clusters.len() as u32;
        // The first groups get more than their share, so that some are shown in full where every cluster differs.
        group.forecast.fit((room / (total - position)).max(room / 20));
        room = room.saturating_sub(stored_size(&group.forecast));
        status.groups.push(group);
    }
    counts.missing = status.missing.len() as u32;
    status.clusters = Some(counts);
    match status.missing.len() {
        0 => Outcome::ready(Reason::Answered, "every cluster has answered"),
        missing => {
            let clusters = text::list(status.missing.iter().map(|missing| &missing.cluster), 10);
            Outcome::waiting(
                Reason::ClustersMissing,
                format!("{} did not answer: {clusters}", text::count(missing, "cluster")),
            )
        }
    }
}

fn unpack(answer: &str) -> Option<Forecast> {
    serde_json::from_slice(&Packed::from_text(answer).ok()?.unpack(2 * MAX_ANSWER_BYTES).ok()?).ok()
}

fn absent(cluster: &str, selection: Selection, cause: &Outcome) -> Missing {
    Missing { cluster: cluster.into(), selection, reason: cause.reason.to_string(), message: cause.message.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(names: impl Iterator<Item = String>) -> Reply {
        let changes = names.map(|name| Change { action: Action::Create, name, ..Change::default() });
        Ok(packed::pack(json!(Forecast::of(changes.collect())).to_string().as_bytes()).into())
    }

    fn status_of(replies: Vec<(String, Reply)>, room: usize) -> PlacementDiffStatus {
        let replies = replies.iter().map(|(cluster, reply)| (cluster.as_str(), Selection::Kept, reply.clone()));
        status(Ok(Answers::new(Vec::new(), replies)), 1, room, Utc::now())
    }

    #[test]
    fn an_answer_that_cannot_be_read_makes_its_cluster_missing() {
        let status = status_of(vec![("good".into(), answer([].into_iter())), ("bad".into(), Ok("?".into()))], 9999);
        assert_eq!(status.clusters, Some(DiffCounts { unchanged: 1, missing: 1, ..DiffCounts::default() }));
        assert_eq!(status.missing[0].cluster, "bad");
    }

    #[test]
    fn a_fleet_in_which_every_cluster_differs_fits_and_every_change_is_counted() {
        let reply = |cluster| (format!("c-{cluster}"), answer((0..100).map(|object| format!("{cluster}-{object}"))));
        let status = status_of((0..300).map(reply).collect(), 200_000);
        assert!(stored_size(&status) <= 201_000, "{}", stored_size(&status));
        assert_eq!(status.groups[0].forecast.changes.len(), 100);
        assert!(status.groups.iter().all(|it| it.forecast.changes.len() + it.forecast.changes_omitted as usize == 100));
    }
}
