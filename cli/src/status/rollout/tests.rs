use serde_json::json;

use super::*;

/// A placement at its second revision, whose clusters `c0`, `c1` and so on are available at the first.
pub struct Scene {
    pub placement: Value,
    pub registrations: Vec<Value>,
    pub works: Vec<Delivered>,
    pub filter: Filter,
}

impl Scene {
    pub fn new(clusters: usize) -> Self {
        let entry = |number: u32, revision: &str| {
            let started = "2020-01-01T00:00:00Z";
            json!({"number": number, "revision": revision, "startedAt": started, "outcome": "Complete", "content": "c"})
        };
        let placement = json!({
            "metadata": {"name": "shop", "generation": 2},
            "spec": {"clusterSelector": {"matchLabels": {}}},
            "status": {"observedGeneration": 2, "revision": "new", "history": [entry(2, "new"), entry(1, "old")]},
        });
        let names = || (0..clusters).map(|number| format!("c{number}"));
        let connected = json!({"conditions": [{"type": "Connected", "status": "True"}]});
        let registrations = names().map(|name| json!({"metadata": {"name": name}, "status": connected})).collect();
        let work = |cluster| Delivered { cluster, revision: "old".into(), state: ClusterState::Available };
        let mut scene =
            Self { placement, registrations, works: names().map(work).collect(), filter: Filter::default() };
        scene.count(0, clusters);
        scene.say("RollingOut", &[]);
        scene
    }

    pub fn count(&mut self, updated: usize, available: usize) {
        let selected = self.registrations.len();
        self.placement["status"]["clusters"] =
            json!({"selected": selected, "updated": updated, "applied": updated, "available": available});
    }

    /// Sets the conditions, of which these types are true.
    pub fn say(&mut self, reason: &str, true_ones: &[&str]) {
        let condition = |type_: &str| {
            json!({
                "type": type_, "status": if true_ones.contains(&type_) { "True" } else { "False" }, "reason": reason,
                "message": "because", "observedGeneration": 2, "lastTransitionTime": "2020-01-01T00:00:00Z",
            })
        };
        self.placement["status"]["conditions"] = json!(["Ready", "Available", "Stalled"].map(condition));
    }

    pub fn deliver(&mut self, cluster: usize, state: ClusterState) {
        self.works[cluster].revision = "new".into();
        self.works[cluster].state = state;
    }

    fn roll_back(&mut self) {
        self.placement["status"]["rollback"] =
            json!({"from": 2, "to": 1, "cause": "it failed", "startedAt": "2020-01-01T00:00:00Z"});
    }

    pub fn rollout(&self) -> Rollout {
        let registrations: Vec<_> = self.registrations.iter().collect();
        Rollout::of(&self.placement, Some(&registrations), Some(&self.works), &self.filter).unwrap()
    }

    fn groups(&self) -> Vec<String> {
        let groups = self.rollout().groups().unwrap();
        groups.iter().map(|group| format!("{} {}: {}", group.revision, group.state, group.names.join(" "))).collect()
    }
}

#[test]
fn a_cluster_that_is_available_at_an_earlier_revision_is_not_done() {
    let mut scene = Scene::new(4);
    scene.deliver(0, ClusterState::Available);
    scene.deliver(1, ClusterState::Unavailable);
    scene.registrations[3]["spec"] = json!({"frozen": true});
    scene.count(2, 3);
    assert_eq!(scene.rollout().stages[0].bar(8).concat(), "██▒▒░░░░");
    let expected = ["2 (new) Available: c0", "2 (new) Unavailable: c1", "1 (old) Available: c2", "1 (old) Frozen: c3"];
    assert_eq!(scene.groups(), expected);
    let blind = Rollout::of(&scene.placement, None, None, &scene.filter).unwrap();
    assert_eq!((blind.stages[0].done, blind.clusters), (1, None));

    scene.filter.unhealthy = true;
    assert_eq!(scene.groups(), [expected[1], expected[3]]);
}

