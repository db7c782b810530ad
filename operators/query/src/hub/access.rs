//! Decides what a query may see: which namespaces on which members.

use std::sync::Arc;

use pennant_api::{
    LabelSelector, Reason,
    query::{ALL_NAMESPACES, CLUSTERS_ANNOTATION, MultiClusterQuerySpec},
};
use pennant_runtime::{Outcome, fleet::Member, text};

#[derive(Debug, PartialEq)]
pub struct Grant {
    pub namespaces: Vec<String>,
    pub cluster_scoped: bool,
    /// In the order of their names.
    pub members: Vec<Arc<Member>>,
}

/// `home` is the query's namespace, and `allowed_clusters` that namespace's annotation.
pub fn grant(
    spec: &MultiClusterQuerySpec,
    home: &str,
    allowed_clusters: Option<&str>,
    fleet_namespaces: &[String],
    fleet: Vec<Arc<Member>>,
) -> Result<Grant, Outcome> {
    let is_fleet_wide = fleet_namespaces.iter().any(|namespace| namespace == home);
    let mut namespaces = match spec.namespaces.as_slice() {
        [] => vec![home.into()],
        named if named.iter().any(|name| name == ALL_NAMESPACES) => vec![ALL_NAMESPACES.into()],
        named => named.to_vec(),
    };
    namespaces.sort();
    namespaces.dedup();
    if !is_fleet_wide && namespaces != [home] {
        let elsewhere = match fleet_namespaces {
            [] => String::new(),
            _ => format!(", or create the query in {}", text::list(fleet_namespaces, 3)),
        };
        return Err(forbidden(format!(
            "a query in the namespace {home} may see only {home} on the members; remove spec.namespaces{elsewhere}"
        )));
    }

    let members = select_members(spec, home, allowed_clusters, fleet)?;
    Ok(Grant { namespaces, cluster_scoped: is_fleet_wide, members })
}

fn forbidden(message: String) -> Outcome {
    Outcome::stalled(Reason::Forbidden, message)
}

fn select_members(
    spec: &MultiClusterQuerySpec,
    home: &str,
    allowed_clusters: Option<&str>,
    fleet: Vec<Arc<Member>>,
) -> Result<Vec<Arc<Member>>, Outcome> {
    let annotation = format!("the annotation {CLUSTERS_ANNOTATION} of the namespace {home}");
    let allowed: LabelSelector = allowed_clusters.unwrap_or_default().parse().map_err(|error| {
        forbidden(format!("{annotation} is not a label selector, so it allows no cluster: {error}"))
    })?;
    let selector = match &spec.cluster_selector {
        Some(selector) if !selector.to_string().is_empty() => selector,
        _ => &allowed,
    };
    selector
        .validate()
        .map_err(|error| Outcome::stalled(Reason::InvalidSpec, format!("spec.clusterSelector: {error}")))?;
    let members: Vec<_> =
        fleet.into_iter().filter(|member| !member.leaving && selector.matches(&member.labels)).collect();
    // Leaving such clusters out in silence would hide that the answer does not cover what was asked.
    if members.iter().any(|member| !allowed.matches(&member.labels)) {
        return Err(forbidden(format!(
            "spec.clusterSelector selects clusters that {annotation} does not allow; add {allowed} to it, or remove it"
        )));
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn granted(home: &str, limit: Option<&str>, mut spec: Value) -> Result<(Vec<String>, Vec<String>), &'static str> {
        spec["resources"] = json!([]);
        let member = |name: &str, env: &str, leaving| {
            Arc::new(Member {
                name: name.into(),
                labels: [("env".into(), env.into())].into(),
                leaving,
                ..Member::default()
            })
        };
        let fleet = vec![member("a", "dev", false), member("b", "prod", false), member("c", "dev", true)];
        let grant = grant(&from_value(spec).unwrap(), home, limit, &["fleet".into()], fleet)
            .map_err(|stalled| stalled.reason.as_str())?;
        Ok((grant.namespaces, grant.members.iter().map(|member| member.name.clone()).collect()))
    }

    #[test]
    fn only_a_fleet_namespace_looks_beyond_itself() {
        assert_eq!(granted("shop", None, json!({"namespaces": ["shop", "shop"]})).unwrap().0, ["shop"]);
        assert_eq!(granted("shop", None, json!({"namespaces": ["shop", "bank"]})), Err("Forbidden"));
        assert_eq!(granted("shop", None, json!({"namespaces": ["*"]})), Err("Forbidden"));
        assert_eq!(granted("fleet", None, json!({})).unwrap().0, ["fleet"]);
        assert_eq!(granted("fleet", None, json!({"namespaces": ["shop", "*"]})).unwrap().0, ["*"]);
    }

    #[test]
    fn the_annotation_is_the_default_selector_and_the_limit_of_any_other() {
        let selecting = |labels: Value| json!({"clusterSelector": {"matchLabels": labels}});
        assert_eq!(granted("shop", None, json!({})).unwrap().1, ["a", "b"]);
        assert_eq!(granted("shop", Some("env=dev"), json!({})).unwrap().1, ["a"]);
        assert_eq!(granted("shop", Some("env=dev"), selecting(json!({}))).unwrap().1, ["a"]);
        assert_eq!(granted("fleet", Some("env=dev"), selecting(json!({"env": "prod"}))), Err("Forbidden"));
        assert_eq!(granted("shop", Some("env dev"), json!({})), Err("Forbidden"));
        assert_eq!(granted("shop", None, selecting(json!({"bad key": ""}))), Err("InvalidSpec"));
    }
}
