//! Plays steps and checks the promises after each. It judges by what the user did and by what is stored, never by
//! what the planners think.

use std::collections::BTreeSet;

use pennant_store::is_terminating;
use serde_json::{Value, json};

use crate::{
    content::{BAD_IMAGE, CONFIG_MAPS, DEPLOYMENTS, PLACEMENTS, has_bad_image},
    dependencies::Order,
    fleet::Fleet,
    gate_steps::GateStep,
    gates::{Consent, GateCounts},
    history::{MEMBERS, Step},
    objects::{condition, is_true, lists, manifests, matches, name, uid},
    waves,
};

/// A broken promise, in words.
pub type Judgement = Result<(), String>;

/// A member and a Work there.
type Place = (&'static str, String);

pub struct Referee {
    pub fleet: Fleet,
    /// By member, the objects that placements wanted at the hub's last whole pass. It cannot know of later ones.
    wanted_at_last_pass: BTreeSet<(&'static str, &'static str)>,
    /// The Works that were not failing when they were given their present manifests.
    put_at_risk: BTreeSet<Place>,
    order: Order,
    consent: Consent,
    pub counts: Counts,
}

/// How often there was something to judge, which shows that the histories reach it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub deletions: usize,
    pub full_budgets: usize,
    pub applied_works: usize,
    pub ready_placements: usize,
    pub deliveries_to_dependents: usize,
    pub removals_of_dependencies: usize,
    pub later_waves: usize,
    pub gates: GateCounts,
}

impl Referee {
    pub fn new() -> Self {
        Self {
            fleet: Fleet::new(),
            wanted_at_last_pass: BTreeSet::new(),
            put_at_risk: BTreeSet::new(),
            order: Order::default(),
            consent: Consent::default(),
            counts: Counts::default(),
        }
    }

    pub fn play(&mut self, step: &Step) -> Judgement {
        match *step {
            Step::Round => {
                let passes = MEMBERS.map(|member| Step::AgentPass { member, is_behind: false });
                let parts = [Step::Wait { seconds: 3 }, Step::Heartbeats, Step::HubPass].into_iter().chain(passes);
                parts.chain([Step::Gate(GateStep::Answer)]).try_for_each(|part| self.play(&part))
            }
            Step::Gate(ref gate_step) => {
                self.consent.watch(gate_step, &self.fleet);
                self.fleet.play(step);
                Ok(())
            }
            Step::HubPass | Step::HubCrash { .. } => self.watch_hub(step),
            Step::AgentPass { member, .. } | Step::AgentCrash { member, .. } => self.watch_agent(step, member),
            _ => {
                self.watch_user(step);
                Ok(())
            }
        }
    }

    fn watch_user(&mut self, step: &Step) {
        let budget = |fleet: &Fleet, work: &str| fleet.placements.get(work).map(|placement| placement.max_unavailable);
        let before = PLACEMENTS.map(|work| (work, budget(&self.fleet, work)));
        self.fleet.play(step);
        let fleet = &self.fleet;
        // A lower budget takes nothing back.
        for (placement, _) in before.into_iter().filter(|(work, before)| budget(fleet, work) < *before) {
            self.put_at_risk.retain(|(_, work)| work != placement);
        }
        let is_selected = |member: &str, work: &str| {
            fleet.placements.get(work).is_some_and(|placement| placement.selects(fleet.members[member].env))
        };
        self.put_at_risk.retain(|(member, work)| is_selected(member, work));
    }

    fn watch_agent(&mut self, step: &Step, member: &'static str) -> Judgement {
        let before: Vec<_> = self.fleet.members[member].objects().map(essentials).collect();
        self.fleet.play(step);
        let is_left = |had: &Value| self.fleet.members[member].objects().any(|object| uid(object) == uid(had));
        for lost in before.iter().filter(|had| !is_left(had)) {
            self.counts.deletions += 1;
            self.may_be_deleted(member, name(lost), uid(lost))?;
        }
        let knows_its_works =
            self.fleet.members[member].is_online && !matches!(step, Step::AgentPass { is_behind: true, .. });
        if knows_its_works {
            self.counts.later_waves += waves::check(&before, &self.fleet, member)?;
        }
        let has_reported = knows_its_works && matches!(step, Step::AgentPass { .. });
        if has_reported { self.works_tell_the_truth(member) } else { Ok(()) }
    }

    fn may_be_deleted(&self, member: &'static str, object: &str, uid: &str) -> Judgement {
        if self.fleet.members[member].made_by_hand.iter().any(|by_hand| by_hand == uid) {
            return Err(format!("{member} lost {object}, which was adopted"));
        }
        if let Some(work) = self.fleet.works(member).find(|work| lists(work, object)) {
            return Err(format!("{member} lost {object}, which Work {} lists", name(work)));
        }
        let is_known = self.wanted_at_last_pass.iter().any(|wanted| *wanted == (member, object));
        match self.fleet.claimed_by(member, object) {
            Some(placement) if is_known => Err(format!("{member} lost {object}, which placement {placement} wants")),
            _ => Ok(()),
        }
    }

