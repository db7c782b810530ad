//! `pennant diff`, and the words in which its tests describe one.

mod access;
mod charts;
mod fleet;
mod objects;
mod prediction;
mod secrets;
mod unlisted;

use std::sync::LazyLock;

use pennant_testbed::{Api, Output, eventually, holds};
use serde_json::{Value, json};

use crate::scene::*;

/// CI on unmerged code.
pub static CI: LazyLock<Api> = LazyLock::new(|| {
    let bind = "-n pennant-fleet create rolebinding ci --clusterrole=pennant:diff-user --user=ci";
    hub().kubectl(bind.split(' ')).ok();
    let ci = hub().as_user("ci", &[]);
    eventually("the binding counts", || {
        let refusal = ci.try_get("placementdiff", "pennant-fleet", "none").unwrap_err();
        holds(refusal.code == 404, refusal)
    });
    ci
});

/// What `-o json` says about the first placement.
pub struct Diff {
    pub code: i32,
    pub report: Value,
    /// All that was printed.
    pub text: String,
}

pub fn run_as(user: &Api, objects: &[Value], flags: &[&str]) -> Output {
    let input: String = objects.iter().map(|object| format!("{object}\n")).collect();
    let patience = if flags.contains(&"--timeout") { None } else { Some("--timeout=5m") };
    user.pennant(["diff", "-f", "-"]).args(flags).args(patience).stdin(input).run()
}

#[track_caller]
pub fn diff_as(user: &Api, objects: &[Value]) -> Diff {
    let output = run_as(user, objects, &["-o", "json"]);
    let printed: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {output}"));
    Diff { code: output.code, report: printed["placements"][0].clone(), text: output.stdout + &output.stderr }
}

#[track_caller]
pub fn diff(objects: &[Value]) -> Diff {
    diff_as(hub(), objects)
}

impl Diff {
    pub fn changes(&self) -> impl Iterator<Item = &Value> {
        self.report["groups"][0]["changes"].as_array().into_iter().flatten()
    }

    /// `ACTION KIND/NAME` for each change of the largest group, apart from notes.
    pub fn actions(&self) -> Vec<String> {
        let word =
            |change: &Value| format!("{} {}/{}", change["action"], change["kind"], change["name"]).replace('"', "");
        self.changes().filter(|change| change["action"] != "Note").map(word).collect()
    }

    #[track_caller]
    pub fn is(&self, code: i32, actions: &[&str]) -> &Self {
        assert!(self.code == code && self.actions() == actions, "exit status {}: {}", self.code, self.text);
        self
    }

    #[track_caller]
    pub fn of(&self, name: &str) -> &Value {
        self.changes().find(|change| change["name"] == name).unwrap_or_else(|| panic!("no {name} in {}", self.text))
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "no {words:?} in {}", self.text);
        self
    }
}

/// A placement for the real member, with these further fields.
pub fn on_member(name: &str, mut spec: Value) -> Value {
    spec["clusterSelector"] = only_member();
    placement(name, spec)
}

/// Applies it, and waits until it is ready.
#[track_caller]
pub fn deliver(placement: &Value) {
    hub().apply(placement);
    hub().wait_condition("crp", "", placement["metadata"]["name"].as_str().unwrap(), "Ready");
}

/// A copy with this merged into its spec. Only the top fields are replaced.
pub fn edited(placement: &Value, fields: Value) -> Value {
    let mut edited = placement.clone();
    edited["spec"].as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
    edited
}

pub fn secret(namespace: &str, name: &str, password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "stringData": {"password": password}})
}

pub fn source(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"kind": kind, "namespace": namespace, "name": name})
}
