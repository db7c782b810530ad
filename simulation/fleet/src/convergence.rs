//! The end of every history: the mistakes are undone, the members return, and then everything must come right.

use pennant_api::placement::CONFIRM_REMOVAL_ANNOTATION;
use pennant_runtime::Key;
use pennant_store::is_terminating;
use serde_json::json;

use crate::{
    content::{CONFIG_MAPS, Content, DEPLOYMENTS, DependsOn, Deployment, PLACEMENTS, Placement, Source, other},
    fleet::{Fleet, Member},
    gates,
    history::{MEMBERS, Step},
    objects::{PLACEMENT, condition, has_owner, is_in_conflict_with, is_true, name},
    referee::{Judgement, Referee},
};

const MOST_ROUNDS: usize = 40;
/// Longer than any wait or back-off that ends by itself.
const LONG_WAIT: Step = Step::Wait { seconds: 61 };

pub fn converge(referee: &mut Referee) -> Judgement {
    mend(referee)?;
    gates::lift(referee)?;
    for _ in 0..MOST_ROUNDS {
        confirm_removals(referee);
        gates::follow_advice(referee)?;
        drop_crossed_dependencies(referee)?;
        give_up_crossed_swap(referee)?;
        let before = referee.fleet.version();
        referee.play(&LONG_WAIT)?;
        referee.play(&Step::Round)?;
        if referee.fleet.version() != before {
            // For the answer to what an agent has asked.
            referee.play(&Step::Round)?;
        }
        if referee.fleet.version() == before && is_right(referee).is_ok() {
            return Ok(());
        }
    }
    is_right(referee).and(Err("the fleet never stops writing".into()))
}

/// Every Deployment gets the same good image and wave, so that no two Works disagree about one.
fn mended(content: &Content) -> Content {
    let mut mended = Content { mistake: None, ..content.clone() };
    let wave_of = |name| if name == DEPLOYMENTS[0] { -1 } else { 0 };
    mended.deployment =
        content.deployment.map(|Deployment { name, .. }| Deployment { name, image: "3", wave: wave_of(name) });
    // An empty file is a failed source.
    if mended.names().next().is_none() {
        mended.config_maps.insert(CONFIG_MAPS[0]);
    }
    mended
}

/// Without a cycle, and optional if the dependency is not everywhere that it is needed.
fn mended_dependency(fleet: &Fleet, name: &str) -> Option<DependsOn> {
    let placement = &fleet.placements[name];
    let dependency = fleet.placements.get(other(name));
    if !placement.depends_on_other() || dependency.is_some_and(Placement::depends_on_other) {
        return None;
    }
    let mut selected = fleet.members.values().filter(|member| placement.selects(member.env));
    let is_everywhere = selected.all(|member| dependency.is_some_and(|dependency| dependency.selects(member.env)));
    if is_everywhere { placement.depends_on } else { Some(DependsOn::OtherIfThere) }
}

fn mend(referee: &mut Referee) -> Judgement {
    for (name, placement) in referee.fleet.placements.clone() {
        let source = if placement.source == Source::Misspelt { Source::ConfigMap } else { placement.source };
        let depends_on = mended_dependency(&referee.fleet, name);
        let placement =
            Placement { content: mended(&placement.content), source, suspend: false, depends_on, ..placement };
        referee.play(&Step::ApplyPlacement(name, placement))?;
    }
    for member in MEMBERS {
        referee.play(&Step::Connect { member, is_online: true })?;
        let Member { by_hand, has_lost_work, .. } = &referee.fleet.members[member];
        if let Some(content) = by_hand.clone().or(has_lost_work.then(Content::default)).as_ref().map(mended) {
            referee.play(&Step::ApplyWork { member, content })?;
        }
    }
    Ok(())
}

