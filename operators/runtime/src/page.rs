//! Lists, read a page at a time.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Cluster, Item, Path,
    cluster::{Call, JSON},
    error::{Cause, Result},
};

pub(crate) const PAGE_SIZE: u32 = 250;

/// What the API server is asked to send for each object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rendering {
    Objects,
    Metadata,
    /// What `kubectl get` shows. The path's `includeObject` says how much of the object comes with each row. A server
    /// that cannot render Tables sends objects, and no columns.
    Table,
}

impl Rendering {
    pub fn accept(self, list: bool) -> &'static str {
        match (self, list) {
            (Self::Objects, _) => JSON,
            (Self::Metadata, true) => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
            (Self::Metadata, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
            (Self::Table, _) => "application/json;as=Table;g=meta.k8s.io;v=v1,application/json",
        }
    }
}

pub struct Page {
    pub items: Vec<Item>,
    /// A Table's `columnDefinitions`, as JSON.
    pub columns: Option<Bytes>,
    pub resource_version: String,
    /// The `continue` parameter for the next page. Empty on the last one.
    pub next: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    #[serde(default)]
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    rows: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    column_definitions: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    r#continue: String,
}

impl Page {
    pub(crate) fn parse(json: &Bytes) -> Result<Self, Cause> {
        let wire: Wire = serde_json::from_slice(json).map_err(Cause::malformed)?;
        let share = |raw: &RawValue| json.slice_ref(raw.get().as_bytes());
        let objects = wire.items.into_iter().flatten().map(|raw| Item::object(share(raw)));
        let rows = wire.rows.into_iter().flatten().map(|raw| Item::row(share(raw)));
        Ok(Self {
            items: objects.chain(rows).collect::<Result<_, _>>()?,
            columns: wire.column_definitions.map(share),
            resource_version: wire.metadata.resource_version,
            next: wire.metadata.r#continue,
        })
    }
}

impl Cluster {
    /// One page of a collection, as the path's `limit` and `continue` select it.
    pub async fn page(&self, collection: &Path, rendering: Rendering) -> Result<Page> {
        let call = Call::get(collection, rendering.accept(true));
        Page::parse(&self.call(&call).await?).map_err(|cause| call.failed(cause))
    }

    /// A whole collection, read live.
    pub async fn list(&self, collection: &Path, rendering: Rendering) -> Result<Vec<Item>> {
        let mut path = collection.clone().param("limit", PAGE_SIZE);
        let mut items = Vec::new();
        loop {
            let page = self.page(&path, rendering).await?;
            items.extend(page.items);
            if page.next.is_empty() {
                return Ok(items);
            }
            path = path.param("continue", page.next);
        }
    }
}
