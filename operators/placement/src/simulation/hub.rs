//! Answers a pass's reads and writes from the store.

use std::sync::Arc;

use parking_lot::Mutex;
use pennant_api::{
    names::{CONTENT_NAMESPACE, member_namespace},
    placement::PlacementStatus,
    work::{Archive, SharedManifests},
};
use pennant_manifest::shared;
use pennant_runtime::{Catalog, Item, Key, Kind, Metadata, Result, kinds};
use pennant_store::{Store, item, refusal};
use serde_json::{Value, json};

use super::caches::{Caches, Listener};
use crate::{
    approval::Approval,
    archives::Revisions,
    clock::Now,
    gate_objects::GateObjects,
    member::Member,
    placement::Placement,
    reconcile::{Environment, Memory},
    source::{Found, Query, Reader, Subscription},
    status::Publisher,
    team::Grant,
    verify::{self, VerifyQuery},
    work::WorkSummary,
    write::{NewWork, Operation, Writer},
};

pub struct SimulatedHub<'a> {
    store: Mutex<&'a mut Store>,
    caches: &'a Mutex<Caches>,
    memory: &'a Memory,
    now: Now,
}

impl<'a> SimulatedHub<'a> {
    pub fn new(store: &'a mut Store, caches: &'a Mutex<Caches>, memory: &'a Memory) -> Self {
        let now = Now { utc: store.clock.utc, instant: store.clock.instant };
        Self { store: Mutex::new(store), caches, memory, now }
    }

    fn get(&self, kind: &Kind, key: &Key) -> Option<Item> {
        self.store.lock().get(&kind.kind, key).map(item)
    }

    fn update(&self, kind: &Kind, key: &Key, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let written = self.store.lock().update(&kind.kind, key, edit)?;
        self.remember(&written);
        Ok(())
    }

    fn remember(&self, object: &Value) {
        self.caches.lock().observe(object, self.memory, self.now.millis());
    }
}

impl Environment for SimulatedHub<'_> {
    fn reader(&self) -> &impl Reader {
        self
    }

    fn writer(&self) -> &impl Writer {
        self
    }

    fn publisher(&self) -> &impl Publisher {
        self
    }

    fn revisions(&self) -> &impl Revisions {
        self
    }

    fn gate_objects(&self) -> &impl GateObjects {
        self
    }

    fn memory(&self) -> &Memory {
        self.memory
    }

    fn now(&self) -> Now {
        self.now
    }

    fn hub_id(&self) -> &str {
        "simulated-hub"
    }

    fn placement(&self, key: &Key) -> Option<Arc<Placement>> {
        self.caches.lock().placements.get(key).cloned()
    }

    fn placements(&self) -> Vec<Arc<Placement>> {
        self.caches.lock().placements.values().cloned().collect()
    }

    fn grant(&self, _placement: &Key) -> Grant {
        Grant::default()
    }

    fn member(&self, name: &str) -> Option<Arc<Member>> {
        self.caches.lock().members.get(&Key::new("", name)).cloned()
    }

    fn members(&self) -> Vec<Arc<Member>> {
        self.caches.lock().members.values().cloned().collect()
    }

    fn works_for(&self, cluster: &str) -> Vec<Arc<WorkSummary>> {
        let namespace = member_namespace(cluster);
        let caches = self.caches.lock();
        caches.works.iter().filter(|(key, _)| key.namespace == namespace).map(|(_, work)| work.clone()).collect()
    }
}

impl Reader for SimulatedHub<'_> {
    fn subscribe(&self, placement: &Key, query: &Query) -> Subscription {
        let listener = Arc::new(Listener { placement: placement.clone(), query: query.clone() });
        self.caches.lock().listeners.push(Arc::downgrade(&listener));
        Box::new(listener)
    }

    /// Finds objects only by their name, which is enough for `manifestsFrom`.
    async fn list(&self, query: &Query) -> Result<Found> {
        let mut found = Found::default();
        if let Some(item) = self.get(&query.kind, &Key::new(&query.namespace, &query.name)) {
            found.add(&item, query)?;
        }
        Ok(found)
    }

    async fn catalog(&self) -> Result<Catalog> {
        Ok(Catalog::default())
    }

    /// A CRD is there without being in the store. Put it there to have it deleted.
    async fn metadata(&self, kind: &Kind, name: &str) -> Result<Option<Metadata>> {
        match self.get(kind, &Key::new("", name)) {
            Some(item) => Metadata::of(&item).map(Some),
            None if *kind == kinds::CRD => Ok(Some(Metadata::default())),
            None => Ok(None),
        }
    }

    async fn probe(&self, _kind: &Kind) -> Result<()> {
        Ok(())
    }

    async fn work(&self, key: &Key) -> Result<Option<Item>> {
        Ok(self.get(&kinds::WORK, key))
    }

    async fn shared_manifests(&self, shared: &SharedManifests) -> Result<Option<Vec<Value>>> {
        let json = self.read_revision(&shared.archive.digest).await?;
        json.map(|json| shared::combine(&json, shared).map_err(|cause| refusal(500, &cause))).transpose()
    }
}

