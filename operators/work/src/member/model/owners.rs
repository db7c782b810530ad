//! An object's ownerReferences to AppliedWorks.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pennant_manifest::identity::group_and_kind;
use pennant_runtime::kinds::APPLIED_WORK;
use serde_json::Value;

/// An AppliedWork, as a reference names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub name: String,
    pub uid: String,
}

impl Owner {
    pub fn reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: APPLIED_WORK.api_version(),
            kind: APPLIED_WORK.kind.to_string(),
            name: self.name.clone(),
            uid: self.uid.clone(),
            block_owner_deletion: Some(false),
            controller: None,
        }
    }

    fn of(reference: &Value) -> Option<Self> {
        Some(Self { name: reference["name"].as_str()?.into(), uid: reference["uid"].as_str()?.into() })
    }
}

pub fn references(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

fn is_applied_work(reference: &Value) -> bool {
    group_and_kind(reference) == (&*APPLIED_WORK.group, &*APPLIED_WORK.kind)
}

pub fn applied_works(object: &Value) -> Vec<Owner> {
    references(object).filter(|reference| is_applied_work(reference)).filter_map(Owner::of).collect()
}

/// The first reference to something other than an AppliedWork.
pub fn foreign(object: &Value) -> Option<&Value> {
    references(object).find(|reference| !is_applied_work(reference))
}