    fn works_tell_the_truth(&mut self, member: &str) -> Judgement {
        for work in self.fleet.works(member).filter(|work| is_true(work, "Applied")) {
            self.counts.applied_works += 1;
            for manifest in manifests(work) {
                let live = self.fleet.members[member].object(name(manifest)).filter(|live| matches(live, manifest));
                let Some(live) = live else {
                    return Err(format!("{member}: Work {} is Applied, but {} is not", name(work), name(manifest)));
                };
                let is_down =
                    live["kind"] == "Deployment" && (has_bad_image(live) || live["status"]["availableReplicas"] != 1);
                if is_down && is_true(work, "Available") {
                    return Err(format!("{member}: Work {} is Available, but {} is not", name(work), name(manifest)));
                }
            }
        }
        Ok(())
    }

    fn watch_hub(&mut self, step: &Step) -> Judgement {
        let places = || MEMBERS.into_iter().flat_map(|member| PLACEMENTS.map(|placement| (member, placement)));
        let state = |work: &Value| (manifests(work).to_vec(), is_failing(work));
        let before: Vec<_> = places().map(|(member, work)| self.fleet.work(member, work).map(state)).collect();
        let order_before = self.order.before_pass(&self.fleet);
        let gates_before = self.consent.before_pass(&self.fleet);
        self.fleet.play(step);
        self.consent.after_pass(&gates_before, &self.fleet, matches!(step, Step::HubPass), &mut self.counts.gates)?;
        let judged = self.order.after_pass(&order_before, &self.fleet, matches!(step, Step::HubPass))?;
        self.counts.deliveries_to_dependents += judged.deliveries;
        self.counts.removals_of_dependencies += judged.removals;
        for ((member, placement), before) in places().zip(before) {
            let (had, was_failing) = before.unwrap_or_default();
            let place = (member, placement.to_owned());
            match self.fleet.work(member, placement).filter(|work| !is_terminating(work)) {
                Some(work) if manifests(work) == had => {}
                Some(_) if !was_failing => drop(self.put_at_risk.insert(place)),
                _ => drop(self.put_at_risk.remove(&place)),
            }
        }
        if matches!(step, Step::HubPass) {
            let objects = MEMBERS
                .into_iter()
                .flat_map(|member| CONFIG_MAPS.into_iter().chain(DEPLOYMENTS).map(move |object| (member, object)));
            self.wanted_at_last_pass =
                objects.filter(|(member, object)| self.fleet.claimed_by(member, object).is_some()).collect();
        }
        for placement in PLACEMENTS {
            self.budget_holds(placement)?;
            if matches!(step, Step::HubPass) {
                self.placement_tells_the_truth(placement)?;
            }
        }
        Ok(())
    }

    /// Content that can never become available reaches no more working clusters than `maxUnavailable`.
    fn budget_holds(&mut self, name: &str) -> Judgement {
        let Some(placement) = self.fleet.placements.get(name) else { return Ok(()) };
        if placement.content.deployment.is_none_or(|deployment| deployment.image != BAD_IMAGE) {
            return Ok(());
        }
        let bad = placement.content.manifests();
        let has_it = |member: &&str| self.fleet.work(member, name).is_some_and(|work| manifests(work) == bad);
        let broken: Vec<_> = MEMBERS
            .into_iter()
            .filter(has_it)
            .filter(|member| self.put_at_risk.contains(&(member, name.into())))
            .collect();
        self.counts.full_budgets += usize::from(broken.len() == placement.max_unavailable);
        if broken.len() > placement.max_unavailable {
            return Err(format!("placement {name} gave a bad revision to {broken:?}, which is over its budget"));
        }
        Ok(())
    }

    fn placement_tells_the_truth(&mut self, name: &str) -> Judgement {
        if !self.fleet.placement(name).is_some_and(|stored| is_true(stored, "Ready")) {
            return Ok(());
        }
        let placement = self.fleet.placements.get(name).ok_or(format!("placement {name} is deleted, but Ready"))?;
        self.counts.ready_placements += 1;
        let wanted = placement.content.manifests();
        for (member, state) in &self.fleet.members {
            let work = self.fleet.work(member, name).filter(|work| manifests(work) == wanted);
            if state.is_connected
                && !self.fleet.gates.frozen.contains(member)
                && placement.selects(state.env)
                && !work.is_some_and(|work| is_true(work, "Applied") && is_true(work, "Available"))
            {
                return Err(format!("placement {name} is Ready, but not on {member}"));
            }
        }
        Ok(())
    }
}

/// All that is judged of an object, which is much cheaper to copy.
fn essentials(object: &Value) -> Value {
    json!({"metadata": {"name": name(object), "uid": uid(object)}, "spec": object["spec"]})
}

fn is_failing(work: &Value) -> bool {
    condition(work, "Ready").is_some_and(|ready| ready["status"] != "True")
}
