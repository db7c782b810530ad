//! What is planned for members in each state of an upgrade.

use super::*;

/// A member that was installed with the default settings and the image "old", on a hub whose default is "new".
struct Case {
    registration: Registration,
    install: Install,
    work: Option<SettingsWork>,
    connected: bool,
    heard: Option<Instant>,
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
        Self { registration, install, work: None, connected: true, heard: None }
    }

    fn plan(&self, has_room: bool) -> (Step, Reason) {
        let plan = self.whole_plan(has_room);
        (plan.step, plan.agent_current.reason)
    }

    fn whole_plan(&self, has_room: bool) -> Plan {
        let mut input = PlanInput {
            registration: &self.registration,
            report: &Report { install: Some(self.install.clone()), ..Report::default() },
            gateway_granted: Some(Level::None),
            connected: self.connected,
            heard: self.heard,
            default_image: "new",
            work: self.work.as_ref(),
            has_place: false,
            digest_for: &|image, _| image.to_owned(),
        };
        input.has_place = has_room && input.wants_place();
        input.plan()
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

#[test]
fn what_admission_changes_frees_the_place_and_is_not_delivered_again() {
    let seen = Instant::now();
    let work = SettingsWork {
        digest: "new".into(),
        batch_image: Some("new".into()),
        applied: Some(Ok(())),
        seen: Some(seen),
        ..SettingsWork::default()
    };
    let mut case = Case { work: Some(work), heard: Some(seen), ..Case::new() };
    case.install.image = "mirror/new".into();
    case.install.settings.insert("resources".into(), "raised".into());
    // This report may be from before the Work.
    assert_eq!(case.plan(true), (Step::Nothing, Reason::Updating));
    assert!(case.whole_plan(true).awaits_heartbeat);

    case.heard = Some(seen + REPORT_LAG);
    assert_eq!(case.plan(true), (Step::Withdraw { uid: String::new() }, Reason::Current));
    case.registration.status.agent_adjustments = case.whole_plan(true).adjustments;
    case.work = None;
    assert_eq!(case.plan(true), (Step::Nothing, Reason::Current));
    assert!(case.whole_plan(true).agent_current.message.ends_with("admission changes: image, resources"));

    case.install.settings.insert("resources".into(), "edited by hand".into());
    assert_eq!(case.plan(true), deliver("new", false));
}
