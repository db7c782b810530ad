//! A Helm hook: when it runs, in what order, and when its object is deleted.

use std::{fmt, sync::Arc};

use crate::member::model::manifest::{Manifest, holds_data, is_job};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

impl Event {
    fn as_str(self) -> &'static str {
        match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
            Self::PreRollback => "pre-rollback",
            Self::PostRollback => "post-rollback",
            Self::PreDelete => "pre-delete",
            Self::PostDelete => "post-delete",
            Self::Test => "test",
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone)]
pub struct Hook {
    pub manifest: Arc<Manifest>,
    events: Vec<String>,
    weight: i64,
    policies: Vec<String>,
}

impl Hook {
    pub fn new(manifest: Arc<Manifest>) -> Self {
        let body = manifest.body();
        let annotation = |key: &str| body["metadata"]["annotations"][key].as_str().unwrap_or_default();
        let words = |key: &str| -> Vec<String> {
            annotation(key).split(',').map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()).collect()
        };
        Self {
            events: words("helm.sh/hook").iter().map(|event| event.replace("test-success", "test")).collect(),
            weight: annotation("helm.sh/hook-weight").parse().unwrap_or(0),
            policies: words("helm.sh/hook-delete-policy"),
            manifest,
        }
    }

    /// Whether it is a Job or Pod, whose end is waited for.
    pub fn runs(&self) -> bool {
        is_job(&self.manifest.identity) || self.manifest.identity.is("", "Pod")
    }

    /// An earlier Job or Pod goes whatever the policy, since it cannot run a second time.
    pub fn is_deleted_before_creation(&self) -> bool {
        self.runs() || (self.may_be_deleted() && self.policies.is_empty()) || self.has_policy("before-hook-creation")
    }

    pub fn is_deleted_on_success(&self) -> bool {
        self.has_policy("hook-succeeded")
    }

    pub fn is_deleted_on_failure(&self) -> bool {
        self.has_policy("hook-failed")
    }

    fn has_policy(&self, policy: &str) -> bool {
        self.may_be_deleted() && self.policies.iter().any(|stated| stated == policy)
    }

    /// Helm spares only CRDs. The others hold data too.
    fn may_be_deleted(&self) -> bool {
        !holds_data(&self.manifest.identity)
    }
}

/// The hooks of an event, in Helm's order.
pub fn of_event(hooks: &[Hook], event: Event) -> Vec<&Hook> {
    let mut hooks: Vec<_> = hooks.iter().filter(|hook| hook.events.iter().any(|it| it == event.as_str())).collect();
    hooks.sort_by_key(|hook| (hook.weight, &hook.manifest.identity.name, hook.runs()));
    hooks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hook(kind: &str, name: &str, [events, weight, policies]: [&str; 3]) -> Hook {
        let marks =
            json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policies});
        let mut body = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": marks}});
        Hook::new(Arc::new(Manifest::new(&mut body, "default")))
    }

    #[test]
    fn hooks_go_by_weight_then_name_and_a_pod_follows_its_account() {
        let hooks = [
            hook("Pod", "b", ["pre-install", "heavy", ""]),
            hook("ServiceAccount", "b", ["post-install, Pre-Install", "0", ""]),
            hook("Secret", "a", ["pre-install", "10", ""]),
            hook("Secret", "z", ["pre-install", "-2", ""]),
            hook("Secret", "other", ["pre-upgrade", "-9", ""]),
        ];
        let order = of_event(&hooks, Event::PreInstall).into_iter().map(|hook| hook.manifest.identity.to_string());
        let expected = ["Secret default/z", "ServiceAccount default/b", "Pod default/b", "Secret default/a"];
        assert_eq!(order.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_hook_that_holds_data_is_never_deleted() {
        for policies in ["", "before-hook-creation,hook-succeeded,hook-failed"] {
            let claim = hook("PersistentVolumeClaim", "a", ["pre-install", "", policies]);
            assert!(
                !claim.is_deleted_before_creation() && !claim.is_deleted_on_success() && !claim.is_deleted_on_failure()
            );
            assert!(hook("Secret", "a", ["pre-install", "", policies]).is_deleted_before_creation());
        }
    }
}
