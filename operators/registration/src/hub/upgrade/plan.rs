//! Decides what to do about an agent that differs from its registration.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use pennant_api::{
    Reason,
    gateway::Level,
    registration::{
        lease::{Install, Reach, Report},
        names::{AGENT_CONFIG_MAP, SETTINGS_WORK},
    },
};
use pennant_runtime::{Digest, Outcome, text};

use super::work::SettingsWork;
use crate::{
    bundle::{deployment::deployment, rights},
    hub::{registration::Registration, report::untrusted},
    settings::{self, QUERY_RULES},
};

const IMAGE: &str = "image";
const GATEWAY: &str = "gateway";
/// A report that comes this long after a Work was applied describes the Deployment as that Work left it.
pub const REPORT_LAG: Duration = Duration::from_secs(5);

/// Fields of `spec.agent`, each with a digest of what is asked for and what the member has instead.
pub type Differences = BTreeMap<String, String>;

pub struct PlanInput<'a> {
    pub registration: &'a Registration,
    pub report: &'a Report,
    /// The highest level of the gateway that the member has the rights for. `None` if its agent knows no gateway.
    pub gateway_granted: Option<Level>,
    pub connected: bool,
    /// When the last heartbeat came.
    pub heard: Option<Instant>,
    pub default_image: &'a str,
    pub work: Option<&'a SettingsWork>,
    /// The present batch has room for this member.
    pub has_place: bool,
    /// The digest of the Work that would carry this image, as part of a batch or not.
    pub digest_for: &'a (dyn Fn(&str, bool) -> String + Sync),
}

pub struct Plan {
    pub step: Step,
    /// The condition `AgentCurrent`.
    pub agent_current: Outcome,
    /// The differences that delivering does not remove, since the member's admission makes them.
    pub adjustments: Differences,
    /// The next heartbeat may settle the Work, even if its report is the same.
    pub awaits_heartbeat: bool,
}

/// What to do with the reserved Work.
#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    Deliver { image: String, paced: bool },
    Withdraw { uid: String },
}

