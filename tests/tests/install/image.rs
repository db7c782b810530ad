//! The archive of `hack/image`. The test binary `nodes` runs it.

use std::{fs, path::Path};

use pennant_testbed::*;
use serde_json::Value;

/// Any binary does for these tests, and a small one packs quickly.
fn with_pinned_helm(args: &[&str]) -> Cmd {
    Cmd::new(repo("hack/image")).args(["--binary", &tool("true").to_string_lossy()]).args(args)
}

fn image(args: &[&str]) -> Cmd {
    with_pinned_helm(&["--helm", &tool("true").to_string_lossy()]).args(args)
}

/// A file with the header of a program for this machine field of ELF.
fn program_for(machine: u8) -> String {
    let mut header = *b"\x7fELF................";
    header[18] = machine;
    let path = scratch("program").join("program");
    fs::write(&path, header).unwrap();
    path.display().to_string()
}

const AMD64: u8 = 0x3e;
const ARM64: u8 = 0xb7;

#[test]
fn the_image_has_the_pinned_helm_and_its_licence() {
    let rootfs = scratch("image").join("rootfs");
    with_pinned_helm(&["--rootfs", &rootfs.to_string_lossy()]).ok();
    let tools = read("hack/lib/tools.sh");
    let version = tools.lines().find_map(|line| line.strip_prefix("HELM_VERSION=")).unwrap();
    let said = Cmd::new(rootfs.join("usr/local/bin/helm")).args(["version", "--short"]).ok();
    assert!(said.starts_with(&format!("v{version}+")), "{said}");
    assert!(fs::read_to_string(rootfs.join("usr/share/licenses/helm/LICENSE")).unwrap().contains("Apache License"));
}

#[test]
fn a_helm_that_does_not_match_its_checksum_is_neither_packed_nor_kept() {
    let mirror = scratch("mirror");
    let cache = scratch("cache");
    let fill = r#"source hack/lib/tools.sh; source hack/lib/helm.sh; cd "$1"; mkdir linux-64
        touch "linux-64/kubernetes-helm-$HELM_VERSION-$HELM_CONDA_BUILD.conda" "helm-v$HELM_VERSION-linux-arm64.tar.gz""#;
    Cmd::new("bash").args(["-euc", fill, "bash", &mirror.to_string_lossy()]).ok();
    let url = format!("file://{}", mirror.display());
    let files = |folder: &Path| Cmd::new("find").args([&*folder.to_string_lossy(), "-type", "f"]).ok();
    for machine in [AMD64, ARM64] {
        let build =
            with_pinned_helm(&["--binary", &program_for(machine), "--output", &format!("{}/image", cache.display())]);
        let refusal =
            build.env("XDG_CACHE_HOME", &cache).env("PENNANT_CONDA_URL", &url).env("PENNANT_HELM_URL", &url).fails();
        assert!(refusal.contains("does not match its checksum"), "{refusal}");
        assert_eq!(files(&cache), "");
    }
}

#[test]
fn the_image_is_reproducible_and_set_up_like_the_dockerfile() {
    let [first, second] = [(); 2].map(|()| scratch_file("image.tar", ""));
    for archive in [&first, &second] {
        image(&["--tag", "registry.example.com:5000/team/pennant:1", "--output", archive]).ok();
    }
    assert!(fs::read(&first).unwrap() == fs::read(&second).unwrap());

    let entry = |name: &str| serde_json::from_str::<Value>(&Cmd::new("tar").args(["-xOf", &first, name]).ok()).unwrap();
    let blob = |of: &Value| entry(&format!("blobs/{}", of["digest"].as_str().unwrap().replace(':', "/")));
    let listed = &entry("index.json")["manifests"][0];
    assert_eq!(listed["annotations"]["io.containerd.image.name"], "registry.example.com:5000/team/pennant:1");
    let config = &blob(&blob(listed)["config"])["config"];
    assert_eq!(config["User"], "65532:65532");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let last_stage = format!(
        "USER {}\nENV {} {}\nENTRYPOINT {}\n",
        text(&config["User"]),
        text(&config["Env"][0]),
        text(&config["Env"][1]),
        config["Entrypoint"]
    );
    assert!(read("Dockerfile").ends_with(&last_stage), "{last_stage}");
}

#[test]
fn wrong_arguments_are_named_and_write_nothing() {
    let archive = scratch("refused").join("image.tar");
    let refusal = |args: &[&str]| image(&["--output", &archive.to_string_lossy()]).args(args).fails();
    assert!(refusal(&["--tag", "Pennant"]).contains("--tag Pennant is not NAME:TAG"));
    assert!(refusal(&["--tag"]).contains("--tag needs a value"));
    assert!(refusal(&["--binary", "LICENSE"]).contains("LICENSE is not a Linux binary"));
    assert!(refusal(&["--binary", "absent"]).contains("absent is not a file"));
    assert!(refusal(&["--helm", "absent"]).contains("absent is not a file"));
    assert!(refusal(&["--binary", &program_for(AMD64), "--helm", &program_for(ARM64)]).contains("is for arm64, and"));
    assert!(refusal(&["--push"]).contains("unknown argument --push"));
    assert!(!archive.exists());
}
