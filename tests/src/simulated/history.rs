//! Every state that the Works of one name went through, in the API server's order.

use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub revision: String,
    /// At the Work's current generation.
    pub available: bool,
}

/// A Work that is being deleted counts as absent.
#[derive(Clone, Debug, Default)]
pub struct History(Vec<(String, Option<Sighting>)>);

impl History {
    pub(super) fn push(&mut self, member: &str, sighting: Option<Sighting>) {
        self.0.push((member.into(), sighting));
    }

    /// The members that ever had the revision, in the order in which they got it.
    pub fn reached(&self, revision: &str) -> Vec<&str> {
        let mut members = Vec::new();
        for (member, sighting) in &self.0 {
            let has_revision = sighting.as_ref().is_some_and(|sighting| sighting.revision == revision);
            if has_revision && !members.contains(&member.as_str()) {
                members.push(member.as_str());
            }
        }
        members
    }

    /// How many Works are available now.
    pub fn available(&self) -> usize {
        let latest: HashMap<_, _> = self.0.iter().map(|(member, sighting)| (member, sighting)).collect();
        latest.into_values().flatten().filter(|sighting| sighting.available).count()
    }

    /// The same history, of only these members.
    pub fn among(mut self, members: &[String]) -> Self {
        self.0.retain(|(member, _)| members.contains(member));
        self
    }

    /// The most Works that were ever unavailable at once.
    pub fn most_unavailable(&self) -> usize {
        let mut unavailable = HashSet::new();
        let mut most = 0;
        for (member, sighting) in &self.0 {
            if sighting.as_ref().is_some_and(|sighting| !sighting.available) {
                unavailable.insert(member);
            } else {
                unavailable.remove(member);
            }
            most = most.max(unavailable.len());
        }
        most
    }
}
