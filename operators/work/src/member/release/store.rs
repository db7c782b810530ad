//! Keeps the records and renders of releases on the member.

use pennant_runtime::{Digest, Key, Result};
use serde_json::{Value, json};

use super::{
    record::{Record, StoredRender},
    render::Printout,
};
use crate::member::state_secrets::{STATE_LABEL, StateSecrets, piece_names};
pub use crate::member::state_secrets::{create_namespace, failed};

/// The release's name, for people.
const RELEASE_LABEL: &str = "pennant.dev/release";
/// A digest of its namespace and name.
const ID_LABEL: &str = "pennant.dev/release-id";

pub struct Store(pub StateSecrets);

impl Store {
    pub async fn records(&self) -> Result<Vec<Record>> {
        Ok(self.0.list("record").await?.into_iter().map(|(record, _)| record).collect())
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        let key = record.key();
        let name = if record.is_of_chart() {
            format!("{}.{}", key.namespace, key.name)
        } else {
            format!("hooks-{}", id(&key))
        };
        self.0.write(&name, &labels(&key, "record"), json!(record).to_string().as_bytes()).await.map(drop)
    }

    /// `None` if it is gone or damaged.
    pub async fn read_render(&self, render: &StoredRender) -> Result<Option<Printout>> {
        self.0.read_pieces(&prefix(render), render.pieces).await
    }

    /// Sets how many pieces the `render` has.
    pub async fn write_render(&self, release: &Key, render: &mut StoredRender, printout: &Printout) -> Result<()> {
        render.pieces = self.0.write_pieces(&prefix(render), &labels(release, "render"), printout).await?;
        Ok(())
    }

    /// Deletes the renders that the record does not name.
    pub async fn tidy(&self, record: &Record) -> Result<()> {
        let kept: Vec<_> = record.kept_renders().flat_map(|it| piece_names(&prefix(it), it.pieces)).collect();
        self.0.delete_all(&format!("{ID_LABEL}={},{STATE_LABEL}=render", id(&record.key())), &kept).await
    }

    pub async fn forget(&self, release: &Key) -> Result<()> {
        self.0.delete_all(&format!("{ID_LABEL}={}", id(release)), &[]).await
    }
}

fn labels(release: &Key, state: &str) -> Value {
    let mut labels = json!({STATE_LABEL: state, ID_LABEL: id(release)});
    if !release.namespace.is_empty() {
        labels[RELEASE_LABEL] = json!(release.name);
    }
    labels
}

fn id(release: &Key) -> String {
    Digest::of_json(&(&release.namespace, &release.name)).to_string()
}

fn prefix(render: &StoredRender) -> String {
    format!("render-{}", render.id)
}
