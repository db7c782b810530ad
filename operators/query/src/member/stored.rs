//! What the agent's cache keeps of a MemberQuery.

use pennant_api::query::{MemberQuerySpec, MemberQueryStatus};
use pennant_runtime::{Item, Metadata, cache, text};
use serde::Deserialize;

pub struct StoredMemberQuery {
    pub uid: String,
    pub generation: i64,
    pub revision: String,
    /// The spec, or why this agent cannot act on it.
    pub spec: Result<MemberQuerySpec, String>,
    pub status: MemberQueryStatus,
}

/// The parts that an agent of any version can read.
#[derive(Deserialize)]
struct Envelope {
    metadata: Metadata,
    spec: SpecRevision,
    #[serde(default)]
    status: serde_json::Value,
}

#[derive(Deserialize)]
struct SpecRevision {
    revision: String,
}

#[derive(Deserialize)]
struct WithSpec {
    spec: MemberQuerySpec,
}

impl StoredMemberQuery {
    pub fn read(item: &Item) -> Option<Self> {
        let envelope: Envelope = cache::decoded(item)?;
        let spec = match item.decode_noting_unknown() {
            Ok((WithSpec { spec }, unknown)) if unknown.is_empty() => Ok(spec),
            Ok((_, unknown)) => Err(format!("it does not know {}", text::list(unknown, 3))),
            Err(error) => Err(error.cause.to_string()),
        };
        Some(Self {
            uid: item.uid.clone(),
            generation: envelope.metadata.generation,
            revision: envelope.spec.revision,
            spec,
            status: serde_json::from_value(envelope.status).unwrap_or_default(),
        })
    }
}
