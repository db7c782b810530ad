use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::DateTime;
use pennant_runtime::Digest;
use serde_json::json;

use super::{
    delivery::{self, Turn},
    trial::{self, Clocks, Probe, Situation, Step},
};
use crate::member::{
    cut_off::record::{Record, StoredSnapshot, Trial},
    model::work::Work,
};

#[derive(Debug, PartialEq)]
enum End {
    Closed(u64),
    Undone(u64),
    Resting,
}

/// What holds at each second after a change with `undoIfCutOff: 5m`.
struct Course {
    reaches_hub: fn(u64) -> bool,
    is_available: fn(u64) -> bool,
    /// How many waves have been written, of two.
    waves: fn(u64) -> u8,
    restarts: fn(u64) -> bool,
}

const PLAIN: Course = Course { reaches_hub: |_| true, is_available: |_| true, waves: |_| 2, restarts: |_| false };

fn play(course: Course) -> End {
    let start = Instant::now();
    let trial =
        Trial { before: StoredSnapshot { inventory: Digest::of([0]), ..Default::default() }, ..Default::default() };
    let mut record =
        Record { limit: Some(pennant_api::Duration::from_secs(300)), trial: Some(trial), ..Record::default() };
    let mut clocks = Clocks::new(start);
    for second in 0..10_000 {
        let now = start + Duration::from_secs(second);
        if (course.restarts)(second) {
            record = serde_json::from_value(json!(record)).unwrap();
            clocks = Clocks::new(now);
        }
        let waves = (course.waves)(second);
        let is_available = (course.is_available)(second);
        let situation = Situation { inventory: Digest::of([waves]), is_known: true, is_available, is_done: waves == 2 };
        clocks.observe(&situation, now);
        match trial::next(&record, &clocks, &situation, now) {
            Step::Close => return End::Closed(second),
            Step::Probe => {
                assert!(!is_available || trial::withholds(&record, &situation));
                let failure = (!(course.reaches_hub)(second)).then(|| "refused".into());
                let sent_at = DateTime::UNIX_EPOCH + Duration::from_secs(second);
                let probe = Probe { sent: now, sent_at, ended: now, failure };
                record = trial::after_probe(&record, &mut clocks, &situation, &probe);
            }
            Step::Rest | Step::WaitUntil(_) => {}
        }
        if record.is_undone() {
            return End::Undone(second);
        }
    }
    End::Resting
}

#[test]
fn a_change_passes_once_the_hub_is_reached_a_while_after_it() {
    assert_eq!(play(PLAIN), End::Closed(11));
    assert_eq!(play(Course { reaches_hub: |second| second > 290, ..PLAIN }), End::Closed(301));
}

#[test]
fn a_cut_counts_that_comes_a_moment_later_or_while_pods_roll_out_or_with_a_late_wave() {
    assert_eq!(play(Course { reaches_hub: |second| second < 9, ..PLAIN }), End::Undone(310));
    let rolling = Course { reaches_hub: |second| second < 600, is_available: |_| false, ..PLAIN };
    assert_eq!(play(rolling), End::Undone(900));
    let waves = |second| if second < 5000 { 1 } else { 2 };
    assert_eq!(play(Course { reaches_hub: |second| second < 5002, waves, ..PLAIN }), End::Undone(5310));
}

#[test]
fn restarts_do_not_put_the_undo_off() {
    assert_eq!(
        play(Course { reaches_hub: |_| false, restarts: |second| second % 100 == 99, ..PLAIN }),
        End::Undone(329)
    );
}

#[test]
fn an_outage_undoes_nothing_if_nothing_was_written_or_that_was_long_ago() {
    assert_eq!(play(Course { reaches_hub: |_| false, is_available: |_| false, waves: |_| 0, ..PLAIN }), End::Resting);
    let flapping = Course { reaches_hub: |second| second < 4000, is_available: |second| second % 60 < 5, ..PLAIN };
    assert!(matches!(play(flapping), End::Closed(3600..3620)));
}

fn part(name: &str, at: i64, content: &str, retry: Option<&str>) -> Arc<Work> {
    let stamp = json!({"at": at, "parts": 2, "content": content}).to_string();
    let metadata =
        json!({"name": name, "labels": {"pennant.dev/placement": "a"}, "annotations": {"pennant.dev/delivery": stamp}});
    let spec = json!({"workload": {"undoIfCutOff": "5m", "retry": retry}, "policy": {}});
    Arc::new(
        Work::read(&pennant_store::item(&json!({"metadata": metadata, "spec": spec})), None, Instant::now()).unwrap(),
    )
}

#[test]
fn an_undo_lasts_until_all_parts_have_other_content_or_a_retry() {
    let decide = |record: &Record, parts: &[Arc<Work>]| delivery::decide(record, parts, "hub", Digest::default);
    let Turn::Begin { record, earlier: None } =
        decide(&Record::default(), &[part("a", 1, "good", None), part("b", 2, "bad", None)])
    else {
        panic!("the first part of a change must begin its trial");
    };
    let undone = Record { trial: Some(Trial { is_undone: true, ..Trial::default() }), ..record };
    let ends = |parts: [Arc<Work>; 2]| matches!(decide(&undone, &parts), Turn::Begin { earlier: Some(_), .. });
    assert!(!ends([part("a", 2, "bad", None), part("b", 2, "bad", None)]));
    assert!(!ends([part("a", 2, "bad", None), part("b", 3, "good", None)]));
    assert!(ends([part("a", 3, "good", None), part("b", 3, "good", None)]));
    assert!(ends([part("a", 3, "bad", Some("1")), part("b", 3, "bad", None)]));
    assert_eq!(decide(&undone, &[]), Turn::Forget);
}
