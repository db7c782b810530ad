//! Follows objects, or their metadata, with kube's watcher until the first break.

use std::{
    borrow::Cow,
    convert::Infallible,
    sync::{Arc, OnceLock},
    time::Instant,
};

use bytes::Bytes;
use futures::StreamExt;
use http::Request;
use kube::{
    Api, Resource,
    api::ObjectMeta,
    core::DynamicResourceScope,
    runtime::watcher::{self, watcher},
};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::value::RawValue;

use super::{
    connection::Connection,
    event::{Emitter, Event},
};
use crate::{
    Error, Item, Result,
    client::{self, Chunks},
    cluster::Call,
    error::Cause,
};

pub async fn follow(connection: &Arc<Connection>, emitter: &mut Emitter) -> Result<Infallible> {
    let requests = Arc::new(Requests { connection: connection.clone(), list_version: OnceLock::new() });
    let client = client::over({
        let requests = requests.clone();
        move |request| requests.clone().send(request)
    });
    // The connection has the deadline. kube's own would take a silent watch for one that may be resumed.
    let config = watcher::Config::default().timeout(0);
    let mut changes = watcher(Api::<Undecoded>::all(client), config).boxed();

    let operation = format!("GET {}", connection.source.collection);
    let list_version = || requests.list_version.get().cloned().unwrap_or_default();
    let mut asked = Some(Instant::now());
    while let Some(change) = changes.next().await {
        let event = match change.map_err(|error| explain(error, &operation))? {
            // Nothing has been read yet, so an earlier failure still stands.
            watcher::Event::Init => continue,
            watcher::Event::InitApply(object) | watcher::Event::Apply(object) => Event::Applied(object.item),
            watcher::Event::Delete(object) => Event::Deleted(object.item),
            watcher::Event::InitDone => {
                connection.note_list(&list_version());
                Event::Synced
            }
        };
        if let Some(asked) = asked.take() {
            emitter.emit(Event::Restarted { resource_version: list_version(), asked }).await;
        }
        emitter.emit(event).await;
    }
    Err(Error::new(operation, Cause::Unreachable("the watch ended".into())))
}

fn explain(error: watcher::Error, operation: &str) -> Error {
    match error {
        watcher::Error::WatchError(status) => Error::new(operation, Cause::Refused(status)),
        // Such a server would answer a watch with this code.
        watcher::Error::NoResourceVersion => Error::new(operation, Cause::refused(405, b"it cannot be watched")),
        other => client::error_of(&other),
    }
}

/// Sends the watcher's requests to the collection's own path, in its rendering.
struct Requests {
    connection: Arc<Connection>,
    /// A cache needs this to place its own writes, and the watcher does not tell it.
    list_version: OnceLock<String>,
}

impl Requests {
    async fn send(self: Arc<Self>, request: Request<Bytes>) -> Result<Chunks> {
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let param = |name: &str| form_urlencoded::parse(query).find(|(key, _)| key == name).map(|(_, value)| value);
        if param("watch").is_some() {
            return self.connection.open(&param("resourceVersion").unwrap_or_default()).await;
        }
        let source = &self.connection.source;
        let page = source.collection.clone().param("limit", source.page_size);
        let page = page.param("continue", param("continue").unwrap_or_default());
        let call = Call::get(&page, source.rendering.accept(true));
        let body = source.cluster.call(&call).await?;
        if self.list_version.get().is_none() {
            let list = Item::object(body.clone()).map_err(|cause| call.failed(cause))?;
            let _ = self.list_version.set(list.resource_version);
        }
        Ok(client::whole(body))
    }
}

/// An [`Item`] as a resource for kube, so that an object which its reader cannot decode fails no list.
#[derive(Clone, Debug)]
struct Undecoded {
    item: Item,
    /// Only the version, from which the watcher goes on.
    metadata: ObjectMeta,
}

impl<'de> Deserialize<'de> for Undecoded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        let item = Item::object(json.into_string().into()).map_err(D::Error::custom)?;
        let metadata = ObjectMeta { resource_version: Some(item.resource_version.clone()), ..ObjectMeta::default() };
        Ok(Self { item, metadata })
    }
}

/// The names are never sent, since [`Requests`] has the path.
impl Resource for Undecoded {
    type DynamicType = ();
    type Scope = DynamicResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "Object".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        "".into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        "objects".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
