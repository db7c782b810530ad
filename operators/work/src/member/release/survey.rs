//! A Work's releases as they stand before a pass: what they hold back in it, and what follows from its result.

use std::{collections::HashSet, sync::Arc, time::Instant};

use pennant_api::{Reason, condition, work::APPLIED};
use pennant_manifest::Identity;
use pennant_runtime::{Key, Outcome, Verdict};

use super::{
    execute::Release,
    expansion::Content,
    hook::Hook,
    plan::{
        Decision, Gate, Progress, Wanted,
        leaving::{self, Remains},
        wanted,
    },
    record::Leaving,
    state::State,
};
use crate::member::{
    model::{
        delivery::PART_POLL,
        gates::{Gates, Uninstall},
        manifest_status::PassResult,
        work::Work,
    },
    plan::Pass,
};

pub struct Survey {
    /// With its charts' objects.
    pub work: Arc<Work>,
    /// The other Works of its delivery.
    pub parts: Vec<Arc<Work>>,
    pub named: Vec<Named>,
    pub left: Vec<Left>,
    /// The names of all CRDs that have come from a `crds/`.
    pub crds: Vec<String>,
}

/// A release that the Work names.
pub struct Named {
    pub release: Arc<Release>,
    pub state: State,
    /// Its position in the Work's charts. `None` for the hooks among plain manifests.
    pub chart: Option<usize>,
    pub input: String,
    pub content: Arc<Content>,
    pub other_holder: Option<String>,
    pub large_loss: Option<String>,
}

/// A release whose objects the Work is about to remove.
pub struct Left {
    pub release: Arc<Release>,
    pub state: State,
    pub hooks: Vec<Hook>,
    pub objects: HashSet<Identity>,
    /// Some of its objects are still wanted, or all are marked to be kept.
    pub lives_on: bool,
    /// Another part of the placement holds it, and runs its hooks.
    pub is_followed: bool,
}

/// What is to be done for one release.
pub struct Order<'a> {
    pub release: &'a Arc<Release>,
    pub seen: &'a State,
    pub decision: Decision,
    pub is_own: bool,
}

impl Survey {
    pub fn gates(&self, now: Instant) -> Gates {
        let crd = |name: &String| Identity {
            group: "apiextensions.k8s.io".into(),
            kind: "CustomResourceDefinition".into(),
            namespace: String::new(),
            name: name.clone(),
        };
        let mut gates = Gates { never_deleted: self.crds.iter().map(crd).collect(), ..Gates::default() };
        for named in &self.named {
            self.add_gate(&mut gates, named, self.decide(named, None, now));
        }
        for left in &self.left {
            let Decision { gate: Gate::Objects, applied, .. } = self.decide_left(left, None, now) else { continue };
            gates.uninstalls.push(Uninstall {
                release: left.state.record.key(),
                objects: left.objects.clone(),
                hooks: applied,
            });
        }
        gates
    }

    fn add_gate(&self, gates: &mut Gates, named: &Named, Decision { gate, applied, available, .. }: Decision) {
        let Some(cause) = applied.or(available).filter(|_| gate > Gate::Open) else { return };
        let manifests = &self.work.spec.manifests;
        let Content { crds, objects, .. } = &*named.content;
        let last_wave = objects.iter().map(|&at| manifests[at].wave).fold(0, i32::max);
        let is_later = |at: &usize| manifests[*at].wave > last_wave && named.chart.is_some() && !crds.contains(at);
        let mut held: Vec<_> = (0..manifests.len()).filter(|at| gate == Gate::Everything || is_later(at)).collect();
        if gate == Gate::Objects {
            held.extend(objects);
        }
        // The Work's conditions have the cause, which may be long.
        let reason = if cause.reason == Reason::ApplyFailed { Reason::HookRunning } else { cause.reason };
        let wait =
            Arc::new(Outcome::reconciling(reason, format!("it waits for {}", subject(&named.state.record.key()))));
        for at in held {
            gates.waits.entry(at).or_insert_with(|| wait.clone());
        }
        if cause.reason == Reason::RemovalHeld {
            gates.large_loss.clone_from(&named.large_loss);
        } else if gate >= Gate::Objects {
            gates.no_pruning = Some(Outcome::clone(&wait));
        }
    }

    /// Whether a chart's objects will be known in a moment.
    pub fn awaits_render(&self, now: Instant) -> bool {
        let is_underway = |named: &Named| {
            let decision = self.decide(named, None, now);
            decision.is_unrendered && decision.step.is_some() && named.state.trouble.is_none()
        };
        self.named.iter().any(is_underway)
    }

