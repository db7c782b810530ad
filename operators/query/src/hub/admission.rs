//! Admits a query: compiles it, checks what it may see, and reserves its part of the budget.

use std::sync::Arc;

use pennant_api::{Reason, query::MultiClusterQuerySpec};
use pennant_runtime::{Key, Outcome, text};

use super::{
    access,
    assignment::Assignment,
    budget::{Admission, Demand},
    context::Context,
    stored::{StoredNamespace, StoredQuery},
};
use crate::{
    check::check_limits,
    compile::{self, CompiledResource},
    worker,
};

/// Admits one query again and again, and compiles each generation once.
#[derive(Default)]
pub struct Admitter {
    compiled: Option<CompiledGeneration>,
}

struct CompiledGeneration {
    generation: i64,
    resources: Result<Arc<[CompiledResource]>, Outcome>,
}

impl Admitter {
    /// Decides whom the query asks, if anyone, and makes that known to the pairs. The error says why it is stalled.
    pub async fn admit(
        &mut self,
        context: &Context,
        key: &Key,
        query: &StoredQuery,
        namespace: &StoredNamespace,
    ) -> Result<Arc<Assignment>, Outcome> {
        let assignment = match self.assignment(context, key, query, namespace).await {
            Ok(assignment) => Arc::new(assignment),
            Err(stalled) => {
                release(context, &query.uid);
                return Err(stalled);
            }
        };
        let pairs = assignment.grant.members.len();
        let demand = Demand { key: key.clone(), created: query.created, pairs, live: assignment.writes_on_change() };
        let admission = set_demand(context, &query.uid, Some(demand));
        let admitted = if admission == Admission::Admitted { Some(&assignment) } else { None };
        set_assignment(context, &query.uid, admitted);

        let options = &context.options;
        match admission {
            Admission::Admitted => Ok(assignment),
            Admission::NamespaceFull => {
                Err(over_budget(pairs, "namespace", options.max_pairs_per_namespace, "--query-max-pairs-per-namespace"))
            }
            Admission::HubFull => Err(over_budget(pairs, "hub", options.max_pairs, "--query-max-pairs")),
        }
    }

    async fn assignment(
        &mut self,
        context: &Context,
        key: &Key,
        query: &StoredQuery,
        namespace: &StoredNamespace,
    ) -> Result<Assignment, Outcome> {
        let spec = query.spec.clone().map_err(invalid_spec)?;
        let resources = match self.compiled.take() {
            Some(compiled) if compiled.generation == query.generation => compiled.resources,
            _ => compile_spec(spec.clone()).await.map_err(invalid_spec),
        };
        self.compiled = Some(CompiledGeneration { generation: query.generation, resources: resources.clone() });
        let grant = access::grant(
            &spec,
            &key.namespace,
            namespace.allowed_clusters.as_deref(),
            &context.options.fleet_namespaces,
            context.members.values(),
        )?;
        Ok(Assignment {
            key: key.clone(),
            uid: query.uid.clone(),
            generation: query.generation,
            spec,
            resources: resources?,
            grant,
        })
    }
}

/// Gives back a query's part of the budget, and has its MemberQueries deleted.
pub fn release(context: &Context, uid: &str) {
    set_demand(context, uid, None);
    set_assignment(context, uid, None);
}

/// Also queues the queries whose admission or share changes with it.
fn set_demand(context: &Context, uid: &str, demand: Option<Demand>) -> Admission {
    let mut budget = context.budget.lock();
    let affected = budget.set(uid, demand);
    let admission = budget.admission(uid);
    drop(budget);
    for key in affected {
        context.query_queue.add(key);
    }
    admission
}

/// Also queues the pairs that the query no longer wants.
fn set_assignment(context: &Context, uid: &str, assignment: Option<&Arc<Assignment>>) {
    let previous = match assignment {
        Some(assignment) => context.assignments.insert(uid.into(), assignment.clone()),
        None => context.assignments.remove(uid),
    };
    let Some(previous) = previous else { return };
    for member in &previous.grant.members {
        if assignment.is_none_or(|assignment| assignment.member(&member.name).is_none()) {
            context.pair_queue.add(previous.key_for(member));
        }
    }
}

async fn compile_spec(spec: MultiClusterQuerySpec) -> Result<Arc<[CompiledResource]>, String> {
    check_limits(&spec)?;
    let compiled = worker::run(move || compile::compile(&spec.resources, spec.pages.as_ref())).await;
    let resources = compiled.map_err(|aborted| aborted.to_string())??;
    Ok(resources.into())
}

fn invalid_spec(message: String) -> Outcome {
    Outcome::stalled(Reason::InvalidSpec, message)
}

fn over_budget(clusters: usize, scope: &str, max_pairs: usize, flag: &str) -> Outcome {
    let message = format!(
        "with its {}, the queries of this {scope} would make more than {max_pairs} pairs of a query and a cluster; \
         delete queries, select fewer clusters, or raise the hub's {flag}",
        text::count(clusters, "cluster"),
    );
    Outcome::stalled(Reason::OverBudget, message)
}
