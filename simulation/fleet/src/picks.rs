//! Histories of one placement with `pick`: Pennant never lowers the count of copies, and moves none without a cause.

use std::collections::{BTreeMap, BTreeSet};

use pennant_runtime::Key;
use pennant_store::is_terminating;
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{
    content::{Content, DEPLOYMENTS, Deployment, PLACEMENTS, Placement, Source},
    fleet::Fleet,
    history::{MEMBERS, Step},
    objects::{PLACEMENT, is_handed_on},
    referee::Judgement,
};

const NAME: &str = PLACEMENTS[0];
const FAILOVER_SECONDS: i64 = 300;

#[derive(Clone, Debug)]
pub enum Act {
    Apply {
        count: usize,
        image: &'static str,
    },
    Drain {
        member: &'static str,
        is_drained: bool,
    },
    /// The member goes offline, and this much time passes once the hub has noticed.
    Outage {
        member: &'static str,
        seconds: u64,
    },
    Other(Step),
}

/// What has happened in a history.
#[derive(Clone, Copy, Default)]
pub struct Reached {
    pub failover: bool,
    pub emptying: bool,
    /// A picked cluster came back, and was still picked.
    pub flap: bool,
}

struct Judge {
    fleet: Fleet,
    count: usize,
    /// For each disconnected member, the second at which the hub noticed.
    lost_at: BTreeMap<&'static str, i64>,
    reached: Reached,
}

pub fn histories() -> impl Strategy<Value = Vec<Act>> {
    let member = || select(&MEMBERS[..]);
    let apply = || (1..3usize, select(&["v1", "v2"][..])).prop_map(|(count, image)| Act::Apply { count, image });
    let other = prop_oneof![
        14 => Just(Step::Round),
        2 => Just(Step::HubPass),
        5 => select(&[60, 320][..]).prop_map(|seconds| Step::Wait { seconds }),
        8 => (member(), prop::bool::weighted(0.8)).prop_map(|(member, is_online)| Step::Connect { member, is_online }),
        2 => (member(), select(&["prod", "dev"][..])).prop_map(|(member, env)| Step::Label { member, env }),
        3 => (0..4usize).prop_map(|writes| Step::HubCrash { writes }),
        1 => (member(), 0..4usize).prop_map(|(member, writes)| Step::AgentCrash { member, writes }),
    ];
    let act = prop_oneof![
            30 => other.prop_map(Act::Other),
            3 => (member(), any::<bool>()).prop_map(|(member, is_drained)| Act::Drain { member, is_drained }),
            2 => apply(),
    4 => (member(), select(&[280, 320][..])).prop_map(|(member, seconds)| Act::Outage { member, seconds }),
        ];
    let rounds = [const { Act::Other(Step::Round) }; 3];
    (apply(), vec(act, 0..60)).prop_map(move |(first, rest)| [&[first][..], &rounds, &rest].concat())
}

pub fn play(history: &[Act]) -> Result<Reached, String> {
    // The operators' jitter.
    fastrand::seed(0);
    let mut judge = Judge { fleet: Fleet::new(), count: 0, lost_at: BTreeMap::new(), reached: Reached::default() };
    history.iter().try_for_each(|act| judge.act(act))?;
    let reached = judge.reached;
    judge.converge().map(|()| reached)
}

impl Judge {
    fn act(&mut self, act: &Act) -> Judgement {
        match *act {
            Act::Apply { count, image } => self.apply(count, image),
            Act::Drain { member, is_drained } => {
                self.fleet.members.get_mut(member).unwrap().is_drained = is_drained;
                self.fleet.register(member);
            }
            Act::Outage { member, seconds } => {
                let steps =
                    [Step::Connect { member, is_online: false }, Step::Round, Step::Wait { seconds }, Step::Round];
                return steps.iter().try_for_each(|step| self.step(step));
            }
            Act::Other(ref step) => return self.step(step),
        }
        Ok(())
    }

