//! Decides which cluster may use a name: one cluster for each name, and one name for each cluster.

use pennant_api::registration::lease::CLAIM_PREFIX;
use serde_json::Value;

use super::membership::MembershipRecord;

const MAX_JOIN_REQUESTS: usize = 8;

pub fn is_id(text: &str) -> bool {
    (1..=63).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// The ids that ask to join, from a Lease's annotations.
pub fn join_requests(annotations: &Value) -> Vec<String> {
    let ids = annotations.as_object().into_iter().flatten().filter_map(|(key, _)| key.strip_prefix(CLAIM_PREFIX));
    ids.filter(|id| is_id(id)).take(MAX_JOIN_REQUESTS).map(str::to_owned).collect()
}

/// What a request to join under one name is checked against.
pub struct JoinRules<'a> {
    pub name: &'a str,
    /// `spec.clusterID`.
    pub required: Option<&'a str>,
    pub record: &'a MembershipRecord,
}

impl JoinRules<'_> {
    /// Why the cluster `id` may not join, if it may not. `other_name` is a name under which it is a member already.
    pub fn refusal(&self, id: &str, other_name: Option<&str>) -> Option<String> {
        let Self { name, required, record } = self;
        match (required, &record.id, other_name) {
            (Some(required), ..) if *required != id => Some(format!(
                "cluster {id} asked to join as {name}, but spec.clusterID accepts only {required}; \
                 apply agent.yaml to that cluster, or correct spec.clusterID"
            )),
            (_, Some(pinned), _) if pinned != id => Some(format!(
                "cluster {id} asked to join as {name}, but that name belongs to cluster {pinned}; register it under \
                 a name of its own or, if it replaces that cluster, \
                 raise spec.reissue to {} and apply agent.yaml again",
                record.reissue.saturating_add(1)
            )),
            (_, None, Some(other)) => Some(format!(
                "cluster {id} asked to join as {name}, but is already the member {other}; \
                 apply agent.yaml to another cluster, or delete the ClusterRegistration {other} first"
            )),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_has_one_cluster_and_a_cluster_one_name() {
        let (open, pinned) = (MembershipRecord::open(0, None), MembershipRecord::open(4, Some("a".into())));
        let judge = |required, record, id, other| {
            JoinRules { name: "eu", required, record }.refusal(id, other).unwrap_or_default()
        };
        assert_eq!(judge(None, &open, "a", None), "");
        assert_eq!(judge(Some("a"), &pinned, "a", None), "");
        assert!(judge(Some("a"), &open, "b", None).contains("accepts only a"));
        assert!(judge(None, &pinned, "b", None).contains("raise spec.reissue to 5"));
        assert!(judge(None, &open, "a", Some("us")).contains("already the member us"));
    }

    #[test]
    fn join_requests_are_bounded() {
        let many: Value = (0..100).map(|n| (format!("{CLAIM_PREFIX}{n}"), json!(""))).collect();
        assert_eq!(join_requests(&many).len(), MAX_JOIN_REQUESTS);
        assert_eq!(join_requests(&json!({format!("{CLAIM_PREFIX}a.b"): "", "other": ""})), Vec::<String>::new());
    }
}
