//! Finds a chart in a chart repository's index, and downloads it.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use flate2::read::MultiGzDecoder;
use http::{HeaderMap, HeaderValue, header};
use tokio::sync::mpsc;

use super::{
    address::Address,
    body::Answer,
    client::Client,
    failure::Failure,
    index::{self, Listing},
    offer::{Download, Wish},
};
use crate::archive;

/// The address of the repository's index. A query, such as a signature, stays.
pub(super) fn address(repo: &str) -> Result<Address, String> {
    let (folder, query) = repo.split_at(repo.find('?').unwrap_or(repo.len()));
    Address::parse(folder)?;
    Address::parse(&format!("{}/index.yaml{query}", folder.trim().trim_end_matches('/')))
}

pub(super) async fn archive(client: &Client, address: &Address) -> Result<Download, Failure> {
    let bytes = client.get(address, HeaderMap::new()).await?.bytes(archive::MAX_BYTES).await?;
    Ok(Download { bytes, from: address.clone(), listed_version: None, manifest_digest: None })
}

pub(super) async fn download(client: &Client, index: &Address, wish: Wish<'_>) -> Result<Option<Download>, Failure> {
    let headers = HeaderMap::from_iter([(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]);
    let Listing { entries, other_charts, .. } = read_index(client.get(index, headers).await?, wish.chart).await?;
    if entries.is_empty() {
        let others = if other_charts.is_empty() { "none".into() } else { other_charts.join(", ") };
        return Err(Failure::Missing(format!("{index} has no chart {}; it has {others}", wish.chart)));
    }
    let version = wish.choose(index, &entries.iter().map(|entry| entry.version.as_str()).collect::<Vec<_>>())?;
    let Some(entry) = entries.iter().find(|entry| Some(entry.version.as_str()) == version) else { return Ok(None) };

    let invalid = |cause: String| Failure::Invalid(format!("{index}, version {}: {cause}", entry.version));
    let url = entry.urls.first().ok_or_else(|| invalid("no address is listed".into()))?;
    if url.starts_with("oci://") {
        return Err(invalid(format!("the chart is kept in a registry; name that in source.repo: {url:.200}")));
    }
    let mut address = index.join(url).map_err(invalid)?;
    if let Some(query) = index.uri().query().filter(|_| address.has_origin_of(index) && !url.contains('?')) {
        address = address.join(&format!("?{query}")).map_err(invalid)?;
    }
    let download = Download { listed_version: Some(entry.version.clone()), ..archive(client, &address).await? };
    match entry.digest.as_deref().map(|digest| digest.trim_start_matches("sha256:")) {
        None | Some("") => Ok(Some(download)),
        Some(digest) => download.verified(format!("sha256:{digest}")).await.map(Some),
    }
}

/// Parses the index on another thread as it arrives, and stops the download once the chart has gone by.
async fn read_index(mut answer: Answer, chart: &str) -> Result<Listing, Failure> {
    answer.check_size(0, index::MAX_BYTES)?;
    let is_compressed = answer.header(header::CONTENT_ENCODING) == "gzip";
    let (sender, receiver) = mpsc::channel(4);
    let chart = chart.to_owned();
    let parsed = tokio::task::spawn_blocking(move || {
        let mut arriving = Arriving { receiver, chunk: Bytes::new() };
        if is_compressed {
            index::read(&mut MultiGzDecoder::new(arriving), &chart)
        } else {
            index::read(&mut arriving, &chart)
        }
    });
    loop {
        let chunk = tokio::select! {
            chunk = answer.chunk() => chunk?,
            () = sender.closed() => None,
        };
        let Some(chunk) = chunk else { break };
        if sender.send(chunk).await.is_err() {
            break;
        }
    }
    drop(sender);
    let parsed = parsed.await.unwrap_or_else(|error| Err(error.to_string()));
    parsed.map_err(|cause| Failure::Invalid(format!("{} is no usable index of charts: {cause}", answer.asked)))
}

struct Arriving {
    receiver: mpsc::Receiver<Bytes>,
    chunk: Bytes,
}

impl Read for Arriving {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(chunk) = self.receiver.blocking_recv() else { return Ok(0) };
            self.chunk = chunk;
        }
        let length = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
