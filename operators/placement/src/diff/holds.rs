//! Says what would hold up the proposed placement as a whole.

use pennant_api::{
    Reason,
    diff::{Action, Change, Selection},
    placement::{ApprovalMode, Confirm, Rollback},
};
use pennant_runtime::{Digest, Result, placements, text};

use super::{content::Proposal, questions::Target};
use crate::{
    clock::Millis,
    history::History,
    placement::dependency_key,
    reconcile::{self, Environment},
    rollout::deletion::{self, Fleet, LastDelivery, ObjectLoss},
    schedule,
    windows::WindowState,
};

const OVERRIDES_SHOWN: usize = 10;

pub async fn foresee(hub: &impl Environment, proposal: &Proposal, targets: &[Target]) -> Result<Vec<Change>> {
    let mut holds = of_spec(hub, proposal, targets);
    holds.extend(of_clusters(proposal, targets, hub.now().millis()));
    if proposal.content.restored.is_some() {
        holds.retain(|hold| [Reason::Suspended, Reason::Frozen].iter().any(|reason| hold.reason == reason.as_str()));
        return Ok(holds);
    }
    holds.extend(lasting_rollback(proposal));
    holds.extend(lost_objects(hub, proposal, targets).await?);
    holds.extend(lost_clusters(hub, proposal, targets));
    let notes = proposal.content.idle_override_notes().take(OVERRIDES_SHOWN);
    holds.extend(notes.map(|message| Change { action: Action::Note, message, ..Change::default() }));
    Ok(holds)
}

fn lasting_rollback(proposal: &Proposal) -> Option<Change> {
    let history = History::of(&proposal.live.as_ref()?.status);
    let Rollback { from, to, .. } = history.rollback.as_ref()?;
    history.is_rolled_back(&proposal.content.fingerprint()).then(|| {
        let name = placements::arguments(&proposal.key);
        let message = format!("this is revision {from}, which stays rolled back to {to} until `pennant retry {name}`");
        Change::because(Action::Hold, Reason::RolledBack, message)
    })
}

fn of_spec(hub: &impl Environment, proposal: &Proposal, targets: &[Target]) -> Vec<Change> {
    let spec = &proposal.spec.fields;
    let selected = || targets.iter().filter(|target| target.selection != Selection::Lost);
    let mut holds = Vec::new();
    let mut hold = |reason, message: String| holds.push(Change::because(Action::Hold, reason, message));
    if let Some(shortfall) = &proposal.scope.picks.shortfall {
        hold(shortfall.reason, format!("it would not become ready: {}", shortfall.message));
    } else if selected().next().is_none() {
        hold(Reason::NoClusters, "spec.clusterSelector matches no cluster".into());
    }
    if proposal.live.as_ref().is_some_and(|live| live.is_deleted()) {
        hold(
            Reason::Deleting,
            "it is being deleted, and applying it does not end that; first delete it again with --cascade=orphan"
                .into(),
        );
    }
    if spec.suspend {
        hold(Reason::Suspended, "nothing is delivered until spec.suspend is unset".into());
    }
    if spec.policy.preview {
        hold(Reason::Preview, "nothing is changed until policy.preview is unset".into());
    }
    for dependency in spec.depends_on.iter().filter(|dependency| !dependency.optional) {
        if hub.placement(&dependency_key(&proposal.key, dependency)).is_none() {
            hold(
                Reason::AwaitingDependency,
                format!("it waits for placement {}, which does not exist", dependency.name),
            );
        }
    }
    for (index, stage) in spec.rollout.stages.iter().enumerate().filter(|(_, stage)| stage.has_gate()) {
        if !selected().any(|target| schedule::stage_of(&target.member, &proposal.spec) == index) {
            hold(Reason::NoClusters, format!("stage {} has no cluster, so its gates are skipped", stage.name));
        } else if stage.approval == ApprovalMode::Manual {
            hold(Reason::AwaitingApproval, format!("a new revision waits for an approval before stage {}", stage.name));
        }
    }
    holds
}

fn of_clusters(proposal: &Proposal, targets: &[Target], now: Millis) -> impl Iterator<Item = Change> {
    let heeds_windows = !proposal.spec.fields.rollout.ignore_windows && proposal.content.restored.is_none();
    let cause = |Target { member, selection, .. }: &Target| {
        let is_open = matches!(member.windows.at(now), WindowState::Open { .. });
        let awaits_window = heeds_windows && !is_open && *selection != Selection::Gained;
        if member.frozen { Some(Reason::Frozen) } else { awaits_window.then_some(Reason::AwaitingWindow) }
    };
    let causes = [(Reason::Frozen, "frozen"), (Reason::AwaitingWindow, "outside their maintenance windows")];
    let holds = causes.map(|(reason, state)| {
        let held = targets.iter().filter(|target| cause(target) == Some(reason));
        let clusters = text::list(held.map(|target| &target.member.name), 10);
        let message = format!("nothing changes on these clusters while they are {state}: {clusters}");
        (!clusters.is_empty()).then(|| Change::because(Action::Hold, reason, message))
    });
    holds.into_iter().flatten()
}

async fn lost_objects(hub: &impl Environment, proposal: &Proposal, targets: &[Target]) -> Result<Option<Change>> {
    let confirm = proposal.spec.fields.confirm_removal.objects;
    let last = LastDelivery::among(targets.iter().map(|it| (it.member.clone(), it.works.clone())), hub.hub_id());
    let (Some(live), Some(last), true) = (&proposal.live, last, proposal.loss.lost > 0 || confirm == Confirm::Always)
    else {
        return Ok(None);
    };
    let objects = reconcile::missing_objects(hub, &proposal.key, &last, &proposal.content).await?.objects;
    let loss =
        ObjectLoss { loss: &proposal.loss, record: &live.status.sources, objects: &objects, delivered_at: last.at };
    Ok(loss.cause(confirm, hub.now().utc).map(|(reason, cause)| {
        let objects = text::count(objects.len(), "object");
        Change::because(
            Action::Hold,
            reason,
            format!("{cause}, so nothing is delivered until the loss of {objects} is confirmed"),
        )
    }))
}

fn lost_clusters(hub: &impl Environment, proposal: &Proposal, targets: &[Target]) -> Option<Change> {
    let spec = &proposal.spec.fields;
    let stored = &proposal.live.as_ref()?.status.removal;
    let named =
        |selection| targets.iter().filter(move |it| it.selection == selection).map(|it| it.member.name.as_str());
    let leaving: Vec<_> = named(Selection::Lost).collect();
    let is_edited = stored.selector.as_ref().is_some_and(|it| *it != Digest::of_json(&spec.cluster_selector).short());
    let fleet = Fleet {
        leaving: &leaving,
        staying: named(Selection::Kept).count(),
        confirm: spec.confirm_removal.clusters,
        has_lost_all_to_edit: is_edited && leaving.len() == targets.len(),
        is_selected: &|name| named(Selection::Kept).chain(named(Selection::Gained)).any(|other| other == name),
        is_confirmed: &|_| false,
    };
    let hold = deletion::count_removals(&fleet, stored, hub.now().utc).hold?;
    let message =
        format!("{} of {} clusters stop matching, and lose nothing until that is confirmed", hold.gone, hold.total);
    Some(Change::because(Action::Hold, Reason::RemovalHeld, message))
}
