//! What survives the end of an agent: renders, and how far hooks have got.

use std::{fs, os::unix::fs::PermissionsExt};

use pennant_testbed::{eventually, holds, scratch, tool};
use serde_json::json;

use crate::{
    hooks::{chart, set_state},
    parts::*,
    scene::{FLEET, Placed},
};

/// One test, since it has the agent of `home` to itself.
#[test]
fn a_restart_repeats_no_hook_and_no_render_and_a_deadly_render_is_given_up() {
    let home = FLEET.member("home");
    let placed = Placed { member: home, ..Placed::new("restarted") };
    let chart = chart("restarted", &["pre-install"]).template("a", config_map("a", "{{ randAlphaNum 9 }}"));
    let mark = home.audit_mark();
    placed.apply(json!({"charts": [placed.entry(&chart, json!({"values": {"task": "running"}}))]}));
    home.wait_for("job", "restarted", "hook-pre-install", |job| job["status"]["active"] == 1);
    home.agent.stop();
    let pod = home.list("pods", "restarted")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    set_state(placed, "job-name", "manual");
    home.patch("pod", "restarted", &format!("{pod}/status"), &json!({"status": {"phase": "Succeeded"}}));
    home.agent.start();
    placed.ready();
    let password = placed.get("configmap", "a")["data"].take();

    // A Helm that never ends, and counts its starts.
    let folder = scratch("helm");
    let (helm, starts) = (folder.join("helm"), folder.join("starts"));
    let script = format!(
        "#!/bin/sh\ncase $2 in restarted) echo >>{}; exec sleep 50;; esac\nexec {} \"$@\"\n",
        starts.display(),
        tool("helm").display()
    );
    fs::write(&helm, script).unwrap();
    fs::set_permissions(&helm, fs::Permissions::from_mode(0o755)).unwrap();
    home.agent.set_flags(&["--helm", helm.to_str().unwrap()]);
    home.agent.stop();
    home.delete("configmap", "restarted", "a");
    home.agent.start();
    assert_eq!(home.wait_exists("configmap", "restarted", "a")["data"], password);
    assert_eq!(hook_writes(home, mark, "restarted"), ["+hook-pre-install"]);
    assert!(!starts.exists());

    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))]}));
    let count = || fs::read(&starts).unwrap_or_default().len();
    for start in 1..=3 {
        eventually("Helm is started", || holds(count() == start, count()));
        home.agent.restart();
    }
    placed.says("RenderFailed", "the agent stopped 3 times while it rendered this chart");
    assert_eq!((count(), placed.get("configmap", "a")["data"].take()), (3, password));
}
