//! Writes and deletes a Work's AppliedWork.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};
use pennant_runtime::{Result, kinds::APPLIED_WORK};
use serde_json::json;

use crate::member::{
    agent::Agent,
    model::{
        applied_work::{AppliedWork, AppliedWorkWrite},
        owners::Owner,
    },
};

pub async fn write(agent: &Agent, name: &str, write: &AppliedWorkWrite) -> Result<Option<Arc<AppliedWork>>> {
    let path = APPLIED_WORK.named("", name);
    let written = match write {
        AppliedWorkWrite::Create(object) => agent.member.create(&APPLIED_WORK.all(), object).await?,
        AppliedWorkWrite::MergePatch(patch) => agent.member.merge_patch(&path, patch).await?,
        AppliedWorkWrite::ReplaceStatus(object) => agent.member.replace(&path.join("status"), object).await?,
    };
    Ok(agent.applied_works.remembered(&written))
}

pub async fn delete(agent: &Agent, owner: &Owner) -> Result<()> {
    let options = DeleteOptions {
        preconditions: Some(Preconditions { uid: Some(owner.uid.clone()), resource_version: None }),
        propagation_policy: Some("Orphan".into()),
        ..DeleteOptions::default()
    };
    agent.member.delete_with(&APPLIED_WORK.named("", &owner.name), &json!(options)).await
}
