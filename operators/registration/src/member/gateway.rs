//! Settles the member's level in the gateway: the lower of what the member grants and what the registration asks for.

use std::sync::Arc;

use pennant_api::{
    Reason,
    gateway::{Level, TunnelReport},
};
use pennant_runtime::{Cache, Item, Result, Task, TunnelLink, kinds};
use serde_json::Value;

use super::installation::Installation;
use crate::{
    bundle::gateway::{FROM_CHART_ANNOTATION, LEVEL_LABEL},
    install::is_managed,
};

/// A ClusterRoleBinding that grants a level.
#[derive(Debug, Default, PartialEq)]
pub struct Grant {
    name: String,
    uid: String,
    level: Level,
    from_chart: bool,
    /// Helm or a GitOps tool made it.
    managed: bool,
}

pub struct Gateway {
    grants: Cache<Grant>,
    tunnels: TunnelLink,
    _forwarding_news: Task,
}

impl Gateway {
    pub fn watch(installation: &Installation, tunnels: TunnelLink) -> Self {
        let changed = installation.changed();
        let mut states = tunnels.states();
        let _forwarding_news = Task::spawn(async move {
            while states.changed().await.is_ok() {
                changed.notify_one();
            }
        });
        let grants = installation.follow(kinds::CLUSTER_ROLE_BINDING.all().labelled(LEVEL_LABEL), grant);
        Self { grants, tunnels, _forwarding_news }
    }

    pub async fn current(&self) {
        self.grants.current().await;
    }

    pub fn grants(&self) -> Vec<Arc<Grant>> {
        self.grants.values()
    }

    pub fn report(&self, grants: &[Arc<Grant>]) -> TunnelReport {
        TunnelReport::new(highest(grants), *self.tunnels.levels().borrow(), self.tunnels.states().borrow().clone())
    }

    /// Serves the level that follows from `asked`, and gives up the rights above that.
    pub async fn settle(&self, installation: &Installation, grants: &[Arc<Grant>], asked: Option<Level>) -> Result<()> {
        let level = level(grants, asked);
        if self.tunnels.set_level(level) {
            installation.changed().notify_one();
        }
        for surplus in grants.iter().filter(|grant| grant.level > level && !grant.managed && !grant.from_chart) {
            installation.member.delete(&kinds::CLUSTER_ROLE_BINDING.named("", &surplus.name), &surplus.uid).await?;
            let message = format!("the gateway no longer has the level {}", surplus.level);
            installation.normal_event(Reason::RightsNarrowed, &message);
        }
        Ok(())
    }
}

fn grant(item: &Item, binding: Value) -> Grant {
    let metadata = &binding["metadata"];
    Grant {
        name: item.key.name.clone(),
        uid: item.uid.clone(),
        level: metadata["labels"][LEVEL_LABEL].as_str().and_then(Level::parse).unwrap_or_default(),
        from_chart: metadata["annotations"][FROM_CHART_ANNOTATION] == "true",
        managed: is_managed(&binding),
    }
}

fn highest<'a>(grants: impl IntoIterator<Item = &'a Arc<Grant>>) -> Level {
    grants.into_iter().map(|grant| grant.level).max().unwrap_or_default()
}

fn level(grants: &[Arc<Grant>], asked: Option<Level>) -> Level {
    match asked {
        Some(asked) => asked.min(highest(grants)),
        None => highest(grants.iter().filter(|grant| grant.from_chart)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hub_can_lower_a_level_and_only_the_chart_can_give_one_unasked() {
        let read = |from_chart| [Arc::new(Grant { level: Level::Read, from_chart, ..Grant::default() })];
        let asked = [None, Some(Level::None), Some(Level::Read), Some(Level::Debug)];
        assert_eq!(asked.map(|asked| level(&read(false), asked)), [Level::None, Level::None, Level::Read, Level::Read]);
        assert_eq!(asked.map(|asked| level(&read(true), asked)), [Level::Read, Level::None, Level::Read, Level::Read]);
        assert_eq!(asked.map(|asked| level(&[], asked)), [Level::None; 4]);
    }
}
