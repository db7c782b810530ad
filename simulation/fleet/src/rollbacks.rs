//! Histories of one placement with `onFailure: RollBack`, and what a rollback promises.

use std::collections::BTreeMap;

use pennant_api::placement::{RETRY_ANNOTATION, ROLLBACK_ANNOTATION};
use pennant_runtime::Key;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{
    content::{BAD_IMAGE, CONFIG_MAPS, DEPLOYMENTS, PLACEMENTS, Placement, Source},
    fleet::Fleet,
    history::{self, MEMBERS, Step},
    objects::{PLACEMENT, is_handed_on, manifests, matches, name},
    referee::Judgement,
};

const NAME: &str = PLACEMENTS[0];
/// Longer than `progressDeadline`.
const LONG_WAIT: Step = Step::Wait { seconds: 700 };

#[derive(Clone, Debug)]
pub enum Act {
    Release(Placement),
    /// To the entry at this position in the history, if it is complete.
    RollBack(usize),
    Retry,
    Other(Step),
}

/// How far a history came.
#[derive(Clone, Copy, Default)]
pub struct Reached {
    pub rolled_back_on_failure: bool,
    pub ended_rolled_back: bool,
}

struct Judge {
    fleet: Fleet,
    /// The manifests of each number in the history, by what the user had applied when it appeared.
    revisions: BTreeMap<u64, Vec<Value>>,
    retries: usize,
    reached: Reached,
}

fn release(has_bad_image: bool) -> impl Strategy<Value = Act> {
    history::placement().prop_map(move |mut placement| {
        placement.content.mistake = None;
        placement.content.config_maps.insert(CONFIG_MAPS[0]);
        match &mut placement.content.deployment {
            Some(deployment) if has_bad_image => deployment.image = BAD_IMAGE,
            deployment => drop(deployment.take_if(|deployment| deployment.image == BAD_IMAGE)),
        }
        Act::Release(Placement {
            env: Some("prod"),
            source: Source::Inline,
            suspend: false,
            depends_on: None,
            ..placement
        })
    })
}

pub fn histories() -> impl Strategy<Value = Vec<Act>> {
    let member = || select(&MEMBERS[..]);
    let other = prop_oneof![
        12 => Just(Step::Round),
        2 => Just(Step::HubPass),
        4 => select(&[12, 700][..]).prop_map(|seconds| Step::Wait { seconds }),
        3 => (member(), any::<bool>()).prop_map(|(member, is_online)| Step::Connect { member, is_online }),
        3 => (0..4usize).prop_map(|writes| Step::HubCrash { writes }),
        1 => (member(), 0..4usize).prop_map(|(member, writes)| Step::AgentCrash { member, writes }),
    ];
    let act = prop_oneof![
        24 => other.prop_map(Act::Other),
        1 => release(false),
        3 => release(true),
        2 => (1..3usize).prop_map(Act::RollBack),
        1 => Just(Act::Retry),
    ];
    let rounds = [const { Act::Other(Step::Round) }; 7];
    (release(false), vec(act, 0..30)).prop_map(move |(first, rest)| [&[first][..], &rounds, &rest].concat())
}

pub fn play(history: &[Act]) -> Result<Reached, String> {
    // The operators' jitter.
    fastrand::seed(0);
    let mut judge = Judge { fleet: Fleet::new(), revisions: BTreeMap::new(), retries: 0, reached: Reached::default() };
    history.iter().try_for_each(|act| judge.act(act))?;
    judge.settle()?;
    judge.has_ended_well().map(|()| judge.reached)
}

