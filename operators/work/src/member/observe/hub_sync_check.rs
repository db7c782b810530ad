//! Proves that the agent knows every Work on the hub, before it deletes an object that one of them might list.

use std::time::{Duration, Instant};

use pennant_runtime::{Item, Metadata, Rendering, kinds::WORK};
use tokio::sync::Mutex;

use crate::member::{agent::Agent, requests::giving_way};

/// The Work's drift is not repaired meanwhile, so a hub that has gone silent gets little time.
const DEADLINE: Duration = Duration::from_secs(5);
const VALID: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct HubSyncCheck {
    /// When the last list that the cache agreed with was asked for. Works that delete at the same time share one.
    confirmed: Mutex<Option<Instant>>,
}

impl HubSyncCheck {
    /// Whether the cache has all that the hub had a moment ago, and no earlier than `since`.
    pub async fn confirm(&self, agent: &Agent, since: Instant) -> bool {
        if !agent.works.is_current() {
            return false;
        }
        let in_time = tokio::time::timeout(DEADLINE, self.compare_with_hub(agent, since));
        giving_way(in_time, ()).await.unwrap_or(false)
    }

    async fn compare_with_hub(&self, agent: &Agent, since: Instant) -> bool {
        let mut confirmed = self.confirmed.lock().await;
        if confirmed.is_some_and(|asked| asked >= since && asked.elapsed() < VALID) {
            return true;
        }
        let asked = Instant::now();
        let Ok(page) = agent.hub.page(&WORK.within(&agent.hub_namespace), Rendering::Metadata).await else {
            return false;
        };
        let agrees = page.items.iter().all(|item| is_known(agent, item));
        *confirmed = if agrees { Some(asked) } else { None };
        agrees
    }
}

fn is_known(agent: &Agent, listed: &Item) -> bool {
    let Ok(metadata) = Metadata::of(listed) else { return false };
    agent.works.get(&listed.key).is_some_and(|work| work.has_reached(&listed.uid, metadata.generation))
}
