//! Reconciles one MultiClusterQuery: admits it, has its members asked, and has its status published.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use pennant_api::query::QUERY_LABEL;
use pennant_runtime::{Key, KeyedState, Next, Outcome, Pacer, Result, kinds};
use serde_json::json;
use tokio::sync::Mutex;

use super::{
    admission::{self, Admitter},
    assignment::Assignment,
    context::Context,
    member_state::MemberState,
    publish::{self, Publisher},
    stored::{StoredNamespace, StoredQuery},
};
use crate::write_limit::MIN_WRITE_INTERVAL;

/// A pass looks at every member, and every member's answer calls for one. Resting in between keeps the sum linear.
const REST_PER_MEMBER: Duration = Duration::from_millis(1);

pub struct QueryReconciler {
    context: Arc<Context>,
    /// Each has a lock, since [`Self::admit_existing`] runs outside the queue.
    states: KeyedState<Key, Arc<Mutex<QueryState>>>,
}

/// What the hub remembers about one query between passes. All of it can be lost.
#[derive(Default)]
struct QueryState {
    uid: String,
    admitter: Admitter,
    publisher: Publisher,
    passes: Pacer,
    /// The generation that the last pass was for. A new one does not wait for the rest to end.
    last_pass_generation: i64,
}

impl QueryReconciler {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, states: KeyedState::default() }
    }

    /// Admits the queries in the order that they had before, so that a restart takes no budget from any of them.
    pub async fn admit_existing(&self) {
        let context = &*self.context;
        tokio::join!(context.queries.current(), context.members.current(), context.namespaces.current());
        let mut queries = context.queries.all();
        queries.sort_by_key(|(_, query)| (query.created, query.status.is_over_budget()));
        for (key, query) in queries {
            if let Some(namespace) = context.namespaces.get(&Key::new("", &key.namespace)) {
                // The query's first pass reports a refusal.
                let _ = self.state(&key).lock().await.admit(context, &key, &query, &namespace).await;
            }
        }
    }

    pub async fn reconcile(self: Arc<Self>, key: Key) -> Result<Next> {
        let context = &*self.context;
        let query = context.queries.get(&key);
        if !context.is_current() {
            if let Some(query) = &query {
                publish::withdraw_if_stale(context, &key, query).await?;
            }
            return Ok(Next::After(MIN_WRITE_INTERVAL));
        }
        let state = self.state(&key);
        let mut state = state.lock().await;
        let Some(query) = query else {
            admission::release(context, &state.uid);
            self.states.remove(&key);
            delete_pages(context, &key, None).await?;
            return Ok(Next::AwaitChange);
        };
        let life_left = query.life_left(Utc::now());
        if life_left == Some(Duration::ZERO) {
            context.cluster.delete(&kinds::QUERY.named(&key.namespace, &key.name), &query.uid).await?;
            return Ok(Next::AwaitChange);
        }
        let rest_left = state.rest_left(&query);
        if !rest_left.is_zero() {
            return Ok(Next::After(rest_left));
        }

        // A new namespace may reach its cache after its first query does, and its annotation must not be missed.
        let Some(namespace) = context.namespaces.get(&Key::new("", &key.namespace)) else {
            return Ok(Next::AwaitChange);
        };
        let assignment = state.admit(context, &key, &query, &namespace).await;
        let has_pages = assignment.as_ref().is_ok_and(|assignment| assignment.spec.pages.is_some());
        let requeue_after = match assignment {
            Ok(assignment) => state.publish_answers(context, &query, assignment).await?,
            Err(stalled) => state.publisher.publish_stalled(context, &key, &query, &stalled).await?,
        };
        delete_pages(context, &key, if has_pages { Some(&query.uid) } else { None }).await?;
        let soonest = requeue_after.into_iter().chain(life_left).min();
        Ok(soonest.map_or(Next::AwaitChange, Next::After))
    }

    fn state(&self, key: &Key) -> Arc<Mutex<QueryState>> {
        self.states.update(key.clone(), |state| state.clone())
    }
}

impl QueryState {
    fn rest_left(&self, query: &StoredQuery) -> Duration {
        let is_same_spec = self.uid == query.uid && self.last_pass_generation == query.generation;
        if is_same_spec { self.passes.wait(Instant::now()) } else { Duration::ZERO }
    }

    async fn admit(
        &mut self,
        context: &Context,
        key: &Key,
        query: &StoredQuery,
        namespace: &StoredNamespace,
    ) -> Result<Arc<Assignment>, Outcome> {
        // Another query has taken the name.
        if self.uid != query.uid {
            admission::release(context, &self.uid);
            *self = Self { uid: query.uid.clone(), ..Self::default() };
        }
        self.admitter.admit(context, key, query, namespace).await
    }

    async fn publish_answers(
        &mut self,
        context: &Context,
        query: &Arc<StoredQuery>,
        assignment: Arc<Assignment>,
    ) -> Result<Option<Duration>> {
        let members = observe_members(context, &assignment);
        let rest = REST_PER_MEMBER.saturating_mul(members.len() as u32).min(MIN_WRITE_INTERVAL);
        let requeue_after = self.publisher.publish_answers(context, query, assignment, members).await?;
        self.passes.record(Instant::now(), rest);
        self.last_pass_generation = query.generation;
        Ok(requeue_after)
    }
}

/// Also queues the pairs that need a write.
fn observe_members(context: &Context, assignment: &Assignment) -> Vec<MemberState> {
    let share = context.budget.lock().member_share();
    let mut states = Vec::with_capacity(assignment.grant.members.len());
    for member in &assignment.grant.members {
        let key = assignment.key_for(member);
        let member_query = context.member_queries.get(&key);
        let write_error = context.write_errors.get(&key);
        // A pair that failed comes back by its own back-off. One with a page was queued when the page came.
        if write_error.is_none() && assignment.must_ask(member, member_query.as_deref(), share) {
            context.pair_queue.add(key);
        }
        states.push(MemberState::new(assignment, member, member_query, write_error.as_deref()));
    }
    states
}

/// Deletes the pages of every query of this name, but for the one with the UID `keep`.
async fn delete_pages(context: &Context, key: &Key, keep: Option<&str>) -> Result<()> {
    let pages = context.pages.within(&key.namespace);
    let owner_uids: BTreeSet<&str> =
        pages.iter().filter(|(_, owner)| owner.name == key.name).map(|(_, owner)| owner.uid.as_str()).collect();
    for uid in owner_uids {
        if Some(uid) != keep {
            let pages = kinds::QUERY_PAGE.within(&key.namespace).labelled(format!("{QUERY_LABEL}={uid}"));
            context.cluster.delete_with(&pages, &json!({})).await?;
        }
    }
    Ok(())
}
