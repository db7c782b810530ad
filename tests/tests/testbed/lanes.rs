//! How `hack/test` runs areas side by side.

use std::fs;

use pennant_testbed::{Cmd, Signal, eventually, holds, scratch};

fn script(folder: &std::path::Path, text: &str) -> Cmd {
    let text = format!("source hack/lib/tools.sh; source hack/lib/lanes.sh; cd \"$1\"; {text}");
    Cmd::new("bash").args(["-euo", "pipefail", "-c", &text, "bash", &folder.to_string_lossy()])
}

#[test]
fn each_job_runs_once_and_prints_in_one_piece_and_a_failure_stops_only_its_job() {
    let folder = scratch("lanes");
    // Neither `a` nor `b` can end before the other has begun.
    let jobs = r#"
        job() {
          echo "$1 begins"; touch "$1"
          until [[ -e a && -e b ]]; do sleep 0.1; done
          [[ $1 != b ]]
          echo "$1 ends"
        }
        lane . job a b c d & lane . job a b c d & wait"#;
    let printed = script(&folder, jobs).ok();
    for job in ["a", "c", "d"] {
        assert_eq!(printed.matches(&format!(" s\n{job} begins\n{job} ends\n")).count(), 1, "{printed}");
    }
    assert!(printed.contains("b: FAILED with status 1") && !printed.contains("b ends"), "{printed}");
    assert_eq!(fs::read_to_string(folder.join("failed")).unwrap(), "b\n");
}

#[test]
fn a_run_that_is_ended_shows_its_unfinished_jobs_and_ends_them() {
    let folder = scratch("lanes");
    let jobs = r#"
        job() { echo "so far"; sh -c 'echo $$ >new; mv new pid; exec sleep 1000'; }
        trap 'stop_lanes .' EXIT
        lane . job slow & wait"#;
    let run = script(&folder, jobs).spawn("lanes");
    let pid = eventually("the job runs", || fs::read_to_string(folder.join("pid")));
    run.signal(Signal::TERM);
    run.wait_exit();
    assert!(run.logs().contains("slow: unfinished\nso far"), "{}", run.logs());
    eventually("the job has ended", || {
        let command = fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default();
        holds(!command.starts_with(b"sleep"), &pid)
    });
}
