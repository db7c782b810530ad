//! A test that cannot run on this machine says so, and `hack/test` counts it apart.

use std::{
    env,
    fs::File,
    io::{self, Write},
    thread,
};

/// Says that the running test cannot run on this machine, or fails it if `PENNANT_NO_SKIP` is set.
#[track_caller]
pub fn skip(why: &str) {
    assert!(env::var_os("PENNANT_NO_SKIP").is_none(), "this test may not be skipped, but {why}");
    let line = format!("SKIPPED {}: {why}\n", thread::current().name().unwrap_or_default());
    // `eprintln!` would be captured. hack/test shows the file last, where it is seen.
    let written = match env::var_os("PENNANT_SKIPS") {
        Some(file) => File::options().append(true).open(file).and_then(|mut file| file.write_all(line.as_bytes())),
        None => io::stderr().write_all(line.as_bytes()),
    };
    written.expect("somewhere to report a skip");
}
