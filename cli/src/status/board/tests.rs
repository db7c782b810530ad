use console::strip_ansi_codes;
use serde_json::{Value, json};

use super::*;
use crate::status::rollout::{ClusterState, tests::Scene};

fn draw(scene: &Scene, width: usize, height: usize) -> Vec<String> {
    Board::still(&scene.rollout(), Size { width, height }).lines()
}

/// As many stages and problems as a status holds, with the worst that a member can say.
fn crowded() -> Scene {
    let mut scene = Scene::new(300);
    (0..50).for_each(|cluster| scene.deliver(cluster, ClusterState::Unavailable));
    let stage = |number: usize| {
        let state = ["Complete", "RollingOut", "Pending"][(number.cmp(&20) as i8 + 1) as usize];
        let name = format!("stage-{number}-{}", "long".repeat(12));
        json!({"name": name, "state": state, "selected": 9, "updated": 5, "applied": 5, "available": 7})
    };
    let problem = |number: usize| {
        let message = format!("{number} \u{1b}]0;title\u{7}\u{9b}2J\r\n\u{202e}{}", "漢字".repeat(90));
        json!({"cluster": format!("c{number}"), "reason": "Unavailable", "message": message})
    };
    scene.placement["status"]["stages"] = (0..33).map(stage).collect::<Value>();
    scene.placement["status"]["problems"] = (0..50).map(problem).collect::<Value>();
    scene
}

#[test]
fn the_picture_fits_any_terminal_and_holds_no_control_character() {
    for scene in [Scene::new(3), crowded()] {
        for (width, height) in [(1, 1), (9, 4), (39, 11), (79, 23), (200, 60)] {
            let lines = draw(&scene, width, height);
            assert!((1..=height).contains(&lines.len()), "{lines:#?}");
            for line in &lines {
                assert!(measure_text_width(line) <= width, "{width}: {line}");
                assert!(!line.contains("\u{1b}]"), "{line:?}");
                assert!(!strip_ansi_codes(line).contains(|c: char| c.is_control() || c == '\u{202e}'), "{line:?}");
            }
        }
    }
}

#[test]
fn a_crowded_picture_keeps_the_present_stage_and_counts_what_it_leaves_out() {
    let text = strip_ansi_codes(&draw(&crowded(), 79, 23).join("\n")).into_owned();
    for words in ["▸ stage-20", "other stages", "2 (new)", "! Unavailable on c0", "and 49 more problems"] {
        assert!(text.contains(words), "{words} in\n{text}");
    }
}

#[test]
fn names_that_do_not_fit_are_counted() {
    let names: Vec<_> = (0..12).map(|number| format!("eu-{number}")).collect();
    assert_eq!(fit::names(&names, 20, 2), ["eu-0 eu-1 eu-2 eu-3", "eu-4 eu-5 +6 more"]);
    assert_eq!(fit::names(&names[..2], 9, 1), ["eu-0 eu-1"]);
}
