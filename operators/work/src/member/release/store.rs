//! Keeps the records and renders of releases in Secrets, in the member's namespace `pennant-agent-state`.

use std::io::{BufReader, BufWriter, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::ByteString;
use pennant_api::{Reason, names::STATE_NAMESPACE};
use pennant_runtime::{
    Cluster, Digest, Error, Item, Key, Outcome, Rendering, Result,
    error::Cause,
    kinds::{NAMESPACE, SECRET},
};
use serde_json::json;

use super::{
    record::{Record, StoredRender},
    render::Printout,
};

/// `record` or `render`.
const STATE_LABEL: &str = "pennant.dev/state";
/// The release's name, for people.
const RELEASE_LABEL: &str = "pennant.dev/release";
/// A digest of its namespace and name.
const ID_LABEL: &str = "pennant.dev/release-id";
const KEY: &str = "data";
/// A Secret holds a mebibyte.
const PIECE_BYTES: usize = 900 << 10;

pub struct Store {
    pub member: Cluster,
    /// For a member whose agent.yaml is from before the namespace, and whose `workRole` is wide enough.
    pub as_work: Cluster,
}

impl Store {
    /// A record that cannot be read counts as lost.
    pub async fn records(&self) -> Result<Vec<Record>> {
        let all = SECRET.within(STATE_NAMESPACE).labelled(format!("{STATE_LABEL}=record"));
        let items = self.call(|cluster| cluster.list(&all, Rendering::Objects)).await?;
        Ok(items.iter().filter_map(|item| serde_json::from_slice(&content(item)?).ok()).collect())
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        let key = record.key();
        let name = if record.is_of_chart() {
            format!("{}.{}", key.namespace, key.name)
        } else {
            format!("hooks-{}", id(&key))
        };
        self.write(&key, &name, "record", json!(record).to_string().as_bytes()).await
    }

    /// `None` if it is gone or damaged.
    pub async fn read_render(&self, render: &StoredRender) -> Result<Option<Printout>> {
        let mut packed = Vec::new();
        for name in piece_names(render) {
            let path = SECRET.named(STATE_NAMESPACE, &name);
            let Some(piece) = self.call(|cluster| cluster.get(&path)).await?.as_ref().and_then(content) else {
                return Ok(None);
            };
            packed.extend(piece);
        }
        Ok(serde_json::from_reader(BufReader::new(GzDecoder::new(&packed[..]))).ok())
    }

    /// Sets how many pieces the `render` has.
    pub async fn write_render(&self, release: &Key, render: &mut StoredRender, printout: &Printout) -> Result<()> {
        let packed = pack(printout).map_err(|error| Error::new("compress", Cause::Malformed(error.to_string())))?;
        render.pieces = packed.len().div_ceil(PIECE_BYTES);
        for (name, piece) in piece_names(render).zip(packed.chunks(PIECE_BYTES)) {
            self.write(release, &name, "render", piece).await?;
        }
        Ok(())
    }

    /// Deletes the renders that the record does not name.
    pub async fn tidy(&self, record: &Record) -> Result<()> {
        let kept: Vec<_> = record.kept_renders().flat_map(piece_names).collect();
        self.delete_all(&format!("{ID_LABEL}={},{STATE_LABEL}=render", id(&record.key())), &kept).await
    }

    pub async fn forget(&self, release: &Key) -> Result<()> {
        self.delete_all(&format!("{ID_LABEL}={}", id(release)), &[]).await
    }

    async fn delete_all(&self, selector: &str, kept: &[String]) -> Result<()> {
        let all = SECRET.within(STATE_NAMESPACE).labelled(selector);
        for item in self.call(|cluster| cluster.list(&all, Rendering::Metadata)).await? {
            if !kept.contains(&item.key.name) {
                let path = SECRET.named(STATE_NAMESPACE, &item.key.name);
                self.call(|cluster| cluster.delete(&path, &item.uid)).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, release: &Key, name: &str, state: &str, content: &[u8]) -> Result<()> {
        let mut labels = json!({STATE_LABEL: state, ID_LABEL: id(release)});
        if !release.namespace.is_empty() {
            labels[RELEASE_LABEL] = json!(release.name);
        }
        let metadata = json!({"namespace": STATE_NAMESPACE, "name": name, "labels": labels});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {KEY: ByteString(content.into())}});
        let path = SECRET.named(STATE_NAMESPACE, name);
        let apply = || self.call(|cluster| cluster.apply(&path, &secret));
        match apply().await {
            Err(error) if error.is_not_found() => create_namespace(&self.as_work, STATE_NAMESPACE).await?,
            result => return result.map(drop),
        }
        apply().await.map(drop)
    }

    async fn call<'a, T, F: Future<Output = Result<T>>>(&'a self, call: impl Fn(&'a Cluster) -> F) -> Result<T> {
        match call(&self.member).await {
            Err(error) if error.is_forbidden() => call(&self.as_work).await,
            result => result,
        }
    }
}

/// With the label that Helm gives it.
pub async fn create_namespace(member: &Cluster, name: &str) -> Result<()> {
    if member.get(&NAMESPACE.named("", name)).await?.is_some() {
        return Ok(());
    }
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"name": name}}});
    match member.create(&NAMESPACE.all(), &namespace).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

/// What a failed call to the store means for a release.
pub fn failed(error: Error) -> Outcome {
    let message = format!("cannot keep its record in the member's namespace {STATE_NAMESPACE}: {}", error.cause);
    if error.is_forbidden() && !message.contains("being terminated") {
        return Outcome::stalled(Reason::Forbidden, format!("{message}; apply agent.yaml to the member again"));
    }
    Outcome::reconciling(Reason::ApplyFailed, message)
}

fn id(release: &Key) -> String {
    Digest::of_json(&(&release.namespace, &release.name)).to_string()
}

fn piece_names(render: &StoredRender) -> impl Iterator<Item = String> {
    (0..render.pieces).map(|number| format!("render-{}-{number}", render.id))
}

fn content(secret: &Item) -> Option<Vec<u8>> {
    #[derive(serde::Deserialize)]
    struct Stored {
        data: std::collections::BTreeMap<String, ByteString>,
    }
    Some(secret.decode::<Stored>().ok()?.data.remove(KEY)?.0)
}

fn pack(printout: &Printout) -> std::io::Result<Vec<u8>> {
    let mut writer = BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
    serde_json::to_writer(&mut writer, printout)?;
    writer.flush()?;
    writer.into_inner()?.finish()
}