impl Writer for SimulatedHub<'_> {
    async fn create_work(&self, key: &Key, work: &NewWork<'_>) -> Result<()> {
        let mut work = json!(work);
        work["metadata"]["namespace"] = json!(key.namespace);
        let created = self.store.lock().create(work)?;
        self.remember(&created);
        Ok(())
    }

    async fn patch_work(&self, key: &Key, json_patch: &[Operation<'_>]) -> Result<()> {
        let patch: json_patch::Patch =
            serde_json::from_value(json!(json_patch)).map_err(|error| refusal(400, &error.to_string()))?;
        let mut patched = Ok(());
        self.update(&kinds::WORK, key, |work| patched = json_patch::patch(work, &patch))?;
        patched.map_err(|error| refusal(422, &error.to_string()))
    }

    async fn delete_work(&self, key: &Key, uid: &str) -> Result<()> {
        let mut store = self.store.lock();
        if store.get(&kinds::WORK.kind, key).is_some_and(|work| work["metadata"]["uid"] != uid) {
            return Err(refusal(409, "it has another UID"));
        }
        store.delete(&kinds::WORK.kind, key)
    }

    async fn refresh_work(&self, key: &Key) -> Result<Option<Item>> {
        // The caches have caught up, and nobody else writes during a pass.
        Ok(self.get(&kinds::WORK, key))
    }

    async fn patch_placement(&self, placement: &Placement, merge_patch: &Value) -> Result<()> {
        self.update(placement.kind, &placement.key, |stored| json_patch::merge(stored, merge_patch))
    }

    async fn keep_manifests(&self, json: &[u8]) -> Result<Archive> {
        let digest = pennant_manifest::digest::of_bytes(json);
        self.keep_revision(&digest, json.to_vec()).await?;
        Ok(Archive { secrets: vec![digest.clone()], digest })
    }

    fn has_lost_manifests(&self, digest: &str) -> bool {
        self.get(&kinds::SECRET, &Key::new(CONTENT_NAMESPACE, digest)).is_none()
    }
}

impl GateObjects for SimulatedHub<'_> {
    fn approvals(&self, placement: &Key) -> Result<Vec<Arc<Approval>>, String> {
        let store = self.store.lock();
        let all = store.list(&kinds::APPROVAL.kind).filter_map(|object| Approval::of(&item(object)));
        Ok(all.filter(|approval| approval.placement() == *placement).map(Arc::new).collect())
    }

    fn query(&self, placement: &Key) -> Result<Option<Arc<VerifyQuery>>, String> {
        Ok(self.get(&kinds::QUERY, &verify::key(placement)).as_ref().and_then(VerifyQuery::of).map(Arc::new))
    }

    async fn put_query(&self, key: &Key, query: &Value) -> Result<()> {
        if self.get(&kinds::QUERY, key).is_some() {
            return self.update(&kinds::QUERY, key, |stored| stored["spec"] = query["spec"].clone());
        }
        self.store.lock().create(query.clone()).map(drop)
    }

    async fn delete(&self, kind: &Kind, key: &Key, _uid: &str) -> Result<()> {
        self.store.lock().delete(&kind.kind, key)
    }
}

impl Publisher for SimulatedHub<'_> {
    async fn write_status(&self, placement: &Placement, status: &PlacementStatus) -> Result<()> {
        self.update(placement.kind, &placement.key, |stored| stored["status"] = json!(status))
    }
}

/// Each is one Secret, with the text as it is.
impl Revisions for SimulatedHub<'_> {
    async fn has_revision(&self, digest: &str) -> bool {
        self.store.lock().get(&kinds::SECRET.kind, &Key::new(CONTENT_NAMESPACE, digest)).is_some()
    }

    async fn keep_revision(&self, digest: &str, json: Vec<u8>) -> Result<()> {
        if !self.has_revision(digest).await {
            let metadata = json!({"namespace": CONTENT_NAMESPACE, "name": digest});
            let text = String::from_utf8_lossy(&json);
            self.store.lock().create(json!({"kind": kinds::SECRET.kind, "metadata": metadata, "text": text}))?;
        }
        Ok(())
    }

    async fn read_revision(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let store = self.store.lock();
        let secret = store.get(&kinds::SECRET.kind, &Key::new(CONTENT_NAMESPACE, digest));
        Ok(secret.and_then(|secret| secret["text"].as_str()).map(Into::into))
    }
}
