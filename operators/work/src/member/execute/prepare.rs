//! Makes the writes without which the API server would refuse an apply to an object that exists.

use std::sync::Arc;

use pennant_runtime::{Cluster, Kind, Result};
use serde_json::{Value, json};

use crate::member::model::{
    desired::DesiredObject,
    field_managers,
    replacement::{self, Replacement},
    writes::{Apply, ApplyRequest, Precondition},
};

/// The request for the object as those writes leave it. Most objects need none.
pub async fn request(member: &Cluster, apply: &Apply) -> Result<ApplyRequest> {
    let Apply { desired, owners, precondition: Precondition::Unchanged { live, reach } } = apply else {
        return Ok(apply.request());
    };
    let mut live = live.clone();
    let retired = retired_versions(member, desired, &live).await;
    if !retired.is_empty() {
        live = set_managed_fields(member, desired, &live, field_managers::without_versions(&live, &retired)).await?;
    }
    if let Some(replacement) = Replacement::of(desired, &live, *reach) {
        let path = desired.path().param("fieldManager", replacement::MANAGER).param("fieldValidation", "Strict");
        let replaced = member.replace(&path, &replacement.object).await?.typed(&desired.kind)?;
        live = set_managed_fields(member, desired, &replaced, replacement.managed_fields(&replaced)).await?;
    }
    let precondition = Precondition::Unchanged { live, reach: *reach };
    Ok(Apply { desired: desired.clone(), owners: owners.clone(), precondition }.request())
}

/// The server converts an object to each manager's version, and fails at one that its CRD has dropped. It is asked
/// for the object itself, since what discovery has said may be out of date.
async fn retired_versions<'a>(member: &Cluster, desired: &DesiredObject, live: &'a Value) -> Vec<&'a str> {
    let mut retired = Vec::new();
    if !desired.is_custom() {
        return retired;
    }
    for api_version in field_managers::other_versions(live) {
        let version = api_version.rsplit('/').next().unwrap_or_default().to_owned().into();
        let path =
            Kind { version, ..Kind::clone(&desired.kind) }.named(&desired.identity.namespace, &desired.identity.name);
        if matches!(member.get(&path).await, Ok(None)) {
            retired.push(api_version);
        }
    }
    retired
}

async fn set_managed_fields(
    member: &Cluster,
    desired: &DesiredObject,
    live: &Value,
    managed_fields: Vec<Value>,
) -> Result<Arc<Value>> {
    let metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": managed_fields});
    let patched = member.merge_patch(&desired.path(), &json!({"metadata": metadata})).await?;
    patched.typed(&desired.kind).map(Arc::new)
}
