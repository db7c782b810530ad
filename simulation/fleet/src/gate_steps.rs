//! What people and the query operator do about approvals, verification, windows and freezes.
//!
//! With gates, the last member is a canary that may have a `verify`, the one before it a stage that may need an
//! approval, and the first one comes last.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use pennant_api::{names::FLEET_NAMESPACE, placement::RETRY_ANNOTATION};
use pennant_runtime::Key;
use pennant_store::key_of;
use serde_json::{Value, json};

use crate::{
    fleet::Fleet,
    history::MEMBERS,
    objects::{PLACEMENT, name},
};

pub const CANARY: &str = MEMBERS[2];
pub const APPROVED: &str = MEMBERS[1];
pub const SOAK_SECONDS: i64 = 5;
const WINDOW_MINUTES: i64 = 12;
pub const QUERY: &str = "MultiClusterQuery";

type Name = &'static str;

#[derive(Clone, Debug)]
pub enum GateStep {
    /// Comes first in a history, and holds for all its placements.
    Install {
        verifies: bool,
        needs_approval: bool,
    },
    Approve(Name),
    Retry(Name),
    Freeze {
        member: Name,
        is_frozen: bool,
    },
    /// Gives the member one window that opens in so many minutes, or takes its windows away.
    Window {
        member: Name,
        opens_in: Option<i64>,
    },
    /// The canary has rows that fail its query, or no longer has.
    Alarm(bool),
    /// The members answer, and the query operator writes what it makes of that.
    Answer,
}

#[derive(Default)]
pub struct Gates {
    pub verifies: bool,
    pub needs_approval: bool,
    pub frozen: BTreeSet<Name>,
    /// In minutes since 1970. No history lasts a day.
    pub windows: BTreeMap<Name, Range<i64>>,
    has_alarm: bool,
}

impl Gates {
    pub fn add_to(&self, placement: &mut Value) {
        if !self.verifies && !self.needs_approval {
            return;
        }
        let stage =
            |name: &str| json!({"name": name, "clusterSelector": {"matchLabels": {"pennant.dev/cluster": name}}});
        let (mut canary, mut approved) = (stage(CANARY), stage(APPROVED));
        if self.verifies {
            canary["soak"] = json!(format!("{SOAK_SECONDS}s"));
            canary["verify"] = json!({"resources": [{"resource": "pods", "expect": "total == 0"}]});
        }
        if self.needs_approval {
            approved["approval"] = json!("Manual");
        }
        placement["rollout"]["stages"] = json!([canary, approved]);
    }

    pub fn registration_spec(&self, member: &str) -> Value {
        let time = |minutes: i64| format!("{:02}:{:02}", minutes / 60 % 24, minutes % 60);
        let window =
            self.windows.get(member).map(|window| json!([{"from": time(window.start), "to": time(window.end)}]));
        json!({"frozen": self.frozen.contains(member), "maintenanceWindows": window})
    }
}

impl Fleet {
    pub fn minute(&self) -> i64 {
        self.hub.clock.utc.timestamp() / 60
    }

    pub fn play_gate(&mut self, step: &GateStep) {
        match *step {
            GateStep::Install { verifies, needs_approval } => {
                self.gates = Gates { verifies, needs_approval, ..Gates::default() }
            }
            GateStep::Approve(placement) => self.approve(placement),
            GateStep::Retry(placement) => {
                let value = json!(self.hub.version().to_string());
                let annotate = |stored: &mut Value| stored["metadata"]["annotations"][RETRY_ANNOTATION] = value;
                let _ = self.hub.update(PLACEMENT, &Key::new("", placement), annotate);
            }
            GateStep::Freeze { member, is_frozen } => {
                self.gates.frozen.retain(|other| *other != member);
                self.gates.frozen.extend(is_frozen.then_some(member));
                self.register(member);
            }
            GateStep::Window { member, opens_in } => {
                let opens = opens_in.map(|minutes| self.minute() + minutes);
                self.gates.windows.remove(member);
                self.gates.windows.extend(opens.map(|opens| (member, opens..opens + WINDOW_MINUTES)));
                self.register(member);
            }
            GateStep::Alarm(has_alarm) => self.gates.has_alarm = has_alarm,
            GateStep::Answer => self.answer_queries(),
        }
    }

    fn approve(&mut self, placement: &str) {
        let Some(digest) = self.placement(placement).and_then(|stored| stored["status"]["digest"].as_str()) else {
            return;
        };
        let metadata = json!({"namespace": FLEET_NAMESPACE, "name": format!("{placement}-{digest}")});
        let spec = json!({"placement": placement, "stage": APPROVED, "by": "ann", "digest": digest});
        let approval = json!({"kind": "Approval", "metadata": metadata, "spec": spec});
        if self.hub.get("Approval", &key_of(&approval)).is_none() {
            self.hub.create(approval).unwrap();
        }
    }

    /// The status and the reason of `Satisfied`. Until the hub notices that the canary is gone, nothing is written.
    pub fn canarys_answer(&self) -> Option<(&'static str, &'static str)> {
        let canary = &self.members[CANARY];
        match (canary.is_connected, canary.is_online, self.gates.has_alarm) {
            (false, _, _) => Some(("Unknown", "ClustersMissing")),
            (true, false, _) => None,
            (true, true, true) => Some(("False", "NotSatisfied")),
            (true, true, false) => Some(("True", "Satisfied")),
        }
    }

    fn answer_queries(&mut self) {
        let Some((status, reason)) = self.canarys_answer() else { return };
        let now = self.hub.clock.utc;
        for key in self.hub.list(QUERY).map(key_of).collect::<Vec<_>>() {
            let answer = |query: &mut Value| {
                let asked = &query["spec"]["clusterSelector"]["matchExpressions"][0]["values"];
                assert_eq!(*asked, json!([CANARY]), "{}", name(query));
                let before = &query["status"]["conditions"][0];
                let since = if before["status"] == status { before["lastTransitionTime"].clone() } else { json!(now) };
                let satisfied = json!({"type": "Satisfied", "status": status, "reason": reason, "message": "", "lastTransitionTime": since});
                query["status"] =
                    json!({"observedGeneration": query["metadata"]["generation"], "conditions": [satisfied]});
            };
            self.hub.update(QUERY, &key, answer).unwrap();
        }
    }
}
