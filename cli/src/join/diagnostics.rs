//! What a member shows of an agent that does not join: the state of its pods, and its own Events.

use std::time::{Duration, Instant};

use pennant_api::names::{AGENT_NAMESPACE, FIELD_MANAGER};
use pennant_runtime::{Cluster, Kind, Rendering, kinds};
use serde_json::Value;

use crate::membership::printable;

static EVENT: Kind = Kind::namespaced("", "v1", "Event", "events");
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct Diagnostics<'a> {
    member: &'a Cluster,
    shown: Vec<String>,
    looked: Instant,
}

impl<'a> Diagnostics<'a> {
    /// What is there already belongs to an earlier attempt, and is not shown.
    pub async fn from_now_on(member: &'a Cluster) -> Self {
        Self { member, shown: read(member).await, looked: Instant::now() }
    }

    pub async fn show_new(&mut self) {
        if self.looked.elapsed() < LOOK_EVERY {
            return;
        }
        self.looked = Instant::now();
        for line in read(self.member).await {
            if !self.shown.contains(&line) {
                eprintln!("  {line}");
                self.shown.push(line);
            }
        }
    }

    pub async fn summary(&self) -> String {
        let mut lines = read(self.member).await;
        if lines.is_empty() {
            lines.push(format!(
                "agent: it has reported nothing; see `kubectl -n {AGENT_NAMESPACE} describe deployment,pod` and its log"
            ));
        }
        lines.iter().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
    }
}

async fn read(member: &Cluster) -> Vec<String> {
    let list = async |kind: &Kind| {
        let items = member.list(&kind.within(AGENT_NAMESPACE), Rendering::Objects).await.unwrap_or_default();
        items.iter().filter_map(|item| item.decode().ok()).collect::<Vec<Value>>()
    };
    let (pods, events) = tokio::join!(list(&kinds::POD), list(&EVENT));
    let mut lines: Vec<_> = pods.iter().filter_map(pod_problem).collect();
    if pods.is_empty()
        && let Some(event) = latest(&events, |event| event["reason"] == "FailedCreate")
        && event["type"] == "Warning"
    {
        lines.push(describe("deployment", event));
    }
    if let Some(event) = latest(&events, |event| event["reportingComponent"] == FIELD_MANAGER)
        && event["type"] == "Warning"
    {
        lines.push(describe("agent", event));
    }
    lines
}

fn latest(events: &[Value], is_wanted: impl Fn(&Value) -> bool) -> Option<&Value> {
    let time = |event: &Value| {
        let mut times =
            [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]].into_iter();
        times.find_map(Value::as_str).map(str::to_owned)
    };
    events.iter().filter(|event| is_wanted(event)).max_by_key(|event| time(event))
}

fn pod_problem(pod: &Value) -> Option<String> {
    let list = |key: &str| pod["status"][key].as_array().into_iter().flatten();
    let waiting =
        list("containerStatuses").map(|container| &container["state"]["waiting"]).find(|waiting| waiting.is_object());
    let unscheduled =
        || list("conditions").find(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False");
    let who = format!("pod {}", pod["metadata"]["name"].as_str()?);
    match waiting.or_else(unscheduled) {
        Some(state) => Some(describe(&who, state)),
        None if pod["status"]["phase"] == "Pending" => Some(format!("{who}: Pending")),
        None => None,
    }
}

fn describe(who: &str, state: &Value) -> String {
    let parts = [Some(who), state["reason"].as_str(), state["message"].as_str()];
    printable(&parts.into_iter().flatten().collect::<Vec<_>>().join(": "))
}
