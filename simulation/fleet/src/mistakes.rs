//! Short histories of particular mistakes, with stricter checks than the referee can make for any history.

use crate::{
    content::{CONFIG_MAPS, Content, DependsOn, Deployment, Mistake, Placement, Source},
    convergence::converge,
    history::Step::{self, *},
    objects::{condition, uid},
    referee::Referee,
};

const SETTINGS: &str = CONFIG_MAPS[0];
/// Long enough for any removal that nothing holds.
const A_MINUTE: [Step; 20] = [const { Round }; 20];

fn placing(config_maps: &[&'static str]) -> Placement {
    let content = Content { config_maps: config_maps.iter().copied().collect(), ..Content::default() };
    Placement {
        env: Some("prod"),
        content,
        source: Source::Inline,
        max_unavailable: 3,
        has_canary: false,
        suspend: false,
        depends_on: None,
        is_shared: false,
    }
}

fn settings() -> Placement {
    placing(&[SETTINGS])
}

fn from_file(config_maps: &[&'static str]) -> Placement {
    Placement { source: Source::ConfigMap, ..placing(config_maps) }
}

/// A fleet on which placement `one` has created the settings.
struct Story {
    referee: Referee,
    uid: String,
}

impl Story {
    fn new(placement: Placement) -> Self {
        Self::after(&[], placement)
    }

    fn after(earlier: &[Step], placement: Placement) -> Self {
        fastrand::seed(0);
        let mut story = Self { referee: Referee::new(), uid: String::new() };
        story.play(earlier).play(&[ApplyPlacement("one", placement), Round, Round, Wait { seconds: 30 }]);
        story.uid = uid(story.referee.fleet.members["m1"].object(SETTINGS).unwrap()).into();
        story
    }

    #[track_caller]
    fn play(&mut self, steps: &[Step]) -> &mut Self {
        steps.iter().try_for_each(|step| self.referee.play(step)).unwrap();
        self
    }

    fn is_kept(&self) -> bool {
        self.referee.fleet.members["m1"].object(SETTINGS).is_some_and(|object| uid(object) == self.uid)
    }

    fn reason_of(&self, placement: &str) -> &str {
        condition(self.referee.fleet.placement(placement).unwrap(), "Ready").unwrap()["reason"].as_str().unwrap()
    }

    /// Once all is mended it is the same object, and goes with the placements as a created one does.
    #[track_caller]
    fn assert_kept_with_its_origin(&mut self) {
        self.play(&A_MINUTE);
        converge(&mut self.referee).unwrap();
        assert!(self.is_kept());
        self.play(&[DeletePlacement("one"), DeletePlacement("two")]).play(&A_MINUTE);
        assert!(!self.is_kept());
    }
}

#[test]
fn an_object_may_move_ahead_of_its_new_placement() {
    let late = Placement { suspend: true, ..settings() };
    let moved = [ApplyPlacement("two", late), ApplyPlacement("one", placing(&[]))];
    Story::new(settings()).play(&moved).assert_kept_with_its_origin();
}

#[test]
fn a_placement_that_has_always_been_in_a_cycle_wants_what_its_sources_name() {
    let stuck = Placement { depends_on: Some(DependsOn::Other), ..from_file(&[SETTINGS]) };
    let mut story = Story::new(settings());
    let cycle = Placement { depends_on: Some(DependsOn::Other), ..settings() };
    story.play(&[ApplyPlacement("one", cycle), ApplyPlacement("two", stuck.clone()), Round]);
    assert_eq!(story.reason_of("two"), "InvalidSpec");

    let work = |config_maps: &[_]| ApplyWork { member: "m1", content: placing(config_maps).content };
    let stuck = Placement { content: placing(&[CONFIG_MAPS[1]]).content, ..stuck };
    story.play(&[ApplyPlacement("two", stuck), Round]).play(&A_MINUTE).play(&[work(&[CONFIG_MAPS[1]]), Round, Round]);
    story.play(&[work(&[])]).play(&A_MINUTE);
    assert!(story.referee.fleet.members["m1"].object(CONFIG_MAPS[1]).is_some());
}

#[test]
fn an_object_may_be_in_no_placement_for_ten_seconds() {
    let moved = [ApplyPlacement("one", placing(&[])), HubPass, Round, Round, Round, ApplyPlacement("two", settings())];
    Story::new(settings()).play(&moved).assert_kept_with_its_origin();
}

#[test]
fn a_placements_work_that_is_deleted_comes_back_to_its_objects() {
    Story::new(settings()).play(&[DeleteWork { member: "m1", work: "one" }]).assert_kept_with_its_origin();
}

#[test]
fn a_member_that_returns_does_not_replay_a_removal_that_was_undone() {
    let label = |env| Label { member: "m1", env };
    let connect = |is_online| Connect { member: "m1", is_online };
    let mut story = Story::new(settings());
    story.play(&[connect(false), label("dev")]).play(&A_MINUTE).play(&[label("prod"), connect(true)]);
    story.assert_kept_with_its_origin();
}

#[test]
fn an_answer_is_taken_back_when_the_object_is_wanted_again() {
    let connect = |is_online| Connect { member: "m1", is_online };
    let mut story = Story::new(settings());
    story.play(&[ApplyPlacement("one", placing(&[])), Round, connect(false), Round, Round, Round, Round]);
    story.play(&[ApplyPlacement("one", Placement { suspend: true, ..settings() }), Round, connect(true)]);
    story.assert_kept_with_its_origin();
}

#[test]
fn a_rename_with_a_misspelt_kind_deletes_nothing() {
    let mut misspelt = settings();
    misspelt.content.mistake = Some(Mistake::MisspeltKind);
    let rename = [ApplyPlacement("two", misspelt), DeletePlacement("one")];
    Story::new(settings()).play(&rename).play(&A_MINUTE).assert_kept_with_its_origin();
}

#[test]
fn a_rename_with_a_misspelt_source_or_selector_deletes_nothing_and_does_not_wait_for_ever() {
    for faulty in [Placement { source: Source::Misspelt, ..settings() }, Placement { env: Some("prdo"), ..settings() }]
    {
        let mut story = Story::new(settings());
        story.play(&[ApplyPlacement("two", faulty), DeletePlacement("one")]).play(&A_MINUTE);
        assert_eq!(story.reason_of("one"), "Deleting");
        story.play(&[Wait { seconds: 600 }]).play(&A_MINUTE);
        assert!(story.referee.fleet.placement("one").is_none() && story.is_kept());
    }
}

#[test]
fn a_merge_into_a_placement_whose_source_then_fails_deletes_nothing() {
    let failed = Placement { source: Source::Misspelt, ..settings() };
    let mut story = Story::after(&[ApplyPlacement("two", placing(&[])), Round], settings());
    story.play(&[ApplyPlacement("two", failed), DeletePlacement("one")]).assert_kept_with_its_origin();
}

#[test]
fn a_placement_that_was_at_fault_before_holds_up_no_deletion() {
    let failed = Placement { source: Source::Misspelt, ..placing(&[CONFIG_MAPS[1]]) };
    let mut story = Story::after(&[ApplyPlacement("two", failed), Round], settings());
    story.play(&[DeletePlacement("one")]).play(&A_MINUTE);
    assert!(story.referee.fleet.placement("one").is_none() && !story.is_kept());
}

#[test]
fn a_placement_whose_source_has_failed_keeps_its_claim_across_a_restart() {
    let suspended = |source| Placement { suspend: true, source, ..settings() };
    let mut story = Story::new(settings());
    story.play(&[ApplyPlacement("two", suspended(Source::ConfigMap)), Round]);
    story.play(&[
        ApplyPlacement("two", suspended(Source::Misspelt)),
        Round,
        Wait { seconds: 700 },
        HubCrash { writes: 9 },
    ]);
    story.play(&[ApplyPlacement("one", placing(&[]))]).assert_kept_with_its_origin();
}

#[test]
fn a_source_that_is_cut_short_while_the_hub_is_down_is_held_across_restarts() {
    let mut cut = from_file(&[]);
    cut.content.deployment = Some(Deployment { name: "web", image: "1", wave: 0 });
    let mut story = Story::new(from_file(&CONFIG_MAPS));
    for _ in 0..2 {
        story
            .play(&[HubCrash { writes: 0 }, ApplyPlacement("one", cut.clone()), Wait { seconds: 700 }])
            .play(&A_MINUTE);
        assert_eq!((story.reason_of("one"), story.is_kept()), ("RemovalHeld", true));
    }
    converge(&mut story.referee).unwrap();
    assert!(!story.is_kept());
}

#[test]
fn one_object_that_leaves_a_source_is_pruned_unasked() {
    let mut story = Story::new(from_file(&CONFIG_MAPS));
    story.play(&[ApplyPlacement("one", from_file(&CONFIG_MAPS[1..]))]).play(&A_MINUTE);
    assert_eq!((story.reason_of("one"), story.is_kept()), ("Available", false));
}

#[test]
fn a_refused_replacement_keeps_what_it_replaces() {
    let mut refused = placing(&[CONFIG_MAPS[1]]);
    refused.content.mistake = Some(Mistake::RefusedKey);
    let mut story = Story::new(settings());
    assert!(story.play(&[ApplyPlacement("one", refused)]).play(&A_MINUTE).is_kept());
    converge(&mut story.referee).unwrap();
    assert!(!story.is_kept());
}

fn dependent() -> Placement {
    Placement { depends_on: Some(DependsOn::Other), ..placing(&[CONFIG_MAPS[1]]) }
}

#[test]
fn a_dependency_that_is_deleted_by_mistake_stays_across_restarts_until_it_is_confirmed() {
    let mut story = Story::new(settings());
    story.play(&[ApplyPlacement("two", dependent()), Round, Round, DeletePlacement("one")]).play(&A_MINUTE);
    story.play(&[HubCrash { writes: 1 }, Wait { seconds: 700 }]).play(&A_MINUTE);
    assert_eq!((story.reason_of("one"), story.is_kept()), ("RemovalHeld", true));
    converge(&mut story.referee).unwrap();
    assert!(!story.is_kept());
}

#[test]
fn a_dependency_and_its_dependent_go_unasked_wherever_the_hub_crashes() {
    for (rounds, writes) in (3..7).flat_map(|rounds| (0..4).map(move |writes| (rounds, writes))) {
        let mut story = Story::new(settings());
        story.play(&[ApplyPlacement("two", dependent()), Round, Round, DeletePlacement("one"), DeletePlacement("two")]);
        story.play(&A_MINUTE[..rounds]).play(&[Wait { seconds: 2 }, HubCrash { writes }]).play(&A_MINUTE);
        assert!(story.referee.fleet.placement("one").is_none() && !story.is_kept(), "{rounds} rounds, {writes} writes");
    }
}

#[test]
fn a_dependent_may_end_a_conflict_that_the_waves_of_its_dependency_wait_for() {
    let with_web = |mut placement: Placement, image| {
        placement.content.deployment = Some(Deployment { name: "web", image, wave: -1 });
        placement
    };
    let mut story = Story::new(settings());
    story.play(&[ApplyPlacement("two", with_web(dependent(), "1"))]).play(&A_MINUTE);
    story.play(&[ApplyPlacement("one", with_web(placing(&[SETTINGS, CONFIG_MAPS[2]]), "2"))]).play(&A_MINUTE);
    story.play(&[ApplyPlacement("two", dependent())]).play(&A_MINUTE);
    assert_eq!([story.reason_of("one"), story.reason_of("two")], ["Available"; 2]);
}
