//! How the Work operator asks the placement operator whether objects are still wanted on a member.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use chrono::{DateTime, TimeDelta, Utc};
use pennant_manifest::Identity;
use tokio::sync::watch;

use crate::{Key, text};

/// The time for an object to arrive where it moves to: 10 s, and the second that a timestamp may be rounded down by.
pub const GRACE: TimeDelta = TimeDelta::seconds(11);

/// Objects that a Work is about to delete.
#[derive(Clone, Debug)]
pub struct Inquiry {
    pub cluster: String,
    /// The placement whose Work it is.
    pub placement: Option<Key>,
    pub work_created: DateTime<Utc>,
    /// The Work stays, and has only lost these objects.
    pub is_pruning: bool,
    /// As far as the Work tells. For pruning, its placement knows better.
    pub unwanted_since: DateTime<Utc>,
    pub objects: Vec<Identity>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claims {
    pub unwanted_since: DateTime<Utc>,
    /// The placement that wants an object, by the object's position in the inquiry.
    pub wanted: BTreeMap<usize, String>,
    pub undecided: Option<Undecided>,
    /// The value of `pennant.dev/confirm-removal` on the Work's placement.
    pub confirmation: Option<String>,
}

/// A placement that may yet turn out to want the objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undecided {
    pub placement: String,
    /// When it stops being waited for, unless that is only until its next pass.
    pub until: Option<DateTime<Utc>>,
}

impl Claims {
    /// The answer of a hub without placements.
    pub fn none(inquiry: &Inquiry) -> Self {
        Self { unwanted_since: inquiry.unwanted_since, ..Self::default() }
    }
}

pub trait Claimant: Send + Sync {
    /// `None` while it has no current view of the hub.
    fn claims(&self, inquiry: &Inquiry) -> Option<Claims>;
}

/// Joins the two operators of one process. Clones share their contents.
#[derive(Clone)]
pub struct ClaimsLink(watch::Sender<Option<Weak<dyn Claimant>>>);

impl Default for ClaimsLink {
    fn default() -> Self {
        Self(watch::Sender::new(None))
    }
}

impl ClaimsLink {
    pub fn serve(&self, claimant: &Arc<dyn Claimant>) {
        self.0.send_replace(Some(Arc::downgrade(claimant)));
    }

    /// `None` until the claimant can tell.
    pub fn ask(&self, inquiry: &Inquiry) -> Option<Claims> {
        let claimant = self.0.borrow().as_ref()?.upgrade()?;
        claimant.claims(inquiry)
    }

    /// Says that earlier answers may no longer hold.
    pub fn outdate(&self) {
        self.0.send_modify(|_| {});
    }

    /// Changes with each [`Self::outdate`].
    pub fn changes(&self) -> watch::Receiver<impl Sized + Send + Sync + use<>> {
        self.0.subscribe()
    }
}

/// Whether a manifest names this object, but for a slip in its group, its kind or its namespace.
pub fn is_misspelling(manifest: &Identity, object: &Identity) -> bool {
    let is_near = |typed: &str, meant: &str| text::nearest(typed, [meant]).is_some();
    if manifest.name != object.name {
        false
    } else if manifest.namespace.is_empty() || object.namespace.is_empty() || manifest.namespace == object.namespace {
        !manifest.is(&object.group, &object.kind) && is_near(&manifest.kind, &object.kind)
    } else {
        manifest.is(&object.group, &object.kind) && is_near(&manifest.namespace, &object.namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(group: &str, kind: &str, namespace: &str) -> Identity {
        Identity { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: "web".into() }
    }

    #[test]
    fn one_slip_is_a_misspelling_and_another_object_is_not() {
        let misspells = |manifest| is_misspelling(&manifest, &named("apps", "Deployment", "shop"));
        let slips =
            [named("apps", "Deploymnet", "shop"), named("", "Deployment", "shop"), named("apps", "Deployment", "shpo")];
        assert_eq!(slips.map(misspells), [true; 3]);
        let others =
            [named("apps", "Deployment", "shop"), named("", "Service", "shop"), named("apps", "Deployment", "blog")];
        assert_eq!(others.map(misspells), [false; 3]);
    }
}
