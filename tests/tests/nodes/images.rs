//! The images that the nodes run. Nothing is ever pulled.

use pennant_testbed::{Api, Cmd, Role, pennant_binary, repo, scratch, tool};

const REPOSITORY: &str = "registry.fleet.test/pennant";
/// Sleeps when given no command. It is the pod sandbox, the workload, and an image in which no agent can start.
pub const BUSYBOX: &str = "registry.fleet.test/busybox:1";

const PACK_BUSYBOX: &str = r#"set -e
source hack/lib/oci.sh
install -D "$1" "$2/rootfs/bin/busybox"
for applet in cat httpd nslookup rm sh sleep tar tty; do ln -s busybox "$2/rootfs/bin/$applet"; done
write_image "$2/rootfs" "$3" "$4" '{"User":"65532","Env":["PATH=/bin"],"Cmd":["sleep","2147483647"]}' "$2/image.tar""#;

pub fn pennant_image(tag: &str) -> String {
    format!("{REPOSITORY}:{tag}")
}

/// The archive of `hack/image` for the binary under test, tagged `one`.
pub fn pack_pennant() -> String {
    let folder = scratch("image").display().to_string();
    let binary = format!("{folder}/pennant");
    let archive = format!("{folder}/image.tar");
    // A debug binary's symbols only make packing slow.
    Cmd::new(tool("strip")).args(["-o", &binary, &pennant_binary().to_string_lossy()]).ok();
    Cmd::new(repo("hack/image")).args(["--binary", &binary, "--tag", &pennant_image("one"), "--output", &archive]).ok();
    archive
}

pub fn pack_busybox() -> String {
    let folder = scratch("image").display().to_string();
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let busybox = tool("busybox").display().to_string();
    Cmd::new("bash").args(["-c", PACK_BUSYBOX, "bash", &busybox, &folder, BUSYBOX, architecture]).ok();
    format!("{folder}/image.tar")
}

/// `helm install --wait` of an operator's chart with the image `one`.
pub fn helm_install(cluster: &Api, role: Role) -> Cmd {
    let name = role.name();
    let image = format!("--set=image.repository={REPOSITORY},image.tag=one");
    cluster.helm([
        "install",
        &name,
        &format!("helm/{name}"),
        "-n",
        role.namespace(),
        "--create-namespace",
        "--wait",
        &image,
    ])
}
