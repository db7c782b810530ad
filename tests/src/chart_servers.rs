//! A chart repository that Helm indexes, and a real OCI registry, both on loopback.

use std::{collections::BTreeMap, fs, net::TcpStream, path::PathBuf};

use serde_json::json;

use crate::{
    Authority, Cmd, Process, Reply, WebServer, eventually, find_tool, free_port, scratch, scratch_file, skip, tool,
};

/// The login of both servers.
pub const CHART_USER: &str = "reader";
pub const CHART_PASSWORD: &str = "correct-horse";
/// The registry takes only bcrypt. This is that password at the lowest cost.
const PASSWORD_HASH: &str = "$2b$04$abcdefghijklmnopqrstuuPoaPXzWjiVz4HaNq2LJXksWbO79E.S6";

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Open,
    /// TLS with a private authority, and a login.
    Locked,
}

pub struct ChartRepository {
    pub server: WebServer,
    pub folder: PathBuf,
    /// The keys of a Secret for `secretRef`.
    pub login: BTreeMap<&'static str, String>,
}

impl ChartRepository {
    pub fn start(guard: Guard) -> Self {
        let authority = Authority::new("charts");
        let folder = scratch("repository");
        let served = folder.clone();
        let server = WebServer::start(Some(&authority).filter(|_| guard == Guard::Locked), move |visit| {
            if guard == Guard::Locked && !visit.is_by(CHART_USER, CHART_PASSWORD) {
                return Reply::status(401);
            }
            let file = visit.path.strip_prefix("/charts/").and_then(|name| fs::read(served.join(name)).ok());
            file.map_or(Reply::status(404), Reply::File)
        });
        Self { server, folder, login: login(&authority) }
    }

    pub fn url(&self) -> String {
        format!("{}/charts", self.server.url)
    }

    /// Adds or replaces a packaged chart, and indexes the repository again.
    pub fn publish(&self, file_name: &str, archive: &[u8]) {
        fs::write(self.folder.join(file_name), archive).expect("a writable folder");
        Cmd::new(tool("helm")).args(["repo", "index", self.folder.to_str().expect("a plain path")]).ok();
    }
}

pub struct ChartRegistry {
    /// With the port.
    pub host: String,
    /// The keys of a Secret for `secretRef`.
    pub login: BTreeMap<&'static str, String>,
    pub process: Process,
    push_flags: Vec<String>,
}

impl ChartRegistry {
    /// Skips the test if Debian's `docker-registry` is not installed.
    pub fn start(guard: Guard) -> Option<Self> {
        let Some(program) = find_tool("docker-registry") else {
            skip("docker-registry is not installed; hack/test installs it where there is apt");
            return None;
        };
        let authority = Authority::new("registry");
        let host = format!("127.0.0.1:{}", free_port());
        let storage = json!({"filesystem": {"rootdirectory": scratch("registry")}});
        let mut config = json!({"version": "0.1", "storage": storage, "http": {"addr": host}});
        let mut push_flags = vec!["--plain-http".to_owned()];
        if guard == Guard::Locked {
            let issued = authority.issue(&["127.0.0.1"]);
            config["http"]["tls"] =
                json!({"certificate": scratch_file("tls.crt", issued.pem), "key": scratch_file("tls.key", issued.key)});
            let users = scratch_file("htpasswd", format!("{CHART_USER}:{PASSWORD_HASH}\n"));
            config["auth"] = json!({"htpasswd": {"realm": "charts", "path": users}});
            push_flags = vec![
                format!("--ca-file={}", scratch_file("ca.crt", authority.pem())),
                format!("--username={CHART_USER}"),
                format!("--password={CHART_PASSWORD}"),
            ];
        }
        let config = scratch_file("registry.yaml", config.to_string());
        // Newer registries would send traces to a collector.
        let process = Cmd::new(program).args(["serve", &config]).env("OTEL_TRACES_EXPORTER", "none").spawn("registry");
        eventually("the registry to listen", || {
            process.assert_running();
            TcpStream::connect(&host)
        });
        Some(Self { host, login: login(&authority), process, push_flags })
    }

    pub fn url(&self) -> String {
        format!("oci://{}/charts", self.host)
    }

    /// Returns the digest of the manifest.
    pub fn push(&self, archive: &[u8]) -> String {
        let file = scratch_file("chart.tgz", archive);
        let pushed = Cmd::new(tool("helm")).args(["push", &file, &self.url()]).args(&self.push_flags).run();
        let said = pushed.stdout + &pushed.stderr;
        said.lines()
            .find_map(|line| line.strip_prefix("Digest: "))
            .unwrap_or_else(|| panic!("helm push: {said}"))
            .into()
    }
}

fn login(authority: &Authority) -> BTreeMap<&'static str, String> {
    [("username", CHART_USER.into()), ("password", CHART_PASSWORD.into()), ("ca.crt", authority.pem())].into()
}
