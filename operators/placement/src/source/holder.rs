//! A ConfigMap or Secret that is read for the bytes under its keys.

use std::{collections::BTreeMap, fmt, sync::Arc};

use pennant_api::{Reason, placement::SourceKind};
use pennant_runtime::{Outcome, kinds, text};

use super::{collected::Interrupted, found::Found, query::Query, reader::Reader, reads::Reads};

pub struct Holder {
    query: Query,
    found: Arc<Found>,
}

impl Holder {
    pub async fn read(
        reader: &impl Reader,
        reads: &mut Reads,
        kind: SourceKind,
        namespace: &str,
        name: &str,
    ) -> Result<Self, Interrupted> {
        let kind = if kind == SourceKind::Secret { &kinds::SECRET } else { &kinds::CONFIG_MAP };
        let query = Query { as_bytes: true, ..Query::of(kind, namespace, name) };
        Ok(Self { found: reads.one(reader, &query).await?, query })
    }

    /// `field` is where the spec names it.
    pub fn data(&self, field: &str) -> Result<&BTreeMap<String, Vec<u8>>, Outcome> {
        if self.found.count == 0 {
            let message = format!("{self} does not exist on the hub; create it, or change {field}");
            return Err(Outcome::waiting(Reason::SourceMissing, message));
        }
        Ok(&self.found.bytes)
    }

    pub fn value(&self, key: &str, field: &str) -> Result<&[u8], Outcome> {
        let data = self.data(field)?;
        data.get(key).map(Vec::as_slice).ok_or_else(|| {
            let keys = if data.is_empty() { "none".into() } else { text::list(data.keys(), 10) };
            Outcome::waiting(Reason::SourceMissing, format!("{self} has no key {key}; its keys are: {keys}"))
        })
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.query.kind.kind, self.query.namespace, self.query.name)
    }
}
