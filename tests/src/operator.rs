//! `pennant hub`, `agent`, `gateway` or `dns` as a local process, with the rights of its real ServiceAccount and no more.

use std::{
    env, fs,
    io::{Read, Write},
    mem,
    net::TcpStream,
    ops::Deref,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Cluster, Cmd, Process,
    failure::{self, WatchedOperator},
    free_port, pennant_binary, scratch_file,
};

const HTTP_FLAG: &str = "--http-addr=";
/// Set on a machine that is so overloaded that an API server can be silent for as long as a Lease lasts.
const OVERLOADED: &str = "PENNANT_OVERLOADED";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Hub,
    Agent,
    Gateway,
    Dns,
}

impl Role {
    pub fn command(self) -> &'static str {
        match self {
            Self::Hub => "hub",
            Self::Agent => "agent",
            Self::Gateway => "gateway",
            Self::Dns => "dns",
        }
    }

    pub fn namespace(self) -> &'static str {
        match self {
            Self::Hub | Self::Gateway => "pennant-system",
            Self::Agent => "pennant-agent",
            Self::Dns => "pennant-dns",
        }
    }

    /// The name of its ServiceAccount, its Deployment and its leader Lease.
    pub fn name(self) -> String {
        format!("pennant-{}", self.command())
    }
}

/// A flag that opens `/healthz`, `/readyz` and `/metrics` on a free port, for [`Operator::http`].
pub fn http_flag() -> String {
    format!("{HTTP_FLAG}127.0.0.1:{}", free_port())
}

/// Derefs to its [`Process`], for `stop`, `kill`, `pause`, `resume`, `logs`, `rss` and `cpu_time`.
///
/// If it ends by itself, the tests that use its cluster fail, unless they say [`Process::wait_exit`] or
/// [`Self::may_lose_its_lease`].
pub struct Operator {
    supervised: Arc<Supervised>,
    role: Role,
    cluster: Cluster,
    kubeconfig: String,
    binary: Mutex<PathBuf>,
    env: Mutex<Vec<(String, String)>>,
    flags: Mutex<Vec<String>>,
    /// The kubeconfig's `cluster`, where that is not the API server itself.
    route: Mutex<Option<Value>>,
}

/// The part of an operator that other threads look at.
struct Supervised {
    process: Process,
    may_lose_its_lease: AtomicBool,
    /// It runs because it was revived, with a token that may be void by now.
    is_revived: Mutex<bool>,
}

impl Supervised {
    fn has_lost_its_lease(&self) -> bool {
        let has_failed = self.process.unexpected_exit().is_some_and(|status| status.code() == Some(1));
        has_failed && self.process.ended_with("could not renew the Lease")
    }

    fn revive(&self) {
        let mut is_revived = self.is_revived.lock();
        if self.has_lost_its_lease() {
            self.process.start();
            *is_revived = true;
        }
    }

    fn death(&self) -> Option<String> {
        let _no_revival_meanwhile = self.is_revived.lock();
        let status = self.process.unexpected_exit()?;
        let mut death = format!("{} died unexpectedly, with {status}", self.process.name());
        if self.has_lost_its_lease() {
            if self.may_lose_its_lease.load(Ordering::SeqCst) {
                return None;
            }
            death += &format!("; it lost its Lease, which {OVERLOADED}=1 allows on an overloaded machine");
        }
        Some(format!("{death}:\n{}", failure::tail(&self.process.logs())))
    }
}

impl Cluster {
    /// Starts an operator whose manifests are installed. Starting a second one gives a standby replica.
    #[track_caller]
    pub fn run(&self, role: Role, flags: &[&str]) -> Operator {
        self.run_binary(pennant_binary(), role, flags)
    }

    /// [`Self::run`] with another build of `pennant`.
    #[track_caller]
    pub fn run_binary(&self, binary: &Path, role: Role, flags: &[&str]) -> Operator {
        let process = Process::new(&format!("{}-{}", self.name(), role.name()), Cmd::new(binary));
        let log = process.log_file().to_owned();
        let supervised =
            Arc::new(Supervised { process, may_lose_its_lease: AtomicBool::new(false), is_revived: Mutex::new(false) });
        let watched = Arc::downgrade(&supervised);
        self.operators.add(WatchedOperator { log, death: Box::new(move || watched.upgrade()?.death()) });
        let operator = Operator {
            supervised,
            role,
            cluster: self.clone(),
            kubeconfig: scratch_file("kubeconfig", ""),
            binary: Mutex::new(binary.to_owned()),
            env: Mutex::default(),
            flags: Mutex::default(),
            route: Mutex::default(),
        };
        if env::var_os(OVERLOADED).is_some() {
            operator.may_lose_its_lease();
        }
        operator.set_flags(flags);
        operator.start();
        operator
    }
}

