//! A shortest history for each known gap. Closing the gap fails its test here, and the excuse for it then goes too.

use crate::{
    content::{Content, Mistake, Placement, Source},
    gaps::{Gap, KNOWN_GAPS},
    history::Step::{self, *},
    runs::play,
};

fn placing(config_maps: &[&'static str]) -> Placement {
    let content = Content { config_maps: config_maps.iter().copied().collect(), ..Content::default() };
    Placement {
        env: Some("prod"),
        content,
        source: Source::Inline,
        max_unavailable: 1,
        has_canary: false,
        suspend: false,
    }
}

fn settings() -> Placement {
    placing(&["settings-a"])
}

#[track_caller]
fn assert_shows(gap: Gap, history: &[Step]) {
    let others: Vec<_> = KNOWN_GAPS.into_iter().filter(|known| *known != gap).collect();
    let broken = play(history, &others).expect_err("the gap is closed");
    assert!(broken.ends_with("lost settings-a, which placement one wants"), "{broken}");
    play(history, &[gap]).unwrap();
}

#[test]
fn an_object_that_moves_ahead_of_its_new_placement_is_deleted() {
    let staged = Placement { has_canary: true, ..settings() };
    let moved =
        [ApplyPlacement("two", settings()), Round, ApplyPlacement("one", staged), ApplyPlacement("two", placing(&[]))];
    assert_shows(Gap::Moved, &[&moved[..], &[Round, Round, Round]].concat());
}

#[test]
fn deleting_a_placements_work_deletes_its_objects() {
    assert_shows(
        Gap::WorkDeleted,
        &[ApplyPlacement("one", settings()), Round, DeleteWork { member: "m1", work: "one" }],
    );
}

#[test]
fn a_removal_goes_ahead_although_the_cluster_is_selected_again() {
    let label = |env| Label { member: "m1", env };
    let history = [ApplyPlacement("one", settings()), Round, label("dev"), Round, Round, Round, label("prod")];
    assert_shows(Gap::WantedAgain, &history);
}

#[test]
fn a_rename_with_a_misspelt_kind_deletes_that_object() {
    let mut misspelt = settings();
    misspelt.content.mistake = Some(Mistake::MisspeltKind);
    let rename = [ApplyPlacement("two", settings()), Round, ApplyPlacement("one", misspelt), DeletePlacement("two")];
    assert_shows(Gap::Misspelt, &[&rename[..], &[Round, Wait { seconds: 12 }, Round, Round, Round]].concat());
}

#[test]
fn a_placement_whose_source_has_failed_is_no_successor_where_it_has_a_work() {
    let failed = Placement { source: Source::Misspelt, ..settings() };
    let both = [ApplyPlacement("one", placing(&[])), ApplyPlacement("two", settings()), Round];
    let merge =
        [ApplyPlacement("one", failed), DeletePlacement("two"), Round, Wait { seconds: 12 }, Round, Round, Round];
    assert_shows(Gap::SourceFailed, &[&both[..], &merge].concat());
}
