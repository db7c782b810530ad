//! Runs a program the way a user would, but blind to the user's own clusters and proxies.

use std::{
    ffi::{OsStr, OsString},
    fmt,
    fs::{self, File},
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::{failure, repo, sandbox, wait};

const HIDDEN: [&str; 7] =
    ["KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

/// A command that has not run yet. It runs in the checkout's root.
#[derive(Clone)]
#[must_use = "call ok, fails, run or spawn"]
pub struct Cmd {
    program: PathBuf,
    args: Vec<String>,
    env: Vec<(String, OsString)>,
    input: Vec<u8>,
    limit: Duration,
}

#[derive(Debug)]
pub struct Output {
    /// The exit status, or -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Cmd {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let limit = wait::deadline() + Duration::from_secs(180);
        Self { program: program.into(), args: Vec::new(), env: Vec::new(), input: Vec::new(), limit }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.input = input.as_ref().to_vec();
        self
    }

    /// How long it may run before the test fails.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Runs it, and returns the standard output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        let output = self.run();
        assert!(output.code == 0, "`{self}` failed: {output}");
        output.stdout
    }

    /// Runs it, and returns the standard error of a failure.
    #[track_caller]
    pub fn fails(self) -> String {
        let output = self.run();
        assert!(output.code != 0, "`{self}` should have failed: {output}");
        output.stderr
    }

    #[track_caller]
    pub fn run(&self) -> Output {
        let folder = sandbox::scratch("command");
        let [input, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| folder.join(name));
        fs::write(&input, &self.input).expect("a scratch file");
        let mut command = self.command();
        command.stdin(File::open(input).expect("a scratch file"));
        command.stdout(File::create(&stdout).expect("a scratch file"));
        command.stderr(File::create(&stderr).expect("a scratch file"));
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run `{self}`: {error}"));
        let started = Instant::now();
        while matches!(child.try_wait(), Ok(None)) && started.elapsed() < self.limit {
            thread::sleep(Duration::from_millis(2));
        }
        let late = started.elapsed() >= self.limit && child.kill().is_ok();
        let code = child.wait().ok().and_then(|status| status.code()).unwrap_or(-1);
        let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
        let output = Output { code, stdout: text(stdout), stderr: text(stderr) };
        fs::remove_dir_all(folder).ok();
        assert!(!late, "`{self}` was still running after {:?}: {output}", self.limit);
        output
    }

    /// The plain command, for a test that needs pipes of its own. Its process still ends with this one.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(repo("")).stdin(Stdio::null());
        for name in HIDDEN {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", sandbox::root().join("no-kubeconfig")).env("KUBERC", "off");
        command.env("KUBECACHEDIR", sandbox::root().join("kubectl"));
        for name in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
            command.env(name, sandbox::root().join("helm"));
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        sandbox::confine(&mut command);
        command
    }
}

impl fmt::Display for Cmd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.program.file_name().unwrap_or_default().display(), self.args.join(" "))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit status {}\n{}\n{}", self.code, failure::tail(&self.stdout), failure::tail(&self.stderr))
    }
}
