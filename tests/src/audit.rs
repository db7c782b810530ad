//! Who asked a cluster for what, from its audit log: every write, and every request of a ServiceAccount.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
};

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::{Cluster, control_plane::WRITE_VERBS};

/// A place in the audit log. The default is its start.
#[derive(Clone, Copy, Default)]
pub struct AuditMark {
    offset: u64,
    /// A request is logged after it has taken effect, so one from before the mark may be logged after it.
    time: DateTime<Utc>,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Who authenticated, such as `system:serviceaccount:pennant-agent:pennant-agent`.
    pub user: String,
    /// Whom the user impersonated, or empty.
    pub acting_as: String,
    pub verb: String,
    /// The plural, such as `works`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
    /// When the API server received it.
    pub time: DateTime<Utc>,
}

impl Request {
    /// Whether it asked to store something. Dry runs and access reviews do not.
    pub fn is_write(&self) -> bool {
        WRITE_VERBS.contains(&self.verb.as_str())
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("reviews")
    }

    /// Whether the hub, an agent or `pennant dns` made it.
    pub fn is_by_pennant(&self) -> bool {
        self.user.starts_with("system:serviceaccount:pennant-")
    }
}

impl Cluster {
    pub fn audit_mark(&self) -> AuditMark {
        let offset = fs::metadata(self.layout().file("audit.log")).map_or(0, |file| file.len());
        AuditMark { offset, time: Utc::now() }
    }

    /// The requests made and answered since the mark, refused ones included. A watch counts when it opens.
    pub fn requests_since(&self, mark: AuditMark) -> Vec<Request> {
        let mut log = File::open(self.layout().file("audit.log")).expect("an audit log");
        let mut bytes = Vec::new();
        log.seek(SeekFrom::Start(mark.offset)).and_then(|_| log.read_to_end(&mut bytes)).expect("the audit log");
        // A line that is still being written does not parse.
        let events = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        let counts = |event: &Value| (event["verb"] == "watch") == (event["stage"] == "ResponseStarted");
        let is_later = |event: &Value| {
            event["requestReceivedTimestamp"].as_str().and_then(|time| time.parse().ok()) >= Some(mark.time)
        };
        events.filter(counts).filter(is_later).map(|event| request(&event)).collect()
    }

    /// What Pennant's processes tried to write since the mark, apart from Leases. Empty in an idle fleet.
    pub fn pennant_writes_since(&self, mark: AuditMark) -> Vec<Request> {
        let mut requests = self.requests_since(mark);
        requests.retain(|request| request.is_write() && request.is_by_pennant() && request.resource != "leases");
        requests
    }
}

fn request(event: &Value) -> Request {
    let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    Request {
        user: text("/user/username"),
        acting_as: text("/impersonatedUser/username"),
        verb: text("/verb"),
        resource: text("/objectRef/resource"),
        subresource: text("/objectRef/subresource"),
        namespace: text("/objectRef/namespace"),
        name: text("/objectRef/name"),
        uri: text("/requestURI"),
        code: event["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
        time: text("/requestReceivedTimestamp").parse().unwrap_or_default(),
    }
}
