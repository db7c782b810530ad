//! The guides, as they are typed.

use std::{env, os::unix::fs::symlink, time::Duration};

use pennant_testbed::{Cmd, pennant_binary, read, repo, scratch, tool};

use crate::scene::calm::{FLEET, member};

/// Runs a guide's commands in one shell, and returns what they print. The fleet's `home` stands in for the demo's `us-1`.
fn follow(guide: &str) -> String {
    let text = read(&format!("docs/guides/{guide}.md")).replace("us-1", "home");
    let script: String = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    let programs = scratch("programs");
    for (name, program) in
        [("kubectl-pennant", pennant_binary()), ("kubectl", &tool("kubectl")), ("helm", &tool("helm"))]
    {
        symlink(program, programs.join(name)).unwrap();
    }
    let shell = Cmd::new("bash").args(["-euo", "pipefail", "-c", &format!("cd \"$ROOT\"\n{script}")]);
    let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
    let shell = FLEET.hub.aim(shell).env("KUBECONFIG", FLEET.kubeconfig()).env("PATH", path).env("ROOT", repo(""));
    shell.env("TMPDIR", scratch("guide")).limit(Duration::from_secs(400)).ok()
}

#[test]
fn add_ons_can_be_run_as_the_guide_says() {
    let printed = follow("add-ons");
    for words in ["job.batch/certs-check", "home.example.com", "3/3", "at '/replicas': got string, want integer"] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
    assert!(member().list("deployments", "certs").is_empty());
}

#[test]
fn a_release_can_be_moved_as_the_guide_says() {
    let printed = follow("moving-releases");
    assert!(printed.contains("Deployment: it would be taken over, unchanged"), "{printed}");
    assert_eq!(
        member().get("deployment", "keys", "keys")["metadata"]["annotations"]["deployment.kubernetes.io/revision"],
        "1"
    );
}

#[test]
fn a_release_goes_in_stages_as_the_guide_says() {
    let printed = follow("release-in-stages");
    for words in ["pennant approve store prod", "CrashLoopBackOff", "before: nginx:1.27", "after: nginx:1.28"] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
}

#[test]
fn a_bad_release_can_be_undone_as_the_guide_says() {
    let printed = follow("when-a-release-goes-wrong");
    for words in ["kiosk:missing → kiosk:1", "back on kiosk:1", "ended with 4", "Failed     ProgressDeadlineExceeded"]
    {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
}
