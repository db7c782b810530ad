//! Runs the commands of a guide, as they are typed.

use std::{env, os::unix::fs::symlink, time::Duration};

use crate::{Api, Cmd, pennant_binary, repo, scratch, tool};

impl Api {
    /// One shell, in the checkout, for all `sh` blocks of `text`.
    pub fn follow_guide(&self, text: &str) -> Cmd {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").expect("a closed block").0);
        let script: String = blocks.collect();
        let programs = scratch("programs");
        for (name, program) in
            [("kubectl-pennant", pennant_binary()), ("kubectl", &tool("kubectl")), ("helm", &tool("helm"))]
        {
            symlink(program, programs.join(name)).expect("a scratch file");
        }
        let shell = Cmd::new("bash").args(["-euo", "pipefail", "-c", &format!("cd \"$ROOT\"\n{script}")]);
        let path = format!("{}:{}", programs.display(), env::var("PATH").expect("PATH"));
        let shell = self.aim(shell).env("PATH", path).env("ROOT", repo(""));
        shell.env("TMPDIR", scratch("guide")).limit(Duration::from_secs(400))
    }
}
