//! Carries changes of `spec.agent` to a joined member in a reserved Work, and rolls a new default image out in batches.
//!
//! The Work exists from the change until the new agent is back. It can only release, never delete.

mod plan;
mod work;

use std::collections::HashMap;

use pennant_api::{names::member_of, registration::names::SETTINGS_WORK};
use pennant_runtime::{Cache, Key, Result, Watch, kinds};
use tokio::sync::{Mutex, MutexGuard};

use self::{
    plan::{Plan, PlanInput, REPORT_LAG, Step},
    work::{RESERVED_LABEL, SettingsWork, WorkTemplate},
};
use super::{context::Context, liveness::HeartbeatState, observed::Observed, registration::Registration};

pub struct Upgrades {
    works: Cache<SettingsWork>,
    /// How many more members the present batch may take. Held until the Work that takes a place is written.
    places_left: Mutex<usize>,
}

impl Upgrades {
    pub fn watch(context: &Context) -> Self {
        let queue = context.queue.clone();
        let requeue_all = context.requeue_all();
        let mut batch_sizes = HashMap::<String, usize>::new();
        // Not the hub's watch of all Works, whose list would hold up joining and renewing after a restart.
        let settings_works = kinds::WORK.all().labelled(RESERVED_LABEL).only(SETTINGS_WORK);
        let watch = Watch::new(&context.cluster, settings_works).page_size(50);
        let works = Cache::start(watch, SettingsWork::read, move |key, old, new| {
            queue.add(member_of(&key.namespace).unwrap_or_default().to_owned());
            if let Some(image) = new.and_then(|work| work.batch_image.clone()) {
                *batch_sizes.entry(image).or_default() += 1;
            }
            if let Some(size) = old.and_then(|work| batch_sizes.get_mut(work.batch_image.as_ref()?)) {
                *size -= 1;
                // The other members wait for the last one of a batch.
                if *size == 0 {
                    requeue_all();
                }
            }
        });
        Self { works, places_left: Mutex::default() }
    }

    pub async fn current(&self) {
        self.works.current().await;
    }

    /// Returns the plan that it has carried out, for a member that has reported.
    pub async fn reconcile(
        &self,
        context: &Context,
        registration: &Registration,
        observed: &Observed,
    ) -> Result<Option<Plan>> {
        let Some(report) = &observed.report else { return Ok(None) };
        let key = Key::new(registration.namespace(), SETTINGS_WORK);
        let existing = self.works.get(&key);
        let reach = report.install.as_ref().map(|install| install.reach).unwrap_or_default();
        let template = WorkTemplate { key: &key, agent: &registration.spec.agent, reach };
        let heard = match context.heartbeat_state(registration) {
            HeartbeatState::HeardAt(time) => Some(time),
            HeartbeatState::Overdue | HeartbeatState::Silent => None,
        };
        let mut input = PlanInput {
            registration,
            report,
            gateway_granted: observed.tunnel.as_ref().map(|tunnel| tunnel.granted),
            connected: observed.connected,
            heard,
            default_image: &context.options.agent_image,
            work: existing.as_deref(),
            has_place: false,
            digest_for: &|image, paced| template.digest(image, paced),
        };
        let places_left = if input.wants_place() { self.reserve_place(context).await } else { None };
        input.has_place = places_left.is_some();

        let plan = input.plan();
        let path = kinds::WORK.named(&key.namespace, &key.name);
        match &plan.step {
            Step::Nothing => {}
            Step::Deliver { image, paced } => {
                let work = template.render(image, *paced);
                // Creating fails on a Work of that name that is not the hub's, where applying would take it.
                let written = match &existing {
                    Some(_) => context.cluster.apply(&path, &work).await?,
                    None => context.cluster.create(&kinds::WORK.within(&key.namespace), &work).await?,
                };
                self.works.remember(&written);
                if let Some(mut places_left) = places_left {
                    *places_left -= 1;
                }
            }
            Step::Withdraw { uid } => context.cluster.delete(&path, uid).await?,
        }
        if plan.awaits_heartbeat {
            context.queue.add_after(registration.name().to_owned(), REPORT_LAG);
        }
        Ok(Some(plan))
    }

    /// `None` if the batch is full. A new batch, of a tenth of the fleet, begins when every member of the last is back.
    async fn reserve_place(&self, context: &Context) -> Option<MutexGuard<'_, usize>> {
        let mut places_left = self.places_left.lock().await;
        let image = &context.options.agent_image;
        if !self.works.values().iter().any(|work| work.batch_image.as_ref() == Some(image)) {
            *places_left = (context.registrations.values().len() / 10).max(1);
        }
        if *places_left > 0 { Some(places_left) } else { None }
    }
}
