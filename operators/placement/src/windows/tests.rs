//! Windows across midnight and both changes of daylight saving time.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::*;

const MINUTE: Millis = 60_000;
const DAYS: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

fn at(time: &str) -> Millis {
    time.parse::<Timestamp>().unwrap().as_millisecond()
}

fn berlin(day: &str, from: &str, to: &str) -> Windows {
    Windows::read(&json!([{"days": [day], "from": from, "to": to, "timeZone": "Europe/Berlin"}]))
}

/// Asserts that the next window `after` then lasts exactly from `opens` to `closes`.
#[track_caller]
fn assert_next(windows: &Windows, after: &str, opens: &str, closes: &str) {
    for now in [at(after), at(opens) - 1] {
        assert_eq!(windows.at(now), WindowState::Closed { opens: at(opens) });
    }
    for now in [at(opens), at(closes) - 1] {
        assert_eq!(windows.at(now), WindowState::Open { closes: Some(at(closes)) });
    }
    assert!(matches!(windows.at(at(closes)), WindowState::Closed { .. }));
}

#[test]
fn a_window_across_midnight_belongs_to_the_day_on_which_it_opens() {
    let windows = berlin("Sat", "22:00", "04:00");
    assert_next(&windows, "2026-01-10T01:00+01", "2026-01-10T22:00+01", "2026-01-11T04:00+01");
}

#[test]
fn without_days_or_a_zone_it_is_every_day_in_utc() {
    let windows = Windows::read(&json!([{"from": "23:00", "to": "24:00"}]));
    assert_next(&windows, "2026-01-07T00:00Z", "2026-01-07T23:00Z", "2026-01-08T00:00Z");
}

#[test]
fn a_night_is_an_hour_shorter_in_spring_and_an_hour_longer_in_autumn() {
    let windows = berlin("Sat", "22:00", "04:00");
    assert_next(&windows, "2026-03-25T00:00Z", "2026-03-28T22:00+01", "2026-03-29T04:00+02");
    assert_next(&windows, "2026-10-21T00:00Z", "2026-10-24T22:00+02", "2026-10-25T04:00+01");
}

#[test]
fn a_time_that_the_clocks_skip_is_the_moment_of_the_skip() {
    let before = "2026-03-25T00:00Z";
    assert_next(&berlin("Sun", "02:30", "05:00"), before, "2026-03-29T03:00+02", "2026-03-29T05:00+02");
    assert_next(&berlin("Sun", "01:00", "02:30"), before, "2026-03-29T01:00+01", "2026-03-29T03:00+02");
    assert_next(&berlin("Sun", "02:00", "03:00"), before, "2026-04-05T02:00+02", "2026-04-05T03:00+02");
}

#[test]
fn a_time_that_the_clocks_repeat_is_the_first_of_the_two() {
    let windows = berlin("Sun", "02:15", "02:45");
    assert_next(&windows, "2026-10-21T00:00Z", "2026-10-25T02:15+02", "2026-10-25T02:45+02");
    assert_eq!(windows.at(at("2026-10-25T02:30+01")), WindowState::Closed { opens: at("2026-11-01T02:15+01") });
}

#[test]
fn one_malformed_window_closes_all_and_names_the_fix() {
    for (window, fix) in [
        (json!({"from": "9:00", "to": "10:00"}), "[1].from: write \"9:00\" as HH:MM"),
        (json!({"from": "24:00", "to": "10:00"}), "[1].from"),
        (json!({"from": "09:00", "to": "24:01"}), "[1].to"),
        (json!({"from": "09:00", "to": "+1:60"}), "[1].to"),
        (json!({"from": "09:00", "to": "09:00"}), "for a whole day"),
        (json!({"from": "09:00", "to": "10:00", "timeZone": "Europe/Lisbom"}), "such as Europe/Lisbon"),
        (json!({"from": "09:00", "to": "10:00", "days": ["Monday"]}), "`Mon`"),
    ] {
        let state = Windows::read(&json!([{"from": "00:00", "to": "24:00"}, window])).at(0);
        assert!(matches!(&state, WindowState::Invalid(cause) if cause.contains(fix)), "{state:?}");
    }
}

/// Zones with their changes of 2026. Santiago's are at midnight, and Lord Howe's by half an hour.
const CHANGES: [(&str, &str); 7] = [
    ("Europe/Berlin", "2026-03-29T01:00Z"),
    ("Europe/Berlin", "2026-10-25T01:00Z"),
    ("America/Santiago", "2026-04-05T03:00Z"),
    ("America/Santiago", "2026-09-06T04:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("Australia/Lord_Howe", "2026-10-03T15:30Z"),
    ("Asia/Kathmandu", "2026-06-01T00:00Z"),
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    /// The judge reads a clock on the wall that never runs backwards.
    #[test]
    fn a_window_is_open_while_the_clocks_say_so(
        (name, change) in select(&CHANGES[..]),
        days in prop::collection::btree_set(0..7usize, 1..5),
        from in 0..96i64,
        length in 1..96i64,
        offset in prop_oneof![-150..150i64, -3000..3000i64],
    ) {
        let (from, to) = (from * 15, (from + length) % 96 * 15);
        let text = |minutes: i64| format!("{:02}:{:02}", minutes / 60, minutes % 60);
        let names: Vec<_> = days.iter().map(|&day| DAYS[day]).collect();
        let windows = Windows::read(&json!([{"days": names, "from": text(from), "to": text(to), "timeZone": name}]));
        let zone = zone(name).unwrap();
        let is_open = |now: Millis| {
            let clock = |ago| zone.to_datetime(Timestamp::from_millisecond(now - ago * MINUTE).unwrap());
            let shown = (0..61).map(clock).max().unwrap();
            let minute = i64::from(shown.hour()) * 60 + i64::from(shown.minute());
            let day = shown.weekday().to_monday_zero_offset() as usize;
            let opened_today = days.contains(&day) && from <= minute && (minute < to || to < from);
            opened_today || (days.contains(&((day + 6) % 7)) && to < from && minute < to)
        };
        let now = at(change) + offset * MINUTE;
        match windows.at(now) {
            WindowState::Open { closes: Some(closes) } => prop_assert!(is_open(now) && is_open(closes - 1)),
            WindowState::Closed { opens } => {
                prop_assert!(now < opens && is_open(opens) && !is_open(opens - 1));
                prop_assert!((0..8).all(|step| !is_open(now + (opens - now) / 8 * step)));
            }
            other => prop_assert!(false, "{other:?}"),
        }
    }
}
