//! Reconciles one MemberQuery: asks the member, relays its page, or deletes what no query wants.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pennant_api::{
    names::{CLUSTER_LABEL, member_of},
    query::{MemberQuery, MemberQuerySpec, Page, QUERY_LABEL, QueryPage, QueryPageSpec},
};
use pennant_runtime::{Error, Key, Next, Result, backoff, fleet::Member, kinds};
use serde_json::json;

use super::{assignment::Assignment, context::Context, stored::StoredMemberQuery};

/// How many QueryPages a member's pages take turns in, which bounds what a query stores. A reader whose watch
/// breaks can catch up on this many.
const PAGE_SLOTS: u32 = 64;
const STALE_CACHE_WAIT: Duration = Duration::from_secs(2);

/// A query, and a member that it selects.
#[derive(Clone, Copy)]
struct Pair<'a> {
    assignment: &'a Assignment,
    member: &'a Member,
}

enum Step<'a> {
    Ask(Pair<'a>),
    Relay(Pair<'a>, &'a Page),
    Delete { uid: &'a str },
    Nothing,
}

pub async fn reconcile(context: Arc<Context>, key: Key) -> Result<Next> {
    let assignment = context.assignments.get(&key.name);
    let pair = assignment.as_deref().and_then(|assignment| {
        let member = assignment.member(member_of(&key.namespace)?)?;
        Some(Pair { assignment, member })
    });
    let stored = context.member_queries.get(&key);
    let share = context.budget.lock().member_share();

    let step = plan(pair, stored.as_deref(), share);
    let wait = match step {
        Step::Nothing => Duration::ZERO,
        _ if !context.is_current() => STALE_CACHE_WAIT,
        Step::Ask(_) => context.budget.lock().asking_wait(),
        Step::Relay(..) => context.budget.lock().paging_wait(),
        Step::Delete { .. } => Duration::ZERO,
    };
    if !wait.is_zero() {
        return Ok(Next::After(backoff::jittered(wait * 2)));
    }

    let result = match step {
        Step::Ask(pair) => ask(&context, &key, stored.is_some(), pair.assignment.spec_for(pair.member, share)).await,
        Step::Relay(pair, page) => relay(&context, &key, pair, page).await,
        Step::Delete { uid } => {
            context.cluster.delete(&kinds::MEMBER_QUERY.named(&key.namespace, &key.name), uid).await
        }
        Step::Nothing => Ok(()),
    };
    record_write_error(&context, &key, pair, result.as_ref().err());
    result.map(|()| Next::AwaitChange)
}

/// `pair` is `None` if no query wants this MemberQuery.
fn plan<'a>(pair: Option<Pair<'a>>, stored: Option<&'a StoredMemberQuery>, share: u32) -> Step<'a> {
    match (pair, stored) {
        (Some(pair), _) if pair.assignment.must_ask(pair.member, stored, share) => Step::Ask(pair),
        (Some(pair), Some(StoredMemberQuery { page: Some(page), .. })) => Step::Relay(pair, page),
        (None, Some(stored)) => Step::Delete { uid: &stored.uid },
        _ => Step::Nothing,
    }
}

/// Lets the query's status name a failure that is more than a lagging cache or a lost connection.
fn record_write_error(context: &Context, key: &Key, pair: Option<Pair>, error: Option<&Error>) {
    let Some(pair) = pair else {
        context.write_errors.remove(key);
        return;
    };
    let refusal = error.filter(|error| matches!(error.code(), Some(400 | 403 | 413 | 422)));
    let cause = refusal.map(|error| error.cause.to_string());
    let previous = match &cause {
        Some(cause) => context.write_errors.insert(key.clone(), cause.clone()),
        None => context.write_errors.remove(key),
    };
    if previous != cause {
        context.query_queue.add(pair.assignment.key.clone());
    }
}

async fn ask(context: &Context, key: &Key, exists: bool, spec: MemberQuerySpec) -> Result<()> {
    let kind = &kinds::MEMBER_QUERY;
    let written = if exists {
        let patch = json!([{"op": "add", "path": "/spec", "value": spec}]);
        context.cluster.json_patch(&kind.named(&key.namespace, &key.name), &patch).await?
    } else {
        context.cluster.create(&kind.within(&key.namespace), &MemberQuery::new(&key.name, spec)).await?
    };
    context.budget.lock().record_question(key, written.json.len());
    context.member_queries.remember(&written);
    Ok(())
}

/// Copies a page from the member's namespace to the query's, and lets the member send the next.
async fn relay(context: &Context, key: &Key, pair: Pair<'_>, page: &Page) -> Result<()> {
    write_page(context, pair, page).await?;
    // The member wrote it once, and the hub has now written it again.
    context.budget.lock().record_paging(2 * page.data.len() + 4096);

    let receipt = json!([
        {"op": "test", "path": "/status/page/number", "value": page.number},
        {"op": "remove", "path": "/status/page"},
        {"op": "add", "path": "/status/relayed", "value": page.number},
    ]);
    let path = kinds::MEMBER_QUERY.named(&key.namespace, &key.name).join("status");
    match context.cluster.json_patch(&path, &receipt).await {
        Ok(written) => context.member_queries.remember(&written),
        // The member has started over, or the query is gone. The watch will show which.
        Err(error) if matches!(error.code(), Some(404 | 422)) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Creates or patches. An apply would do both, but has the API server parse the page as YAML.
async fn write_page(context: &Context, pair: Pair<'_>, page: &Page) -> Result<()> {
    let Assignment { key: query, uid, .. } = pair.assignment;
    let cluster = &pair.member.name;
    let name = format!("{uid}-{cluster}-{}", page.number.index % PAGE_SLOTS);
    let spec = QueryPageSpec { query: query.name.clone(), cluster: cluster.clone(), page: page.clone() };
    let mut object = QueryPage::new(&name, spec);
    object.metadata.labels = Some([(QUERY_LABEL.into(), uid.clone()), (CLUSTER_LABEL.into(), cluster.clone())].into());
    object.metadata.owner_references = Some(vec![OwnerReference {
        api_version: kinds::QUERY.api_version(),
        kind: kinds::QUERY.kind.to_string(),
        name: query.name.clone(),
        uid: uid.clone(),
        ..OwnerReference::default()
    }]);

    if context.pages.get(&Key::new(&query.namespace, &name)).is_none() {
        match context.cluster.create(&kinds::QUERY_PAGE.within(&query.namespace), &object).await {
            Err(error) if error.is_conflict() => {}
            created => return created.map(drop),
        }
    }
    let path = kinds::QUERY_PAGE.named(&query.namespace, &name);
    context.cluster.merge_patch(&path, &json!({"spec": object.spec})).await.map(drop)
}
