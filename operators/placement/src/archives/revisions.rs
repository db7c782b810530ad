//! Keeps the content of the revisions in placements' histories, packed and cut into pieces as charts are.

use pennant_runtime::{
    Error, Result, archives,
    error::Cause,
    packed::{self, Packed},
};

use super::{piece, store::Store};

/// Far more than a placement can deliver.
const MAX_UNPACKED: usize = 256 << 20;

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
        let packing = tokio::task::spawn_blocking(move || packed::gzip(&json)).await;
        let packed = packing.map_err(|error| unfit(error.to_string()))?;
        let pieces = packed.chunks(piece::BYTES);
        if pieces.len() > piece::MAX_PIECES {
            return Err(unfit(format!(
                "it takes more than {} MiB when packed",
                (piece::MAX_PIECES * piece::BYTES) >> 20
            )));
        }
        let names: Vec<_> = piece::names(&piece::stem(piece::REVISION, digest), pieces.len()).collect();
        for (name, content) in names.iter().zip(pieces) {
            self.ensure_once(name, content).await?;
        }
        Ok(())
    }

    async fn read_revision(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let Some(names) = self.pieces_of_revision(digest).await else { return Ok(None) };
        let mut packed = Vec::new();
        for name in names {
            let Some(piece) = archives::piece(&self.hub, &name).await? else { return Ok(None) };
            packed.extend(piece);
        }
        Ok(Packed::from(packed).unpack(MAX_UNPACKED).ok())
    }
}

impl Store {
    async fn pieces_of_revision(&self, digest: &str) -> Option<Vec<String>> {
        self.listed().await;
        self.pieces(&piece::stem(piece::REVISION, digest))
    }
}
