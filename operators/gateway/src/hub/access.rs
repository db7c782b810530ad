//! Decides whether a user may do something on a member, from their role and from the hub namespace that they come through.

use std::sync::Arc;

use pennant_api::{
    LabelSelector, Labels,
    gateway::{DEBUG_CLUSTERS_ANNOTATION, Level},
    query::CLUSTERS_ANNOTATION,
};

use crate::{answer::Refusal, judge::Judged};

/// The annotations of a hub namespace.
#[derive(Debug, Default)]
pub struct AllowedClusters {
    pub namespace: String,
    pub read: Option<String>,
    pub debug: Option<String>,
}

/// What one user has been given.
pub struct Access {
    pub user: String,
    pub role: Level,
    /// `None` on the path for all namespaces.
    pub through: Option<Arc<AllowedClusters>>,
}

impl Access {
    pub fn namespace(&self) -> Option<&str> {
        self.through.as_ref().map(|through| through.namespace.as_str())
    }

    pub fn check_role(&self, needed: Level) -> Result<(), Refusal> {
        if self.role >= needed {
            return Ok(());
        }
        let (what, role) = match needed {
            Level::Debug => ("enter or delete pods", "pennant:gateway-debugger"),
            _ => ("read members", "pennant:gateway-reader"),
        };
        let place = match self.namespace() {
            Some(namespace) => format!("in the hub's namespace {namespace}"),
            None => "for the whole hub, or in one namespace and then use `pennant kubeconfig -n NAMESPACE`".into(),
        };
        Err(Refusal::forbidden(format!(
            "{} may not {what} through the gateway; have the ClusterRole {role} bound {place}",
            self.user
        )))
    }

    /// Whether the user has the level `needed` on a member with these labels.
    pub fn check_cluster(&self, needed: Level, member: &str, labels: &Labels) -> Result<(), Refusal> {
        self.check_role(needed)?;
        let Some(through) = &self.through else { return Ok(()) };
        let debugging = match &through.debug {
            Some(selector) => selects(selector, member, labels),
            None => Err("is not set, so it allows no cluster".into()),
        };
        let (annotation, verdict) = match needed {
            Level::Debug => (DEBUG_CLUSTERS_ANNOTATION, debugging),
            _ if self.role == Level::Debug && debugging.is_ok() => return Ok(()),
            _ => (CLUSTERS_ANNOTATION, selects(through.read.as_deref().unwrap_or_default(), member, labels)),
        };
        verdict.map_err(|why| {
            Refusal::forbidden(format!(
                "the annotation {annotation} of the hub's namespace {} {why}; have it select {member}",
                through.namespace
            ))
        })
    }

    pub fn check(&self, request: &Judged, member: &str, labels: &Labels) -> Result<(), Refusal> {
        self.check_cluster(request.action.level(), member, labels)?;
        match self.namespace() {
            Some(own) if request.action.has_target() && request.namespace.as_deref() != Some(own) => {
                Err(Refusal::forbidden(format!(
                    "this context reaches only the namespace {own}, and nothing that is outside it or in none; \
                     add -n {own}, or use a context for the whole cluster"
                )))
            }
            _ => Ok(()),
        }
    }
}

fn selects(selector: &str, member: &str, labels: &Labels) -> Result<(), String> {
    match selector.parse::<LabelSelector>() {
        Ok(selector) if selector.matches(labels) => Ok(()),
        Ok(selector) => Err(format!("allows only {selector}, which {member} does not match")),
        Err(error) => Err(format!("is not a label selector, so it allows no cluster: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level_on_dev(role: Level, read: Option<&str>, debug: Option<&str>) -> Level {
        let through =
            AllowedClusters { namespace: "shop".into(), read: read.map(Into::into), debug: debug.map(Into::into) };
        let access = Access { user: "ana".into(), role, through: Some(through.into()) };
        let has = |level: &Level| access.check_cluster(*level, "a", &[("env".into(), "dev".into())].into()).is_ok();
        [Level::Debug, Level::Read].into_iter().find(has).unwrap_or_default()
    }

    #[test]
    fn a_namespace_reads_everywhere_and_debugs_nowhere_until_it_is_annotated() {
        assert_eq!(level_on_dev(Level::Debug, None, None), Level::Read);
        assert_eq!(level_on_dev(Level::Debug, None, Some("env=prod")), Level::Read);
        assert_eq!(level_on_dev(Level::Debug, Some("env=prod"), Some("env=dev")), Level::Debug);
        assert_eq!(level_on_dev(Level::Debug, Some("env dev"), Some("env dev")), Level::None);
    }

    #[test]
    fn an_annotation_never_raises_a_role() {
        assert_eq!(level_on_dev(Level::Read, None, Some("env=dev")), Level::Read);
        assert_eq!(level_on_dev(Level::Read, Some("env=prod"), Some("env=dev")), Level::None);
        assert_eq!(level_on_dev(Level::None, None, Some("env=dev")), Level::None);
    }
}