impl PlanInput<'_> {
    /// Whether the member could take the default image now, and so should ask for a place in a batch.
    pub fn wants_place(&self) -> bool {
        let Some(install) = &self.report.install else { return false };
        let is_free = self.work.is_none_or(|work| !work.terminating);
        self.connected && is_free && is_changeable(install) && self.lacks_default_image(install) && !self.is_in_batch()
    }

    fn lacks_default_image(&self, install: &Install) -> bool {
        self.registration.spec.agent.image.is_none()
            && install.image != self.default_image
            && self.differing_fields(install).iter().any(|field| field == IMAGE)
    }

    fn is_in_batch(&self) -> bool {
        let holds_place = self.work.is_some_and(|work| work.batch_image.as_deref() == Some(self.default_image));
        self.registration.spec.agent.image.is_none() && holds_place
    }

    pub fn plan(&self) -> Plan {
        let mut plan = match &self.report.install {
            Some(install) => self.plan_for(install),
            None => {
                let message = "the member has no Deployment pennant-agent/pennant-agent to compare";
                let agent_current = Outcome::waiting(Reason::NoDeployment, message);
                Plan { step: Step::Nothing, agent_current, adjustments: Differences::new(), awaits_heartbeat: false }
            }
        };
        if let Some(why) = &self.report.offer_failed {
            let why = untrusted(why, 1024);
            let message = format!("the agent keeps the hub's previous address, since the new one fails: {why}");
            plan.agent_current = Outcome::waiting(Reason::NewAddressFailed, message);
        }
        plan
    }

    fn plan_for(&self, install: &Install) -> Plan {
        let paced = self.has_place || self.is_in_batch();
        let awaits_turn = self.lacks_default_image(install) && !paced;
        let is_deliverable = |field: &String| match install.reach {
            Reach::Everything | Reach::Deployment if field == IMAGE => !awaits_turn,
            Reach::Everything => true,
            Reach::Deployment => field != QUERY_RULES && field != GATEWAY,
            Reach::Managed | Reach::Nothing => false,
        };
        let (deliverable, undeliverable): (Vec<_>, Vec<_>) =
            self.differing_fields(install).into_iter().partition(is_deliverable);
        let image = if awaits_turn { &install.image } else { self.registration.image(self.default_image) };
        let deliver = || Step::Deliver { image: image.to_owned(), paced };
        let is_applied = self.work.is_some_and(|work| !work.terminating && work.applied == Some(Ok(())));
        let is_rolled_out = is_applied && install.rolled_out && self.connected;
        let runs_new_settings = is_rolled_out && (deliverable.is_empty() || self.has_reported_since_the_work());

        let step = match self.work {
            None if deliverable.is_empty() => Step::Nothing,
            None => deliver(),
            Some(work) if work.terminating => Step::Nothing,
            Some(work) if !is_changeable(install) => Step::Withdraw { uid: work.uid.clone() },
            Some(work) if work.digest != (self.digest_for)(image, paced) => deliver(),
            Some(work) if runs_new_settings => Step::Withdraw { uid: work.uid.clone() },
            Some(_) => Step::Nothing,
        };
        let has_work = self.work.is_some_and(|work| !work.terminating);
        let is_updating = !matches!(step, Step::Withdraw { .. }) && (has_work || !deliverable.is_empty());
        // What still differs when the Work has done its job would differ after another one too.
        let is_settled = matches!(step, Step::Withdraw { .. }) && is_changeable(install);
        let mut adjustments = self.differences(install);
        adjustments
            .retain(|field, digest| self.is_adjusted(field, digest) || (is_settled && deliverable.contains(field)));
        let agent_current = if is_updating {
            self.while_updating(&step, paced)
        } else {
            self.at_rest(install, undeliverable, &adjustments)
        };
        Plan { awaits_heartbeat: is_rolled_out && step == Step::Nothing, step, agent_current, adjustments }
    }

    fn has_reported_since_the_work(&self) -> bool {
        let seen = self.work.and_then(|work| work.seen);
        seen.zip(self.heard).is_some_and(|(seen, heard)| heard >= seen + REPORT_LAG)
    }

    /// The fields of `spec.agent` that the member's objects do not follow, and might yet.
    fn differing_fields(&self, install: &Install) -> Vec<String> {
        let mut differences = self.differences(install);
        differences.retain(|field, digest| !self.is_adjusted(field, digest));
        differences.into_keys().collect()
    }

    fn is_adjusted(&self, field: &str, digest: &str) -> bool {
        self.registration.status.agent_adjustments.get(field).is_some_and(|known| known == digest)
    }

    fn differences(&self, install: &Install) -> Differences {
        let agent = &self.registration.spec.agent;
        let image = self.registration.image(self.default_image);
        let mut wanted = settings::digests(&deployment(agent, image), &rights::query_rules(agent));
        wanted.insert(IMAGE.to_owned(), image.to_owned());
        let mut differences = Differences::new();
        for (field, wanted) in wanted {
            let found = if field == IMAGE { Some(&install.image) } else { install.settings.get(&field) };
            if found != Some(&wanted) {
                differences.insert(field, Digest::of_json(&(wanted, found)).to_string());
            }
        }
        // The agent gives up a level by itself.
        if let Some((wanted, granted)) = agent.gateway.zip(self.gateway_granted)
            && wanted > granted
        {
            differences.insert(GATEWAY.to_owned(), Digest::of_json(&(wanted, granted)).to_string());
        }
        differences
    }

    fn while_updating(&self, step: &Step, paced: bool) -> Outcome {
        let work = format!("the Work {}/{SETTINGS_WORK}", self.registration.namespace());
        if *step == Step::Nothing
            && let Some(SettingsWork { applied: Some(Err(why)), .. }) = self.work
        {
            return Outcome::waiting(Reason::UpdateFailed, format!("{work} is not applied: {why}"));
        }
        let batch = if paced { ", and no further batch gets the default image until it is" } else { "" };
        let message = format!("{work} carries new settings; the old agent runs until the new one is ready{batch}");
        Outcome::waiting(Reason::Updating, message)
    }

    /// The condition when nothing is on its way to the member.
    fn at_rest(&self, install: &Install, mut differing: Vec<String>, adjustments: &Differences) -> Outcome {
        if is_changeable(install) && differing == [IMAGE] && self.has_wanted_role(install) {
            let message = format!(
                "the agent runs {}, and gets {} once it is connected and the members with the reason {} are back",
                untrusted(&install.image, 256),
                self.default_image,
                Reason::Updating,
            );
            return Outcome::waiting(Reason::AwaitingTurn, message);
        }
        if !self.has_wanted_role(install) {
            differing.push("access or workRole".into());
        } else if install.work_roles_are_empty {
            let message = format!(
                "the member has no ClusterRole {}, or it has no rules, so Works can do nothing; \
                 create it there, or correct spec.agent.workRole",
                self.registration.spec.agent.work_role
            );
            return Outcome::waiting(Reason::WorkRoleMissing, message);
        }
        if differing.is_empty() {
            let mut message = "the agent runs as spec.agent says".to_owned();
            if !adjustments.is_empty() {
                let fields = text::list(adjustments.keys(), adjustments.len());
                message += &format!(", apart from what the member's admission changes: {fields}");
            }
            return Outcome::ready(Reason::Current, message);
        }
        let fields = differing.join(", ");
        if install.reach == Reach::Managed {
            let message = format!(
                "the agent differs in {fields}, \
                 and is left to the Helm chart or GitOps tool that installed it; change it there"
            );
            return Outcome::waiting(Reason::ManagedElsewhere, message);
        }
        let message = format!(
            "the agent differs in {fields}, and lacks the rights to change that; \
             apply agent.yaml from the ConfigMap {}/{AGENT_CONFIG_MAP} again",
            self.registration.namespace()
        );
        Outcome::waiting(Reason::ApplyAgentYAML, message)
    }

    fn has_wanted_role(&self, install: &Install) -> bool {
        install.work_roles.iter().map(String::as_str).eq(rights::work_role(&self.registration.spec.agent))
    }
}

fn is_changeable(install: &Install) -> bool {
    matches!(install.reach, Reach::Everything | Reach::Deployment)
}

#[cfg(test)]
mod tests;