#[test]
fn a_cluster_that_a_revision_does_not_change_is_done() {
    let mut scene = Scene::new(2);
    scene.deliver(0, ClusterState::Available);
    scene.count(2, 2);
    assert_eq!(scene.rollout().stages[0].done, 2);
    assert_eq!(scene.groups(), ["2 (new) Available: c0", "1 (old) Available, unaffected: c1"]);
}

#[test]
fn one_cluster_in_a_thousand_shows_in_the_bar() {
    let mut stage = Scene::new(1).rollout().stages.remove(0);
    for (done, updated, bar) in [(0, 1, "▒░░░░"), (1, 2, "█▒░░░"), (999, 1000, "████▒"), (999, 999, "████░")]
    {
        stage.clusters.selected = 1000;
        stage.clusters.updated = updated;
        stage.done = done;
        assert_eq!(stage.bar(5).concat(), bar);
    }
}

#[test]
fn a_rollback_ends_when_it_is_available_and_nothing_ends_on_an_older_spec() {
    for (reason, true_ones, rolls_back, ending) in [
        ("AwaitingApproval", &[][..], false, None),
        ("Unavailable", &[], false, Some(Ending::Unavailable)),
        ("Available", &["Ready", "Available"], false, Some(Ending::Complete)),
        ("ProgressDeadlineExceeded", &["Stalled"], false, Some(Ending::Stalled)),
        ("RolledBack", &["Stalled"], true, None),
        ("RolledBack", &["Stalled", "Available"], true, Some(Ending::RolledBack)),
        ("InvalidSpec", &["Stalled"], true, Some(Ending::Stalled)),
    ] {
        let mut scene = Scene::new(1);
        scene.say(reason, true_ones);
        if rolls_back {
            scene.roll_back();
        }
        assert_eq!(scene.rollout().ending, ending, "{reason} {true_ones:?}");
        scene.placement["metadata"]["generation"] = json!(3);
        assert_eq!(scene.rollout().ending, None, "{reason} {true_ones:?}");
    }
}

#[test]
fn a_request_for_a_rollback_that_the_hub_will_take_up_is_waited_for() {
    let mut scene = Scene::new(1);
    scene.say("Available", &["Ready", "Available"]);
    for (request, ending) in [("2:1", None), ("1:1", Some(Ending::Complete)), ("2:7", Some(Ending::Complete))] {
        scene.placement["metadata"]["annotations"] = json!({"pennant.dev/rollback": request});
        assert_eq!(scene.rollout().ending, ending, "{request}");
    }
}

#[test]
fn a_rollback_that_a_retry_is_about_to_end_is_no_ending() {
    let mut scene = Scene::new(1);
    scene.say("RolledBack", &["Stalled", "Available"]);
    scene.roll_back();
    scene.placement["metadata"]["annotations"] = json!({"pennant.dev/retry": "a"});
    assert_eq!(scene.rollout().ending, None);
    scene.placement["status"]["rollback"]["retry"] = json!("a");
    assert_eq!(scene.rollout().ending, Some(Ending::RolledBack));
}

#[test]
fn causes_that_differ_only_in_the_advised_command_are_one() {
    let problem = |cluster: &str, reason: &str| json!({"cluster": cluster, "reason": reason, "message": format!("see `kubectl describe creg {cluster}`")});
    let mut scene = Scene::new(3);
    scene.placement["status"]["problems"] =
        json!([problem("c0", "Disconnected"), problem("c1", "NotJoined"), problem("c2", "Disconnected")]);
    let expected = json!([
        {"reason": "Disconnected", "message": "see `kubectl describe creg NAME`", "clusters": ["c0", "c2"]},
        {"reason": "NotJoined", "message": "see `kubectl describe creg c1`", "clusters": ["c1"]},
    ]);
    assert_eq!(json!(scene.rollout().problems), expected);
}

#[test]
fn a_check_fails_for_an_offline_cluster_although_the_placement_is_ready() {
    let mut scene = Scene::new(2);
    scene.say("Available", &["Ready", "Available"]);
    for (reason, passes) in [("Disconnected", false), ("Frozen", true)] {
        scene.placement["status"]["problems"] = json!([{"cluster": "c0", "reason": reason, "message": ""}]);
        assert_eq!(scene.rollout().is_all_ready, passes);
    }
}
