//! `pennant status` for a placement: once, for scripts, and as a watch.

use pennant_testbed::{Cmd, Process, eventually, find_tool, pennant_binary, simulated::State, skip};
use serde_json::{Value, json};

use crate::{played::mute_group, scene::*};

fn status(arguments: &[&str]) -> Cmd {
    hub().pennant(["status"]).args(arguments)
}

fn as_json(command: Cmd) -> Value {
    serde_json::from_str(&command.args(["-o", "json"]).ok()).unwrap()
}

fn watch(name: &str) -> Process {
    status(&[name, "--watch"]).spawn("status")
}

/// The words of each line, with one space between them.
fn squeezed(text: &str) -> String {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

#[test]
fn it_shows_which_clusters_are_at_which_revision_and_why_some_are_not_available() {
    group("shown", 4);
    let placed = place("shown", for_group("shown", "1", json!({"maxUnavailable": 2})));
    let first = revision(&placed.ready());
    status(&["shown", "--check"]).ok();
    status(&["--clusters=group=shown", "--check"]).ok();

    ["shown-1", "shown-2"].iter().for_each(|cluster| SIMULATED.set(cluster, State::Sick));
    placed.has_problems(&[("shown-1", "Unavailable"), ("shown-2", "Unavailable")]);
    let sick = squeezed(&status(&["shown", "--unhealthy"]).ok());
    for words in ["2/4", "Unavailable shown-1, shown-2\n", "placement/shown on shown-1, shown-2 Unavailable 0 of 1"] {
        assert!(sick.contains(words) && !sick.contains("shown-0"), "{words} in {sick}");
    }
    assert_eq!(status(&["shown", "--check"]).run().code, 1);
    assert_eq!(status(&["--clusters=group=shown", "--check"]).run().code, 1);
    status(&["shown", "--check", "--clusters=pennant.dev/cluster=shown-0"]).ok();
    assert!(status(&["shown", "--check", "--clusters=group=shwon"]).fails().contains("no cluster matches"));
    let fleet = as_json(status(&["--clusters=group=shown", "--unhealthy"]));
    assert_eq!((&fleet["ready"], &fleet["clusters"]), (&json!(false), &json!([])), "{fleet:#}");
    assert_eq!(fleet["placements"][0]["problems"][1]["cluster"], "shown-2");

    ["shown-1", "shown-2"].iter().for_each(|cluster| SIMULATED.set(cluster, State::Healthy));
    placed.ready();
    let second = placed.release("broken");
    placed.has_problems(&[("shown-0", "Unavailable"), ("shown-1", "Unavailable")]);
    let shown = as_json(status(&["shown"]))["placement"].take();
    let seen = shown["clusters"].as_array().unwrap().iter();
    let seen: Vec<_> = seen.map(|cluster| json!([cluster["revision"], cluster["number"], cluster["state"]])).collect();
    let new = json!([second, 2, "Unavailable"]);
    let old = json!([first, 1, "Available"]);
    assert_eq!(seen, [new.clone(), new, old.clone(), old]);
    assert_eq!((&shown["stages"][0]["updated"], &shown["stages"][0]["done"]), (&json!(2), &json!(0)));
}

#[test]
fn a_watch_ends_with_the_rollout_and_its_exit_status_tells_how() {
    mute_group("watched", 1);
    let placed = place("watched", for_group("watched", "1", json!({})));
    let completing = watch("watched");
    completing.wait_log("watched RollingOut");
    assert_eq!(status(&["watched", "--watch", "--timeout=1s"]).run().code, 5);
    SIMULATED.set("watched-0", State::Healthy);
    assert_eq!(completing.wait_exit().code(), Some(0));
    let log = completing.logs();
    assert!(log.contains("1/1 Complete") && log.trim_end().ends_with("available on 1 cluster"), "{log}");
    assert!(!log.contains('\u{1b}'), "{log:?}");

    let manifests = [config_map("default", "watched", "broken")];
    placed.change(json!({"manifests": manifests, "rollout": {"progressDeadline": "1s"}}));
    let stalled = status(&["watched", "--watch", "-o", "json"]).run();
    let last: Value = serde_json::from_str(stalled.stdout.lines().last().unwrap()).unwrap();
    assert_eq!((stalled.code, &last["placement"]["reason"]), (1, &json!("ProgressDeadlineExceeded")), "{stalled}");

    SIMULATED.set("watched-0", State::Mute);
    hub().pennant(["rollback", "watched"]).ok();
    let returning = watch("watched");
    returning.wait_log("revision 2 is rolled back to 1");
    returning.assert_running();
    SIMULATED.set("watched-0", State::Healthy);
    assert_eq!(returning.wait_exit().code(), Some(4));
    assert!(status(&["watched-0", "--watch"]).fails().contains("is a cluster"));
}

#[test]
fn each_stage_has_a_bar_and_a_frozen_cluster_is_shown() {
    group("barred", 3);
    let stage = |name: &str, cluster: &str, approval: &str| json!({"name": name, "clusterSelector": labelled("pennant.dev/cluster", cluster), "approval": approval});
    let placed = place("barred", for_group("barred", "1", json!({})));
    let first = revision(&placed.ready());
    let stages = [stage("canary", "barred-0", "Automatic"), stage("prod", "barred-1", "Manual")];
    placed.change(json!({"rollout": {"stages": stages}}));
    hub().pennant(["freeze", "barred-2"]).ok();
    placed.release("2");
    placed.says("AwaitingApproval", "");
    placed.has_problems(&[("barred-2", "Frozen")]);

    let shown = squeezed(&status(&["barred"]).ok());
    for words in [
        format!("canary {} 1/1 Complete", "█".repeat(20)),
        format!("prod {} 0/1 AwaitingApproval", "░".repeat(20)),
        format!("1 ({first}) Frozen barred-2"),
        "pennant approve barred prod".into(),
    ] {
        assert!(shown.contains(&words), "{words} in {shown}");
    }
    status(&["barred", "--check", "--clusters=pennant.dev/cluster=barred-0"]).ok();
    assert_eq!(status(&["barred", "--check", "--clusters=pennant.dev/cluster=barred-1"]).run().code, 1);
    let fleet = squeezed(&status(&["--clusters=group=barred", "--unhealthy"]).ok());
    assert!(fleet.contains("1 cluster frozen") && fleet.contains("cluster/barred-2 Frozen"), "{fleet}");
    assert!(!fleet.contains("barred-0 True"), "{fleet}");
}

#[test]
fn whoever_may_read_only_placements_sees_the_bars() {
    group("glimpsed", 2);
    place("glimpsed", for_group("glimpsed", "1", json!({}))).ready();
    hub().kubectl(["create", "clusterrole", "glimpse", "--verb=list,watch", "--resource=crp"]).ok();
    hub().kubectl(["create", "clusterrolebinding", "glimpse", "--clusterrole=glimpse", "--user=glimpse"]).ok();
    let user = hub().as_user("glimpse", &[]);
    eventually("the binding is in force", || user.try_list("crp", "", ""));
    let shown = user.pennant(["status", "glimpsed", "--check"]).ok();
    assert!(shown.contains("2/2") && shown.contains("right to list Works"), "{shown}");
    assert!(user.pennant(["status", "glimpsed", "--watch"]).ok().contains("2/2 Complete"));
}

#[test]
fn on_a_terminal_it_redraws_within_the_screen_and_obeys_no_member() {
    let Some(script) = find_tool("script") else { return skip("`script`, of util-linux, is not installed") };
    mute_group("drawn", 1);
    let placed = place("drawn", for_group("drawn", "1", json!({})));
    placed.at("drawn-0").report("ApplyFailed", &format!("bad\u{1b}]0;title\u{7}\u{9b}2J {}", "long words ".repeat(50)));
    placed.has_problems(&[("drawn-0", "ApplyFailed")]);
    let on_terminal = |flags: &str, no_color: &str| {
        let line = format!("stty cols 60 rows 12; exec {} status drawn {flags}", pennant_binary().display());
        let command = Cmd::new(&script).args(["--quiet", "--return", "--command", &line, "/dev/null"]);
        let command = command.env("KUBECONFIG", hub().kubeconfig()).env("TERM", "xterm").env("SHELL", "/bin/sh");
        if no_color.is_empty() { command } else { command.env("NO_COLOR", no_color) }
    };

    let watching = on_terminal("--watch", "").spawn("status");
    watching.wait_log("! ApplyFailed");
    SIMULATED.set("drawn-0", State::Healthy);
    assert_eq!(watching.wait_exit().code(), Some(0));
    let output = watching.logs();
    assert!(!output.contains("\u{1b}]") && !output.contains(['\u{7}', '\u{9b}']), "{output:?}");
    let (live, last) = output.split_once("\u{1b}[?1049l").expect("the terminal is given back");
    assert!(last.contains("✓") && last.contains("1/1"), "{last:?}");
    let frames: Vec<_> = live.split("\u{1b}[H").skip(1).collect();
    assert!(frames.len() > 1 && frames.iter().all(|frame| frame.matches('\n').count() < 12), "{frames:#?}");
    let after_sequence = |piece: &str| piece.chars().skip_while(|c| !c.is_ascii_alphabetic()).skip(1).count();
    let width = |line: &str| format!("m{line}").split('\u{1b}').map(after_sequence).sum::<usize>();
    assert!(output.lines().all(|line| width(line) <= 60), "{output}");

    let plain = on_terminal("", "1").ok();
    assert!(plain.contains("✓ drawn") && !plain.contains('\u{1b}'), "{plain:?}");
}
