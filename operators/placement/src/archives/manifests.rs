//! Stores the manifests that Works share, and brings them back if someone deletes them.
//!
//! A Work may be of a revision that nothing else remembers, so the hub keeps a packed copy of each piece in memory.

use std::{collections::HashSet, sync::Arc, time::Duration};

use pennant_api::work::{Archive, SharedManifests};
use pennant_manifest::{digest, shared};
use pennant_runtime::{
    Error, Result, archives,
    error::Cause,
    packed::{self, Packed},
};
use serde_json::Value;

use super::{piece, store::Store, uses::Uses};

const PERIOD: Duration = Duration::from_secs(5);

impl Store {
    /// `json` is the array of manifests. It is packed only if it is not stored yet.
    pub async fn keep_manifests(&self, json: &[u8]) -> Result<Archive> {
        let digest = digest::of_bytes(json);
        let stem = piece::stem(piece::MANIFESTS, &digest);
        // The clusters of one batch all come with the same.
        let turn = self.turns.get_or_start(&stem, Default::default);
        let _turn = turn.lock().await;
        if let Some(secrets) = self.pieces(&stem) {
            return Ok(Archive { digest, secrets });
        }
        let packed = packed::gzip(json);
        let pieces = packed.chunks(piece::BYTES);
        let secrets: Vec<_> = piece::names(&stem, pieces.len()).collect();
        for (name, content) in secrets.iter().zip(pieces) {
            self.ensure_once(name, content).await?;
            self.copies.insert(name.clone(), content.into());
        }
        Ok(Archive { digest, secrets })
    }

    pub fn has_lost_manifests(&self, digest: &str) -> bool {
        self.secrets.is_current() && self.pieces(&piece::stem(piece::MANIFESTS, digest)).is_none()
    }

    /// `None` if they are lost.
    pub async fn read_manifests(&self, shared: &SharedManifests) -> Result<Option<Vec<Value>>> {
        let mut pieces = Vec::new();
        for name in &shared.archive.secrets {
            match self.copies.get(name) {
                Some(copy) => pieces.extend_from_slice(&copy),
                None => match archives::piece(&self.hub, name).await? {
                    Some(piece) => pieces.extend(piece),
                    None => return Ok(None),
                },
            }
        }
        let damaged = |cause| Error::new("read the shared manifests", Cause::Malformed(cause));
        archives::unpack_manifests(pieces, shared).map(Some).map_err(damaged)
    }

    fn is_in_step_with_copies(&self) -> bool {
        let mut stored = self.secrets.all();
        stored.retain(|(key, _)| piece::is_of_manifests(&key.name));
        self.copies
            .with(|copies| copies.len() == stored.len() && stored.iter().all(|(key, _)| copies.contains_key(&key.name)))
    }

    async fn mend_piece(&self, name: &str) -> Result<()> {
        match (self.copies.get(name), piece::parse(name)) {
            (Some(copy), _) => self.ensure_once(name, &copy).await,
            (None, Some((stem, _))) => self.copy(stem).await,
            (None, None) => Ok(()),
        }
    }

    /// Takes copies of what an earlier process stored. Damaged pieces are deleted instead, so that they are stored anew.
    async fn copy(&self, stem: &str) -> Result<()> {
        let Some(names) = self.pieces(stem) else { return Ok(()) };
        let mut uids = Vec::new();
        let mut contents = Vec::new();
        for name in &names {
            let (Some(uid), Some(content)) = (self.uid(name), archives::piece(&self.hub, name).await?) else {
                return Ok(());
            };
            uids.push(uid);
            contents.push(content);
        }
        let json = Packed::from(contents.concat()).unpack(shared::MAX_BYTES);
        if json.is_ok_and(|json| piece::stem(piece::MANIFESTS, &digest::of_bytes(&json)) == stem) {
            self.copies.with(|copies| copies.extend(names.into_iter().zip(contents.into_iter().map(Arc::from))));
            return Ok(());
        }
        tracing::warn!(secrets = ?names, "deleting shared manifests that do not have their digest");
        for (name, uid) in names.iter().zip(uids) {
            self.delete(name, &uid).await?;
        }
        Ok(())
    }
}

/// It reads only caches until a piece that some Work names is missing, or has no copy.
pub async fn mend(store: Arc<Store>, uses: Uses) {
    loop {
        tokio::time::sleep(PERIOD).await;
        if !uses.is_current() || !store.secrets.is_current() || store.is_in_step_with_copies() {
            continue;
        }
        let uses = uses.values();
        let names = uses.iter().flat_map(|secrets| secrets.iter());
        let named: HashSet<_> = names.filter(|name| piece::is_of_manifests(name)).collect();
        store.copies.with(|copies| copies.retain(|name, _| named.contains(name) || store.has(name)));
        for name in named {
            if let Err(error) = store.mend_piece(name).await {
                tracing::warn!(%error, "cannot look after shared manifests; trying again");
                break;
            }
        }
    }
}
