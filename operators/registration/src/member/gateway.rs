//! Settles the member's level in the gateway: the lower of what the member grants and what the registration asks for.

use std::sync::Arc;

use pennant_api::{
    Reason,
    gateway::{Level, TunnelReport},
};
use pennant_runtime::{Cache, Cluster, Item, Result, TunnelLink, kinds};
use serde_json::Value;
use tokio::sync::Notify;

use super::installation::{self, Installation};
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
    grants_changed: Arc<Notify>,
    tunnels: TunnelLink,
}

impl Gateway {
    pub fn watch(member: &Cluster, tunnels: TunnelLink) -> Self {
        let grants_changed = Arc::default();
        let bindings = kinds::CLUSTER_ROLE_BINDING.all().labelled(LEVEL_LABEL);
        Self { grants: installation::follow(member, bindings, grant, &grants_changed), grants_changed, tunnels }
    }

    /// Ends a level when its binding goes, whether or not the hub takes heartbeats, and has news reported. Never returns.
    pub async fn run(&self, installation: &Installation) {
        let mut states = self.tunnels.states();
        loop {
            tokio::select! {
                () = self.grants_changed.notified() => {}
                _ = states.changed() => {}
            }
            let served = *self.tunnels.levels().borrow();
            self.tunnels.set_level(served.min(highest(&self.grants())));
            installation.changed().notify_one();
        }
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
        // A binding may have gone since `grants` were read.
        if self.tunnels.set_level(level.min(highest(&self.grants()))) {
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
