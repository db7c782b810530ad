//! A checkout by a Git that is set up as on Windows.

use pennant_testbed::*;

#[test]
fn no_file_gets_carriage_returns() {
    if !repo(".git").exists() {
        return skip("this is no Git checkout");
    }
    let copy = scratch("checkout");
    let prefix = format!("--prefix={}/", copy.display());
    Cmd::new("git").args(["-c", "core.autocrlf=true", "checkout-index", "--all", &prefix]).ok();
    assert!(copy.join("hack/generate").exists());
    let found = Cmd::new("grep").args(["-rlI", "\r", &copy.to_string_lossy()]).run();
    assert!(found.code == 1, "{found}");
}
