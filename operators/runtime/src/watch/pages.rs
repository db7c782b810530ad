//! Follows what kube's watcher cannot, until the first break: Tables, and lists whose pages are sized in bytes.

use std::{convert::Infallible, time::Instant};

use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    connection::Connection,
    event::{Emitter, Event},
    source::Source,
};
use crate::{Error, Item, Path, Rendering, Result, error::Cause, page::Page};

const FIRST_PAGE_SIZE: usize = 25;
/// How many times its aim a page may weigh before it is given up for a shorter one.
const OVERSHOOT: usize = 8;

pub async fn follow(connection: &Connection, emitter: &mut Emitter) -> Result<Infallible> {
    let source = &connection.source;
    let mut version = list(source, emitter).await?;
    connection.note_list(&version);
    loop {
        let mut chunks = connection.open(&version).await?;
        let mut line = BytesMut::new();
        while let Some(chunk) = chunks.try_next().await? {
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    let read = read_line(source, &std::mem::take(&mut line).freeze(), &mut version, emitter).await;
                    read.map_err(|cause| Error::new(format!("GET {}", source.collection), cause))?;
                }
            }
        }
    }
}

/// Emits the whole collection, from `Restarted` to `Synced`, and returns its version.
pub async fn list(source: &Source, emitter: &mut Emitter) -> Result<String> {
    let mut path = source.collection.clone();
    let mut limit = limit_after(source, &[]);
    let mut asked = Some(Instant::now());
    loop {
        let page = read_page(source, &path, limit).await?;
        if let Some(asked) = asked.take() {
            emitter.emit(Event::Restarted { resource_version: page.resource_version.clone(), asked }).await;
        }
        limit = limit_after(source, &page.items);
        emit_all(emitter, page.columns, page.items, Event::Applied).await;
        if page.next.is_empty() {
            emitter.emit(Event::Synced).await;
            return Ok(page.resource_version);
        }
        path = path.param("continue", page.next);
    }
}

/// Large objects may follow small ones, so a long page is read only as far as it keeps near its aim.
async fn read_page(source: &Source, path: &Path, limit: usize) -> Result<Page> {
    let Source { cluster, rendering, page_bytes, .. } = source;
    let limited = |limit| path.clone().param("limit", limit);
    if let Some(aim) = page_bytes.filter(|_| limit > FIRST_PAGE_SIZE) {
        match cluster.with_largest_answer(aim * OVERSHOOT).page(&limited(limit), *rendering).await {
            Err(Error { cause: Cause::Malformed(_), .. }) => {
                return cluster.page(&limited(FIRST_PAGE_SIZE), *rendering).await;
            }
            page => return page,
        }
    }
    cluster.page(&limited(limit), *rendering).await
}

/// How many objects to ask for after a page with these.
fn limit_after(source: &Source, items: &[Item]) -> usize {
    let most = source.page_size as usize;
    let Some(aim) = source.page_bytes else { return most };
    let mean_bytes = items.iter().map(|item| item.json.len()).sum::<usize>().checked_div(items.len());
    mean_bytes.map_or(FIRST_PAGE_SIZE, |mean| aim / mean.max(1)).min(most).max(1)
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Emits what one line of a watch says, and moves `version` on.
async fn read_line(source: &Source, json: &Bytes, version: &mut String, emitter: &mut Emitter) -> Result<(), Cause> {
    let line: Line = serde_json::from_slice(json).map_err(Cause::malformed)?;
    let object = json.slice_ref(line.object.get().as_bytes());
    if line.type_ == "ERROR" {
        return Err(Cause::refused(500, &object));
    }
    let page = if source.rendering == Rendering::Table && is_table(&object) {
        Page::parse(&object)?
    } else {
        let item = Item::object(object)?;
        Page { resource_version: item.resource_version.clone(), items: vec![item], columns: None, next: String::new() }
    };
    match line.type_ {
        "BOOKMARK" => {}
        "DELETED" => emit_all(emitter, page.columns, page.items, Event::Deleted).await,
        _ => emit_all(emitter, page.columns, page.items, Event::Applied).await,
    }
    if !page.resource_version.is_empty() {
        *version = page.resource_version;
    }
    Ok(())
}

async fn emit_all(emitter: &mut Emitter, columns: Option<Bytes>, items: Vec<Item>, event: fn(Item) -> Event) {
    if let Some(columns) = columns {
        emitter.emit(Event::Columns(columns)).await;
    }
    for item in items {
        emitter.emit(event(item)).await;
    }
}

fn is_table(object: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Type<'a> {
        kind: &'a str,
        api_version: &'a str,
    }
    serde_json::from_slice::<Type>(object)
        .is_ok_and(|type_| type_.kind == "Table" && type_.api_version == "meta.k8s.io/v1")
}
