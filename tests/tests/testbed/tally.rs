//! The closing line of `hack/test`.

use pennant_testbed::{Cmd, scratch_file};

const FINE: &str = "test result: ok. 5 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out; finished in 1.00s\n";

fn tally(output: &str, skips: &str) -> String {
    let script = "source hack/lib/tally.sh; tally \"$@\"";
    let files = [scratch_file("output", output), scratch_file("skips", skips)];
    let printed = Cmd::new("bash").args(["-euo", "pipefail", "-c", script, "bash"]).args(files).ok();
    printed.lines().last().unwrap().to_owned()
}

#[test]
fn the_results_of_all_programs_are_added() {
    assert_eq!(tally(&FINE.repeat(2), ""), "10 passed, 0 failed, 0 skipped");
}

#[test]
fn a_test_that_skipped_counts_once_and_not_as_passed() {
    let skips = "SKIPPED argocd::a: no Lua\nSKIPPED argocd::b: no Lua\nSKIPPED argocd::a: no Lua\n";
    assert_eq!(tally(FINE, skips), "3 passed, 0 failed, 2 skipped");
}

#[test]
fn a_test_that_skipped_a_part_and_then_failed_has_failed() {
    let output = "failures:\n    argocd::a\n\ntest result: FAILED. 4 passed; 1 failed; 0 ignored; 0 measured\n";
    assert_eq!(tally(output, "SKIPPED argocd::a: no Lua\n"), "4 passed, 1 failed, 0 skipped");
}

#[test]
fn a_program_that_crashed_has_failed() {
    let crash = "  process didn't exit successfully: `work-1` (signal: 6, SIGABRT: process abort signal)\n";
    assert_eq!(tally(&format!("{FINE}{crash}"), ""), "5 passed, 1 failed, 0 skipped");
}
