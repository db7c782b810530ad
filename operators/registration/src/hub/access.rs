//! A member's two identities on the hub, and all that they may do there.

use k8s_openapi::api::rbac::v1::PolicyRule;
use pennant_api::{
    gateway,
    names::{GROUP, WORK_GROUP},
    registration::names::{AGENT_BINDING, CREDENTIAL_SECRET, HEARTBEAT_LEASE, JOIN_LEASE},
};
use serde_json::Value;

use crate::{
    object::to_json,
    rbac::{self, Account, READ, named_rule, rule},
};

const WRITE_STATUS: &[&str] = &["get", "update", "patch"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// Good for joining only, and removed afterwards.
    Join,
    Agent,
}

impl Identity {
    /// The name of its Role and RoleBinding.
    pub fn role(self) -> &'static str {
        match self {
            Self::Join => "join",
            Self::Agent => AGENT_BINDING,
        }
    }

    pub fn account(self, epoch: &str) -> String {
        format!("{}-{epoch}", self.role())
    }

    pub fn lease(self) -> &'static str {
        match self {
            Self::Join => JOIN_LEASE,
            Self::Agent => HEARTBEAT_LEASE,
        }
    }

    /// Its ServiceAccount, Role and RoleBinding.
    pub fn objects(self, namespace: &str, epoch: &str) -> [Value; 3] {
        let account = Account { namespace, name: &self.account(epoch) };
        [
            to_json(&rbac::service_account(account)),
            to_json(&rbac::role(namespace, self.role(), self.rules())),
            to_json(&rbac::role_binding(self.role(), account)),
        ]
    }

    fn rules(self) -> Vec<PolicyRule> {
        let mut rules = vec![
            named_rule("coordination.k8s.io", "leases", &[self.lease()], &["get", "list", "watch", "patch"]),
            // No watch: one that is open outlives its token, and would be shown the next credential.
            named_rule("", "secrets", &[CREDENTIAL_SECRET], &["get"]),
        ];
        if self == Self::Agent {
            rules.extend([
                rule(WORK_GROUP, &["works"], READ),
                rule(WORK_GROUP, &["works/status"], WRITE_STATUS),
                rule("events.k8s.io", &["events"], &["create", "patch"]),
                rule(GROUP, &["memberqueries", "memberdiffs"], READ),
                rule(GROUP, &["memberqueries/status", "memberdiffs/status"], WRITE_STATUS),
                rule(gateway::GROUP, &["tunnels/proxy"], &["create"]),
            ]);
        }
        rules
    }
}

#[cfg(test)]
mod tests {
    use pennant_runtime::Digest;

    use super::*;

    #[test]
    fn the_objects_are_as_released_but_for_the_rights_to_answer_diffs_and_open_a_tunnel() {
        let mut objects = [Identity::Join, Identity::Agent].map(|identity| identity.objects("pennant-member-eu", "1"));
        let [_, [_, role, _]] = &mut objects;
        role["rules"].as_array_mut().unwrap().retain(|rule| rule["apiGroups"][0] != gateway::GROUP);
        for rule in role["rules"].as_array_mut().unwrap() {
            rule["resources"]
                .as_array_mut()
                .unwrap()
                .retain(|name| name != "memberdiffs" && name != "memberdiffs/status");
        }
        assert_eq!(Digest::of_json(&objects).to_string(), "084e14b50615cf6d");
    }
}