    fn apply(&mut self, count: usize, image: &'static str) {
        let deployment = Some(Deployment { name: DEPLOYMENTS[0], image, wave: 0 });
        let placement = Placement {
            is_shared: false,
            env: Some("prod"),
            content: Content { deployment, ..Content::default() },
            source: Source::Inline,
            max_unavailable: 1,
            has_canary: false,
            suspend: false,
            depends_on: None,
        };
        self.fleet.play(&Step::ApplyPlacement(NAME, placement));
        let pick = json!({"count": count, "failoverAfter": format!("{FAILOVER_SECONDS}s")});
        self.fleet.hub.update(PLACEMENT, &Key::new("", NAME), |stored| stored["spec"]["pick"] = pick).unwrap();
        self.count = count;
    }

    fn step(&mut self, step: &Step) -> Judgement {
        if matches!(step, Step::Round) {
            let passes = MEMBERS.map(|member| Step::AgentPass { member, is_behind: false });
            let parts = [Step::Wait { seconds: 3 }, Step::Heartbeats, Step::HubPass].into_iter().chain(passes);
            return parts.into_iter().try_for_each(|part| self.step(&part));
        }
        let (copies, picked) = (self.copies(), self.picked());
        self.fleet.play(step);
        self.note_connections();
        let left = self.copies();
        if left.len() < copies.len().min(self.count) {
            return Err(format!("with a count of {}, the copies went from {copies:?} to {left:?}", self.count));
        }
        self.reached.emptying |= left.len() < copies.len();
        let is_surplus = picked.len() > self.count;
        picked.difference(&self.picked()).filter(|_| !is_surplus).try_for_each(|member| self.has_cause_to_go(member))
    }

    fn has_cause_to_go(&mut self, name: &str) -> Judgement {
        let member = &self.fleet.members[name];
        let now = self.fleet.hub.clock.utc.timestamp();
        let has_failed = self.lost_at.get(name).is_some_and(|at| now - at >= FAILOVER_SECONDS);
        let is_hub_the_suspect = self.lost_at.len() * 2 > MEMBERS.len();
        if member.is_drained || member.env != "prod" {
            Ok(())
        } else if has_failed && !is_hub_the_suspect {
            self.reached.failover = true;
            Ok(())
        } else {
            Err(format!("{name} was given up at {now}, with these disconnected: {:?}", self.lost_at))
        }
    }

    fn note_connections(&mut self) {
        let picked = self.picked();
        for (name, member) in &self.fleet.members {
            if member.is_connected {
                self.reached.flap |= self.lost_at.remove(name).is_some() && picked.contains(*name);
            } else {
                self.lost_at.entry(name).or_insert(self.fleet.hub.clock.utc.timestamp());
            }
        }
    }

    /// Once all members are back, exactly the picked ones run it.
    fn converge(&mut self) -> Judgement {
        for member in MEMBERS {
            self.act(&Act::Drain { member, is_drained: false })?;
            self.step(&Step::Label { member, env: "prod" })?;
            self.step(&Step::Connect { member, is_online: true })?;
        }
        for _ in 0..12 {
            [Step::Wait { seconds: 30 }, Step::Round].iter().try_for_each(|step| self.step(step))?;
        }
        let running = self
            .fleet
            .members
            .iter()
            .filter(|(_, member)| member.object(DEPLOYMENTS[0]).is_some_and(|object| !is_handed_on(object)));
        let running: BTreeSet<_> = running.map(|(name, _)| name.to_string()).collect();
        if running.len() == self.count && running == self.picked() {
            return Ok(());
        }
        Err(format!("with a count of {}, it ends on {running:?}: {}", self.count, self.status()))
    }

    /// The members that run the Deployment, and have not been told to remove it.
    fn copies(&self) -> Vec<&'static str> {
        let has_copy = |name: &&str| {
            let deployment = self.fleet.members[name].object(DEPLOYMENTS[0]);
            deployment.is_some_and(|deployment| deployment["status"]["availableReplicas"] == 1)
                && self.fleet.work(name, NAME).is_some_and(|work| !is_terminating(work))
        };
        MEMBERS.into_iter().filter(has_copy).collect()
    }

    fn picked(&self) -> BTreeSet<String> {
        serde_json::from_value(self.status()["picked"].clone()).unwrap_or_default()
    }

    fn status(&self) -> &Value {
        self.fleet.placement(NAME).map_or(&Value::Null, |stored| &stored["status"])
    }
}
