//! The rights with which a member takes part in the gateway. Each level has a binding, and the agent serves no level
//! whose binding is absent.

use k8s_openapi::api::rbac::v1::PolicyRule;
use pennant_api::{
    gateway::{DEBUG_ACCOUNT, Level},
    names::AGENT_NAMESPACE,
};
use serde_json::Value;

use super::rights::{AGENT_IDENTITY, QUERY_IDENTITY, REVOKER_LABEL};
use crate::{
    object::to_json,
    rbac::{self, Account, named_rule, rule},
};

/// On a ClusterRoleBinding: the level that it grants.
pub const LEVEL_LABEL: &str = "pennant.dev/gateway";
/// On such a binding: it comes from the agent's chart, and so holds even if the registration names no level.
pub const FROM_CHART_ANNOTATION: &str = "pennant.dev/from-chart";

const READ_ROLE: &str = "pennant-gateway:read";
const DEBUG_ROLE: &str = "pennant-gateway:debug";
const IMPERSONATOR: &str = "pennant-agent:debug";
const REVOKER: &str = "pennant-agent:revoke-gateway";
const DEBUG_IDENTITY: Account = Account { namespace: AGENT_NAMESPACE, name: DEBUG_ACCOUNT };

/// All that a member needs for `level`.
pub fn rights_up_to(level: Level) -> Vec<Value> {
    [Level::Read, Level::Debug].into_iter().filter(|lower| *lower <= level).flat_map(rights_added_by).collect()
}

/// What `level` needs beyond the levels below it. Its binding comes last, since the agent takes that for the whole.
pub fn rights_added_by(level: Level) -> Vec<Value> {
    match level {
        Level::None => Vec::new(),
        Level::Read => {
            // The agent can give a level up, but never take one.
            let revoking = vec![named_rule(rbac::GROUP, "clusterrolebindings", &[READ_ROLE, DEBUG_ROLE], &["delete"])];
            let for_top = vec![rule("metrics.k8s.io", &["nodes", "pods"], &["get", "list"])];
            let mut objects = vec![to_json(&rbac::part(REVOKER, REVOKER_LABEL, revoking))];
            objects.extend(granting(level, READ_ROLE, for_top, QUERY_IDENTITY));
            objects
        }
        Level::Debug => {
            let impersonating = vec![named_rule("", "serviceaccounts", &[DEBUG_ACCOUNT], &["impersonate"])];
            let entering = vec![
                rule("", &["pods/attach", "pods/exec", "pods/portforward"], &["get", "create"]),
                rule("", &["pods/ephemeralcontainers"], &["patch"]),
                rule("", &["pods"], &["delete"]),
            ];
            let mut objects = vec![
                to_json(&rbac::service_account(DEBUG_IDENTITY)),
                to_json(&rbac::role(AGENT_NAMESPACE, IMPERSONATOR, impersonating)),
                to_json(&rbac::role_binding(IMPERSONATOR, AGENT_IDENTITY)),
            ];
            objects.extend(granting(level, DEBUG_ROLE, entering, DEBUG_IDENTITY));
            objects
        }
    }
}

fn granting(level: Level, role: &str, rules: Vec<PolicyRule>, account: Account) -> [Value; 2] {
    let mut binding = rbac::cluster_role_binding(role, role, account);
    binding.metadata.labels = Some([(LEVEL_LABEL.into(), level.to_string())].into());
    [to_json(&rbac::cluster_role(role, rules)), to_json(&binding)]
}
