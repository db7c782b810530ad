//! The last release, which `hack/test` builds from the commit in `tests/released-commit`.

use std::path::PathBuf;

use crate::{programs::tools_folder, read, skip};

#[derive(Clone)]
pub struct Release {
    folder: PathBuf,
}

impl Release {
    /// `None` after it has reported the running test as skipped.
    #[track_caller]
    pub fn find_or_skip() -> Option<Self> {
        let commit = read("tests/released-commit");
        let folder = tools_folder().unwrap_or_default().join("released").join(commit.trim());
        if !folder.is_dir() {
            skip("the last release is not built; hack/test builds it in a clone that has its commit");
            return None;
        }
        Some(Self { folder })
    }

    pub fn binary(&self) -> PathBuf {
        self.folder.join("pennant")
    }

    /// The path of one of its kustomize bases: `hub` or `dns`.
    pub fn config(&self, base: &str) -> String {
        self.folder.join("config").join(base).display().to_string()
    }
}
