//! Fetches the manifests of Works with `workload.shared`, and adds them to those Works in the cache.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use pennant_api::{Reason, work::RELEASE_ANNOTATION};
use pennant_runtime::{Outcome, archives};
use serde_json::Value;

use super::{agent::Agent, kept::Keeper, model::work::Work};

/// The hub grants the right to read them only once it sees the Work, so an early failure is not worth a report.
const QUIET: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(40);
/// For a Work that gets by without its manifests. The member's other Works still wait for them before they delete.
const BACKGROUND_RETRY: Duration = Duration::from_secs(30);
/// The Work holds one of the agent's slots meanwhile.
const DEADLINE: Duration = Duration::from_secs(15);
const CONCURRENCY: usize = 8;

/// Why a Work has no pass now.
pub enum Wait {
    /// Nothing is reported, and it is due again after this long.
    Quietly(Duration),
    Because(Outcome),
}

/// Sees to it that the Work has its manifests, and so have the other parts of its placement, whose hooks, waves and
/// objects it must take account of.
pub async fn prepare(agent: &Arc<Agent>, keeper: &Keeper, work: &Arc<Work>) -> Result<(), Wait> {
    let is_needed = |part: &Work| part.needs_manifests(agent.applied_work(&part.name).as_deref());
    // Neither an undo nor a release may wait for the hub.
    if agent.undone(work).is_some() || work.is_released() || !(work.spec.is_whole() || is_needed(work)) {
        fetch_in_background(agent, work);
        return Ok(());
    }
    let mut awaited = if work.delivery.placement.is_some() { agent.works.values() } else { Vec::new() };
    awaited.retain(|other| other.is_other_part_of(work));
    awaited.insert(0, work.clone());
    awaited.retain(|part| is_needed(part));
    for part in &awaited {
        if let Err(cause) = fetch(agent, part).await {
            add(agent, part, keeper.manifests_of(part).await.ok_or_else(|| wait_for(agent, part, &cause))?);
        }
    }
    if awaited.is_empty() { Ok(()) } else { Err(Wait::Quietly(Duration::ZERO)) }
}

/// Before the first pass, so that after a restart no Work waits for another. Passes try again what fails here.
pub async fn fetch_all(agent: &Agent) {
    let works = futures::stream::iter(agent.works.values());
    let all = works.for_each_concurrent(CONCURRENCY, |work| async move { drop(fetch(agent, &work).await) });
    let _ = tokio::time::timeout(DEADLINE, all).await;
}

fn fetch_in_background(agent: &Arc<Agent>, work: &Arc<Work>) {
    if work.spec.is_whole() {
        return;
    }
    let agent = agent.clone();
    let work = work.clone();
    tokio::spawn(async move {
        if fetch(&agent, &work).await.is_err() {
            agent.queue.add_after(work.name.clone(), BACKGROUND_RETRY);
        }
    });
}

async fn fetch(agent: &Agent, work: &Work) -> Result<(), String> {
    let Some(reference) = work.spec.awaited_manifests() else { return Ok(()) };
    let fetched = tokio::time::timeout(DEADLINE, archives::manifests(&agent.hub, reference)).await;
    let manifests = fetched.map_err(|_| format!("no answer within {} s", DEADLINE.as_secs()))??;
    add(agent, work, manifests);
    Ok(())
}

fn add(agent: &Agent, work: &Work, manifests: Vec<Value>) {
    let spec = Arc::new(work.spec.with_shared(manifests));
    agent.works.amend(&agent.work_key(&work.name), |latest| {
        Arc::ptr_eq(&latest.spec, &work.spec).then(|| Work { spec, ..latest.clone() })
    });
}

fn wait_for(agent: &Agent, work: &Work, cause: &str) -> Wait {
    let waited = work.spec.first_seen.elapsed();
    if waited < QUIET {
        return Wait::Quietly(waited.clamp(FIRST_RETRY, QUIET / 4));
    }
    let name = &work.name;
    let mut message = format!("waiting for the hub to provide the manifests of Work {name}: {cause}");
    if work.deletion.is_some() {
        let namespace = &agent.hub_namespace;
        message += &format!(
            ". To leave its objects running instead, run: kubectl -n {namespace} annotate work {name} {RELEASE_ANNOTATION}=true"
        );
    } else {
        message += ". If the hub has lost them, this lasts until the placement's next change reaches this cluster";
    }
    Wait::Because(Outcome::reconciling(Reason::Fetching, message))
}
