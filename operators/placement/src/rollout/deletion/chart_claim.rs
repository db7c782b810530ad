//! What a placement may want on one cluster through charts that the member has not rendered.
//!
//! Only the member knows a chart's objects, so until then they may be any. The hub can compare only releases.

use pennant_api::{
    Reason,
    condition::{self, READY},
};

use super::{answers::OtherPlacement, claim::Departure};
use crate::{
    chart::Release,
    clock::Millis,
    member::Member,
    render,
    work::{ClusterWorks, Render},
};

pub struct ChartClaim<'a> {
    /// The releases that no Work of the placement has rendered there.
    awaited: Vec<&'a Release>,
    /// If not, its selector matches no cluster at all, and may be meant for this one.
    pub is_selected: bool,
    /// Its Work has the charts as they are now.
    pub is_delivered: bool,
    /// Nothing is known to keep the charts from being rendered there.
    is_on_its_way: bool,
    changed_at: Millis,
    delivered_at: Option<Millis>,
}

impl<'a> ChartClaim<'a> {
    /// `None` if the placement has no charts for the cluster, or the member knows their objects by itself.
    pub fn new(other: &'a OtherPlacement, member: &Member, works: &ClusterWorks) -> Option<Self> {
        let intent = other.intent()?;
        let mut awaited: Vec<_> = intent.contents().flat_map(|content| &content.releases).collect();
        let is_selected = intent.selector.as_ref().is_some_and(|selector| selector.matches(&member.labels));
        if awaited.is_empty() || !(is_selected || intent.selected == 0) {
            return None;
        }
        let first = works.get(0);
        let render = first.map(|work| work.helm.render).unwrap_or_default();
        let held = first.filter(|work| !work.edited).and_then(|work| work.stamp?.charts);
        let wanted: Vec<_> = intent.contents().map(|content| render::charts_digest(content, member)).collect();
        let is_delivered = held.is_some() && wanted.iter().all(|wanted| *wanted == held);
        if render == Render::Done {
            if is_delivered {
                return None;
            }
            awaited.retain(|release| !first.is_some_and(|work| work.helm.releases.contains(release)));
        }
        let ready = condition::find(&other.placement.status.conditions, READY);
        let lasting = [
            Reason::ProgressDeadlineExceeded,
            Reason::VerificationFailed,
            Reason::RolledBack,
            Reason::AwaitingDependency,
        ];
        let has_stopped =
            intent.is_suspended || ready.is_some_and(|ready| lasting.iter().any(|&reason| ready.has_reason(reason)));
        let may_be_given = is_selected && !member.read_only && member.features.has("workload.charts");
        let is_sound = intent.content.is_some() && wanted.iter().all(Option::is_some);
        let is_on_its_way =
            if is_delivered { render != Render::Failed } else { may_be_given && is_sound && !has_stopped };
        let delivered_at = works.delivered_at().filter(|_| is_delivered);
        Some(Self { awaited, is_selected, is_delivered, is_on_its_way, changed_at: intent.changed_at, delivered_at })
    }

    pub fn brings(&self, release: &Release) -> bool {
        self.awaited.contains(&release)
    }

    /// Whether objects that depart from a Work with these releases may be going to the charts.
    pub fn may_take<'r>(&self, mut releases: impl Iterator<Item = &'r Release>, departure: Departure) -> bool {
        if self.is_selected && releases.any(|release| self.brings(release)) {
            return true;
        }
        // A rollout may bring a new release long after the edit, and a cluster may be given it by a new label.
        let is_installing = self.is_on_its_way && !self.awaited.is_empty();
        // One that is broken or suspended must not hold up every removal from then on.
        let is_recent = self.changed_at >= departure.earliest_successor
            && (self.is_on_its_way || self.changed_at < departure.doubt_ends());
        is_installing || is_recent || self.delivered_at.is_some_and(|at| at >= departure.earliest_successor)
    }
}
