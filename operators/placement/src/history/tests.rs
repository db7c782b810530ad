use RevisionOutcome::{Complete, Failed, RollingOut, Superseded};

use super::*;

const NOW: DateTime<Utc> = DateTime::UNIX_EPOCH;

/// The content is the revision without a `+`, which stands for a Secret's data.
fn release(history: &mut History, revision: &str, asked: Requests) {
    let content = revision.trim_end_matches('+');
    history.take_up(revision, || content.into(), asked, NOW);
    history.follow(asked, NOW);
    history.entries[0].content = Some(content.into());
}

fn completed(revisions: &[&str]) -> History {
    let mut history = History::default();
    for revision in revisions {
        release(&mut history, revision, Requests::default());
        history.observe(&Progress::Complete);
    }
    history
}

fn failure() -> Progress {
    Progress::Failed { cause: "no image".into(), may_roll_back: true }
}

fn by_hand(text: &str) -> Requests<'_> {
    Requests { rollback: Some(text), retry: None }
}

fn outcomes(history: &History) -> Vec<(u32, RevisionOutcome)> {
    history.entries.iter().map(|entry| (entry.number, entry.outcome)).collect()
}

fn target(history: &History) -> Option<u32> {
    history.target().map(|entry| entry.number)
}

#[test]
fn a_revision_that_is_overtaken_is_superseded_unless_it_had_failed() {
    let mut history = completed(&["a"]);
    release(&mut history, "b", Requests::default());
    release(&mut history, "c", Requests::default());
    history.observe(&failure());
    release(&mut history, "a", Requests::default());
    assert_eq!(outcomes(&history), [(4, RollingOut), (3, Failed), (2, Superseded), (1, Complete)]);
}

#[test]
fn a_complete_revision_is_not_failed_by_a_later_cluster_and_a_failed_one_may_recover() {
    let mut history = completed(&["a", "b"]);
    history.observe(&failure());
    assert_eq!((history.entries[0].outcome, history.way_back()), (Complete, None));

    release(&mut history, "c", Requests::default());
    history.observe(&failure());
    history.observe(&Progress::Complete);
    assert_eq!((history.entries[0].outcome, &history.entries[0].message), (Complete, &None));
}

#[test]
fn the_limit_spares_the_last_complete_revision_and_the_target() {
    let mut history = completed(&["a", "b"]);
    for revision in ["c", "d", "e", "f"] {
        release(&mut history, revision, Requests::default());
    }
    history.follow(by_hand("6:3"), NOW);
    history.trim(Some(2));
    assert_eq!(outcomes(&history), [(6, Failed), (5, Superseded), (3, Superseded), (2, Complete)]);
}

#[test]
fn new_content_or_a_retry_ends_a_rollback_and_a_secret_does_not() {
    let mut rolled_back = completed(&["a"]);
    let asked = Requests { rollback: None, retry: Some("old") };
    release(&mut rolled_back, "b", asked);
    rolled_back.roll_back(1, "no image", asked, NOW);

    let after = |revision, retry| {
        let mut history = rolled_back.clone();
        release(&mut history, revision, Requests { rollback: None, retry });
        (history.entries[0].number, target(&history))
    };
    assert_eq!([after("b", Some("old")), after("b+", Some("old")), after("b", None)], [(2, Some(1)); 3]);
    assert_eq!([after("c", Some("old")), after("b", Some("new")), after("c", Some("new"))], [(3, None); 3]);
}

#[test]
fn there_is_no_way_back_from_a_change_to_secrets_alone() {
    let mut history = completed(&["a"]);
    release(&mut history, "a+", Requests::default());
    assert_eq!((history.entries.len(), history.way_back()), (2, None));
}

#[test]
fn a_rollback_by_hand_undoes_the_revisions_in_between() {
    let mut history = completed(&["a", "b", "c"]);
    history.follow(by_hand("3:1"), NOW);
    assert_eq!(target(&history), Some(1));

    release(&mut history, "d", by_hand("3:1"));
    assert_eq!((target(&history), history.way_back().map(|entry| entry.number)), (None, Some(1)));
}

#[test]
fn correcting_a_rollback_that_went_too_far_leaves_the_revisions_complete() {
    let mut history = completed(&["a", "b", "c", "d", "e"]);
    history.follow(by_hand("5:1"), NOW);
    history.follow(by_hand("5:3"), NOW);
    assert_eq!(outcomes(&history), [(5, Failed), (4, Failed), (3, Complete), (2, Complete), (1, Complete)]);
    assert_eq!(history.target().map(|entry| (entry.number, &entry.message)), Some((3, &None)));
}

#[test]
fn an_annotation_that_was_there_before_its_revision_does_not_count() {
    let mut history = completed(&["a"]);
    release(&mut history, "b", by_hand("2:1"));
    history.follow(by_hand("2:1"), NOW);
    assert_eq!(target(&history), None);

    history.follow(Requests::default(), NOW);
    history.follow(by_hand("2:1"), NOW);
    assert_eq!(target(&history), Some(1));
}

#[test]
fn an_annotation_that_cannot_be_followed_says_why_and_changes_nothing() {
    let before = completed(&["a", "b"]);
    for (text, words) in
        [("back", "FROM:TO"), ("2:2", "would be undone"), ("2:7", "no revision 7"), ("2:-1", "FROM:TO")]
    {
        let mut history = before.clone();
        history.follow(by_hand(text), NOW);
        assert!(history.refusal.take().is_some_and(|refusal| refusal.contains(words)), "{text}");
        assert_eq!(history, before);
    }
}
