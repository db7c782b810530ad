//! The text of `pennant status`, with tabs between columns.

use pennant_api::{Reason, condition::READY, registration::AGENT_CURRENT};
use pennant_runtime::text;
use serde_json::Value;

use crate::membership::printable;

/// The most rows in a table about the whole fleet. What is wrong comes first.
const ROWS: usize = 15;

type Row = Vec<String>;

pub fn fleet(clusters: &[Value], placements: &[Value]) -> String {
    if clusters.is_empty() && placements.is_empty() {
        return "No cluster is registered. Add one with `pennant join`.\n".into();
    }
    let ready = |objects: &[Value], noun| {
        format!(
            "{} of {} ready",
            objects.iter().filter(|object| is_ready(object)).count(),
            text::count(objects.len(), noun)
        )
    };
    let cluster_rows =
        worst_first(clusters).map(|cluster| row(cluster, "/status/member", &["kubernetesVersion", "agentVersion"]));
    let placement_rows = worst_first(placements).map(placement_row);
    let mut problems: Vec<Row> = clusters.iter().flat_map(|cluster| own_problems("cluster", cluster)).collect();
    for placement in placements {
        problems.extend(own_problems("placement", placement).into_iter().chain(placement_problems(placement, None)));
    }
    sections([
        format!("{}, {}\n", ready(clusters, "cluster"), ready(placements, "placement")),
        table("CLUSTER\tREADY\tREASON\tKUBERNETES\tAGENT", cluster_rows.collect(), ROWS),
        table(PLACEMENT_HEADING, placement_rows.collect(), ROWS),
        table(PROBLEM_HEADING, problems, ROWS),
    ])
}

pub fn cluster(cluster: &Value, works: &[Value], placements: &[Value]) -> String {
    let labels = cluster["metadata"]["labels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", cell(value))).collect::<Vec<_>>().join(",");
    let fields = [
        ("Cluster", "/metadata/name"),
        ("ID", "/status/member/id"),
        ("Kubernetes", "/status/member/kubernetesVersion"),
        ("Agent", "/status/member/agentVersion"),
        ("Hub", "/status/hubServer"),
        ("Join expires", "/status/join/expiresAt"),
    ];
    let mut header = String::new();
    for (title, pointer) in fields {
        if let Some(value) = cluster.pointer(pointer) {
            header += &format!("{title}:\t{}\n", cell(value));
        }
    }
    if !labels.is_empty() {
        header += &format!("Labels:\t{labels}\n");
    }
    let mut problems: Vec<Row> = works.iter().flat_map(|work| own_problems("work", work)).collect();
    problems.extend(placements.iter().flat_map(|placement| placement_problems(placement, Some(name(cluster)))));
    sections([
        header,
        conditions(cluster),
        table("WORK\tREADY\tREASON", worst_first(works).map(|work| row(work, "", &[])).collect(), usize::MAX),
        table(PROBLEM_HEADING, problems, usize::MAX),
    ])
}

