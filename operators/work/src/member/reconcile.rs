//! Runs one pass over one Work: it plans, observes or executes what the plan says, and so on until there is a report.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use pennant_runtime::{KeyedState, Next, backoff};

use super::{
    account::Account,
    agent::Agent,
    cut_off::Trials,
    execute::{announce, execute},
    kept::{self, Keeper},
    model::{manifest_status::PassResult, work::Work},
    observe::Observer,
    plan::{self, Memory, Now, Pass, PassInput, Plan, Requeue, Resume},
    pod_watches::{FollowUp, PodWatches, Unavailable},
    release::{Helm, ReleaseMemory, Releases, Survey},
    report::{Headline, Publisher, Report},
    shared::{self, Wait},
    tenants::{Team, Tenants},
    watches::WorkWatches,
};

/// How long the end of a new Work's pass may wait for other Works to be delivered.
const TRAIL: Duration = Duration::from_secs(3);

pub struct Reconciler {
    agent: Arc<Agent>,
    pub observer: Observer,
    publisher: Arc<Publisher>,
    pub releases: Releases,
    pub tenants: Tenants,
    pub keeper: Keeper,
    states: KeyedState<String, WorkState>,
    trials: Arc<Trials>,
    pod_watches: PodWatches,
}

/// What a Work keeps from one pass to the next.
#[derive(Default)]
struct WorkState {
    memory: Memory,
    watches: WorkWatches,
    releases: ReleaseMemory,
    team: Option<Arc<Team>>,
    unavailable: Unavailable,
    headline: Option<Headline>,
}

/// Where following a plan ends.
enum Stop {
    Trail(Resume),
    Report(PassResult),
}

impl Reconciler {
    pub async fn start(agent: Arc<Agent>, publisher: Arc<Publisher>, helm: Helm, trials: Arc<Trials>) -> Self {
        let (releases, tenants, keeper) = tokio::join!(
            Releases::start(agent.clone(), helm),
            Tenants::start(agent.clone()),
            Keeper::start(agent.clone())
        );
        Self {
            tenants,
            keeper,
            observer: Observer::new(agent.clone()),
            agent,
            publisher,
            releases,
            trials,
            pod_watches: PodWatches::default(),
            states: KeyedState::default(),
        }
    }

    pub async fn reconcile(self: Arc<Self>, name: String) -> Result<Next, String> {
        let agent = &self.agent;
        let mut state = self.states.remove(&name).unwrap_or_default();
        let listed = agent.listed_work(&name);
        agent.link.set_stray(&name, agent.is_stray(&name));
        self.keeper.update(&name, listed.as_deref()).await;
        let Some(listed) = listed else { return self.forget(name, state).await };
        let is_kept = agent.is_kept(&listed);
        let prepared = match Box::pin(shared::prepare(agent, &self.keeper, &listed)).await {
            Ok(()) => Ok(()),
            Err(Wait::Because(cause)) => Err(cause),
            Err(Wait::Quietly(delay)) => {
                self.states.insert(name, state);
                return Ok(Next::After(delay));
            }
        };
        let survey = async {
            prepared?;
            let account = self.tenants.admit(&listed, &mut state.team).await?;
            let work = if is_kept { listed.clone() } else { self.trials.admit(&listed).await? };
            Ok((self.releases.survey(work, &mut state.releases).await?, account))
        };
        let (work, result, requeue) = match survey.await {
            Ok((survey, account)) => {
                let Some((mut result, requeue)) = self.run_pass(&survey, &account, &mut state).await else {
                    self.states.insert(name, state);
                    return Ok(Next::After(Duration::ZERO));
                };
                if !is_kept {
                    self.trials.conclude(&survey.work, &mut result).await;
                }
                (survey.work, result, requeue)
            }
            Err(cause) => (listed, PassResult::without_manifests(cause), Requeue { at: None, with_backoff: true }),
        };

        agent.set_in_conflict(&name, result.has_conflict());
        let mut failure = if result.has_failed_calls() { Some(result.applied.message.clone()) } else { None };
        if let Some(message) = &mut failure {
            work.spec.hidden.mask(message);
        }
        let report = Report::new(&work, result);
        let headline = Some(report.headline());
        if !agent.is_alone {
            self.publisher.send(&name, report, headline != state.headline);
        }
        let next = self.next(&name, Requeue { with_backoff: requeue.with_backoff || failure.is_some(), ..requeue });
        self.states.insert(name, WorkState { headline, ..state });
        failure.map_or(Ok(next), Err)
    }

