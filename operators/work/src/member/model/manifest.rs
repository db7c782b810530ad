//! One manifest of a Work: checked once, cleaned, and held as compact text.

use pennant_api::work::{RECREATE_ANNOTATION, WAVE_ANNOTATION};
use pennant_manifest::{
    Identity, digest::digest, identity::group_and_version, normalize::has_empty_values, strip::strip,
};
use pennant_runtime::text;
use serde_json::Value;

use super::{configuration, secrets};

const LONGEST_NAME: usize = 253;

pub struct Manifest {
    /// With the default namespace filled in, whether or not the kind has namespaces.
    pub identity: Identity,
    pub api_version: String,
    /// Why it cannot be applied.
    pub flaw: Option<String>,
    pub digest: String,
    /// It is a Job that its time to live removes.
    pub expires: bool,
    /// It asks for its object to be created anew when an immutable field changes.
    pub recreates: bool,
    /// The ConfigMaps and Secrets that its pods use.
    pub uses: Box<[String]>,
    /// It states a value such as `false`, of which the API server stores nothing, so that no digest shows it.
    pub has_empty_values: bool,
    pub wave: i32,
    /// It is a Namespace or CRD without a wave of its own, which the objects of any wave may need.
    pub precedes_waves: bool,
    text: Box<str>,
}

impl Manifest {
    /// Leaves `body` cleaned.
    pub fn new(body: &mut Value, default_namespace: &str) -> Self {
        let bounded = |value: &Value| text::bounded(value.as_str().unwrap_or_default(), LONGEST_NAME);
        let (identity, flaw) = match Identity::of(body) {
            Ok(identity) => {
                (identity.scoped(true, default_namespace), secrets::flaw(body).or_else(|| metadata_flaw(body)))
            }
            Err(flaw) => {
                let kind = bounded(&body["kind"]);
                let name = bounded(&body["metadata"]["name"]);
                (Identity { kind, name, ..Identity::default() }, Some(flaw.to_string()))
            }
        };
        let stated_wave = wave(body);
        let flaw = flaw.or_else(|| stated_wave.clone().err());
        let stated_wave = stated_wave.unwrap_or_default();
        let api_version = bounded(&body["apiVersion"]);
        strip(body);
        // The identity has it, and a manifest is the same however it came by its namespace.
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            metadata.remove("namespace");
        }
        let expires = is_job(&identity) && !body["spec"]["ttlSecondsAfterFinished"].is_null();
        let has_empty_values = has_empty_values(body);
        Self {
            wave: stated_wave.unwrap_or(0),
            precedes_waves: stated_wave.is_none() && (identity.is("", "Namespace") || is_crd(&identity)),
            identity,
            api_version,
            flaw,
            digest: digest(body),
            expires,
            recreates: body["metadata"]["annotations"][RECREATE_ANNOTATION] == "true",
            uses: configuration::used_by(body),
            has_empty_values,
            text: body.to_string().into(),
        }
    }

    /// The body as JSON.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn body(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

fn wave(body: &Value) -> Result<Option<i32>, String> {
    let stated = &body["metadata"]["annotations"][WAVE_ANNOTATION];
    if stated.is_null() {
        return Ok(None);
    }
    match stated.as_str().and_then(|text| text.trim().parse::<i16>().ok()) {
        Some(wave) => Ok(Some(wave.into())),
        None => Err(format!("{WAVE_ANNOTATION} must be a whole number from -32768 to 32767 in quotes, such as \"1\"")),
    }
}

fn metadata_flaw(body: &Value) -> Option<String> {
    let is_no_map = |field: &&str| !body["metadata"][field].is_object() && !body["metadata"][field].is_null();
    let field = ["labels", "annotations"].into_iter().find(is_no_map)?;
    Some(format!("metadata.{field} must be a map"))
}

pub fn is_job(object: &Identity) -> bool {
    object.is("batch", "Job")
}

pub fn is_crd(object: &Identity) -> bool {
    object.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

/// Whether other objects, or data, would be deleted with it.
pub fn holds_data(object: &Identity) -> bool {
    is_crd(object) || ["Namespace", "PersistentVolume", "PersistentVolumeClaim"].iter().any(|kind| object.is("", kind))
}

/// The workload that a HorizontalPodAutoscaler scales.
pub fn scale_target(namespace: &str, autoscaler: &Value) -> Identity {
    let reference = &autoscaler["spec"]["scaleTargetRef"];
    let text = |field: &str| reference[field].as_str().unwrap_or_default().to_owned();
    let (group, _) = group_and_version(reference).unwrap_or_default();
    Identity { group: group.into(), kind: text("kind"), namespace: namespace.into(), name: text("name") }
}