impl Judge {
    fn act(&mut self, act: &Act) -> Judgement {
        match act {
            Act::Release(placement) => {
                self.fleet.play(&Step::ApplyPlacement(NAME, placement.clone()));
                self.edit(|stored| stored["spec"]["rollout"]["onFailure"] = json!("RollBack"));
            }
            Act::RollBack(position) => {
                let history = &self.status()["history"];
                if history[position]["outcome"] == "Complete" {
                    let request = format!("{}:{}", history[0]["number"], history[position]["number"]);
                    self.edit(|stored| stored["metadata"]["annotations"][ROLLBACK_ANNOTATION] = json!(request));
                }
            }
            Act::Retry => {
                self.retries += 1;
                let value = self.retries.to_string();
                self.edit(|stored| stored["metadata"]["annotations"][RETRY_ANNOTATION] = json!(value));
            }
            Act::Other(step) => return self.step(step),
        }
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Judgement {
        match step {
            Step::Round => {
                let passes = MEMBERS.map(|member| Step::AgentPass { member, is_behind: false });
                let parts = [Step::Wait { seconds: 3 }, Step::Heartbeats, Step::HubPass].into_iter().chain(passes);
                parts.into_iter().try_for_each(|part| self.step(&part))
            }
            Step::HubPass | Step::HubCrash { .. } => self.watch_hub(step),
            _ => {
                self.fleet.play(step);
                Ok(())
            }
        }
    }

    fn watch_hub(&mut self, step: &Step) -> Judgement {
        let before = self.status().clone();
        let had = MEMBERS.map(|member| self.given(member));
        self.fleet.play(step);
        let after = self.status().clone();
        let Some(number) = after["history"][0]["number"].as_u64() else { return Ok(()) };
        let applied = self.fleet.placements[NAME].content.manifests();
        self.revisions.entry(number).or_insert(applied);

        let Some(to) = after["rollback"]["to"].as_u64() else { return Ok(()) };
        let stored = self.fleet.placement(NAME).unwrap();
        let is_by_hand = stored["metadata"]["annotations"][ROLLBACK_ANNOTATION] == format!("{number}:{to}");
        if before["rollback"]["from"] != number && !is_by_hand {
            self.reached.rolled_back_on_failure = true;
            let complete = after["history"].as_array().unwrap().iter().find(|entry| entry["outcome"] == "Complete");
            if complete.is_none_or(|complete| complete["number"] != to) {
                return Err(format!("the rollback is to {to}, which is not the last complete revision: {after}"));
            }
        }
        // A pass that dies may have delivered new content without saying that the rollback has ended.
        let is_known = matches!(step, Step::HubPass);
        for (member, had) in MEMBERS.into_iter().zip(had) {
            let given = self.given(member);
            if is_known && given != had && given != self.revisions[&to] {
                return Err(format!("during the rollback to {to}, {member} was given something else"));
            }
        }
        Ok(())
    }

    /// Lets time pass, with the offline members left so, until nothing is written any more.
    fn settle(&mut self) -> Judgement {
        for _ in 0..20 {
            let before = self.fleet.version();
            [LONG_WAIT, Step::Round, Step::Round].iter().try_for_each(|step| self.step(step))?;
            if self.fleet.version() == before {
                return Ok(());
            }
        }
        Err("the fleet never stops writing".into())
    }

    fn has_ended_well(&mut self) -> Judgement {
        let status = self.status().clone();
        let Some(to) = status["rollback"]["to"].as_u64() else { return Ok(()) };
        self.reached.ended_rolled_back = true;
        let wanted = &self.revisions[&to];
        for (member, state) in self.fleet.members.iter().filter(|(_, state)| state.is_online) {
            for object in CONFIG_MAPS.into_iter().chain(DEPLOYMENTS) {
                let is_right = match (wanted.iter().find(|manifest| name(manifest) == object), state.object(object)) {
                    (Some(manifest), Some(live)) => matches(live, manifest),
                    (manifest, live) => manifest.is_none() && live.is_none_or(is_handed_on),
                };
                if !is_right {
                    return Err(format!("after the rollback to {to}, {object} on {member} is not as it was: {status}"));
                }
            }
        }
        Ok(())
    }

    fn status(&self) -> &Value {
        self.fleet.placement(NAME).map_or(&Value::Null, |stored| &stored["status"])
    }

    fn given(&self, member: &str) -> Vec<Value> {
        self.fleet.work(member, NAME).map(|work| manifests(work).to_vec()).unwrap_or_default()
    }

    fn edit(&mut self, edit: impl FnOnce(&mut Value)) {
        // Shrinking may have taken the first release away.
        let _ = self.fleet.hub.update(PLACEMENT, &Key::new("", NAME), edit);
    }
}
