//! The files of this checkout.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the workspace").join(path)
}

/// The text of a file in the checkout.
#[track_caller]
pub fn read(path: &str) -> String {
    match fs::read_to_string(repo(path)) {
        Ok(text) => text,
        Err(error) => panic!("cannot read {path}: {error}"),
    }
}
