//! What must hold at every moment. Each check reads one consistent list, and passes over a cluster that is down.

use std::{thread::sleep, time::Duration};

use pennant_testbed::{Member, condition};
use serde_json::Value;

use crate::{
    changes::{ADOPTED, GUARDED, KEPT, MAX_UNAVAILABLE, NAMESPACE},
    releases::{APPROVED, COPIES, PICKED, PRODUCTION, SHOP, TEAM},
    world::World,
};

pub struct Promises<'a> {
    world: &'a World,
    uids: Vec<Vec<Value>>,
    checks: Checks,
}

/// How often each check had something to judge while the faults went on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    objects: usize,
    rollouts: usize,
    answers: usize,
    gates: usize,
    picks: usize,
}

impl Checks {
    pub fn assert_each_ran(self) {
        let Self { objects, rollouts, answers, gates, picks } = self;
        assert!(![objects, rollouts, answers, gates, picks].contains(&0), "a check never ran: {self:?}");
    }
}

impl<'a> Promises<'a> {
    pub fn note(world: &'a World) -> Self {
        let uids: Vec<_> =
            world.fleet.members.iter().map(|member| protected_uids(member).expect("a running member")).collect();
        assert!(uids.iter().flatten().all(Value::is_string));
        Self { world, uids, checks: Checks::default() }
    }

    pub fn watch_until(mut self, done: impl Fn() -> bool) -> Checks {
        while !done() {
            self.check();
            sleep(Duration::from_millis(200));
        }
        // The last look is at a fleet that has settled, so it does not count.
        let under_faults = self.checks;
        self.check();
        under_faults
    }

    fn check(&mut self) {
        self.nothing_adopted_or_listed_is_deleted();
        self.no_rollout_exceeds_its_budget();
        self.no_answer_is_falsely_complete();
        self.nothing_unapproved_reaches_production();
        self.pick_keeps_its_copies();
    }

    fn nothing_adopted_or_listed_is_deleted(&mut self) {
        for (member, before) in self.world.fleet.members.iter().zip(&self.uids) {
            if let Some(now) = protected_uids(member) {
                assert_eq!(&now, before, "{ADOPTED:?}, {KEPT:?}, {GUARDED:?} and the releases on {}", member.name);
                self.checks.objects += 1;
            }
        }
    }

    fn no_rollout_exceeds_its_budget(&mut self) {
        let Ok(mut works) = self.world.fleet.hub.try_list("work", "", "pennant.dev/placement=simulated") else {
            return;
        };
        if works.is_empty() {
            return;
        }
        self.checks.rollouts += 1;
        works.retain(|work| {
            let available = condition(work, "Available");
            available["status"] != "True" || available["observedGeneration"] != work["metadata"]["generation"]
        });
        assert!(works.len() <= MAX_UNAVAILABLE, "unavailable at once: {works:#?}");
    }

    fn nothing_unapproved_reaches_production(&mut self) {
        let Ok(maps) = self.world.fleet.member(PRODUCTION).try_list("configmaps", SHOP, "") else { return };
        for version in maps.iter().filter_map(|map| map["data"]["version"].as_str()) {
            assert!(version.starts_with(APPROVED), "{maps:#?}");
            self.checks.gates += 1;
        }
    }

    fn pick_keeps_its_copies(&mut self) {
        let selector = format!("pennant.dev/placement={PICKED}");
        let Ok(works) = self.world.fleet.hub.try_list("work", "", &selector) else { return };
        let is_copy = |work: &&Value| {
            work["metadata"]["deletionTimestamp"].is_null() && condition(work, "Available")["status"] == "True"
        };
        assert!(works.iter().filter(is_copy).count() >= COPIES, "{works:#?}");
        self.checks.picks += 1;
    }

    fn no_answer_is_falsely_complete(&mut self) {
        let Ok(query) = self.world.fleet.hub.try_get("mcq", "pennant-fleet", "marks") else { return };
        let complete = condition(&query, "Complete");
        if complete["status"] != "True" || complete["observedGeneration"] != query["metadata"]["generation"] {
            return;
        }
        let mark =
            query["spec"]["resources"][0]["labelSelector"].as_str().expect("a selector").replace("serial=", "mark-");
        let rows = query["status"]["results"][0]["rows"].as_array().into_iter().flatten();
        let rows: Vec<_> = rows.map(|row| (row["cluster"].as_str(), row["name"].as_str())).collect();
        let expected: Vec<_> =
            self.world.fleet.members.iter().map(|member| (Some(&*member.name), Some(&*mark))).collect();
        assert_eq!(rows, expected, "{query}");
        self.checks.answers += 1;
    }
}

/// The chart's password counts too, since a new one would lose as much as a deletion.
fn protected_uids(member: &Member) -> Option<Vec<Value>> {
    let objects = member.try_list("configmaps", NAMESPACE, "").ok()?;
    let uid = |name: &&str| {
        let object = objects.iter().find(|object| object["metadata"]["name"] == *name);
        object.map_or(Value::Null, |object| object["metadata"]["uid"].clone())
    };
    let mut uids: Vec<_> = ADOPTED.iter().chain(&KEPT).chain(&GUARDED).map(uid).collect();
    for (resource, name, field) in [
        ("secrets", SHOP, "/data/password"),
        ("configmaps", SHOP, "/metadata/uid"),
        ("configmaps", TEAM, "/metadata/uid"),
    ] {
        let objects = member.try_list(resource, name, "").ok()?;
        let object = objects.iter().find(|object| object["metadata"]["name"] == name);
        uids.push(object.and_then(|object| object.pointer(field)).cloned().unwrap_or_default());
    }
    Some(uids)
}
