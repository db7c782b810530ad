//! Writes out categories, such as `all`, as the resources in them.
//!
//! Agents know no categories. So those of custom resources are read from the members' CRDs, by a query of its own, and
//! the others from the hub's discovery.

use std::{collections::BTreeSet, time::Duration};

use pennant_api::query::{Mode, Pages, ResourceQuery};
use pennant_runtime::{Catalog, Cluster, kinds};
use serde_json::json;

use super::{
    asking,
    request::Request,
    wanted::{self, Wanted},
};

pub const ALL: &str = "all";
/// What `all` covers among the built-in kinds, in kubectl's order.
const BUILT_IN: &str = "pods,replicationcontrollers,services,daemonsets.apps,deployments.apps,replicasets.apps,\
                        statefulsets.apps,horizontalpodautoscalers.autoscaling,cronjobs.batch,jobs.batch";

pub struct Categories<'a> {
    pub hub: &'a Cluster,
    pub request: &'a Request,
    pub silence: Duration,
}

impl Categories<'_> {
    /// Replaces those of `words` that are categories.
    pub async fn write_out(&self, asked: &[Wanted], words: &[&str]) -> Vec<Wanted> {
        let mut written = Vec::new();
        for entry in asked {
            let word = entry.resource.as_str();
            let found = if words.contains(&word) { self.resources_in(word).await } else { BTreeSet::new() };
            if word == ALL {
                for resource in BUILT_IN.split(',') {
                    wanted::add(&mut written, Wanted { resource: resource.into(), ..entry.clone() });
                }
            } else if found.is_empty() {
                wanted::add(&mut written, entry.clone());
            }
            for resource in found {
                let names = entry.names.clone();
                wanted::add(&mut written, Wanted { resource, names, optional: true, may_be_refused: word == ALL });
            }
        }
        // The hub names a cluster's first failure only, and one that is excused must not hide another.
        written.sort_by_key(|wanted| wanted.may_be_refused);
        written
    }

    async fn resources_in(&self, category: &str) -> BTreeSet<String> {
        let (of_hub, of_members) = tokio::join!(Catalog::read(self.hub), self.on_members(category));
        // If either failed for a cause that matters, the query for the objects fails too, and says why.
        let is_fleet_wide = of_members.is_ok();
        let mut resources = of_members.unwrap_or_default();
        for served in of_hub.unwrap_or_default().preferred() {
            if served.categories.iter().any(|listed| listed == category) && (served.kind.namespaced || is_fleet_wide) {
                resources.insert(served.kind.resource());
            }
        }
        resources
    }

    /// Fails for a user who may ask about one namespace only.
    async fn on_members(&self, category: &str) -> anyhow::Result<BTreeSet<String>> {
        let mut request = self.request.clone();
        request.query_namespaces.truncate(1);
        request.spec.mode = Mode::Once;
        request.spec.pages = Some(Pages::default());
        request.spec.resources = vec![ResourceQuery {
            resource: kinds::CRD.resource(),
            where_: Some(format!("{} in object.spec.names.?categories.orValue([])", json!(category))),
            ..ResourceQuery::default()
        }];
        let (query, mut collector) = asking::ask(self.hub, &request, self.silence).await?;
        query.close().await;
        // One member's nonsense must not make the query for all of them invalid.
        let is_name = |name: &String| {
            let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b".-".contains(&byte);
            name.contains('.') && name.len() <= 253 && name.bytes().all(is_plain)
        };
        Ok(collector.take_rows().into_iter().map(|row| row.object.name).filter(is_name).collect())
    }
}