pub fn placement(placement: &Value) -> String {
    let mut problems = table(PROBLEM_HEADING, placement_problems(placement, None), usize::MAX);
    if let Some(omitted @ 1..) = placement["status"]["problemsOmitted"].as_u64() {
        problems += &format!("… and {omitted} more\n");
    }
    sections([table(PLACEMENT_HEADING, vec![placement_row(placement)], 1), conditions(placement), problems])
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

const PLACEMENT_HEADING: &str = "PLACEMENT\tREADY\tREASON\tSELECTED\tUPDATED\tAVAILABLE";
const PROBLEM_HEADING: &str = "PROBLEM\tREASON\tMESSAGE";

fn placement_row(placement: &Value) -> Row {
    row(placement, "/status/clusters", &["selected", "updated", "available"])
}

/// The name, how ready it is and why, and fields of the part at `pointer`.
fn row(object: &Value, pointer: &str, fields: &[&str]) -> Row {
    let Readiness { status, reason, .. } = readiness(object);
    let part = object.pointer(pointer).unwrap_or(&Value::Null);
    [name(object).to_owned(), status, reason].into_iter().chain(fields.iter().map(|field| cell(&part[field]))).collect()
}

fn all_conditions(object: &Value) -> impl Iterator<Item = &Value> {
    object["status"]["conditions"].as_array().into_iter().flatten()
}

/// The condition `Ready`, as cells.
struct Readiness {
    status: String,
    reason: String,
    message: String,
}

/// An answer to an older spec does not count.
fn readiness(object: &Value) -> Readiness {
    let is_current =
        |ready: &&Value| ready["type"] == READY && ready["observedGeneration"] == object["metadata"]["generation"];
    // An offline member cannot look at an edit.
    let is_offline = |ready: &&Value| ready["type"] == READY && ready["reason"] == Reason::Disconnected.as_str();
    match all_conditions(object).find(|ready| is_current(ready) || is_offline(ready)) {
        Some(ready) => Readiness {
            status: cell(&ready["status"]),
            reason: cell(&ready["reason"]),
            message: cell(&ready["message"]),
        },
        None => Readiness {
            status: "Unknown".into(),
            reason: Reason::Pending.to_string(),
            message: "no operator has looked at the present spec; if this lasts, check that it runs".into(),
        },
    }
}

fn is_ready(object: &Value) -> bool {
    readiness(object).status == "True"
}

fn worst_first(objects: &[Value]) -> impl Iterator<Item = &Value> {
    let (ready, others): (Vec<_>, Vec<_>) = objects.iter().partition(|object| is_ready(object));
    others.into_iter().chain(ready)
}

fn own_problems(kind: &str, object: &Value) -> Vec<Row> {
    let subject = format!("{kind}/{}", name(object));
    let mut problems = Vec::new();
    let Readiness { status, reason, message } = readiness(object);
    if status != "True" {
        problems.push(vec![subject.clone(), reason, message]);
    }
    let mut conditions = all_conditions(object);
    if let Some(agent) =
        conditions.find(|condition| condition["type"] == AGENT_CURRENT && condition["status"] == "False")
    {
        problems.push(vec![subject, cell(&agent["reason"]), cell(&agent["message"])]);
    }
    problems
}

fn placement_problems(placement: &Value, cluster: Option<&str>) -> Vec<Row> {
    let problems = placement["status"]["problems"].as_array().into_iter().flatten();
    let problems = problems.filter(|problem| cluster.is_none_or(|cluster| problem["cluster"] == cluster));
    let subject = |problem: &Value| format!("placement/{} on {}", name(placement), cell(&problem["cluster"]));
    problems.map(|problem| vec![subject(problem), cell(&problem["reason"]), cell(&problem["message"])]).collect()
}

fn conditions(object: &Value) -> String {
    let shown = all_conditions(object).filter(|condition| condition["message"] != "");
    let rows =
        shown.map(|condition| ["type", "status", "reason", "message"].map(|field| cell(&condition[field])).into());
    table("CONDITION\tSTATUS\tREASON\tMESSAGE", rows.collect(), usize::MAX)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => printable(text),
        other => other.to_string(),
    }
}

fn table(heading: &str, rows: Vec<Row>, most: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut text = format!("{heading}\n");
    for row in rows.iter().take(most) {
        text += &row.join("\t");
        text.push('\n');
    }
    if rows.len() > most {
        text += &format!("… and {} more\n", rows.len() - most);
    }
    text
}

fn sections<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, ready: &str, message: &str) -> Value {
        let condition =
            json!({"type": "Ready", "status": ready, "reason": "Why", "message": message, "observedGeneration": 1});
        json!({"metadata": {"name": name, "generation": 1}, "status": {"conditions": [condition]}})
    }

    #[test]
    fn a_large_fleet_fits_one_screen_and_shows_what_is_wrong() {
        let mut clusters: Vec<_> = (0..999).map(|n| object(&format!("a{n}"), "True", "")).collect();
        clusters.push(object("z", "False", "silent\u{1b}[2J\tfor\nlong"));
        let mut placement = object("web", "True", "");
        placement["status"]["problems"] = json!([{"cluster": "z", "reason": "Disconnected", "message": "offline"}]);
        let screen = fleet(&clusters, &[placement]);
        assert!(screen.starts_with("999 of 1000 clusters ready, 1 of 1 placement ready\n\nCLUSTER"), "{screen}");
        for line in [
            "AGENT\nz\tFalse",
            "… and 985 more",
            "cluster/z\tWhy\tsilent [2J for long\n",
            "placement/web on z\tDisconnected",
        ] {
            assert!(screen.contains(line), "{line} in {screen}");
        }
        assert!(screen.lines().count() < 30);
    }

    #[test]
    fn an_answer_to_an_older_spec_is_not_ready() {
        let mut changed = object("a", "True", "");
        changed["metadata"]["generation"] = json!(2);
        assert!(fleet(&[changed], &[]).contains("a\tUnknown\tPending"));
    }
}
