//! Proxy settings and credentials that kubectl takes.

use std::fs;

use pennant_testbed::{Authority, Cmd, Relay, repo, scratch_file, yaml};
use serde_json::{Value, json};

use crate::{LONG_AGO, SHARED, assert_says, token_of};

fn status_with_proxy(proxy: &str, no_proxy: &str) -> Cmd {
    SHARED.pennant(["status"]).env("HTTPS_PROXY", proxy).env("NO_PROXY", no_proxy).env("no_proxy", "")
}

fn kubeconfig_of(user: Value) -> String {
    let mut kubeconfig = SHARED.hub.kubeconfig_for("");
    kubeconfig["users"][0]["user"] = user;
    scratch_file("kubeconfig", kubeconfig.to_string())
}

#[test]
fn a_proxy_without_a_scheme_speaks_http() {
    let proxy = Relay::proxy(&SHARED.hub);
    for login in ["", "user:hunter2@"] {
        status_with_proxy(&format!("{login}127.0.0.1:{}", proxy.port), "").ok();
        assert_eq!(proxy.asked.lock().drain(..).next(), Some(format!("127.0.0.1:{}", SHARED.hub.port())));
    }
}

#[test]
fn a_proxy_setting_that_cannot_be_used_is_named_with_its_fix() {
    let proxy = Relay::proxy(&SHARED.hub);
    for (no_proxy, cause) in [("localhost,127.0.0.1,", "is empty"), ("127.0.0.1,<local>", "<local>")] {
        let error = status_with_proxy(&proxy.url("http"), no_proxy).fails();
        ["NO_PROXY", cause, "keep only host names"].iter().for_each(|words| assert_says(&error, words));
    }
    for scheme in ["socks4://", "http:// "] {
        let error = status_with_proxy(&format!("{scheme}user:hunter2@127.0.0.1:{}", proxy.port), "").fails();
        assert!(
            error.contains("HTTPS_PROXY") && error.contains("http://HOST") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_version_1_client_certificate_is_named_with_its_fix() {
    let certificate = repo("tests/fixtures/version-1-client.crt");
    let key = scratch_file("client.key", Authority::new("any").issue(&["any"]).key);
    let kubeconfig = kubeconfig_of(json!({"client-certificate": certificate, "client-key": key}));
    let error = SHARED.pennant(["status", "--kubeconfig", &kubeconfig]).fails();
    ["client-certificate is X.509 version 1", "-extfile"].iter().for_each(|words| assert_says(&error, words));
}

/// How often `pennant status` runs a plugin that gives the administrator's token with this expiry.
fn plugin_runs(expiry: Value) -> usize {
    let version = "client.authentication.k8s.io/v1";
    let admin = yaml(&fs::read_to_string(SHARED.hub.kubeconfig()).unwrap());
    let status = json!({"token": token_of(&admin), "expirationTimestamp": expiry});
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string();
    let runs = scratch_file("runs", "");
    let args = ["-c", r#"echo >>"$1"; echo "$2""#, "sh", &runs, &credential];
    let exec = json!({"apiVersion": version, "command": "sh", "args": args, "interactiveMode": "Never"});
    SHARED.pennant(["status", "--kubeconfig", &kubeconfig_of(json!({"exec": exec}))]).ok();
    fs::read_to_string(runs).unwrap().len()
}

#[test]
fn an_exec_plugin_runs_again_only_when_its_token_expires() {
    let in_an_hour = (chrono::Utc::now() + chrono::TimeDelta::hours(1)).to_rfc3339();
    assert_eq!([plugin_runs(json!(in_an_hour)), plugin_runs(Value::Null)], [1, 1]);
    assert!(plugin_runs(json!(LONG_AGO)) > 1);
}
