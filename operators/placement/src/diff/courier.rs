//! Carries questions to the members in MemberDiffs, waits for their answers, and deletes what is left behind.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use pennant_api::{
    Reason,
    condition::{self, READY},
    diff::{MemberDiff, MemberDiffSpec, MemberDiffStatus, piece_name},
    names::member_namespace,
};
use pennant_runtime::{
    Cache, Cluster, Controller, Item, Key, KeyedState, Next, Outcome, Queue, Result, Task, fleet, kinds,
    queue::step_aside, text, unguessable,
};
use serde::Deserialize;
use tokio::{sync::Notify, time::Instant};

use super::questions::{Packed, Unanswered, disconnected};

const LITTER: Controller = Controller { name: "member-diff", kind: &kinds::MEMBER_DIFF, concurrency: 8 };
const CONCURRENCY: usize = 16;
/// Leaves room in the object for the longest answer.
const PIECE_BYTES: usize = 768 << 10;
const MESSAGE_BYTES: usize = 300;
/// How often a wait looks whether its members are still connected, and the diff is still wanted.
const LOOK_AROUND: Duration = Duration::from_secs(1);

/// A member's answer, still packed.
pub type Reply = Result<Arc<str>, Unanswered>;
/// What tells each open round of an answer, by the name of its MemberDiffs.
type Rounds = Arc<KeyedState<String, Arc<Notify>>>;

pub struct Courier {
    hub: Cluster,
    sent: Cache<Sent>,
    rounds: Rounds,
    litter: Queue<Key>,
    _sweeper: Task,
}

/// What the cache keeps of a MemberDiff.
struct Sent {
    uid: String,
    reply: Option<Reply>,
}

/// The asking of one diff. Its MemberDiffs are deleted once it is dropped.
pub struct Round<'a> {
    courier: &'a Courier,
    name: String,
    answered: Arc<Notify>,
}

impl Courier {
    pub fn start(hub: &Cluster) -> Self {
        let rounds = Rounds::default();
        let litter = Queue::default();
        let (open, unwanted) = (rounds.clone(), litter.clone());
        let changed = move |key: &Key, _: Option<&Sent>, new: Option<&Sent>| match (open.get(round_of(key)), new) {
            (Some(answered), Some(Sent { reply: Some(_), .. })) => answered.notify_one(),
            (None, Some(_)) => unwanted.add(key.clone()),
            _ => {}
        };
        let sent = Cache::start(fleet::member_diffs(hub), Sent::of, changed);
        let sweeper = Task::spawn(sweep(hub.clone(), sent.clone(), litter.clone()));
        Self { hub: hub.clone(), sent, rounds, litter, _sweeper: sweeper }
    }

    pub fn open(&self) -> Round<'_> {
        let round = Round { courier: self, name: unguessable(), answered: Arc::default() };
        self.rounds.insert(round.name.clone(), round.answered.clone());
        round
    }
}

impl Round<'_> {
    /// The replies, in the order of the questions. It returns when the last one comes, or at the `deadline`.
    pub async fn ask(
        &self,
        placement: &str,
        questions: Vec<(String, Result<Arc<Packed>, Unanswered>)>,
        deadline: Instant,
        is_wanted: impl Fn() -> bool,
        is_connected: impl Fn(&str) -> bool,
    ) -> Vec<Reply> {
        let sends = questions.into_iter().map(|(cluster, question)| async move {
            let failure = match question {
                Ok(question) => self.send(&cluster, placement, &question).await.err().map(|error| {
                    let message = text::bounded(&format!("the hub cannot ask it: {}", error.cause), MESSAGE_BYTES);
                    Unanswered::Missing(Outcome::waiting(Reason::WriteFailed, message))
                }),
                Err(unanswered) => Some(unanswered),
            };
            (cluster, failure.map(Err))
        });
        let mut replies: Vec<(String, Option<Reply>)> = stream::iter(sends).buffered(CONCURRENCY).collect().await;
        step_aside();

        let mut open: BTreeSet<_> = (0..replies.len()).filter(|&at| replies[at].1.is_none()).collect();
        loop {
            open.retain(|&at| {
                let (cluster, reply) = &mut replies[at];
                let sent = self.courier.sent.get(&Key::new(member_namespace(cluster), &self.name));
                *reply = sent.and_then(|sent| sent.reply.clone());
                if reply.is_none() && !is_connected(cluster) {
                    *reply = Some(Err(Unanswered::Missing(disconnected())));
                }
                reply.is_none()
            });
            if open.is_empty() || Instant::now() >= deadline || !is_wanted() {
                break;
            }
            let _ = tokio::time::timeout_at(deadline.min(Instant::now() + LOOK_AROUND), self.answered.notified()).await;
        }
        let late =
            Outcome::waiting(Reason::NoReport, "it has not answered in time; raise the timeout, or see its agent");
        replies.into_iter().map(|(_, reply)| reply.unwrap_or_else(|| Err(Unanswered::Missing(late.clone())))).collect()
    }

    /// The first piece goes last, since the agent begins when it sees that.
    async fn send(&self, cluster: &str, placement: &str, question: &Packed) -> Result<()> {
        let pieces: Vec<_> = question.text.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy).collect();
        for (number, piece) in pieces.iter().enumerate().rev() {
            let mut spec = MemberDiffSpec { question: piece.to_string(), ..MemberDiffSpec::default() };
            if number == 0 {
                spec.placement = placement.into();
                spec.further_pieces = pieces.len() as u32 - 1;
                spec.archive_secrets.clone_from(&question.archive_secrets);
            }
            let object = MemberDiff::new(&piece_name(&self.name, number), spec);
            self.courier.hub.create(&kinds::MEMBER_DIFF.within(&member_namespace(cluster)), &object).await?;
        }
        Ok(())
    }
}

/// One that the cache shows only later is found to have no round then.
impl Drop for Round<'_> {
    fn drop(&mut self) {
        let Courier { sent, rounds, litter, .. } = self.courier;
        rounds.remove(&self.name);
        sent.all().into_iter().filter(|(key, _)| round_of(key) == self.name).for_each(|(key, _)| litter.add(key));
    }
}

fn round_of(key: &Key) -> &str {
    key.name.split('.').next().unwrap_or_default()
}

async fn sweep(hub: Cluster, sent: Cache<Sent>, litter: Queue<Key>) {
    let delete = |key: Key| {
        let (hub, sent) = (hub.clone(), sent.get(&key));
        async move {
            let Some(sent) = sent else { return Ok(Next::AwaitChange) };
            hub.delete(&kinds::MEMBER_DIFF.named(&key.namespace, &key.name), &sent.uid)
                .await
                .map(|()| Next::AwaitChange)
        }
    };
    litter.reconcile(LITTER, delete).await;
}

impl Sent {
    /// A member writes the status, and must not be able to keep the object from being deleted by writing nonsense.
    fn of(item: &Item) -> Option<Self> {
        #[derive(Deserialize)]
        struct Stored {
            status: MemberDiffStatus,
        }
        Some(Self { uid: item.uid.clone(), reply: item.decode().ok().and_then(|Stored { status }| reply(status)) })
    }
}

fn reply(status: MemberDiffStatus) -> Option<Reply> {
    let ready = condition::find(&status.conditions, READY)?;
    let reason = Reason::parse(&ready.reason).unwrap_or(Reason::Error);
    let failure = Outcome::waiting(reason, text::bounded(&ready.message, MESSAGE_BYTES));
    Some(status.answer.as_deref().filter(|_| ready.is_true()).map(Arc::from).ok_or(Unanswered::Missing(failure)))
}
