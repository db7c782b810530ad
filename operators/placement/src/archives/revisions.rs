//! Keeps the content of the revisions in placements' histories, packed and cut into pieces as charts are.

use std::io::{self, Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use pennant_api::{names::CONTENT_NAMESPACE, work::ARCHIVE_KEY};
use pennant_runtime::{Error, Result, cache::State, error::Cause, kinds};
use serde_json::Value;

use super::{namespace, piece, store::Store};

/// Far more than a placement can deliver.
const MAX_UNPACKED: u64 = 256 << 20;

/// Unlike the calls for charts, these make one attempt, since a pass waits for them.
pub trait Revisions: Sync {
    fn has_revision(&self, digest: &str) -> impl Future<Output = bool> + Send;

    fn keep_revision(&self, digest: &str, json: Vec<u8>) -> impl Future<Output = Result<()>> + Send;

    /// `None` if a piece is missing or damaged.
    fn read_revision(&self, digest: &str) -> impl Future<Output = Result<Option<Vec<u8>>>> + Send;
}

impl Revisions for Store {
    async fn has_revision(&self, digest: &str) -> bool {
        self.pieces_of_revision(digest).await.is_some()
    }

    async fn keep_revision(&self, digest: &str, json: Vec<u8>) -> Result<()> {
        let unfit = |cause: String| Error::new("keep the revision in the history", Cause::Malformed(cause));
        let packing = tokio::task::spawn_blocking(move || pack(&json)).await.unwrap_or_else(|error| Err(error.into()));
        let packed = packing.map_err(|error| unfit(error.to_string()))?;
        let pieces = packed.chunks(piece::BYTES);
        if pieces.len() > piece::MAX_PIECES {
            return Err(unfit(format!(
                "it takes more than {} MiB when packed",
                (piece::MAX_PIECES * piece::BYTES) >> 20
            )));
        }
        let names: Vec<_> = piece::names(&piece::revision_stem(digest), pieces.len()).collect();
        for (name, content) in names.iter().zip(pieces) {
            let stored = self.ensure(name, content).await;
            if stored.as_ref().is_err_and(namespace::may_be_lost) {
                namespace::restore(&self.hub).await?;
            }
            stored?;
        }
        Ok(())
    }

    async fn read_revision(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let Some(names) = self.pieces_of_revision(digest).await else { return Ok(None) };
        let mut packed = Vec::new();
        for name in names {
            let Some(secret) = self.hub.get(&kinds::SECRET.named(CONTENT_NAMESPACE, &name)).await? else {
                return Ok(None);
            };
            let secret: Value = secret.decode()?;
            let content = secret["data"][ARCHIVE_KEY].as_str().unwrap_or_default();
            packed.extend(BASE64_STANDARD.decode(content).unwrap_or_default());
        }
        let mut json = Vec::new();
        Ok(GzDecoder::new(&packed[..]).take(MAX_UNPACKED).read_to_end(&mut json).ok().map(|_| json))
    }
}

impl Store {
    async fn pieces_of_revision(&self, digest: &str) -> Option<Vec<String>> {
        drop(self.secrets.states().wait_for(|state| !matches!(state, State::Filling)).await);
        let stem = piece::revision_stem(digest);
        let pieces = (1..=piece::MAX_PIECES).find(|&pieces| piece::names(&stem, pieces).all(|name| self.has(&name)))?;
        Some(piece::names(&stem, pieces).collect())
    }
}

fn pack(json: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(json)?;
    encoder.finish()
}
