//! Decides what to do about an agent that differs from its registration.

use pennant_api::{
    Reason,
    registration::{
        lease::{Install, Reach, Report},
        names::{AGENT_CONFIG_MAP, SETTINGS_WORK},
    },
};
use pennant_runtime::Outcome;

use super::work::SettingsWork;
use crate::{
    bundle::{deployment::deployment, rights},
    hub::{registration::Registration, report::untrusted},
    settings::{self, QUERY_RULES},
};

const IMAGE: &str = "image";

pub struct PlanInput<'a> {
    pub registration: &'a Registration,
    pub report: &'a Report,
    pub connected: bool,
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
        self.registration.spec.agent.image.is_none() && install.image != self.default_image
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
                Plan { step: Step::Nothing, agent_current: Outcome::waiting(Reason::NoDeployment, message) }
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
            Reach::Deployment => field != QUERY_RULES,
            Reach::Managed | Reach::Nothing => false,
        };
        let (deliverable, undeliverable): (Vec<_>, Vec<_>) =
            self.differing_fields(install).into_iter().partition(is_deliverable);
        let image = if awaits_turn { &install.image } else { self.registration.image(self.default_image) };
        let deliver = || Step::Deliver { image: image.to_owned(), paced };
        let runs_new_settings = deliverable.is_empty() && install.rolled_out && self.connected;

        let step = match self.work {
            None if deliverable.is_empty() => Step::Nothing,
            None => deliver(),
            Some(work) if work.terminating => Step::Nothing,
            Some(work) if !is_changeable(install) => Step::Withdraw { uid: work.uid.clone() },
            Some(work) if work.digest != (self.digest_for)(image, paced) => deliver(),
            Some(work) if work.applied == Some(Ok(())) && runs_new_settings => Step::Withdraw { uid: work.uid.clone() },
            Some(_) => Step::Nothing,
        };
        let has_work = self.work.is_some_and(|work| !work.terminating);
        let is_updating = !matches!(step, Step::Withdraw { .. }) && (has_work || !deliverable.is_empty());
        let agent_current =
            if is_updating { self.while_updating(&step, paced) } else { self.at_rest(install, undeliverable) };
        Plan { step, agent_current }
    }

    /// The fields of `spec.agent` that the member's objects do not follow.
    fn differing_fields(&self, install: &Install) -> Vec<String> {
        let agent = &self.registration.spec.agent;
        let image = self.registration.image(self.default_image);
        let mut fields = Vec::new();
        if install.image != image {
            fields.push(IMAGE.to_owned());
        }
        for (field, digest) in settings::digests(&deployment(agent, image), &rights::query_rules(agent)) {
            if install.settings.get(&field) != Some(&digest) {
                fields.push(field);
            }
        }
        fields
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
    fn at_rest(&self, install: &Install, mut differing: Vec<String>) -> Outcome {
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
            return Outcome::ready(Reason::Current, "the agent runs as spec.agent says");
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
mod tests {
    use super::*;

    /// A member that was installed with the default settings and the image "old", on a hub whose default is "new".
    struct Case {
        registration: Registration,
        install: Install,
        work: Option<SettingsWork>,
        connected: bool,
    }

    impl Case {
        fn new() -> Self {
            let registration = Registration::default();
            let agent = &registration.spec.agent;
            let install = Install {
                image: "old".into(),
                settings: settings::digests(&deployment(agent, "old"), &rights::query_rules(agent)),
                work_roles: vec![agent.work_role.clone()],
                work_roles_are_empty: false,
                reach: Reach::Everything,
                rolled_out: true,
            };
            Self { registration, install, work: None, connected: true }
        }

        fn plan(&self, has_room: bool) -> (Step, Reason) {
            let mut input = PlanInput {
                registration: &self.registration,
                report: &Report { install: Some(self.install.clone()), ..Report::default() },
                connected: self.connected,
                default_image: "new",
                work: self.work.as_ref(),
                has_place: false,
                digest_for: &|image, _| image.to_owned(),
            };
            input.has_place = has_room && input.wants_place();
            let plan = input.plan();
            (plan.step, plan.agent_current.reason)
        }
    }

    fn deliver(image: &str, paced: bool) -> (Step, Reason) {
        (Step::Deliver { image: image.into(), paced }, Reason::Updating)
    }

    #[test]
    fn only_the_default_image_waits_for_a_place() {
        let mut case = Case::new();
        assert_eq!([case.plan(false), case.plan(true)], [(Step::Nothing, Reason::AwaitingTurn), deliver("new", true)]);
        case.registration.spec.agent.replicas = 2;
        assert_eq!(case.plan(false), deliver("old", false));
        case.registration.spec.agent.image = Some("own".into());
        assert_eq!(case.plan(true), deliver("own", false));
    }

    #[test]
    fn a_member_that_cannot_take_the_image_uses_no_place() {
        let mut case = Case { connected: false, ..Case::new() };
        assert_eq!(case.plan(true), (Step::Nothing, Reason::AwaitingTurn));
        case.connected = true;
        for (reach, reason) in [(Reach::Managed, Reason::ManagedElsewhere), (Reach::Nothing, Reason::ApplyAgentYAML)] {
            case.install.reach = reach;
            assert_eq!(case.plan(true), (Step::Nothing, reason));
        }
    }

    #[test]
    fn a_place_is_held_until_the_new_agent_is_rolled_out_and_in_touch() {
        let work = SettingsWork {
            digest: "new".into(),
            batch_image: Some("new".into()),
            applied: Some(Ok(())),
            ..SettingsWork::default()
        };
        let mut case = Case { work: Some(work), ..Case::new() };
        case.install.image = "new".into();
        for (rolled_out, connected) in [(false, true), (true, false)] {
            (case.install.rolled_out, case.connected) = (rolled_out, connected);
            assert_eq!(case.plan(true), (Step::Nothing, Reason::Updating));
        }
        case.connected = true;
        assert_eq!(case.plan(true), (Step::Withdraw { uid: String::new() }, Reason::Current));
    }
}