impl Operator {
    /// For a test that takes its API server or its rights away for long. The operator then exits, and from now on it is
    /// started again as a kubelet would do. Any other death still fails the test.
    pub fn may_lose_its_lease(&self) {
        if self.supervised.may_lose_its_lease.swap(true, Ordering::SeqCst) {
            return;
        }
        let watched = Arc::downgrade(&self.supervised);
        thread::spawn(move || {
            loop {
                thread::sleep(Duration::from_millis(500));
                let Some(supervised) = watched.upgrade() else { return };
                supervised.revive();
            }
        });
    }

    /// Replaces the binary for the next start.
    pub fn set_binary(&self, binary: &Path) {
        *self.binary.lock() = binary.to_owned();
    }

    /// Replaces the added environment variables for the next start.
    pub fn set_env(&self, variables: &[(&str, &str)]) {
        *self.env.lock() = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    }

    /// Replaces the flags for the next start.
    pub fn set_flags(&self, flags: &[&str]) {
        *self.flags.lock() = flags.iter().map(|flag| flag.to_string()).collect();
    }

    /// From the next start on, it reaches its cluster at another address, with a certificate of this CA.
    pub fn route(&self, server: &str, ca: &str) {
        *self.route.lock() = Some(json!({"server": server, "certificate-authority": scratch_file("ca.crt", ca)}));
    }

    /// Starts it with a new token, unless it runs. After a kill it first waits out its old Lease, as a pod would.
    #[track_caller]
    pub fn start(&self) {
        self.assert_has_not_died();
        let is_revived = mem::take(&mut *self.supervised.is_revived.lock());
        if is_revived {
            self.kill();
        }
        let token = self.cluster.token(self.role.namespace(), &self.role.name());
        let mut kubeconfig = self.cluster.kubeconfig_for(&token);
        kubeconfig["contexts"][0]["context"]["namespace"] = self.role.namespace().into();
        if let Some(route) = self.route.lock().clone() {
            kubeconfig["clusters"][0]["cluster"] = route;
        }
        fs::write(&self.kubeconfig, kubeconfig.to_string()).expect("a scratch file");
        let command = Cmd::new(self.binary.lock().clone())
            .args([self.role.command(), "--kubeconfig", &self.kubeconfig])
            .args(self.flags.lock().clone());
        let command = self.env.lock().iter().fold(command, |command, (name, value)| command.env(name, value));
        self.supervised.process.set_command(command);
        self.supervised.process.start();
    }

    #[track_caller]
    fn assert_has_not_died(&self) {
        if let Some(death) = self.supervised.death() {
            panic!("{death}");
        }
    }

    /// Kills it if it runs, and starts it so that it leads at once.
    #[track_caller]
    pub fn restart(&self) {
        self.kill();
        self.cluster.try_delete("lease", self.role.namespace(), &self.role.name()).ok();
        self.start();
    }

    /// The status and body of a GET. The operator needs an [`http_flag`].
    pub fn http(&self, path: &str) -> Result<(u16, String), String> {
        let address = self.flags.lock().iter().find_map(|flag| flag.strip_prefix(HTTP_FLAG).map(str::to_owned));
        let address = address.expect("the operator was started without http_flag()");
        let exchange = || {
            let mut stream = TcpStream::connect(&address)?;
            stream.set_read_timeout(Some(Duration::from_secs(30)))?;
            stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer).map(|_| answer)
        };
        let answer = exchange().map_err(|error| error.to_string())?;
        let code = answer.split(' ').nth(1).and_then(|code| code.parse().ok());
        match (code, answer.split_once("\r\n\r\n")) {
            (Some(code), Some((_head, body))) => Ok((code, body.to_owned())),
            _ => Err(answer),
        }
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.supervised.process
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.assert_has_not_died();
        }
    }
}
