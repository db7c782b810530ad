//! Writes, finds and deletes archives, and tells those who hold one when it is lost.

use std::{sync::Arc, time::Duration};

use pennant_api::{names::CONTENT_NAMESPACE, work::Archive};
use pennant_runtime::{
    Cache, Cluster, Error, Key, KeyedState, Rendering, Result, SharedByKey, Watch, backoff, cache::State, error::Cause,
    kinds,
};
use tokio::sync::{Mutex, watch};

use super::{namespace, piece};

/// About half a minute, in which a deleted namespace has usually gone, and new rights have taken effect.
const ATTEMPTS: u32 = 14;
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);

pub struct Store {
    pub(super) hub: Cluster,
    /// The UID of each Secret.
    pub(super) secrets: Cache<String>,
    /// By stem. Whoever looks for an entry makes one, so the holders are counted by their receivers.
    holds: Arc<SharedByKey<String, watch::Sender<()>>>,
    /// Of the pieces of shared manifests, by name.
    pub(super) copies: KeyedState<String, Arc<[u8]>>,
    /// At storing shared manifests, by stem.
    pub(super) turns: SharedByKey<String, Mutex<()>>,
}

/// Keeps an archive from being removed as unused, whether or not it is stored yet.
pub struct Hold {
    _entry: Arc<watch::Sender<()>>,
    losses: watch::Receiver<()>,
}

impl Hold {
    /// Waits until one of the archive's Secrets is deleted.
    pub async fn lost(&mut self) {
        // The sender lives as long as `self`.
        let _ = self.losses.changed().await;
    }
}

impl Store {
    pub(super) fn start(hub: &Cluster) -> Self {
        let holds = Arc::new(SharedByKey::default());
        let watch = Watch::new(hub, kinds::SECRET.within(CONTENT_NAMESPACE)).rendered(Rendering::Metadata);
        let to_tell = holds.clone();
        let changed = move |key: &Key, _: Option<&String>, new: Option<&String>| {
            if let (Some((stem, _)), None) = (piece::parse(&key.name), new) {
                entry(&to_tell, stem).send_replace(());
            }
        };
        Self {
            hub: hub.clone(),
            secrets: Cache::start(watch, |item| Some(item.uid.clone()), changed),
            holds,
            copies: KeyedState::default(),
            turns: SharedByKey::default(),
        }
    }

    pub fn hold(&self, digest: &str) -> Hold {
        let entry = entry(&self.holds, &piece::stem(piece::CHART, digest));
        Hold { losses: entry.subscribe(), _entry: entry }
    }

    /// `None` unless all its pieces are there.
    pub async fn find(&self, digest: &str) -> Result<Option<Archive>> {
        self.wait_until_current().await?;
        let secrets = self.pieces(&piece::stem(piece::CHART, digest));
        Ok(secrets.map(|secrets| Archive { digest: digest.into(), secrets }))
    }

    /// Writes the pieces that are missing.
    pub async fn put(&self, digest: &str, bytes: &[u8]) -> Result<Archive> {
        self.wait_until_current().await?;
        let names = piece::names(&piece::stem(piece::CHART, digest), bytes.len().div_ceil(piece::BYTES)).collect();
        let archive = Archive { digest: digest.into(), secrets: names };
        let mut failures = 0;
        for (name, content) in archive.secrets.iter().zip(bytes.chunks(piece::BYTES)) {
            while let Err(error) = self.ensure(name, content).await {
                failures += 1;
                self.recover(error, failures).await?;
            }
        }
        Ok(archive)
    }

    /// One attempt, for a caller that a pass waits for.
    pub(super) async fn ensure_once(&self, name: &str, content: &[u8]) -> Result<()> {
        let stored = self.ensure(name, content).await;
        if stored.as_ref().is_err_and(namespace::may_be_lost) {
            namespace::restore(&self.hub).await?;
        }
        stored
    }

    async fn ensure(&self, name: &str, content: &[u8]) -> Result<()> {
        if self.has(name) {
            return Ok(());
        }
        let stored =
            match self.hub.create(&kinds::SECRET.within(CONTENT_NAMESPACE), &piece::secret(name, content)).await {
                Err(error) if error.is_conflict() => {
                    self.hub.get(&kinds::SECRET.named(CONTENT_NAMESPACE, name)).await?.ok_or(error)?
                }
                created => created?,
            };
        self.secrets.remember(&stored);
        Ok(())
    }

    /// Their names, if all are there.
    pub(super) fn pieces(&self, stem: &str) -> Option<Vec<String>> {
        let pieces = (1..=piece::MAX_PIECES).find(|&pieces| piece::names(stem, pieces).all(|name| self.has(&name)))?;
        Some(piece::names(stem, pieces).collect())
    }

    /// Waits until the Secrets have been listed, or that has failed.
    pub async fn listed(&self) {
        drop(self.secrets.states().wait_for(|state| !matches!(state, State::Filling)).await);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.uid(name).is_some()
    }

    pub(super) fn uid(&self, name: &str) -> Option<Arc<String>> {
        self.secrets.get(&Key::new(CONTENT_NAMESPACE, name))
    }

    async fn wait_until_current(&self) -> Result<()> {
        let mut states = self.secrets.states();
        let mut failures = 0;
        loop {
            let state = states.wait_for(|state| !matches!(state, State::Filling)).await.map(|state| state.clone());
            let ended = |_| Error::new("watch the stored charts", Cause::Unreachable("the watch has ended".into()));
            let State::Failed(error) = state.map_err(ended)? else { return Ok(()) };
            failures += 1;
            self.recover(error, failures).await?;
        }
    }

    /// Prepares the next attempt, or gives the error back after the last.
    async fn recover(&self, error: Error, failures: u32) -> Result<()> {
        let restored = if namespace::may_be_lost(&error) { namespace::restore(&self.hub).await } else { Ok(()) };
        if failures >= ATTEMPTS {
            return restored.and(Err(error));
        }
        tokio::time::sleep(backoff::after(failures, LONGEST_BACKOFF)).await;
        Ok(())
    }

    /// The name and UID of each piece that nobody in this process holds. `None` while that cannot be told.
    pub(super) fn unheld(&self) -> Option<Vec<(String, Arc<String>)>> {
        let pieces = self.secrets.all().into_iter().map(|(key, uid)| (key.name, uid));
        self.secrets.is_current().then(|| pieces.filter(|(name, _)| self.is_unheld_piece(name)).collect())
    }

    fn is_unheld_piece(&self, name: &str) -> bool {
        piece::parse(name).is_some_and(|(stem, _)| entry(&self.holds, stem).receiver_count() == 0)
    }

    /// Spares a piece that has come to be held. Whoever takes hold during the call is told of the loss.
    pub(super) async fn delete(&self, name: &str, uid: &str) -> Result<()> {
        if !self.is_unheld_piece(name) {
            return Ok(());
        }
        self.hub.delete(&kinds::SECRET.named(CONTENT_NAMESPACE, name), uid).await
    }
}

fn entry(holds: &SharedByKey<String, watch::Sender<()>>, stem: &str) -> Arc<watch::Sender<()>> {
    holds.get_or_start(&stem.to_owned(), watch::Sender::default)
}