/// Runs the command in the message of each hold that waits for a person.
fn confirm_removals(referee: &mut Referee) {
    for placement in PLACEMENTS {
        let stalled = referee.fleet.placement(placement).filter(|stored| is_true(stored, "Stalled"));
        let ready = stalled.and_then(|stored| condition(stored, "Ready"));
        let ready = ready.filter(|ready| ready["reason"] == "RemovalHeld");
        let message = ready.and_then(|ready| ready["message"].as_str()).unwrap_or_default();
        if let Some((_, value)) = message.split_once(&format!("{CONFIRM_REMOVAL_ANNOTATION}=")) {
            let annotations = json!({CONFIRM_REMOVAL_ANNOTATION: value});
            let annotate = |stored: &mut serde_json::Value| stored["metadata"]["annotations"] = annotations;
            referee.fleet.hub.update(PLACEMENT, &Key::new("", placement), annotate).unwrap();
        }
    }
}

/// A dependency stalls on a conflict that its dependent would end, if that one's stages or budget let it come to that
/// cluster. Neither gives up its pacing, so the user has to take the dependency out.
fn drop_crossed_dependencies(referee: &mut Referee) -> Judgement {
    for name in PLACEMENTS {
        let fleet = &referee.fleet;
        let Some(placement) = fleet.placements.get(name).filter(|placement| placement.depends_on_other()) else {
            continue;
        };
        let problems = fleet.placement(name).and_then(|stored| stored["status"]["problems"].as_array());
        let awaits_dependency = |member: &str| {
            let mut problems = problems.into_iter().flatten();
            problems.any(|problem| problem["cluster"] == member && problem["reason"] == "AwaitingDependency")
        };
        let is_crossed = |member: &&str| {
            fleet.work(member, other(name)).is_some_and(|work| is_in_conflict_with(work, name))
                && !awaits_dependency(member)
        };
        if fleet.placement(other(name)).is_some_and(|stored| is_true(stored, "Stalled"))
            && MEMBERS.iter().any(is_crossed)
        {
            referee.play(&Step::ApplyPlacement(name, Placement { depends_on: None, ..placement.clone() }))?;
        }
    }
    Ok(())
}

/// Two placements that swap objects, and change them, stall on each other if they begin on different clusters. The
/// user does as the message says, and takes the object out of one.
fn give_up_crossed_swap(referee: &mut Referee) -> Judgement {
    let fleet = &referee.fleet;
    let stalls_on_other = |name: &&str| {
        let is_in_conflict =
            |member: &&str| fleet.work(member, name).is_some_and(|work| is_in_conflict_with(work, other(name)));
        fleet.placement(name).is_some_and(|stored| is_true(stored, "Stalled")) && MEMBERS.iter().any(is_in_conflict)
    };
    if !PLACEMENTS.iter().all(stalls_on_other) {
        return Ok(());
    }
    let Some((&name, placement)) = fleet.placements.first_key_value() else { return Ok(()) };
    let content = mended(&Content { deployment: None, ..placement.content.clone() });
    referee.play(&Step::ApplyPlacement(name, Placement { content, ..placement.clone() }))
}

/// The referee has checked that `Ready` is true only where it should be.
fn is_right(referee: &Referee) -> Judgement {
    let fleet = &referee.fleet;
    if let Some(stuck) = fleet.hub.all().find(|object| is_terminating(object)) {
        return Err(format!("{} {} never goes: {}", stuck["kind"], name(stuck), stuck["status"]));
    }
    for (name, placement) in &fleet.placements {
        let stored = fleet.placement(name).unwrap();
        if fleet.members.values().any(|member| placement.selects(member.env)) && !is_true(stored, "Ready") {
            return Err(format!("placement {name} never becomes Ready: {}", stored["status"]));
        }
    }
    for member in MEMBERS {
        if let Some(work) = fleet.works(member).find(|work| !is_true(work, "Ready")) {
            return Err(format!("{member}: Work {} never becomes Ready: {}", name(work), work["status"]));
        }
        for object in CONFIG_MAPS.into_iter().chain(DEPLOYMENTS) {
            let is_wanted = !fleet.wanted_by(member, object).is_empty();
            if fleet.members[member].object(object).is_some_and(has_owner) != is_wanted {
                return Err(format!("{member}: {object} {}", if is_wanted { "is missing" } else { "is never let go" }));
            }
        }
    }
    Ok(())
}