    /// A Work that is simply gone leaves its objects and its AppliedWork as they are.
    async fn forget(&self, name: String, state: WorkState) -> Result<Next, String> {
        self.releases.forget_work(&name, &state.releases);
        self.trials.forget_work(&name);
        if let Some(team) = &state.team
            && let Err(error) = self.tenants.leave(team).await
        {
            self.states.insert(name, WorkState { team: state.team, ..WorkState::default() });
            return Err(error.to_string());
        }
        Ok(Next::AwaitChange)
    }

    /// `None` if it is to be repeated before anything is reported.
    async fn run_pass(
        &self,
        survey: &Survey,
        account: &Account,
        state: &mut WorkState,
    ) -> Option<(PassResult, Requeue)> {
        let agent = &self.agent;
        let work = &survey.work;
        let mut gates = survey.gates(Instant::now());
        if agent.is_kept(work) {
            kept::only_repair(&mut gates, work);
        }
        let mut pass = Pass::new(PassInput {
            work: work.clone(),
            hub_namespace: agent.hub_namespace.clone(),
            applied_work: agent.applied_work(&work.name),
            memory: std::mem::take(&mut state.memory),
            gates,
            now: now(),
            backoff: backoff::after,
        });
        pass.pod_causes = state.unavailable.causes(work);

        // Boxed, so that it takes no memory while the pass trails.
        let mut stop = Box::pin(self.follow(work, account, &mut pass, &mut state.watches, plan::start())).await;
        let mut result = loop {
            match stop {
                Stop::Report(result) => break result,
                Stop::Trail(resume) => {
                    agent.queue.lull(TRAIL).await;
                    let rest =
                        async { Box::pin(self.follow(work, account, &mut pass, &mut state.watches, resume)).await };
                    stop = agent.requests.one(rest).await;
                }
            }
        };
        if !agent.is_kept(work) {
            self.releases.follow_up(survey, account, &mut pass, &mut result);
        }

        let workloads = std::mem::take(&mut pass.unavailable);
        let is_resumed = !workloads.is_empty() && state.headline.is_none() && work.current_status().is_some();
        let follow_up = self.pod_watches.follow(agent, work, &mut state.unavailable, workloads, is_resumed).await;
        if let FollowUp::PassAt(time) = follow_up {
            pass.requeue_at(time);
        }
        state.memory = pass.memory;
        (follow_up != FollowUp::Repeat).then_some((result, pass.requeue))
    }

    async fn follow(
        &self,
        work: &Work,
        account: &Account,
        pass: &mut Pass,
        watches: &mut WorkWatches,
        mut resume: Resume,
    ) -> Stop {
        loop {
            let plan = resume.plan(pass, now());
            announce(&self.agent, work, std::mem::take(&mut pass.notices));
            resume = match plan {
                Plan::Observe(look) => self.observer.observe(&work.name, account, watches, look).await,
                Plan::Execute(action) => execute(&self.agent, account, &work.name, watches, action).await,
                Plan::Trail(resume) => return Stop::Trail(resume),
                Plan::Report(result) => return Stop::Report(result),
            };
        }
    }

    fn next(&self, name: &str, requeue: Requeue) -> Next {
        let delay = requeue.at.map(|at| at.saturating_duration_since(Instant::now()));
        if !requeue.with_backoff {
            return delay.map_or(Next::AwaitChange, Next::After);
        }
        if let Some(delay) = delay {
            self.agent.queue.add_after(name.into(), delay);
        }
        Next::Retry
    }
}

fn now() -> Now {
    Now { instant: Instant::now(), utc: Utc::now() }
}
