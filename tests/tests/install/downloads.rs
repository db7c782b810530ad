//! How the scripts get Kubernetes on a machine with no conda: from release servers, here played on loopback.

use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::symlink,
    path::PathBuf,
    thread,
};

use pennant_testbed::*;
use sha2::{Digest, Sha256};

const BASICS: &str = "awk chmod curl cut dirname gzip mkdir mktemp mv rm sed sha256sum tar tr uname";

fn shell(script: &str) -> Cmd {
    Cmd::new(tool("bash")).args(["-euc", &format!("source hack/lib/tools.sh; {script}")])
}

fn program(name: &str) -> Vec<u8> {
    format!("#!/bin/sh\necho this is {name}\n").into_bytes()
}

fn archive(folder: &str, name: &str) -> Vec<u8> {
    let root = scratch("archive");
    fs::create_dir_all(root.join(folder)).unwrap();
    fs::write(root.join(folder).join(name), program(name)).unwrap();
    let root = root.to_string_lossy();
    Cmd::new("tar")
        .args(["-C", &root, "-czf", &format!("{root}/archive"), if folder.is_empty() { name } else { folder }])
        .ok();
    fs::read(format!("{root}/archive")).unwrap()
}

/// Serves kubectl, etcd, helm and CoreDNS in the layouts of their projects, and a kube-apiserver that fails its checksum.
fn release_server() -> String {
    let facts = shell("echo $KUBERNETES_VERSION $ETCD_VERSION $HELM_VERSION $COREDNS_VERSION $(platform)").ok();
    let [kubernetes, etcd, helm, coredns, platform] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{facts}")
    };
    let sum = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let kubernetes = format!("/v{kubernetes}/bin/{}", platform.replace('-', "/"));
    let etcd_name = format!("etcd-v{etcd}-{platform}");
    let helm_name = format!("helm-v{helm}-{platform}.tar.gz");
    let etcd_archive = archive(&etcd_name, "etcd");
    let helm_archive = archive(platform, "helm");
    let etcd_sums = format!("{}  another.zip\n{}  {etcd_name}.tar.gz\n", sum(b"another"), sum(&etcd_archive));
    let coredns = format!("/v{coredns}/coredns_{coredns}_{}.tgz", platform.replace('-', "_"));
    let coredns_archive = archive("", "coredns");
    let files: HashMap<String, Vec<u8>> = HashMap::from([
        (format!("{kubernetes}/kubectl"), program("kubectl")),
        (format!("{kubernetes}/kubectl.sha256"), sum(&program("kubectl")).into()),
        (format!("{kubernetes}/kube-apiserver"), program("half of kube-apiserver")),
        (format!("{kubernetes}/kube-apiserver.sha256"), sum(&program("kube-apiserver")).into()),
        (format!("/v{etcd}/SHA256SUMS"), etcd_sums.into()),
        (format!("/v{etcd}/{etcd_name}.tar.gz"), etcd_archive),
        (format!("/{helm_name}.sha256sum"), format!("{}  {helm_name}\n", sum(&helm_archive)).into()),
        (format!("/{helm_name}"), helm_archive),
        (
            format!("{coredns}.sha256"),
            format!("{}  {}\n", sum(&coredns_archive), coredns.rsplit('/').next().unwrap()).into(),
        ),
        (coredns, coredns_archive),
    ]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let file = head.first().and_then(|line| files.get(line.split(' ').nth(1)?));
            let status = if file.is_some() { "200 OK" } else { "404 Not Found" };
            let head = format!("HTTP/1.0 {status}\r\n\r\n");
            stream.write_all(&[head.as_bytes(), file.map_or(&[], Vec::as_slice)].concat()).ok();
        }
    });
    url
}

/// Runs scripts on a machine that has only the basics, and returns the folder that it installs into.
fn bare_machine() -> (impl Fn(&str) -> Cmd, PathBuf) {
    let path = scratch("path");
    let cache = scratch("cache");
    let url = release_server();
    for name in BASICS.split(' ') {
        symlink(tool(name), path.join(name)).unwrap();
    }
    let tools = cache.join("pennant/tools");
    let run = move |script: &str| {
        let bare = shell(script).env("PATH", &path).env("XDG_CACHE_HOME", &cache).env("KUBEBUILDER_ASSETS", "");
        ["KUBERNETES", "ETCD", "HELM", "COREDNS"]
            .iter()
            .fold(bare, |bare, name| bare.env(&format!("PENNANT_{name}_URL"), &url))
    };
    (run, tools)
}

#[test]
fn missing_programs_are_downloaded_once() {
    let (run, _) = bare_machine();
    let script = "need_tools kubectl etcd helm coredns; kubectl; etcd; helm; coredns";
    assert_eq!(run(script).ok(), "this is kubectl\nthis is etcd\nthis is helm\nthis is coredns\n");
    assert_eq!(run(script).run().stderr, "");
}

#[test]
fn a_bad_or_missing_download_installs_nothing() {
    let (run, tools) = bare_machine();
    assert!(run("need_tools kube-apiserver").fails().contains("kube-apiserver does not match its checksum"));
    assert!(run("need_tools kube-scheduler").fails().contains("cannot download http://127.0.0.1"));
    assert_eq!(Cmd::new("find").args([&*tools.to_string_lossy(), "-type", "f"]).ok(), "");
}

#[test]
fn programs_in_kubebuilder_assets_are_used() {
    let (run, tools) = bare_machine();
    let assets = scratch("assets");
    symlink(tool("true"), assets.join("etcd")).unwrap();
    let found = run("need_tools etcd; command -v etcd").env("KUBEBUILDER_ASSETS", &assets).ok();
    assert_eq!(PathBuf::from(found.trim()), assets.join("etcd"));
    assert!(!tools.exists());
}
