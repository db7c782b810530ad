//! Picks the objects that are due, and takes each batch of them through its attempts.

use std::{collections::VecDeque, sync::Arc};

use pennant_api::work::Takeover;
use pennant_runtime::Outcome;

use super::{
    look::{self, Decided},
    write::{self, Attempt},
};
use crate::member::{
    model::{applied_work::AppliedWork, desired::DesiredObject, observed::Watched},
    plan::{
        assess::{self, Resolution},
        checks::{self, Tracked},
        finish,
        object::absent,
        order,
        pass::Pass,
        step::{Look, Plan, Then},
    },
};

pub fn start(pass: &mut Pass, resolutions: Vec<Resolution>) -> Plan {
    let objects: Vec<Arc<DesiredObject>> = resolutions.iter().flatten().cloned().collect();
    let then = Then::new(|pass, watched: Vec<Watched>| {
        let desired = resolutions.iter().flatten().cloned();
        let objects = desired.zip(watched).map(|(desired, watched)| Tracked { desired, watched }).collect();
        choose_first_attempt(pass, resolutions, objects)
    });
    Plan::Observe(Look::Watches { objects, wait_for_lists: !pass.is_new, then })
}

/// A new Work's objects are most likely absent, so they are created without reading them first. That takes a single
/// request for each, which fails if the object exists.
fn choose_first_attempt(pass: &mut Pass, resolutions: Vec<Resolution>, objects: Vec<Tracked>) -> Plan {
    let skips_reading = pass.is_new && pass.policy().takeover == Takeover::IfUnowned && !pass.policy().preview;
    if !skips_reading || !objects.iter().any(|object| object.desired.manifest.expires) {
        return Batches::start(pass, resolutions, objects, skips_reading);
    }
    Plan::Observe(Look::AllAppliedWorks(Then::new(|pass, applied_works: Vec<Arc<AppliedWork>>| {
        let has_run = |object: &Tracked| absent::finished_elsewhere(&object.desired, &applied_works).is_some();
        let skips_reading = !objects.iter().any(has_run);
        Batches::start(pass, resolutions, objects, skips_reading)
    })))
}

struct Batches {
    resolutions: Vec<Resolution>,
    waiting: VecDeque<Vec<Tracked>>,
    first_attempt: Attempt,
}

impl Batches {
    fn start(pass: &mut Pass, resolutions: Vec<Resolution>, mut objects: Vec<Tracked>, skips_reading: bool) -> Plan {
        objects.retain(|object| checks::is_due(pass, object));
        if skips_reading {
            // The intent for all batches rides on the AppliedWork's creation.
            for object in &objects {
                pass.inventory.insert(absent::intent(&object.desired, None));
            }
        }
        let waiting = order::for_applying(objects, |object| &object.desired.identity);
        Self { resolutions, waiting, first_attempt: Attempt::first(skips_reading) }.next_batch(pass)
    }

    fn next_batch(mut self, pass: &mut Pass) -> Plan {
        let Some(batch) = self.waiting.pop_front() else { return assess::start(pass, self.resolutions) };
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
