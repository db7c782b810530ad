//! Finds the Kubernetes programs and the `pennant` binary.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crate::{Cmd, repo};

/// A program from `KUBEBUILDER_ASSETS`, `PATH`, or the folder that `hack/test` installs into.
pub fn tool(name: &str) -> PathBuf {
    find_tool(name).unwrap_or_else(|| panic!("{name} is not installed; hack/test installs it"))
}

pub fn find_tool(name: &str) -> Option<PathBuf> {
    let mut folders = Vec::new();
    folders.extend(folder_in("KUBEBUILDER_ASSETS"));
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.extend(tools_folder().map(|tools| tools.join("bin")));
    folders.into_iter().map(|folder| folder.join(name)).find(|program| program.is_file())
}

/// Trades memory for processor time, which is what a small machine runs out of first.
pub(crate) fn go_program(name: &str) -> Cmd {
    Cmd::new(tool(name)).env("GOGC", "400").env("GOMEMLIMIT", "3GiB")
}

/// Where the scripts in `hack/` install.
pub(crate) fn tools_folder() -> Option<PathBuf> {
    let cache = match folder_in("XDG_CACHE_HOME") {
        Some(cache) => cache,
        None => folder_in("HOME")?.join(".cache"),
    };
    Some(cache.join("pennant/tools"))
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `PENNANT_BIN`, or else the binary of this checkout, built once in the profile of the running program.
pub fn pennant_binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("PENNANT_BIN") {
        Some(binary) => fs::canonicalize(binary).expect("PENNANT_BIN names a file"),
        None => build(),
    });
    &BINARY
}

/// A `pennant` command that knows no cluster until it is given a kubeconfig.
pub fn pennant(args: impl IntoIterator<Item: AsRef<str>>) -> Cmd {
    Cmd::new(pennant_binary()).args(args)
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(repo("")).args(["build", "--quiet", "--workspace", "--bin", "pennant"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // Build scripts watch the variables that cargo sets for a test, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().expect("cargo on PATH");
    assert!(output.status.success(), "cannot build pennant:\n{}", String::from_utf8_lossy(&output.stderr));
    let this = env::current_exe().expect("the running program's path");
    this.ancestors().skip(1).map(|folder| folder.join("pennant")).find(|file| file.is_file()).expect("the built binary")
}
