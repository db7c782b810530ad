//! The caches, queues and budget that the reconcilers of queries and of pairs share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures::future::select_all;
use parking_lot::Mutex;
use pennant_runtime::{
    Cache, Cluster, Key, KeyedState, Kind, Queue, Rendering, Watch, fleet, kinds, watch::SHORT_LIFE,
};
use tokio::sync::Notify;

use super::{
    assignment::Assignment,
    budget::Budget,
    options::Options,
    stored::{PageOwner, StoredMemberQuery, StoredNamespace, StoredQuery},
};

pub struct Context {
    pub cluster: Cluster,
    pub options: Options,
    pub queries: Cache<StoredQuery>,
    /// Each is named after its query's UID.
    pub member_queries: Cache<StoredMemberQuery>,
    pub pages: Cache<PageOwner>,
    pub members: Cache<fleet::Member>,
    pub namespaces: Cache<StoredNamespace>,
    pub query_queue: Queue<Key>,
    /// By the key of the pair's MemberQuery.
    pub pair_queue: Queue<Key>,
    /// By the query's UID. A MemberQuery that none of these wants is deleted.
    pub assignments: KeyedState<String, Arc<Assignment>>,
    /// Why a MemberQuery, or its page, could not be written.
    pub write_errors: KeyedState<Key, String>,
    pub budget: Arc<Mutex<Budget>>,
    /// Signalled for a change that may concern any query.
    requeue_all: Arc<Notify>,
    /// Every query that existed at the start has its assignment.
    started: AtomicBool,
    /// Since when some cache has not been current.
    stale_since: Mutex<Option<Instant>>,
}

impl Context {
    pub fn start(cluster: Cluster, options: Options) -> Self {
        let query_queue = Queue::<Key>::default();
        let pair_queue = Queue::<Key>::default();
        let budget = Arc::new(Mutex::new(Budget::new(&options)));
        let requeue_all = Arc::new(Notify::new());
        let watch = |kind: &Kind| Watch::new(&cluster, kind.all()).renewed_within(SHORT_LIFE);

        let queries = Cache::start(watch(&kinds::QUERY).page_size(25), StoredQuery::read, {
            let query_queue = query_queue.clone();
            move |key, _, _| query_queue.add(key.clone())
        });
        let member_queries = Cache::start(watch(&kinds::MEMBER_QUERY).page_size(100), StoredMemberQuery::read, {
            let query_queue = query_queue.clone();
            let pair_queue = pair_queue.clone();
            let budget = budget.clone();
            move |key, old, new| {
                match new {
                    Some(new) if new.is_answered() => budget.lock().record_answer(key, new.bytes),
                    Some(_) => {}
                    None => budget.lock().record_answer(key, 0),
                }
                pair_queue.add(key.clone());
                for member_query in old.into_iter().chain(new) {
                    query_queue.add(member_query.query.clone());
                }
            }
        });
        let pages = Cache::start(watch(&kinds::QUERY_PAGE).rendered(Rendering::Metadata), PageOwner::read, {
            let query_queue = query_queue.clone();
            move |key, old, new| {
                if let (None, Some(owner)) = (old, new) {
                    query_queue.add(Key::new(&key.namespace, &owner.name));
                }
            }
        });
        let members = fleet::watch(&cluster, {
            let requeue_all = requeue_all.clone();
            move |_, _| requeue_all.notify_one()
        });
        let namespaces = Cache::start(fleet::namespaces(&cluster), StoredNamespace::read, {
            let requeue_all = requeue_all.clone();
            move |_, old, new| {
                if old != new {
                    requeue_all.notify_one();
                }
            }
        });
        Self {
            cluster,
            options,
            queries,
            member_queries,
            pages,
            members,
            namespaces,
            query_queue,
            pair_queue,
            assignments: KeyedState::default(),
            write_errors: KeyedState::default(),
            budget,
            requeue_all,
            started: AtomicBool::new(false),
            stale_since: Mutex::new(Some(Instant::now())),
        }
    }

    /// Call this once every query that existed at the start has its assignment.
    pub fn finish_startup(&self) {
        self.started.store(true, Ordering::Release);
        self.requeue_all.notify_one();
    }

    /// Whether the caches can be acted on.
    pub fn is_current(&self) -> bool {
        self.queries.is_current()
            && self.member_queries.is_current()
            && self.members.is_current()
            && self.namespaces.is_current()
            && self.started.load(Ordering::Acquire)
    }

    /// For how long [`Self::is_current`] has been false.
    pub fn stale_for(&self) -> Duration {
        self.stale_since.lock().map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Queues every query whenever a member, a namespace or the state of a cache changes.
    pub async fn requeue_on_fleet_changes(&self) {
        let mut states =
            [self.queries.states(), self.member_queries.states(), self.members.states(), self.namespaces.states()];
        loop {
            tokio::select! {
                () = self.requeue_all.notified() => {}
                _ = select_all(states.iter_mut().map(|state| Box::pin(state.changed()))) => {}
            }
            if self.is_current() {
                *self.stale_since.lock() = None;
            } else {
                self.stale_since.lock().get_or_insert_with(Instant::now);
            }
            for (key, _) in self.queries.all() {
                self.query_queue.add(key);
            }
        }
    }
}
