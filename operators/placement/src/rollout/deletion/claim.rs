//! What a placement wants on one cluster and has not brought there yet.
//!
//! Once its Works list an object, the member knows by itself.

use std::collections::HashMap;

use pennant_manifest::Identity;
use pennant_runtime::claims::is_misspelling;

use super::{intent::Intent, lost_objects::may_select};
use crate::{clock::Millis, member::Member, render, revision::loss, work::ClusterWorks};

/// The longest that a removal waits for a placement which only may want its objects.
pub const LONGEST_DOUBT: Millis = 600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    None,
    /// The placement is at fault, and may mean this object.
    Possible,
    Certain,
}

/// Objects that have lost their place.
#[derive(Clone, Copy)]
pub struct Departure {
    pub at: Millis,
    /// A placement that has not changed since then cannot be what replaces them.
    pub earliest_successor: Millis,
}

impl Departure {
    /// Whether a placement at fault is new enough to be what the objects move to.
    pub fn may_go_to(&self, intent: &Intent) -> bool {
        (self.earliest_successor..self.doubt_ends()).contains(&intent.changed_at)
    }

    pub fn doubt_ends(&self) -> Millis {
        self.at.saturating_add(LONGEST_DOUBT)
    }
}

/// One placement's claims on one cluster.
pub struct Claimed<'a> {
    intent: &'a Intent,
    /// An empty name or namespace is one that a failing override would set.
    by_name: HashMap<String, Vec<Identity>>,
    /// The most that any of its claims can be.
    strength: Claim,
}

impl<'a> Claimed<'a> {
    /// `None` if the placement is not meant for the cluster. It claims nothing by name once it has given the cluster all
    /// its objects in these `works`.
    pub fn new(intent: &'a Intent, member: &Member, works: &ClusterWorks, hub_id: &str) -> Option<Self> {
        let strength = match &intent.selector {
            Some(selector) if selector.matches(&member.labels) => Claim::Certain,
            // A selector that is invalid, or matches nothing, may be meant for any cluster.
            _ if intent.selected == 0 => Claim::Possible,
            _ => return None,
        };
        let mut by_name = HashMap::<_, Vec<_>>::new();
        if has_reached(intent, member, works, hub_id) {
            let has_idle_selectors = intent.contents().any(|content| !content.idle_selectors.is_empty());
            return has_idle_selectors.then_some(Self { intent, by_name, strength });
        }
        for object in intent.contents().flat_map(|content| render::names(content, member, hub_id)) {
            by_name.entry(object.name.clone()).or_default().push(object);
        }
        Some(Self { intent, by_name, strength })
    }

    /// An `object` without a namespace stands for that name in any.
    pub fn on(&self, object: &Identity) -> Claim {
        let named = |name: &str| self.by_name.get(name).into_iter().flatten();
        let has_kind = |named: &Identity| named.is(&object.group, &object.kind);
        let has_namespace = |named: &Identity| object.namespace.is_empty() || named.namespace == object.namespace;
        let may_be = |named: &Identity| has_kind(named) && (has_namespace(named) || named.namespace.is_empty());
        let is_slip = |named: &Identity| {
            is_misspelling(named, object) && (has_namespace(named) || !self.brings_namespace_of(named))
        };
        let claim =
            if named(&object.name).any(|named| has_kind(named) && has_namespace(named)) || self.has_recorded(object) {
                Claim::Certain
            } else if self.intent.is_unknown
                || named("").any(may_be)
                || named(&object.name).any(|named| may_be(named) || is_slip(named))
            {
                Claim::Possible
            } else {
                Claim::None
            };
        claim.min(self.strength)
    }

    /// The claim on an object that another placement or a Work loses, for which a selector with a slip may be meant.
    pub fn on_anothers(&self, object: &Identity) -> Claim {
        let mut idle = self.intent.contents().flat_map(|content| &content.idle_selectors);
        let by_selector = if idle.any(|selector| may_select(selector, object)) { Claim::Possible } else { Claim::None };
        self.on(object).max(by_selector)
    }

    /// Then that namespace is no slip, however like another it looks.
    fn brings_namespace_of(&self, object: &Identity) -> bool {
        self.by_name.get(&object.namespace).into_iter().flatten().any(|named| named.is("", "Namespace"))
    }

    /// Whether it wants something that would be deleted along with this Namespace or CRD.
    pub fn needs(&self, object: &Identity) -> bool {
        let mut all = self.by_name.values().flatten();
        if self.strength != Claim::Certain {
            false
        } else if object.is("", "Namespace") {
            all.any(|named| named.namespace == object.name)
        } else if object.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            object.name.split_once('.').is_some_and(|(_, group)| all.any(|named| named.group == group))
        } else {
            false
        }
    }

    fn has_recorded(&self, object: &Identity) -> bool {
        self.intent
            .contents()
            .any(|content| self.intent.recorded.contains(&loss::hash(object, content.fallback_namespace())))
    }
}

pub fn has_reached(intent: &Intent, member: &Member, works: &ClusterWorks, hub_id: &str) -> bool {
    let (Some(content), Some(held)) = (&intent.content, works.content()) else { return false };
    !works.iter().any(|work| work.edited)
        && render::workload(content, member, hub_id).is_ok_and(|workload| workload.digest(content) == held)
}
