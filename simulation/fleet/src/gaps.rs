//! The known ways in which a wanted object is deleted, all while no Work lists it. The referee excuses just these.

use std::collections::BTreeSet;

use pennant_runtime::Metadata;
use serde_json::Value;

use crate::{
    content::Source,
    fleet::Fleet,
    history::BY_HAND,
    objects::{manifests, name, uid},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// It was taken out of one placement or Work before the other that wants it had reached the member.
    Moved,
    /// Someone deleted the placement's Work.
    WorkDeleted,
    /// Nothing wanted it for a while, and its deletion went ahead although that was undone.
    WantedAgain,
    /// The placement or Work that wants it misspells its kind.
    Misspelt,
    /// The source of the placement that wants it has failed, and that placement is not new to the member.
    SourceFailed,
}

pub const KNOWN_GAPS: [Gap; 5] = [Gap::Moved, Gap::WorkDeleted, Gap::WantedAgain, Gap::Misspelt, Gap::SourceFailed];

/// Which gaps each object has been exposed to, by member and UID.
#[derive(Default)]
pub struct Exposures(BTreeSet<(&'static str, String, Gap)>);

impl Exposures {
    pub fn includes(&self, member: &'static str, uid: &str, gap: Gap) -> bool {
        self.0.contains(&(member, uid.into(), gap))
    }

    pub fn note_deleted_work(&mut self, fleet: &Fleet, member: &'static str, work: &str) {
        let gap = if work == BY_HAND { Gap::Moved } else { Gap::WorkDeleted };
        let listed = fleet.work(member, work).map_or(&[][..], manifests);
        let live = listed.iter().filter_map(|manifest| fleet.members[member].object(name(manifest)));
        self.0.extend(live.map(|object| (member, uid(object).into(), gap)));
    }

    pub fn note(&mut self, fleet: &Fleet, member: &'static str) {
        for object in fleet.members[member].objects() {
            let wanted_by = fleet.wanted_by(member, name(object));
            let gaps = [
                (Gap::WantedAgain, wanted_by.is_empty()),
                (Gap::Moved, is_dropped_by_an_owner(fleet, member, object, &wanted_by)),
                (Gap::Misspelt, is_misspelt(fleet, member, name(object))),
                (Gap::SourceFailed, wanted_by.iter().any(|placement| has_old_failed_source(fleet, member, placement))),
            ];
            let open = gaps.into_iter().filter(|(_, is_open)| *is_open);
            self.0.extend(open.map(|(gap, _)| (member, uid(object).into(), gap)));
        }
    }
}

/// Whether a placement or Work that still selects the member has the object, and no longer wants it.
fn is_dropped_by_an_owner(fleet: &Fleet, member: &str, object: &Value, wanted_by: &[&str]) -> bool {
    let env = fleet.members[member].env;
    let stays =
        |owner: &str| owner == BY_HAND || fleet.placements.get(owner).is_some_and(|placement| placement.selects(env));
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.filter_map(|owner| owner["name"].as_str()).any(|owner| stays(owner) && !wanted_by.contains(&owner))
}

fn is_misspelt(fleet: &Fleet, member: &str, object: &str) -> bool {
    let placed = fleet.placements.values().map(|placement| &placement.content);
    placed.chain(&fleet.members[member].by_hand).any(|content| content.misspells(object))
}

fn has_old_failed_source(fleet: &Fleet, member: &str, placement: &str) -> bool {
    if fleet.placements.get(placement).is_none_or(|placement| placement.source != Source::Misspelt) {
        return false;
    }
    let metadata: Metadata = serde_json::from_value(fleet.placement(placement).unwrap()["metadata"].clone()).unwrap();
    let age = fleet.hub.clock.utc - metadata.creation_timestamp;
    age.num_minutes() >= 10 || fleet.work(member, placement).is_some()
}
