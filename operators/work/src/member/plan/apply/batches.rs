//! Picks the objects that are due, and takes each batch of them through its attempts.

use std::{collections::VecDeque, sync::Arc};

use pennant_api::work::Takeover;
use pennant_runtime::Outcome;

use super::{
    look::{self, Decided},
    write::{self, Attempt},
};
use crate::member::{
    model::{
        applied_work::AppliedWork,
        desired::DesiredObject,
        manifest_status::ManifestStatus,
        observed::{Peer, Watched},
    },
    plan::{
        assess::{self, Resolution},
        checks::{self, Tracked},
        finish,
        object::absent,
        order,
        pass::Pass,
        prune,
        step::{Look, Plan, Then},
        waves::{self, Blocker},
    },
};

/// What stays the same in each round over the objects. There is one round for each wave that opens in the pass.
struct Round {
    resolutions: Vec<Resolution>,
    in_other_parts: Option<Blocker>,
}

pub fn start(pass: &mut Pass, resolutions: Vec<Resolution>) -> Plan {
    let then = Then::new(|pass, others: Vec<Peer>| {
        let in_other_parts = waves::begin(pass, &others);
        look_at_watches(pass, Round { resolutions, in_other_parts })
    });
    if pass.work.delivery.parts > 1 { Plan::Observe(Look::OtherWorks(then)) } else { then.plan(pass, Vec::new()) }
}

fn look_at_watches(pass: &mut Pass, round: Round) -> Plan {
    let objects: Vec<Arc<DesiredObject>> = round.resolutions.iter().flatten().cloned().collect();
    let then = Then::new(|pass, watched: Vec<Watched>| {
        let desired = round.resolutions.iter().flatten().cloned();
        let objects = desired.zip(watched).map(|(desired, watched)| Tracked { desired, watched }).collect();
        choose_first_attempt(pass, round, objects)
    });
    Plan::Observe(Look::Watches { objects, wait_for_lists: !pass.is_new, then })
}

/// A new Work's objects are most likely absent, so they are created without reading them first. That takes a single
/// request for each, which fails if the object exists.
fn choose_first_attempt(pass: &mut Pass, round: Round, objects: Vec<Tracked>) -> Plan {
    let has_waits = pass.open_wave.is_some() || !pass.gates.waits.is_empty();
    let skips_reading =
        pass.is_new && !has_waits && pass.policy().takeover == Takeover::IfUnowned && !pass.policy().preview;
    if !skips_reading || !objects.iter().any(|object| object.desired.manifest.expires) {
        return Batches::start(pass, round, objects, skips_reading);
    }
    Plan::Observe(Look::AllAppliedWorks(Then::new(|pass, applied_works: Vec<Arc<AppliedWork>>| {
        let has_run = |object: &Tracked| absent::finished_elsewhere(&object.desired, &applied_works).is_some();
        let skips_reading = !objects.iter().any(has_run);
        Batches::start(pass, round, objects, skips_reading)
    })))
}

struct Batches {
    round: Round,
    waiting: VecDeque<Vec<Tracked>>,
    first_attempt: Attempt,
}

impl Batches {
    fn start(pass: &mut Pass, round: Round, mut objects: Vec<Tracked>, skips_reading: bool) -> Plan {
        objects.retain(|object| checks::is_due(pass, object));
        if skips_reading {
            // The intent for all batches rides on the AppliedWork's creation.
            for object in &objects {
                pass.inventory.insert(absent::intent(&object.desired, None));
            }
        }
        let waiting = order::for_applying(objects, |object| &object.desired.manifest);
        Self { round, waiting, first_attempt: Attempt::first(skips_reading) }.next_batch(pass)
    }

    fn next_batch(mut self, pass: &mut Pass) -> Plan {
        let Some(batch) = self.waiting.pop_front() else { return end_round(pass, self.round) };
        let attempt = self.first_attempt;
        self.decide(pass, batch, attempt)
    }

    fn decide(self, pass: &mut Pass, batch: Vec<Tracked>, attempt: Attempt) -> Plan {
        if attempt.skips_reading {
            return self.write(pass, batch.into_iter().map(Decided::unread).collect(), attempt);
        }
        look::decide(pass, batch, Then::new(move |pass, decided| self.write(pass, decided, attempt)))
    }

    fn write(self, pass: &mut Pass, decided: Vec<Decided>, attempt: Attempt) -> Plan {
        let then = Then::new(move |pass, to_repeat: Result<Vec<Tracked>, Outcome>| match to_repeat {
            Ok(to_repeat) if to_repeat.is_empty() => self.next_batch(pass),
            Ok(to_repeat) => self.decide(pass, to_repeat, attempt.next()),
            Err(cause) => finish::interrupted(pass, cause),
        });
        write::start(pass, decided, attempt, then)
    }
}

fn end_round(pass: &mut Pass, round: Round) -> Plan {
    let resolutions = round.resolutions.clone();
    let then = Then::new(|pass, mut manifests: Vec<ManifestStatus>| {
        if waves::advance(pass, &mut manifests, round.in_other_parts.as_ref()) {
            return look_at_watches(pass, round);
        }
        prune::after_delivery(pass, manifests)
    });
    assess::start(pass, resolutions, then)
}
