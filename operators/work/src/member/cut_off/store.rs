//! Keeps the records and snapshots of `undoIfCutOff` on the member.

use chrono::{DateTime, Utc};
use pennant_runtime::{Digest, Item, Metadata, Result};
use serde_json::{Value, json};

use super::{
    record::{Record, StoredSnapshot},
    snapshot::Snapshot,
};
use crate::member::state_secrets::{STATE_LABEL, StateSecrets, piece_names};

/// A digest of the group.
const ID_LABEL: &str = "pennant.dev/undo-id";
const RECORD: &str = "undo-record";
const SNAPSHOT: &str = "undo-manifests";

pub struct Store(pub StateSecrets);

impl Store {
    pub async fn records(&self) -> Result<Vec<Record>> {
        let records = self.0.list::<Record>(RECORD).await?;
        Ok(records.into_iter().map(|(record, secret)| record.written_at(time_of_write(&secret))).collect())
    }

    /// Returns the record as a restart would find it.
    pub async fn save(&self, record: Record) -> Result<Record> {
        let name = format!("{RECORD}-{}", Digest::of(&record.group));
        let secret = self.0.write(&name, &labels(&record, RECORD), json!(record).to_string().as_bytes()).await?;
        Ok(record.written_at(time_of_write(&secret)))
    }

    /// `None` if it is gone or damaged.
    pub async fn read(&self, stored: &StoredSnapshot) -> Result<Option<Snapshot>> {
        self.0.read_pieces(&prefix(&stored.id), stored.pieces).await
    }

    pub async fn write(&self, record: &Record, snapshot: &Snapshot, inventory: Digest) -> Result<StoredSnapshot> {
        let id = Digest::of_json(&(&record.group, inventory, snapshot.unknown().count())).to_string();
        // Written even if the record has it, since someone may have deleted its Secrets.
        let pieces = self.0.write_pieces(&prefix(&id), &labels(record, SNAPSHOT), snapshot).await?;
        Ok(StoredSnapshot { id, pieces, inventory })
    }

    /// Deletes the snapshots that the record does not name.
    pub async fn tidy(&self, record: &Record) -> Result<()> {
        let kept: Vec<_> = record.snapshots().flat_map(|it| piece_names(&prefix(&it.id), it.pieces)).collect();
        self.0.delete_all(&format!("{ID_LABEL}={},{STATE_LABEL}={SNAPSHOT}", Digest::of(&record.group)), &kept).await
    }

    pub async fn forget(&self, record: &Record) -> Result<()> {
        self.0.delete_all(&format!("{ID_LABEL}={}", Digest::of(&record.group)), &[]).await
    }
}

fn labels(record: &Record, state: &str) -> Value {
    json!({STATE_LABEL: state, ID_LABEL: Digest::of(&record.group).to_string()})
}

fn prefix(id: &str) -> String {
    format!("{SNAPSHOT}-{id}")
}

fn time_of_write(secret: &Item) -> DateTime<Utc> {
    let writes = Metadata::of(secret).unwrap_or_default().managed_fields;
    writes.iter().filter_map(|write| write.time).max().unwrap_or_else(Utc::now)
}
