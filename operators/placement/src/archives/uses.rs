//! Which Secrets each Work, and each MemberDiff, names for its charts.

use pennant_api::{diff::MemberDiff, names::member_of, work::Archive};
use pennant_runtime::{Cache, Cluster, Item, Queue, Watch, fleet};
use serde::Deserialize;

use super::piece;

/// Only Works with charts are in it.
pub type Uses = Cache<Vec<String>>;

#[derive(Deserialize)]
struct Work {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    workload: Workload,
}

#[derive(Deserialize)]
struct Workload {
    charts: Vec<Chart>,
}

#[derive(Deserialize)]
struct Chart {
    archive: Archive,
}

/// Puts a member on the queue when what its Works name has changed.
pub fn watch(hub: &Cluster, members: Queue<String>) -> Uses {
    follow(fleet::works(hub), secrets_of, members)
}

/// The same for what its MemberDiffs name.
pub fn watch_diffs(hub: &Cluster, members: Queue<String>) -> Uses {
    let secrets_of = |item: &Item| {
        let secrets = item.decode::<MemberDiff>().ok()?.spec.archive_secrets;
        if secrets.is_empty() { None } else { Some(secrets) }
    };
    follow(fleet::member_diffs(hub), secrets_of, members)
}

fn follow(watch: Watch, secrets_of: fn(&Item) -> Option<Vec<String>>, members: Queue<String>) -> Uses {
    Cache::start(watch, secrets_of, move |key, old, new| {
        if let Some(member) = member_of(&key.namespace).filter(|_| old != new) {
            members.add(member.into());
        }
    })
}

fn secrets_of(item: &Item) -> Option<Vec<String>> {
    // Most Works have no chart, and a search is far cheaper than parsing them a second time.
    if !str::from_utf8(&item.json).ok()?.contains("\"archive\"") {
        return None;
    }
    let work: Work = item.decode().ok()?;
    let named = work.spec.workload.charts.into_iter().flat_map(|chart| chart.archive.secrets);
    Some(named.filter(|name| !piece::is_of_revision(name)).collect())
}
