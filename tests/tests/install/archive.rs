//! The release archive, unpacked and used far from the checkout.

use std::{env, fs, path::PathBuf, sync::LazyLock};

use pennant_testbed::*;

use crate::{FLEET, MEMBER, gitops::web_placement};

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let dist = scratch("dist").display().to_string();
    let prefix = scratch("prefix");
    Cmd::new(repo("hack/release")).args(["--binary", &pennant_binary().to_string_lossy(), "--output", &dist]).ok();
    let unpack = r#"cd "$1" && sha256sum --check ./*.sha256 && tar -xzf ./*.tar.gz -C "$2" --strip-components=1"#;
    Cmd::new("sh").args(["-c", unpack, "sh", &dist, &prefix.to_string_lossy()]).ok();
    prefix
});

/// A user's shell, in the prefix and with its programs on `PATH`.
fn shell(script: &str) -> Cmd {
    let tools = ["kubectl", "helm", "sh"].map(|name| tool(name).parent().unwrap().to_owned());
    let path = env::join_paths([PREFIX.join("bin")].iter().chain(&tools)).unwrap();
    let script = format!("set -o pipefail; cd \"$PREFIX\"; {script}");
    Cmd::new(tool("bash")).args(["-ec", &script]).env("PATH", path).env("PREFIX", &*PREFIX)
}

#[test]
fn the_installed_plugin_delivers_manifests_and_shows_their_pods() {
    let manifests = web_placement("packed", "web:1")["spec"]["manifests"].take();
    let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    fs::write(PREFIX.join("app.json"), list.to_string()).unwrap();
    let on_hub = |script: &str| FLEET.hub.aim(shell(script)).ok();

    on_hub("kubectl pennant pack packed -f app.json -n packed --clusters env=prod | kubectl apply -f -");
    FLEET.hub.wait_condition("crp", "", "packed", "Ready");
    let pods = on_hub("kubectl pennant get pods -n packed --clusters env=prod --no-headers");
    assert_eq!(pods.lines().filter(|pod| pod.starts_with(MEMBER) && pod.contains("Running")).count(), 2, "{pods}");
    assert!(on_hub(&format!("pennant status {MEMBER}")).contains(MEMBER));
}

#[test]
fn the_archive_can_install_a_hub() {
    assert!(shell("helm template share/pennant/helm/pennant-hub").ok().contains("kind: Deployment"));
    assert!(shell("kubectl kustomize share/pennant/config/hub").ok().contains("kind: Deployment"));
}

#[test]
fn bash_completes_commands() {
    let bash = "source share/bash-completion/completions/pennant; COMP_WORDS=(pennant hu); COMP_CWORD=1
        _pennant pennant hu pennant || true; echo ${COMPREPLY[*]}";
    assert_eq!(shell(bash).ok(), "hub\n");
}

#[test]
fn kubectl_completes_commands_flags_and_values() {
    for (typed, offered) in [("hu", "hub"), ("hub --http", "--http-addr"), ("hub --log-format j", "json")] {
        let offers = shell(&format!("kubectl __complete pennant {typed}")).ok();
        assert_eq!(offers.lines().filter(|line| !line.starts_with(':')).collect::<Vec<_>>(), [offered]);
    }
}