    /// Puts what the releases have to say into the `result`.
    pub fn conclude(&self, pass: &mut Pass, result: &mut PassResult, now: Instant) -> Vec<Order<'_>> {
        let mut orders = Vec::new();
        if let Some(statuses) = &result.manifests {
            let is_stopped = self.named.iter().any(|named| self.decide(named, None, now).gate == Gate::Everything);
            for named in &self.named {
                let mut progress = Progress::of(&named.content, &self.work.spec, statuses, pass.open_wave);
                if named.chart.is_none() && !self.parts.iter().all(|part| is_applied(part)) {
                    progress.is_applied = false;
                }
                let decision = self.decide(named, Some(progress).filter(|_| !is_stopped), now);
                orders.push(Order {
                    release: &named.release,
                    seen: &named.state,
                    decision,
                    is_own: named.other_holder.is_none(),
                });
            }
            if !self.work.spec.charts.is_empty() {
                let unrendered = orders.iter().find(|order| order.decision.is_unrendered).and_then(Order::applied);
                result.rendered = unrendered.or(Some(Outcome::ready(Reason::Rendered, "every chart is rendered")));
            }
        }
        for left in &self.left {
            let key = left.state.record.key();
            let awaits_parts =
                left.state.record.leaving == Some(Leaving::Objects) && self.parts.iter().any(|part| has_objects(part));
            let is_removed = result.applied.reason == Reason::Removed || !pass.has_to_remove_any(&left.objects);
            let farewell = pass.farewells.iter().find(|(release, _)| *release == key).map(|(_, farewell)| *farewell);
            let decision =
                self.decide_left(left, Some(Remains { has_objects: awaits_parts || !is_removed, farewell }), now);
            orders.push(Order { release: &left.release, seen: &left.state, decision, is_own: !left.is_followed });
        }
        for order in &orders {
            order.report(result);
            let is_unfinished = order.decision.applied.is_some() || order.decision.available.is_some();
            let poll = (is_unfinished && !self.parts.is_empty()).then(|| now + PART_POLL);
            order.decision.again_at.into_iter().chain(poll).for_each(|at| pass.requeue_at(at));
        }
        orders
    }

    fn decide(&self, named: &Named, progress: Option<Progress>, now: Instant) -> Decision {
        let parts: Vec<_> = self.parts.iter().map(|part| &**part).collect();
        if named.chart.is_none() && !self.work.has_all_parts(&parts) {
            let waiting = Outcome::reconciling(
                Reason::HookRunning,
                "waiting for all the placement's Works to have this delivery",
            );
            return Decision {
                gate: Gate::Objects,
                applied: Some(waiting),
                again_at: Some(now + PART_POLL),
                ..Decision::default()
            };
        }
        let wanted = Wanted {
            work: &self.work,
            chart: named.chart.map(|at| &self.work.spec.charts[at]),
            input: &named.input,
            content: &named.content,
            other_holder: named.other_holder.as_deref(),
            large_loss: named.large_loss.as_deref(),
        };
        wanted::decide(&named.state, &wanted, progress, now).after_trouble(&named.state, now)
    }

    fn decide_left(&self, left: &Left, remains: Option<Remains>, now: Instant) -> Decision {
        if left.is_followed {
            return leaving::follow(&left.state, &self.work, &left.hooks);
        }
        let decision = leaving::decide(&left.state, &self.work, &left.hooks, left.lives_on, remains);
        // Tidying its record up is no reason to keep a Work.
        let is_optional = decision.applied.is_none() && decision.gate == Gate::Open;
        let decision = decision.after_trouble(&left.state, now);
        if is_optional { Decision { applied: None, ..decision } } else { decision }
    }
}

impl Order<'_> {
    fn applied(&self) -> Option<Outcome> {
        self.decision.applied.as_ref().map(|outcome| self.about_release(outcome))
    }

    fn about_release(&self, outcome: &Outcome) -> Outcome {
        let record = &self.seen.record;
        let prefix = if record.is_of_chart() { format!("chart {}: ", record.name) } else { String::new() };
        Outcome { message: prefix + &outcome.message, ..outcome.clone() }
    }

    fn report(&self, result: &mut PassResult) {
        if let Some(own) = self.applied()
            && outranks(&own, &result.applied)
        {
            result.applied = own;
        }
        if let Some(own) = &self.decision.available
            && result.unavailable.as_ref().is_none_or(|other| other.verdict != Verdict::Stalled)
        {
            result.unavailable = Some(self.about_release(own));
        }
        let record = &self.seen.record;
        if record.helm_record.is_some() && (result.applied.is_ready() || result.applied.reason == Reason::Preview) {
            let Key { namespace, name } = record.key();
            result.applied.message += &format!(
                "; Helm still has a record of release {name}, so `helm uninstall {name}` would delete its objects: \
                 retire it with `kubectl -n {namespace} delete secret -l owner=helm,name={name}`"
            );
        }
    }
}

/// A manifest that is refused says more than a release that waits for it. One that only waits says less.
fn outranks(own: &Outcome, other: &Outcome) -> bool {
    let is_cause = match other.verdict {
        Verdict::Stalled => own.verdict != Verdict::Stalled || other.reason != Reason::Drifted,
        _ => own.verdict != Verdict::Stalled && [Reason::ApplyFailed, Reason::AwaitingWave].contains(&other.reason),
    };
    !is_cause || own.reason == Reason::RenderFailed || own.reason == Reason::HookFailed
}

fn subject(release: &Key) -> String {
    if release.namespace.is_empty() { "the hooks".into() } else { format!("chart {}", release.name) }
}

fn is_applied(part: &Work) -> bool {
    let conditions = part.current_status().unwrap_or_default().conditions;
    let is_in_force = |applied: &pennant_api::Condition| applied.is_true() || applied.has_reason(Reason::Drifted);
    !part.stays() || condition::find(&conditions, APPLIED).is_some_and(is_in_force)
}

fn has_objects(part: &Work) -> bool {
    let conditions = part.current_status().unwrap_or_default().conditions;
    !part.stays() && !condition::find(&conditions, APPLIED).is_some_and(|applied| applied.has_reason(Reason::Removed))
}
